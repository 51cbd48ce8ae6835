"""Gathers a week's facts. Nothing that a private skill saw or said gets in."""

from __future__ import annotations

from collections import Counter
from dataclasses import dataclass
from datetime import date, datetime, time, timedelta
from typing import Any

from jingu.improver.changes import Changes
from jingu.platform.base import Platform
from jingu.platform.decisions import DECISIONS
from jingu.platform.models import Models
from jingu.platform.models.spend import DaySpend
from jingu.platform.store import In, Range
from jingu.platform.values import clip, printable
from jingu.skills.library import Library
from jingu.skills.records import CHANGES, Change, ChangeState
from jingu.skills.stats import DAYS, GRADES, Counts, counts

MOST_LISTED = 8
_MOST_WEAK = 5
_PRIVATE = "The skill is private, so the details are not sent."
_LISTED_STATES = ("proposed", "trial", "adopted", "reverted", "rolled_back", "superseded")


@dataclass(frozen=True)
class Spent:
    cost: float
    tokens: int
    unpriced_tokens: int
    calls: int
    by_purpose: list[tuple[str, float, int]]
    """Purpose, cost and tokens, dearest first."""


@dataclass(frozen=True)
class Changed:
    skill: str
    state: ChangeState
    summary: str
    reason: str
    """Why it was undone, if it was."""


@dataclass(frozen=True)
class Weak:
    skill: str
    counts: Counts
    before: float | None


@dataclass(frozen=True)
class Waiting:
    skill: str
    text: str
    command: str


@dataclass(frozen=True)
class Week:
    days: dict[date, Counts]
    total: Counts
    before: Counts
    skills_used: int
    fates: dict[str, int]
    """How many changes reached each state."""
    changes: list[Changed]
    weakest: list[Weak]
    spent: Spent
    spent_before: Spent
    waiting: list[Waiting]
    waiting_total: int


class Figures:
    def __init__(self, platform: Platform, library: Library, models: Models, changes: Changes) -> None:
        self._platform, self._store, self._library = platform, platform.store, library
        self._models, self._changes = models, changes

    def today(self) -> date:
        return datetime.fromtimestamp(self._platform.clock.now(), self._platform.zone).date()

    async def week(self, last: date) -> Week:
        """The seven days that end with `last`, beside the seven before. What is waiting is as of now."""
        await self._library.ledger.finish_all()
        fortnight = [last - timedelta(back) for back in reversed(range(14))]
        earlier, days = fortnight[:7], fortnight[7:]
        span = {"day": Range(gte=str(earlier[0]), lte=str(last))}
        found = {g.key[0]: g.sums for g in await self._store.tally(DAYS, span, by=["day"], sums=GRADES)}

        def total(some: list[date]) -> Counts:
            rows = [found.get(str(day), [0] * len(GRADES)) for day in some]
            return counts(map(sum, zip(*rows, strict=True)))

        skills = await self._library.stats.by_skill(str(days[0]), str(last))
        spend = await self._models.spend.days((self.today() - earlier[0]).days + 1)
        moved = {"updated": Range(gte=self._midnight(days[0]), lt=self._midnight(last + timedelta(1)))}
        waiting, waiting_total = await self._waiting()
        return Week(
            days={day: total([day]) for day in days},
            total=total(days),
            before=total(earlier),
            skills_used=sum(bool(skill["runs"]) for skill in skills.values()),
            fates={g.key[0]: g.size for g in await self._store.tally(CHANGES, moved, by=["state"])},
            changes=await self._changed(moved),
            weakest=await self._weakest(skills, earlier),
            spent=_spent(spend[7:14]),
            spent_before=_spent(spend[:7]),
            waiting=waiting,
            waiting_total=waiting_total,
        )

    def _midnight(self, day: date) -> float:
        return datetime.combine(day, time(), self._platform.zone).timestamp()

    async def _changed(self, moved: dict[str, Range]) -> list[Changed]:
        where: dict[str, Any] = {**moved, "state": In(_LISTED_STATES)}
        found = await self._store.find(CHANGES, where, order="updated", descending=True, limit=MOST_LISTED)
        return [
            Changed(
                change["skill"],
                change["state"],
                await self._summary(change),
                await self._said(change["skill"], change["reason"], "")
                if change["state"] in ("reverted", "rolled_back")
                else "",
            )
            for change in found
        ]

    async def _weakest(self, now: dict[str, Counts], earlier: list[date]) -> list[Weak]:
        def weakness(name: str) -> float:
            # Two imagined successes keep one failure in one run from outranking ninety in a hundred.
            failed = now[name]["bad"] + now[name]["environment"]
            return failed / (now[name]["runs"] - now[name]["caller"] + 2)

        weakest: list[Weak] = []
        for name in sorted(filter(weakness, now), key=weakness, reverse=True):
            skill = await self._library.ledger.find(name)
            if skill and skill["status"] != "archived":
                span: dict[str, Any] = {
                    "skill": name,
                    "day": Range(gte=str(earlier[0]), lte=str(earlier[-1])),
                }
                before = await self._store.tally(DAYS, span, by=["skill"], sums=GRADES)
                weakest.append(Weak(name, now[name], counts(before[0].sums)["success"] if before else None))
            if len(weakest) == _MOST_WEAK:
                break
        return weakest

    async def _waiting(self) -> tuple[list[Waiting], int]:
        """Trials come last: they are live already, and silence keeps them so."""
        waiting = await self._undecided("proposed", "A fix is ready but not live.")
        for decision in (await self._platform.decisions.page(limit=MOST_LISTED)).items:
            # Questions about one skill read alike, and differ in the input that their detail opens with.
            asked = (
                decision["question"] + " " + (decision["detail"] if decision["skill"] else "").split("\n")[0]
            )
            question = await self._said(decision["skill"], asked, f"A question. {_PRIVATE}")
            waiting.append(Waiting(decision["skill"], question, f"jingu decisions {decision['id']}"))
        waiting += await self._undecided("trial", "A fix is live on trial: adopt or revert it.")
        total = await self._store.count(CHANGES, {"state": In(("proposed", "trial"))})
        return waiting[:MOST_LISTED], total + await self._store.count(DECISIONS, {"state": "open"})

    async def _undecided(self, state: str, text: str) -> list[Waiting]:
        page = await self._changes.page(state=state, limit=MOST_LISTED)
        return [Waiting(change["skill"], text, f"jingu changes {change['id']}") for change in page.items]

    async def _summary(self, change: Change) -> str:
        return await self._said(change["skill"], change["summary"], _PRIVATE)

    async def _said(self, name: str, text: str, if_private: str) -> str:
        skill = await self._library.ledger.find(name) if name else None
        if skill and skill["private"]:
            return if_private
        # Masked here, since a secret no longer looks like itself once it is cut short or escaped for HTML.
        return clip(" ".join(printable(self._platform.mask(text)).split()), 240)


def _spent(days: list[DaySpend]) -> Spent:
    tokens = Counter[str]()
    costs: dict[str, float] = {}
    for purpose, totals in (item for day in days for item in day["by_purpose"].items()):
        tokens[purpose] += totals["tokens"]
        costs[purpose] = costs.get(purpose, 0.0) + totals["cost"]
    return Spent(
        cost=sum(day["cost"] for day in days),
        tokens=sum(day["tokens"] for day in days),
        unpriced_tokens=sum(day["unpriced_tokens"] for day in days),
        calls=sum(day["calls"] for day in days),
        by_purpose=sorted(((p, costs[p], tokens[p]) for p in costs), key=lambda row: row[1:], reverse=True),
    )
