"""Metrics, logs and the end of the process."""

import json
import logging
import signal
from concurrent.futures import ThreadPoolExecutor

import pytest
from prometheus_client.parser import text_string_to_metric_families

from jingu.platform.errors import Misconfigured
from jingu.platform.monitoring.logs import FILES, start_logging, tracing
from tests.samples import PRICE, shipping_on_trial
from tests.standins.model_server import Reply
from tests.support import eventually, wait_for

log = logging.getLogger("jingu.test")


def samples(response):
    assert response.status_code == 200, response.text
    families = text_string_to_metric_families(response.text)
    return {(s.name, *s.labels.values()): s.value for family in families for s in family.samples}


async def test_metrics_count_what_happened(make_jingu, each_store):
    jingu = await make_jingu(**each_store)
    await shipping_on_trial(jingu)
    await jingu.invoke("shipping", total="many")

    async def scraped():
        """A scrape leaves the store's gauges out while MongoDB is slow to build their indexes."""
        found = samples(await jingu.http.get("/metrics"))
        return ("jingu_skills", "active") in found and found

    found = await eventually(scraped)
    assert found["jingu_runs_total", "ok", "shipping"] == found["jingu_runs_total", "caller", "shipping"] == 1
    assert found["jingu_run_seconds_count",] == found["jingu_run_seconds_bucket", "+Inf"] == 2
    assert found["jingu_changes_open", "trial"] == found["jingu_actions_total", "trial"] == 1
    assert found["jingu_skills", "active"] == found["jingu_store_up",] == 1


async def test_the_metrics_token_opens_metrics_alone_even_with_the_store_away(make_jingu):
    jingu = await make_jingu(JINGU_METRICS_TOKEN="scraper-token")
    await jingu.publish("price", PRICE)
    key = (await jingu.post("/keys", {"name": "app", "skills": ["price"]}))["token"]

    def get(path, token):
        return jingu.http.get(path, headers={"Authorization": f"Bearer {token}".encode()})

    assert [(await get("/metrics", token)).status_code for token in ("", "汉字", key)] == [401, 401, 403]
    assert (await get("/v1/skills", "scraper-token")).status_code == 401
    (jingu.services.platform.home / "jingu.db").unlink()
    assert samples(await get("/metrics", "scraper-token"))["jingu_store_up",] == 0


@pytest.fixture
def logged(environment):
    """Starts the server's logging in this process. Gives a function that reads the file."""
    root, ours = logging.getLogger(), logging.getLogger("jingu")
    before, root.handlers = (root.handlers, root.level, ours.level), []

    def start(**settings):
        (env := environment(**settings)).home.mkdir(exist_ok=True)
        start_logging(env)
        return lambda: [json.loads(line) for line in (env.home / "logs/jingu.log").read_text().splitlines()]

    yield start
    for handler in root.handlers:
        handler.close()
    root.handlers = before[0]
    root.setLevel(before[1])
    ours.setLevel(before[2])


def test_lines_carry_their_trace_and_no_secret(logged, capsys):
    lines = logged(OPENAI_API_KEY='sk-"quoted"-key', JINGU_MONGODB_URL="mongodb://me:p%40ssword@a,b/jingu")
    try:
        with tracing("abcd1234"):
            log.warning("first\n2027-01-01 ERROR forged \x1b[2J %s", 'sk-"quoted"-key')
            raise RuntimeError("p@ssword")
    except RuntimeError:
        log.exception("second")
    log.info("third \ud800")
    assert [line.get("trace_id") for line in lines()] == ["abcd1234", "abcd1234", None]
    assert lines()[1]["exception"].endswith("RuntimeError: [secret]")
    shown = capsys.readouterr().err
    assert "[abcd1234]: first\n  2027-01-01 ERROR forged \\x1b[2J [secret]" in shown
    assert not any(secret in shown + str(lines()) for secret in ("quoted", "p@ssword"))


def test_the_files_rotate_within_their_cap(logged, tmp_path):
    lines = logged(JINGU_LOG_MB=0.01)
    for n in range(500):
        log.info("line %d", n)
    files = list((tmp_path / "home/logs").iterdir())
    assert (len(files), lines()[-1]["message"]) == (FILES, "line 499")
    assert sum(file.stat().st_size for file in files) <= 0.01 * 2**20
    assert {file.stat().st_mode & 0o777 for file in files} == {0o600}
    with pytest.raises(Misconfigured, match="JINGU_LOG_FORMAT"):
        logged(JINGU_LOG_FORMAT="xml")


def test_sigterm_lets_a_request_finish_and_the_log_tells_the_story(make_server, model):
    server = make_server(**model.settings(), JINGU_LOG_FORMAT="json")
    server.call("PUT", "/skills/price", {"source": PRICE, "policy": "off"})
    failed = server.call("POST", "/skills/price/invoke", {"input": {"text": "confidential"}}, status=424)[
        "run"
    ]
    assert samples(server.http.get("/metrics"))["jingu_http_responses_total", "424"] == 1
    source = 'def run(ctx) -> str:\n    return ctx.llm("Say when")\n'
    server.call("PUT", "/skills/slow", {"source": source, "permissions": {"llm": True}})

    def reply(request):
        if "Say when" in request.text:
            server.process.send_signal(signal.SIGTERM)
            wait_for(lambda: '"stopping"' in server.log.read_text())
        return Reply("Now")

    model.reply = reply
    with ThreadPoolExecutor() as pool:
        run = pool.submit(server.call, "POST", "/skills/slow/invoke", {}).result()
    assert (run["output"], server.process.wait(60)) == ("Now", 0)
    assert not (server.home / "server.json").exists()
    text = (server.home / "logs/jingu.log").read_text()
    told = [(line["message"], line.get("trace_id")) for line in map(json.loads, text.splitlines())]
    assert {("run failed", failed["trace_id"]), ("model call", run["trace_id"])} <= set(told)
    assert told[-1] == ("stopped", None) and "confidential" not in text
