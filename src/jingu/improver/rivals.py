"""Tries the candidates that passed beside the live version and each other, on inputs that no case covers."""

from __future__ import annotations

import asyncio
import time
from dataclasses import dataclass, field

from jingu.improver.candidate import Report
from jingu.improver.gate import is_outdated, timed_out
from jingu.improver.probes import derive_inputs
from jingu.judge.reflection import Findings
from jingu.platform.values import fingerprint
from jingu.sandbox.signature import mismatch
from jingu.skills.execution.replay import Replay, Replayer, scenario_of
from jingu.skills.records import Run, Scenario, Skill
from jingu.skills.sources.code import Code

_PROBE_S = {"plain": 0.3, "full": 3.0}
_DERIVED = {"plain": 120, "full": 24}
_BUDGET_S = 4.0
"""Of processor time, so that a busy machine puts a candidate to as many probes as an idle one."""
_MOST_TIMEOUTS = 2
_PATIENCE = 4
_DEADLINE_S = 30.0
"""By the clock, for one version: starting a run in `full` takes time that the run does not count."""


@dataclass(frozen=True)
class Probe:
    """What the live version, the winning candidate and its rivals answer to one input."""

    scenario: Scenario
    run_id: str
    """The stored run that has this scenario, or '' if the input was derived."""
    old: Replay
    new: Replay
    rivals: list[Replay]

    @property
    def disputed(self) -> bool:
        return any(not self.new.agrees_with(rival) for rival in self.rivals)

    @property
    def newly_fails(self) -> bool:
        return self.old.ok and not self.new.ok


@dataclass
class Contest:
    winner: Report
    rivals: list[Report] = field(default_factory=list)
    """Those that disagree with the winner."""
    probes: list[Probe] = field(default_factory=list)


async def compare_candidates(
    replayer: Replayer, found: Findings, reports: list[Report], sample: list[Run]
) -> Contest:
    """Runs the candidates, all of which passed the gate, side by side and picks the best."""
    if not (tested := [report for report in reports if not report.untested]):
        return Contest(reports[0])
    reports = tested
    scenarios = await _scenarios(found, sample, max(report.outdated_before for report in reports))
    tried = [scenario for scenario, _ in scenarios]
    gated = [(pair.run, pair.before) for pair in reports[0].pairs]
    old = await _answers(replayer, found, found.skill, found.live, tried, gated)
    answers = {}
    for report in reports:
        assert report.code is not None
        gated = [(pair.run, pair.after) for pair in report.pairs]
        answers[report] = await _answers(
            replayer, found, report.as_granted(found.skill), report.code, tried, gated
        )

    def crashes(report: Report) -> int:
        return sum(at in old and old[at].ok and not replay.ok for at, replay in answers[report].items())

    def merit(report: Report) -> tuple[int, int]:
        return sum(result == "passed" for _, result in report.results.values()), len(report.fixed)

    # Only the best on the evidence compete, and one that breaks what worked gives way to one that does not.
    finalists = [report for report in reports if merit(report) == max(map(merit, reports))]
    finalists = [report for report in finalists if not crashes(report)] or finalists
    finalists.sort(
        key=lambda r: (
            bool(r.candidate.doubt),
            bool(r.drawback),
            r.candidate.change is None,
            -r.candidate.plausibility,
        )
    )
    winner = finalists[0]
    # A candidate that the reviewer objects to is no rival of one that it accepts.
    finalists = [r for r in finalists if winner.candidate.doubt or not r.candidate.doubt]
    contest = Contest(winner)
    for at, new in answers[winner].items():
        theirs = [(report, answers[report][at]) for report in finalists[1:] if at in answers[report]]
        # Where the live version fails too, the input may be one that the skill never gets.
        if at in old and (
            old[at].ok or scenarios[at][1] or (new.ok and all(replay.ok for _, replay in theirs))
        ):
            contest.probes.append(Probe(*scenarios[at], old[at], new, [replay for _, replay in theirs]))
            contest.rivals += [
                r for r, replay in theirs if not new.agrees_with(replay) and r not in contest.rivals
            ]
    return contest


def probe_time_limit(found: Findings, code: Code, replays: list[Replay]) -> float:
    """Returns the seconds that a run on a derived input may take, going by the cases and the given replays."""
    seen = [replay for replay, _ in found.baseline.values()] + replays
    slowest = max((replay.outcome.seconds for replay in seen if replay.ok), default=0.0)
    return _PROBE_S[code.folder["runtime"]] + 10 * slowest


async def _scenarios(
    found: Findings, sample: list[Run], outdated_before: float
) -> list[tuple[Scenario, str]]:
    """Returns the unlabelled stored runs with their ids, then inputs derived from them and from the cases."""
    settled = {fingerprint(case["input"], case["calls"]) for case in found.trusted}
    runs = [fault.run for fault in found.faults if fault.run]
    runs += [run for run in sample if run["grade"] != "caller"]
    donors: list[Scenario] = [case for case in found.cases if "raises" not in case]
    donors += [*(fault.scenario for fault in found.faults if fault.case), *runs]
    # What a service answered before it changed says nothing about a fix that follows the change.
    runs = [run for run in runs if not is_outdated(run, outdated_before)]
    donors = [scenario for scenario in donors if not is_outdated(scenario, outdated_before)]
    inputs = []
    # A script's arguments are options and file names, and varying those only gets its usage message.
    if donors and not found.live.is_scripts:
        samples, limit = (
            [scenario["input"] for scenario in donors[:200]],
            _DERIVED[found.live.folder["runtime"]],
        )
        inputs = await asyncio.to_thread(derive_inputs, samples, limit=limit)
    derived: list[Scenario] = [{**scenario_of(donors[0]), "input": input_} for input_ in inputs]
    scenarios: dict[str, tuple[Scenario, str]] = {}
    for scenario, run_id in [*((scenario_of(run), run["id"]) for run in runs), *((s, "") for s in derived)]:
        key = fingerprint(scenario["input"], scenario["calls"])
        if key not in settled and not mismatch(found.live.signature["input"], scenario["input"]):
            scenarios.setdefault(key, (scenario, run_id))
    return list(scenarios.values())


async def _answers(
    replayer: Replayer,
    found: Findings,
    skill: Skill,
    code: Code,
    scenarios: list[Scenario],
    gated: list[tuple[Run, Replay]],
) -> dict[int, Replay]:
    """By position, for as many scenarios as can be answered from the recordings in the time allowed."""
    answers, timeouts, spent = {}, 0, 0.0
    limit = probe_time_limit(found, code, [replay for _, replay in gated])
    deadline = time.monotonic() + _DEADLINE_S
    # What the gate has just seen work need not run again.
    known = {fingerprint(scenario_of(run)): r for run, r in gated if r.ok and r.outcome.seconds < limit}
    for at, scenario in enumerate(scenarios):
        replay = known.get(fingerprint(scenario)) or await replayer.run(
            skill, code, scenario, timeout_s=limit
        )
        if timed_out(replay) and replay.outcome.seconds < limit / 2:
            # It spent most of its time waiting for a processor, which says nothing about the code.
            replay = await replayer.run(skill, code, scenario, timeout_s=_PATIENCE * limit)
        failure = replay.outcome.failure
        if not (replay.unproven or (failure and failure.cause == "environment")):
            answers[at] = replay
        timeouts += timed_out(replay)
        spent += replay.outcome.seconds
        if timeouts > _MOST_TIMEOUTS or spent > _BUDGET_S or time.monotonic() > deadline:
            break
    return answers
