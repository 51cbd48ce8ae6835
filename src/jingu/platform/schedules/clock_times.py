"""Reads times of day, and spans of the day such as quiet hours."""

from __future__ import annotations

import re
from itertools import product
from typing import NamedTuple

from jingu.platform.errors import Invalid
from jingu.platform.language import tr
from jingu.platform.schedules.chinese import to_english
from jingu.platform.schedules.words import normalise, plain_words
from jingu.platform.values import clip

NOON, MIDNIGHT = 12 * 60, 24 * 60
PART_OF_DAY = "morning|lunchtime|afternoon|evening|night"
TIME = r"(?:(?:half|(?:a )?quarter) (?:past|to) )?\d\d?(?:[:.h]\d\d(?::00)?)?(?:[ap]m|h| ?o['’]?clock)?"
CLOCK = rf"(?:(?:{PART_OF_DAY}) )?(?:at )?{TIME}(?: (?:in the |at )?(?:{PART_OF_DAY})(?! (?:at )?\d))?"
"""A time with its part of the day, before it as in Chinese or after it as in English."""
_OFFSETS = {"half past": 30, "quarter past": 15, "quarter to": -15}


class ClockTime(NamedTuple):
    minutes: int
    """Since the day began. 24 hours or more is in the night after it."""
    certain: bool
    """False for a time such as `7`, which may be in either half of the day."""

    def readings(self) -> list[int]:
        return (
            [self.minutes % MIDNIGHT] if self.certain else [self.minutes % NOON, self.minutes % NOON + NOON]
        )


def read_clock(text: str, part: str = "") -> ClockTime:
    """Reads a match of `CLOCK`. `part` is the part of the day, if the text itself names none."""
    found = re.search(r"(\d+)(?:[:.h](\d\d)(?::00)?)?([ap]m|h)?", text)
    assert found is not None
    hour, minute, suffix = int(found[1]), int(found[2] or 0), found[3] or ""
    part = next(iter(re.findall(PART_OF_DAY, text)), part)
    too_late = hour > 12 if suffix.endswith("m") else hour * 60 + minute > MIDNIGHT
    if minute > 59 or too_late or "half to" in text:
        raise Invalid(tr("{text!r} is not a time of day.", text=text.removeprefix("at ")))
    certain = bool(suffix or part) or hour > 12 or found[1].startswith("0")
    if suffix.endswith("m"):
        hour = hour % 12 + 12 * (suffix == "pm")
    if part in ("evening", "night") and hour % 12 == 0 and suffix != "pm":
        hour = 24
    elif part == "night" and hour < 5:
        hour += 24
    elif part and not suffix and hour <= 12:
        afternoon = hour < 10 or hour == 12 if part == "lunchtime" else part != "morning"
        hour = hour % 12 + 12 * afternoon
    offset = sum(minutes for words, minutes in _OFFSETS.items() if words in text)
    minutes = hour * 60 + minute + offset
    return ClockTime(minutes + MIDNIGHT * (minutes < 0), certain)


def format_clock(minutes: int) -> str:
    return f"{minutes % MIDNIGHT // 60:02d}:{minutes % 60:02d}"


def read_hours(text: str) -> str:
    """Parses quiet hours into `22:00-07:00`, or '' for none. Raises `Invalid` if they can be read two ways."""
    typed = normalise(text)
    if typed in ("", "off", "none", "关", "关闭", "无"):
        return ""
    found = re.fullmatch(
        rf"(?:from |between )?({CLOCK}) ?(?:-|to|and) ?({CLOCK})", plain_words(to_english(typed))
    )
    if not found:
        raise Invalid(
            tr("Quiet hours are written like 22:00-07:00 or 10pm to 7am, not {text!r}.", text=clip(text, 40))
        )
    start, end = read_clock(found[1]), read_clock(found[2])
    in_order = not (start.certain or end.certain) and start.minutes < end.minutes
    if in_order or re.fullmatch(r"\d\d:\d\d-\d\d:\d\d", typed) or any(map(_is_24_hour, found.groups())):
        start, end = start._replace(certain=True), end._replace(certain=True)
    spans = [(a, b) for a, b in product(start.readings(), end.readings()) if a != b]
    if not spans or found[1] == found[2]:
        raise Invalid(tr("Quiet hours must end at another time than they start."))
    shortest = min((b - a) % MIDNIGHT for a, b in spans)
    likely = [(a, b) for a, b in spans if (b - a) % MIDNIGHT == shortest or _is_night(a, b)]
    if not (start.certain or end.certain):
        # "11 to 7" is a night's sleep, but "9 to 5" may well be by day.
        likely = [(a, b) for a, b in likely if _is_night(a, b)] or likely
    shown = [f"{format_clock(a)}-{format_clock(b)}" for a, b in likely]
    if len(shown) > 1:
        raise Invalid(
            tr("Do you mean {first} or {second}? Write it that way.", first=shown[0], second=shown[1])
        )
    return shown[0]


def _is_24_hour(text: str) -> bool:
    return bool(re.fullmatch(r"(?:at )?(?:1[3-9]|2[0-3])(?:[:.h]\d\d)?", text))


def _is_night(start: int, end: int) -> bool:
    return (start >= 18 * 60 or start <= 2 * 60) and 6 * 60 <= end <= 11 * 60
