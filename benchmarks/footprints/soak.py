"""Repeats a round of everyday use, and watches for anything that grows."""

import sqlite3
import time
from contextlib import closing

from benchmarks.footprints import workloads
from benchmarks.footprints.scenario import MESSAGES, PATIENCE_S, calling, reply, scenario
from benchmarks.measuring import processes
from benchmarks.measuring.filling import TINY
from tests.improver.scripts import Script
from tests.media.files import docx, paragraph
from tests.samples import (
    PRICE,
    PRICE_CASES,
    PRICE_FAILING,
    PRICE_FIXED,
    SHIPPING,
    SHIPPING_CASES,
    SHOUT,
    SORT,
)
from tests.support import wait_for

CHECKPOINTS = 5
"""The first ends the warm-up, in which every part is loaded. Drift counts from there."""
ROUND_S = 24
"""The pace with `--hours`."""
RUNS_MB = 0.5
RETENTION = {
    "JINGU_KEEP_RUNS_MB": RUNS_MB,
    "JINGU_LOG_MB": 0.1,
    "JINGU_TRASH_MB": 0.1,
    "JINGU_KEEP_EPISODES": 20,
}
"""The limits on size. Those on age count in days."""


def invoke(jingu, name, **given):
    return jingu.call("POST", f"/skills/{name}/invoke", {"input": given})


def call_skills(jingu, number):
    for total in range(20):
        invoke(jingu, "shipping", total=(number + total) % 100)
    assert jingu.http.post("/v1/skills/shipping/invoke", json={"input": {}}).status_code == 422
    for line in range(3):
        run = invoke(jingu, "shout", file={"name": "note.txt", "text": f"note {number}.{line}"})
        assert run["output"]["name"] == "loud note.txt", run
        assert invoke(jingu, "sort", text=f"Ticket {number}.{line}")["output"] == "bug"
    jingu.call("GET", "/runs")


def repair(jingu, script, number):
    """Has one skill mended by a single edit and one by the model, then archives both."""
    edited, rewritten = f"shipping-{number}", f"price-{number}"
    jingu.publish(edited, SHIPPING, cases=SHIPPING_CASES)
    jingu.call(
        "POST", f"/runs/{invoke(jingu, edited, total=50)['id']}/feedback", {"ok": False, "expected": 0}
    )
    script.repairs = [PRICE_FIXED] * 5
    jingu.publish(rewritten, PRICE, cases=PRICE_CASES + PRICE_FAILING, force=True)
    for name, given, output in ((edited, {"total": 50}, 0), (rewritten, {"text": "$1,200.50 USD"}, 1200.5)):
        outcome = jingu.call("POST", f"/skills/{name}/improve")
        assert invoke(jingu, name, **given)["output"] == output, outcome
        jingu.call("DELETE", f"/skills/{name}")


def one_round(there, script, number, mcp):
    jingu = there.jingu
    there.tell(f"{MESSAGES[number % len(MESSAGES)]} ({number})")
    jingu.chat(calling("write_file", path="note.txt", text=f"Note {number}"), f"conversation-{number}")
    call_skills(jingu, number)
    if number % 2 == 0:
        workloads.approve(there, workloads.ask_for(there, f"echo $(({number} + 1000))"), str(number + 1000))
    if number % 5 == 0:
        repair(jingu, script, number)
    if mcp and number % 2 == 0:
        workloads.call_mcp(there, number)
    if number % 10 == 0:
        workloads.send_file(there, "letter.docx", docx(paragraph(f"Letter {number}.") * 100))
        jingu.call("POST", f"/runs/{invoke(jingu, 'shipping', total=number)['id']}/feedback", {"ok": True})
        jingu.call("POST", "/triggers/news/run")
        jingu.call("POST", "/reports/digest/send")
        jingu.http.get("/metrics").raise_for_status()
    # The stand-ins remember everything, which three days would make too much.
    for memory in (there.model.requests, there.bot.calls, there.bot.sent, script.asked, script.judged):
        memory.clear()


def stored(jingu):
    """KiB in each collection's documents, and in each folder beside the database."""
    with closing(sqlite3.connect(f"file:{jingu.home}/jingu.db?mode=ro", uri=True, timeout=60)) as database:
        tables = database.execute(
            "SELECT t.name FROM sqlite_master t, pragma_table_info(t.name) c WHERE c.name = 'body'"
        ).fetchall()
        sizes = {
            name: database.execute(f'SELECT total(length(body)) / 1024 FROM "{name}"').fetchone()[0]
            for (name,) in tables
        }
    return sizes | {f"{p.name}/": 1024 * processes.folder_size(p) for p in jingu.home.iterdir() if p.is_dir()}


def checkpoint(jingu):
    """What is left once the workers and the MCP server have gone for want of work."""
    jingu.settle()
    wait_for(lambda: len(processes.tree(jingu.pid)) == 1 or time.sleep(0.5), PATIENCE_S)
    return {
        "memory": (jingu.memory(), "MiB"),
        "threads": (len(processes.entries(jingu.pid, "task")), ""),
        "file descriptors": (len(processes.entries(jingu.pid, "fd")), ""),
        "temporary files": (len(processes.scratch_left(jingu.home, jingu.temporary)), ""),
        "data folder": (processes.folder_size(jingu.home), "MiB"),
        "CPU so far": (jingu.processor_seconds(), "s"),
    }


def prepare(there, mcp):
    jingu = there.jingu
    jingu.publish("shipping", TINY)
    assert jingu.publish("shout", SHOUT)["runtime"] == "full"
    jingu.call("PUT", "/skills/sort", {"prompt": SORT})
    jingu.call("POST", "/triggers", {"when": "every 1h", "name": "news", "prompt": "Sum up the news."})
    if mcp:
        workloads.add_mcp_server(jingu)
        workloads.wait_for_mcp(there)
    return Script(
        there.model, other=lambda asked: '"bug"' if "Sort this ticket" in asked.text else reply(asked)
    )


def soak(bench):
    """Memory, descriptors, processes and disk over many rounds of both runtimes, prompts, chat and repairs."""
    options, marks, sizes, most_processes = bench.options, [], [], 0
    rounds, pause_s = (
        (round(options.hours * 3600 / ROUND_S), ROUND_S) if options.hours else (options.rounds, 0)
    )
    each = max(1, rounds // CHECKPOINTS)
    hurried = {} if pause_s else {"JINGU_WORKER_IDLE_S": 2, "JINGU_SWEEP_S": 1}
    with scenario(bench, JINGU_MCP_IDLE_S=3, **RETENTION, **hurried) as there:
        jingu = there.jingu
        jingu.settle()
        bench.record("idle before", jingu.memory(), "MiB", at_most=100)
        script, started = prepare(there, options.mcp), time.monotonic()
        with processes.watching(lambda: jingu.pid, 0.2) as peak:
            for number in range(each * CHECKPOINTS):
                time.sleep(max(0, started + number * pause_s - time.monotonic()))
                one_round(there, script, number, options.mcp)
                most_processes = max(most_processes, len(processes.tree(jingu.pid)))
                sizes.append(stored(jingu))
                if number and sizes[-1]["runs"] < sizes[-2]["runs"]:
                    bench.record(
                        f"runs in round {number}, before the hourly upkeep", sizes[-2]["runs"], "KiB"
                    )
                    bench.record(f"runs in round {number + 1}, after it", sizes[-1]["runs"], "KiB")
                if (number + 1) % each == 0:
                    marks.append(checkpoint(jingu))
                    for name, (value, unit) in marks[-1].items():
                        bench.record(f"after round {number + 1}, {name}", value, unit)
        bench.record("tracebacks in the log", jingu.log.read_text().count("Traceback"), at_most=0)
    first, last = ({name: value for name, (value, _) in mark.items()} for mark in (marks[0], marks[-1]))
    bench.record("idle after", last["memory"], "MiB", at_most=100)
    bench.record("peak", peak[0], "MiB", at_most=workloads.PEAK_MIB)
    bench.record("most processes at the end of a round", most_processes)
    bench.record("drift of memory", 100 * (last["memory"] / first["memory"] - 1), "%", at_most=5)
    # A connection or a thread of a pool may happen to be open at one reading and not at the other.
    for name in ("threads", "file descriptors"):
        bench.record(f"{name} gained", last[name] - first[name], at_most=2)
    bench.record("temporary files left", last["temporary files"], at_most=0)
    bench.record(
        "drift of the data folder", 100 * (last["data folder"] / first["data folder"] - 1), "%", at_most=5
    )
    grown = {name: size - sizes[each - 1].get(name, 0) for name, size in sizes[-1].items()}
    for name in sorted(grown, key=grown.get, reverse=True):
        if grown[name] >= 1:
            bench.record(f"growth of {name} in a round", grown[name] / (len(sizes) - each), "KiB")
