"""A playbook's text, as a kind that the improver can work on."""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import replace
from typing import Any

from jingu.improver.attempt_log import AttemptLogs
from jingu.improver.changes import Changes
from jingu.improver.kinds import UNCONFIRMED, Proposer
from jingu.improver.playbooks.findings import Findings, examine, failed_uses
from jingu.improver.playbooks.gate import Candidate, Gate, Report, compare, digest, scenario_of
from jingu.improver.playbooks.records import Runner
from jingu.improver.playbooks.uses import PlaybookUses
from jingu.improver.spending import Spending
from jingu.judge.judge import Judge
from jingu.judge.parts import live_changes, other_part_waits, same_as_live
from jingu.platform.base import Platform
from jingu.platform.clock import HOUR, short_id
from jingu.platform.values import count, show
from jingu.sandbox.source import tidy
from jingu.skills.records import Change, Folder, Skill, Version
from jingu.skills.sources.code import Code
from jingu.skills.store.ledger import Draft, Ledger

_GUARDS = 2

PlaybookProposer = Proposer[Findings, Candidate, Report]


class PlaybookKind:
    """Implements `SkillKind`. A version is run on a stored task by having the agent replay it."""

    part = "Text"
    # While a proposal waits, each further failure of the live version would otherwise pay for another.
    pause_s: float = HOUR

    def __init__(
        self,
        platform: Platform,
        ledger: Ledger,
        judge: Judge,
        changes: Changes,
        runner: Runner,
        proposers: Sequence[PlaybookProposer],
    ) -> None:
        self.proposers, self.log = proposers, AttemptLogs(platform, text=True)
        self._ledger, self._judge, self._changes, self._runner = ledger, judge, changes, runner
        self._uses = PlaybookUses(platform)

    async def covers(self, skill: Skill) -> bool:
        return skill["kind"] == "playbook"

    async def why_paused(self, skill: Skill) -> str:
        if not self._judge.available(skill):
            needed = "a local model" if skill["private"] else "a model key"
            return f"Editing a playbook and replaying its tasks needs {needed} (`jingu init`)."
        return await other_part_waits(self._ledger, skill, code=False)

    async def failure_summary(self, skill: Skill) -> Any:
        versions = await same_as_live(self._ledger, skill, code=False)
        return [(use["id"], use["source"]) for use in failed_uses(versions, await self._uses.recent(skill))]

    async def examine(self, skill: Skill, trace_id: str, *, asked: bool = False) -> Findings:
        live = await self._ledger.version(skill)
        versions = await same_as_live(self._ledger, skill, code=False)
        return await examine(
            await self._uses.recent(skill), self._runner, skill, live["text"], versions, trace_id
        )

    async def start_round(self, found: Findings, spending: Spending, *, offered: bool) -> PlaybookRound:
        history, guards = await self._changes.history(found.skill, code=False), []
        for change in [change for change in history if "guard" in change][:_GUARDS]:
            use = await self._uses.find(found.skill, change["guard"]["input"]["task"])
            if use and (task := await self._runner.load(found.skill, use)):
                guards.append(task)
        gate = Gate(self._runner, self._judge, found, history, guards)
        return PlaybookRound(self._ledger, self._judge, self._changes, gate, found, history)

    async def read_offer(
        self, skill: Skill, live: Version, text: str, folder: Folder, summary: str
    ) -> Candidate | None:
        only_text = skill["kind"] == "playbook" and folder == live["folder"]
        return Candidate(tidy(text), "outside", summary) if only_text else None

    async def check_trial(self, skill: Skill) -> bool:
        live = (await live_changes(self._ledger, skill, code=False))[-1:]
        if not (live and live[0]["state"] == "trial" and self._judge.available(skill)):
            return False
        found, before = (
            await self.examine(skill, short_id()),
            await self._ledger.version(skill, live[0]["base_version"]),
        )
        for fault in found.faults:
            if fault.use["checked"]:
                continue
            old = await self._runner.replay(found.context, skill, before["text"], fault)
            if await compare(found.context, self._judge, skill, fault, old, fault.performance) == "old":
                why = (
                    f"Asked {show(fault.asked, 120)}, it gave {fault.performance.shown()} "
                    f"Version {before['number']} does better: {old.shown()}"
                )
                await self._changes.roll_back(skill, live[0], why, scenario_of(fault.id))
                return True
            await self._uses.mark_checked(fault.use)
        return False

    async def describe_health(self, found: Findings) -> str:
        return (
            f"There is nothing to fix: no recent task failed by following version {found.skill['version']}. "
            f"An edit would be tried on {count(len(found.good), 'task')} that went well."
        )

    def why_not_yet(self, found: Findings) -> str:
        return UNCONFIRMED

    async def describe_limits(self, found: Findings) -> list[str]:
        return []

    def what_would_help(self, found: Findings) -> str:
        return "When it next goes wrong, say in chat what it should have done."


class PlaybookRound:
    """Implements `Round`."""

    def __init__(
        self,
        ledger: Ledger,
        judge: Judge,
        changes: Changes,
        gate: Gate,
        found: Findings,
        history: list[Change],
    ) -> None:
        self._ledger, self._judge, self._changes, self._gate, self._found = (
            ledger,
            judge,
            changes,
            gate,
            found,
        )
        self.history = history
        self.reports: list[Report] = []

    async def submit(self, candidate: Candidate) -> Report:
        report = await self._gate.test(candidate)
        self.reports.append(report)
        return report

    def candidates(self) -> list[Candidate]:
        return [report.candidate for report in self.reports]

    async def conclude(self, draft: Draft) -> Change | None:
        change = None
        for report in self.reports:
            change = await self._land(draft, report)
            if not report.objection:
                break
        return change

    async def _land(self, draft: Draft, report: Report) -> Change:
        found, skill, candidate = self._found, self._found.skill, report.candidate
        lacks = (
            [] if report.objection else [*report.consent(skill), *report.gaps(await self._judge.agreement())]
        )
        state = "rejected" if report.objection else "proposed" if lacks else "trial"
        live = Code.of(await self._ledger.version(skill))
        change = await self._changes.new(
            skill,
            live,
            replace(live, text=candidate.text),
            report.evidence(lacks),
            state=state,
            reason=report.objection or " ".join(lacks) or report.checks[-1]["detail"],
            proposer=candidate.proposer,
            summary=candidate.summary,
            digest=digest(candidate.text),
            reflection=found.reflection(),
            evidence_key=found.key,
            trace_id=found.trace_id,
        )
        waiting = await self._ledger.changes([skill["proposal"]]) if state == "proposed" else []
        if waiting and waiting[0]["digest"] == change["digest"]:
            return waiting[0]
        await self._changes.land(draft, change, None)
        return change
