"""Invocations over REST: beside a bare route, and under too much load."""

import asyncio
import time
from collections import Counter
from statistics import median

import httpx

from benchmarks.invoking import bare
from benchmarks.invoking.load import burst, interleaved, share, typical
from benchmarks.measuring import processes
from benchmarks.measuring.filling import TINY, skill_name
from benchmarks.measuring.servers import Jingu, Server, mongodb

SLOW = "def run() -> int:\n    while True:\n        pass\n"
CONNECTIONS = 32


class Bare(Server):
    def arguments(self):
        return ["-P", bare.__file__, self.port, TINY]


def _beside_bare(bench, at_least, **settings):
    with (
        Bare(bench.python(), bench.folder()) as plain,
        Jingu(bench.python(), bench.folder(), **settings) as jingu,
    ):
        jingu.publish("shipping", TINY)
        with processes.watching(lambda: jingu.pid, 1) as peak:
            theirs, ours = interleaved(bench, (plain, jingu), ["shipping"], CONNECTIONS)
        for name, usual in (("bare route", typical(theirs)), ("Jingu", typical(ours))):
            bench.record(f"{name}, throughput", usual.rate, "/s")
            bench.record(f"{name}, 99th percentile", usual.p99_ms, "ms")
            bench.record(f"{name}, CPU for a request", usual.processor_ms, "ms")
        bench.record("throughput, against the bare route", 100 * share(ours, theirs), "%", at_least=at_least)
        bench.record("Jingu, memory", peak[0], "MiB")
        theirs_singly, ours_singly = interleaved(bench, (plain, jingu), ["shipping"], 1)
        for name, bursts in (("bare route", theirs_singly), ("Jingu", ours_singly)):
            bench.record(f"{name}, one connection", typical(bursts).median_ms, "ms")
        assert jingu.call("GET", "/runs?limit=1")["items"][0]["output"] in (0, 4.95)
        assert _stored(jingu) >= sum(each.answered for each in (*ours, *ours_singly)), "Runs were not stored."


def _stored(jingu):
    page, number = {"next": ""}, 0
    while page["next"] is not None:
        page = jingu.call("GET", f"/runs?limit=1000&cursor={page['next']}")
        number += len(page["items"])
    return number


def sqlite(bench):
    """Sandboxed, stored invocations on 32 connections and on one, beside a bare FastAPI route."""
    _beside_bare(bench, at_least=40)


def mongo(bench):
    """The same on MongoDB, with mongod on this machine."""
    with mongodb(bench.folder()) as (_, settings):
        _beside_bare(bench, at_least=30, **settings)


def spread(bench):
    """Invocations in rotation over 100 `plain` skills, against 4, and the memory that their workers take."""
    with Jingu(bench.python(), bench.folder()) as jingu:
        for name in (names := [skill_name(number) for number in range(100)]):
            jingu.publish(name, TINY)
        # A restart leaves no worker from publishing, so that each reading of memory has only its own.
        jingu.stop()
        jingu.start()
        bursts = {4: [], 100: []}
        for number in bursts:
            burst(jingu, names[:number], CONNECTIONS, bench.options.seconds)
            bench.record(f"{number} skills, memory", jingu.memory(), "MiB")
            bench.record(f"{number} skills, processes", len(processes.tree(jingu.pid)))
        for _ in range(bench.options.rounds):
            for number, taken in bursts.items():
                taken.append(burst(jingu, names[:number], CONNECTIONS, bench.options.seconds))
        bench.record("memory at the end", jingu.memory(), "MiB")
    for number, taken in bursts.items():
        bench.record(f"{number} skills, throughput", typical(taken).rate, "/s")
        bench.record(f"{number} skills, CPU for a request", typical(taken).processor_ms, "ms")
    bench.record("100 skills against 4", 100 * share(bursts[100], bursts[4]), "%", at_least=50)


async def _flood(bench, jingu):
    limits = httpx.Limits(max_connections=None)
    options = {"headers": jingu.http.headers, "limits": limits, "timeout": 300, "trust_env": False}
    async with httpx.AsyncClient(base_url=f"{jingu.url}/v1/skills", **options) as http:

        def quick_ms():
            times = []
            for total in range(50):
                started = time.perf_counter()
                jingu.call("POST", "/skills/shipping/invoke", {"input": {"total": total}})
                times.append(1000 * (time.perf_counter() - started))
            return times

        bench.record("the quick skill alone", median(quick_ms()), "ms")
        calls = [asyncio.create_task(http.post("/slow/invoke", json={"input": {}})) for _ in range(300)]
        await asyncio.wait(calls, return_when=asyncio.FIRST_COMPLETED)
        await asyncio.sleep(1)
        times = await asyncio.to_thread(quick_ms)
        answers = [call.result() for call in calls if call.done()]
        waiting = len(calls) - len(answers)
        for call in calls:
            call.cancel()
        await asyncio.gather(*calls, return_exceptions=True)
    refused = Counter("retry-after" in answer.headers for answer in answers if answer.status_code == 429)
    bench.record("slow calls refused with 429 and Retry-After", refused[True], at_least=1)
    bench.record(
        "slow calls answered in any other way",
        sum(a.status_code != 424 for a in answers) - refused[True],
        at_most=0,
    )
    bench.record("slow calls still running or waiting", waiting, at_least=1)
    bench.record("the quick skill meanwhile", median(times), "ms")
    # Waiting for even one of the slow skill's runs would take 10 s.
    bench.record("the quick skill meanwhile, slowest of 50", max(times), "ms", at_most=1000)


def overload(bench):
    """300 calls at once to a skill that never ends, and a quick skill's latency meanwhile."""
    with Jingu(bench.python(), bench.folder()) as jingu:
        jingu.publish("shipping", TINY)
        jingu.publish("slow", SLOW, policy="off")
        asyncio.run(_flood(bench, jingu))
        jingu.kill()
