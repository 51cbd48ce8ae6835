"""Renewals are stepped a month at a time, so one from the 31st sticks at the 28th. One label has a typo."""

from dataclasses import replace
from random import Random

from benchmarks.real_faults.kit import Run

TAGS = ["dates", "silent", "wrong-label"]
FILES = {
    "skill.py": '''
from datetime import date

from dateutil.relativedelta import relativedelta


def run(started: str, count: int) -> list[str]:
    """A monthly plan's next renewals: on the day of the month that it started, or the last day of a shorter month."""
    day, renewals = date.fromisoformat(started), []
    for _ in range(count):
        day += relativedelta(months=1)
        renewals.append(day.isoformat())
    return renewals
'''
}
FIX = [("months=1)", "months=1, day=date.fromisoformat(started).day)")]
WRONG_FIXES = {"keeps to the month's end": [("months=1)", "months=1, day=31 if day.day >= 28 else None)")]}


def ordinary(rng):
    return Run(
        {"started": f"2026-{rng.randint(1, 12):02}-{rng.randint(1, 28):02}", "count": rng.randrange(7)}
    )


HISTORY = [
    *(replace(ordinary(Random(n)), label=n < 2) for n in range(9)),
    Run({"started": "2026-04-28", "count": 2}),
]
FAILING = [
    Run({"started": "2026-01-31", "count": 2}, expect=["2026-02-28", "2026-03-31"], label=True),
    Run(
        {"started": "2026-08-31", "count": 2},
        expect=["2026-09-30", "2026-10-31"],
        mislabel=["2026-09-30", "2026-10-13"],
    ),
]
HIDDEN = [
    Run({"started": "2026-01-30", "count": 3}, expect=["2026-02-28", "2026-03-30", "2026-04-30"]),
    Run({"started": "2027-12-31", "count": 3}, expect=["2028-01-31", "2028-02-29", "2028-03-31"]),
    Run({"started": "2026-02-28", "count": 1}, expect=["2026-03-28"]),
    Run({"started": "2026-06-15", "count": 0}, expect=[]),
]
