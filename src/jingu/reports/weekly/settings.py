"""When the weekly report is due."""

from __future__ import annotations

from dataclasses import dataclass
from datetime import date, datetime, timedelta

from jingu.platform.clock import WEEKDAYS
from jingu.platform.errors import Misconfigured
from jingu.platform.settings import setting

_CHINESE = {
    prefix + day: min(number, 6) for prefix in ("周", "星期") for number, day in enumerate("一二三四五六日天")
}


@dataclass(frozen=True)
class WeeklySettings:
    """Weekly report"""

    enabled: bool = setting("JINGU_WEEKLY_REPORT", True, "Send the weekly report unasked.")
    weekday: str = setting("JINGU_WEEKLY_DAY", "monday", "The day it is sent, such as `friday` or `fri`.")
    hour: int = setting("JINGU_WEEKLY_HOUR", 9, "The hour it is sent, 0 to 23, in `JINGU_TIMEZONE`.")


class Timetable:
    """Names each sending by its ISO week, so that neither a clock change nor a new weekday repeats one."""

    def __init__(self, settings: WeeklySettings) -> None:
        if settings.hour > 23:
            raise Misconfigured(f"JINGU_WEEKLY_HOUR must be from 0 to 23, not {settings.hour}.")
        self._weekday, self._hour = _read_weekday(settings.weekday), settings.hour

    def slot_at(self, local: datetime) -> str:
        """Returns the ISO week of the latest report that is due at this local time."""
        if (local.weekday(), local.hour) < (self._weekday, self._hour):
            local -= timedelta(weeks=1)
        year, week, _ = local.isocalendar()
        return f"{year}-W{week:02d}"

    def day_of(self, slot: str) -> date:
        return date.fromisoformat(f"{slot}-{self._weekday + 1}")


def _read_weekday(text: str) -> int:
    for number, name in enumerate(WEEKDAYS):
        if len(text) >= 3 and name.startswith(text.lower()):
            return number
    if text in _CHINESE:
        return _CHINESE[text]
    # Numbers are refused because calendars disagree on which day is the first.
    raise Misconfigured(f"JINGU_WEEKLY_DAY must be a day's name, such as monday or fri, not {text!r}.")
