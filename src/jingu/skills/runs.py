"""Stored runs and their verdicts."""

from __future__ import annotations

from typing import Any, TypedDict, get_args

from jingu.platform.base import Platform
from jingu.platform.clock import DAY, first_id_at
from jingu.platform.errors import Conflict, Invalid, NotFound
from jingu.platform.store import Collection, In, Page, Range
from jingu.platform.values import clip
from jingu.skills.file_retention import FileRetention
from jingu.skills.records import RUNS, Grade, Run, Skill, Source, Verdict
from jingu.skills.run_files import RunFiles
from jingu.skills.running import RUNNING, Running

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


SIZES = Collection[Size]("sizes")


def grade_of(verdict: Verdict) -> Grade:
    if verdict["score"] != 0:
        return "good" if verdict["score"] else "unknown"
    cause = verdict["cause"]
    return "bad" if cause is None or cause == "skill" else cause


class Runs:
    def __init__(self, platform: Platform) -> None:
        self._platform, self._store = platform, platform.store
        self._files, self._retention, self._running = (
            RunFiles(platform),
            FileRetention(platform),
            Running(platform),
        )

    async def get(self, id_: str) -> Run:
        """Returns a run that has ended. Raises `Conflict` if it is still running."""
        run = await self.poll(id_)
        if run["status"] == "running":
            raise Conflict(f"The run {run['id']} is still running. Try again when it has ended.")
        return run

    async def poll(self, id_: str) -> Run:
        """Returns a run, ended or not. Its notes name any of its files that have been pruned."""
        run = await self._running.find(id_.lower())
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
        """Newest first. Runs under way are listed only with the status `running`."""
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

    async def judge(self, id_: str, verdict: Verdict) -> Run | None:
        """Sets the verdict, unless the run has one from a stronger source."""

        def judged(run: Run | None) -> Run | None:
            if run is None or _RANK[run["source"]] > _RANK[verdict["source"]]:
                return None
            return {**run, "verdict": verdict, "grade": grade_of(verdict), "source": verdict["source"]}

        return await self._store.modify(RUNS, id_, judged)

    async def outline(self, skill: str, limit: int, **where: Any) -> list[dict[str, Any]]:
        """The indexed fields of the latest runs, newest first."""
        return await self._store.outline(RUNS, {"skill": skill, **where}, descending=True, limit=limit)

    async def load(self, skill: Skill, rows: list[dict[str, Any]], limit: int) -> list[Run]:
        """The first run of each scene among `rows`, within a bound on memory.

        Runs made on behalf of a private caller are left out, since they are not this skill's to show.
        So are runs whose input files are gone, since they cannot be replayed.
        """
        runs: dict[str, Run] = {}
        room = _SAMPLE_BYTES
        for row in rows:
            if len(runs) >= limit:
                break
            if row["scene_id"] in runs or (runs and row["bytes"] > room) or row["private"] > skill["private"]:
                continue
            run = await self._store.get(RUNS, row["id"])
            if run and not await self._files.missing(run["input"]):
                runs[row["scene_id"]], room = run, room - row["bytes"]
        return list(runs.values())

    async def sample(self, skill: Skill, limit: int) -> list[Run]:
        """Distinct runs to replay: the latest, the smallest and largest, and a spread over the rest."""
        rows = await self.outline(skill["name"], _SAMPLE_WINDOW)
        rows = list(
            {row["scene_id"]: row for row in reversed(rows) if row["grade"] != "environment"}.values()
        )
        rows.sort(key=lambda row: row["id"], reverse=True)
        by_size, few = sorted(rows, key=lambda row: row["bytes"]), max(1, limit // 10)
        spread = rows[:: max(1, len(rows) // limit)]
        return await self.load(skill, rows[: 2 * few] + by_size[:few] + by_size[-few:] + spread + rows, limit)

    async def prune(self) -> int:
        """Drops runs past their age, then the oldest, successes first, until they and their files fit the cap."""
        settings, dropped = self._platform.settings, 0
        cutoff = self._platform.clock.now() - settings.run_days * DAY
        old = {"id": Range(lt=first_id_at(cutoff))}
        while rows := await self._store.outline(RUNS, old, limit=1000):
            dropped += await self._drop(rows)
        await self._retention.expire(cutoff)
        size = await self._measure()
        excess = size["bytes"] + await self._bytes(Range(gte=size["before"])) - settings.run_disk_mb * 2**20
        excess += await self._retention.disk_bytes()
        excess -= await self._retention.drop_unused(excess)
        for grades in (("good", "unknown"), ("caller", "environment"), ("bad",)):
            while excess > 0 and (rows := await self._oldest(grades)):
                doomed, with_files = [], await self._retention.having_files([row["id"] for row in rows])
                for row in rows:
                    if excess > 0:
                        doomed.append(row)
                        excess -= row["bytes"]
                        if row["id"] in with_files:
                            excess -= await self._retention.release(row["id"])
                dropped += await self._drop(doomed)
        return dropped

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
