"""Notices a wall clock that was wrong, so that what it dated does not wait for a far future."""

from __future__ import annotations

import asyncio
import logging
import math
from collections.abc import Awaitable, Callable

from jingu.platform.clock import DAY, SKEW_S, Clock, iso
from jingu.platform.store.marks import Marks

log = logging.getLogger(__name__)

_LOOK_S = 5.0
_JUMP_S = 2 * DAY
_TRUSTED, _DOUBTED = "clock:trusted", "clock:doubted"


class ClockWatch:
    def __init__(self, clock: Clock, marks: Marks) -> None:
        self._clock, self._marks = clock, marks
        self.on_set_back: list[Callable[[], Awaitable[object]]] = []
        """Each brings back what is dated after `Clock.horizon`, and changes nothing else."""
        # The clock may have been corrected while no server ran.
        self._latest = math.inf

    async def follow(self) -> None:
        while True:
            await self.look()
            await asyncio.sleep(_LOOK_S)

    async def look(self) -> None:
        now = self._clock.now()
        if now < self._latest - SKEW_S:
            for repair in self.on_set_back:
                await repair()
        self._latest = now

    async def trusted_time(self) -> tuple[float, bool]:
        """Returns the time to delete old records by, and whether that is the present. Call it hourly.

        A gap of days is a long stop or a wrong clock. It is believed once the clock has stayed there for a day.
        """
        now = self._clock.now()
        trusted, doubted = await self._marks.get(_TRUSTED), await self._marks.get(_DOUBTED)
        if trusted and now - float(trusted) > _JUMP_S:
            if not doubted or float(doubted) > now:
                await self._marks.set(_DOUBTED, doubted := repr(now))
                log.warning(
                    "The clock says %s, after %s. Nothing is deleted for its age for a day, in case that is wrong.",
                    *(iso(now), iso(float(trusted))),
                )
            if now < float(doubted) + DAY:
                return float(trusted), False
        await self._marks.set(_TRUSTED, repr(now))
        if doubted:
            await self._marks.delete(_DOUBTED)
        return now, True
