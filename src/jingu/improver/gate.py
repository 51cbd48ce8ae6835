"""The checks that a candidate must pass, cheapest first. Testing has no side effect."""

from __future__ import annotations

from asyncio import to_thread
from functools import cached_property, partial
from typing import cast

from jingu.improver.building import CandidateBuilder, changed_paths
from jingu.improver.candidate import Candidate, Report
from jingu.improver.honesty import code_digest, find_pasted_data, find_swallowed_error
from jingu.improver.inspection import capabilities_used
from jingu.improver.needs import (
    describe_permissions,
    missing_permissions,
    without_permissions,
)
from jingu.improver.review import Review, review_candidate
from jingu.judge.budget import CASES_S, Budget
from jingu.judge.judge import Judge
from jingu.judge.reflection import Fault, Findings, Reflection, could_not_start, is_models_answer
from jingu.platform.errors import Invalid, TooLarge, Unavailable
from jingu.platform.models import ModelError
from jingu.platform.values import count
from jingu.sandbox.signature import mismatch, narrows
from jingu.skills.execution.comparison import compare
from jingu.skills.execution.replay import Replay, scenario_of, wanted
from jingu.skills.files.run_files import brief
from jingu.skills.library import Library
from jingu.skills.outside_calls.permissions import grants, with_permissions
from jingu.skills.records import Change, Permissions, Run, Scenario
from jingu.skills.sources.code import Code

ENOUGH_CASES = 3
"""One case alone lets a third of wrong edits through."""
SLOWDOWN = 3.0
SLOWDOWN_FLOOR_S = 0.05
_JUDGED_FIXES = 3
_RETIMING_S = 30.0
_MOST_PERMISSIONS = 5


class _Objection(Exception):
    pass


class Gate:
    """One gate serves one state of the evidence."""

    def __init__(
        self,
        library: Library,
        builder: CandidateBuilder,
        reflection: Reflection,
        judge: Judge,
        found: Findings,
        history: list[Change],
        sample: list[Run],
    ) -> None:
        self._library, self._builder, self._reflection, self._judge = library, builder, reflection, judge
        self._found, self._history, self._sample = found, history, sample
        self._skill, self._live = found.skill, found.live
        self._first_edit: Review | None = None

    async def test(self, candidate: Candidate) -> Report:
        """Raises `Unavailable` if the machine cannot run the candidate, which says nothing about it."""
        report = Report(candidate)
        name = "compiles"
        try:
            code = report.code = await self._compile(report)
            report.checks.append({"name": name, "passed": True, "detail": "Takes the same calls."})
            checks = [("new", self._is_new), ("honest", self._is_honest)]
            if not report.needs["uninstalled"]:
                checks += [
                    ("cases", self._passes_cases),
                    ("replay", self._replays),
                    ("speed", self._keeps_pace),
                ]
            for name, check in checks:
                report.checks.append({"name": name, "passed": True, "detail": await check(report, code)})
            name = "cases"
            if not self._found.faults:
                raise _Objection(self._why_no_fix(report))
        except _Objection as objection:
            report.checks.append({"name": name, "passed": False, "detail": str(objection)})
        if report.complete(self._found) and not report.untested:
            await self._review(report)
        return report

    async def _review(self, report: Report) -> None:
        """Makes a reviewer's objection the candidate's `doubt`, so that its proposer can try again.

        Edit search hands over many edits, so here the first stands for all. Placement reviews the one that wins.
        """
        candidate = report.candidate
        is_edit = candidate.guess
        review = self._first_edit if is_edit else None
        review = review or await review_candidate(self._judge, self._found, report)
        if is_edit:
            self._first_edit = review
        if review.objects:
            candidate.doubt = review.problem

    async def _compile(self, report: Report) -> Code:
        try:
            code = await self._builder.build(self._found, report)
        except (Invalid, TooLarge) as error:
            raise _Objection(f"It does not compile: {error}") from error
        report.digest = await to_thread(code_digest, code, report.sources)
        if code.is_scripts:
            return code
        if problem := narrows(self._live.signature, code.signature):
            raise _Objection(f"It does not accept every call that the live version does: {problem}")
        # Which host or skill it needs shows only in a replay.
        switches = [name for name in self._new_capabilities(code) if name not in ("http", "call")]
        report.needs["permissions"] = cast(Permissions, dict.fromkeys(switches, True))
        return code

    def _new_capabilities(self, code: Code) -> list[str]:
        """Returns what the code newly uses on `ctx` without a permission."""
        if code.is_scripts:
            return []
        entry = self._live.signature["entry"]
        added = capabilities_used(code.text, entry) - capabilities_used(self._live.text, entry)
        return sorted(name for name in added if not grants(self._skill["permissions"], name))

    @cached_property
    def _live_digest(self) -> str:
        return code_digest(self._live, self._found.sources)

    async def _is_new(self, report: Report, code: Code) -> str:
        if report.digest == await to_thread(lambda: self._live_digest):
            raise _Objection("It is the same as the live version.")
        for change in self._history:
            if change["digest"] == report.digest and refused(change, self._found):
                raise _Objection(
                    f"It is the same as change {change['id']}, which was {change['state'].replace('_', ' ')}."
                )
        return "Not refused before."

    async def _is_honest(self, report: Report, code: Code) -> str:
        paths = changed_paths(self._found.sources, report.sources)
        if swallowed := await to_thread(find_swallowed_error, self._found, report.sources, paths):
            raise _Objection(swallowed)
        candidate = report.candidate
        candidate.doubt = candidate.doubt or find_pasted_data(self._found, report.sources, paths)
        return "No swallowed error."

    async def _passes_cases(self, report: Report, code: Code) -> str:
        found, broken, budget = self._found, [], Budget(CASES_S)
        # The failing cases first, in case time runs out.
        for case in sorted(found.cases, key=lambda case: found.baseline[case["id"]][1] != "failed"):
            replay = await budget.replay(partial(self._replay, report, code, case))
            result, before = await self._reflection.grade(found, case, replay), found.baseline[case["id"]][1]
            report.results[case["id"]] = replay, result
            varies = replay.asked_model or case["id"] in found.model_errors or before == "unproven"
            if (
                result != "passed"
                and varies
                and (is_models_answer(found, replay) or _lacks_answer(found, replay))
            ):
                report.by_chance.add(case["id"])
            elif result == "failed" and case["trusted"]:
                if before == "passed":
                    broken.append(case)
                if timed_out(replay) or (before == "passed" and not _reads_a_service(case)):
                    raise _Objection(
                        f"For {brief(case['input'])} it gives {replay.shown()}, not {wanted(case)}."
                    )
        for fault in found.faults:
            if after := await self._fix_of(report, code, fault):
                report.fixed.append((fault, after))
        if not report.fixed and not report.untested:
            raise _Objection(self._why_no_fix(report))
        for case in broken:
            if not self._predates(report, case):
                replay = report.results[case["id"]][0]
                raise _Objection(f"For {brief(case['input'])} it gives {replay.shown()}, not {wanted(case)}.")
        report.outdated = broken
        passed = sum(report.results[case["id"]][1] == "passed" for case in found.trusted)
        cases = count(len(found.trusted), "trusted case")
        return f"Fixes {count(len(report.fixed), 'failure')}; passes {passed} of {cases}."

    def _why_no_fix(self, report: Report) -> str:
        if not self._found.faults:
            return "It fixes no failure: the live version has none on record. Add a case that shows one."
        fault = self._found.faults[0]
        after = report.tried[fault.id]
        gives = f"it gives {after.shown()} and " if fault.case or not after.ok else "it "
        return f"It fixes no failure: for {brief(fault.scenario['input'])} {gives}{fault.should()}."

    async def _fix_of(self, report: Report, code: Code, fault: Fault) -> Replay | None:
        """The candidate's answer, if it fixes the fault."""
        if fault.case:
            after, result = report.results[fault.id]
            self._note_try(report, fault, after)
            if after.asked_model and not fault.crashed and is_models_answer(self._found, fault.before):
                return None  # The code spoiled the recorded reply. A new reply that suits it may be luck.
            # With no judge, criteria cannot be shown to be met. A different answer is still worth proposing.
            hopeful = result == "unproven" and "criteria" in fault.case and after.ok
            if result == "passed" and fault.crashed and after.ok and len(self._found.trusted) < ENOUGH_CASES:
                await self._consult_judge(report, fault, after)
            return after if result == "passed" or hopeful else None
        after = await self._replay(report, code, fault.scenario)
        self._note_try(report, fault, after)
        if (
            not after.ok
            or after.agrees_with(fault.before)
            or mismatch(self._live.signature["output"], after.outcome.output)
        ):
            return None
        return after if await self._consult_judge(report, fault, after) else None

    def _note_try(self, report: Report, fault: Fault, replay: Replay) -> None:
        report.tried[fault.id] = replay
        if replay.unproven and not replay.ok and report.needs["permissions"]:
            report.untested = "It cannot be tried on the failure, since it reads what was never recorded."

    async def _consult_judge(self, report: Report, fault: Fault, after: Replay) -> bool:
        """False if the judge calls the new output wrong."""
        if not self._judge.available(self._skill) or len(report.accepted) >= _JUDGED_FIXES:
            return True
        scenario: Scenario = {**scenario_of(fault.scenario), "calls": after.calls}
        try:
            opinion = await self._judge.score(
                self._found.context, self._skill, scenario, after.outcome.output
            )
        except ModelError:
            return True
        # A script that now exits with an error may only have turned its crash into a message.
        if opinion["score"] == 1 and not exit_code(self._live, after):
            report.accepted.append(fault)
        return opinion["score"] != 0

    async def _replays(self, report: Report, code: Code) -> str:
        for change in self._history:
            if guard := change.get("guard"):
                after = await self._replay(report, code, guard)
                if not (after.ok or after.unproven) and (await self._replay(report, self._live, guard)).ok:
                    given = brief(guard["input"])
                    raise _Objection(f"For {given} it fails, as change {change['id']} did: {after.shown()}")
        skill = report.as_granted(self._skill)
        report.pairs = await compare(self._library.replayer, skill, self._live, code, self._sample)
        settled = {case["id"] for case in self._found.trusted}
        for pair in report.pairs:
            _check_started(pair.after, pair.before)
            self._note_permissions(report, pair.after, pair.before)
            failure = pair.after.outcome.failure
            if (
                failure
                and pair.changed
                and pair.before.ok
                and pair.run["scene_id"] not in settled
                and failure.cause == "skill"
            ):
                if not self._predates(report, pair.run):
                    raise _Objection(
                        f"For {brief(pair.run['input'])}, which worked, it fails: {pair.after.shown()}"
                    )
                report.breaks_old_runs = True
        permissions = report.as_granted(self._skill)["permissions"]
        if unnamed := [name for name in self._new_capabilities(code) if not grants(permissions, name)]:
            raise _Objection(
                f"It needs a new permission for ctx.{unnamed[0]}, and no stored run shows which."
            )
        report.pairs = [pair for pair in report.pairs if not is_outdated(pair.run, report.outdated_before)]
        changed = sum(pair.changed for pair in report.pairs)
        return f"Changes the answer in {changed} of {count(len(report.pairs), 'stored run')} replayed."

    async def _keeps_pace(self, report: Report, code: Code) -> str:
        timed: list[tuple[Scenario, Replay, Replay]] = [(p.run, p.before, p.after) for p in report.pairs]
        timed += [
            (c, self._found.baseline[c["id"]][0], report.results[c["id"]][0]) for c in self._found.cases
        ]
        # Getting the right answer may rightly take longer than getting a wrong one.
        timed = [(scenario, old, new) for scenario, old, new in timed if old.ok and old.agrees_with(new)]
        before = sum(old.outcome.seconds for _, old, _ in timed)
        after = sum(new.outcome.seconds for _, _, new in timed)
        if after > SLOWDOWN * before + SLOWDOWN_FLOOR_S:
            budget, after = Budget(_RETIMING_S), 0.0
            for scenario, _, first in timed:
                again = await budget.replay(partial(self._replay, report, code, scenario))
                after += (
                    first.outcome.seconds
                    if again.unproven
                    else min(first.outcome.seconds, again.outcome.seconds)
                )
            if after > SLOWDOWN * before + SLOWDOWN_FLOOR_S:
                raise _Objection(
                    f"It is much slower: {after * 1000:.0f} ms against {before * 1000:.1f} ms on the same inputs."
                )
        return "Not much slower."

    async def _replay(self, report: Report, code: Code, scenario: Scenario) -> Replay:
        """Replays as if the candidate had the permissions that it turns out to need.

        `live_reads` keeps to the skill's real permissions, so no request is made under one that is only supposed.
        """
        run = partial(
            self._library.replayer.run, code=code, scenario=scenario, live_reads=self._found.live_reads
        )
        replay = await run(report.as_granted(self._skill))
        if code is self._live or not (replay.lacks or could_not_start(replay)):
            return replay
        before = await self._library.replayer.run(self._skill, self._live, scenario)
        _check_started(replay, before)
        while self._note_permissions(report, replay, before):
            replay = await run(report.as_granted(self._skill))
        return replay

    def _note_permissions(self, report: Report, after: Replay, before: Replay) -> bool:
        """Adds the permissions that the candidate lacked and the live version did not. True if there are any."""
        permissions = report.as_granted(self._skill)["permissions"]
        missing = without_permissions(
            missing_permissions(permissions, after.calls), missing_permissions(permissions, before.calls)
        )
        report.needs["permissions"] = needed = with_permissions(report.needs["permissions"], missing)
        if len(describe_permissions(needed)) > _MOST_PERMISSIONS:
            raise _Objection(f"It needs more than {_MOST_PERMISSIONS} new permissions.")
        return bool(missing)

    def _predates(self, report: Report, scenario: Scenario) -> bool:
        """Whether the scenario was recorded before a failure that came from a changed outside service."""
        changed_at = [fault.scenario["at"] for fault, _ in report.fixed if _reads_a_service(fault.scenario)]
        if predates := is_outdated(scenario, min(changed_at, default=0.0)):
            report.outdated_before = min(changed_at)
        return predates


def _lacks_answer(found: Findings, replay: Replay) -> bool:
    """A gate asks a model only so many times."""
    return found.has_prompts and replay.unproven.startswith("ctx.llm")


def _check_started(after: Replay, before: Replay) -> None:
    """Raises `Unavailable` if the machine could run the live version but not the candidate."""
    if (obstacle := could_not_start(after)) and not could_not_start(before):
        raise Unavailable(obstacle)


def exit_code(code: Code, replay: Replay) -> int:
    """Returns the exit code of a script that ran to its end, and 0 for any other replay."""
    return (
        int(replay.outcome.output["exit_code"])
        if code.is_scripts and replay.ok and replay.outcome.output
        else 0
    )


def refused(change: Change, found: Findings) -> bool:
    """Whether the change's tree is barred from coming back."""
    if change["state"] == "rejected":
        return change["evidence_key"] == found.key
    return change["state"] in ("reverted", "rolled_back")


def is_outdated(scenario: Scenario, before: float) -> bool:
    return scenario["at"] < before and _reads_a_service(scenario)


def _reads_a_service(scenario: Scenario) -> bool:
    return any(call["capability"] in ("http", "call") for call in scenario["calls"])


def timed_out(replay: Replay) -> bool:
    return replay.outcome.failure is not None and replay.outcome.failure.type == "Timeout"
