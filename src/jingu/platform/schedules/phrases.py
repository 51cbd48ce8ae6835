"""Takes a schedule's text apart into its phrases: the zone, the period, the days and the times.

Each step removes the words that it understood. Any word that is left makes the whole text unreadable,
so that nothing is ignored in silence.
"""

from __future__ import annotations

import re
from dataclasses import dataclass, field
from datetime import date, timedelta
from functools import cache
from typing import cast
from zoneinfo import available_timezones

from jingu.platform.errors import Invalid
from jingu.platform.language import tr
from jingu.platform.schedules.clock_times import CLOCK, MIDNIGHT, PART_OF_DAY, ClockTime, read_clock
from jingu.platform.schedules.timetables import LAST, Unit
from jingu.platform.schedules.words import DAYS, MONTH, MONTHS, WEEKDAY, parse_duration

_ABBREVIATIONS = r"[ecmp][sd]?t|[ecw]es?t|bst|ist|jst|kst|hkt|sgt|ae[sd]t|nz[sd]t|msk"
_ISO_DATE = r"(\d{4})[-/.](\d\d?)[-/.](\d\d?)"
_DAYS = rf"(?:{WEEKDAY}|weekday|weekend)"
_DAY_LIST = rf"{_DAYS}(?:(?:[ ,&/+-]|and|to|every)+{_DAYS})*"
_ZONE = (
    rf"\b(?!{_DAYS}/|{MONTH}/)[a-z]{{2,}}(?:/[a-z][\w+-]*)+|\b(?:(?:new|hong|los|sao) )?[a-z]+ time\b|"
    rf"\b(?:{_ABBREVIATIONS})\b"
)
_NTH = r"\d\d?(?:st|nd|rd|th)"
_NOT_A_TIME = r"(?![\d:]|[ap]m|\.\d)"
_A_DAY = rf"\b(?:{_DAYS}|{_NTH}|every day)\b"
_A_TIME = r"\b\d\d?(?:[ap]m|h\d*)?\b"
_TWO_SCHEDULES = (
    rf"{_A_DAY}.*{_A_TIME}.*{_A_DAY}.*{_A_TIME}|{_A_TIME}.*{_A_DAY}.*(?:and|,).*{_A_TIME}.*{_A_DAY}"
)
_FILLERS = {"at", "on", "the", "of", "and", "in", "every", "day", "month", "this", "@"}


class Unreadable(Exception):
    """The text is no schedule."""


@dataclass
class Phrases:
    repeats: bool = False
    unit: Unit | None = None
    step: int = 1
    weekdays: list[int] = field(default_factory=list)
    days: list[int] = field(default_factory=list)
    counted: bool = False
    """`days` count the weekday, as in `the second tuesday`."""
    months: list[int] = field(default_factory=list)
    day: date | None = None
    """A day that is named outright."""
    start: date | None = None
    times: list[ClockTime] = field(default_factory=list)
    part: str = ""
    """A part of the day that was named with no time."""


@cache
def _zones() -> dict[str, str]:
    """Maps the lower-case names of zones, and `oslo time`, to their keys."""
    names = sorted(name for name in available_timezones() if "/" in name)
    cities = {f"{name.rpartition('/')[2].replace('_', ' ').lower()} time": name for name in names}
    return cities | {"beijing time": "Asia/Shanghai"} | {name.lower(): name for name in names}


def split_zone(text: str) -> tuple[str, str]:
    """Returns the text without its time zone, and the zone's key or ''."""
    if found := re.search(r"\b(?:utc|gmt)(?: ?([+-]) ?0?(\d\d?)(?::00)?)?(?![\w/:+-])", text):
        # These zones' names have the opposite sign.
        name = f"etc/gmt{'+' if found[1] == '-' else '-'}{found[2]}" if found[1] else ""
    elif found := re.search(_ZONE, text):
        name = found[0]
    else:
        return text, ""
    if name and name != "local time" and name not in _zones():
        raise Invalid(
            tr("Write the time zone by its IANA name, like Europe/Oslo, not {name!r}.", name=found[0])
        )
    rest = f"{text[: found.start()].rstrip('( ').removesuffix(' in')} {text[found.end() :].lstrip(') ')}"
    return rest.strip(" ,"), _zones().get(name, "") if name else "UTC"


class PhraseReader:
    def __init__(self, text: str, today: date) -> None:
        self._text, self._today, self._found = text, today, Phrases()

    def read(self) -> Phrases:
        """Raises `Unreadable`, or `Invalid` for what can be read in two ways."""
        found = self._found
        if self._take(r"(?:starting(?: from| on)?|from)(?= (?:\d{4}[-/.]|today|tomorrow))"):
            found.start = self._named_day()
        if re.search(r"\bbi-?(weekly|monthly)|bi-every", self._text):
            raise Invalid(tr("Write that as: every 2 weeks on monday, or: every monday and thursday."))
        found.repeats = "every" in self._text.split()
        found.day = self._named_day()
        if re.search(r"\d/\d", self._text):
            raise Invalid(tr("Write the date like 2027-03-01 or 1 March, since 1/3 can be read in two ways."))
        if re.search(_TWO_SCHEDULES, self._text):
            raise Invalid(tr("Those days have different times. Make a schedule for each."))
        self._period()
        self._days_of_month()
        self._weekdays()
        self._times()
        if set(re.split(r"[ ,;&]+", self._text)) - {"", *_FILLERS}:
            raise Unreadable
        return found

    def _take(self, pattern: str) -> re.Match[str] | None:
        """Removes the first match that is made of whole words."""
        if found := re.search(rf"(?<![\w:.])(?:{pattern})(?!\w)", self._text):
            self._text = " ".join(f"{self._text[: found.start()]} ; {self._text[found.end() :]}".split())
        return found

    def _named_day(self) -> date | None:
        today = self._today
        if found := self._take(_ISO_DATE):
            return _date(*map(int, found.groups()))
        if found := self._take(rf"({MONTH}) (\d\d?)(?:st|nd|rd|th)?,? (\d{{4}})"):
            return _date(int(found[3]), MONTHS.index(found[1]) + 1, int(found[2]))
        if found := self._take(rf"(\d\d?)(?:st|nd|rd|th)? (?:of )?({MONTH}),? (\d{{4}})"):
            return _date(int(found[3]), MONTHS.index(found[2]) + 1, int(found[1]))
        if found := self._take("day after tomorrow|tomorrow|today"):
            return today + timedelta({"today": 0, "tomorrow": 1}.get(found[0], 2))
        if found := self._take(r"in (\d{1,4}|a) ?(d|day|w|week)s?"):
            return today + timedelta(int(found[1].replace("a", "1")) * (7 if found[2][0] == "w" else 1))
        if found := self._take(
            rf"(following|current|next week(?: on)?|next) ({WEEKDAY})|({WEEKDAY}) next week"
        ):
            this_week = today + timedelta(DAYS.index(found[2] or found[3]) - today.weekday())
            next_week = this_week + timedelta(7)
            if found[1] == "next" and this_week > today:
                raise Invalid(
                    tr(
                        "Do you mean {first} or {second}? Write it that way.",
                        first=this_week,
                        second=next_week,
                    )
                )
            return this_week if found[1] == "current" else next_week
        return None

    def _period(self) -> None:
        found = self._found
        if every := self._take(r"every (\d{1,3})? ?(day|week|month|year)s?|every (\d{1,3})([dw])"):
            found.step = int(every[1] or every[3] or 1)
            found.unit = cast(Unit, every[2] or {"d": "day", "w": "week"}[every[4]])
        elif self._take(rf"every 2(?= {_DAYS})"):
            found.step, found.unit = 2, "week"
        elif re.search(r"\bof (?:the|a) month\b", self._text):
            found.repeats, found.unit = True, "month"
        if found.step == 0:
            raise Unreadable

    def _days_of_month(self) -> None:
        found = self._found
        found.counted = bool(re.search(rf"(?<!{MONTH} )\b(?:{_NTH}|last) {_DAYS}\b", self._text))
        while bare := (
            self._take(rf"(?<!at )(?P<day>\d\d?) (?:of )?(?P<month>{MONTH})")
            or self._take(rf"(?<!\d\w\w )(?P<month>{MONTH}) (?P<day>\d\d?){_NOT_A_TIME}")
            or (
                found.unit == "month"
                and self._take(rf"(?:on the|on day|on|day) (?P<day>\d\d?){_NOT_A_TIME}(?P<month>)")
            )
        ):
            found.days.append(int(bare["day"]))
            found.months += [MONTHS.index(bare["month"]) + 1] if bare["month"] else []
        while month := self._take(MONTH):
            found.months.append(MONTHS.index(month[0]) + 1)
        while nth := self._take(rf"{_NTH}|last|end(?= of)"):
            found.days.append(int(nth[0][:-2]) if nth[0][0].isdigit() else LAST)
        if any(day == 0 or day > 31 for day in found.days):
            raise Invalid(tr("A day of the month is from 1 to 31."))
        # "1 March and 5 June" is not four days.
        if len(set(found.days)) > 1 and len(set(found.months)) > 1:
            raise Unreadable

    def _weekdays(self) -> None:
        excepted = self._take(rf"(?:except|but not|but)(?: on| for| every)* ({_DAY_LIST})")
        chosen: set[int] = set()
        while listed := self._take(_DAY_LIST):
            chosen |= _read_weekdays(listed[0])
        if excepted:
            chosen = (chosen or set(range(7))) - _read_weekdays(excepted[1])
            if not chosen:
                raise Unreadable
        self._found.weekdays = sorted(chosen)
        # Nobody means a single week by "Mon-Fri at 9".
        self._found.repeats |= len(chosen) > 2 and not self._found.counted

    def _times(self) -> None:
        found = self._found
        if every := self._take(r"every ((?:[\d.]+ ?)?(?:h|hrs?|hours?|m|mins?|minutes?))"):
            found.times = self._times_every(parse_duration(every[1]) or 0)
            return
        whole_day = self._take(PART_OF_DAY) if len(re.findall(PART_OF_DAY, self._text)) == 1 else None
        found.part = whole_day[0] if whole_day else ""
        while clock := self._take(rf"{CLOCK}(?! ?(?:days?|months?)\b)"):
            found.times.append(read_clock(clock[0], found.part))

    def _times_every(self, seconds: float) -> list[ClockTime]:
        """Reads the rest of `every 2h from 9 to 5`. The span is taken to be by day."""
        first, last = 0, MIDNIGHT - 1
        if span := self._take(rf"(?:from |between )?({CLOCK}) ?(?:-|to|and) ?({CLOCK})"):
            start, end = read_clock(span[1]), read_clock(span[2])
            first = next((n for n in start.readings() if n >= 6 * 60), start.readings()[0])
            last = next((n for n in end.readings() if n > first), end.readings()[0] + MIDNIGHT)
        elif past := self._take(r"at :(\d\d)|on the hour"):
            first = int(past[1] or 0)
        if seconds < 60 or seconds % 60 or last >= MIDNIGHT + 5 * 60:
            raise Unreadable
        return [ClockTime(minutes, True) for minutes in range(first, last + 1, int(seconds // 60))]


def _read_weekdays(text: str) -> set[int]:
    chosen: set[int] = set()
    for first, last in re.findall(rf"({_DAYS})(?: ?(?:-|to) ?(?:every )?({WEEKDAY}))?", text):
        if first in DAYS:
            begin, end = DAYS.index(first), DAYS.index(last or first)
            chosen |= {(begin + n) % 7 for n in range((end - begin) % 7 + 1)}
        elif last:
            raise Unreadable
        else:
            chosen |= {5, 6} if first == "weekend" else set(range(5))
    return chosen


def _date(year: int, month: int, day: int) -> date:
    try:
        if not 2000 <= year < 3000:
            raise ValueError
        return date(year, month, day)
    except ValueError:
        raise Invalid(tr("There is no day {day}.", day=f"{year}-{month:02d}-{day:02d}")) from None
