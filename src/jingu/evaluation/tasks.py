"""Scores a playbook's text on its stored tasks. Each finished attempt is stored, like a model's answer."""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import replace
from functools import partial
from typing import Any

from jingu.evaluation.answers import Answers, Budget, NoAnswer, total_cost
from jingu.evaluation.evaluator import CaseResult, Estimate, Evaluator, add_estimates
from jingu.evaluation.records import TaskCase
from jingu.platform.base import Platform
from jingu.platform.context import CallContext
from jingu.platform.models import Models, estimate_tokens
from jingu.platform.values import fingerprint
from jingu.skills.records import Skill

_AGENT_PROMPT, _AGENT_REPLY = 3000, 200  # tokens, for estimates


class TaskScorer:
    def __init__(self, platform: Platform, models: Models, evaluator: Evaluator) -> None:
        self._platform, self._models, self._evaluator = platform, models, evaluator

    async def score(
        self, context: CallContext, text: str, task: TaskCase, answers: Answers, budget: Budget
    ) -> CaseResult:
        ask = partial(self._attempt, context, text, task)
        try:
            answer, made = await answers.get(self._key(context.skill, text, task), "agent", ask)
        except NoAnswer as problem:
            return CaseResult(task.id, None, error=str(problem))
        done = answer["value"]
        calls = done["calls"] if made else 0
        budget.calls_made += calls - made  # `Answers` counted the whole attempt as one
        return CaseResult(
            task.id, done["passed"], done["output"], done["error"], answer["cost"], calls, done["models"]
        )

    async def estimate(self, skill: Skill, text: str, tasks: Sequence[TaskCase], *, fresh: bool) -> Estimate:
        answers, parts = Answers(self._platform, skill["name"], Budget(), fresh=fresh), []
        sent, private = _AGENT_PROMPT + estimate_tokens(text), skill["private"]
        for task in tasks:
            if await answers.find(self._key(skill["name"], text, task)):
                parts.append(Estimate(cached=1))
            else:
                price = self._evaluator.price("strong", task.calls, sent, _AGENT_REPLY, private=private)
                parts.append(await price)
        return add_estimates(parts)

    async def _attempt(self, context: CallContext, text: str, task: TaskCase) -> tuple[Any, float | None]:
        trace_id = self._platform.clock.new_id()
        attempt = await task.attempt(replace(context, trace_id=trace_id), text)
        calls = (await self._models.spend.calls(trace_id=trace_id, limit=1000)).items
        own = [call for call in calls if call["purpose"] != "judge" and not call["error"]]
        models = {call["tier"]: call["model"] for call in own}
        return {**attempt, "calls": len(calls), "models": models}, total_cost(call["cost"] for call in own)

    def _key(self, skill: str, text: str, task: TaskCase) -> str:
        return fingerprint(skill, text, task.id, task.wanted, self._models.describe())
