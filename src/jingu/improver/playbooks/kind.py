"""A playbook's text, as a kind that the improver can work on."""

from __future__ import annotations

from collections.abc import Sequence
from typing import Any

from jingu.improver.attempt_log import AttemptLogs
from jingu.improver.changes import Changes
from jingu.improver.kinds import UNCONFIRMED, Proposer
from jingu.improver.playbooks.findings import Findings, examine, failed_uses
from jingu.improver.playbooks.gate import Candidate, Gate, Report, compare, digest
from jingu.improver.playbooks.records import Runner, Use, scenario_of
from jingu.improver.playbooks.round import PlaybookRound
from jingu.improver.playbooks.uses import PlaybookUses
from jingu.improver.significance import Look, trial_is_lost
from jingu.improver.spending import Spending
from jingu.judge.judge import Judge
from jingu.judge.parts import live_changes, other_part_waits, same_as_live
from jingu.platform.base import Platform
from jingu.platform.clock import HOUR
from jingu.platform.context import CallContext
from jingu.platform.models import Models
from jingu.platform.values import count
from jingu.sandbox.source import tidy
from jingu.skills.library import Library
from jingu.skills.records import Folder, Skill, Version

PlaybookProposer = Proposer[Findings, Candidate, Report]


class PlaybookKind:
    """Implements `SkillKind`. A version is run on a stored task by having the agent replay it."""

    # While a proposal waits, each further failure of the live version would otherwise pay for another.
    pause_s: float = HOUR

    def __init__(
        self,
        platform: Platform,
        library: Library,
        models: Models,
        judge: Judge,
        changes: Changes,
        runner: Runner,
        proposers: Sequence[PlaybookProposer],
    ) -> None:
        self.proposers, self.log = proposers, AttemptLogs(platform, text=True)
        self._ledger, self._judge, self._changes, self._runner = library.ledger, judge, changes, runner
        self._library, self._spend, self._uses = library, models.spend, PlaybookUses(platform)

    def part(self, skill: Skill) -> str:
        return "Text"

    async def covers(self, skill: Skill) -> bool:
        return skill["kind"] == "playbook"

    async def why_paused(self, skill: Skill) -> str:
        if not self._judge.available(skill):
            needed = "a local model" if skill["private"] else "a model key"
            return f"Editing a playbook and replaying its tasks needs {needed} (`jingu init`)."
        return await other_part_waits(self._ledger, skill, code=False)

    async def failure_summary(self, skill: Skill) -> Any:
        versions = await same_as_live(self._ledger, skill, code=False)
        uses = await self._uses.recent(skill)
        # While a proposal waits, any task may settle it.
        return [
            (use["id"], use["source"]) for use in (uses if skill["proposal"] else failed_uses(versions, uses))
        ]

    async def examine(self, skill: Skill, trace_id: str, *, asked: bool = False) -> Findings:
        text, uses = (await self._ledger.version(skill))["text"], await self._uses.recent(skill)
        versions = await same_as_live(self._ledger, skill, code=False)
        look = await Look.next(self._library.changes, skill["name"], digest(text))
        return await examine(uses, self._runner, skill, text, versions, trace_id, look)

    async def start_round(self, found: Findings, spending: Spending, *, offered: bool) -> PlaybookRound:
        skill, found.spending = found.skill, spending
        history = await self._changes.history(skill, code=False)
        gate = Gate(self._runner, self._judge, self._spend, found)
        round_ = PlaybookRound(self._ledger, self._judge, self._changes, gate, found, history)
        if not offered:
            for fault in found.faults:
                await self._uses.mark_shown(fault.use)
            for open_ in await self._ledger.changes([skill["proposal"]]):
                await round_.submit(
                    Candidate(open_["source"], open_["proposer"], open_["summary"], open_["doubt"], open_)
                )
        return round_

    async def read_offer(
        self, skill: Skill, live: Version, text: str, folder: Folder, summary: str
    ) -> Candidate | None:
        only_text = skill["kind"] == "playbook" and folder == live["folder"]
        return Candidate(tidy(text), "outside", summary) if only_text else None

    async def check_trial(self, skill: Skill) -> bool:
        live = (await live_changes(self._ledger, skill, code=False))[-1:]
        if not (live and live[0]["state"] == "trial" and self._judge.available(skill)):
            return False
        versions = await same_as_live(self._ledger, skill, code=False)
        uses = [use for use in await self._uses.recent(skill) if use["version"] in versions]
        before, winners = await self._ledger.version(skill, live[0]["base_version"]), list[str]()
        failed = [use for use in uses if use["grade"] == "bad"]
        if not trial_is_lost(0, len(failed)):
            return False
        # The tasks that went well are where it wins. They are replayed only if the failures would condemn it.
        for group in (failed, [use for use in uses if use["grade"] == "good"]):
            winners += [await self._trial_winner(skill, before["text"], use) for use in group]
            won, lost = winners.count("new"), winners.count("old")
            if not trial_is_lost(won, lost):
                return False
        why = f"On {count(len(winners), 'task')} it won {won} and lost {lost} against version {before['number']}."
        await self._changes.roll_back(skill, live[0], why, scenario_of(failed[0]["task"]))
        return True

    async def _trial_winner(self, skill: Skill, before: str, use: Use) -> str:
        if use["checked"] or not (task := await self._runner.load(skill, use)):
            return use.get("winner", "")
        context = CallContext("jingu", "repair", private=skill["private"], skill=skill["name"])
        old = await self._runner.replay(context, skill, before, task)
        winner = await compare(context, self._judge, skill, task, old, task.performance) or ""
        await self._uses.mark_checked(use, winner)
        return winner

    async def describe_health(self, found: Findings) -> str:
        if hidden := failed_uses(found.versions, [task.use for task in found.held_back]):
            return (
                f"It failed only on {count(len(hidden), 'held-back task')}, which no proposer may see. "
                "Another failure will start an edit."
            )
        return (
            f"There is nothing to fix: no recent task failed by following version {found.skill['version']}. "
            f"An edit would be tested on {count(len(found.held_back), 'held-back task')}."
        )

    def why_not_yet(self, found: Findings) -> str:
        return UNCONFIRMED

    async def describe_limits(self, found: Findings) -> list[str]:
        return []

    def what_would_help(self, found: Findings) -> str:
        return "When it next goes wrong, say in chat what it should have done."
