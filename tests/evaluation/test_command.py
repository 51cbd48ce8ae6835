import subprocess
import sys
import threading

from tests.cli.conftest import cli  # noqa: F401
from tests.evaluation.tickets import CASES, TRIAGE, right
from tests.support import wait_for


def test_the_command_asks_first_and_resumes_after_it_is_killed(cli, make_server, model, monkeypatch):  # noqa: F811
    server = make_server(**model.settings())
    monkeypatch.setenv("JINGU_HOME", str(server.home))
    server.call("PUT", "/skills/triage", {"source": TRIAGE, "permissions": {"llm": True}, "policy": "off"})
    assert "has no cases" in cli("eval", "triage", status=1).output
    server.call("PUT", "/skills/desk", {"markdown": "Name the team."})
    assert "Use it in chat" in cli("eval", "desk", status=1).output
    server.call("POST", "/skills/triage/cases", {"cases": CASES})
    refused = cli("eval", "triage", stdin="", status=1).output
    assert "about 12 model calls. The price is unknown" in refused and model.requests == []

    allowed = threading.Semaphore(3)
    model.reply = lambda request: allowed.acquire(timeout=60) and right(request).replace("bug", "sales")
    command = [sys.executable, "-m", "jingu", "eval", "triage", "--yes"]
    with subprocess.Popen(command, env=server.env, stderr=subprocess.PIPE, text=True) as process:
        assert any("3 of 12" in line for line in process.stderr)
        process.kill()
    assert server.call("GET", "/skills/triage/evaluate/progress") == {"done": 3, "total": 12}
    allowed.release(20)
    wait_for(lambda: not server.call("GET", "/skills/triage/evaluate/progress")["total"])
    assert (left := 12 - len(model.requests)) > 1

    shown = cli("eval", "triage", stdin="y\n").output
    assert f"about {left} model calls" in shown and len(model.requests) == 12
    assert "passes 8 of 12 cases: 67% (95% interval 39% to 86%)" in shown and '"bug" -> "sales"' in shown
    assert cli.json("eval", "triage", "--last")["passed"] == 8
