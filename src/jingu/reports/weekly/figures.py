"""Gathers a week's facts. Nothing that a private skill or conversation saw or said gets in."""

from __future__ import annotations

from collections import Counter
from collections.abc import Iterable, Mapping
from dataclasses import dataclass
from datetime import date, timedelta
from typing import Any

from jingu.improver.changes import Changes
from jingu.platform.base import Platform
from jingu.platform.messaging.decisions import Decision
from jingu.platform.models import Models
from jingu.platform.models.spend import DaySpend
from jingu.platform.store import Range
from jingu.platform.values import clip, printable
from jingu.skills.library import Library
from jingu.skills.records import Change, ChangeState
from jingu.skills.store.stats import GRADES, Counts, counts

MAX_LISTED = 8
_MAX_WEAK = 5
_PRIVATE = "The skill is private, so the details are not sent."
_OWN_CHAT = "It belongs to one conversation, so the details are not sent."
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
class ChangeLine:
    skill: str
    state: ChangeState
    summary: str
    reason: str
    """Why it was undone, if it was."""


@dataclass(frozen=True)
class WeakSkill:
    skill: str
    counts: Counts
    before: float | None


@dataclass(frozen=True)
class PendingItem:
    skill: str
    text: str
    command: str


@dataclass(frozen=True)
class Week:
    days: dict[date, Counts]
    total: Counts
    before: Counts
    skills_used: int
    outcomes: dict[str, int]
    """How many changes reached each state."""
    changes: list[ChangeLine]
    weakest: list[WeakSkill]
    spent: Spent
    spent_before: Spent
    waiting: list[PendingItem]
    waiting_total: int


class Figures:
    def __init__(self, platform: Platform, library: Library, models: Models, changes: Changes) -> None:
        self._platform, self._library = platform, library
        self._models, self._changes = models, changes

    async def week(self, last: date) -> Week:
        """Gathers the seven days that end with `last`, and the seven before. Pending items are as of now."""
        await self._library.ledger.finish_all()
        fortnight = [last - timedelta(back) for back in reversed(range(14))]
        earlier, days = fortnight[:7], fortnight[7:]
        reach = (self._platform.today() - earlier[0]).days + 1
        found: Mapping[str, Mapping[str, Any]] = await self._library.stats.by_day(reach)

        def total(some: list[date]) -> Counts:
            return counts(sum(found[str(day)][grade] for day in some) for grade in GRADES)

        skills = await self._library.stats.by_skill(str(days[0]), str(last))
        spend = await self._models.spend.days(reach)
        moved = Range(gte=self._platform.midnight(days[0]), lt=self._platform.midnight(last + timedelta(1)))
        waiting, waiting_total = await self._waiting()
        return Week(
            days={day: total([day]) for day in days},
            total=total(days),
            before=total(earlier),
            skills_used=sum(bool(skill["runs"]) for skill in skills.values()),
            outcomes=await self._library.changes.count_by_state(moved),
            changes=await self._recent_changes(moved),
            weakest=await self._weakest(skills, earlier),
            spent=_spent(spend[7:14]),
            spent_before=_spent(spend[:7]),
            waiting=waiting,
            waiting_total=waiting_total,
        )

    async def _recent_changes(self, moved: Range) -> list[ChangeLine]:
        found = await self._library.changes.updated(moved, *_LISTED_STATES, limit=MAX_LISTED)
        private = await self._private_skills(change["skill"] for change in found)

        def describe(change: Change) -> ChangeLine:
            name, state = change["skill"], change["state"]
            if name in private:
                return ChangeLine(name, state, _PRIVATE, "")
            reason = change["reason"] if state in ("reverted", "rolled_back") else ""
            return ChangeLine(name, state, self._safe_text(change["summary"]), self._safe_text(reason))

        return [describe(change) for change in found]

    async def _weakest(self, now: dict[str, Counts], earlier: list[date]) -> list[WeakSkill]:
        def weakness(name: str) -> float:
            # Two imagined successes keep one failure in one run from outranking ninety in a hundred.
            failed = now[name]["bad"] + now[name]["environment"]
            return failed / (now[name]["runs"] - now[name]["caller"] + 2)

        archived = {row["id"] for row in await self._library.ledger.outline("archived")}
        weak = [name for name in now if weakness(name) and name not in archived]
        names = sorted(weak, key=weakness, reverse=True)[:_MAX_WEAK]
        before = await self._library.stats.of_skills(names, str(earlier[0]), str(earlier[-1]))
        return [
            WeakSkill(name, now[name], before[name]["success"] if name in before else None) for name in names
        ]

    async def _waiting(self) -> tuple[list[PendingItem], int]:
        """Lists what awaits the owner, and counts it. Trials come last, since they are live already."""
        waiting = await self._undecided("proposed", "A fix is ready but not live.")
        decisions = (await self._platform.decisions.page(limit=MAX_LISTED)).items
        private = await self._private_skills(decision["skill"] for decision in decisions)
        for decision in decisions:
            asked = self._safe_text(await self._question(decision, private))
            waiting.append(PendingItem(decision["skill"], asked, f"jingu decisions {decision['id']}"))
        waiting += await self._undecided("trial", "A fix is live on trial: adopt or revert it.")
        total = await self._library.changes.count("proposed", "trial")
        return waiting[:MAX_LISTED], total + await self._platform.decisions.count_open()

    async def _question(self, decision: Decision, private: set[str]) -> str:
        if decision["skill"] in private:
            return f"A question. {_PRIVATE}"
        if decision["skill"]:
            # Questions about one skill read alike, and differ in the input that their detail opens with.
            return decision["question"] + " " + decision["detail"].partition("\n")[0]
        # One that no digest may show belongs to one conversation, which may be private.
        in_digest = await self._platform.notices.has_decision(decision["id"])
        return decision["question"] if in_digest else f"A question. {_OWN_CHAT}"

    async def _undecided(self, state: str, text: str) -> list[PendingItem]:
        page = await self._changes.page(state=state, limit=MAX_LISTED)
        return [PendingItem(change["skill"], text, f"jingu changes {change['id']}") for change in page.items]

    async def _private_skills(self, names: Iterable[str]) -> set[str]:
        skills = await self._library.ledger.find_many(list(names))
        return {skill["name"] for skill in skills if skill["private"]}

    def _safe_text(self, text: str) -> str:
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
