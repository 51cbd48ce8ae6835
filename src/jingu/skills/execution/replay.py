"""Runs a version on a scenario with no side effect: reads come from the recording, writes are only noted."""

from __future__ import annotations

from collections import Counter
from collections.abc import Awaitable, Callable, Mapping
from dataclasses import dataclass, field
from typing import Any, Literal, TypedDict

from jingu.platform.base import Platform
from jingu.platform.context import CallContext
from jingu.platform.security.masking import MASKED
from jingu.platform.store import Collection, Range
from jingu.platform.values import clip, dumps, fingerprint, printable, show
from jingu.sandbox.compare import raised, same
from jingu.sandbox.signature import mismatch
from jingu.sandbox.types import Answer, Failure, Outcome
from jingu.skills.execution.runner import UNRUNNABLE, Runner
from jingu.skills.files.run_files import brief, files_in
from jingu.skills.outside_calls import storage
from jingu.skills.outside_calls.calls import (
    CallFailed,
    as_answer,
    is_write,
    matches,
    missing_grant,
    outside_trouble,
    standard_args,
)
from jingu.skills.outside_calls.capabilities import Capabilities, Session
from jingu.skills.records import Call, Case, Run, Scenario, Skill
from jingu.skills.sources.code import Code, input_schema

Result = Literal["passed", "failed", "unproven"]
MAX_FRESH_CALLS = 40
AskModel = Callable[[dict[str, Any], int], Awaitable[Any]]
"""Answers an `llm` call in the recording's place, or gives None. It takes the arguments, and how many
times the run has made this very call before."""


@dataclass
class Replay:
    outcome: Outcome = field(default_factory=Outcome)
    calls: list[Call] = field(default_factory=list)
    unproven: str = ""
    """Why this replay shows nothing either way, such as a read that was never recorded."""
    lacks: str = ""
    """The permission that it would have needed."""
    asked_model: bool = False
    """A changed `ctx.llm` call was made for real, so the output may differ by chance."""

    @property
    def writes(self) -> str:
        return fingerprint([(call["capability"], call["args"]) for call in self.calls if call.get("write")])

    @property
    def ok(self) -> bool:
        return self.outcome.failure is None

    def shown(self, limit: int = 200) -> str:
        if self.unproven:
            return f"no answer: {self.unproven}"
        if failure := self.outcome.failure:
            return clip(printable(f"{failure.type}: {failure.message}"), limit)
        return show(self.outcome.output, limit)

    def agrees_with(self, other: Replay) -> bool:
        mine, theirs = self.outcome.failure, other.outcome.failure
        if mine or theirs:
            return bool(mine and theirs and mine.type == theirs.type)
        return same(self.outcome.output, other.outcome.output)


def as_recorded(run: Run) -> Replay:
    """Returns what a stored run did, in the form of a replay."""
    error = run.get("error")
    failure = Failure(**error) if error else None
    return Replay(Outcome(run.get("output"), failure), run["calls"])


def result_of(case: Case, replay: Replay) -> Result:
    """Checks a replay against a case, with no model. Criteria stay unproven unless plainly missed."""
    failure = replay.outcome.failure
    if replay.unproven:
        return "unproven"
    if "raises" in case:
        return "passed" if failure and raised(failure, case["raises"]) else "failed"
    if failure:
        return "failed"
    if "expected" in case:
        return "passed" if same(replay.outcome.output, case["expected"]) else "failed"
    return "failed" if "unwanted" in case and same(replay.outcome.output, case["unwanted"]) else "unproven"


def brief_answer(replay: Replay, limit: int = 200) -> str:
    """Returns what a replay gave as one line, with each file as its name and size."""
    return brief(replay.outcome.output, limit) if replay.ok and not replay.unproven else replay.shown(limit)


def wanted(case: Case, limit: int = 200) -> str:
    if "expected" in case:
        return show(case["expected"], limit)
    return (
        f"the error {case['raises']}"
        if "raises" in case
        else f"an answer that meets {show(case['criteria'], limit)}"
    )


class RecordedCalls:
    """Answers one replay's calls."""

    def __init__(
        self,
        skill: Skill,
        scenario: Scenario,
        max_calls: int,
        live_reads: LiveReads | None = None,
        ask_model: AskModel | None = None,
    ) -> None:
        self._ask_model = ask_model
        self._asked: Counter[str] = Counter()
        self._skill, self._unplayed = skill, list(scenario["calls"])
        self._max_calls, self._live_reads = max_calls, live_reads
        self._written: dict[tuple[str, str], tuple[bool, Any]] = {}
        self.replay = Replay()

    async def serve(self, capability: str, args: dict[str, Any]) -> Answer:
        if len(self.replay.calls) >= self._max_calls:
            return Answer(failure=Failure("skill", "TooManyCalls", "Too many outside calls."), fatal=True)
        call: Call | None
        try:
            args = standard_args(capability, args)
            call = await self._answer(capability, args)
        except CallFailed as failed:
            call = {"capability": capability, "args": args, "error": failed.error}
        if call is None:
            self.replay.unproven = f"ctx.{capability} {show(args.get('url', args), 120)} was never recorded"
            return Answer(failure=Failure("environment", "Unproven", self.replay.unproven), fatal=True)
        self.replay.calls.append({**call, "args": {"headers": {}, **args} if capability == "http" else args})
        return as_answer(call)

    async def _answer(self, capability: str, args: dict[str, Any]) -> Call | None:
        recorded = next((call for call in self._unplayed if matches(call, capability, args)), None)
        if recorded:
            self._unplayed.remove(recorded)
        lacking = missing_grant(self._skill["permissions"], capability, args)
        if lacking and self._skill["kind"] != "prompt" and not (recorded and "error" in recorded):
            self.replay.lacks = lacking.what
            raise CallFailed(
                "environment", "PermissionError", f"The skill lacks {lacking.what} in its permissions."
            )
        if capability == "llm" and self._ask_model:
            self._asked[key := fingerprint(args)] += 1
            value = await self._ask_model(args, self._asked[key] - 1)
            return None if value is None else {"capability": capability, "args": args, "value": value}
        slot = (capability, args.get("key", args.get("path", "")))
        if is_write(capability, args):
            if "op" in args:
                self._written[slot] = (args["op"] != "delete", args.get("value", args.get("text")))
            return recorded or self._pretend(capability, args)
        if slot in self._written and args["op"] not in ("keys", "list"):
            value = storage.read(args["op"], slot[1], *self._written[slot])
            return {"capability": capability, "args": args, "value": value}
        if recorded or self._live_reads is None:
            return recorded
        call = await self._live_reads.call(capability, args)
        self.replay.asked_model |= call is not None and capability == "llm"
        return call

    def _pretend(self, capability: str, args: dict[str, Any]) -> Call:
        """Returns the answer to a write that differs from every recorded one."""
        if capability != "http":
            return {"capability": capability, "args": args, "value": None, "write": True}
        for call in self._unplayed:
            if all(call["args"].get(name) == args[name] for name in ("method", "url")):
                self._unplayed.remove(call)
                return call
        empty = {"status": 200, "headers": {}, "text": "{}", "url": args["url"]}
        return {"capability": capability, "args": args, "value": empty, "write": True}


class StoredAnswer(TypedDict):
    id: str
    at: float
    call: Call


REPLAY_ANSWERS = Collection[StoredAnswer]("replay_answers", ("at",), (("at",),))


class LiveReads:
    """The reads that testing may make for real: changed prompts, and GETs if the owner allows them.

    Each is made once, so that old and new versions get the same answer. A model's answers are
    stored, so that testing the same version again costs nothing and cannot fail by chance.
    """

    def __init__(
        self, platform: Platform, capabilities: Capabilities, context: CallContext, skill: Skill
    ) -> None:
        self._platform, self._capabilities = platform, capabilities
        self._session = Session((skill,), context.for_skill(skill["name"], private=skill["private"]))
        self._allowed = ("llm", "http") if skill["permissions"].get("gate_gets") else ("llm",)
        self._made: dict[str, Call] = {}

    async def call(self, capability: str, args: dict[str, Any]) -> Call | None:
        if capability not in self._allowed:
            return None
        store, key = self._platform.store, fingerprint(self._session.chain[0]["name"], capability, args)
        if stored := await store.get(REPLAY_ANSWERS, key):
            return stored["call"]
        if key not in self._made and len(self._made) < MAX_FRESH_CALLS:
            made = self._made[key] = await self._capabilities.perform(self._session, capability, args)
            if capability == "llm" and "value" in made:
                await store.insert(
                    REPLAY_ANSWERS, StoredAnswer(id=key, at=self._platform.clock.now(), call=made)
                )
        call = self._made.get(key)
        return None if call is None or "error" in call or outside_trouble([call]) else call


class Replayer:
    def __init__(self, platform: Platform, runner: Runner, capabilities: Capabilities) -> None:
        self._platform, self._limits = platform, platform.limits
        self._runner, self._capabilities = runner, capabilities

    async def prune(self, before: float) -> None:
        """Deletes the model answers that were stored for replays before a moment."""
        await self._platform.store.delete(REPLAY_ANSWERS, {"at": Range(lt=before)})

    def live_reads(self, context: CallContext, skill: Skill) -> LiveReads:
        return LiveReads(self._platform, self._capabilities, context, skill)

    def tape(self, skill: Skill, scenario: Scenario) -> RecordedCalls:
        return RecordedCalls(skill, scenario, self._limits.calls)

    async def run(
        self,
        skill: Skill,
        code: Code,
        scenario: Scenario,
        *,
        live_reads: LiveReads | None = None,
        timeout_s: float | None = None,
        ask_model: AskModel | None = None,
    ) -> Replay:
        if MASKED in dumps(scenario["input"]):
            why = "its input held a secret, which is not stored"
            return Replay(Outcome(failure=Failure("environment", "Unproven", why)), unproven=why)
        if problem := mismatch(input_schema(code.signature, scenario["input"]), scenario["input"]):
            return Replay(Outcome(failure=Failure("caller", "InvalidInput", problem)))
        replay = await self._play(skill, code, scenario, live_reads, timeout_s, ask_model)
        if (code.folder["runtime"] == "full" or code.is_scripts) and _surprises(replay, scenario):
            # Libraries have clocks and randomness that a replay cannot pin down.
            again = await self._play(skill, code, scenario, live_reads, timeout_s, ask_model)
            if not replay.agrees_with(again):
                what = "file" if any(files_in(replay.outcome.output)) else "answer"
                replay.unproven = f"its {what} differs on every run, so it cannot be compared"
        return replay

    async def _play(
        self,
        skill: Skill,
        code: Code,
        scenario: Scenario,
        live_reads: LiveReads | None,
        timeout_s: float | None,
        ask_model: AskModel | None,
    ) -> Replay:
        tape = RecordedCalls(skill, scenario, self._limits.calls, live_reads, ask_model)
        outcome = tape.replay.outcome = await self._runner.run(
            [skill],
            code,
            scenario["input"],
            now=moment(scenario),
            seed=scenario["seed"] or 0,
            timeout_s=timeout_s,
            serve=tape.serve,
            background=True,
        )
        if (failure := outcome.failure) and failure.cause == "environment" and failure.type in UNRUNNABLE:
            tape.replay.unproven = failure.message
        return tape.replay


def _surprises(replay: Replay, scenario: Mapping[str, Any]) -> bool:
    """Returns whether the replay gave an output other than the one that the case or run has."""
    known = next((name for name in ("expected", "output") if name in scenario), None)
    return bool(
        known and replay.ok and not replay.unproven and not same(replay.outcome.output, scenario[known])
    )


def moment(scenario: Scenario) -> float:
    """Returns the time that the clock shows in a replay."""
    return scenario["at"] if scenario["now"] is None else scenario["now"]


def scenario_of(source: Scenario) -> Scenario:
    """Returns only the scenario of a run or case."""
    return Scenario(
        input=source["input"], calls=source["calls"], now=source["now"], seed=source["seed"], at=source["at"]
    )
