"""Whether a candidate that passed the gate goes live or is only proposed, and the evidence for it."""

from __future__ import annotations

from collections import Counter
from dataclasses import dataclass, field

from jingu.improver.candidate import Report
from jingu.improver.edits import DOUBTFUL
from jingu.improver.gate import ENOUGH_CASES, exit_code, successes_changed
from jingu.improver.needs import describe_needs
from jingu.improver.rivalry import Contest
from jingu.judge.judge import Agreement, describe_distrust
from jingu.judge.reflection import Findings
from jingu.platform.values import count
from jingu.skills.comparison import blast_radius
from jingu.skills.permissions import irreversible
from jingu.skills.records import Difference, Evidence
from jingu.skills.replay import brief_answer, wanted
from jingu.skills.run_files import brief

_CASES_THAT_CLEAR_A_DOUBT = 2


@dataclass
class Placement:
    consent: list[str] = field(default_factory=list)
    """Why the owner must agree, however good the evidence."""
    gaps: list[str] = field(default_factory=list)
    """What evidence is lacking."""

    @property
    def live(self) -> bool:
        return not (self.consent or self.gaps)


def place(found: Findings, contest: Contest, agreement: Agreement) -> Placement:
    report = contest.winner
    if report.untested:
        return Placement(_needs_consent(found, report), [report.untested])
    gaps = _doubts(found, contest)
    if not gaps or len(found.trusted) < ENOUGH_CASES:
        gaps += _thinness(found, report, agreement)
    return Placement(_needs_consent(found, report), gaps)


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
    results = [report.results[case["id"]][1] for case in found.trusted if case not in report.outdated]
    if failing := results.count("failed"):
        doubts.append(f"It still fails {count(failing, 'trusted case')}.")
    if unproven := results.count("unproven"):
        doubts.append(
            f"It is unproven on {count(unproven, 'trusted case')}, for want of a recording, a judge or time."
        )
    if disputed := next((probe for probe in contest.probes if probe.disputed), None):
        doubts.append(
            f"Another fix passes the same cases but disagrees on {brief(disputed.scene['input'], 120)}."
        )
    if failed := next((probe for probe in contest.probes if probe.newly_fails), None):
        asked_for = any(fault.case and "raises" in fault.case for fault, _ in report.fixed)
        if not (asked_for and failed.new.outcome.failure and failed.new.outcome.failure.refusal):
            doubts.append(
                f"It fails on {brief(failed.scene['input'], 120)}, where the live version does not."
            )
    worked = [pair for pair in report.pairs if pair.run["grade"] != "bad" and pair.before.ok]
    worked = [pair for pair in worked if not exit_code(found.live, pair.before)]
    if failing := sum(bool(exit_code(found.live, pair.after)) for pair in worked):
        doubts.append(f"It exits with an error in {count(failing, 'run')} that succeeded.")
    candidate = report.candidate
    since = candidate.change["order"] if candidate.change else "~"
    if sum(case["order"] > since for case in found.trusted) < _CASES_THAT_CLEAR_A_DOUBT:
        if candidate.doubt:
            doubts.append(candidate.doubt)
        elif candidate.plausibility < _plausibility_needed(found, contest):
            doubts.append("An edit of this kind often passes this many cases by coincidence.")
    return doubts


def _plausibility_needed(found: Findings, contest: Contest) -> float:
    """A case says little when most inputs get the same answer, as with yes or no, so more is asked of the edit."""
    answers = Counter(probe.new.shown() for probe in contest.probes if probe.new.ok)
    if 2 * max(answers.values(), default=0) <= answers.total() or answers.total() < 10:
        return DOUBTFUL
    if len(found.trusted) < 5:
        return 0.85
    return 0.5 if len(contest.winner.fixed) >= 2 else 0.6


def _thinness(found: Findings, report: Report, agreement: Agreement) -> list[str]:
    """Empty if either road to a trial is open: trusted cases, or a crash fixed with the judge's assent."""
    by_case = [(fault, after) for fault, after in report.fixed if fault.trusted]
    by_value = [f for f, after in by_case if f.case and "criteria" not in f.case and not after.asked_model]
    distrust = describe_distrust(agreement)
    if len(found.trusted) >= ENOUGH_CASES and by_case:
        return [] if by_value or agreement["trusted"] else [distrust]
    if any(fault.crashed for fault in report.accepted):
        if changed := successes_changed(report.pairs):
            return [f"It changes, or may change, the answer in {count(changed, 'run')} that did not fail."]
        return [] if agreement["trusted"] else [distrust]
    if by_case:
        return [
            f"The skill has {count(len(found.trusted), 'trusted case')}; a fix needs {ENOUGH_CASES} to go live unasked."
        ]
    return ["No trusted case says what the right answer is."]


def evidence(found: Findings, report: Report, *, probes: int = 0, lacks: list[str] | None = None) -> Evidence:
    trusted, seen = [case["id"] for case in found.trusted], report.candidate.seen
    fixed = []
    for fault, after in report.fixed[:5]:
        difference: Difference = {
            "input": brief(fault.scene["input"]),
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
