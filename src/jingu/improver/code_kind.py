"""Code skills and playbooks' scripts, as a kind that the improver can work on."""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any

from jingu.improver.attempt_log import AttemptLogs
from jingu.improver.building import CandidateBuilder
from jingu.improver.candidate import Candidate, CodeProposer
from jingu.improver.code_round import CodeRound
from jingu.improver.gate import Gate
from jingu.improver.kinds import UNCONFIRMED
from jingu.improver.placement import Placer
from jingu.improver.prompts.passages import has_prompts
from jingu.improver.service import Improver
from jingu.improver.significance import scores_of
from jingu.improver.spending import Spending
from jingu.improver.trial import Trials
from jingu.judge.judge import Judge, describe_distrust
from jingu.judge.parts import has_code, other_part_waits
from jingu.judge.reflection import Findings, Reflection
from jingu.platform.base import Platform
from jingu.platform.settings import setting
from jingu.platform.values import count
from jingu.sandbox.source import tidy
from jingu.skills.library import Library
from jingu.skills.records import Folder, Skill, Version


@dataclass(frozen=True)
class ImproverSettings:
    """Improvement"""

    replayed_runs: int = setting("JINGU_GATE_RUNS", 200, "Stored runs that the gate replays.", least=1)


class CodeKind:
    """Implements `SkillKind`. A version is run on a case by replaying it in the sandbox."""

    pause_s = 30.0

    def __init__(
        self,
        platform: Platform,
        library: Library,
        judge: Judge,
        improver: Improver,
        proposers: Sequence[CodeProposer],
    ) -> None:
        self.proposers, self.log = proposers, AttemptLogs(platform, text=False)
        self._library, self._judge, self._settings = library, judge, platform.env.load(ImproverSettings)
        self._changes, self._drift, self._blobs = improver.changes, improver.drift, platform.blobs
        self._reflection = Reflection(platform.blobs, library, judge)
        self._builder = CandidateBuilder(platform, library)
        self._placer = Placer(platform.blobs, library.replayer, judge, improver.questions)
        self._trials = Trials(library, improver.changes, judge)

    def part(self, skill: Skill) -> str:
        return "Scripts" if skill["kind"] == "playbook" else "Code"

    async def covers(self, skill: Skill) -> bool:
        return await has_code(self._library.ledger, skill)

    async def why_paused(self, skill: Skill) -> str:
        return await other_part_waits(self._library.ledger, skill, code=True)

    async def failure_summary(self, skill: Skill) -> Any:
        failing = await self._reflection.failing_runs(skill)
        return sorted({(row["scene_id"], row["source"]) for row in failing}), min(len(failing), 10)

    async def examine(self, skill: Skill, trace_id: str, *, asked: bool = False) -> Findings:
        if asked:
            await self._drift.check(skill)
        prompted = await has_prompts(self._blobs, self._library.ledger, skill)
        found = await self._reflection.reflect(skill, trace_id, has_prompts=prompted)
        if asked and not found.faults and await self._drift.check(skill, suspicious=True):
            return await self._reflection.reflect(skill, trace_id, has_prompts=prompted)
        return found

    async def start_round(self, found: Findings, spending: Spending, *, offered: bool) -> CodeRound:
        sample = await self._library.runs.sample(found.skill, self._settings.replayed_runs)
        history = [c for c in await self._changes.history(found.skill, code=True) if not scores_of(c)]
        gate = Gate(self._library, self._builder, self._reflection, self._judge, found, history, sample)
        round_ = CodeRound(self._changes, gate, self._placer, found, history, sample)
        await round_.load_proposal(test_it=not offered)
        return round_

    async def read_offer(
        self, skill: Skill, live: Version, text: str, folder: Folder, summary: str
    ) -> Candidate | None:
        only_files = folder != live["folder"] and tidy(text) == live["text"]
        is_code = skill["kind"] == "code" or (skill["kind"] == "playbook" and only_files)
        return Candidate(text, folder, "outside", summary) if is_code else None

    async def check_trial(self, skill: Skill) -> bool:
        return await self._trials.check(skill)

    async def describe_health(self, found: Findings) -> str:
        version = found.skill["version"]
        if found.obstacle:
            return f"Version {version} cannot be run just now, so nothing is rewritten. {found.obstacle}"
        if found.has_prompts:
            return await self._drift.describe_doubt(found.skill) or "No recent run went wrong in its code."
        passed = sum(found.baseline[case["id"]][1] == "passed" for case in found.trusted)
        return await self._drift.describe_doubt(found.skill) or (
            f"There is nothing to fix: version {version} passes {passed} of "
            f"{count(len(found.trusted), 'trusted case')}, fails none, and has no recent failure of its own making."
        )

    def why_not_yet(self, found: Findings) -> str:
        return UNCONFIRMED

    async def describe_limits(self, found: Findings) -> list[str]:
        skill = found.skill
        grades = [row["grade"] for row in await self._library.runs.outline(skill["name"], 50)]
        limits = [
            f"{count(grades.count(cause), 'recent run')} failed through the {cause}'s fault: no rewrite for that."
            for cause in ("caller", "environment")
            if cause in grades
        ]
        if not self._judge.available(skill):
            needed = "a local model" if skill["private"] else "a model key"
            limits.append(
                f"With {needed} (`jingu init`), each run would be judged and larger rewrites tried."
            )
        elif not (agreement := await self._judge.best_known_agreement(skill))["trusted"]:
            limits.append(describe_distrust(agreement))
        return limits

    def what_would_help(self, found: Findings) -> str:
        if run := next((fault.run for fault in found.faults if fault.run), None):
            return f"Give the right answer: jingu feedback {run['id']} wrong --expected VALUE"
        return "Add a case, or state the rule in the skill's description."
