"""Bounds the calls under way at one endpoint, and lets the owner's go first."""

from __future__ import annotations

import asyncio
from collections import deque
from collections.abc import AsyncIterator
from contextlib import asynccontextmanager, suppress


class Lanes:
    """A semaphore with priority. Background calls leave one slot free, if there are several."""

    def __init__(self, count: int) -> None:
        self._count = count
        self._busy = {False: 0, True: 0}
        self._waiting: dict[bool, deque[asyncio.Future[None]]] = {False: deque(), True: deque()}

    @asynccontextmanager
    async def take(self, background: bool) -> AsyncIterator[None]:
        turn = asyncio.get_running_loop().create_future()
        self._waiting[background].append(turn)
        self._admit()
        try:
            await turn
            yield
        finally:
            if turn.done() and not turn.cancelled():
                self._busy[background] -= 1
                self._admit()
            else:
                with suppress(ValueError):
                    self._waiting[background].remove(turn)

    def _admit(self) -> None:
        for background, most in ((False, self._count), (True, max(1, self._count - 1))):
            waiting = self._waiting[background]
            while waiting and self._busy[background] < most and sum(self._busy.values()) < self._count:
                if not (turn := waiting.popleft()).cancelled():
                    self._busy[background] += 1
                    turn.set_result(None)
