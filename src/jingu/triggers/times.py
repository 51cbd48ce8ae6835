"""Parses and formats times, durations and cron expressions."""

from __future__ import annotations

import re
import unicodedata
from datetime import date, datetime, time, timedelta
from zoneinfo import ZoneInfo

from cronsim import CronSim, CronSimError

from jingu.platform.clock import DAY, HOUR, MINUTE, WEEKDAYS
from jingu.platform.errors import Invalid
from jingu.platform.values import clip

_UNITS = {
    **dict.fromkeys(("s", "sec", "secs", "second", "seconds"), 1),
    **dict.fromkeys(("m", "min", "mins", "minute", "minutes"), MINUTE),
    **dict.fromkeys(("h", "hr", "hrs", "hour", "hours"), HOUR),
    **dict.fromkeys(("d", "day", "days"), DAY),
    **dict.fromkeys(("w", "week", "weeks"), 7 * DAY),
}
_PART = re.compile(r" ?(\d{1,6}(?:\.\d{1,3})?|an? )? ?([a-z]+)", re.ASCII)
_HOURS = ("one", "two", "three", "four", "five", "six", "seven", "eight", "nine", "ten", "eleven", "twelve")
_NAMED_HOURS = {"noon": "12", "midnight": "0", **{word: str(n) for n, word in enumerate(_HOURS, 1)}}
_DAY_SETS = {"day": "*", "weekday": "mon-fri", "weekend": "sat,sun"}
_MACROS = {
    "@hourly": "0 * * * *",
    "@daily": "0 0 * * *",
    "@midnight": "0 0 * * *",
    "@weekly": "0 0 * * 0",
    "@monthly": "0 0 1 * *",
    "@yearly": "0 0 1 1 *",
    "@annually": "0 0 1 1 *",
}
_MAX_AHEAD_S = 100 * 365 * DAY


def normalise(text: str) -> str:
    """Lowers the case, collapses spaces, and turns full-width characters into plain ones."""
    return " ".join(unicodedata.normalize("NFKC", text).lower().split())


def parse_duration(text: str) -> float | None:
    """Returns the seconds in `90m`, `1h 30m`, `2 days` or `hour`, or None if it is not a duration."""
    text, total, position = normalise(text), 0.0, 0
    while position < len(text):
        if not (part := _PART.match(text, position)) or part[2] not in _UNITS:
            return None
        total += (float(part[1]) if part[1] and part[1][0].isdigit() else 1) * _UNITS[part[2]]
        position = part.end()
    return total if text and total <= _MAX_AHEAD_S else None


def format_duration(seconds: float) -> str:
    left, parts = round(seconds), []
    for unit in "dhms":
        whole, left = divmod(left, _UNITS[unit])
        parts += [f"{whole}{unit}"] * bool(whole)
    return "".join(parts) or "0m"


def parse_time_of_day(text: str) -> time | None:
    """Parses `9`, `nine`, `9:30`, `9.30pm` or `noon`."""
    if not (found := re.fullmatch(r"(\d\d?|[a-z]+?)(?:[:.](\d\d))? ?(?:([ap])\.?m\.?|o'clock)?", text)):
        return None
    if not (digits := _NAMED_HOURS.get(found[1], found[1])).isdecimal():
        return None
    hour, minute = int(digits), int(found[2] or 0)
    if hour > (12 if found[3] else 23) or minute > 59:
        return None
    return time(hour % 12 + 12 * (found[3] == "p") if found[3] else hour, minute)


def parse_time(text: str, now: float, zone: ZoneInfo) -> float | None:
    """Parses `in 2h`, `2027-03-01 09:00`, `tomorrow at 9`, `friday` or `18:30`. A day alone means 09:00."""
    text, today = (
        normalise(text).removeprefix("at ").removeprefix("on "),
        datetime.fromtimestamp(now, zone).date(),
    )
    if text.startswith("in "):
        return None if (span := parse_duration(text[3:])) is None else now + span
    if re.match(r"\d{4}-\d\d-\d\d[t ]\d\d:\d\d[:z+-]", text) or re.match(r"\d{4}-\d\d-\d\dt", text):
        try:
            given = datetime.fromisoformat(text.upper())
            return _timestamp_in_range(given.replace(tzinfo=given.tzinfo or zone), now)
        except (ValueError, OverflowError):
            return None
    first, _, rest = text.partition(" ")
    if (days := _dates_named(first, today)) is None:
        days, clock = [today, today + timedelta(1)], parse_time_of_day(text)
    else:
        clock = parse_time_of_day(rest.removeprefix("at ")) if rest else time(9)
    if clock is None:
        return None
    moments = [datetime.combine(day, clock, zone) for day in days]
    return _timestamp_in_range(
        next((moment for moment in moments if moment.timestamp() > now), moments[-1]), now
    )


def _timestamp_in_range(moment: datetime, now: float) -> float | None:
    return moment.timestamp() if moment.year > 1970 and moment.timestamp() < now + _MAX_AHEAD_S else None


def _dates_named(word: str, today: date) -> list[date] | None:
    """Returns the dates that the word may mean, the nearest first."""
    if word in ("today", "tomorrow"):
        return [today + timedelta(word == "tomorrow")]
    if (weekday := _weekday(word)) is not None:
        ahead = (weekday - today.weekday()) % 7
        return [today + timedelta(ahead), today + timedelta(ahead + 7)]
    try:
        found = re.fullmatch(r"(2\d{3})[-/](\d\d?)[-/](\d\d?)", word)
        return [date(*map(int, found.groups()))] if found else None
    except ValueError:
        return None


def _weekday(word: str) -> int | None:
    word = word.removesuffix("s")
    return next((n for n, name in enumerate(WEEKDAYS) if len(word) > 2 and name.startswith(word)), None)


def parse_cron(text: str) -> str | None:
    """Turns cron, `@daily` or `every mon and thu at 9` into five cron fields. Returns None for other text."""
    text = normalise(text).removeprefix("cron ")
    if text in _MACROS:
        return _MACROS[text]
    if found := re.fullmatch(r"(?:every (.+?)|daily) at (.+)", text):
        names = re.split(r" ?, ?(?:and )?| and ", found[1] or "day")
        days = [_DAY_SETS.get(name.removesuffix("s")) or _day_name(name) for name in names]
        clock = parse_time_of_day(found[2])
        if clock is None or not all(days):
            return None
        return f"{clock.minute} {clock.hour} * * {'*' if '*' in days else ','.join(days)}"
    fields = text.split()
    if len(fields) < 4 or not all(re.fullmatch(r"[\d*,/-]+", field) for field in fields[:2]):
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


def _day_name(word: str) -> str:
    return "" if (weekday := _weekday(word)) is None else WEEKDAYS[weekday][:3]


def next_cron_time(cron: str, after: float, zone: ZoneInfo) -> float:
    # Asked during the hour that repeats in autumn, cronsim may first name a time in its earlier pass.
    moments = (moment.timestamp() for moment in CronSim(cron, datetime.fromtimestamp(after, zone)))
    return next(moment for moment in moments if moment > after)


def format_time(moment: float, zone: ZoneInfo) -> str:
    return f"{datetime.fromtimestamp(moment, zone):%a %Y-%m-%d %H:%M}"
