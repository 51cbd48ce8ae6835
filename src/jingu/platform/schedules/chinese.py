"""Rewrites a schedule written in Chinese into the English words that the parser knows."""

from __future__ import annotations

import re
from collections.abc import Callable

from jingu.platform.schedules.words import DAYS, MONTHS

_DIGITS = {digit: n for n, digit in enumerate("零一二三四五六七八九")} | {"两": 2, "〇": 0}
_WEEKDAYS = dict(zip("一二三四五六日天1234567", (*DAYS, "sun", *DAYS), strict=True))
_TRADITIONAL = str.maketrans("週禮點時鐘個號後兩從開間這", "周礼点时钟个号后两从开间这")
_UNITS = {
    "秒": "s",
    "分钟": "m",
    "分": "m",
    "小时": "h",
    "钟头": "h",
    "天": "days",
    "日": "days",
    "周": "weeks",
}
_UNIT = "|".join(_UNITS)
# A numeral that begins the time, as in 周一三点, is no weekday.
_DAY = r"[一二三四五六日天](?![点号])|[1-7](?![\d:.点])"


def _weekdays(found: re.Match[str]) -> str:
    prefix = {"下": "following ", "本": "current ", "这": "current ", "": ""}[found[1] or ""]
    words = {**_WEEKDAYS, "到": "to", "至": "to", "-": "to"}
    return f" {prefix}{' '.join(words[char] for char in found[2] if char in words)} "


def _number(found: re.Match[str]) -> str:
    tens, ten, ones = found[0].rpartition("十")
    if not ten:
        return "".join(str(_DIGITS[digit]) for digit in ones)
    return (
        str(10 * _DIGITS[tens or "一"] + _DIGITS[ones or "零"])
        if {tens, ones} <= {"", *_DIGITS}
        else found[0]
    )


def _clock(found: re.Match[str]) -> str:
    minute = {"半": "30", "1刻": "15", "3刻": "45"}.get(found[2], (found[2] or "").rstrip("分"))
    return f" at {found[1]}:{minute:0>2} " if minute else f" at {found[1]} "


def _duration(text: str) -> str:
    return re.sub(rf"个?({_UNIT})", lambda unit: f" {_UNITS[unit[1]]} ", text)


_SPAN = rf"(?:[\d.]+ ?个?(?:{_UNIT}) ?)+"
_RULES: tuple[tuple[str, str | Callable[[re.Match[str]], str]], ...] = (
    ("星期|礼拜", "周"),
    ("(北京|中国)时间", " asia/shanghai "),
    ("每?个?(隔周|双周)|每隔一周", "每2周"),
    ("每隔一天|隔天", "每2天"),
    ("每2周(?=[一二三四五六日天])", "每2周 周"),
    ("每周天", "每周日"),
    (rf"(?:([下本这])个?)?周([一二三四五六日天1-7](?:[、,和及到至-]?周?(?:{_DAY}))*)", _weekdays),
    ("[零〇一二两三四五六七八九十]+", _number),
    (r"(\d+)个半(?=小时|钟头)", r"\1.5"),
    ("半个?(小时|钟头)", "30分钟"),
    (r"从(.+?)(?:开始|起)", r" starting \1 "),
    (r"(\d{4}) ?年 ?(\d\d?) ?月 ?(\d\d?) ?[日号]", r" \1-\2-\3 "),
    (r"每隔? ?(\d+) ?个月", r" every \1 months "),
    (r"(?<!\d)(1[0-2]|0?[1-9]) ?月 ?(\d\d?) ?[日号]", lambda m: f" {MONTHS[int(m[1]) - 1]} {m[2]}th "),
    (r"(\d\d?) ?[点时](?:钟|整| ?(半|[13]刻|\d\d?分?))?", _clock),
    (rf"每隔? ?({_SPAN})", lambda m: f" every {_duration(m[1])} "),
    (rf"过?({_SPAN})[之以]?后", lambda m: f" in {_duration(m[1])} "),
    ("每个?月末|每个?月底", " every month last day "),
    ("月末|月底|最后1天", " last day "),
    ("最后1个", " last "),
    (r"第(\d+)[个天]", r" \1th "),
    (r"(\d\d?)[、,和](?=[\d、,和]+[日号])", r" \1th "),
    (r"(\d\d?) ?[日号]", r" \1th "),
    ("每个?月", " every month "),
    ("每年", " every year "),
    ("每个?(小时|钟头)", " every hour "),
    ("每分钟", " every minute "),
    ("工作日", " weekday "),
    ("周末", " weekend "),
    ("每个?周", " every week "),
    ("每[天日]|天天", " every day "),
    ("([每今明])晚上?", r"\1天晚上"),
    ("([每今明])早[上晨]?", r"\1天早上"),
    ("每天", " every day "),
    ("大后天", " in 3 days "),
    ("后天", " in 2 days "),
    ("明[天日]", " tomorrow "),
    ("今[天日]", " today "),
    ("凌晨|早上|早晨|清晨|上午|早", " morning "),
    ("中午(?= *(?:at )?\\d)", " lunchtime "),
    ("中午|正午", " noon "),
    ("下午", " afternoon "),
    ("傍晚", " evening "),
    ("午夜(?! *(?:at )?\\d)", " midnight "),
    ("晚上|夜里|夜间|半夜|深夜|午夜|晚", " night "),
    ("除了?(.+?)(?:以外|之外|外)", r" except \1 ; "),
    ("每个?|每逢", " every "),
    ("[到至]", " to "),
    ("从", " from "),
    ("[、和及]", " and "),
    ("次日|的|在|于|逢|。", " "),
)


def to_english(text: str) -> str:
    """Takes normalised text. Chinese that it does not know is left in, for the parser to refuse."""
    if text.isascii():
        return text
    text = text.translate(_TRADITIONAL)
    for pattern, replacement in _RULES:
        text = re.sub(pattern, replacement, text)
    return " ".join(text.split())
