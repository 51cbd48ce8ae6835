"""One attempt on a skill's prompts: the search's best candidate is tested once on the held-back cases, and placed."""

from __future__ import annotations

from dataclasses import replace

from jingu.evaluation.statistics import paired_p_value
from jingu.improver.changes import Changes, identity_of
from jingu.improver.prompts import traffic
from jingu.improver.prompts.candidate import Candidate, Report
from jingu.improver.prompts.findings import Findings
from jingu.improver.prompts.scoring import Pair, Scorer, digest, mean_cost, pair_up, won_and_lost
from jingu.improver.prompts.search import Search
from jingu.improver.significance import (
    MARGIN,
    RISK,
    Look,
    could_have_passed,
    describe_scores,
    passes,
    scored_evidence,
    scores_of,
    worth_retesting,
)
from jingu.improver.spending import Price
from jingu.judge.reflection import sources_of
from jingu.judge.split import Quotes
from jingu.platform.base import Platform
from jingu.platform.values import count
from jingu.skills.library import Library
from jingu.skills.outside_calls.permissions import irreversible
from jingu.skills.records import Case, Change, Scores
from jingu.skills.store.ledger import Draft

_EARLIER_ANSWERS = 60
_EXAMPLES_KEPT = 20


class PromptRound:
    """Implements `Round`. Proposers get reports on visible cases only: the held-back ones are run in `conclude`."""

    def __init__(
        self,
        platform: Platform,
        library: Library,
        scorer: Scorer,
        changes: Changes,
        found: Findings,
        history: list[Change],
    ) -> None:
        self._platform, self._library, self._changes, self._found = platform, library, changes, found
        self._scorer = scorer
        self._search = Search(platform, library, self._scorer, found, history)
        self.history, self.reports = history, self._search.reports
        self._held_back: list[Case] = []
        self._earlier: list[Case] = []
        self._finalists: list[Report] = []
        self._postponed: Change | None = None

    async def start(self, *, search: bool) -> None:
        """Scores the live version, and sets the findings' `shortfall` if there is to be no search."""
        found, spending = self._found, self._found.spending
        spending.reserved = Price()
        price = await self._scorer.price(found.live, found.held_back)
        # Two versions are scored on these cases, and a search needs as much again.
        room = int(min(spending.affords(price) / (4 if search and not found.too_few else 2), 1_000_000))
        self._held_back = found.held_back[: max(room, 0)]
        found.results |= await self._scorer.score(found.live, self._held_back)
        if any(case["run_id"] and "expected" in case for case in self._held_back):
            runs = await traffic.unlabelled_runs(self._library, found.skill, found.visible + found.held_back)
            limit = min(_EARLIER_ANSWERS, max(room - len(self._held_back), room // 3))
            self._earlier = traffic.presumed_right(self._library, runs)[:limit]
        failing = found.outcomes(self._held_back).count(False)
        found.shortfall = found.too_few
        if not found.shortfall and failing < found.look.wins_needed:
            found.shortfall = found.look.too_few(failing, len(self._held_back))
            if len(self._held_back) < len(found.held_back):
                found.shortfall = f"{spending.describe()} covers too few held-back cases to tell."
        if proposal := await self._open_proposal():
            await self._resubmit(proposal, search=search)
        elif search and not found.shortfall:
            tests = 2 if found.cheaper_look else 1
            await self._search.start(price, tests * len(self._held_back) + 2 * len(self._earlier))
            found.shortfall = found.too_few

    async def _open_proposal(self) -> Change | None:
        proposals = await self._library.ledger.changes([self._found.skill["proposal"]])
        return next(filter(scores_of, proposals), None)

    async def _resubmit(self, proposal: Change, *, search: bool) -> None:
        """New cases may settle the open proposal, which costs less than finding another."""
        found, scores = self._found, proposal["evidence"]["scores"]
        found.shortfall = f"Change {proposal['id']} awaits your decision."
        if not search or proposal["evidence_key"] == found.key:
            return
        outcomes = found.outcomes(self._held_back)
        if not (found.asked or worth_retesting(scores, len(outcomes), outcomes.count(False))):
            self._postponed = proposal
            return
        sources = await sources_of(self._platform.blobs, proposal["source"], proposal["folder"])
        edits = {path: text for path, text in sources.items() if found.sources.get(path) != text}
        said = proposal["proposer"], (found.cheap_move if scores["margin"] else "") or proposal["summary"]
        await self.submit(Candidate(edits, *said, cheaper=bool(scores["margin"]), change=proposal))

    async def submit(self, candidate: Candidate) -> Report:
        report = await self._search.add(candidate)
        if not candidate.texts:
            self._finalists.append(report)
        elif not report.objection:
            report.last = not self._search.has_room()
        return report

    def _chosen(self) -> list[Report]:
        """Returns what is tested on the held-back cases: the search's best, then what was offered."""
        best = self._search.best
        return ([] if best is self.reports[0] else [best]) + self._finalists

    def candidates(self) -> list[Candidate]:
        return [replace(each.candidate, texts=()) for each in self._chosen() if not each.candidate.change]

    async def conclude(self, draft: Draft) -> Change | None:
        self._found.spending.reserved, change = Price(), self._postponed
        for report in self._chosen():
            change = await self._test(report)
            earlier = report.candidate.change
            news = not earlier or change["state"] != "proposed"
            await self._changes.land(draft, change, report.code.signature, announce=news)
            if change["state"] != "rejected":
                break
        self._found.cheaper_look = None
        return change

    async def _test(self, report: Report) -> Change:
        found, candidate, pairs = self._found, report.candidate, list[Pair]()
        scores, objection, lacks = None, report.objection, list[str]()
        if candidate.cheaper and len(self._held_back) < self._look(candidate).ties_needed:
            objection = f"{found.spending.describe()} covers too few held-back cases to tell."
        if not objection:
            quotes = Quotes(*candidate.edits.values())
            cases = [case for case in self._held_back if case not in quotes]
            pairs = pair_up(cases, found.results, await self._scorer.score(report.code, cases))
            look = self._look(candidate)
            scores = look.test([pair.outcome for pair in pairs], margin=MARGIN * candidate.cheaper)
            objection = look.objection(scores)
            if objection and candidate.proposer == "outside" and _undecided(candidate, scores):
                lacks, objection = [objection], ""
            if not objection:
                lacks += await self._lacks(report, len(cases) - len(pairs))
            await self._add_costs(scores, pairs)
        won = [pair.difference() for pair in pairs if pair.outcome == (False, True)]
        lost = [pair.difference() for pair in pairs if pair.outcome == (True, False)]
        evidence = scored_evidence(scores, objection, lacks, won[:_EXAMPLES_KEPT], lost[:_EXAMPLES_KEPT])
        return await self._changes.new(
            found.skill,
            found.live,
            report.code,
            evidence,
            state="rejected" if objection else "proposed" if lacks else "trial",
            reason=objection
            or " ".join(lacks)
            or f"It {describe_scores(evidence['scores'])}, and is live on trial.",
            proposer=candidate.proposer,
            summary=candidate.summary,
            digest=digest(report.code),
            reflection=found.reflection(),
            evidence_key=found.key,
            trace_id=found.trace_id,
            **identity_of(candidate.change),
        )

    def _look(self, candidate: Candidate) -> Look:
        if candidate.change and (
            (scores := candidate.change["evidence"]["scores"])["margin"] or passes(scores)
        ):
            # It has passed already, so testing it again gives it no further chance.
            return Look(scores["baseline"], scores["looks"])
        return (candidate.cheaper and self._found.cheaper_look) or self._found.look

    async def _lacks(self, report: Report, untold: int) -> list[str]:
        """Returns why the owner must agree, though the scores are good."""
        skill, acts = self._found.skill, ", ".join(irreversible(self._found.skill["permissions"]))
        reasons = {
            f"The skill's policy is {skill['policy']}.": skill["policy"] != "auto",
            f"The skill can do what cannot be undone ({acts}).": bool(acts),
            "The last change was undone, so the next needs your consent.": skill["cautious"],
            "Moving to another model is yours to decide.": report.candidate.cheaper,
            f"It is unproven on {count(untold, 'held-back case')}.": 10 * untold > len(self._held_back),
        }
        return [reason for reason, holds in reasons.items() if holds] + await self._changed_answers(report)

    async def _changed_answers(self, report: Report) -> list[str]:
        """Corrections show only where the live version is wrong. Its other runs show what a candidate would break.

        The live version is asked again too, which tells how many answers change by chance.
        """
        old = await self._scorer.score(self._found.live, self._earlier)
        pairs = pair_up(self._earlier, old, await self._scorer.score(report.code, self._earlier))
        won, lost = won_and_lost(pairs)
        if paired_p_value(lost, won) > RISK:
            return []
        runs = [pair.case["run_id"] for pair in pairs if pair.outcome == (True, False)][:3]
        return [
            f"It changes {lost} of {count(len(pairs), 'earlier answer')} that you did not call wrong. "
            f"Label some with `jingu feedback`: {', '.join(runs)}."
        ]

    async def _add_costs(self, scores: Scores, pairs: list[Pair]) -> None:
        found = self._found
        old, new = mean_cost([pair.old for pair in pairs]), mean_cost([pair.new for pair in pairs])
        scores["search_calls"], scores["search_cost"] = found.spending.calls_made, found.spending.cost
        scores["cost_before"], scores["cost_after"] = old, new
        scores["case_ids"] = [pair.case["id"] for pair in pairs]
        if scores["margin"] and old is not None and new is not None:
            calls = await traffic.calls_a_month(self._library, found.skill, self._platform.clock.now())
            scores["monthly_calls"], scores["monthly_saving"] = round(calls), (old - new) * calls


def _undecided(candidate: Candidate, scores: Scores) -> bool:
    """Returns whether the cases are too few to speak against the owner's own edit, which is then theirs to adopt.

    One that already waits sees the cases arrive one by one, so a loss that chance could explain does not end it.
    """
    won, lost = scores["won"], scores["lost"]
    worse = paired_p_value(lost, won) <= RISK if candidate.change else lost > 0
    return won > lost or not (could_have_passed(scores) or worse)
