"""Gets the answers that an evaluation needs from models, and stores each as it arrives."""

from __future__ import annotations

import asyncio
from collections.abc import Awaitable, Callable, Iterable
from dataclasses import dataclass
from typing import Any, TypedDict

from jingu.platform.base import Platform
from jingu.platform.clock import DAY
from jingu.platform.models import CapReached, ModelError, NoModel
from jingu.platform.store import Collection, Range

_FAILURES_IN_A_ROW = 5
"""After this many the model counts as down, so that an outage is not waited out on every case."""


class StoredAnswer(TypedDict):
    id: str
    """A hash of the skill, the model and the request. The request itself is not stored."""
    skill: str
    at: float
    value: Any
    cost: float | None


ANSWERS = Collection[StoredAnswer]("evaluation_answers", ("skill", "at"), (("at",), ("skill",)), bulk=True)


@dataclass
class Budget:
    """Limits the model calls of one `score`, or of several that share it. Stored answers are free.

    Calls that are under way when the dollars run out still finish.
    """

    calls: int | None = None
    dollars: float | None = None
    calls_made: int = 0
    dollars_spent: float = 0.0
    """Of the calls whose price is known."""
    stopped: bool = False
    """Set this to end an evaluation early."""
    free: bool = False
    """Only stored answers are used."""
    failed: bool = False
    """A call met an outage or the daily cap."""

    @property
    def used_up(self) -> bool:
        no_calls = self.calls is not None and self.calls_made >= self.calls
        return self.stopped or no_calls or (self.dollars is not None and self.dollars_spent >= self.dollars)


class NoAnswer(Exception):
    """No model answered, which says nothing about the skill. The message says why."""


class Answers:
    """Serves one evaluation. Answers are never shared between skills, since one may be private."""

    def __init__(self, platform: Platform, skill: str, budget: Budget, *, fresh: bool = False) -> None:
        """With `fresh`, no stored answer is found."""
        self._fresh = fresh
        self._platform, self._skill, self._budget = platform, skill, budget
        self._locks: dict[str, asyncio.Lock] = {}
        self._failures: dict[str, int] = {}
        self._given_up: dict[str, str] = {}
        """Why a source is asked no more."""

    async def find(self, key: str) -> StoredAnswer | None:
        return None if self._fresh else await self._platform.store.get(ANSWERS, key)

    async def get(
        self, key: str, source: str, ask: Callable[[], Awaitable[tuple[Any, float | None]]]
    ) -> tuple[StoredAnswer, bool]:
        """Returns the answer, and whether it was asked for just now. Raises `NoAnswer`.

        `ask` gives a value and its cost. `source` names who is asked: each can be down by itself.
        """
        async with self._locks.setdefault(key, asyncio.Lock()):
            if stored := await self.find(key):
                return stored, False
            value, cost = await self._ask(source, ask)
            now = self._platform.clock.now()
            answer = StoredAnswer(id=key, skill=self._skill, at=now, value=value, cost=cost)
            await self._platform.store.insert(ANSWERS, answer)
            return answer, True

    async def _ask(
        self, source: str, ask: Callable[[], Awaitable[tuple[Any, float | None]]]
    ) -> tuple[Any, float | None]:
        if source in self._given_up:
            raise NoAnswer(self._given_up[source])
        if self._budget.free:
            raise NoAnswer("It needs a model call. Evaluate the skill to find out.")
        if self._budget.used_up:
            raise NoAnswer("It was stopped." if self._budget.stopped else "Its budget is used up.")
        self._budget.calls_made += 1
        try:
            value, cost = await ask()
        except ModelError as error:
            self._budget.calls_made -= 1
            self._budget.failed = True
            self._failures[source] = self._failures.get(source, 0) + 1
            if isinstance(error, CapReached | NoModel) or self._failures[source] >= _FAILURES_IN_A_ROW:
                self._given_up[source] = str(error)
            raise NoAnswer(str(error)) from error
        self._failures[source] = 0
        self._budget.dollars_spent += cost or 0.0
        return value, cost


def total_cost(costs: Iterable[float | None]) -> float | None:
    """Returns the sum, or None if any cost is unknown."""
    known = list(costs)
    return None if None in known else sum(cost or 0.0 for cost in known)


async def forget_answers(platform: Platform, skill: str) -> None:
    await platform.store.delete(ANSWERS, {"skill": skill})


async def prune_answers(platform: Platform, _: float) -> None:
    """Deletes the answers that are older than the oldest run that is kept."""
    before = platform.clock.now() - platform.settings.run_days * DAY
    await platform.store.delete(ANSWERS, {"at": Range(lt=before)})
