"""Reproduces a skill's failures, and states what happened against what should have."""

from __future__ import annotations

from dataclasses import dataclass, field
from typing import Any

from jingu.judge.judge import UNKNOWN, Judge
from jingu.platform.values import clip, count, fingerprint, show
from jingu.sandbox.compare import same
from jingu.skills.code import Code
from jingu.skills.library import Library
from jingu.skills.records import Case, Run, Scene, Skill
from jingu.skills.replay import Fresh, Replay, Result, as_recorded, result_of, wanted

REPEATED = 2
_RECENT_RUNS = 200
_MOST_FAILING_RUNS = 10
_MOST_TIMEOUTS = 3


@dataclass(frozen=True)
class Fault:
    """A failure of the live version that happens again on replay."""

    id: str
    """Of its scene."""
    scene: Scene
    before: Replay
    case: Case | None = None
    run: Run | None = None

    @property
    def trusted(self) -> bool:
        return bool(self.case and self.case["trusted"])

    @property
    def crashed(self) -> bool:
        """It raised, ran out of time or returned the wrong type."""
        return not self.before.ok or bool(self.run and self.run["source"] == "execution")

    def should(self, limit: int = 200) -> str:
        if self.case:
            return f"should give {wanted(self.case, limit)}"
        if not self.before.ok or self.run is None:
            return "should not fail"
        return f"is wrong: {clip(self.run['verdict']['reason'], limit)}"


@dataclass
class Findings:
    """The evidence on a skill's live version."""

    skill: Skill
    live: Code
    trace_id: str
    fresh: Fresh
    cases: list[Case] = field(default_factory=list)
    baseline: dict[str, tuple[Replay, Result]] = field(default_factory=dict)
    faults: list[Fault] = field(default_factory=list)
    troubles: dict[str, str] = field(default_factory=dict)
    """What cannot be mended by a rewrite, under a key that stays the same."""
    weak: bool = False

    @property
    def trusted(self) -> list[Case]:
        return [case for case in self.cases if case["trusted"]]

    @property
    def key(self) -> str:
        """The same for the same state of the evidence."""
        demands = sorted((case["id"], wanted(case, 10_000), case["trusted"]) for case in self.cases)
        failing = sorted(fault.id for fault in self.faults)
        return fingerprint(
            self.skill["version"], self.skill["description"], self.skill["permissions"], demands, failing
        )

    def reflection(self) -> str:
        lines = self.live.text.split("\n")
        said = []
        for fault in self.faults[:3]:
            failure, given = fault.before.outcome.failure, show(fault.scene["input"])
            if failure is None:
                said.append(f"For {given} it gives {fault.before.shown()}, and {fault.should()}.")
                continue
            line = failure.line
            where = (
                f" at line {line} (`{clip(lines[line - 1].strip(), 120)}`)"
                if line and line <= len(lines)
                else ""
            )
            said.append(f"For {given} it fails{where} with {fault.before.shown()}, and {fault.should()}.")
        if len(self.faults) > 3:
            said.append(f"And {count(len(self.faults) - 3, 'more failure')}.")
        return "\n".join(said)


class Reflection:
    def __init__(self, library: Library, judge: Judge) -> None:
        self._library, self._replayer, self._judge = library, library.replayer, judge

    async def failing_runs(self, skill: Skill) -> list[dict[str, Any]]:
        """Outlines of the live version's recent runs that failed through its own fault."""
        recent = await self._library.runs.outline(skill["name"], _RECENT_RUNS)
        bad = await self._library.runs.outline(skill["name"], _RECENT_RUNS, grade="bad")
        # What the owner has marked wrong never stops being recent.
        return [
            row
            for row in bad
            if row["version"] == skill["version"]
            and (row["source"] == "owner" or row["id"] >= recent[-1]["id"])
        ]

    async def reflect(self, skill: Skill, trace_id: str) -> Findings:
        live = Code.of(await self._library.ledger.version(skill))
        found = Findings(skill, live, trace_id, self._replayer.fresh(skill, trace_id))
        live_changes = await self._library.ledger.changes(skill["stack"])
        outdated = {id_ for change in live_changes for id_ in change["evidence"]["outdated_cases"]}
        cases = [
            case for case in await self._library.cases.active(skill["name"]) if case["id"] not in outdated
        ]
        await self._try_cases(found, _consistent(found, cases))
        rows = await self.failing_runs(skill)
        covered = {
            case["id"] for case in cases if found.baseline.get(case["id"], (None, ""))[1] != "unproven"
        }
        open_rows = [row for row in rows if row["scene_id"] not in covered]
        await self._try_runs(found, await self._library.runs.load(skill, open_rows, _MOST_FAILING_RUNS))
        scenes = {fault.id for fault in found.faults}
        counted = [row for row in rows if row["scene_id"] in scenes]
        found.weak = (
            any(fault.trusted for fault in found.faults)
            or len(counted) >= REPEATED
            or any(row["source"] == "owner" for row in counted)
        )
        found.faults.sort(key=lambda fault: not fault.trusted)
        return found

    async def grade(self, found: Findings, case: Case, replay: Replay) -> Result:
        """Whether a replay passes a case. The judge decides what plain comparison cannot."""
        result, skill, output = result_of(case, replay), found.skill, replay.outcome.output
        if not replay.ok or result == "passed" or "raises" in case or not self._judge.available(skill):
            return result
        if "expected" in case:
            if not replay.asked_model:
                return result
            better = await self._judge.prefers(skill, case, case["expected"], output, "", found.trace_id)
            return "unproven" if better is None else "failed" if better == "old" else "passed"
        if result == "failed":
            return result
        opinion = await self._judge.meets(skill, case, output, case["criteria"], found.trace_id)
        if opinion["score"] != 1:
            return "unproven" if opinion["score"] == UNKNOWN else "failed"
        if replay.asked_model and "unwanted" in case:
            better = await self._judge.prefers(
                skill, case, case["unwanted"], output, case["criteria"], found.trace_id
            )
            return "unproven" if better is None else "passed" if better == "new" else "failed"
        return "passed"

    async def _try_cases(self, found: Findings, cases: list[Case]) -> None:
        timeouts = 0
        for case in cases:
            # A version that hangs on many cases need not be waited out on each of them.
            limit = 0.25 if timeouts >= _MOST_TIMEOUTS else None
            replay = await self._replayer.run(
                found.skill, found.live, case, fresh=found.fresh, timeout_s=limit
            )
            result, failure = await self.grade(found, case, replay), replay.outcome.failure
            if failure and failure.type == "Timeout":
                timeouts += 1
            elif failure and (failure.cause == "environment" or failure.type == "InvalidInput"):
                result = "passed" if result == "passed" else "unproven"
            elif result == "failed":
                again = await self._replayer.run(found.skill, found.live, case, fresh=found.fresh)
                if not again.agrees_with(replay):
                    _note_flaky(found, case, replay, again)
                    continue
            found.cases.append(case)
            found.baseline[case["id"]] = replay, result
            if result == "failed":
                found.faults.append(Fault(case["id"], case, replay, case=case))

    async def _try_runs(self, found: Findings, runs: list[Run]) -> None:
        for run in runs:
            replay = await self._replayer.run(found.skill, found.live, run)
            if replay.unproven or not replay.agrees_with(as_recorded(run)):
                _note_flaky(found, run, as_recorded(run), replay)
                continue
            found.faults.append(Fault(run["scene_id"], run, replay, run=run))
            if (failure := replay.outcome.failure) and failure.type == "Timeout":
                break


def _note_flaky(found: Findings, scene: Scene, first: Replay, second: Replay) -> None:
    found.troubles[f"flaky:{found.skill['version']}"] = (
        f"For {show(scene['input'])} it gave {first.shown()}, then {second.shown()}, and no recording explains it. "
        "A failure that does not repeat is not rewritten for. Look for a run near its time or memory limit, "
        "or for an answer that depends on an object's address."
    )


def _consistent(found: Findings, cases: list[Case]) -> list[Case]:
    """Leaves out cases that ask for different answers to what the skill sees as the same call."""
    properties = found.live.signature["input"].get("properties", {})
    defaults = {name: schema["default"] for name, schema in properties.items() if "default" in schema}
    timeless = not any(word in found.live.text for word in ("time", "date", "random", "uuid"))
    groups: dict[str, list[Case]] = {}
    for case in cases:
        calls = [(c["args"], c.get("value")) for c in case["calls"]] if found.live.signature["ctx"] else []
        when = None if timeless else (case["now"], case["seed"])
        groups.setdefault(fingerprint({**defaults, **case["input"]}, calls, when), []).append(case)
    dropped: set[str] = set()
    for group in groups.values():
        firm = [case for case in group if case["trusted"] and "criteria" not in case]
        if other := next((case for case in firm if not _alike(case, firm[0])), None):
            dropped |= {case["id"] for case in group}
            found.troubles[f"contradiction:{firm[0]['id']}:{other['id']}"] = (
                f"Cases {firm[0]['id'][:8]} and {other['id'][:8]} contradict each other: for {show(other['input'])} "
                f"one wants {wanted(firm[0])} and the other {wanted(other)}. Both are ignored until you retire one."
            )
        elif firm:
            dropped |= {case["id"] for case in group if not case["trusted"]}
    return [case for case in cases if case["id"] not in dropped]


def _alike(one: Case, other: Case) -> bool:
    return one.get("raises") == other.get("raises") and same(one.get("expected"), other.get("expected"))
