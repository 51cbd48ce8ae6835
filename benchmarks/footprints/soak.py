"""Repeats a round of everyday use, and watches for anything that grows."""

import time
from pathlib import Path

from benchmarks.footprints.scenario import MESSAGES, PATIENCE_S, calling, scenario

from benchmarks.footprints import workloads
from benchmarks.measuring import processes
from benchmarks.measuring.filling import TINY
from tests.media.files import docx, paragraph
from tests.support import wait_for

CHECKPOINTS = 5
"""The first ends the warm-up, in which every part is loaded. Drift counts from there."""


def one_round(there, number):
    jingu = there.jingu
    there.tell(f"{MESSAGES[number % len(MESSAGES)]} ({number})")
    jingu.chat(calling("write_file", path="note.txt", text=f"Note {number}"), f"conversation-{number}")
    for total in range(20):
        run = jingu.call("POST", "/skills/shipping/invoke", {"input": {"total": (number + total) % 100}})
    assert jingu.http.post("/v1/skills/shipping/invoke", json={"input": {}}).status_code == 422
    jingu.call("GET", "/runs")
    if number % 2 == 0:
        workloads.call_mcp(there, number)
        workloads.approve(there, workloads.ask_for(there, f"echo $(({number} + 1000))"), str(number + 1000))
    if number % 10 == 0:
        workloads.send_file(there, "letter.docx", docx(paragraph(f"Letter {number}.") * 100))
        jingu.call("POST", f"/runs/{run['id']}/feedback", {"ok": True})
        jingu.call("POST", "/triggers/news/run")
        jingu.call("POST", "/reports/digest/send")
        jingu.http.get("/metrics").raise_for_status()
    # The stand-ins remember everything, which three days would make too much.
    for memory in (there.model.requests, there.bot.calls, there.bot.sent):
        memory.clear()


def checkpoint(jingu):
    """What is left once the workers and the MCP server have gone for want of work."""
    jingu.settle()
    wait_for(lambda: len(processes.tree(jingu.pid)) == 1, PATIENCE_S)
    return {
        "memory": (jingu.memory(), "MiB"),
        "threads": (len(processes.entries(jingu.pid, "task")), ""),
        "file descriptors": (len(processes.entries(jingu.pid, "fd")), ""),
        "temporary files": (len([*Path(jingu.temporary).rglob("*"), *jingu.home.rglob("*.tmp")]), ""),
        "data folder": (processes.folder_size(jingu.home), "MiB"),
    }


def soak(bench):
    """Memory, threads, descriptors, temporary files and disk over many rounds of everyday use."""
    options, marks = bench.options, []
    rounds, pause_s = (round(options.hours * 60), 60) if options.hours else (options.rounds, 0)
    each = max(1, rounds // CHECKPOINTS)
    hurried = {} if pause_s else {"JINGU_WORKER_IDLE_S": 2, "JINGU_SWEEP_S": 1}
    with scenario(bench, JINGU_MCP_IDLE_S=3, **hurried) as there:
        jingu = there.jingu
        jingu.publish("shipping", TINY)
        jingu.call("POST", "/triggers", {"when": "every 1h", "name": "news", "prompt": "Sum up the news."})
        workloads.add_mcp_server(jingu)
        workloads.wait_for_mcp(there)
        started = time.monotonic()
        with processes.watching(lambda: jingu.pid, 0.1) as peak:
            for number in range(each * CHECKPOINTS):
                time.sleep(max(0, started + number * pause_s - time.monotonic()))
                one_round(there, number)
                if (number + 1) % each == 0:
                    marks.append(checkpoint(jingu))
                    for name, (value, unit) in marks[-1].items():
                        bench.record(f"after round {number + 1}, {name}", value, unit)
    first, last = ({name: value for name, (value, _) in mark.items()} for mark in (marks[0], marks[-1]))
    bench.record("peak", peak[0], "MiB", at_most=workloads.PEAK_MIB)
    bench.record("drift of memory", 100 * (last["memory"] / first["memory"] - 1), "%", at_most=5)
    # A connection or a thread of a pool may happen to be open at one reading and not at the other.
    for name in ("threads", "file descriptors"):
        bench.record(f"{name} gained", last[name] - first[name], at_most=2)
    bench.record("temporary files left", last["temporary files"], at_most=0)
    grown = 1024 * (last["data folder"] - first["data folder"])
    bench.record("disk for a round", grown / (each * (CHECKPOINTS - 1)), "KiB")
