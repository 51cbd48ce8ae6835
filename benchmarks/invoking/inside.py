"""The sandbox alone, and the gate."""

import json
import os
import subprocess
import time
from statistics import median

import uvloop

from benchmarks.invoking import sandboxes
from benchmarks.measuring import processes
from benchmarks.measuring.filling import TINY, in_process
from tests.harness import cases

MONTY = "pydantic-monty==1.7.0"
HEAVY = '''def run(limit: int) -> int:
    """The most steps that a number below the limit takes to reach 1 by Collatz's rule."""
    longest = 0
    for start in range(1, limit):
        number, steps = start, 0
        while number != 1:
            number = number // 2 if number % 2 == 0 else 3 * number + 1
            steps += 1
        longest = max(longest, steps)
    return longest
'''


def sandbox(bench):
    """One call to a tiny skill and to a compute-heavy one, beside Monty and a new interpreter."""
    python, programs = bench.python(), bench.install("monty", MONTY).parent
    (packages,) = programs.parent.glob("lib/*/site-packages")
    env = {"PYTHONPATH": str(packages), "MONTY_BIN": str(programs / "monty")}
    for name, source, given in (("tiny", TINY, {"total": 20}), ("heavy", HEAVY, {"limit": 10_000})):
        asked = json.dumps([source, given, bench.options.seconds / 3])
        command = [python, "-P", sandboxes.__file__]
        done = subprocess.run(command, input=asked, env=env, stdout=subprocess.PIPE, text=True, check=True)
        for way, ms in json.loads(done.stdout).items():
            bench.record(f"{name}, {way}", ms, "ms")


async def _gate(bench):
    runs, times = bench.options.replays, []
    async with in_process(bench.folder() / "home", JINGU_GATE_RUNS=str(runs)) as jingu:
        await jingu.publish("shipping", TINY.replace(">=", ">"), policy="ask")
        for number in range(runs):
            await jingu.invoke("shipping", total=number / 10)
        await jingu.post("/skills/shipping/cases", {"cases": cases(({"total": 50}, 0), ({"total": 9}, 4.95))})
        for number in range(bench.options.rounds):
            # Each candidate is a new tree, and so gets a new worker.
            candidate = TINY.replace("4.95", f"4.95 + 0 * {number}")
            before, started = processes.processor_seconds(os.getpid()), time.perf_counter()
            change = await jingu.offer("shipping", candidate)
            times.append((processes.processor_seconds(os.getpid()) - before, time.perf_counter() - started))
            assert change["evidence"]["blast_radius"]["replayed"] == runs, change["evidence"]
    bench.record(f"{runs:,} runs, CPU", median(used for used, _ in times), "s", at_most=1)
    bench.record(f"{runs:,} runs, on the clock", median(taken for _, taken in times), "s")


def gate(bench):
    """A candidate through the whole gate, with 1,000 stored runs replayed on the old version and the new."""
    uvloop.run(_gate(bench))
