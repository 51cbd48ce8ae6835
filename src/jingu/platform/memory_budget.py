"""Bounds the memory that large values take at once. Parsed JSON can fill thirty times its text."""

from __future__ import annotations

import asyncio
from collections import Counter
from collections.abc import AsyncIterator, Callable
from contextlib import asynccontextmanager
from contextvars import ContextVar
from weakref import WeakValueDictionary

from jingu.platform.errors import Overloaded
from jingu.platform.settings import KIB, MIB

SMALL_BYTES = 64 * KIB
"""Text up to this size never waits."""
_MEDIUM_WEIGHT = 4 * MIB
_PATIENCE_S = 120


def json_weight(text: bytes | bytearray) -> int:
    """Estimates the memory that this text takes while it is parsed, stored and sent on."""
    return 6 * len(text) + 150 * (text.count(b"{") + text.count(b"[")) + 30 * text.count(b",")


class _Lane:
    """Admits in order of arrival. What outweighs the whole lane has it alone.

    The last quarter goes only to a source that holds none, so the values of a slow skill leave room for others.
    """

    def __init__(self, capacity: int) -> None:
        self._capacity, self._held = capacity, Counter[str]()
        self._turn, self._freed = asyncio.Lock(), asyncio.Event()
        self._lines: WeakValueDictionary[str, asyncio.Lock] = WeakValueDictionary()

    async def take(self, source: str, weight: int) -> None:
        held = self._held
        async with self._lines.setdefault(source, asyncio.Lock()):
            await self._until(lambda: not held[source] or held.total() + weight <= self._capacity * 3 // 4)
            async with self._turn:
                await self._until(lambda: not held or held.total() + weight <= self._capacity)
                held[source] += weight

    def give_back(self, source: str, weight: int) -> None:
        self._held -= Counter({source: weight})
        self._freed.set()

    async def _until(self, fits: Callable[[], bool]) -> None:
        while not fits():
            self._freed.clear()
            await self._freed.wait()


class MemoryBudget:
    """Medium values have a lane of their own, so that they do not wait for the largest."""

    def __init__(self) -> None:
        self._medium, self._large = _Lane(24 * MIB), _Lane(48 * MIB)

    def lane(self, weight: int) -> _Lane:
        return self._medium if weight <= _MEDIUM_WEIGHT else self._large


class Claim:
    """One value's share of a budget. It is given back when the `with` block and every `keep` have ended."""

    def __init__(self, budget: MemoryBudget, source: str) -> None:
        """`source` is the skill or route that the value belongs to."""
        self._budget, self._source, self._weight, self._users = budget, source, 0, 1

    def __enter__(self) -> Claim:
        return self

    def __exit__(self, *_: object) -> None:
        self._users -= 1
        if not self._users and self._weight:
            self._budget.lane(self._weight).give_back(self._source, self._weight)

    async def take(self, weight: int) -> None:
        """Waits for room. Only the first call counts, since waiting with a share in hand could deadlock."""
        if not self._weight:
            await self._budget.lane(weight).take(self._source, weight)
            self._weight = weight

    @property
    def is_open(self) -> bool:
        return self._users > 0

    def keep(self) -> Callable[[object], None]:
        self._users += 1
        return self.__exit__


_request_claim: ContextVar[Claim | None] = ContextVar("request_claim", default=None)


@asynccontextmanager
async def room_for_request(budget: MemoryBudget, source: str, weight: int) -> AsyncIterator[None]:
    """Holds room for the request that this task serves. Raises `Overloaded` if none comes."""
    with Claim(budget, source) as claim:
        try:
            async with asyncio.timeout(_PATIENCE_S):
                await claim.take(weight)
        except TimeoutError:
            raise Overloaded("Too many large requests are under way. Try again shortly.") from None
        token = _request_claim.set(claim)
        try:
            yield
        finally:
            _request_claim.reset(token)


def keep_claim_for(task: asyncio.Task[None]) -> None:
    """Keeps the current request's share until `task`, which goes on with its value, has ended."""
    if (claim := _request_claim.get()) and claim.is_open:
        task.add_done_callback(claim.keep())
