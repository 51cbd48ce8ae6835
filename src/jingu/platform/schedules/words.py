"""Durations, and the words that schedules are made of."""

from __future__ import annotations

import re
import unicodedata

from jingu.platform.clock import DAY, HOUR, MINUTE

MAX_AHEAD_S = 100 * 365 * DAY
MONTHS = ("jan", "feb", "mar", "apr", "may", "jun", "jul", "aug", "sep", "oct", "nov", "dec")
DAYS = ("mon", "tue", "wed", "thu", "fri", "sat", "sun")
MONTH, WEEKDAY = f"(?:{'|'.join(MONTHS)})", f"(?:{'|'.join(DAYS)})"

_UNITS = {
    **dict.fromkeys(("s", "sec", "secs", "second", "seconds"), 1),
    **dict.fromkeys(("m", "min", "mins", "minute", "minutes"), MINUTE),
    **dict.fromkeys(("h", "hr", "hrs", "hour", "hours"), HOUR),
    **dict.fromkeys(("d", "day", "days"), DAY),
    **dict.fromkeys(("w", "week", "weeks"), 7 * DAY),
}
_PART = re.compile(r" ?(?:and )?(\d{1,6}(?:\.\d{1,3})?|an? )? ?([a-z]+)", re.ASCII)
_NUMBERS = ("one", "two", "three", "four", "five", "six", "seven", "eight", "nine", "ten", "eleven", "twelve")
_SYNONYMS = (
    *((word, str(n)) for n, word in enumerate(_NUMBERS, 1)),
    *(("fifteen", "15"), ("twenty", "20"), ("thirty", "30"), ("forty[ -]5", "45"), ("forty", "40")),
    (r"(?<=\d)(?<![:.]\d\d) (15|20|30|40|45)(?= ?[ap]\.?m)", r":\1"),
    *(("first", "1st"), ("third", "3rd"), ("fourth", "4th"), ("fifth", "5th")),
    ("each", "every"),
    ("half an? hour|half[ -]hour", "30m"),
    ("(?:an|1) hour and a half", "90m"),
    ("every (?:other|second|2nd)(?= (?:day|week|month|year|hour)s?\\b)|every other", "every 2"),
    ("second(?= [a-z])", "2nd"),
    ("fortnightly|every fortnight", "every 2 weeks"),
    ("quarterly|every quarter", "every 3 months"),
    ("hourly|once an hour", "every hour"),
    ("daily|everyday|once a day", "every day"),
    ("nightly", "every night"),
    ("weekly|once a week", "every week"),
    ("monthly|once a month", "every month"),
    ("yearly|annually|once a year", "every year"),
    ("(?:week|work|working|business) ?days", "every weekday"),
    ("(?:work|working|business) ?day", "weekday"),
    ("weekends", "every weekend"),
    ("(morning|afternoon|evening|night)s", r"every \1"),
    ("(mon|tue|wed|thu|fri|sat|sun)(?:s|nes|rs|ur)?days", r"every \1"),
    ("(mon|tue|wed|thu|fri|sat|sun)(?:(?:s|nes|rs|ur)?day|s|rs?)", r"\1"),
    ("(jan|feb|mar|apr|jun|jul|aug|sep|oct|nov|dec)(?:r?uary|ch|il|e|y|ust|t|t?ember|ober)", r"\1"),
    ("tonight", "today night"),
    ("this (?=morning|afternoon|evening)", "today "),
    ("(?:12 )?(?:noon|midday)", "12pm"),
    ("(?:12 )?midnight", "24:00"),
    ("through|thru|till|til|until", "to"),
    ("beginning", "starting"),
)


def normalise(text: str) -> str:
    """Lowers the case, collapses spaces, and turns full-width characters into plain ones."""
    return " ".join(unicodedata.normalize("NFKC", text).lower().split())


def plain_words(text: str) -> str:
    """Rewrites normalised English into the few words that the parser knows."""
    for pattern, replacement in _SYNONYMS:
        text = re.sub(rf"\b(?:{pattern})\b", replacement, text)
    text = re.sub(r"(?<=\d) ?([ap])\.? ?m\b\.?", r"\1m", text)
    return " ".join(re.sub("[–—~]", "-", text).rstrip(".!").split())


def parse_duration(text: str) -> float | None:
    """Returns the seconds in `90m`, `1h 30m`, `2 days` or `hour`, or None if it is not a duration."""
    text, total, position = normalise(text), 0.0, 0
    while position < len(text):
        if not (part := _PART.match(text, position)) or part[2] not in _UNITS:
            return None
        total += (float(part[1]) if part[1] and part[1][0].isdigit() else 1) * _UNITS[part[2]]
        position = part.end()
    return total if text and total <= MAX_AHEAD_S else None


def format_duration(seconds: float) -> str:
    left, parts = round(seconds), []
    for unit in "dhms":
        whole, left = divmod(left, _UNITS[unit])
        parts += [f"{whole}{unit}"] * bool(whole)
    return "".join(parts) or "0m"
