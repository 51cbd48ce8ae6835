"""One attempt at improving a code skill or a playbook's scripts: propose, gate, choose, commit."""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import dataclass, replace
from typing import Any

from jingu.improver.building import CandidateBuilder
from jingu.improver.candidate import Candidate, Proposer, Report
from jingu.improver.changes import Changes
from jingu.improver.edit_proposer import NAME as EDIT_SEARCH
from jingu.improver.gate import Gate
from jingu.improver.needs import no_needs
from jingu.improver.placement import Placer, evidence
from jingu.judge.judge import Judge
from jingu.judge.parts import changes_code
from jingu.judge.reflection import Findings, Reflection
from jingu.platform.errors import Conflict, Unavailable
from jingu.platform.models import ModelError
from jingu.platform.settings import setting
from jingu.skills.code import Code
from jingu.skills.ledger import Draft
from jingu.skills.library import Library
from jingu.skills.records import Change, Run

_CONFLICTS = 8
_RIVALS_KEPT = 3


@dataclass(frozen=True)
class ImproverSettings:
    """Improvement"""

    replayed_runs: int = setting("JINGU_GATE_RUNS", 200, "Stored runs that the gate replays.", least=1)


@dataclass(frozen=True)
class Outcome:
    change: Change | None
    reason: str
    interrupted: bool = False
    """A model could not be reached or an install failed, so the same evidence is worth another try."""

    @property
    def succeeded(self) -> bool:
        return self.change is not None and self.change["state"] != "rejected"

    @property
    def missed(self) -> bool:
        """It ran to its end, and found no fix."""
        return not self.succeeded and not self.interrupted


@dataclass(frozen=True)
class Attempts:
    library: Library
    builder: CandidateBuilder
    judge: Judge
    reflection: Reflection
    changes: Changes
    placer: Placer
    proposers: Sequence[Proposer]
    settings: ImproverSettings

    async def run(self, found: Findings, offered: Candidate | None = None) -> Outcome:
        """Asks the proposers, or gates only what is `offered`. If the skill changes meanwhile, gates again."""
        carried, proposers = ([offered], ()) if offered else ([], self.proposers)
        notes: list[str] = []
        interrupted = False
        for _ in range(_CONFLICTS):
            round_ = _Round(
                self, found, await self.library.runs.sample(found.skill, self.settings.replayed_runs)
            )
            try:
                await round_.begin(carried, with_proposal=offered is None)
            except Unavailable as error:
                if offered:
                    raise
                return Outcome(None, f"The fix could not be tested: {error}", interrupted=True)
            try:
                for proposer in proposers:
                    notes.append(await proposer.propose(found, round_.history, round_.reports, round_.submit))
            except ModelError as error:
                notes.append(f"The model could not be asked: {error}")
                interrupted = True
            except Unavailable as error:
                notes.append(f"A fix could not be tested: {error}")
                interrupted = True
            draft = self.library.ledger.draft(found.skill, "jingu")
            change = await round_.conclude(draft, keep_all=offered is not None)
            if await self.library.ledger.commit(draft):
                if change and change["state"] != "rejected":
                    return Outcome(change, change["reason"])
                said = " ".join(filter(None, notes)) or round_.objection
                return Outcome(change, f"No fix was found. {said}".strip(), interrupted)
            skill = await self.library.ledger.get(found.skill["name"])
            if skill["version"] != found.skill["version"]:
                if offered:
                    raise Conflict(
                        f"Version {skill['version']} went live while the candidate was being tested."
                    )
                return Outcome(None, "The owner changed the skill meanwhile, and that edit stands.")
            if not offered and (skill["policy"] == "off" or skill["status"] != "active"):
                return Outcome(None, "The owner switched rewriting off meanwhile.")
            carried = [report.candidate for report in round_.reports if report.candidate.change is None]
            found, proposers = await self.reflection.reflect(skill, found.trace_id), ()
        raise Conflict(f"{found.skill['name']} kept changing while a fix was being tested. Try again.")


class _Round:
    """The candidates tried against one revision of the skill."""

    def __init__(self, parts: Attempts, found: Findings, sample: list[Run]) -> None:
        self._parts, self._found, self._sample = parts, found, sample
        self.history: list[Change] = []
        self.reports: list[Report] = []
        self._gate = Gate(
            parts.library, parts.builder, parts.reflection, parts.judge, found, self.history, sample
        )
        self._proposal: Change | None = None

    @property
    def objection(self) -> str:
        return self.reports[0].objection if self.reports else ""

    async def begin(self, carried: list[Candidate], *, with_proposal: bool) -> None:
        skill = self._found.skill
        self.history += await self._parts.changes.history(skill, code=True)
        open_ = await self._parts.changes.get(skill["proposal"]) if skill["proposal"] else None
        if open_ and changes_code(skill, open_):
            self._proposal = open_
            if with_proposal:
                proposer, summary = open_["proposer"], open_["summary"]
                await self.submit(
                    Candidate(open_["source"], open_["folder"], proposer, summary, doubt=open_["doubt"])
                )
                folders = open_.get("rival_folders") or [self._found.live.folder] * len(open_["rivals"])
                for source, folder in zip(open_["rivals"], folders, strict=True):
                    # A playbook's text may have moved on since.
                    source = open_["source"] if self._found.live.is_scripts else source
                    await self.submit(
                        Candidate(source, folder, EDIT_SEARCH, "A rival of the earlier proposal.", 0.5)
                    )
        for candidate in carried:
            await self.submit(candidate)

    async def submit(self, candidate: Candidate) -> Report:
        for earlier in self.reports:
            if earlier.candidate.same_as(candidate):
                if candidate.proposer == EDIT_SEARCH == earlier.candidate.proposer:
                    # The search knows more about its own edit than a stored copy of the text does.
                    earlier.candidate.plausibility, earlier.candidate.summary = (
                        candidate.plausibility,
                        candidate.summary,
                    )
                return earlier
        report = await self._gate.test(candidate)
        if self._proposal and _is_proposal(report, self._proposal):
            report.candidate = replace(candidate, change=self._proposal)
        self.reports.append(report)
        return report

    async def conclude(self, draft: Draft, *, keep_all: bool) -> Change | None:
        """Writes the round into a transition, and returns the change that best tells how it ended."""
        last = None
        for report in self.reports:
            candidate = report.candidate
            if report.passed or not (keep_all or candidate.change or candidate.proposer != EDIT_SEARCH):
                continue
            if candidate.change and not self._found.faults:
                draft.move_change(candidate.change["id"], "superseded", "The failure that it fixed is gone.")
                continue
            last = await self._change(report, state="rejected", reason=report.objection)
            await self._parts.changes.land(draft, last, None)
        passed = [report for report in self.reports if report.passed]
        return await self._choose(draft, passed) if passed else last

    async def _choose(self, draft: Draft, passed: list[Report]) -> Change:
        parts, found = self._parts, self._found
        placement = await parts.placer.place(found, passed, self._sample)
        report, proof = placement.winner, placement.evidence
        change = await self._change(
            report,
            state="trial" if placement.live else "proposed",
            reason=placement.reason,
            evidence=proof,
            rivals=[rival.candidate.source for rival in placement.rivals[:_RIVALS_KEPT]],
            rival_folders=[rival.candidate.folder for rival in placement.rivals[:_RIVALS_KEPT]],
        )
        earlier = report.candidate.change
        news = (
            not earlier
            or placement.live
            or not set(proof["questions"]) <= set(earlier["evidence"]["questions"])
        )
        assert report.code is not None
        signature = None if report.code.is_scripts else report.code.signature
        await parts.changes.land(draft, change, signature, announce=news)
        return change

    async def _change(self, report: Report, **given: Any) -> Change:
        found, candidate = self._found, report.candidate
        values: dict[str, Any] = {
            "trace_id": found.trace_id,
            "proposer": candidate.proposer,
            "summary": candidate.summary,
            "digest": report.digest,
            "reflection": found.reflection(),
            "evidence": evidence(found, report),
            "evidence_key": found.key,
            "doubt": candidate.doubt,
            **given,
        }
        if report.needs != no_needs():
            values["needs"] = report.needs
        if found.live.is_scripts:
            values["scripts"] = True
        if earlier := candidate.change:
            kept = ("id", "order", "at", "version", "proposer", "source", "folder")
            values |= {name: earlier.get(name) for name in kept}
        code = report.code or Code(candidate.source, found.live.signature, candidate.folder)
        return await self._parts.changes.new(found.skill, found.live, code, **values)


def _is_proposal(report: Report, proposal: Change) -> bool:
    """Returns whether the candidate is the open proposal.

    One whose needs have changed is a new proposal, so that adopting an old message grants only what it named.
    """
    same_needs = report.needs == proposal.get("needs", no_needs())
    return report.digest == proposal["digest"] and (same_needs or not report.passed)
