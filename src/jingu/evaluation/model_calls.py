"""Answers the `llm` calls of one case: for real, or only from the store in order to estimate the cost."""

from __future__ import annotations

from dataclasses import dataclass, field
from typing import Any

from jingu.evaluation.answers import Answers, NoAnswer, StoredAnswer, total_cost
from jingu.platform.base import Platform
from jingu.platform.context import CallContext
from jingu.platform.errors import Invalid, Misconfigured
from jingu.platform.models import Models, NoModel
from jingu.platform.search.settings import SearchSettings
from jingu.platform.values import fingerprint
from jingu.skills.outside_calls.calls import CallFailed
from jingu.skills.outside_calls.llm import SkillModels, sdk_model


@dataclass
class ModelCalls:
    platform: Platform
    models: Models
    skill_models: SkillModels
    answers: Answers
    context: CallContext
    override: str
    """The tier or model to use in place of the one that each call names, or ''."""
    dry: bool
    """A call with no stored answer is noted in `missing`, and not made."""
    used: dict[str, StoredAnswer] = field(default_factory=dict)
    made: int = 0
    resolved: dict[str, str] = field(default_factory=dict)
    """The `provider:model` behind each tier or model that was asked for."""
    missing: tuple[str, str, dict[str, Any]] | None = None
    """The key, the model and the arguments of the call at which a dry run ended."""
    problem: str = ""

    @property
    def cost(self) -> float | None:
        return total_cost(answer["cost"] for answer in self.used.values())

    async def answer(self, args: dict[str, Any], repeats: int) -> Any:
        """Returns the call's value, or None if there is none to be had. It fits `AskModel`."""
        try:
            return await self._answer(args, repeats)
        except (NoAnswer, NoModel, Misconfigured) as error:
            self.problem = str(error)
            return None
        except Invalid as error:
            raise CallFailed("environment", "Invalid", str(error)) from error

    async def _answer(self, args: dict[str, Any], repeats: int) -> Any:
        model = self._model(args)
        # What counts is the model that answers. An SDK's call has other defaults than that of `ctx.llm`.
        request = {**args, "model": model} if "model" in args else args
        key = fingerprint(self.context.skill, model, request, repeats, sdk_model.get() is None)

        async def ask() -> tuple[Any, float | None]:
            value, cost = await self.skill_models.answer(self.context, args, only=model)
            return self.platform.mask(value), cost

        if not self.dry:
            self.used[key], made = await self.answers.get(key, model, ask)
            self.made += made
        elif stored := await self.answers.find(key):
            self.used[key] = stored
        else:
            self.missing = key, model, args
            return None
        return self.used[key]["value"]

    def _model(self, args: dict[str, Any]) -> str:
        if "embed" in args:
            return self.platform.env.load(SearchSettings).embeddings
        asked = self.override or self.skill_models.asked_for(args)
        self.resolved[asked] = self.models.resolve(asked, private=self.context.private)
        return self.resolved[asked]
