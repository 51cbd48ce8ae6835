"""One attempt on a playbook's text: an edit that mends a failure is tested on the held-back tasks, and placed."""

from __future__ import annotations

from dataclasses import replace

from jingu.improver.changes import Changes, identity_of
from jingu.improver.playbooks.findings import Findings
from jingu.improver.playbooks.gate import Candidate, Comparison, Gate, Report, digest
from jingu.improver.playbooks.records import scenario_of
from jingu.improver.significance import describe_scores, passes, scored_evidence
from jingu.judge.judge import Judge, describe_distrust
from jingu.judge.split import Quotes
from jingu.platform.values import count
from jingu.skills.records import Change, Evidence
from jingu.skills.sources.code import Code
from jingu.skills.store.ledger import Draft, Ledger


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
        self._ledger, self._judge, self._changes = ledger, judge, changes
        self._gate, self._found, self.history = gate, found, history
        self.reports: list[Report] = []

    async def submit(self, candidate: Candidate) -> Report:
        self.reports.append(await self._gate.test(candidate, self.history, self.reports))
        return self.reports[-1]

    def candidates(self) -> list[Candidate]:
        return [report.candidate for report in self.reports if not report.candidate.change]

    async def conclude(self, draft: Draft) -> Change | None:
        change = None
        for report in self.reports:
            change = await self._land(draft, report)
            if change["state"] != "rejected":
                break
        return change

    async def _land(self, draft: Draft, report: Report) -> Change:
        found, candidate, objection = self._found, report.candidate, report.objection
        evidence = scored_evidence(None, objection, [], [], [])
        if not objection:
            evidence, objection = await self._test(report)
        lacks, live = evidence["lacks"], Code.of(await self._ledger.version(found.skill))
        change = await self._changes.new(
            found.skill,
            live,
            replace(live, text=candidate.text),
            evidence,
            state="rejected" if objection else "proposed" if lacks else "trial",
            reason=objection
            or " ".join(lacks)
            or f"It {describe_scores(evidence['scores'])}, and is live on trial.",
            proposer=candidate.proposer,
            summary=candidate.summary,
            doubt=candidate.doubt,
            digest=digest(candidate.text),
            reflection=found.reflection(),
            evidence_key=found.key,
            trace_id=found.trace_id,
            **identity_of(candidate.change),
        )
        await self._changes.land(
            draft, change, None, announce=not candidate.change or change["state"] != "proposed"
        )
        return change

    async def _test(self, report: Report) -> tuple[Evidence, str]:
        """Returns the evidence and the objection. An edit that helps on too few tasks is only proposed."""
        found, quotes = self._found, Quotes(report.candidate.text)
        tasks = [task for task in found.held_back if scenario_of(task.asked) not in quotes]
        held_back = await self._gate.compare(report.candidate.text, tasks)
        pairs = [(each.winner == "old", each.winner == "new") for each in held_back if each.winner]
        scores, everything = found.look.test(pairs, judged=True), report.comparisons + held_back
        scores["search_calls"], scores["search_cost"] = found.spending.calls_made, found.spending.cost
        won = [each.difference() for each in everything if each.winner == "new"]
        lost = [each.difference() for each in everything if each.winner == "old"]
        doubt = found.look.objection(scores, "task")
        if len(pairs) < found.look.wins_needed:
            tally = f"won {scores['won']} and lost {scores['lost']} of {count(len(pairs), 'held-back task')}"
            doubt = (
                f"There are too few tasks to tell: it {tally if pairs else describe_scores(scores)}, "
                f"and must win {found.look.wins_needed}. "
                f"At least {2 * (found.look.wins_needed - len(pairs))} more are needed, as half are held back."
            )
        helps = len(won) > len(lost) or (not lost and any(each.new.unproven for each in everything))
        if not passes(scores) and not (helps and scores["won"] >= scores["lost"]):
            objection = f"It is no better: it won {len(won)} and lost {len(lost)} of {len(everything)} tasks."
            return scored_evidence(scores, objection, [], won, lost), objection
        lacks = [*filter(None, [doubt]), *await self._lacks(report.candidate, everything)]
        return scored_evidence(scores, "", lacks, won, lost), ""

    async def _lacks(self, candidate: Candidate, comparisons: list[Comparison]) -> list[str]:
        """Returns why the owner must agree, however good the scores."""
        skill, agreement = self._found.skill, await self._judge.agreement()
        proven = [each for each in comparisons if each.winner]
        unproven = count(len(comparisons) - len(proven), "task")
        reasons = {
            f"The skill's policy is {skill['policy']}.": skill["policy"] != "auto",
            "It changes what the agent writes or sends.": any(c.old.writes != c.new.writes for c in proven),
            "The last change was undone, so the next needs your consent.": skill["cautious"],
            candidate.doubt: bool(candidate.doubt),
            f"It is unproven on {unproven}, for want of a recording or a verdict.": proven != comparisons,
        }
        lacks = [reason for reason, holds in reasons.items() if holds]
        return lacks if agreement["trusted"] else [*lacks, describe_distrust(agreement)]
