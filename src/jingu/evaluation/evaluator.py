"""Runs code on cases. Model calls are real and stored; every other outside call is replayed."""

from __future__ import annotations

import asyncio
from collections.abc import Awaitable, Callable, Sequence
from dataclasses import dataclass, field
from itertools import product
from typing import Any, NamedTuple, TypeVar

from jingu.evaluation.answers import Answers, Budget, NoAnswer, total_cost
from jingu.evaluation.model_calls import ModelCalls
from jingu.judge.judge import UNKNOWN, Judge
from jingu.platform.base import Platform
from jingu.platform.context import CallContext
from jingu.platform.errors import Invalid, Misconfigured
from jingu.platform.models import Models, NoModel, estimate_tokens
from jingu.platform.values import clip, dumps, fingerprint, show
from jingu.skills.execution.replay import Replay, result_of
from jingu.skills.library import Library
from jingu.skills.outside_calls.llm import SkillModels
from jingu.skills.records import Case, Skill
from jingu.skills.sources.code import Code

T = TypeVar("T")
R = TypeVar("R")
Progress = Callable[[int, int], None]
"""Is told how many cases are done, and how many there are."""
_GUESSED_REPLY, _JUDGE_PROMPT, _JUDGE_REPLY, _IMAGE = 200, 600, 60, 1000  # tokens, for estimates


@dataclass(frozen=True)
class CaseResult:
    case: str
    passed: bool | None
    """None if it could not be told: a model was down, a cap was reached, or a read was never recorded."""
    output: Any = None
    error: str = ""
    """What the run raised, or why it could not be told."""
    cost: float | None = 0.0
    """What the skill's answer cost when it was made, without the judge. None if a price is unknown."""
    model_calls: int = 0
    """Those made now, the judge's included."""
    models: dict[str, str] = field(default_factory=dict)
    """The `provider:model` behind each tier or model that the skill asked for."""
    line: int | None = None
    file: str = ""
    """Where the run raised. `file` is empty for the main file."""


class Estimate(NamedTuple):
    """A guess: a skill's later calls depend on answers that are not known yet."""

    calls: int = 0
    """The model calls that would be made."""
    cached: int = 0
    """The calls whose answers are stored."""
    dollars: float | None = 0.0
    """None if a price is unknown."""


def add_estimates(parts: Sequence[Estimate]) -> Estimate:
    return Estimate(
        sum(p.calls for p in parts), sum(p.cached for p in parts), total_cost(p.dollars for p in parts)
    )


def may_use_models(skill: Skill) -> bool:
    return skill["kind"] not in ("code", "playbook") or bool(skill["permissions"].get("llm"))


class Evaluator:
    def __init__(self, platform: Platform, library: Library, models: Models, judge: Judge) -> None:
        self._platform, self._replayer, self._models, self._judge = platform, library.replayer, models, judge
        self._skill_models = SkillModels(platform, models)
        self._turns: dict[str, asyncio.Lock] = {}

    async def score(
        self,
        context: CallContext,
        skill: Skill,
        code: Code,
        cases: Sequence[Case],
        *,
        model: str = "",
        budget: Budget | None = None,
        progress: Progress | None = None,
    ) -> list[CaseResult]:
        """Returns a result for each case, in order. Spend is counted under the context's purpose.

        `model` is a tier or a `provider:model` for every call. A fallback never answers in a model's place.
        Scorings of one skill take turns, so that a model's server can reuse the start of the prompt.
        """
        context = context.for_skill(skill["name"], private=skill["private"])
        self.check_model(model, private=context.private)
        answers, done = Answers(self._platform, skill["name"], budget or Budget()), 0

        async def score_case(case: Case) -> CaseResult:
            nonlocal done
            result = await self._score_case(skill, code, case, self._calls(context, answers, model))
            done += 1
            if progress:
                progress(done, len(cases))
            return result

        # More would only queue for the model, while the clock of each waiting run goes on.
        at_once = self._models.calls_at_once(model or "cheap", private=context.private)
        async with self._turns.setdefault(skill["name"], asyncio.Lock()):
            return await _map(score_case, cases, at_once)

    async def check(self, skill: Skill, code: Code, case: Case) -> CaseResult:
        """Scores a case for free: a model's answer comes from the case's recording or from an earlier `score`."""
        context = CallContext("owner", "evaluation", private=skill["private"], skill=skill["name"])
        calls = self._calls(context, Answers(self._platform, skill["name"], Budget(free=True)), "")
        recorded = not code.is_prompt and any(call["capability"] == "llm" for call in case["calls"])
        return await self._score_case(skill, code, case, calls, recorded=recorded)

    async def estimate(self, skill: Skill, code: Code, cases: Sequence[Case], model: str = "") -> Estimate:
        """Returns what `score` would spend. It calls no model."""
        return await self.estimate_all(skill, [code], cases, model)

    async def estimate_all(
        self, skill: Skill, codes: Sequence[Code], cases: Sequence[Case], model: str, *, fresh: bool = False
    ) -> Estimate:
        """Estimates several versions. A request that they share counts once."""
        context = CallContext("owner", "evaluation", private=skill["private"], skill=skill["name"])
        self.check_model(model, private=context.private)
        answers = Answers(self._platform, skill["name"], Budget(), fresh=fresh)
        parts: dict[str, Estimate] = {}
        for code, case in product(codes, cases):
            if may_use_models(skill) or "criteria" in case:
                parts |= await self._estimate_case(
                    skill, code, case, self._calls(context, answers, model, dry=True)
                )
        return add_estimates(list(parts.values()))

    def check_model(self, model: str, *, private: bool) -> None:
        """Raises `Invalid` unless `model` is '', a tier, or a model that is set up and may see the data."""
        try:
            remote = ":" in model and not self._models.is_local(model)
        except Misconfigured as error:
            raise Invalid(str(error)) from error
        if remote and private:
            raise Invalid(f"Private data goes only to a local model, which {model} is not.")
        if ":" not in model and model not in ("", "cheap", "strong"):
            raise Invalid(f"`model` is cheap, strong or provider:name, not {show(model, 80)}.")

    def _calls(self, context: CallContext, answers: Answers, model: str, *, dry: bool = False) -> ModelCalls:
        return ModelCalls(self._platform, self._models, self._skill_models, answers, context, model, dry)

    async def _score_case(
        self, skill: Skill, code: Code, case: Case, calls: ModelCalls, *, recorded: bool = False
    ) -> CaseResult:
        replay = await self._replayer.run(skill, code, case, ask_model=None if recorded else calls.answer)
        passed, error = grade(case, replay)
        if calls.problem:
            passed, error = None, calls.problem
        elif passed is None and not error:
            try:
                passed, error = await self._ask_judge(skill, case, replay.outcome.output, calls)
            except NoAnswer as problem:
                error = str(problem)
        output = self._platform.mask(replay.outcome.output)
        error = self._platform.mask(error)
        failure = replay.outcome.failure
        line, file = (failure.line, failure.file) if failure else (None, "")
        return CaseResult(
            case["id"], passed, output, error, calls.cost, calls.made, calls.resolved, line, file
        )

    async def _ask_judge(
        self, skill: Skill, case: Case, output: Any, calls: ModelCalls
    ) -> tuple[bool | None, str]:
        async def ask() -> tuple[Any, None]:
            return await self._judge.meets(calls.context, skill, case, output, case["criteria"]), None

        answer, made = await calls.answers.get(self._verdict_key(skill, case, output), "judge", ask)
        calls.made += made
        opinion = answer["value"]
        return (None, opinion["reason"]) if opinion["score"] == UNKNOWN else (opinion["score"] == 1, "")

    def _verdict_key(self, skill: Skill, case: Case, output: Any) -> str:
        judges = self._models.describe()["cheap"][:1]
        return fingerprint(judges, skill["description"], case["id"], case["criteria"], output)

    async def _estimate_case(
        self, skill: Skill, code: Code, case: Case, calls: ModelCalls
    ) -> dict[str, Estimate]:
        """Returns an estimate for each request of a case, by the request's key."""
        replay = await self._replayer.run(skill, code, case, ask_model=calls.answer)
        parts, private, output = (
            dict.fromkeys(calls.used, Estimate(cached=1)),
            skill["private"],
            replay.outcome.output,
        )
        if calls.missing:
            key, model, args = calls.missing
            recorded = [call.get("value") for call in case["calls"] if call["capability"] == "llm"]
            replies = recorded or ([case["expected"]] if "expected" in case else [])
            reply = max((estimate_tokens(dumps(reply)) for reply in replies), default=_GUESSED_REPLY)
            times = max(1, len(recorded) - len(calls.used))
            parts[key] = await self.price(model, times, _request_tokens(args), reply, private=private)
        if "criteria" in case and (calls.missing or grade(case, replay) == (None, "")):
            key = self._verdict_key(skill, case, calls.missing or output)
            sent = _JUDGE_PROMPT + estimate_tokens(dumps([case["input"], case["criteria"], output]))
            judging = await self.price("cheap", 1, sent, _JUDGE_REPLY, private=private)
            parts[key] = Estimate(cached=1) if await calls.answers.find(key) else judging
        return parts

    async def price(self, model: str, calls: int, sent: int, received: int, *, private: bool) -> Estimate:
        """Estimates some calls, each with so many tokens sent and received. With no model, none is made."""
        try:
            return Estimate(
                calls, 0, await self._models.price(model, calls * sent, calls * received, private)
            )
        except NoModel:
            return Estimate()


def grade(case: Case, replay: Replay) -> tuple[bool | None, str]:
    """Compares a replay with the case's label, by code. None with no error leaves it to the judge."""
    failure, result = replay.outcome.failure, result_of(case, replay)
    if replay.unproven:
        return None, replay.unproven
    error = clip(f"{failure.type}: {failure.message}", 1000) if failure else ""
    if result == "failed" and failure and (failure.cause, failure.type) == ("environment", "Timeout"):
        return None, error
    return None if result == "unproven" else result == "passed", error


def _request_tokens(args: dict[str, Any]) -> int:
    pictures = sum(image.get("pages", 1) for image in args.get("images", ()))
    return estimate_tokens(dumps({**args, "images": []})) + _IMAGE * pictures


async def _map(work: Callable[[T], Awaitable[R]], items: Sequence[T], at_once: int) -> list[R]:
    """Returns what `work` gives for each item, in order. If one raises, the rest are cancelled."""
    slots = asyncio.Semaphore(at_once)

    async def limited(item: T) -> R:
        async with slots:
            return await work(item)

    tasks = [asyncio.create_task(limited(item)) for item in items]
    try:
        return await asyncio.gather(*tasks)
    finally:
        for task in tasks:
            task.cancel()
