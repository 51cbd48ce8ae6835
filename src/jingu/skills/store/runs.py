"""Stores runs and their verdicts, and prunes old ones.

A run that was answered before it ended waits in `RUNNING`, so nothing that reads `RUNS` meets an unfinished run.
It holds a lease. If the lease lapses, it has lost its server, and ends as an environment error.
"""

from __future__ import annotations

import asyncio
from collections import Counter
from collections.abc import Awaitable, Callable
from typing import Any, TypedDict, get_args

from jingu.platform.background.tasks import report
from jingu.platform.base import Platform
from jingu.platform.clock import DAY, first_id_at
from jingu.platform.errors import Conflict, Invalid, JinguError, NotFound, Overloaded
from jingu.platform.memory_budget import keep_claim_for
from jingu.platform.store import Collection, Group, In, Page, Range
from jingu.platform.values import clip
from jingu.skills.files.run_files import RunFiles
from jingu.skills.records import Grade, Run, Skill, Source, Verdict

SWEPT = "swept"
"""The mark below which the watch has seen every run's id."""
SWEEP_LEASE = "sweep"

_INTERRUPTED = "The server stopped before the run ended. Check what it did before you start it again."
QUEUE_FULL = "Too many runs are waiting (JINGU_MAX_WAITING_RUNS). Try again shortly."
UNJUDGED: Verdict = {"score": None, "source": "none", "cause": None, "reason": "Not judged."}
_RANK = {source: rank for rank, source in enumerate(get_args(Source))}
_SAMPLE_WINDOW = 5000
_SAMPLE_BYTES = 8 << 20
_SETTLED_S = 600
"""By this age most runs have their verdict, and so their final size."""


class Size(TypedDict):
    """The bytes of the runs with ids below `before`, kept so that upkeep need not read every run each hour."""

    id: str
    started: float
    before: str
    bytes: int


RUNS = Collection[Run](
    "runs",
    ("skill", "version", "status", "grade", "source", "trace_id", "scene_id", "private"),
    (("skill",), ("grade",), ("skill", "grade"), ("skill", "version"), ("status",), ("trace_id",)),
    bulk=True,
)
RUNNING = Collection[Run]("running", RUNS.fields)
SIZES = Collection[Size]("sizes")


def grade_of(verdict: Verdict) -> Grade:
    if verdict["score"] != 0:
        return "good" if verdict["score"] else "unknown"
    cause = verdict["cause"]
    return "bad" if cause is None or cause == "skill" else cause


class Runs:
    def __init__(self, platform: Platform) -> None:
        self._platform, self._store = platform, platform.store
        self._leases, self._files = platform.leases, RunFiles(platform)
        self._started: Counter[str] = Counter()
        """This server's runs that were answered and have not ended, by skill."""

    async def get(self, id_: str) -> Run:
        """Returns a run that has ended. Raises `Conflict` if it is still running."""
        run = await self.poll(id_)
        if run["status"] == "running":
            raise Conflict(f"The run {run['id']} is still running. Try again when it has ended.")
        return run

    async def poll(self, id_: str) -> Run:
        """Returns a run, ended or not. Its notes name any of its files that have been pruned."""
        run = await self.find(id_.lower())
        if run is None:
            days = self._platform.settings.run_days
            raise NotFound(f"There is no run {clip(id_, 80)!r}. Runs are kept for {days} days.")
        for file in await self._files.missing([run["input"], run.get("output")]):
            run["notes"] = [*run.get("notes", []), f"The file {file['name']} is no longer stored."]
        return run

    async def page(
        self,
        *,
        skill: str = "",
        grade: str = "",
        status: str = "",
        version: int | None = None,
        trace_id: str = "",
        cursor: str | None = None,
        limit: int = 50,
    ) -> Page[Run]:
        """Returns a page of runs, newest first. Runs under way are listed only with the status `running`."""
        if version and not skill:
            raise Invalid("A version belongs to a skill. Give `skill` too.")
        given = {
            "skill": skill.lower(),
            "grade": grade,
            "status": status,
            "version": version,
            "trace_id": trace_id,
        }
        where: dict[str, Any] = {name: value for name, value in given.items() if value}
        collection = RUNNING if status == "running" else RUNS
        return await self._store.page(collection, where, cursor=cursor, descending=True, limit=limit)

    async def insert(self, run: Run) -> None:
        await self._store.insert(RUNS, run)

    async def find_ended(self, id_: str) -> Run | None:
        return await self._store.get(RUNS, id_)

    async def in_trace(self, trace_id: str, limit: int) -> list[Run]:
        """Returns the runs of a trace, oldest first."""
        return (await self._store.page(RUNS, {"trace_id": trace_id}, limit=limit)).items

    async def first_id_from(self, id_: str) -> str:
        """Returns the lowest id of a run that is not below `id_`, or ''."""
        rows = await self._store.outline(RUNS, {"id": self._so_far(id_)}, limit=1)
        return rows[0]["id"] if rows else ""

    async def latest_id(self) -> str:
        rows = await self._store.outline(RUNS, {"id": self._so_far()}, descending=True, limit=1)
        return rows[0]["id"] if rows else ""

    def _so_far(self, first: str | None = None) -> Range:
        """Leaves out the runs that a wrong clock dated in the future, which would pass for the latest till then."""
        return Range(gte=first, lt=first_id_at(self._platform.clock.horizon()))

    async def skills_run_between(self, first_id: str, end_id: str) -> list[str]:
        groups = await self._store.tally(RUNS, {"id": Range(gte=first_id, lt=end_id)}, by=["skill"])
        return [group.key[0] for group in groups]

    async def count_by_version_and_grade(self, skill: str, ids: Range) -> list[Group]:
        return await self._store.tally(RUNS, {"skill": skill, "id": ids}, by=["version", "grade"])

    async def judge(self, id_: str, verdict: Verdict) -> Run | None:
        """Sets the verdict, unless the run has one from a stronger source."""

        def judged(run: Run | None) -> Run | None:
            if run is None or _RANK[run["source"]] > _RANK[verdict["source"]]:
                return None
            return {**run, "verdict": verdict, "grade": grade_of(verdict), "source": verdict["source"]}

        return await self._store.modify(RUNS, id_, judged)

    async def withdraw_verdict(self, id_: str, source: Source) -> None:
        """Leaves the run unjudged, if its verdict is from `source`."""
        unjudged = {"verdict": UNJUDGED, "grade": "unknown", "source": "none"}
        await self._store.update(RUNS, id_, unjudged, only_if={"source": source})

    async def outline(self, skill: str, limit: int, **where: Any) -> list[dict[str, Any]]:
        """Returns the indexed fields of the latest runs, newest first."""
        where = {"skill": skill, "id": self._so_far(), **where}
        return await self._store.outline(RUNS, where, descending=True, limit=limit)

    async def load(self, skill: Skill, rows: list[dict[str, Any]], limit: int) -> list[Run]:
        """Returns the first run of each scenario among `rows`, within a bound on memory.

        Runs made on behalf of a private caller are left out, since they are not this skill's to show.
        So are masked runs and those whose input files are gone, since they cannot be replayed.
        """
        runs: dict[str, Run] = {}
        room = _SAMPLE_BYTES
        for row in rows:
            if len(runs) >= limit:
                break
            if row["scene_id"] in runs or (runs and row["bytes"] > room) or row["private"] > skill["private"]:
                continue
            run = await self._store.get(RUNS, row["id"])
            if run and not run.get("masked") and not await self._files.missing(run["input"]):
                runs[row["scene_id"]], room = run, room - row["bytes"]
        return list(runs.values())

    async def sample(self, skill: Skill, limit: int) -> list[Run]:
        """Returns distinct runs to replay: the latest, the smallest and largest, and a spread over the rest."""
        rows = await self.outline(skill["name"], _SAMPLE_WINDOW)
        rows = list(
            {row["scene_id"]: row for row in reversed(rows) if row["grade"] != "environment"}.values()
        )
        rows.sort(key=lambda row: row["id"], reverse=True)
        by_size, few = sorted(rows, key=lambda row: row["bytes"]), max(1, limit // 10)
        spread = rows[:: max(1, len(rows) // limit)]
        return await self.load(skill, rows[: 2 * few] + by_size[:few] + by_size[-few:] + spread + rows, limit)

    async def prune(self, now: float | None = None) -> int:
        """Drops runs past their age, then the oldest, successes first, until they and their files fit the cap."""
        settings, dropped = self._platform.settings, 0
        cutoff = (now or self._platform.clock.now()) - settings.run_days * DAY
        old = {"id": Range(lt=first_id_at(cutoff))}
        while rows := await self._store.outline(RUNS, old, limit=1000):
            dropped += await self._drop(rows)
        await self._files.expire(cutoff)
        size = await self._measure()
        excess = size["bytes"] + await self._bytes(Range(gte=size["before"])) - settings.run_disk_mb * 2**20
        excess += await self._files.disk_bytes()
        excess -= await self._files.drop_unused(excess)
        for grades in (("good", "unknown"), ("caller", "environment"), ("bad",)):
            while excess > 0 and (rows := await self._oldest(grades)):
                doomed, with_files = [], await self._files.having_files([row["id"] for row in rows])
                for row in rows:
                    if excess > 0:
                        doomed.append(row)
                        excess -= row["bytes"]
                        if row["id"] in with_files:
                            excess -= await self._files.release(row["id"])
                dropped += await self._drop(doomed)
        return dropped

    async def start(self, run: Run, finish: Callable[[], Awaitable[Run]]) -> None:
        """Returns once the run is stored. `finish` goes on in the background, and must store it in `RUNS`.

        Raises `Overloaded` if the skill has as many such runs as there is room left, so it cannot shut others out.
        """
        limits, share = self._platform.limits, Counter([run["skill"]])
        if self._started[run["skill"]] >= 2 * (limits.workers + limits.queue) - self._started.total():
            raise Overloaded(QUEUE_FULL)
        self._started += share
        stored: asyncio.Future[None] = asyncio.get_running_loop().create_future()

        async def work() -> None:
            async with self._leases.hold(_lease(run["id"])):
                await self._store.insert(RUNNING, run)
                stored.set_result(None)
                try:
                    await finish()
                except Exception as error:  # noqa: BLE001 - a task boundary
                    report(f"The run {run['id']}", error)
                    fault = "Jingu hit a fault of its own. The server's log has the details."
                    await self._fail(
                        run, type(error).__name__, str(error) if isinstance(error, JinguError) else fault
                    )
                await self._retire(run["id"])

        def ended(_: object) -> None:
            self._started -= share

        task = self._platform.tasks.spawn(f"run {run['id']}", work())
        task.add_done_callback(ended)
        keep_claim_for(task)
        await asyncio.wait([stored, task], return_when=asyncio.FIRST_COMPLETED)
        if not stored.done():
            await task

    async def find(self, id_: str) -> Run | None:
        """Returns a run, ended or not."""
        if run := await self._store.get(RUNS, id_):
            return run
        if (run := await self._store.get(RUNNING, id_)) and not await self._end_if_orphaned(id_):
            return run
        # It may have ended since the first look.
        return await self._store.get(RUNS, id_)

    async def wait(self, id_: str) -> Run | None:
        """Returns a run once it has ended."""
        while (run := await self.find(id_)) and run["status"] == "running":
            await asyncio.sleep(0.2)
        return run

    async def end_orphans(self) -> None:
        """Ends the runs whose server has died."""
        for row in await self._store.outline(RUNNING, limit=1000):
            await self._end_if_orphaned(row["id"])

    async def _end_if_orphaned(self, id_: str) -> bool:
        if await self._leases.is_held(_lease(id_)):
            return False
        if run := await self._store.get(RUNNING, id_):
            await self._fail(run, "Interrupted", _INTERRUPTED)
            await self._retire(id_)
        return True

    async def _fail(self, run: Run, kind: str, message: str) -> None:
        """Stores the run as an environment error, unless it is stored already."""
        message = self._platform.mask(message)
        failed: Run = {
            **run,
            "status": "error",
            "error": {"cause": "environment", "type": kind, "message": message, "line": None},
            "verdict": {
                "score": 0,
                "source": "execution",
                "cause": "environment",
                "reason": f"{kind}: {message}",
            },
            "grade": "environment",
            "source": "execution",
        }
        await self._store.insert(RUNS, failed)

    async def _retire(self, id_: str) -> None:
        """Makes the watch look again from this run's id, which dates from its start."""
        async with self._leases.hold(SWEEP_LEASE):
            if await self._platform.marks.get(SWEPT) > id_:
                await self._platform.marks.set(SWEPT, id_)
        await self._store.delete(RUNNING, {"id": id_})

    async def _measure(self) -> Size:
        """Brings the running total up to date. Once a day it starts afresh, since late verdicts add to runs."""
        now, size = self._platform.clock.now(), await self._store.get(SIZES, RUNS.name)
        before = first_id_at(now - _SETTLED_S)
        if size is None or not 0 <= now - size["started"] < DAY or before < size["before"]:
            size = Size(id=RUNS.name, started=now, before="", bytes=0)
        # Without bounds, a store reads its rows in order and not by way of an index.
        added = (
            await self._bytes(Range(gte=size["before"], lt=before))
            if size["before"]
            else await self._bytes(None) - await self._bytes(Range(gte=before))
        )
        size = {**size, "before": before, "bytes": size["bytes"] + added}
        await self._store.put(SIZES, size)
        return size

    async def _bytes(self, ids: Range | None) -> int:
        groups = await self._store.tally(RUNS, {"id": ids} if ids else {}, sums=["bytes"])
        return int(sum(group.sums[0] for group in groups))

    async def _drop(self, rows: list[dict[str, Any]]) -> int:
        def less(size: Size | None) -> Size | None:
            counted = (row["bytes"] for row in rows if size and row["id"] < size["before"])
            return size and {**size, "bytes": size["bytes"] - sum(counted)}

        # The total first, so that a crash leaves it too low and never costs a run that fits.
        await self._store.modify(SIZES, RUNS.name, less)
        return await self._store.delete(RUNS, {"id": In([row["id"] for row in rows])})

    async def _oldest(self, grades: tuple[str, ...]) -> list[dict[str, Any]]:
        rows = [
            row for grade in grades for row in await self._store.outline(RUNS, {"grade": grade}, limit=1000)
        ]
        return sorted(rows, key=lambda row: row["id"])[:1000]


def _lease(run_id: str) -> str:
    return f"run:{run_id}"
