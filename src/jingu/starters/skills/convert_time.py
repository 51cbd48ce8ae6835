import re
from datetime import UTC, date, datetime, time, timedelta, timezone, tzinfo
from typing import Any
from zoneinfo import ZoneInfo

REGIONS = ("Europe", "America", "Asia", "Australia", "Africa", "Pacific", "Atlantic", "America/Argentina")
OTHER_NAMES = {
    "Asia/Shanghai": ("beijing", "shenzhen", "china", "北京", "上海"),
    "Asia/Kolkata": ("india", "delhi", "new delhi", "mumbai", "bangalore", "bengaluru"),
    "Asia/Tokyo": ("japan", "jst", "东京"),
    "Europe/London": ("uk", "伦敦"),
    "Europe/Berlin": ("cet", "cest", "munich", "frankfurt"),
    "America/New_York": ("et", "est", "edt", "eastern", "nyc", "boston", "纽约"),
    "America/Los_Angeles": ("pt", "pst", "pdt", "pacific", "san francisco", "seattle"),
}


def run(when: str, source: str, targets: list[str]) -> list[dict[str, Any]]:
    """Say what a time in one place is in others, minding daylight saving.

    `when` is "now", a time today at the source ("15:30", "3pm") or a date and time ("2026-03-29 09:00").
    A place is a large city, an IANA zone or an offset such as UTC+8. A time that a clock change skips or
    repeats is refused.
    """
    moment = read_moment(when, zone(source))
    answers = []
    for target in targets:
        there = moment.astimezone(zone(target))
        answers.append({"place": target, "time": there.isoformat(timespec="minutes"), "day": f"{there:%A}"})
    return answers


def read_moment(when: str, here: tzinfo) -> datetime:
    text, now = when.strip().lower().replace("：", ":"), datetime.now(here)
    if text in ("now", "现在"):
        return now
    match = re.fullmatch(r"(?:(\d{4}-\d\d-\d\d)[ t]+)?(\d{1,2})(?::(\d\d)(?::\d\d)?)? ?(am|pm)?", text)
    if not match or (match[4] and not 1 <= int(match[2]) <= 12):
        raise ValueError(f"{when!r} is not a time such as 15:30, 3pm or 2026-03-29 09:00.")
    hour = int(match[2]) % 12 + 12 * (match[4] == "pm") if match[4] else int(match[2])
    try:
        day = date.fromisoformat(match[1]) if match[1] else now.date()
        moment = datetime.combine(day, time(hour, int(match[3] or 0)), here)
    except ValueError as error:
        raise ValueError(f"{when!r} is not a real time: {error}.") from None
    if moment.utcoffset() != moment.replace(fold=1).utcoffset():
        raise ValueError(
            f"A clock change skips or repeats {when}. Give the source as an offset, such as UTC+1."
        )
    return moment


def zone(place: str) -> tzinfo:
    name = " ".join(place.lower().split())
    if name in ("utc", "gmt", "z"):
        return UTC
    if offset := re.fullmatch(r"(?:utc|gmt)? ?([+-])(0?\d|1[0-4])(?::?([0-5]\d))?", name):
        size = timedelta(hours=int(offset[2]), minutes=int(offset[3] or 0))
        return timezone(size if offset[1] == "+" else -size)
    city = name.title().replace(" ", "_")
    known = [key for key, names in OTHER_NAMES.items() if name in names]
    for key in [*known, *(f"{region}/{city}" for region in REGIONS), place.strip(), city]:
        try:
            return ZoneInfo(key)
        except (KeyError, ValueError, OSError):
            continue
    raise ValueError(f"{place!r} is not a place that this skill knows. Use a zone such as Europe/Paris.")
