"""A throwaway Jingu that holds one task's skill, with a meter on its model."""

from __future__ import annotations

import os
import tempfile
from collections.abc import AsyncIterator, Sequence
from contextlib import asynccontextmanager
from dataclasses import dataclass
from typing import Any

from benchmarks.repairs.tasks import Problem
from jingu.app import open_services
from jingu.platform.context import CallContext
from jingu.platform.errors import Invalid, TooLarge
from jingu.platform.models import CapReached, Completion, ModelError, Models
from jingu.platform.settings import Environment
from jingu.services import Services
from jingu.skills.execution.replay import result_of
from jingu.skills.records import Case

SKILL = "task"
OWNER = "owner"
# Nothing else is inherited, so that the user's own store and channels are never touched.
_MODEL_VARIABLES = ("OPENAI_", "ANTHROPIC_", "JINGU_LOCAL_", "JINGU_DAILY_CAP_", "JINGU_MODEL_PRICES")
_DEADLINE_S = 1800


@dataclass(frozen=True)
class Budget:
    """What each arm may ask of the model on one task."""

    model: str
    calls: int
    reply_tokens: int


class Meter:
    """Stands before every call to the model, whoever makes it and for whatever purpose."""

    def __init__(self, models: Models, budget: Budget | None) -> None:
        self.calls = self.tokens = self.cut_short = 0
        self.most_calls: float = budget.calls if budget else 0
        self.outage = ""
        """Arms may swallow a model's error, and an outage must not be scored as a miss."""
        self._reply_tokens = budget.reply_tokens if budget else 0
        self._chat = models.chat
        models.chat = self._metered  # type: ignore[method-assign]

    async def _metered(self, *args: Any, max_tokens: int = 1024, **options: Any) -> Completion:
        if self.calls >= self.most_calls:
            raise CapReached("The benchmark allows no more calls on this task.")
        self.calls += 1
        try:
            reply = await self._chat(*args, max_tokens=min(max_tokens, self._reply_tokens), **options)
        except ModelError as error:
            self.outage = str(error)
            raise
        self.tokens += reply.input_tokens + reply.output_tokens
        self.cut_short += reply.stop == "length"
        return reply


@dataclass(frozen=True)
class Trial:
    case: Case
    passed: bool
    got: str


@dataclass(frozen=True)
class Workshop:
    problem: Problem
    services: Services
    meter: Meter

    def read(self, cases: Sequence[dict[str, Any]]) -> list[Case]:
        return self.services.library.cases.read(SKILL, cases, None, OWNER)

    async def visible_cases(self) -> list[Case]:
        """The cases that the skill holds, with the one that a complaint made."""
        return await self.services.library.cases.active(SKILL)

    async def trials(self, source: str, cases: Sequence[Case]) -> AsyncIterator[Trial]:
        """Runs the source in the sandbox on each case in turn."""
        library = self.services.library
        skill = await library.ledger.get(SKILL)
        folder = (await library.ledger.version(skill))["folder"]
        try:
            code = await library.builder.build(skill, source, self.problem.entry, folder, previous=folder)
            # Jingu may not do this unasked, so no other arm may.
            if (folder["runtime"], code.folder["runtime"]) == ("plain", "full"):
                raise Invalid("It does not fit the plain runtime.")
        except (Invalid, TooLarge) as error:
            for case in cases:
                yield Trial(case, False, f"The code is refused: {error}")
            return
        for case in cases:
            replay = await library.replayer.run(skill, code, case)
            result = result_of(case, replay)
            # A complaint that names no value is met by any other answer.
            passed = result == "passed" or ("criteria" in case and result == "unproven" and replay.ok)
            yield Trial(case, passed, replay.shown(500))

    async def first_failure(self, source: str, cases: Sequence[Case]) -> Trial | None:
        async for trial in self.trials(source, cases):
            if not trial.passed:
                return trial
        return None


@asynccontextmanager
async def open_workshop(problem: Problem, budget: Budget | None = None) -> AsyncIterator[Workshop]:
    """Publishes the skill in a new data folder and lodges the complaint. With no budget there is no model."""
    with tempfile.TemporaryDirectory(prefix="jingu-repair-") as home:
        settings = {"JINGU_HOME": home, "JINGU_TIMEZONE": "UTC"}
        if budget:
            settings |= {name: text for name, text in os.environ.items() if name.startswith(_MODEL_VARIABLES)}
            settings |= {"JINGU_MODEL_CHEAP": budget.model, "JINGU_MODEL_STRONG": budget.model}
            settings["JINGU_MODEL_DEADLINE_S"] = str(_DEADLINE_S)
        async with open_services(Environment(settings), background=False) as services:
            meter, library = Meter(services.models, budget), services.library
            members = ("description", "entry", "source", "cases", "permissions")
            body = {name: getattr(problem, name) for name in members}
            await library.publisher.publish(SKILL, {**body, "force": True}, actor=OWNER)
            if problem.complaint:
                said = dict(problem.complaint)
                run = await library.invoker.invoke(
                    CallContext(OWNER, "skill", private=False), SKILL, said.pop("input")
                )
                await library.feedback.give(run["id"], {"ok": False, **said}, actor=OWNER, trusted=True)
            yield Workshop(problem, services, meter)
