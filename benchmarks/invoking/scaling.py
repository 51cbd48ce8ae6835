"""Two stores side by side, one with ten times the runs and skills of the other."""

import os
import sys
import time
from contextlib import AsyncExitStack, ExitStack
from statistics import median

import uvloop

from benchmarks.invoking.load import interleaved, share, typical
from benchmarks.invoking.serving import CONNECTIONS
from benchmarks.measuring.filling import fill, in_process, skill_name
from benchmarks.measuring.servers import Jingu
from jingu.platform.clock import DAY, HOUR

MOST_SLOWER = 20
BUSY = skill_name(0)
LISTS = ("runs", f"runs?skill={BUSY}", f"runs?skill={skill_name(1)}", "runs?grade=bad", "skills")


def filled(bench, skills, runs):
    print(f"  Filling {runs:,} runs...", file=sys.stderr, flush=True)
    fill((folder := bench.folder()) / "home", skills, runs)
    os.sync()  # Or the first checkpoint would wait for all of it to reach the disk.
    return folder


def compare(bench, name, small, large, at_most=MOST_SLOWER):
    bench.record(f"{name}, small", median(small), "ms")
    bench.record(f"{name}, large", median(large), "ms")
    slower = median(many / few for few, many in zip(small, large, strict=True)) - 1
    bench.record(f"{name}, slower by", 100 * slower, "%", at_most=at_most)


async def hour_ms(jingu):
    """All that is done on the hour, after 200 runs of 10 skills: counts, reviews, the digest and upkeep."""
    for number in range(200):
        await jingu.invoke(skill_name(number // 20), total=number)
    jingu.clock.advance(HOUR)
    started = time.perf_counter()
    await jingu.services.platform.schedule.tick()
    await jingu.settle()
    await jingu.digest()
    return 1000 * (time.perf_counter() - started)


async def sweep(bench, folders):
    async with AsyncExitStack() as stack:
        both = [await stack.enter_async_context(in_process(folder / "home")) for folder in folders]
        hours = [[await hour_ms(jingu) for jingu in both] for _ in range(2 * bench.options.rounds + 2)]
        for jingu in both:
            jingu.clock.advance(DAY)
        daily = [[await hour_ms(jingu)] for jingu in both]
    # The first hour also takes in the runs of the measurements before it.
    compare(bench, "hourly sweep", *zip(*hours[1:], strict=True))
    compare(bench, "first sweep of a day", *daily, at_most=None)


def listing_ms(jingu, path):
    started = time.perf_counter()
    jingu.http.get(f"/v1/{path}").raise_for_status()
    return 1000 * (time.perf_counter() - started)


def scale(bench):
    """From 100,000 runs and 100 skills to 1,000,000 and 1,000, on SQLite."""
    skills, runs = bench.options.skills, bench.options.runs
    sizes = ((skills // 10, runs // 10), (skills, runs))
    folders = [filled(bench, *size) for size in sizes]
    with ExitStack() as stack:
        both = [stack.enter_context(Jingu(bench.python(), folder)) for folder in folders]
        for jingu in both:
            jingu.settle()
        for path in LISTS:
            pairs = [[listing_ms(jingu, path) for jingu in both] for _ in range(20 * bench.options.rounds)]
            compare(bench, f"GET /v1/{path}", *zip(*pairs, strict=True))
        small, large = interleaved(bench, both, [BUSY], CONNECTIONS)
        bench.record("invoking, small", typical(small).rate, "/s")
        bench.record("invoking, large", typical(large).rate, "/s")
        bench.record("invoking, slower by", 100 * (share(small, large) - 1), "%", at_most=MOST_SLOWER)
        few, many = (jingu.memory() for jingu in both)
        bench.record("memory, small", few, "MiB")
        bench.record("memory, large", many, "MiB")
        bench.record("memory, larger by", 100 * (many / few - 1), "%", at_most=5)
    uvloop.run(sweep(bench, folders))
