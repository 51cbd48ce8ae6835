"""The peak of memory while the agent works, is restarted and loses its services. Each outcome is checked."""

import json
import threading
import time

from benchmarks.footprints.attachments import FILES
from benchmarks.footprints.scenario import ANSWER, MESSAGES, PATIENCE_S, calling, reply, scenario
from benchmarks.measuring.processes import watching
from tests.standins import mcp_tools
from tests.standins.model_server import Reply
from tests.support import wait_for

PEAK_MIB = 250
LOG_LINE = "2027-03-01T09:00:00Z INFO a request was served in 12 ms for 203.0.113.7\n"


def add_mcp_server(jingu):
    server = {"command": str(jingu.python), "args": ["-P", mcp_tools.__file__], "effect": "read"}
    (jingu.home / "mcp.json").write_text(json.dumps({"mcpServers": {"sums": server}}))


def wait_for_mcp(there):
    there.tell("Say hello.")
    wait_for(lambda: "sums: ok" in there.jingu.say("/status"), PATIENCE_S)


def call_mcp(there, number):
    there.tell(f"Add two numbers. {calling('sums__add', a=number, b=1000)}", str(number + 1000))


def ask_for(there, command):
    return there.tell(calling("shell", command=command), "Approve this?")


def approve(there, question, expecting):
    since = len(there.bot.sent)
    there.bot.press(question, "Approve")
    there.told(expecting, since)


def turns(there):
    for text in MESSAGES * 2:
        there.tell(text)


def mcp(there):
    add_mcp_server(there.jingu)
    wait_for_mcp(there)
    for number in range(10):
        call_mcp(there, number)


def approvals(there):
    for number in range(10):
        approve(there, ask_for(there, f"echo $(({number} + 1000))"), str(number + 1000))


def large_log(there):
    (workspace := there.jingu.home / "workspace").mkdir(exist_ok=True)
    with (workspace / "large.log").open("w") as log:
        log.writelines(LOG_LINE * 1000 for _ in range(1400))
    there.tell(calling("read_file", path="large.log", offset=-1000), "was served")
    approve(there, ask_for(there, "cat large.log"), "was served")


def _restart(there):
    there.jingu.kill()
    there.jingu.start()


def restart_in_a_turn(there):
    asked, since = threading.Event(), len(there.bot.sent)
    there.model.reply = lambda request: asked.set() or Reply(hang=True)
    there.bot.say("Say hello.")
    wait_for(asked.is_set, PATIENCE_S)
    there.jingu.kill()
    there.model.reply = reply
    there.jingu.start()
    there.told(ANSWER, since)


def restart_in_a_tool(there):
    mark = there.jingu.home / "workspace/started"
    question, since = ask_for(there, "echo once >> started; sleep 100"), len(there.bot.sent)
    there.bot.press(question, "Approve")
    wait_for(lambda: mark.exists() and mark.read_text(), PATIENCE_S)
    _restart(there)
    there.told("unknown", since)
    assert mark.read_text() == "once\n"


def restart_in_an_approval(there):
    question = ask_for(there, "echo $((6 * 700))")
    _restart(there)
    approve(there, question, "4200")


def restart_in_a_schedule(there):
    since = len(there.bot.sent)
    there.jingu.call("POST", "/triggers", {"when": "in 3s", "say": "The bread is done"})
    there.jingu.kill()
    time.sleep(3)
    there.jingu.start()
    there.told("The bread is done", since)


def channel_outage(there):
    since = len(there.bot.sent)
    there.bot.fail("sendMessage", 500, times=1)
    there.bot.fail("getUpdates", 500, times=3)
    there.bot.say("Say hello.")
    there.told(ANSWER, since)


def model_outage(there):
    there.model.reply = lambda request: Reply(status=503)
    there.tell("Say hello.", "No model answered")
    there.model.reply = reply
    wait_for(lambda: there.jingu.http.post("/v1/chat", json={"text": "Say hello."}).is_success, PATIENCE_S)


WORKLOADS = (
    *(turns, mcp, approvals, large_log, channel_outage, model_outage),
    *(restart_in_a_turn, restart_in_a_tool, restart_in_an_approval, restart_in_a_schedule),
)


def workloads(bench):
    """Peak memory with tools, approvals, outages, and SIGKILL in the middle of things."""
    for workload in WORKLOADS:
        with scenario(bench, JINGU_LEASE_S=3) as there:
            there.tell("Say hello.")
            with watching(lambda: there.jingu.pid) as peak:
                workload(there)
        bench.record(workload.__name__.replace("_", " "), peak[0], "MiB", at_most=PEAK_MIB)


def send_file(there, name, data):
    """What the model was told about the file, once it has answered."""
    since = len(there.bot.sent)
    there.bot.say(None, document=there.bot.file(data, file_name=name), caption="What is this?")
    assert ANSWER in wait_for(lambda: there.bot.sent[since:], PATIENCE_S)[0].text
    return there.jingu.call("GET", "/conversations/telegram:42/tasks?limit=1")["items"][0]["material"]


def attachments(bench):
    """Peak memory while large and awkward files arrive over Telegram, one after another."""
    files = {name: (make(), readable) for name, (make, readable) in FILES.items()}
    for provider in ("openai", "anthropic"):
        with scenario(bench, provider) as there:
            there.tell("Say hello.")
            for name, (data, readable) in files.items():
                with watching(lambda: there.jingu.pid, 0.01) as peak:
                    told = send_file(there, name, data)
                assert ("content is not shown" not in told) == readable, f"{name}: {told[:300]}"
                bench.record(f"{provider}, {name}", peak[0], "MiB", at_most=PEAK_MIB)
