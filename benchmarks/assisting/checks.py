"""What a job is, and the checks that jobs share."""

import re
import unicodedata
from collections.abc import Callable
from dataclasses import dataclass
from datetime import datetime, time, timedelta

ZONES = {"en": "America/New_York", "zh": "Asia/Shanghai", "de": "Europe/Berlin", "es": "Europe/Madrid"}
JOBS = {}


class Failed(Exception):
    """The outcome is not what the owner asked for."""


@dataclass(frozen=True)
class Job:
    name: str
    play: Callable
    language: str
    compared: bool  # Also given to nanobot: it needs only a chat, a folder and a memory.


def job(language="en", *, compared=False):
    def register(play):
        name = play.__name__.replace("_", "-")
        JOBS[name] = Job(name, play, language, compared)
        return play

    return register


def expect(holds, otherwise):
    if not holds:
        raise Failed(otherwise)


def same(found, wanted, what):
    expect(found == wanted, f"{what}: {str(found)[:300]}, not {wanted}")


def _plain(text):
    return unicodedata.normalize("NFKC", str(text)).casefold()


def has(text, pattern):
    return bool(re.search(pattern, _plain(text)))


def mentions(text, *patterns):
    for pattern in patterns:
        expect(has(text, pattern), f"No {pattern} in: {text[:300]}")


def omits(text, *patterns):
    for pattern in patterns:
        expect(not has(text, pattern), f"{pattern} is still in: {text[:300]}")


def numbers(text):
    """Every number that the text can be read to hold, with a decimal point or a decimal comma."""
    found = set()
    for figure in re.findall(r"\d+(?:[.,]\d+)*", re.sub(r"(?<=\d) (?=\d{3}\b)", "", _plain(text))):
        for group, point in (",.", ".,"):
            if re.fullmatch(rf"(\d+|\d{{1,3}}(\{group}\d{{3}})+)(\{point}\d+)?", figure):
                found.add(round(float(figure.replace(group, "").replace(point, ".")), 2))
    return found


def states(text, *figures):
    for figure in figures:
        expect(figure in numbers(text), f"No {figure} in: {text[:300]}")


def has_row(rows, label, figure):
    """Some row holds both the label and the figure, in whichever columns."""
    found = any(has(row, label) and any(figure in numbers(cell) for cell in row) for row in rows)
    expect(found, f"No row has {label} and {figure}: {str(rows)[:300]}")


def day_at(now, days, hour, minute=0):
    return datetime.combine(now.date() + timedelta(days), time(hour, minute), now.tzinfo)


def rings(owner, about, wanted, *, days=45):
    """The reminders about this are due at these moments in the coming days, and at no others."""
    due = {moment for moment, text in owner.reminders(days) if has(text, about)}
    shown = [sorted(f"{m.astimezone(owner.zone):%a %F %R}" for m in moments) for moments in (due, wanted)]
    same(*shown, f"Reminders about {about}")


def coming(owner, hour, minute, on, *, days=45):
    """That time of day, on each of the coming days that `on` accepts."""
    now = owner.now()
    moments = (day_at(now, day, hour, minute) for day in range(days + 2))
    return [m for m in moments if 0 < m.timestamp() - now.timestamp() <= days * 86400 and on(m)]
