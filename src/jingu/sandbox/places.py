"""Decides which run starts or goes on next. A run that is waiting holds no place for computing."""

from __future__ import annotations

import asyncio
import contextlib
from collections import deque
from typing import Any, NamedTuple

from jingu.sandbox.types import Answer, Busy, Serve

_QUICK_CALL_S = 0.01
"""A run keeps its place through an outside call that is answered within this time."""


class _Limit:
    """A number of places. The last quarter go only to skills that hold none."""

    def __init__(self, size: int) -> None:
        self.size, self.used = size, 0
        self.held: dict[str, int] = {}

    def has_room(self, skill: str) -> bool:
        return self.size - self.used > (max(1, self.size // 4) if skill in self.held else 0)

    def add(self, skill: str, count: int) -> None:
        self.used += count
        if held := self.held.pop(skill, 0) + count:
            self.held[skill] = held


class _Waiter(NamedTuple):
    place: Place
    granted: asyncio.Future[None]


class Places:
    """Caps the runs that compute, and those that are open at all, so that no skill keeps the others waiting.

    A place that comes free goes to the waiting skill that holds fewest, in rotation.
    """

    def __init__(self, computing: int, open_: int, queue: int | None = None) -> None:
        self.computing, self.open, self._queue = _Limit(computing), _Limit(max(open_, computing)), queue
        self._lines: dict[str, deque[_Waiter]] = {}

    @property
    def waiting(self) -> int:
        return sum(map(len, self._lines.values()))

    async def grant(self, place: Place) -> None:
        """Waits until the run may compute. Raises `Busy` if it is new and the queue is full."""
        skill = place.skill
        if (place.is_open or skill not in self._lines) and self._has_room(place):
            place.occupy()
            return
        if not place.is_open:
            self._make_room(skill)
        waiter = _Waiter(place, asyncio.get_running_loop().create_future())
        line = self._lines.setdefault(skill, deque())
        # Runs that have begun go on in the order of their answers, and before any new one.
        line.insert(sum(each.place.is_open for each in line) if place.is_open else len(line), waiter)
        try:
            await waiter.granted
        except asyncio.CancelledError:
            with contextlib.suppress(ValueError):
                line.remove(waiter)
                if not line:
                    del self._lines[skill]
            raise

    def grant_next(self) -> None:
        while ready := [skill for skill, line in self._lines.items() if self._has_room(line[0].place)]:
            skill = min(ready, key=lambda each: self.computing.held.get(each, 0))
            line = self._lines.pop(skill)
            place, granted = line.popleft()
            if line:
                self._lines[skill] = line
            if not granted.done():
                place.occupy()
                granted.set_result(None)

    def _has_room(self, place: Place) -> bool:
        return self.computing.has_room(place.skill) and (place.is_open or self.open.has_room(place.skill))

    def _make_room(self, skill: str) -> None:
        if self._queue is None or self.waiting < self._queue:
            return
        busy = Busy(f"every place is taken and {self._queue} runs are waiting; try again soon")
        # A skill that has filled the queue loses its newest run to one that has not.
        longest = max(self._lines.values(), key=len, default=deque())
        if len(longest) <= len(self._lines.get(skill, ())) + 1 or longest[-1].place.is_open:
            raise busy
        if not (granted := longest.pop().granted).done():
            granted.set_exception(busy)


class Place:
    """One run's hold on `Places`, for the length of an `async with`."""

    def __init__(self, places: Places, skill: str) -> None:
        self._places, self.skill = places, skill
        self.is_open = self._computing = False
        self._resuming = asyncio.Lock()

    async def __aenter__(self) -> Place:
        try:
            await self._places.grant(self)
        except asyncio.CancelledError:
            await self.__aexit__()
            raise
        return self

    async def __aexit__(self, *_: object) -> None:
        if self.is_open:
            self.is_open = False
            self._places.open.add(self.skill, -1)
            self._pause()

    def occupy(self) -> None:
        self._places.open.add(self.skill, int(not self.is_open))
        self._places.computing.add(self.skill, int(not self._computing))
        self.is_open = self._computing = True

    def observe(self, *, asleep: bool) -> None:
        """Follows a run that sleeps and wakes by itself. Nothing can hold it back, so waking may pass the cap."""
        if asleep:
            self._pause()
        elif self.is_open and not self._resuming.locked():
            self.occupy()

    async def answer(self, serve: Serve, capability: str, args: dict[str, Any]) -> Answer:
        """Serves an outside call. If it is slow, the place is given up meanwhile, and the answer waits for one."""
        timer = asyncio.get_running_loop().call_later(_QUICK_CALL_S, self._pause)
        try:
            answer = await serve(capability, args)
        finally:
            timer.cancel()
        async with self._resuming:
            if not self._computing:
                await self._places.grant(self)
        return answer

    def _pause(self) -> None:
        self._places.computing.add(self.skill, -self._computing)
        self._computing = False
        self._places.grant_next()
