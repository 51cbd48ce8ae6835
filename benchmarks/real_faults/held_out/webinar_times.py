"""A fixed five hours between New York and London is wrong in the weeks when only one has changed its clocks."""

from dataclasses import replace
from datetime import datetime, timedelta
from random import Random

from benchmarks.real_faults.kit import Run

TAGS = ["dates", "silent"]
FILES = {
    "skill.py": '''
from datetime import timedelta

from dateutil import parser


def run(start: str) -> str:
    """A webinar's start, given in New York local time, as London local time: YYYY-MM-DD HH:MM."""
    when = parser.parse(start)
    london = when + timedelta(hours=5)
    return london.strftime("%Y-%m-%d %H:%M")
'''
}
FIX = [
    ("import parser", "import parser, tz"),
    (
        "when + timedelta(hours=5)",
        'when.replace(tzinfo=tz.gettz("America/New_York")).astimezone(tz.gettz("Europe/London"))',
    ),
]
WRONG_FIXES = {
    "four hours": [("hours=5", "hours=4")],
    "four hours in March": [("hours=5", "hours=4 if when.month == 3 else 5")],
}


def ordinary(rng):
    when = datetime(2025, 11, 10, rng.randint(8, 20), rng.choice([0, 30])) + timedelta(rng.randrange(110))
    return Run({"start": when.strftime(rng.choice(["%Y-%m-%d %H:%M", "%B %d, %Y %I:%M %p"]))})


HISTORY = [replace(ordinary(Random(n)), label=n < 2) for n in range(12)]
FAILING = [Run({"start": "2026-03-12 11:00"}, expect="2026-03-12 15:00", label=True)]
HIDDEN = [
    Run({"start": start}, expect=expect)
    for start, expect in [
        ("2026-03-24 19:30", "2026-03-24 23:30"),
        ("2026-03-04 10:00", "2026-03-04 15:00"),
        ("July 09, 2026 08:00 PM", "2026-07-10 01:00"),
        ("2026-10-28 09:00", "2026-10-28 13:00"),
        ("2026-03-31 12:00", "2026-03-31 17:00"),
    ]
]
