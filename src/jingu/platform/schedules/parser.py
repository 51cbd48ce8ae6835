"""Turns a schedule's text into a timetable. It says what it assumed, and refuses what can be read two ways."""

from __future__ import annotations

import re
from calendar import monthrange
from contextlib import suppress
from dataclasses import replace
from datetime import datetime
from typing import NamedTuple
from zoneinfo import ZoneInfo

from cronsim import CronSim, CronSimError

from jingu.platform.clock import MINUTE
from jingu.platform.errors import Invalid
from jingu.platform.language import tr
from jingu.platform.schedules.chinese import to_english
from jingu.platform.schedules.clock_times import MIDNIGHT, NOON, format_clock
from jingu.platform.schedules.phrases import PhraseReader, Phrases, Unreadable, split_zone
from jingu.platform.schedules.timetables import (
    LAST,
    Cron,
    Interval,
    Once,
    Recurrence,
    Timetable,
    Unit,
    moment_of,
)
from jingu.platform.schedules.words import (
    MAX_AHEAD_S,
    format_duration,
    normalise,
    parse_duration,
    plain_words,
)
from jingu.platform.values import clip

_MAX_CHARS = 400
_MACROS = {
    "@hourly": "0 * * * *",
    "@daily": "0 0 * * *",
    "@midnight": "0 0 * * *",
    "@weekly": "0 0 * * 0",
    "@monthly": "0 0 1 * *",
    "@yearly": "0 0 1 1 *",
    "@annually": "0 0 1 1 *",
}
_USUAL_HOURS = {"": 9, "morning": 9, "lunchtime": 12, "afternoon": 15, "evening": 19, "night": 21}
_MOST_YEARS = 10


class Reading(NamedTuple):
    timetable: Timetable
    text: str
    """The schedule in words that mean the same on any later day."""
    note: str = ""
    """What was assumed, for the owner."""


def parse_schedule(text: str, now: float, zone: ZoneInfo, *, repeating: bool = False) -> Reading | None:
    """Reads a schedule. Returns None if the text is none, and raises `Invalid` if it is a wrong or unclear one.

    With `repeating`, the schedule repeats even if it does not say so: `8am` is every day at 8.
    """
    typed = " ".join(text.split())
    if len(typed) > _MAX_CHARS:
        return None
    rest, zone_name = split_zone(to_english(normalise(typed)))
    own_zone = ZoneInfo(zone_name) if zone_name else zone
    if cron := _read_cron(rest):
        return Reading(Cron(cron, zone_name), f"{rest} {zone_name}".strip())
    if re.match(r"\d{4}-\d\d-\d\d(?:t\d| \d\d:\d\d[:z+-])", rest):
        with suppress(ValueError, OverflowError):
            given = datetime.fromisoformat(rest.upper())
            return _once(given.replace(tzinfo=given.tzinfo or own_zone).timestamp(), now, zone)
    rest = plain_words(rest)
    word, _, span = re.sub(r"(.+) (?:from now|later)$", r"in \1", rest).partition(" ")
    if word in ("in", "every") and rest != "every day" and (seconds := parse_duration(span)) is not None:
        if word == "in":
            return _once(now + seconds, now, zone)
        if seconds < MINUTE:
            raise Invalid(tr("The shortest interval is 1m."))
        return Reading(Interval(round(seconds)), f"every {format_duration(seconds)}")
    try:
        phrases = PhraseReader(rest, datetime.fromtimestamp(now, own_zone).date()).read()
        times, note = _times(phrases)
        if not (phrases.repeats or repeating):
            return _once(_moment(phrases, times, now, own_zone), now, zone, note)
        recurrence = _recurrence(phrases, times, zone_name, now, own_zone)
    except Unreadable:
        return None
    lasting = recurrence.text() if recurrence.start else typed
    return Reading(recurrence, lasting, note) if len(lasting) <= _MAX_CHARS else None


def parse_time(text: str, now: float, zone: ZoneInfo) -> float | None:
    """Reads one moment, such as `in 2h`, `tomorrow at 9` or `friday`. Returns None for any other text."""
    reading = parse_schedule(text, now, zone)
    return reading.timetable.at if reading and isinstance(reading.timetable, Once) else None


def _once(moment: float, now: float, zone: ZoneInfo, note: str = "") -> Reading | None:
    if not 0 < moment < now + MAX_AHEAD_S:
        return None
    return Reading(Once(int(moment)), datetime.fromtimestamp(int(moment), zone).isoformat(" "), note)


def _read_cron(text: str) -> str | None:
    text = text.removeprefix("cron ")
    if text in _MACROS:
        return _MACROS[text]
    fields = text.split()
    if len(fields) < 4 or not all(re.fullmatch(r"[\d*,/-]+", field) for field in fields[:2]):
        return None
    if re.fullmatch(r"\d{4}[-/].+", fields[0]):
        return None
    if len(fields) != 5:
        raise Invalid(f"Cron has five fields (minute, hour, day, month, weekday), not {len(fields)}.")
    try:
        next(CronSim(text, datetime(2000, 1, 1)))
    except (CronSimError, ValueError) as error:
        raise Invalid(f"{clip(text, 80)!r} is not valid cron: {error}.") from None
    except StopIteration:
        raise Invalid(f"{clip(text, 80)!r} names a day that never comes.") from None
    return text


def _times(phrases: Phrases) -> tuple[list[int], str]:
    """Returns the times of day, and what was assumed about them."""
    names_day = phrases.unit or phrases.weekdays or phrases.days or phrases.day or phrases.part
    # "every 9" may be a time or an interval.
    if not names_day and (not phrases.times or (phrases.repeats and not phrases.times[0].certain)):
        raise Unreadable
    if not phrases.times:
        usual = _USUAL_HOURS[phrases.part] * 60
        return [usual], tr("You gave no time, so I took {time}.", time=format_clock(usual))
    early = [time.minutes for time in phrases.times if not time.certain and time.minutes < 7 * 60]
    if early and len(phrases.times) > 1:
        first, second = format_clock(early[0]), format_clock(early[0] + NOON)
        raise Invalid(tr("Do you mean {first} or {second}? Write it that way.", first=first, second=second))
    times = sorted({time.minutes for time in phrases.times})
    if not early:
        return times, ""
    note = tr(
        "I read that as {time}. For the afternoon, write {later}.",
        time=format_clock(early[0]),
        later=format_clock(early[0] + NOON),
    )
    return times, note


def _moment(phrases: Phrases, times: list[int], now: float, zone: ZoneInfo) -> float:
    """Returns the one moment that the phrases name: the next that fits, unless they name a day outright."""
    if len(times) > 1 or len(phrases.weekdays) > 1 or len(phrases.days) > 1 or phrases.start:
        raise Invalid(tr("That names several times. To repeat them, begin with “every”; otherwise give one."))
    if phrases.day is None:
        if phrases.days and phrases.weekdays and not phrases.counted:
            # "Friday 5 March"
            weekdays, phrases.weekdays = phrases.weekdays, []
            moment = _moment(phrases, times, now, zone)
            return _checked_weekday(moment, weekdays, zone)
        if phrases.days and phrases.weekdays:
            raise Unreadable
        recurrence = _recurrence(phrases, times, "", now, zone)
        moment = recurrence.next_after(now, zone)
        # A recurrence takes a short month's last day for the 31st. One named day is meant exactly.
        while (
            phrases.days
            and datetime.fromtimestamp(moment - times[0] * MINUTE + NOON * MINUTE, zone).day < phrases.days[0]
        ):
            moment = recurrence.next_after(moment, zone)
        return moment
    if phrases.days or phrases.months:
        raise Unreadable
    return _checked_weekday(moment_of(phrases.day, times[0], zone), phrases.weekdays, zone)


def _checked_weekday(moment: float, weekdays: list[int], zone: ZoneInfo) -> float:
    local = datetime.fromtimestamp(moment, zone)
    if weekdays and local.weekday() not in weekdays:
        raise Invalid(tr("{day} is on another day of the week.", day=local.date()))
    return moment


def _recurrence(phrases: Phrases, times: list[int], zone_name: str, now: float, zone: ZoneInfo) -> Recurrence:
    weekdays, days, months = phrases.weekdays, sorted(set(phrases.days)), sorted(set(phrases.months))
    unit: Unit = "year" if months else "month" if days else "week" if weekdays else "day"
    if (phrases.unit in ("week", "month", "year") and phrases.unit != unit) or (months and not days):
        raise Invalid(
            tr("Say on which day, as in: every week on monday, every month on the 1st, every year on 1 May.")
        )
    if phrases.unit is None and days and weekdays and not months and phrases.repeats:
        raise Invalid(tr("Write that as: every 2 weeks on monday, or: the second monday of every month."))
    if phrases.day or (phrases.unit == "day" and unit != "day" and phrases.step > 1):
        raise Unreadable
    if (
        days
        and weekdays
        and (not phrases.counted or max(days) > 4 or weekdays not in ([weekdays[0]], [0, 1, 2, 3, 4]))
    ):
        raise Unreadable
    if days and any(max(days) > monthrange(2000, month)[1] for month in months):
        raise Invalid(tr("That month has no day {day}.", day=max(days)))
    if phrases.step * {"day": 1, "week": 7, "month": 31, "year": 366}[unit] > _MOST_YEARS * 366:
        raise Unreadable
    if unit == "day" and phrases.step == 1:
        times = sorted({minutes % MIDNIGHT for minutes in times})
    days.sort(key=lambda day: day == LAST)
    start = phrases.start.isoformat() if phrases.start else ""
    recurrence = Recurrence(times, unit, 1, start, weekdays, days, months, zone_name)
    if phrases.step == 1:
        return recurrence
    # The count begins with the first day that fits, from the start or else from now.
    begin = moment_of(phrases.start, 0, zone) - 1 if phrases.start else now
    first = recurrence.next_after(begin, zone) - MINUTE * NOON * (times[0] >= MIDNIGHT)
    return replace(
        recurrence, step=phrases.step, start=datetime.fromtimestamp(first, zone).date().isoformat()
    )
