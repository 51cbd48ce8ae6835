"""The kinds of schedule: when each is next due, and how it is said back."""

from __future__ import annotations

from calendar import monthrange
from dataclasses import dataclass
from datetime import date, datetime, time, timedelta
from typing import Literal
from zoneinfo import ZoneInfo

from cronsim import CronSim

from jingu.platform.clock import DAY
from jingu.platform.language import mark, tr
from jingu.platform.schedules.clock_times import format_clock
from jingu.platform.schedules.words import DAYS, MONTHS, format_duration

LAST = -1
Unit = Literal["day", "week", "month", "year"]
_DAY_NAMES = (mark("Mon"), mark("Tue"), mark("Wed"), mark("Thu"), mark("Fri"), mark("Sat"), mark("Sun"))
_MONTH_NAMES = (
    *(
        mark("January"),
        mark("February"),
        mark("March"),
        mark("April"),
        mark("May"),
        mark("June"),
        mark("July"),
    ),
    *(mark("August"), mark("September"), mark("October"), mark("November"), mark("December")),
)
_ENDINGS = {1: "st", 2: "nd", 3: "rd", 21: "st", 22: "nd", 23: "rd", 31: "st"}
_WORKING_DAYS = [0, 1, 2, 3, 4]
_EVERY = {
    "day": (mark("every day"), mark("every {n} days")),
    "week": (mark("every week"), mark("every {n} weeks")),
    "month": (mark("every month"), mark("every {n} months")),
    "year": (mark("every year"), mark("every {n} years")),
}
_TIMES_LISTED = 8


def format_time(moment: float, zone: ZoneInfo) -> str:
    local = datetime.fromtimestamp(moment, zone)
    return f"{tr(_DAY_NAMES[local.weekday()])} {local:%Y-%m-%d %H:%M}"


def moment_of(day: date, minutes: int, zone: ZoneInfo) -> float:
    """Returns when the clock first shows that time, or has just jumped over it."""
    wall = datetime.combine(day, time()) + timedelta(minutes=minutes)
    while datetime.fromtimestamp(moment := wall.replace(tzinfo=zone).timestamp(), zone).time() != wall.time():
        wall += timedelta(minutes=1)
    return moment


@dataclass(frozen=True)
class Once:
    at: int

    def next_after(self, moment: float, zone: ZoneInfo) -> float:
        return self.at

    def describe(self, zone: ZoneInfo) -> str:
        return tr("once, on {time} ({zone})", time=format_time(self.at, zone), zone=zone.key)


@dataclass(frozen=True)
class Interval:
    """Elapsed time, so daylight saving neither adds nor drops a firing."""

    seconds: int

    def next_after(self, moment: float, zone: ZoneInfo, anchor: float = 0) -> float:
        return anchor + ((moment - anchor) // self.seconds + 1) * self.seconds

    def describe(self, zone: ZoneInfo) -> str:
        return tr("every {span}", span=format_duration(self.seconds))


@dataclass(frozen=True)
class Cron:
    cron: str
    zone: str = ""
    """'' follows the owner's."""

    def next_after(self, moment: float, zone: ZoneInfo) -> float:
        local = datetime.fromtimestamp(moment, ZoneInfo(self.zone) if self.zone else zone)
        # Asked during the hour that repeats in autumn, cronsim may first name a time in its earlier pass.
        return next(due.timestamp() for due in CronSim(self.cron, local) if due.timestamp() > moment)

    def describe(self, zone: ZoneInfo) -> str:
        words = CronSim(self.cron, datetime(2000, 1, 1)).explain()
        return f"{words[0].lower()}{words[1:]} ({self.zone or zone.key})"


@dataclass(frozen=True)
class Recurrence:
    """Local times on the days that fit. A day that a month lacks, such as the 31st, is its last."""

    times: list[int]
    """Minutes since the day began, in order."""
    unit: Unit
    step: int
    start: str
    """The first day that may fit, from which `step` is counted, or ''."""
    weekdays: list[int]
    days: list[int]
    """Days of the month or, with `weekdays`, which of those in the month. `LAST` is the last."""
    months: list[int]
    zone: str = ""
    """'' follows the owner's."""

    def next_after(self, moment: float, zone: ZoneInfo) -> float:
        zone = ZoneInfo(self.zone) if self.zone else zone
        day = datetime.fromtimestamp(moment - DAY, zone).date() - timedelta(1)
        if self.start:
            day = max(day, date.fromisoformat(self.start))
        while True:
            for minutes in self.times if self._fits(day) else ():
                if (due := moment_of(day, minutes, zone)) > moment:
                    return due
            day += timedelta(1)

    def _fits(self, day: date) -> bool:
        if self.months and day.month not in self.months:
            return False
        if self.weekdays and day.weekday() not in self.weekdays:
            return False
        if self.step > 1 and (self._period(day) - self._period(date.fromisoformat(self.start))) % self.step:
            return False
        if not self.days:
            return True
        month = [day.replace(day=n) for n in range(1, monthrange(day.year, day.month)[1] + 1)]
        among = [other for other in month if not self.weekdays or other.weekday() in self.weekdays]
        return any(day == among[-1 if n == LAST else min(n, len(among)) - 1] for n in self.days)

    def _period(self, day: date) -> int:
        weeks, months = (day.toordinal() - 1) // 7, day.year * 12 + day.month
        return {"day": day.toordinal(), "week": weeks, "month": months, "year": day.year}[self.unit]

    def describe(self, zone: ZoneInfo) -> str:
        one, many = _EVERY[self.unit]
        every, times = (
            tr(one) if self.step == 1 else tr(many, n=self.step),
            list(map(self._clock, self.times)),
        )
        if len(times) > _TIMES_LISTED:
            times[2:-1] = ["…"]
        comma = tr(", ")
        if days := self._describe_days(comma):
            text = tr("{every} on {days} at {times}", every=every, days=days, times=comma.join(times))
        else:
            text = tr("{every} at {times}", every=every, times=comma.join(times))
        if self.start:
            text = tr("{schedule} starting {day}", schedule=text, day=self.start)
        return f"{text} ({self.zone or zone.key})"

    def _describe_days(self, comma: str) -> str:
        weekdays = comma.join(tr(_DAY_NAMES[n]) for n in self.weekdays)
        if self.weekdays == _WORKING_DAYS:
            weekdays = tr("weekday") if self.days else tr("Mon to Fri")
        if not self.days:
            return weekdays
        text = comma.join(_describe_place(n, weekdays) for n in self.days)
        if self.months:
            names = comma.join(tr(_MONTH_NAMES[n - 1]) for n in self.months)
            text = tr("{days} of {months}", days=text, months=names)
        return tr("{days} (or the last day of a shorter month)", days=text) if self._may_be_short() else text

    def _may_be_short(self) -> bool:
        shortest = min(monthrange(2001, month)[1] for month in self.months or range(1, 13))
        return not self.weekdays and max(self.days) > shortest

    def _clock(self, minutes: int) -> str:
        late = minutes >= 24 * 60 and (self.unit != "day" or self.step > 1)
        return tr("{time} the night after", time=format_clock(minutes)) if late else format_clock(minutes)

    def text(self) -> str:
        """Returns English that parses to the same schedule on any later day."""
        days = ["last" if n == LAST else f"{n}{_ENDINGS.get(n, 'th')}" for n in self.days]
        names = ["weekday"] if self.weekdays == _WORKING_DAYS else [DAYS[n] for n in self.weekdays]
        on = " ".join(
            filter(None, [", ".join(days), ", ".join(names), *(MONTHS[n - 1] for n in self.months)])
        )
        every = f"every {self.step} {self.unit}s" if self.step > 1 else f"every {self.unit}"
        times = ", ".join(format_clock(n) + " at night" * (n >= 24 * 60) for n in self.times)
        parts = [every, on and f"on {on}", f"at {times}", self.start and f"starting {self.start}", self.zone]
        return " ".join(filter(None, parts))


def _describe_place(n: int, weekday: str) -> str:
    if n == LAST:
        return tr("the last {weekday}", weekday=weekday) if weekday else tr("the last day")
    return tr("the {nth} {weekday}", nth=_nth(n), weekday=weekday) if weekday else tr("day {n}", n=n)


def _nth(n: int) -> str:
    return tr((mark("first"), mark("second"), mark("third"), mark("fourth"))[n - 1])


Timetable = Once | Interval | Cron | Recurrence
