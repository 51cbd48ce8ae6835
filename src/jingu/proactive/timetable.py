"""Reads a routine's schedule, and computes when it is due."""

from __future__ import annotations

import re
from datetime import date
from typing import NamedTuple
from zoneinfo import ZoneInfo

from jingu.platform.base import Platform
from jingu.platform.errors import Invalid, Misconfigured
from jingu.platform.language import tr
from jingu.platform.schedules import Once, Reading, Recurrence, parse_schedule
from jingu.platform.values import clip


class RoutineTime(NamedTuple):
    reading: Reading
    zone: ZoneInfo

    def next_after(self, moment: float) -> float:
        return self.reading.timetable.next_after(moment, self.zone)

    def describe(self) -> str:
        return self.reading.timetable.describe(self.zone)


def read_routine_time(platform: Platform, text: str, *, weekly: bool = False) -> RoutineTime:
    """Reads a schedule that repeats. A time alone means every day, except for a `weekly` routine."""
    reading = parse_schedule(text, platform.clock.now(), platform.zone, repeating=True)
    if reading is None or isinstance(reading.timetable, Once):
        raise Invalid(
            tr(
                "{text!r} is not a time that repeats. Try 07:30, weekdays at 8am or every 2h.",
                text=clip(text, 60),
            )
        )
    if weekly and isinstance(reading.timetable, Recurrence) and reading.timetable.unit == "day":
        raise Invalid(tr("Say on which day of the week, as in: friday 17:00"))
    return RoutineTime(reading, platform.zone)


def read_setting(platform: Platform, variable: str, text: str, *, weekly: bool = False) -> RoutineTime:
    try:
        found = read_routine_time(platform, text, weekly=weekly)
    except Invalid as error:
        raise Misconfigured(f"{variable}: {error}") from None
    timetable = found.reading.timetable
    # A setting is read again at every start, which would move the day that it counts from.
    if isinstance(timetable, Recurrence) and timetable.start and not re.search(r"\d{4}\W", text):
        raise Misconfigured(f"{variable} needs its first day, as in: {found.reading.text}")
    return found


def week_of(day: date) -> str:
    return f"{day:%G-W%V}"
