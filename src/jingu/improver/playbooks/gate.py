"""Tries an edited playbook on stored tasks, beside the live version. Testing has no side effect."""

from __future__ import annotations

from dataclasses import dataclass, field
from typing import Literal

from jingu.improver.playbooks.findings import Findings
from jingu.improver.playbooks.records import Performance, Runner, StoredTask, scenario_of
from jingu.improver.spending import Price
from jingu.judge.judge import Judge
from jingu.platform.context import CallContext
from jingu.platform.models.spend import Spend
from jingu.platform.values import fingerprint, show
from jingu.skills import playbook
from jingu.skills.records import Change, Difference, Skill

Winner = Literal["old", "new", "tie"] | None
"""None if it could not be shown."""
_SPARE_STEPS = 3
"""A replay may take a few more model calls than the task had tool calls."""


@dataclass(frozen=True)
class Candidate:
    text: str
    proposer: str
    summary: str
    doubt: str = ""
    """Why it should not go live unasked even if it passes."""
    change: Change | None = None
    """The open proposal, if this is it."""


@dataclass(frozen=True)
class Comparison:
    """One stored task, done by the live version and by the candidate."""

    task: StoredTask
    old: Performance
    new: Performance
    winner: Winner

    def difference(self) -> Difference:
        return {"input": show(self.task.asked), "before": self.old.shown(), "after": self.new.shown()}


@dataclass
class Report:
    """It holds nothing about a held-back task, so a proposer may read it."""

    candidate: Candidate
    objection: str = ""
    comparisons: list[Comparison] = field(default_factory=list)


class Gate:
    """One gate serves one state of the evidence. Its methods raise `ModelError`."""

    def __init__(self, runner: Runner, judge: Judge, spend: Spend, found: Findings) -> None:
        self._runner, self._judge, self._spend, self._found = runner, judge, spend, found
        self._baseline: dict[str, Performance] = {}

    async def test(self, candidate: Candidate, history: list[Change], earlier: list[Report]) -> Report:
        """Checks the candidate's form, and tries it on the visible failures."""
        if objection := self._refusal(candidate.text, history, earlier):
            return Report(candidate, objection)
        report = Report(candidate, "", await self.compare(candidate.text, self._found.faults))
        winners = [each.winner for each in report.comparisons]
        # An edit that calls for a tool never used before cannot be shown to help, yet may be worth proposing.
        hopeful = any(each.new.unproven for each in report.comparisons) and "old" not in winners
        if len(winners) < len(self._found.faults):
            report.objection = f"{self._found.spending.describe()} has no room to try it."
        elif candidate.proposer != "outside" and winners.count("new") <= winners.count("old") and not hopeful:
            report.objection = "It does no better on the tasks that failed, and a tie keeps the live version."
        return report

    def _refusal(self, text: str, history: list[Change], earlier: list[Report]) -> str:
        found, mine = self._found, digest(text)
        if not playbook.body(text).strip():
            return "It has no instructions."
        if playbook.front_matter(text) != playbook.front_matter(found.live):
            return "It changes the front matter, which only publishing may do."
        if mine == digest(found.live):
            return "It is the same as the live version."
        if any(mine == digest(report.candidate.text) for report in earlier):
            return "It is the same as the edit that was just refused."
        for change in history:
            barred = change["state"] != "rejected" or change["evidence_key"] == found.key
            if barred and change["digest"] == mine:
                return (
                    f"It is the same as change {change['id']}, which was {change['state'].replace('_', ' ')}."
                )
        return ""

    async def compare(self, text: str, tasks: list[StoredTask]) -> list[Comparison]:
        """Compares a text with the live one, on as many of the tasks as the budget has room for."""
        found, comparisons = self._found, []
        skill, context, spending = found.skill, found.context, found.spending
        for task in tasks:
            calls = 2 * (len(task.performance.actions) + _SPARE_STEPS) + 2
            if spending.affords(Price(1, spending.dollars_spent / max(1, spending.calls_made))) < calls:
                break
            if task.id not in self._baseline:
                old = await self._runner.replay(context, skill, found.live, task)
                # A model may stray from its own recording. What this version really did then stands in.
                stray = old.unproven and task.use["version"] in found.versions
                self._baseline[task.id] = task.performance if stray else old
            old, new = self._baseline[task.id], await self._runner.replay(context, skill, text, task)
            comparisons.append(
                Comparison(task, old, new, await compare(context, self._judge, skill, task, old, new))
            )
            await spending.catch_up(self._spend, found.trace_id)
        return comparisons


async def compare(
    context: CallContext, judge: Judge, skill: Skill, task: StoredTask, old: Performance, new: Performance
) -> Winner:
    if old.unproven or new.unproven:
        return None
    if old == new:
        return "tie"
    return await judge.prefers(
        context, skill, scenario_of(task.asked), old.outline(), new.outline(), task.criteria
    )


def digest(markdown: str) -> str:
    """Fingerprints a playbook, ignoring spacing and letter case."""
    return fingerprint(playbook.front_matter(markdown), " ".join(playbook.body(markdown).casefold().split()))
