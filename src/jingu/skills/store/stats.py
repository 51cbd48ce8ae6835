"""Counts each skill's runs by day, version and grade. The counts outlive the runs they were made from."""

from __future__ import annotations

import zlib
from collections import Counter
from collections.abc import Iterable
from datetime import datetime, timedelta
from typing import Any, get_args

from typing_extensions import TypedDict

from jingu.platform.base import Platform
from jingu.platform.clock import first_id_at
from jingu.platform.store import Collection, In, Range
from jingu.skills.records import Grade
from jingu.skills.store.runs import Runs

GRADES: tuple[str, ...] = get_args(Grade)
BUCKET_S = 900
"""Runs are counted by the quarter hour, which never straddles midnight in any time zone."""


class Counts(TypedDict):
    """Runs by grade."""

    runs: int
    good: int
    bad: int
    caller: int
    environment: int
    unknown: int
    success: float | None
    """The share not known to have failed, leaving out the caller's faults. None if there are none."""


DAYS = Collection[dict[str, Any]]("skill_days", ("skill", "day", *GRADES), (("day",), ("skill", "day")))
TOTALS = Collection[dict[str, Any]]("day_totals", ("day", *GRADES), (("day",),))
"""`DAYS` again, with many skills to a document, so that a look at all skills reads few."""
_SHARDS = 4


def counts(by_grade: Iterable[float]) -> Counts:
    good, bad, caller, environment, unknown = (int(number) for number in by_grade)
    served = good + bad + environment + unknown
    return {
        "runs": served + caller,
        "good": good,
        "bad": bad,
        "caller": caller,
        "environment": environment,
        "unknown": unknown,
        "success": (good + unknown) / served if served else None,
    }


class Stats:
    def __init__(self, platform: Platform, runs: Runs) -> None:
        self._platform, self._store, self._runs = platform, platform.store, runs

    def day(self, days_ago: int = 0) -> str:
        today = datetime.fromtimestamp(self._platform.clock.now(), self._platform.zone).date()
        return (today - timedelta(days_ago)).isoformat()

    async def recount(self, skill: str, moment: float) -> None:
        """Counts again the skill's runs in the bucket that holds `moment`. Repeating it is harmless."""
        start = int(moment // BUCKET_S * BUCKET_S)
        span = Range(gte=first_id_at(start), lt=first_id_at(start + BUCKET_S))
        groups = await self._runs.count_by_version_and_grade(skill, span)
        day = datetime.fromtimestamp(start, self._platform.zone).date().isoformat()

        def merge(old: dict[str, Any] | None) -> dict[str, Any] | None:
            buckets = {**(old["buckets"] if old else {}), str(start): [[*g.key, g.size] for g in groups]}
            if old and buckets == old["buckets"]:
                return None
            totals = Counter[str]()
            for _, grade, size in (row for rows in buckets.values() for row in rows):
                totals[grade] += size
            turn = old["turn"] + 1 if old else 1
            return {"id": f"{skill}:{day}", "skill": skill, "day": day, "buckets": buckets, "turn": turn} | {
                grade: totals[grade] for grade in GRADES
            }

        row = await self._store.modify(DAYS, f"{skill}:{day}", merge)
        # Also when nothing changed: the last try may have died between the two writes.
        if row := row or await self._store.get(DAYS, f"{skill}:{day}"):
            await self._add_to_totals(row)

    async def _add_to_totals(self, row: dict[str, Any]) -> None:
        id_ = f"{row['day']}:{zlib.crc32(row['skill'].encode()) % _SHARDS}"

        def merge(old: dict[str, Any] | None) -> dict[str, Any] | None:
            skills = old["skills"] if old else {}
            # A slow writer must not undo a later count.
            if row["skill"] in skills and skills[row["skill"]][0] >= row["turn"]:
                return None
            skills = {**skills, row["skill"]: [row["turn"], *(row[grade] for grade in GRADES)]}
            _, *sums = map(sum, zip(*skills.values(), strict=True))
            return {"id": id_, "day": row["day"], "skills": skills, **dict(zip(GRADES, sums, strict=True))}

        await self._store.modify(TOTALS, id_, merge)

    async def by_day(self, days: int, skill: str = "") -> dict[str, Counts]:
        """Returns the counts for each of the last `days` days, oldest first, in the owner's time zone."""
        where: dict[str, Any] = {"day": Range(gte=self.day(days - 1)), **({"skill": skill} if skill else {})}
        groups = await self._store.tally(DAYS if skill else TOTALS, where, by=["day"], sums=GRADES)
        found = {group.key[0]: group.sums for group in groups}
        every = (self.day(ago) for ago in reversed(range(days)))
        return {day: counts(found.get(day, [0] * len(GRADES))) for day in every}

    async def by_skill(self, first_day: str, last_day: str | None = None) -> dict[str, Counts]:
        rows: dict[str, list[list[int]]] = {}
        async for totals in self._store.scan(TOTALS, {"day": Range(gte=first_day, lte=last_day)}):
            for skill, row in totals["skills"].items():
                rows.setdefault(skill, []).append(row[1:])
        return {skill: counts(map(sum, zip(*rows[skill], strict=True))) for skill in sorted(rows)}

    async def last_week(self, skills: list[str]) -> dict[str, Counts]:
        """Returns these skills' counts over the last seven days."""
        return await self.of_skills(skills, self.day(6))

    async def of_skills(
        self, skills: list[str], first_day: str, last_day: str | None = None
    ) -> dict[str, Counts]:
        where: dict[str, Any] = {"skill": In(skills), "day": Range(gte=first_day, lte=last_day)}
        groups = await self._store.tally(DAYS, where, by=["skill"], sums=GRADES)
        return {group.key[0]: counts(group.sums) for group in groups}

    async def by_version(self, skill: str, days: int = 365) -> dict[int, Counts]:
        totals: dict[int, Counter[str]] = {}
        async for day in self._store.scan(DAYS, {"skill": skill, "day": Range(gte=self.day(days - 1))}):
            for version, grade, size in (row for rows in day["buckets"].values() for row in rows):
                totals.setdefault(version, Counter())[grade] += size
        return {version: counts(totals[version][grade] for grade in GRADES) for version in sorted(totals)}
