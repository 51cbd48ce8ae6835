"""When the weekly report is due."""

from __future__ import annotations

from contextlib import suppress
from dataclasses import dataclass, replace
from datetime import date, datetime
from zoneinfo import ZoneInfo

from jingu.platform.clock import DAY, HOUR
from jingu.platform.errors import Invalid, Misconfigured
from jingu.platform.schedules import Recurrence, parse_schedule
from jingu.platform.settings import setting


@dataclass(frozen=True)
class WeeklySettings:
    """Weekly report"""

    enabled: bool = setting("JINGU_WEEKLY_REPORT", True, "Send the weekly report unasked.")
    at: str = setting(
        "JINGU_WEEKLY_AT", "", "When it is sent, such as `fridays at 5:30pm`. It replaces the next two."
    )
    weekday: str = setting("JINGU_WEEKLY_DAY", "monday", "The day it is sent, such as `friday` or `fri`.")
    hour: int = setting("JINGU_WEEKLY_HOUR", 9, "The hour it is sent, 0 to 23, in `JINGU_TIMEZONE`.")


class Timetable:
    """Names each sending by its ISO week, so that neither a clock change nor a new weekday repeats one."""

    def __init__(self, settings: WeeklySettings, now: float, zone: ZoneInfo) -> None:
        if settings.hour > 23:
            raise Misconfigured(f"JINGU_WEEKLY_HOUR must be from 0 to 23, not {settings.hour}.")
        weekly = _read_weekly(settings.at or f"{settings.weekday} at {settings.hour:02d}:00", now, zone)
        if weekly is None and settings.at:
            raise Misconfigured(
                f"JINGU_WEEKLY_AT must be one day and time, such as friday 5pm, not {settings.at!r}."
            )
        if weekly is None:
            raise Misconfigured(
                f"JINGU_WEEKLY_DAY must be a day's name, such as monday or fri, not {settings.weekday!r}."
            )
        self._weekly, self._zone = weekly, zone

    def slot_at(self, local: datetime) -> str:
        """Returns the ISO week of the latest report that is due at this local time."""
        latest = self._weekly.next_after(local.timestamp() - 7 * DAY - 2 * HOUR, self._zone)
        if (following := self._weekly.next_after(latest, self._zone)) <= local.timestamp():
            latest = following
        return f"{datetime.fromtimestamp(latest, self._zone):%G-W%V}"

    def day_of(self, slot: str) -> date:
        monday = datetime.fromisoformat(f"{slot}-1").replace(tzinfo=self._zone)
        return datetime.fromtimestamp(
            self._weekly.next_after(monday.timestamp() - 1, self._zone), self._zone
        ).date()


def _read_weekly(text: str, now: float, zone: ZoneInfo) -> Recurrence | None:
    with suppress(Invalid):
        reading = parse_schedule(text, now, zone, repeating=True)
        if reading and isinstance(found := reading.timetable, Recurrence):
            once_a_week = (found.unit, found.step, len(found.weekdays), len(found.times)) == ("week", 1, 1, 1)
            return replace(found, start="") if once_a_week else None
    return None
