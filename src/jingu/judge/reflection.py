"""Reproduces a skill's failures, and states what happened against what should have."""

from __future__ import annotations

from dataclasses import dataclass, field
from functools import cached_property, partial
from typing import Any

from jingu.judge.blame import code_spoiled, model_was_right
from jingu.judge.budget import CASES_S, Budget
from jingu.judge.judge import UNKNOWN, Judge
from jingu.judge.parts import is_script_run, live_changes, same_as_live
from jingu.judge.split import input_key, is_held_back
from jingu.platform.context import CallContext
from jingu.platform.store.blobs import Blobs
from jingu.platform.values import clip, count, fingerprint
from jingu.sandbox.compare import same
from jingu.sandbox.source import tidy
from jingu.sandbox.types import Failure
from jingu.skills.execution.replay import (
    LiveReads,
    Replay,
    Result,
    as_recorded,
    brief_answer,
    result_of,
    wanted,
)
from jingu.skills.execution.runner import UNRUNNABLE
from jingu.skills.files.run_files import brief
from jingu.skills.library import Library
from jingu.skills.records import Call, Case, Folder, Run, Scenario, Skill
from jingu.skills.sources.code import Code
from jingu.skills.sources.folders import read_sources

REPEATED = 2
_RECENT_RUNS = 200
_MOST_FAILING_RUNS = 10
_MOST_TIMEOUTS = 3


@dataclass(frozen=True)
class Fault:
    """A failure of the live version that happens again on replay."""

    id: str
    """The id of its scenario."""
    scenario: Scenario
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
        return f"is wrong: {clip(self.run['verdict']['reason'].removesuffix('.'), limit)}"


@dataclass
class Findings:
    """The evidence on a skill's live version."""

    skill: Skill
    live: Code
    trace_id: str
    live_reads: LiveReads
    versions: set[int]
    """The versions that have this code. A playbook's text may differ between them."""
    sources: dict[str, str]
    """The text files of the live folder by path, the main one included."""
    cases: list[Case] = field(default_factory=list)
    baseline: dict[str, tuple[Replay, Result]] = field(default_factory=dict)
    faults: list[Fault] = field(default_factory=list)
    unfixable: dict[str, str] = field(default_factory=dict)
    """What cannot be mended by a rewrite, under a key that stays the same."""
    weak: bool = False
    obstacle: str = ""
    """Why some evidence could not be replayed just now, such as a failed install."""
    has_prompts: bool = False
    """A model's wrong answers are then left to the prompt improver, and the split into held-back cases binds."""
    held_back: list[Case] = field(default_factory=list)
    """With `has_prompts`: the cases that no proposer may see."""
    model_errors: set[str] = field(default_factory=set)
    """With `has_prompts`: the cases on which a model's answer was wrong. They are no faults of the code."""

    def is_held_back(self, scenario: Scenario) -> bool:
        """Returns whether it has the input of a held-back case."""
        return bool(self.held_back) and input_key(scenario) in self._held_back_keys

    @cached_property
    def _held_back_keys(self) -> set[str]:
        return {input_key(case) for case in self.held_back}

    @property
    def trusted(self) -> list[Case]:
        return [case for case in self.cases if case["trusted"]]

    @property
    def key(self) -> str:
        """Returns a hash of the evidence, which tells whether anything has changed since the last attempt."""
        demands = sorted((case["id"], wanted(case, 10_000), case["trusted"]) for case in self.cases)
        failing = sorted(fault.id for fault in self.faults)
        skill, answers = self.skill, self.skill.get("clarifications", [])
        return fingerprint(
            min(self.versions), skill["description"], skill["permissions"], demands, failing, *answers
        )

    @property
    def owner_key(self) -> str:
        """The same until the owner says something new about the skill."""
        skill = self.skill
        named = [f for f in self.faults if f.trusted or (f.run and f.run["source"] == "owner")]
        said = sorted(fault.id + fault.should() for fault in named)
        answered = len(self.trusted) if skill["proposal"] else 0
        return fingerprint(
            min(self.versions), skill["description"], said, answered, skill.get("clarifications")
        )

    def reflection(self) -> str:
        """Says what the first failures give, against what they should."""
        said = []
        for fault in self.faults[:3]:
            failure, given = fault.before.outcome.failure, brief(fault.scenario["input"])
            if failure is None:
                said.append(f"For {given} it gives {brief_answer(fault.before)}, and {fault.should()}.")
                continue
            where = self._where(failure)
            said.append(
                f"For {given} it fails{where} with {brief_answer(fault.before)}, and {fault.should()}."
            )
        if len(self.faults) > 3:
            said.append(f"And {count(len(self.faults) - 3, 'more failure')}.")
        return "\n".join(said)

    def _where(self, failure: Failure) -> str:
        path = failure.file or self.live.folder["main"]
        lines = self.sources.get(path, "").split("\n")
        if not failure.line or failure.line > len(lines):
            return ""
        of = f" of {path}" if self.live.folder["files"] else ""
        return f" at line {failure.line}{of} (`{clip(lines[failure.line - 1].strip(), 120)}`)"

    @property
    def context(self) -> CallContext:
        """The context of the model calls that a repair makes."""
        skill = self.skill
        return CallContext(
            "jingu", "repair", private=skill["private"], trace_id=self.trace_id, skill=skill["name"]
        )


async def sources_of(blobs: Blobs, text: str, folder: Folder) -> dict[str, str]:
    """Returns the text files of a version or candidate by path, the main one included, with LF line endings."""
    sources = {folder["main"]: text, **await read_sources(blobs, folder)}
    return {path: tidy(source) for path, source in sources.items()}


def is_models_answer(found: Findings, replay: Replay) -> bool:
    """Returns whether code with prompts ran to its end on what a model told it."""
    return found.has_prompts and replay.ok and _asks_model(replay.calls)


def _asks_model(calls: list[Call]) -> bool:
    return any(call["capability"] == "llm" for call in calls)


def could_not_start(replay: Replay) -> str:
    """Returns why the machine could not run the code at all, as after a failed install, or ''."""
    failure = replay.outcome.failure
    blocked = failure and failure.cause == "environment" and failure.type in ("InstallFailed", "NoWalls")
    return replay.unproven if blocked else ""


async def runnable_cases(library: Library, skill: Skill) -> list[Case]:
    """Returns the active cases, oldest first. Of a playbook's, only those that run a script."""
    cases = await library.cases.active(skill["name"])
    return [case for case in cases if skill["kind"] == "code" or is_script_run(skill, case)]


class Reflection:
    def __init__(self, blobs: Blobs, library: Library, judge: Judge) -> None:
        self._blobs = blobs
        self._library, self._replayer, self._judge = library, library.replayer, judge

    async def failing_runs(self, skill: Skill) -> list[dict[str, Any]]:
        """Returns outlines of the live version's recent runs that failed through its own fault."""
        recent = await self._library.runs.outline(skill["name"], _RECENT_RUNS)
        bad = await self._library.runs.outline(skill["name"], _RECENT_RUNS, grade="bad")
        versions = await same_as_live(self._library.ledger, skill, code=True) if bad else set()
        # What the owner has marked wrong never stops being recent.
        return [
            row
            for row in bad
            if row["version"] in versions and (row["source"] == "owner" or row["id"] >= recent[-1]["id"])
        ]

    async def reflect(self, skill: Skill, trace_id: str, *, has_prompts: bool = False) -> Findings:
        """With `has_prompts`, the skill's own model is asked only if the recordings show a fault in the code."""
        if not has_prompts:
            return await self._reflect(skill, trace_id, has_prompts=False, live=True)
        found = await self._reflect(skill, trace_id, has_prompts=True, live=False)
        return await self._reflect(skill, trace_id, has_prompts=True, live=True) if found.faults else found

    async def _reflect(self, skill: Skill, trace_id: str, *, has_prompts: bool, live: bool) -> Findings:
        ledger = self._library.ledger
        code = Code.of(await ledger.version(skill))
        found = Findings(
            skill,
            code,
            trace_id,
            self._replayer.live_reads(
                CallContext("jingu", "repair", private=skill["private"], trace_id=trace_id), skill
            ),
            await same_as_live(ledger, skill, code=True),
            await sources_of(self._blobs, code.text, code.folder),
            has_prompts=has_prompts,
        )
        changes = await live_changes(ledger, skill, code=True)
        outdated = {id_ for change in changes for id_ in change["evidence"]["outdated_cases"]}
        cases = [case for case in await runnable_cases(self._library, skill) if case["id"] not in outdated]
        found.held_back = list(filter(is_held_back, cases)) if has_prompts else []
        rows, tried = await self.failing_runs(skill), _consistent(found, cases)
        if not live:
            # A case that records a model's answer shows a fault in the code only if its run crashed,
            # or went wrong on an answer that was right.
            crashed = {
                row["scene_id"] for row in rows if row["status"] == "error" or row["source"] == "execution"
            }
            wrong = {row["scene_id"] for row in rows}
            tried = [
                case
                for case in tried
                if case["id"] in crashed
                or not _asks_model(case["calls"])
                or (case["id"] in wrong and model_was_right(case, case["calls"]))
            ]
        await self._try_cases(found, tried, found.live_reads if live else None)
        covered = {
            case["id"] for case in cases if found.baseline.get(case["id"], (None, ""))[1] != "unproven"
        }
        open_rows = [row for row in rows if row["scene_id"] not in covered]
        # The first failure is kept with the latest ones, since it shows best what changed.
        open_rows = [*open_rows[: _MOST_FAILING_RUNS - 1], *reversed(open_rows)]
        await self._try_runs(found, await self._library.runs.load(skill, open_rows, _MOST_FAILING_RUNS))
        scenarios = {fault.id for fault in found.faults}
        counted = [row for row in rows if row["scene_id"] in scenarios]
        found.weak = (
            any(fault.trusted for fault in found.faults)
            or len(counted) >= REPEATED
            or any(row["source"] == "owner" for row in counted)
        )
        found.faults.sort(key=lambda fault: not fault.trusted)
        return found

    async def grade(self, found: Findings, case: Case, replay: Replay) -> Result:
        """Returns whether a replay passes a case. The judge decides only `criteria`."""
        result, skill, output = result_of(case, replay), found.skill, replay.outcome.output
        if (
            "criteria" not in case
            or result == "failed"
            or replay.unproven
            or not self._judge.available(skill)
        ):
            return result
        opinion = await self._judge.meets(found.context, skill, case, output, case["criteria"])
        if opinion["score"] != 1:
            return "unproven" if opinion["score"] == UNKNOWN else "failed"
        if replay.asked_model and "unwanted" in case:
            better = await self._judge.prefers(
                found.context, skill, case, case["unwanted"], output, case["criteria"]
            )
            return "unproven" if better is None else "passed" if better == "new" else "failed"
        return "passed"

    async def _try_cases(self, found: Findings, cases: list[Case], live_reads: LiveReads | None) -> None:
        budget, timeouts = Budget(CASES_S), 0
        # The newest first: if time runs out, they are the likeliest to fail.
        for case in reversed(cases):
            # A version that hangs on many cases need not be waited out on each of them.
            limit = 0.25 if timeouts >= _MOST_TIMEOUTS else None
            run = partial(self._replayer.run, found.skill, found.live, case, live_reads=live_reads)
            replay = await budget.replay(partial(run, timeout_s=limit))
            found.obstacle = found.obstacle or could_not_start(replay)
            failure = replay.outcome.failure
            models_word = is_models_answer(found, replay) and not (
                result_of(case, replay) == "failed" and code_spoiled(case, replay)
            )
            result = result_of(case, replay) if models_word else await self.grade(found, case, replay)
            if failure and failure.type == "Timeout":
                timeouts += 1
            elif failure and (failure.cause == "environment" or failure.type == "InvalidInput"):
                result = "passed" if result == "passed" else "unproven"
            elif result == "failed" and not models_word:
                again = await run()
                if not again.agrees_with(replay):
                    _note_flaky(found, case, replay, again)
                    continue
            found.cases.append(case)
            found.baseline[case["id"]] = replay, result
            if models_word and result != "passed":
                found.model_errors.add(case["id"])
            elif result == "failed":
                found.faults.append(Fault(case["id"], case, replay, case=case))
        found.cases.reverse()
        found.faults.reverse()

    async def _try_runs(self, found: Findings, runs: list[Run]) -> None:
        for run in runs:
            if run["source"] != "execution" and is_models_answer(found, as_recorded(run)):
                continue
            replay = await self._replayer.run(found.skill, found.live, run)
            failure = replay.outcome.failure
            if replay.unproven and failure and failure.type in UNRUNNABLE:
                found.obstacle = found.obstacle or could_not_start(replay)
                continue
            if replay.unproven and replay.ok:
                found.unfixable[f"incomparable:{found.skill['version']}"] = (
                    f"Its answer to {brief(run['input'])} is marked wrong, but no fix could be checked: "
                    f"{replay.unproven}."
                )
                continue
            if replay.unproven or not replay.agrees_with(as_recorded(run)):
                _note_flaky(found, run, as_recorded(run), replay)
                continue
            found.faults.append(Fault(run["scene_id"], run, replay, run=run))
            if failure and failure.type == "Timeout":
                break


def _note_flaky(found: Findings, scenario: Scenario, first: Replay, second: Replay) -> None:
    found.unfixable[f"flaky:{found.skill['version']}"] = (
        f"For {brief(scenario['input'])} it gave {first.shown()}, then {second.shown()}, and no recording explains it. "
        "A failure that does not repeat is not rewritten for. Look for a run near its time or memory limit, "
        "or for an answer that depends on an object's address."
    )


def _consistent(found: Findings, cases: list[Case]) -> list[Case]:
    """Leaves out cases that ask for different answers to what the skill sees as the same call."""
    properties = found.live.signature["input"].get("properties", {})
    defaults = {name: schema["default"] for name, schema in properties.items() if "default" in schema}
    # A library may read the clock, whatever the skill's own text says.
    plain = found.live.folder["runtime"] == "plain"
    timeless = plain and not any(word in found.live.text for word in ("time", "date", "random", "uuid"))
    reads = found.live.signature["ctx"] or not plain
    groups: dict[str, list[Case]] = {}
    for case in cases:
        calls = [(c["args"], c.get("value")) for c in case["calls"]] if reads else []
        when = None if timeless else (case["now"], case["seed"])
        groups.setdefault(fingerprint({**defaults, **case["input"]}, calls, when), []).append(case)
    dropped: set[str] = set()
    for group in groups.values():
        firm = [case for case in group if case["trusted"] and "criteria" not in case]
        if other := next((case for case in firm if not _alike(case, firm[0])), None):
            dropped |= {case["id"] for case in group}
            found.unfixable[f"contradiction:{firm[0]['id']}:{other['id']}"] = (
                f"Cases {firm[0]['id'][:8]} and {other['id'][:8]} contradict each other: for {brief(other['input'])} "
                f"one wants {wanted(firm[0])} and the other {wanted(other)}. Both are ignored until you retire one."
            )
        elif firm:
            dropped |= {case["id"] for case in group if not case["trusted"]}
    return [case for case in cases if case["id"] not in dropped]


def _alike(one: Case, other: Case) -> bool:
    return one.get("raises") == other.get("raises") and same(one.get("expected"), other.get("expected"))
