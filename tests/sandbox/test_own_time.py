"""A run is timed by its own processor time and sleep, in both runtimes."""

import asyncio
import os
import subprocess
import sys
import time

import pytest

from jingu.sandbox.pool import Sandbox
from tests.sandbox.support import linux_only, output

pytestmark = linux_only

SOURCE = """
import time

def run(how: str, n: int = 0):
    if how == "sleep":
        time.sleep(60)
    while how == "loop":
        pass
    return sum(i % 7 for i in range(n))
"""


@pytest.fixture
def crowd():
    """Confines this process's children to one processor, and gives a function that makes it busy."""
    allowed, rivals = os.sched_getaffinity(0), []
    os.sched_setaffinity(0, {min(allowed)})
    yield lambda: rivals.extend(subprocess.Popen([sys.executable, "-Sc", "while 1: pass"]) for _ in range(7))
    os.sched_setaffinity(0, allowed)
    for rival in rivals:
        rival.kill()
        rival.wait()


@pytest.mark.parametrize("imports", ["", "import threading\n"], ids=["plain", "full"])
async def test_looping_and_sleeping_time_out_and_waiting_for_a_processor_does_not(
    crowd, make_jingu, shared_cache, imports
):
    if imports and (problem := Sandbox().full_problem()):
        pytest.skip(problem)
    jingu = await make_jingu(**shared_cache)
    await jingu.publish("work", imports + SOURCE, timeout_s=0.4)
    for how in ("loop", "sleep"):
        error = (await jingu.invoke("work", how=how))["error"]
        assert (error["type"], error["cause"]) == ("Timeout", "skill")
    crowd()
    assert (await jingu.invoke("work", how="sum", n=700_000)).get("output") == 2_100_000


async def test_the_clock_starts_when_the_worker_has_its_input(sandbox):
    source = "def run(text): return len(text)"
    await output(sandbox, source, {"text": ""})
    for turn in range(5):
        asyncio.get_running_loop().call_later(0.001 * turn, time.sleep, 0.2)  # a server that is held up
    assert await output(sandbox, source, {"text": "x" * 20_000_000}, timeout_s=0.1) == 20_000_000
