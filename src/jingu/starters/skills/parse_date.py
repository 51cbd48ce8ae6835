import calendar
import re
import unicodedata
from datetime import date, datetime, timedelta
from typing import Literal
from zoneinfo import ZoneInfo

MONTHS = [name.lower() for name in calendar.month_name][1:]
WEEKDAYS = [name.lower() for name in calendar.day_name]
DIGITS = dict(zip("〇零一二两三四五六七八九", "001223456789", strict=True))
COUNTS = ["one", "two", "three", "four", "five", "six", "seven", "eight", "nine", "ten"]
NEAR_DAYS = {
    -3: ("大前天",),
    -2: ("day before yesterday", "前天"),
    -1: ("yesterday", "昨天", "昨日"),
    0: ("today", "tonight", "now", "今天", "今日"),
    1: ("tomorrow", "明天", "明日"),
    2: ("day after tomorrow", "后天"),
    3: ("大后天",),
}
STEPS = {"last": -1, "this": 0, "next": 1, "上上": -2, "上": -1, "这": 0, "本": 0, "下": 1, "下下": 2}
YEARS = {"去年": -1, "今年": 0, "明年": 1}
UNITS = {"天": "day", "日": "day", "周": "week", "星期": "week", "礼拜": "week", "月": "month", "年": "year"}


def run(text: str, order: Literal["dmy", "mdy"] | None = None, timezone: str = "UTC") -> date:
    """Read a date written in English or Chinese, such as "3rd March", "in 2 weeks" or "下周五".

    Relative dates count from today in `timezone`. A bare weekday is the next such day, today included; "this",
    "next" and "last" go by weeks that start on Monday. With no year it is this year. A date such as
    01/02/2026 is refused unless `order` says which comes first.
    """
    try:
        today = datetime.now(ZoneInfo(timezone)).date()
    except (KeyError, ValueError, OSError):
        raise ValueError(f"{timezone!r} is not a time zone such as Asia/Shanghai.") from None
    words = tidy(text)
    try:
        found = relative(words, today) or weekday(words, today) or absolute(words, today, order)
    except (ValueError, OverflowError) as error:
        raise ValueError(f"Cannot read {text!r}: {error}.") from None
    if found is None:
        raise ValueError(f"{text!r} is not a date that this skill can read.")
    return found


def tidy(text: str) -> str:
    """Lower case, with numbers in digits and without filler words."""
    words = unicodedata.normalize("NFKC", text).lower().replace(",", " ")
    words = re.sub(r"\b(the|on|of)\b|(?<=\d)(st|nd|rd|th)\b|个", "", words)
    words = re.sub("[〇零一二两三四五六七八九十]+", lambda match: chinese_number(match[0]), words)
    numbers = {word: str(number) for number, word in enumerate(COUNTS, 1)} | {"a": "1"}
    words = " ".join(numbers.get(word, word) for word in words.split()).rstrip(".。")
    return words if words.isascii() else words.replace(" ", "")


def chinese_number(text: str) -> str:
    tens, ten, ones = "".join(DIGITS.get(letter, letter) for letter in text).partition("十")
    return (tens or "1") + (ones or "0") if ten else tens


def shift(day: date, number: int, unit: str) -> date:
    if unit in ("day", "week"):
        return day + timedelta(days=number * (7 if unit == "week" else 1))
    year, month = divmod(day.year * 12 + day.month - 1 + number * (12 if unit == "year" else 1), 12)
    return date(year, month + 1, min(day.day, calendar.monthrange(year, month + 1)[1]))


def relative(words: str, today: date) -> date | None:
    for days, names in NEAR_DAYS.items():
        if words in names:
            return shift(today, days, "day")
    if match := re.fullmatch(r"(?:in )?(\d+) (day|week|month|year)s?( ago| from now| later)?", words):
        return shift(today, -int(match[1]) if match[3] == " ago" else int(match[1]), match[2])
    if match := re.fullmatch(r"(\d+)(天|日|周|星期|礼拜|月|年)[以之]?([前后])", words):
        return shift(today, -int(match[1]) if match[3] == "前" else int(match[1]), UNITS[match[2]])
    if match := re.fullmatch(r"(last|next|上|下) ?(week|month|year|周|星期|月)", words):
        return shift(today, STEPS[match[1]], UNITS.get(match[2], match[2]))
    if match := re.fullmatch(r"(上|这|本|下)月(\d+)[日号]", words):
        return shift(today, STEPS[match[1]], "month").replace(day=int(match[2]))
    return None


def weekday(words: str, today: date) -> date | None:
    if match := re.fullmatch(r"(上上|下下|上|这|本|下)?(?:周|星期|礼拜)([1-6日天])", words):
        number = int(match[2]) if match[2].isdigit() else 7
    elif match := re.fullmatch(r"(?:(last|this|next) )?([a-z]+)", words):
        number = position(match[2], WEEKDAYS)
    if not match or not number:
        return None
    ahead = number - today.isoweekday()
    return today + timedelta(days=ahead + 7 * STEPS[match[1]] if match[1] else ahead % 7)


def position(word: str, names: list[str]) -> int:
    """From 1, or 0 if the word starts none of the names."""
    return next((n for n, name in enumerate(names, 1) if len(word) >= 3 and name.startswith(word)), 0)


def absolute(words: str, today: date, order: str | None) -> date | None:
    if match := re.fullmatch(r"(\d{4})[-/.](\d\d?)[-/.](\d\d?)(?:[t ]\d\d?:.*)?", words) or re.fullmatch(
        r"(\d{4})(\d\d)(\d\d)", words
    ):
        return date(int(match[1]), int(match[2]), int(match[3]))
    if match := re.fullmatch(r"(?:(\d{4})年|(去年|今年|明年))?(\d\d?)月(\d\d?)[日号]?", words):
        return date(int(match[1] or today.year + YEARS.get(match[2], 0)), int(match[3]), int(match[4]))
    if match := re.fullmatch(r"(\d\d?)[-/.](\d\d?)[-/.](\d{4})", words):
        first, second, year = map(int, match.groups())
        if order is None and first != second and max(first, second) <= 12:
            raise ValueError("either part could be the month, so pass order=dmy or order=mdy")
        day_first = order == "dmy" if order else first > 12
        return date(year, second, first) if day_first else date(year, first, second)
    parts = [part for part in re.split(r"[ ./-]+", words) if not position(part, WEEKDAYS)]
    if match := re.fullmatch(r"(?:(\d\d?) ([a-z]+)|([a-z]+) (\d\d?))(?: (\d{4}))?", " ".join(parts)):
        month = position(match[2] or match[3], MONTHS)
        return date(int(match[5] or today.year), month, int(match[1] or match[4])) if month else None
    return None
