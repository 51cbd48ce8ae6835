"""Runs that get in each other's way: many that wait on a slow API, and many that share one counter."""

import asyncio
import base64
import os
import random
import threading
import time
from concurrent.futures import ThreadPoolExecutor
from contextlib import contextmanager
from statistics import median

import httpx

from benchmarks.invoking.load import burst
from benchmarks.measuring.filling import TINY
from benchmarks.measuring.servers import Jingu, mongodb
from tests.samples import SHIPPING, SHIPPING_CASES, SHIPPING_FIXED
from tests.standins.web import WebService
from tests.support import wait_for

SLOW_SKILLS, SLOW_RUNS, ROLLBACKS = 12, 50, 10
FETCH = "def run(ctx, url: str) -> int:\n    return ctx.http.get(url, timeout=100).status_code\n"
COUNTER = """def run(ctx, add: int) -> int:
    count = ctx.state.get("count", 0) + add
    ctx.state.set("count", count)
    return count
"""


@contextmanager
def _runs_waiting(jingu, api):
    """Yields how many of the runs have reached the API, which answers only afterwards. All must succeed."""
    released, calls = threading.Event(), []
    api.routes["/slow"] = lambda _: {"released": released.wait(100)}
    api.requests.clear()
    with ThreadPoolExecutor(SLOW_RUNS) as callers:
        try:
            for number in range(SLOW_RUNS):
                path, body = (
                    f"/skills/slow-{number % SLOW_SKILLS}/invoke",
                    {"input": {"url": f"{api.url}/slow"}},
                )
                calls.append(callers.submit(jingu.call, "POST", path, body))
                time.sleep(0.02)
            wait_for(lambda: len(api.requests) >= SLOW_SKILLS)
            jingu.settle(0.3)
            yield len(api.requests)
            assert not any(call.done() for call in calls), "A slow run ended during the measurement."
        finally:
            released.set()
    assert all(call.result()["output"] == 200 for call in calls)
    jingu.settle(0.3)


def _rollback_ms(jingu):
    times = []
    for number in range(ROLLBACKS):
        started = time.perf_counter()
        skill = jingu.call("POST", "/skills/edited/restore", {"version": 1 + number % 2})
        times.append(1000 * (time.perf_counter() - started))
        assert skill["source"] == (SHIPPING, SHIPPING_FIXED)[number % 2]
    return median(times)


def waiting(bench):
    """A fast skill and a rollback, idle and while 50 runs of 12 skills wait on a slow API."""
    with WebService() as api, Jingu(bench.python(), bench.folder()) as jingu:
        jingu.publish("fast", TINY)
        for source in (SHIPPING, SHIPPING_FIXED):
            jingu.publish("edited", source, cases=SHIPPING_CASES)
        for number in range(SLOW_SKILLS):
            jingu.publish(f"slow-{number}", FETCH, permissions={"http": [api.url]})

        def measure(seconds=bench.options.seconds):
            p99_ms = burst(jingu, ["fast"], 1, seconds).p99_ms
            return {"a fast skill's 99th percentile": p99_ms, "a rollback": _rollback_ms(jingu)}

        measure(1)
        idle, busy, reached = [], [], []
        for _ in range(bench.options.rounds):
            idle.append(measure())
            with _runs_waiting(jingu, api) as number:
                reached.append(number)
                busy.append(measure())
    bench.record(f"of the {SLOW_RUNS} runs, at the API; the others queue", min(reached))
    for name in idle[0]:
        bench.record(f"{name}, idle", median(each[name] for each in idle), "ms")
        bench.record(f"{name}, meanwhile", median(each[name] for each in busy), "ms")
        ratio = median(one[name] / other[name] for one, other in zip(busy, idle, strict=True))
        bench.record(f"{name}, against idle", ratio, "x", at_most=3)


async def _increment_at_once(servers, number):
    """Returns each call's last answer, and how often one was told to come back later."""
    refusals = 0

    async def increment(server):
        nonlocal refusals
        # A client for each call, since httpx's pool takes quadratic time in its connections.
        options = {"headers": server.http.headers, "timeout": 600, "trust_env": False, "verify": False}
        spread = 1
        while True:
            async with httpx.AsyncClient(base_url=server.url, **options) as http:
                response = await http.post("/v1/skills/counter/invoke", json={"input": {"add": 1}})
            if response.status_code != 429:
                return response
            refusals += 1
            # Never sooner than told, and spread out, as client libraries do.
            spread = min(2 * spread, 30)
            await asyncio.sleep(float(response.headers["retry-after"]) * random.uniform(1, spread))

    answers = await asyncio.gather(*(increment(servers[n % len(servers)]) for n in range(number)))
    return answers, refusals


def increments(bench):
    """Concurrent increments of a counter in ctx.state, over two servers on MongoDB."""
    number, key = bench.options.increments, base64.b64encode(os.urandom(32)).decode()
    with (
        mongodb(bench.folder()) as (_, settings),
        Jingu(bench.python(), bench.folder(), JINGU_VAULT_KEY=key, **settings) as first,
        Jingu(bench.python(), bench.folder(), JINGU_VAULT_KEY=key, **settings) as second,
    ):
        first.publish("counter", COUNTER, permissions={"state": True})
        started = time.perf_counter()
        answers, refusals = asyncio.run(_increment_at_once((first, second), number))
        bench.record(f"{number:,} increments", time.perf_counter() - started, "s")
        total = second.call("POST", "/skills/counter/invoke", {"input": {"add": 0}})["output"]
    failed = [answer.text for answer in answers if not answer.is_success]
    counts = {answer.json()["output"] for answer in answers if answer.is_success}
    bench.record("answers of 429, each retried after its Retry-After", refusals)
    bench.record("calls that failed", len(failed), at_most=0)
    bench.record("different counts answered", len(counts), at_least=number)
    bench.record("the counter", total)
    bench.record("the counter is off by", abs(total - number), at_most=0)
    assert not failed, failed[0]
