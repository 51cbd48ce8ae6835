"""Tests the candidates for one revision of a skill's code, places the best, and stores them as changes."""

from __future__ import annotations

from dataclasses import replace
from typing import Any

from jingu.improver.candidate import Candidate, Report
from jingu.improver.changes import Changes
from jingu.improver.gate import Gate
from jingu.improver.needs import no_needs
from jingu.improver.placement import Placer, evidence
from jingu.judge.parts import changes_code
from jingu.judge.reflection import Findings
from jingu.skills.records import Change, Run
from jingu.skills.sources.code import Code
from jingu.skills.store.ledger import Draft

_RIVALS_KEPT = 3


class CodeRound:
    """Implements `Round`."""

    def __init__(
        self,
        changes: Changes,
        gate: Gate,
        placer: Placer,
        found: Findings,
        history: list[Change],
        sample: list[Run],
    ) -> None:
        self._changes, self._gate, self._placer, self._found, self._sample = (
            changes,
            gate,
            placer,
            found,
            sample,
        )
        self.history = history
        self.reports: list[Report] = []
        self._proposal: Change | None = None

    async def load_proposal(self, *, test_it: bool) -> None:
        """Reads the open proposal. With `test_it`, it and its rivals become the round's first candidates."""
        skill, live = self._found.skill, self._found.live
        proposal = await self._changes.get(skill["proposal"]) if skill["proposal"] else None
        if proposal is None or not changes_code(skill, proposal) or "scores" in proposal["evidence"]:
            return
        self._proposal = proposal
        if not test_it:
            return
        main, proposer = proposal["source"], proposal["proposer"]
        await self.submit(
            Candidate(main, proposal["folder"], proposer, proposal["summary"], doubt=proposal["doubt"])
        )
        folders = proposal.get("rival_folders") or [live.folder] * len(proposal["rivals"])
        for source, folder in zip(proposal["rivals"], folders, strict=True):
            # A playbook's text may have moved on since.
            text = main if live.is_scripts else source
            await self.submit(
                Candidate(text, folder, proposer, "A rival of the earlier proposal.", 0.5, guess=True)
            )

    def candidates(self) -> list[Candidate]:
        return [report.candidate for report in self.reports if report.candidate.change is None]

    async def submit(self, candidate: Candidate) -> Report:
        for earlier in self.reports:
            if earlier.candidate.same_as(candidate):
                stored = earlier.candidate
                if candidate.guess and (stored.guess or stored.proposer == candidate.proposer):
                    # A search knows more about its own edit than a stored copy of the text does.
                    stored.plausibility, stored.summary = candidate.plausibility, candidate.summary
                    stored.proposer = candidate.proposer
                return earlier
        report = await self._gate.test(candidate)
        if self._proposal and _is_proposal(report, self._proposal):
            report.candidate = replace(candidate, change=self._proposal)
        self.reports.append(report)
        return report

    async def conclude(self, draft: Draft) -> Change | None:
        """Writes the round into a transition, and returns the change that best tells how it ended."""
        last = None
        for report in self.reports:
            candidate = report.candidate
            if report.passed or (candidate.guess and not candidate.change):
                continue
            if candidate.change and not self._found.faults:
                draft.move_change(candidate.change["id"], "superseded", "The failure that it fixed is gone.")
                continue
            last = await self._change(report, state="rejected", reason=report.objection)
            await self._changes.land(draft, last, None)
        passed = [report for report in self.reports if report.passed]
        return await self._choose(draft, passed) if passed else last

    async def _choose(self, draft: Draft, passed: list[Report]) -> Change:
        found = self._found
        placement = await self._placer.place(found, passed, self._sample)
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
        await self._changes.land(draft, change, signature, announce=news)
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
        return await self._changes.new(found.skill, found.live, code, **values)


def _is_proposal(report: Report, proposal: Change) -> bool:
    """Returns whether the candidate is the open proposal.

    One whose needs have changed is a new proposal, so that adopting an old message grants only what it named.
    """
    same_needs = report.needs == proposal.get("needs", no_needs())
    return report.digest == proposal["digest"] and (same_needs or not report.passed)
