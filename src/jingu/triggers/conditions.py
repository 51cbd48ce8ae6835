"""Parses `when`, the line that says what fires a trigger."""

from __future__ import annotations

import math
import operator
import re
from collections.abc import Callable
from dataclasses import asdict
from typing import Any, NamedTuple
from zoneinfo import ZoneInfo

from jingu.platform.clock import DAY, MINUTE
from jingu.platform.errors import Invalid
from jingu.platform.language import tr
from jingu.platform.schedules import (
    Cron,
    Interval,
    Once,
    Recurrence,
    Timetable,
    format_duration,
    normalise,
    parse_duration,
    parse_schedule,
)
from jingu.platform.values import clip, dumps, read_typed
from jingu.triggers.records import TIMED, Kind, Rule

FORMS = """\
Once: 2027-03-01 09:00 | tomorrow at 9 | in 20m
Repeating: every 2h | every weekday at 9:30 | every 2 weeks on monday 9am | every month on the 1st at 9
Also: every day at 9 Europe/Oslo | 每周一早上9点 | 0 9 * * 1-5 (cron)
Events: mail [FOLDER] | calendar URL_OR_FILE 15m before | webhook | github [EVENT,...]
Thresholds: cpu > 90 | memory > 90 | disk [PATH] > 90 | preset NAME > 3 | skill NAME[.FIELD] [JSON INPUT] < 10
Tasks: stuck 30m | after TRIGGER_OR_TASK
A threshold may end in `for 10m`. It, mail and calendar may end in `every 5m`."""

COMPARISONS: dict[str, Callable[[Any, Any], bool]] = {
    ">=": operator.ge,
    "<=": operator.le,
    "!=": operator.ne,
    "==": operator.eq,
    ">": operator.gt,
    "<": operator.lt,
}
HOST = ("cpu", "memory", "disk")
MAX_LEAD_S = 30 * DAY
_MAX_CHARS = 2000
_SIGNS = {"=": "==", "≥": ">=", "≤": "<=", "≠": "!=", "＞": ">", "＜": "<"}
_THRESHOLD = re.compile(r"([^{<>=!≥≤≠＞＜]*?) ?(\{.*\})? ?([<>!=]=|[<>=≥≤≠＞＜]) ?(.+)")


class Condition(NamedTuple):
    kind: Kind
    text: str
    values: dict[str, Any]
    note: str = ""
    """What was assumed in reading it."""


def parse_condition(text: str, now: float, zone: ZoneInfo) -> Condition:
    text = " ".join(text.split())
    if len(text) > _MAX_CHARS:
        raise Invalid(f"`when` has at most {_MAX_CHARS:,} characters.")
    word, rest = re.split(r"(?![a-z]) ?", text + " ", maxsplit=1, flags=re.IGNORECASE)
    word, rest = word.lower(), rest.strip()
    if parser := _PARSERS.get(word):
        return parser(word, rest)
    if (reading := parse_schedule(text, now, zone)) is None:
        unknown = tr("{text!r} is not a time or an event that I know. `when` is one of:", text=clip(text, 80))
        raise Invalid(f"{unknown}\n{FORMS}")
    kinds: dict[type, Kind] = {Once: "once", Interval: "interval", Cron: "cron", Recurrence: "cron"}
    values = asdict(reading.timetable)
    if values.get("zone") == "":
        del values["zone"]
    return Condition(kinds[type(reading.timetable)], reading.text, values, reading.note)


def timetable_of(rule: Rule) -> Timetable:
    """Returns the timetable of a trigger by time."""
    values = rule["condition"]
    if rule["kind"] == "once":
        return Once(values["at"])
    if rule["kind"] == "interval":
        return Interval(values["seconds"])
    return Cron(**values) if "cron" in values else Recurrence(**values)


def describe_condition(rule: Rule, zone: ZoneInfo) -> str:
    """Says how `when` was understood."""
    return timetable_of(rule).describe(zone) if rule["kind"] in TIMED else rule["when"]


def _check_interval(span: float) -> float:
    if span < MINUTE:
        raise Invalid(tr("The shortest interval is 1m."))
    return span


def _split_duration(text: str, word: str, default: float) -> tuple[str, float]:
    """Splits off an ending such as `every 5m`. Returns the rest of the text, and the seconds."""
    found = re.fullmatch(rf"(?:(.*) )?{word} (.+)", text, re.IGNORECASE)
    span = parse_duration(found[2]) if found else None
    return (found[1] or "", span) if found and span is not None else (text, default)


def _split_interval(text: str, default: float) -> tuple[str, float]:
    text, every = _split_duration(text, "every", default)
    return text, _check_interval(every)


def _webhook(word: str, rest: str) -> Condition:
    events = [name for name in re.split(r"[, ]+", rest.lower()) if name]
    if word == "webhook":
        if events:
            raise Invalid("`webhook` takes nothing more. To pick deliveries, use `match`.")
        return Condition("webhook", word, {})
    if not all(re.fullmatch(r"[a-z_\d]+(\.[a-z_]+)?", name) for name in events):
        raise Invalid("GitHub's events are written like: github push,issues.opened")
    return Condition("github", f"github {','.join(events)}".strip(), {"events": events})


def _mail(word: str, rest: str) -> Condition:
    folder, every = _split_interval(rest, 5 * MINUTE)
    folder = folder.strip("\"'") or "INBOX"
    return Condition(
        "mail", f"mail {folder} every {format_duration(every)}", {"folder": folder, "every": every}
    )


def _calendar(word: str, rest: str) -> Condition:
    source, every = _split_interval(rest, 15 * MINUTE)
    lead: float | None = 15 * MINUTE
    if source.lower().endswith(" before"):
        found = re.fullmatch(r"(.+?) ((?:\d+ ?[a-z]+ )+)before", source, re.IGNORECASE)
        source, lead = (found[1], parse_duration(found[2])) if found else ("", None)
    if not source or lead is None or lead > MAX_LEAD_S:
        raise Invalid("Write: calendar URL_OR_FILE 15m before. The most is 30d before.")
    values = {"source": source.strip("\"'"), "lead": lead, "every": every}
    text = f"calendar {values['source']} {format_duration(lead)} before every {format_duration(every)}"
    return Condition("calendar", text, values)


def _threshold(word: str, rest: str) -> Condition:
    rest, lasting = _split_duration(rest, "for", 0)
    rest, every = _split_interval(rest, MINUTE if word in HOST else 5 * MINUTE)
    rest, lasting = _split_duration(rest, "for", lasting)
    found = _THRESHOLD.fullmatch(rest)
    needs_subject, takes_none = word in ("skill", "preset"), word in ("cpu", "memory")
    if not found or (needs_subject and not found[1]) or (takes_none and found[1]):
        raise Invalid(
            "Write a threshold like: cpu > 90, disk /data > 90, preset NAME > 3, skill NAME.FIELD < 10"
        )
    subject, sign, given = found[1], _SIGNS.get(found[3], found[3]), read_typed(found[2] or "{}")
    if not isinstance(given, dict) or (given and word != "skill"):
        raise Invalid('Only a skill takes input, as a JSON object: skill price {"coin": "btc"} > 100')
    limit = parse_number(found[4])
    if limit is None and (sign not in ("==", "!=") or word in HOST):
        raise Invalid(f"{clip(found[4], 40)!r} is not a number. Write it like 1234.5.")
    if word in HOST and limit is not None and not 0 <= limit <= 100:
        raise Invalid(f"{word} is measured in per cent used, from 0 to 100.")
    watched = " ".join(filter(None, [word, subject, dumps(given) if given else ""]))
    values = {
        "watch": word,
        "subject": subject,
        "input": given,
        "sign": sign,
        "limit": read_typed(found[4]) if limit is None else limit,
        "lasting": lasting,
        "every": every,
    }
    ending = f" for {format_duration(lasting)}" * bool(lasting) + f" every {format_duration(every)}"
    return Condition("threshold", f"{watched} {sign} {found[4]}{ending}", values)


def parse_number(value: Any) -> float | None:
    """Parses a number, or text such as `93 %` or `1,234.5`. Returns None for the ambiguous `1,234`."""
    if isinstance(value, str):
        text = normalise(value).removesuffix("%").strip().replace("−", "-")
        if re.fullmatch(r"-?\d{1,3}((,\d{3})+\.\d+|(,\d{3}){2,})", text):
            text = text.replace(",", "")
        value = text
    elif isinstance(value, bool) or not isinstance(value, int | float):
        return None
    try:
        number = float(value)
        return number if math.isfinite(number) else None
    except (ValueError, OverflowError):
        return None


def _stuck(word: str, rest: str) -> Condition:
    if (span := parse_duration(rest.lower().removeprefix("for ") or "30m")) is None:
        raise Invalid("Write: stuck 30m")
    return Condition("stuck", f"stuck {format_duration(_check_interval(span))}", {"seconds": span})


def _after(word: str, rest: str) -> Condition:
    if not rest:
        raise Invalid("Write `after`, then a trigger's name or a task's id.")
    return Condition("after", f"after {rest}", {"target": rest})


_PARSERS: dict[str, Callable[[str, str], Condition]] = {
    **dict.fromkeys(("webhook", "github"), _webhook),
    **dict.fromkeys((*HOST, "skill", "preset"), _threshold),
    "mail": _mail,
    "calendar": _calendar,
    "stuck": _stuck,
    "after": _after,
}
