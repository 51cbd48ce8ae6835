"""Whether a candidate that passed the gate goes live or is only proposed, and the evidence for it."""

from __future__ import annotations

from collections import Counter
from dataclasses import dataclass

from jingu.evaluation.statistics import paired_p_value
from jingu.improver.candidate import Report
from jingu.improver.changed_answers import weigh_changed_answers
from jingu.improver.edits import DOUBTFUL
from jingu.improver.gate import ENOUGH_CASES, exit_code
from jingu.improver.needs import describe_needs
from jingu.improver.questions import Questions
from jingu.improver.review import review_candidate
from jingu.improver.rivals import Contest, Probe, compare_candidates
from jingu.improver.significance import RISK
from jingu.improver.special_cases import SpecialCases
from jingu.judge.judge import Judge, describe_distrust
from jingu.judge.reflection import Findings
from jingu.platform.store.blobs import Blobs
from jingu.platform.values import count
from jingu.skills.execution.comparison import blast_radius
from jingu.skills.execution.replay import Replayer, brief_answer, wanted
from jingu.skills.files.run_files import brief
from jingu.skills.outside_calls.permissions import irreversible
from jingu.skills.records import Difference, Evidence, Run

_CASES_THAT_CLEAR_A_DOUBT = 2


@dataclass(frozen=True)
class Placement:
    winner: Report
    rivals: list[Report]
    """The other candidates that passed, and disagree with the winner."""
    evidence: Evidence

    @property
    def live(self) -> bool:
        return not self.evidence["lacks"]

    @property
    def reason(self) -> str:
        return " ".join(self.evidence["lacks"]) or "It passed the gate, and is live on trial."


class Placer:
    def __init__(self, blobs: Blobs, replayer: Replayer, judge: Judge, questions: Questions) -> None:
        self._blobs, self._replayer, self._judge, self._questions = blobs, replayer, judge, questions

    async def place(self, found: Findings, passed: list[Report], sample: list[Run]) -> Placement:
        """Picks the best candidate, says what keeps it from going live, and asks the owner what would help."""
        contest = await compare_candidates(self._replayer, found, passed, sample)
        report, proposal = contest.winner, contest.winner.candidate.change
        gaps, probes = ([report.untested], []) if report.untested else await self._weigh(found, contest)
        lacks = _needs_consent(found, report) + gaps
        if proposal and not lacks and not _cases_since_proposal(found, report):
            lacks = ["It was held for you, and you have not answered yet."]
        proof = evidence(found, report, probes=sum(not probe.run_id for probe in contest.probes), lacks=lacks)
        proof["questions"] = await self._questions.ask(found.skill, proposal, probes, found.trace_id)
        return Placement(report, contest.rivals, proof)

    async def _weigh(self, found: Findings, contest: Contest) -> tuple[list[str], list[Probe]]:
        """Returns what evidence is lacking, and the inputs to ask the owner about, the most telling first."""
        report = contest.winner
        later = _cases_since_proposal(found, report)
        answers = later | await self._questions.answered_cases(found.skill)
        changed = await weigh_changed_answers(self._judge, found, report, answers)
        special = await SpecialCases(self._blobs, self._replayer, found, contest).find(later)
        review = await review_candidate(self._judge, found, report)
        doubts = _doubts(found, contest)
        if not doubts or len(found.trusted) < ENOUGH_CASES:
            doubts += await self._missing_evidence(found, report)

        gaps = []
        if changed.opposed:
            given = brief(changed.opposed[0].scenario["input"], 120)
            gaps.append(f"The judge prefers the old answer for {given}.")
        if changed.unsettled:
            gaps.append(f"It changes {count(changed.runs, 'earlier answer')} that you did not call wrong.")
        if special:
            gaps.append(f"Only the failing cases vouch for {special[0].where}, which may be a special case.")
        gaps += [*doubts, review.problem] if review.problem else doubts

        earlier = changed.opposed + changed.unsettled
        probes = earlier + [case.other_input for case in special if case.other_input]
        if doubts:
            # While earlier answers are in question, the owner is asked about real runs only.
            probes += [probe for probe in _most_telling(found, contest) if probe.run_id or not earlier]
        return list(dict.fromkeys(gaps)), probes

    async def _missing_evidence(self, found: Findings, report: Report) -> list[str]:
        """Returns nothing if it fixes one of enough trusted cases, or a crash with the judge's assent."""
        agreement = await self._judge.best_known_agreement(found.skill)
        distrust = [] if agreement["trusted"] else [describe_distrust(agreement)]
        cases = [fault.case for fault, _ in report.fixed if fault.case and fault.trusted]
        if cases and len(found.trusted) >= ENOUGH_CASES:
            return distrust if all("criteria" in case for case in cases) else []
        if any(fault.crashed for fault in report.accepted):
            unproven = sum(p.before.ok and p.run["grade"] != "bad" and not p.proven for p in report.pairs)
            return (
                [f"It is unproven on {count(unproven, 'run')} that did not fail."] if unproven else distrust
            )
        if cases:
            has = count(len(found.trusted), "trusted case")
            return [f"The skill has {has}; a fix needs {ENOUGH_CASES} to go live unasked."]
        return ["No trusted case says what the right answer is."]


def _cases_since_proposal(found: Findings, report: Report) -> set[str]:
    """Returns the ids of the cases that the owner has given since the candidate was proposed."""
    proposal = report.candidate.change
    return {case["id"] for case in found.trusted if proposal and case["order"] > proposal["order"]}


def _most_telling(found: Findings, contest: Contest) -> list[Probe]:
    """Sorts the probes: an unlabelled failure if no case shows one, then disputes, then real runs."""
    unlabelled = [fault.run["id"] for fault, _ in contest.winner.fixed if fault.run]
    first = [] if any(fault.trusted for fault in found.faults) else unlabelled[:1]
    return sorted(
        contest.probes,
        key=lambda p: (
            p.run_id not in first,
            not p.disputed,
            not p.newly_fails,
            not p.run_id,
            p.new.agrees_with(p.old),
        ),
    )


def _needs_consent(found: Findings, report: Report) -> list[str]:
    skill, reasons = found.skill, []
    if needs := describe_needs(report.needs):
        reasons.append(f"It needs {needs}. Adopting it grants that.")
    if skill["policy"] != "auto":
        reasons.append(f"The skill's policy is {skill['policy']}.")
    if acts := irreversible(report.as_granted(skill)["permissions"]):
        reasons.append(f"The skill can do what cannot be undone ({', '.join(acts)}).")
    if _changed_writes(found, report):
        reasons.append("It changes what the skill writes.")
    if skill["cautious"]:
        reasons.append("The last change was undone, so the next needs your consent.")
    if report.outdated or report.breaks_old_runs:
        reasons.append("It fails on answers recorded before the outside service changed.")
    return reasons


def _changed_writes(found: Findings, report: Report) -> int:
    on_cases = sum(
        not (after.unproven or found.baseline[id_][0].unproven)
        and after.writes != found.baseline[id_][0].writes
        for id_, (after, _) in report.results.items()
    )
    on_faults = sum(after.writes != fault.before.writes for fault, after in report.fixed)
    return max(on_cases, on_faults, blast_radius(report.pairs)["changed_writes"])


def _doubts(found: Findings, contest: Contest) -> list[str]:
    report, doubts = contest.winner, []
    settled = [
        case for case in found.trusted if case not in report.outdated and case["id"] not in report.by_chance
    ]
    results = [report.results[case["id"]][1] for case in settled]
    if worse := _worse_than_chance(found, report):
        doubts.append(worse)
    if failing := results.count("failed"):
        doubts.append(f"It still fails {count(failing, 'trusted case')}.")
    if unproven := results.count("unproven"):
        doubts.append(
            f"It is unproven on {count(unproven, 'trusted case')}, for want of a recording, a judge or time."
        )
    if disputed := next((probe for probe in contest.probes if probe.disputed), None):
        doubts.append(
            f"Another fix passes the same cases but disagrees on {brief(disputed.scenario['input'], 120)}."
        )
    if failed := next((probe for probe in contest.probes if probe.newly_fails), None):
        asked_for = any(fault.case and "raises" in fault.case for fault, _ in report.fixed)
        if not (asked_for and failed.new.outcome.failure and failed.new.outcome.failure.refusal):
            doubts.append(
                f"It fails on {brief(failed.scenario['input'], 120)}, where the live version does not."
            )
    worked = [pair for pair in report.pairs if pair.run["grade"] != "bad" and pair.before.ok]
    worked = [pair for pair in worked if not exit_code(found.live, pair.before)]
    if failing := sum(bool(exit_code(found.live, pair.after)) for pair in worked):
        doubts.append(f"It exits with an error in {count(failing, 'run')} that succeeded.")
    candidate = report.candidate
    if len(_cases_since_proposal(found, report)) < _CASES_THAT_CLEAR_A_DOUBT:
        if candidate.doubt:
            doubts.append(candidate.doubt)
        elif candidate.plausibility < _plausibility_needed(found, contest):
            doubts.append("An edit of this kind often passes this many cases by coincidence.")
    return doubts


def _worse_than_chance(found: Findings, report: Report) -> str:
    """A fix that changes what a model is asked may lose some cases by chance, and no more than that."""
    won = sum(report.results[id_][1] == "passed" for id_ in found.model_errors if id_ in report.results)
    lost = sum(
        (found.baseline[id_][1], report.results[id_][1]) == ("passed", "failed") for id_ in report.by_chance
    )
    if paired_p_value(lost, won) > RISK:
        return ""
    return f"It changes what the model is asked, and so loses {count(lost, 'case')} and wins {won}."


def _plausibility_needed(found: Findings, contest: Contest) -> float:
    """A case says little when most inputs get the same answer, as with yes or no, so more is asked of the edit."""
    answers = Counter(probe.new.shown() for probe in contest.probes if probe.new.ok)
    if 2 * max(answers.values(), default=0) <= answers.total() or answers.total() < 10:
        return DOUBTFUL
    if len(found.trusted) < 5:
        return 0.85
    return 0.5 if len(contest.winner.fixed) >= 2 else 0.6


def evidence(found: Findings, report: Report, *, probes: int = 0, lacks: list[str] | None = None) -> Evidence:
    trusted, seen = [case["id"] for case in found.trusted], report.candidate.seen
    fixed = []
    for fault, after in report.fixed[:5]:
        difference: Difference = {
            "input": brief(fault.scenario["input"]),
            "before": brief_answer(fault.before),
            "after": brief_answer(after),
        }
        if fault.case:
            difference["expected"] = wanted(fault.case)
        if run_id := fault.run["id"] if fault.run else fault.case and fault.case["run_id"]:
            difference["run_id"] = run_id
        fixed.append(difference)
    return {
        "checks": report.checks,
        "trusted_cases": len(trusted),
        "passed_before": sum(found.baseline[id_][1] == "passed" for id_ in trusted),
        "passed_after": sum(id_ in report.results and report.results[id_][1] == "passed" for id_ in trusted),
        "held_back": 0 if seen is None else len(set(trusted) - seen),
        "fixed": fixed,
        "blast_radius": blast_radius(report.pairs),
        "probes": probes,
        "lacks": lacks or [],
        "outdated_cases": [case["id"] for case in report.outdated],
        "outdated_before": report.outdated_before,
        "questions": [],
    }
