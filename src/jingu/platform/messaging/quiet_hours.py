"""The hours of the day in which the owner gets no message unasked."""

from __future__ import annotations

from datetime import datetime, time, timedelta, tzinfo

from jingu.platform.clock import MINUTE, Clock
from jingu.platform.schedules import read_hours
from jingu.platform.store import Store
from jingu.platform.store.marks import Marks

_MARK = "quiet-hours"


class QuietHours:
    def __init__(self, store: Store, clock: Clock, zone: tzinfo) -> None:
        self._marks, self._clock, self._zone = Marks(store), clock, zone

    async def get(self) -> str:
        """Returns the quiet hours as `22:00-07:00`, or '' if there are none."""
        return await self._marks.get(_MARK)

    async def set(self, hours: str) -> None:
        await self._marks.set(_MARK, read_hours(hours))

    async def left(self) -> float:
        """Returns the seconds until they end, or 0 outside them."""
        if not (hours := await self.get()):
            return 0.0
        start, end = map(time.fromisoformat, hours.split("-"))
        local = datetime.fromtimestamp(now := self._clock.now(), self._zone)
        if not (start <= local.time() < end if start < end else not end <= local.time() < start):
            return 0.0
        day = local.date() + timedelta(days=local.time() >= end)
        # In the hour that repeats in autumn, the end may be the second of two.
        ends = (datetime.combine(day, end.replace(fold=fold), self._zone).timestamp() for fold in (0, 1))
        return next((moment - now for moment in ends if moment > now), MINUTE)
