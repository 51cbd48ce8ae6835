"""A git repository of skills: status, diff, pull, push, and testing a clone with no server."""

import base64
import json
import os
import subprocess
import sys
from importlib import metadata
from pathlib import Path

import pytest

from jingu.client import Client
from jingu.sandbox.pool import Sandbox
from jingu.skills.prompts.template import Prompt
from tests.cli.test_folders import windows, write
from tests.cli.test_loop import EXAMPLES, SHIPPING
from tests.support import wait_for

SOURCE = f'"""Prices shipping."""\n\nCURRENCY = "EUR"\n\n\n{SHIPPING}'
PAGE = "<ul>\r\n" + "<li>café</li>\r\n" * 100
PICTURE = base64.b64encode(bytes(range(256)) * 8).decode()
SCRAPER = (
    "def run(ctx, page: str):\n    return ctx.http.get('https://shop.example/' + page).text.count('<li>')\n"
)


def git(*args):
    return subprocess.run(["git", *map(str, args)], capture_output=True, text=True, check=True).stdout


def fetched(page, **value):
    return [{"capability": "http", "args": {"url": f"https://shop.example/{page}"}, "value": value}]


def edit(file, old, new):
    text = Path(file).read_text()
    assert old in text
    Path(file).write_text(text.replace(old, new))


def state(cli, *targets):
    (found,) = cli.json("status", *targets)
    return found["state"]


def skill_folder(folder, source, cases, **manifest):
    manifest = {"format": 1, "source": "main.py", "cases": cases, **manifest}
    write({f"{folder}/main.py": source, f"{folder}/jingu-skill.json": json.dumps(manifest)})


@pytest.fixture
def client(server, monkeypatch, tmp_path):
    """A client, in a new repository."""
    write({"gitconfig": "[user]\nname = Owner\nemail = owner@example.com\n"})
    monkeypatch.setenv("GIT_CONFIG_GLOBAL", str(Path("gitconfig").resolve()))
    monkeypatch.setenv("GIT_CONFIG_NOSYSTEM", "1")
    git("init", tmp_path / "repo")
    monkeypatch.chdir(tmp_path / "repo")
    with Client() as client:
        yield client


def fix(client, name, total, expected, old, new):
    client.feedback(client.invoke(name, total=total), False, expected=expected)
    return client.offer(name, client.skill(name).text.replace(old, new))


def test_each_fix_becomes_a_commit_and_a_clone_fails_without_it(cli, client, name, monkeypatch):
    client.publish(name=name, source=SOURCE, cases=EXAMPLES, policy="off")
    cli("pull", name, "--commit")
    file = Path(name, "skill.py")
    write({"staged.txt": "a", "loose.txt": "b"})
    git("add", "staged.txt")
    edit(file, "EUR", "USD")
    assert state(cli) == "local"
    first = client.adopt(fix(client, name, 50, 0, "> 50", ">= 50"))
    client.adopt(fix(client, name, 0, 0, "return 4.9", "return 4.9 if total else 0.0"))
    assert state(cli, name) == "both"
    shown = cli("diff", "--exit-code", status=1).stdout
    assert all(part in shown for part in ("+    if total >= 50:", '+CURRENCY = "USD"', '+case {"total"'))

    assert len(cli.json("pull", name, "--commit")["commits"]) == 2
    assert file.read_text() == client.skill(name).text.replace("EUR", "USD")
    assert git("status", "--short").splitlines() == [f" M {file}", "A  staged.txt", "?? loose.txt"]
    older = git("show", "HEAD~")
    assert all(part in older for part in (first.id, first["summary"], "+    if total >= 50:", '"total": 50'))
    assert "if total else" not in older and '"total": 0' not in older and "USD" not in git("log", "-p")
    again = cli.json("pull", "--commit")[0]
    assert (again["commits"], again["written"]) == ([], [])

    # A clone has no notes. Its edit to the very line of a fix is still no conflict.
    git("clone", ".", "../clone")
    monkeypatch.chdir("../clone")
    assert state(cli) == "same"
    edit(file, ">= 50", "> 50")
    assert state(cli) == "local"
    nothing = {"JINGU_HOME": str(Path("no-home").resolve())}
    assert "gives 4.9, not 0" in cli("test", status=1, env=nothing).stdout
    git("checkout", ".")
    assert "5 passed." in cli("test", "--strict", env=nothing).stdout
    assert not git("status", "--short", "--ignored") and not Path("no-home").exists()

    client.restore(name, 2)
    assert state(cli) == "server"
    cli("pull", "--commit")
    assert "go back to version 2" in git("log", "-1") and not git("status", "--short")


def test_a_fix_on_trial_waits_and_staged_work_on_the_skill_stops_a_commit(cli, client, server, name):
    client.publish(name=name, source=SOURCE, cases=EXAMPLES)
    cli("pull", name, "--commit")
    client.feedback(client.invoke(name, total=50), False, expected=0)
    change = wait_for(lambda: client.skill(name)["change"])
    assert "on trial" in cli("pull", "--commit").stdout
    assert git("rev-list", "--count", "HEAD") == "1\n" and ">= 50" in Path(name, "skill.py").read_text()
    client.adopt(change)
    git("add", f"{name}/skill.py")
    assert "staged changes" in cli("pull", "--commit", status=1).stderr
    git("reset")
    cli("pull", "--commit")
    assert change in git("log", "-1") and not git("status", "--short")


def test_code_and_cases_merge_both_ways(cli, client, name):
    client.publish(name=name, source=SOURCE, cases=EXAMPLES, policy="off")
    cli("export", ".", name)
    file, manifest = Path(name, "scripts", f"{name}.py"), Path(name, "jingu-skill.json")
    written = json.loads(manifest.read_text())
    written["cases"].insert(0, {"expected": 0, "input": {"total": 70}})
    written["settings"]["timeout_s"] = 3
    write({manifest: windows(json.dumps(written)), file: windows(SOURCE.replace("4.9", "4.90"))})
    ten, _, eighty = client.cases(name)
    client.edit_case(name, ten, expected=5)
    client.retire_case(name, eighty)
    client.publish(name=name, source=SOURCE.replace("4.9", "5 if total < 20 else 4.9"))
    assert state(cli) == "conflict"
    assert "--markers" in cli("pull", name, status=1).stderr
    cli("pull", name, "--markers", status=1)
    assert b"<<<<<<< yours\r\n    return 4.90\r\n=======" in file.read_bytes()
    cases = json.loads(manifest.read_bytes())["cases"]
    assert [(case["input"]["total"], case["expected"]) for case in cases] == [(70, 0), (10, 5), (49.99, 4.9)]

    file.write_text(SOURCE.replace("4.9", "6 if total < 20 else 4.9"))
    edit(manifest, '"expected": 5', '"expected": 6')
    skill = cli.json("push", name)
    assert (skill["version"], skill["timeout_s"], skill["main"]) == (3, 3, "skill.py")
    assert sorted(case["expected"] for case in client.cases(name)) == [0, 4.9, 6]
    assert state(cli) == "same"
    client.configure(name, permissions={"state": True})
    assert state(cli) == "server"
    cli("pull")
    assert json.loads(manifest.read_bytes())["permissions"] == {"state": True}


def test_bodies_lie_beside_the_manifest_and_private_runs_stay_out(cli, client, name):
    cases = [
        {"input": {"page": "a"}, "expected": 100, "calls": fetched("a", text=PAGE)},
        {"input": {"page": "b"}, "expected": 0, "calls": fetched("b", base64=PICTURE)},
    ]
    client.publish(name=name, source=SCRAPER, cases=cases, permissions={"hosts": ["shop.example"]})
    git("config", "core.autocrlf", "input")
    cli("pull", name, "--commit")
    bodies = {file.suffix: file.read_bytes() for file in Path(name, "jingu-case-files").glob("*.*")}
    assert (bodies[".html"], bodies[".bin"]) == (PAGE.encode(), base64.b64decode(PICTURE))
    git("clone", ".", "../clone")
    assert state(cli, "../clone") == "same"
    assert cli.json("test", "../clone")["passed"] == 2
    assert "unchanged" in cli("import", "../clone").stdout
    next(Path("../clone").rglob("*.html")).unlink()
    assert "not in the folder" in cli("test", "../clone", status=1).stdout

    client.publish(name=(hidden := f"{name}-p"), source="def run(x):\n    return x\n", private=True)
    client.feedback(client.invoke(hidden, x="diagnosis"), True)
    client.edit_case(hidden, client.cases(hidden)[0], expected="Diagnosis")
    for command in (("pull", hidden, "--commit"), ("export", "out", hidden)):
        assert "1 case with a private run" in cli(*command).stdout
    assert "iagnosis" not in git("log", "-p") + Path("out", hidden, "jingu-skill.json").read_text()
    cli("pull", hidden, "--private")
    assert "diagnosis" in git("diff")


def test_prompts_and_playbooks_are_pulled_and_say_what_cannot_be_told(cli, client, name):
    args = {"prompt": "Label a.", "model": "cheap", "max_tokens": Prompt.parse("Label {{ x }}.").max_tokens}
    recorded = {
        "input": {"x": "a"},
        "expected": "bug",
        "calls": [{"capability": "llm", "args": args, "value": "bug"}],
    }
    client.publish(
        name=f"{name}-a", prompt="Label {{ x }}.", cases=[recorded, {"input": {"x": "b"}, "expected": "b"}]
    )
    text = "---\ntags: [x]\n---\nShout.\n\nThen stop.\n"
    cases = [{"input": {"script": "s.py"}, "expected": "HI\n"}, {"input": {"task": "Hi"}, "criteria": "Loud"}]
    client.publish(name=f"{name}-b", markdown=text, files={"s.py": "print('HI')\n"}, cases=cases)
    cli("pull", f"{name}-a", "--cases")
    cli("export", ".", f"{name}-b")
    said = cli("test", "--strict", status=1).stdout
    assert all(
        part in said for part in ("2 passed, 2 could not be told.", "is recorded", "task for the agent")
    )

    edit(file := f"{name}-b/SKILL.md", "\nShout", "\nYell")
    cli("pull")
    client.publish(name=f"{name}-b", markdown=text.replace("stop", "rest"))
    client.publish(name=f"{name}-a", prompt="Sort {{ x }}.")
    assert [found["state"] for found in cli.json("status")] == ["server", "both"]
    cli("pull")
    assert f"name: {name}-b" in Path(file).read_text()
    assert cli.json("push", f"{name}-b")["markdown"] == text.replace("stop", "rest").replace("Shout", "Yell")
    cli("status", "--exit-code")
    assert cli.json("test", f"{name}-a")["unproven"] == 2


def test_libraries_are_found_offline_and_missing_walls_are_named(cli, monkeypatch):
    source = "import yaml\n\n\ndef run(text: str):\n    return yaml.safe_load(text)\n"
    cases = [{"input": {"text": "a: 1"}, "expected": {"a": 1}}]
    skill_folder("reader", source, cases, lock=["pyyaml==1.0"])
    assert f"pyyaml {metadata.version('pyyaml')}, where the server has 1.0" in cli("test").stdout
    skill_folder("other", source, cases, dependencies=["pyyaml<1"])
    assert "It needs pyyaml<1" in cli("test", "other", status=1).stdout
    monkeypatch.setattr(Sandbox, "full_problem", lambda _: "no Landlock")
    assert "JINGU_UNWALLED_RUNS" in cli("test", "reader", status=1).stdout
    cli("test", "reader", env={"JINGU_UNWALLED_RUNS": "true"})


def test_one_file_is_tested_on_cases_as_push_takes_them(cli):
    case = {"input": {"page": "a"}, "expected": 1, "calls": fetched("a", text="<li>")}
    write({"count.py": SCRAPER, "cases.json": json.dumps([case])})
    assert "1 passed." in cli("test", "count.py", "--cases", "cases.json").stdout
    assert "no case to run" in cli("test", "count.py", status=1).stdout


def test_pytest_collects_each_case():
    wrong, judged = {"input": {"total": 50}, "expected": 0}, {"input": {"total": 1}, "criteria": "Fair"}
    skill_folder("skills/shipping", SHIPPING, [*EXAMPLES, wrong, judged])
    write({"a_test.py": "import sys\n\n\ndef test_other():\n    assert 'jingu.cli' not in sys.modules\n"})
    command = [sys.executable, "-m", "pytest", "-p", "jingu.pytest_plugin", "-q", "-rs", "-Werror"]
    env = {**os.environ, "PYTEST_DISABLE_PLUGIN_AUTOLOAD": "1"}
    said = subprocess.run([*command, "skills"], env=env, capture_output=True, text=True).stdout
    assert all(
        part in said for part in ("1 failed, 3 passed, 1 skipped", "gives 4.9, not 0", "need a model")
    ), said
    subprocess.run([*command, "a_test.py"], env=env, capture_output=True, check=True)


def test_files_in_cases_are_committed_and_a_recorded_login_is_not(cli, client, name, web):
    source = "from pathlib import Path\n\n\ndef run(sheet: Path):\n    return sheet.read_text().upper()\n"
    client.publish(name=name, source=source, policy="off")
    write({"../a.txt": "abc"})
    client.feedback(client.invoke(name, sheet=Path("../a.txt")), True)
    cli("pull", name, "--commit")
    assert cli.json("test")["passed"] == 1
    edit(f"{name}/jingu-skill.json", '"ABC"', '"abc"')
    assert "fails 1 case" in cli("push", name, status=1).stderr

    headers = {"Authorization": "Bearer t0ken"}
    source = f"def run(ctx):\n    return ctx.http.get({web.url!r}, headers={headers}).status\n"
    hosts = [web.url.split("/")[2]]
    client.publish(name=f"{name}-b", source=source, permissions={"hosts": hosts}, policy="off")
    client.feedback(client.invoke(f"{name}-b"), True)
    assert "1 case with a credential" in cli("pull", f"{name}-b", "--cases").stdout
