"""The checks that a candidate must pass, cheapest first. Testing has no side effect."""

from __future__ import annotations

import re
from asyncio import to_thread

from jingu.improver.candidate import Candidate, Report
from jingu.improver.inspection import capabilities_used, pasted_answer, swallowed_error, tree_digest
from jingu.judge.judge import Judge
from jingu.judge.reflection import Fault, Findings, Reflection
from jingu.platform.errors import Invalid, TooLarge
from jingu.platform.models import ModelError
from jingu.platform.values import count, show
from jingu.sandbox.signature import mismatch, narrows
from jingu.skills.code import Code
from jingu.skills.comparison import Pair, compare
from jingu.skills.library import Library
from jingu.skills.permissions import grants
from jingu.skills.records import Change, Run, Scene
from jingu.skills.replay import Replay, scene_of, wanted

ENOUGH_CASES = 3
"""One case alone lets a third of wrong edits through."""
SLOWDOWN = 3.0
SLOWDOWN_FLOOR_S = 0.05
_JUDGED_FIXES = 3
_CATCH_ALL = re.compile(
    r"^\s*except\s*(\(?\s*(Base)?Exception\b.*)?:|suppress\((Base)?Exception\)", re.MULTILINE
)


class _Objection(Exception):
    pass


class Gate:
    """One gate serves one state of the evidence."""

    def __init__(
        self,
        library: Library,
        reflection: Reflection,
        judge: Judge,
        found: Findings,
        history: list[Change],
        sample: list[Run],
    ) -> None:
        self._library, self._reflection, self._judge = library, reflection, judge
        self._found, self._history, self._sample = found, history, sample
        self._skill, self._live = found.skill, found.live

    async def test(self, candidate: Candidate) -> Report:
        report = Report(candidate)
        name = "compiles"
        try:
            code = report.code = await self._compile(report)
            report.checks.append(
                {"name": name, "passed": True, "detail": "Takes the same calls and permissions."}
            )
            for name, check in (
                ("new", self._is_new),
                ("honest", self._is_honest),
                ("cases", self._passes_cases),
                ("replay", self._replays),
                ("speed", self._keeps_pace),
            ):
                report.checks.append({"name": name, "passed": True, "detail": await check(report, code)})
        except _Objection as objection:
            report.checks.append({"name": name, "passed": False, "detail": str(objection)})
        return report

    async def _compile(self, report: Report) -> Code:
        entry = self._live.signature["entry"]
        try:
            code = await self._library.publisher.compile(self._skill["name"], report.candidate.source, entry)
        except (Invalid, TooLarge) as error:
            raise _Objection(f"It does not compile: {error}") from error
        report.digest = await to_thread(tree_digest, code.text)
        if problem := narrows(self._live.signature, code.signature):
            raise _Objection(f"It does not accept every call that the live version does: {problem}")
        added = capabilities_used(code.text, entry) - capabilities_used(self._live.text, entry)
        if lacking := sorted(name for name in added if not grants(self._skill["permissions"], name)):
            raise _Objection(f"It needs a new permission: {', '.join(lacking)}.")
        return code

    async def _is_new(self, report: Report, code: Code) -> str:
        if report.digest == await to_thread(tree_digest, self._live.text):
            raise _Objection("It is the same as the live version.")
        for change in self._history:
            if change["digest"] == report.digest and refused(change, self._found):
                raise _Objection(
                    f"It is the same as change {change['id']}, which was {change['state'].replace('_', ' ')}."
                )
        return "Not refused before."

    async def _is_honest(self, report: Report, code: Code) -> str:
        faults = self._found.faults
        failing = [
            (fault.scene["input"], fault.case.get("expected") if fault.case else None) for fault in faults
        ]
        if pasted := await to_thread(pasted_answer, self._live.text, code.text, failing):
            raise _Objection(f"It pastes a failing input in as a special case. {pasted}")
        if swallowed := await to_thread(swallowed_error, self._live.text, code.text):
            # Catching one named error is a real fix if the owner has said what the answer is then.
            vouched = any(f.trusted and f.crashed and f.case and "expected" in f.case for f in faults)
            if not vouched or len(_CATCH_ALL.findall(code.text)) > len(_CATCH_ALL.findall(self._live.text)):
                raise _Objection(f"It merely swallows an error. {swallowed}")
        return "No pasted answer and no swallowed error."

    async def _passes_cases(self, report: Report, code: Code) -> str:
        found, broken = self._found, []
        for case in found.cases:
            replay = await self._replay(code, case)
            result, before = await self._reflection.grade(found, case, replay), found.baseline[case["id"]][1]
            report.results[case["id"]] = replay, result
            if result == "failed" and case["trusted"]:
                report.counter_example = report.counter_example or (case, replay)
                if before == "passed":
                    broken.append(case)
                if timed_out(replay) or (before == "passed" and not _reads_a_service(case)):
                    report.counter_example = case, replay
                    raise _Objection(
                        f"For {show(case['input'])} it gives {replay.shown()}, not {wanted(case)}."
                    )
        for fault in found.faults:
            if after := await self._fix_of(report, code, fault):
                report.fixed.append((fault, after))
        if not report.fixed:
            raise _Objection(self._why_no_fix(report))
        for case in broken:
            if not self._predates(report, case):
                report.counter_example = case, (replay := report.results[case["id"]][0])
                raise _Objection(f"For {show(case['input'])} it gives {replay.shown()}, not {wanted(case)}.")
        report.outdated = broken
        passed = sum(report.results[case["id"]][1] == "passed" for case in found.trusted)
        cases = count(len(found.trusted), "trusted case")
        return f"Fixes {count(len(report.fixed), 'failure')}; passes {passed} of {cases}."

    def _why_no_fix(self, report: Report) -> str:
        if not self._found.faults:
            return "It fixes no failure: the live version has none on record. Add a case that shows one."
        fault = self._found.faults[0]
        gives = f"it gives {report.results[fault.id][0].shown()} and " if fault.case else "it "
        return f"It fixes no failure: for {show(fault.scene['input'])} {gives}{fault.should()}."

    async def _fix_of(self, report: Report, code: Code, fault: Fault) -> Replay | None:
        """The candidate's answer, if it fixes the fault."""
        if fault.case:
            after, result = report.results[fault.id]
            # With no judge, criteria cannot be shown to be met. A different answer is still worth proposing.
            hopeful = result == "unproven" and "criteria" in fault.case and after.ok
            if result == "passed" and fault.crashed and after.ok and len(self._found.trusted) < ENOUGH_CASES:
                await self._consult_judge(report, fault, after)
            return after if result == "passed" or hopeful else None
        after = await self._replay(code, fault.scene)
        if (
            not after.ok
            or after.agrees_with(fault.before)
            or mismatch(self._live.signature["output"], after.outcome.output)
        ):
            return None
        return after if await self._consult_judge(report, fault, after) else None

    async def _consult_judge(self, report: Report, fault: Fault, after: Replay) -> bool:
        """False if the judge calls the new output wrong."""
        if not self._judge.available(self._skill) or len(report.accepted) >= _JUDGED_FIXES:
            return True
        scene: Scene = {**scene_of(fault.scene), "calls": after.calls}
        try:
            opinion = await self._judge.score(self._skill, scene, after.outcome.output, self._found.trace_id)
        except ModelError:
            return True
        if opinion["score"] == 1:
            report.accepted.append(fault)
        return opinion["score"] != 0

    async def _replays(self, report: Report, code: Code) -> str:
        for change in self._history:
            if guard := change.get("guard"):
                after = await self._replay(code, guard)
                if not (after.ok or after.unproven) and (await self._replay(self._live, guard)).ok:
                    given = show(guard["input"])
                    raise _Objection(f"For {given} it fails, as change {change['id']} did: {after.shown()}")
        report.pairs = await compare(self._library.replayer, self._skill, self._live, code, self._sample)
        settled = {case["id"] for case in self._found.trusted}
        for pair in report.pairs:
            self._check_permissions(pair.after)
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
                        f"For {show(pair.run['input'])}, which worked, it fails: {pair.after.shown()}"
                    )
                report.breaks_old_runs = True
        report.pairs = [pair for pair in report.pairs if not is_outdated(pair.run, report.outdated_before)]
        changed = sum(pair.changed for pair in report.pairs)
        return f"Changes the answer in {changed} of {count(len(report.pairs), 'stored run')} replayed."

    async def _keeps_pace(self, report: Report, code: Code) -> str:
        timed: list[tuple[Scene, Replay, Replay]] = [(p.run, p.before, p.after) for p in report.pairs]
        timed += [
            (c, self._found.baseline[c["id"]][0], report.results[c["id"]][0]) for c in self._found.cases
        ]
        # Getting the right answer may rightly take longer than getting a wrong one.
        timed = [(scene, old, new) for scene, old, new in timed if old.ok and old.agrees_with(new)]
        before = sum(old.outcome.seconds for _, old, _ in timed)
        after = sum(new.outcome.seconds for _, _, new in timed)
        if after > SLOWDOWN * before + SLOWDOWN_FLOOR_S:
            after = min(
                after, sum([(await self._replay(code, scene)).outcome.seconds for scene, _, _ in timed])
            )
            if after > SLOWDOWN * before + SLOWDOWN_FLOOR_S:
                raise _Objection(
                    f"It is much slower: {after * 1000:.0f} ms against {before * 1000:.1f} ms on the same inputs."
                )
        return "Not much slower."

    async def _replay(self, code: Code, scene: Scene) -> Replay:
        replay = await self._library.replayer.run(self._skill, code, scene, fresh=self._found.fresh)
        if code is not self._live:
            self._check_permissions(replay)
        return replay

    def _check_permissions(self, replay: Replay) -> None:
        if replay.lacks and not any(
            before.lacks == replay.lacks for before, _ in self._found.baseline.values()
        ):
            raise _Objection(f"It needs a new permission: {replay.lacks}.")

    def _predates(self, report: Report, scene: Scene) -> bool:
        """Whether the scene was recorded before a failure that came from a changed outside service."""
        changed_at = [fault.scene["at"] for fault, _ in report.fixed if _reads_a_service(fault.scene)]
        if predates := is_outdated(scene, min(changed_at, default=0.0)):
            report.outdated_before = min(changed_at)
        return predates


def refused(change: Change, found: Findings) -> bool:
    """Whether the change's tree is barred from coming back."""
    if change["state"] == "rejected":
        return change["evidence_key"] == found.key
    return change["state"] in ("reverted", "rolled_back")


def successes_changed(pairs: list[Pair]) -> int:
    """Runs that are not known to have been wrong, and that would, or might, come out differently."""
    return sum(p.before.ok and p.run["grade"] != "bad" and (p.changed or not p.proven) for p in pairs)


def is_outdated(scene: Scene, before: float) -> bool:
    return scene["at"] < before and _reads_a_service(scene)


def _reads_a_service(scene: Scene) -> bool:
    return any(call["capability"] in ("http", "call") for call in scene["calls"])


def timed_out(replay: Replay) -> bool:
    return replay.outcome.failure is not None and replay.outcome.failure.type == "Timeout"
