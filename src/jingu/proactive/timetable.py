"""Computes when a routine is due. A slot names one run, and later slots sort after earlier ones."""

from __future__ import annotations

from datetime import date, datetime, timedelta
from typing import NamedTuple
from zoneinfo import ZoneInfo

from jingu.platform.clock import MINUTE, WEEKDAYS, iso
from jingu.platform.errors import Misconfigured
from jingu.platform.messaging.quiet_hours import read_time


class Slot(NamedTuple):
    name: str
    at: float
    next: float
    """When the one after it is due."""


class Every:
    """Recurs at a fixed interval, so daylight saving neither adds nor drops a run."""

    def __init__(self, minutes: int) -> None:
        self._seconds, self.text = minutes * MINUTE, f"every {minutes} min"

    def latest(self, now: float) -> Slot:
        at = now - now % self._seconds
        return Slot(iso(at), at, at + self._seconds)


class At:
    """Recurs daily or weekly at a local time. A slot is a date or week, so a new setting repeats none.

    A time that the spring change skips comes an hour later, and of two in autumn the first counts.
    """

    def __init__(self, variable: str, text: str, zone: ZoneInfo, *, weekly: bool = False) -> None:
        day, _, clock = text.lower().partition(" ") if weekly else ("", "", text)
        days = [number for number, name in enumerate(WEEKDAYS) if len(day) >= 3 and name.startswith(day)]
        if (time := read_time(clock)) is None or (weekly and not days):
            example = "a day and a time such as `friday 17:00`" if weekly else "a time such as 07:30"
            raise Misconfigured(f"{variable} must be {example}, not {text!r}.")
        self._time, self._zone, self._weekday = time, zone, days[0] if weekly else None
        self.text = f"{WEEKDAYS[days[0]].capitalize() + 's' if weekly else 'daily'} at {time:%H:%M}"

    def latest(self, now: float) -> Slot:
        day, step = datetime.fromtimestamp(now, self._zone).date(), timedelta(1)
        if self._weekday is not None:
            day, step = day - timedelta((day.weekday() - self._weekday) % 7), timedelta(7)
        if self._moment(day) > now:
            day -= step
        name = day.isoformat() if self._weekday is None else week_of(day)
        return Slot(name, self._moment(day), self._moment(day + step))

    def _moment(self, day: date) -> float:
        return datetime.combine(day, self._time, self._zone).timestamp()


def week_of(day: date) -> str:
    return f"{day:%G-W%V}"
