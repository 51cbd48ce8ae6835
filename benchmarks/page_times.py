"""Times every dashboard page and REST list of a real server, with many runs and skills stored.

One skill goes through the real loop, so that there is a true run, case, change and question. The rest are
copies of those, written straight to the store and spread over four weeks; then the statistics are recounted.
"""

import argparse
import asyncio
import json
import os
import random
import re
import shutil
import statistics
import sys
import tempfile
import time
from contextlib import ExitStack, chdir
from importlib import import_module
from pathlib import Path

import httpx
import psutil

from jingu.dashboard.pages import SECTIONS
from jingu.platform.clock import DAY, first_id_at, short_id
from jingu.platform.messaging.decisions import DECISIONS
from jingu.platform.models.spend import CALLS, ModelCall
from jingu.platform.security.audit import AUDIT
from jingu.platform.settings import Environment
from jingu.platform.store.marks import MARKS, Mark
from jingu.skills.records import version_id
from jingu.skills.store.change_store import CHANGES
from jingu.skills.store.ledger import SKILLS, VERSIONS
from jingu.skills.store.runs import RUNS, UNJUDGED
from jingu.skills.store.stats import BUCKET_S
from tests.dashboard.visitor import Page, mended
from tests.harness import Harness, ServerProcess
from tests.standins.mongod import find_mongod, mongod
from tests.support import MovableClock

TARGET_MS = 200
DAYS = 28
BUSY = "shipping"
"""It has a fifth of all runs."""
AGENTS = ("chat", "approvals", "memory", "schedules")
"""No conversation, memory or routine is stored, so only the first page of these sections is timed."""


async def each(work, items):
    items = list(items)
    for start in range(0, len(items), 200):
        await asyncio.gather(*map(work, items[start : start + 200]))


async def fill(settings, skills, runs):
    """Returns the ids that the pages' addresses need."""
    jingu = await Harness(lambda: Environment(settings), MovableClock(), background=False).start()
    try:
        change = await mended(jingu, examples=[])
        (run,) = await jingu.items("/runs")
        names = [f"skill-{n:04}" for n in range(skills - 1)]
        await copy_skills(jingu.services, names, change)
        await copy_runs(jingu.services, names, run, runs - 1)
        return {"change": change["id"], "run": run["id"], "case": run["scene_id"]}
    finally:
        await jingu.stop()


async def copy_skills(services, names, change):
    store, clock = services.platform.store, services.platform.clock
    skill = await services.library.ledger.get(BUSY)
    versions, decision = await store.find(VERSIONS), (await store.find(DECISIONS))[0]

    async def copy(name):
        id_ = short_id()
        await store.insert(SKILLS, {**skill, "id": name, "name": name, "proposal": id_, "policy": "off"})
        for version in versions:
            await store.insert(
                VERSIONS, {**version, "id": version_id(name, version["number"]), "skill": name}
            )
        own = {"skill": name, "order": clock.new_id(), "trace_id": short_id()}
        await store.insert(CHANGES, {**change, **own, "id": id_})
        await store.insert(DECISIONS, {**decision, **own, "id": f"q{id_}"})
        for action in ("publish", "feedback", "add cases", "configure", "proposed"):
            await store.insert(AUDIT, services.platform.audit.entry("owner", action, name))

    await each(copy, names)


async def copy_runs(services, names, run, number):
    store, now, chance = services.platform.store, services.platform.clock.now(), random.Random(0)
    # Each skill is used at one time of day, on every day: the most rows of statistics that there can be.
    hour = {name: chance.randrange(DAY // BUCKET_S) * BUCKET_S for name in names}
    buckets = set()

    async def copy(n):
        name = BUSY if n % 5 == 0 else chance.choice(names)
        start = (now // DAY - chance.randint(1, DAYS)) * DAY + hour.get(name, chance.randrange(96) * BUCKET_S)
        at = start + chance.random() * (BUCKET_S - 1)
        own = {"id": f"{first_id_at(at)}{n:06x}", "at": at, "skill": name, "trace_id": short_id()}
        made = {**run, **own, "input": {"total": n % 49}, "scene_id": f"{name}:{n % 49}"}
        if name == BUSY or chance.random() > 0.03:
            made |= {"verdict": UNJUDGED, "grade": "unknown", "source": "none"}
        buckets.add((name, start))
        await store.insert(RUNS, made)
        if n % 10 == 0:
            used = {
                "input_tokens": 400,
                "output_tokens": 30,
                "tokens": 430,
                "estimated": False,
                "seconds": 0.8,
            }
            priced = {"cost": 0.0006, "strong_cost": 0.003, "tier": "cheap", "model": "openai:cheap-model"}
            await store.insert(CALLS, ModelCall(**own, **used, **priced, purpose="judge", error=""))

    await each(copy, range(number))
    await each(
        lambda bucket: services.library.stats.recount(*bucket), sorted(buckets, key=lambda b: b[1] % DAY)
    )
    await store.put(MARKS, Mark(id="swept", value=first_id_at(now)))


def addresses(ids):
    """Every page that the dashboard declares but downloads, then the filters, then the REST lists."""
    pages = []
    for section in SECTIONS:
        for path in import_module(f"jingu.dashboard.pages.{section.module}").routes.pages:
            if "{sha256}" in path or (section.module in AGENTS and path != section.path):
                continue
            id_ = ids[
                "change" if path.startswith("/changes") else "run" if path.startswith("/traces") else "case"
            ]
            pages.append(path.format(name=BUSY, number=2, id=id_))
    runs = [
        f"skill={BUSY}",
        "grade=bad",
        "grade=caller",
        f"skill={BUSY}&version=2",
        f"skill={BUSY}&grade=bad",
    ]
    pages += [
        "/?days=90",
        "/skills?q=absent",
        "/skills?status=failing",
        "/changes?state=open",
        "/report?as=text",
    ]
    pages += [f"/traces?{query}" for query in runs] + ["/audit?action=publish", f"/spend?skill={BUSY}"]
    lists = ["skills", "changes", "changes?state=open", "decisions", "audit", "keys", "secrets", "spend"]
    lists += [
        "spend/calls",
        "runs",
        *(f"runs?{query}" for query in (*runs, "status=error", f"skill={BUSY}&status=error")),
    ]
    lists += [f"skills/{BUSY}/{part}" for part in ("versions", "cases", "stats")]
    lists += [f"changes/{ids['change']}/affected", f"traces/{ids['run']}"]
    return pages + [f"/v1/{path}" for path in lists]


def processor_seconds():
    """Used so far by the server and the database, which are this process's children."""
    return sum(sum(child.cpu_times()[:2]) for child in psutil.Process().children())


def measure(server, paths, repeats):
    """Median milliseconds on the clock, and mean on the processor, after one request to warm each address."""
    with httpx.Client(base_url=server.url, headers=server.http.headers, timeout=120) as http:
        address, fields = Page(http.get("/login")).form("/login")
        http.post(address, data={**fields, "token": server.token})

        def once(path):
            started = time.perf_counter()
            http.get(path).raise_for_status()
            return 1000 * (time.perf_counter() - started)

        def timed(path):
            once(path)
            before = processor_seconds()
            clock = statistics.median(once(path) for _ in range(repeats))
            return clock, 1000 * (processor_seconds() - before) / repeats

        return {path: timed(path) for path in paths}


def run_on(store, options):
    with ExitStack() as stack:
        root = options.keep or Path(stack.enter_context(tempfile.TemporaryDirectory()))
        folder = root / f"{store}-{options.runs}-{options.skills}"
        if not (filled := folder / "ids.json").exists():
            shutil.rmtree(folder, ignore_errors=True)
            folder.mkdir(parents=True)
        stack.enter_context(chdir(folder))
        settings = {"JINGU_HOME": str(folder / "home"), "JINGU_TIMEZONE": "UTC"}
        if store == "mongodb":
            settings["JINGU_MONGODB_URL"] = f"{stack.enter_context(mongod(folder))}/pages"
        if not filled.exists():
            print(f"Filling {store}...", file=sys.stderr)
            filled.write_text(json.dumps(asyncio.run(fill(settings, options.skills, options.runs))))
        ids = json.loads(filled.read_text())
        server = stack.enter_context(ServerProcess(folder / "home", **settings, JINGU_SWEEP_S=5))
        times = measure(server, addresses(ids), options.repeats)
        return {re.sub("|".join(ids.values()), "ID", path): ms for path, ms in times.items()}


def row(label, pairs):
    print(f"{label:48}" + "".join(f"{clock:10.0f}{processor:6.0f}" for clock, processor in pairs))


def main():
    parser = argparse.ArgumentParser(prog="benchmarks/pages", description=__doc__)
    parser.add_argument("--store", choices=["sqlite", "mongodb"], help="only this one")
    parser.add_argument("--runs", type=int, default=100_000)
    parser.add_argument("--skills", type=int, default=1000)
    parser.add_argument("--repeats", type=int, default=7)
    parser.add_argument(
        "--keep", type=lambda text: Path(text).absolute(), metavar="FOLDER", help="fill the stores here, once"
    )
    options = parser.parse_args()
    stores = [options.store] if options.store else ["sqlite", "mongodb"]
    if "mongodb" in stores and not find_mongod():
        sys.exit("mongod is not on PATH. Install it, or pass --store sqlite.")
    for name in [name for name in os.environ if name.startswith(("JINGU_", "OPENAI_", "ANTHROPIC_"))]:
        del os.environ[name]
    times = [run_on(store, options) for store in stores]

    print(
        f"{options.runs:,} runs and {options.skills:,} skills; median of {options.repeats} requests, in ms\n"
    )
    print(f"{'':48}" + "".join(f"{store:>10}{'CPU':>6}" for store in stores))
    for path in times[0]:
        row(path, [on[path] for on in times])
    row("slowest", [map(max, zip(*on.values(), strict=True)) for on in times])
    if slow := [path for path in times[0] if any(on[path][0] >= TARGET_MS for on in times)]:
        sys.exit(f"Over {TARGET_MS} ms: {', '.join(slow)}")


if __name__ == "__main__":
    main()
