"""`init`, `secrets`, `doctor`, `serve` and `demo`."""

import subprocess
import sys
import zipfile
from pathlib import Path

import pytest

from jingu.cli.serve import exposure
from jingu.platform.settings import read_env_file
from tests.standins.feishu import OpenPlatform
from tests.standins.model_server import ModelServer
from tests.standins.smtp import Mailbox
from tests.support import ROOT, wait_for

ONLY_MODEL = ("--skip", "telegram", "--skip", "email")


@pytest.fixture
def home(tmp_path):
    return tmp_path / "home"


def states(findings):
    return {finding["name"]: finding["state"] for finding in findings}


def test_init_goes_from_nothing_to_a_working_model_bot_and_mailbox(cli, home, model, bot):
    token = bot.settings()["JINGU_TELEGRAM_TOKEN"]
    bot.say("hello")
    with Mailbox() as smtp:
        mail = smtp.settings()
        env = {"JINGU_TELEGRAM_API_URL": bot.url, "JINGU_SMTP_CA_FILE": mail["JINGU_SMTP_CA_FILE"]}
        answers = ["Local", f"{model.url}/v1", "tiny", model.key, token, "", "yes"]
        answers += [mail["JINGU_SMTP_URL"], mail["JINGU_OWNER_EMAIL"]]
        shown = cli("init", stdin="\r\n".join(answers), env=env).output

        saved = read_env_file(home / ".env")
        assert (saved["JINGU_MODEL_STRONG"], saved["JINGU_TELEGRAM_ALLOWED_USER_IDS"]) == ("local:tiny", "42")
        assert saved["JINGU_TELEGRAM_API_URL"] == bot.url
        stored = b"".join(file.read_bytes() for file in home.iterdir() if file.is_file())
        for credential in (model.key, token, mail["JINGU_SMTP_URL"]):
            assert credential not in shown
            assert credential.encode() not in stored

        before = (home / ".env").read_text()
        assert set(states(cli.json("init", stdin="")["parts"]).values()) == {"saved"}
        assert (home / ".env").read_text() == before
        found = states(cli.json("doctor"))
        assert [found[part] for part in ("model: local:tiny", "telegram", "email")] == ["ok"] * 3
    assert states(cli.json("doctor", status=1))["email"] == "problem"


def test_init_saves_nothing_that_fails_its_check(cli, home, model):
    options = ("--provider", "anthropic", "--base-url", model.url, "--model", "tiny", *ONLY_MODEL)
    assert "401" in cli("init", *options, stdin="not-the-key\n", status=1).stdout
    assert cli.json("secrets") == []
    assert not (home / ".env").exists()


def test_init_skips_what_is_left_unanswered(cli):
    assert set(states(cli.json("init", stdin="")["parts"]).values()) == {"skipped"}


def test_init_admits_no_sender_unless_the_owner_says_so(cli, home, bot):
    bot.say("hello", user=666)
    env = {**bot.settings(), "JINGU_TELEGRAM_ALLOWED_USER_IDS": ""}
    assert "Nobody is heard" in cli("init", "--skip", "model", stdin="", env=env).stdout
    assert "JINGU_TELEGRAM_ALLOWED_USER_IDS" not in read_env_file(home / ".env")


def test_init_keeps_other_settings_and_moves_a_key_out_of_the_file(cli, home, model):
    home.mkdir()
    kept = "# Mine.\nexport JINGU_TIMEZONE='Asia/Shanghai'  # home\n"
    kept += f"OPENAI_BASE_URL={model.url}/v1\n"
    (home / ".env").write_text(f"{kept}OPENAI_API_KEY={model.key}\nJINGU_WORKERS=3", encoding="utf-16")
    cli("init", "-y", "--model", "it's")
    assert (home / ".env").read_text().startswith(f"{kept}JINGU_WORKERS=3\n")
    assert read_env_file(home / ".env")["JINGU_MODEL_CHEAP"] == "openai:it's"
    assert [secret["name"] for secret in cli.json("secrets")] == ["OPENAI_API_KEY"]


def test_init_does_not_offer_one_servers_key_to_another(cli, model):
    cli("init", "--base-url", f"{model.url}/v1", "--model", "tiny", *ONLY_MODEL, stdin=model.key)
    with ModelServer() as other:
        assert other.key == model.key
        assert "401" in cli("init", "-y", "--base-url", f"{other.url}/v1", status=1).stdout


def test_init_beside_a_running_server_asks_for_a_restart(cli, make_server, model):
    server = make_server()
    options = ("--base-url", f"{model.url}/v1", "--model", "tiny", "-y")
    assert "Restart" in cli("init", *options, env={"JINGU_LOCAL_API_KEY": model.key}).stdout
    assert states(cli.json("init", "-y")["parts"])["model"] == "saved"
    assert "Restart the server" in cli("doctor", status=1).stdout
    server.kill()
    # The dead server's address is still on file, and must not be called.
    assert states(cli.json("doctor"))["server"] == "off"
    server.start()
    found = states(cli.json("doctor"))
    assert (found["server"], found["model: local:tiny"]) == ("ok", "ok")


@pytest.mark.parametrize("running", [False, True])
def test_secrets_are_set_listed_and_deleted(cli, request, running):
    if running:
        request.getfixturevalue("server")
    cli(
        "secrets", "set", "WEATHER", "--host", "api.example.com", "--send-as", "query:k", stdin="hunter22\r\n"
    )
    listed = cli("secrets", "list").stdout
    assert "api.example.com" in listed
    assert "query:k" in listed
    for typed in (["WEATHER", "hunter22"], ["WEATHER=hunter22"]):
        assert "hunter22" not in cli("secrets", "set", *typed, status=2).output
    assert "characters" in cli("secrets", "set", "WEATHER", stdin="", status=1).stderr
    cli("secrets", "delete", "weather")
    assert "no secret" in cli("secrets", "delete", "weather", status=1).stderr


def test_doctor_names_every_fault_of_a_channel_at_once(cli):
    with OpenPlatform() as feishu:
        faulty = {"JINGU_FEISHU_ALLOWED_USER_IDS": "", "JINGU_FEISHU_APP_SECRET": "not-the-secret"}
        found = cli.json("doctor", env=feishu.settings() | faulty, status=1)
    (detail,) = [finding["detail"] for finding in found if finding["name"] == "feishu"]
    assert "JINGU_FEISHU_ALLOWED_USER_IDS" in detail and "JINGU_FEISHU_APP_SECRET" in detail


def test_doctor_names_a_bad_setting(cli):
    assert "JINGU_TIMEZONE" in cli("doctor", env={"JINGU_TIMEZONE": "Mars"}, status=1).stdout


def test_serve_says_where_it_is_and_what_to_try(make_server):
    server = make_server(PATH="/nowhere")
    log = wait_for(lambda: "push" in (text := server.log.read_text()) and text)
    for shown in (f"{server.url}/docs", "A key would add", f"{Path(sys.executable).parent}/"):
        assert shown in log
    assert "Warning" not in log


def test_only_an_address_beyond_loopback_is_warned_of():
    warned = [
        host for host in ("127.0.0.1", "::1", "LocalHost", "0.0.0.0", "::", "", "nas") if exposure(host)
    ]
    assert warned == ["0.0.0.0", "::", "", "nas"]


def test_the_demo_ignores_the_users_settings_and_keeps_nothing(cli, home, model):
    shown = cli("demo", env={**model.settings(), "JINGU_RUN_TIMEOUT_S": "nonsense"}).stdout
    for line in ("`>=`", "0.0  (version 2)", "[Adopt 1] [Revert 1]", "Reverted."):
        assert line in shown
    assert not model.requests
    assert not home.exists()


def test_the_demo_fails_if_a_step_does_not_come_out_as_told(cli, monkeypatch):
    monkeypatch.setattr("jingu.cli.demo.EXAMPLES", ())
    assert "failed at step 4" in cli("demo", status=1).stderr


def test_the_wheel_holds_every_file_of_the_package(tmp_path):
    def files():
        found = (path for path in (ROOT / "src" / "jingu").rglob("*") if "__pycache__" not in path.parts)
        return {path.relative_to(ROOT / "src").as_posix() for path in found if path.is_file()}

    wanted = files()
    subprocess.run(
        [sys.executable, "-m", "hatchling", "build", "-t", "wheel", "-d", tmp_path], cwd=ROOT, check=True
    )
    with zipfile.ZipFile(next(tmp_path.glob("*.whl"))) as wheel:
        assert "jingu/py.typed" in wanted
        assert wanted - set(wheel.namelist()) == set()
