"""Who gets the next worker."""

from __future__ import annotations

import asyncio
from collections import deque

from jingu.sandbox.types import Busy

Party = str | None
"""A skill's name, or None for all background work."""


class Turns:
    """Hands out a fixed number of places, so that no party can keep the others waiting.

    The last quarter go only to parties that hold none. Background work holds at most half and never takes
    the very last. A place that comes free goes to the waiting party that holds fewest, in rotation.
    """

    def __init__(self, places: int, queue: int | None) -> None:
        self._places, self._queue = places, queue
        self._reserve = max(1, places // 4)
        self._held: dict[Party, int] = {}
        self._lines: dict[Party, deque[asyncio.Future[None]]] = {}
        self.busy = 0

    @property
    def waiting(self) -> int:
        return sum(map(len, self._lines.values()))

    def _may_start(self, party: Party) -> bool:
        free, held = self._places - self.busy, self._held.get(party, 0)
        if party is None and self._places > 1 and (free < 2 or held >= self._places // 2):
            return False
        return free > (self._reserve if held else 0)

    def _start(self, party: Party) -> None:
        self.busy += 1
        self._held[party] = self._held.get(party, 0) + 1

    async def take(self, party: Party) -> None:
        """Waits for a place. Raises `Busy` if the queue is full, except for background work."""
        if party not in self._lines and self._may_start(party):
            self._start(party)
            return
        if party is not None:
            self._make_room(party)
        turn = asyncio.get_running_loop().create_future()
        self._lines.setdefault(party, deque()).append(turn)
        try:
            await turn
        except asyncio.CancelledError:
            if not turn.cancelled() and turn.exception() is None:
                self.give_back(party)
            elif turn in self._lines.get(party, ()):
                self._lines[party].remove(turn)
                if not self._lines[party]:
                    del self._lines[party]
            raise

    def _make_room(self, party: str) -> None:
        if self._queue is None or self.waiting - len(self._lines.get(None, ())) < self._queue:
            return
        busy = Busy(f"all {self._places} workers are busy and {self._queue} runs are waiting; try again soon")
        # A skill that has filled the queue loses its newest place to one that has not.
        longest = max((line for p, line in self._lines.items() if p is not None), key=len, default=deque())
        if len(longest) <= len(self._lines.get(party, ())) + 1:
            raise busy
        if not (turn := longest.pop()).done():
            turn.set_exception(busy)

    def give_back(self, party: Party) -> None:
        self.busy -= 1
        self._held[party] -= 1
        if not self._held[party]:
            del self._held[party]
        while self._lines and (ready := list(filter(self._may_start, self._lines))):
            party = min(ready, key=lambda each: self._held.get(each, 0))
            line = self._lines.pop(party)
            turn = line.popleft()
            if line:
                self._lines[party] = line
            if not turn.done():
                self._start(party)
                turn.set_result(None)
