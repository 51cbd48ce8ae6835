"""One call with no HTTP and no store, in each way of running it. It runs as a process that can import Monty."""

import asyncio
import json
import subprocess
import sys
import time
from statistics import median

from jingu.sandbox.pool import Sandbox
from jingu.sandbox.types import Program


async def median_ms(call, expected, seconds):
    times, deadline = [], time.monotonic() + seconds
    while len(times) < 4 or time.monotonic() < deadline:
        started = time.perf_counter()
        output = call()
        output = await output if asyncio.iscoroutine(output) else output
        times.append(1000 * (time.perf_counter() - started))
        assert output == expected, output
    return median(times[1:])


async def compare(source, given, seconds):
    from pydantic_monty import Monty

    exec(source, plain := {})
    expected, call = plain["run"](**given), f"run(**{given!r})"

    async def in_sandbox(skill="same"):
        return (await sandbox.run(Program(source, "run", skill), given)).output

    def in_new_session():
        with monty.checkout() as session:
            return session.feed_run(f"{source}\n{call}")

    def in_new_interpreter():
        command = [sys.executable, "-I", "-S", "-c", f"{source}\nprint({call})"]
        return json.loads(subprocess.run(command, capture_output=True, check=True).stdout)

    async with Sandbox() as sandbox:
        with Monty() as monty:
            times = {"Monty, a new session": await median_ms(in_new_session, expected, seconds)}
            with monty.checkout() as kept:
                kept.feed_run(source)
                ways = {
                    "Monty, one session for all calls": lambda: kept.feed_run(call),
                    "no sandbox": lambda: plain["run"](**given),
                    "Jingu, a warm worker": in_sandbox,
                    "Jingu, a new worker": lambda: in_sandbox(str(time.monotonic())),
                    "a new interpreter": in_new_interpreter,
                }
                return times | {way: await median_ms(run, expected, seconds) for way, run in ways.items()}


if __name__ == "__main__":
    import uvloop

    print(json.dumps(uvloop.run(compare(*json.load(sys.stdin)))))
