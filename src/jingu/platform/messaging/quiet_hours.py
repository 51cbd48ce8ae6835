"""The hours of the day in which the owner gets no message unasked."""

from __future__ import annotations

import re
import unicodedata
from datetime import datetime, time, timedelta, tzinfo

from jingu.platform.clock import MINUTE, Clock
from jingu.platform.errors import Invalid
from jingu.platform.store import Store
from jingu.platform.store.marks import Marks
from jingu.platform.values import clip

_MARK = "quiet-hours"
_TIME = re.compile(r"(\d{1,2})(?:[:.](\d\d)|点)?\s*(am|pm)?")
_BETWEEN = re.compile(r"\s*(?:[-–—~到至]|\bto\b|\buntil\b)\s*")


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


def read_time(text: str) -> time | None:
    """Parses a time of day, such as `7`, `07:30` or `10pm`."""
    if not (found := _TIME.fullmatch(unicodedata.normalize("NFKC", text).strip().lower())):
        return None
    hour, minute = int(found[1]), int(found[2] or 0)
    if minute > 59 or (not 1 <= hour <= 12 if found[3] else hour * 60 + minute > 24 * 60):
        return None
    return time(hour % 12 + 12 * (found[3] == "pm") if found[3] else hour % 24, minute)


def read_hours(text: str) -> str:
    """Parses quiet hours into the form that is stored."""
    typed = unicodedata.normalize("NFKC", text).strip().lower()
    if typed in ("", "off", "none"):
        return ""
    times = [read_time(part) for part in _BETWEEN.split(typed.removeprefix("from "))]
    if len(times) != 2 or times[0] is None or times[1] is None:
        raise Invalid(f"Quiet hours are written like 22:00-07:00 or 10pm to 7am, not {clip(text, 40)!r}.")
    if times[0] == times[1]:
        raise Invalid("Quiet hours must end at another time than they start.")
    return f"{times[0]:%H:%M}-{times[1]:%H:%M}"
