"""The owner forgets a holiday, and gives a deadline one day early. The skill is right."""

from dataclasses import replace
from datetime import date, timedelta
from random import Random

from benchmarks.real_faults.kit import Run

TAGS = ["dates", "wrong-label", "several-files"]
CLOSED = [
    "2026-01-01",
    "2026-04-03",
    "2026-04-06",
    "2026-05-04",
    "2026-05-25",
    "2026-08-31",
    "2026-12-25",
    "2026-12-28",
    "2027-01-01",
]
FILES = {
    "skill.py": '''
from datetime import date, timedelta
from pathlib import Path


def run(received: str, days: int) -> str:
    """The ISO date `days` working days after a complaint came. Weekends and the days in closed.txt don't count."""
    closed = set((Path(__file__).parent / "closed.txt").read_text().split())
    day = date.fromisoformat(received)
    while days > 0:
        day += timedelta(days=1)
        if day.weekday() < 5 and day.isoformat() not in closed:
            days -= 1
    return day.isoformat()
''',
    "closed.txt": "\n".join(CLOSED) + "\n",
}
FIX = []
WRONG_FIXES = {}


def ordinary(rng):
    return Run(
        {
            "received": str(date(2026, 1, 2) + timedelta(rng.randrange(200))),
            "days": rng.choice([3, 5, 10, 20]),
        }
    )


def case(received, days, expect, **more):
    return Run({"received": received, "days": days}, expect=expect, **more)


HISTORY = [replace(ordinary(Random(n)), label=n < 3) for n in range(12)]
FAILING = [case("2026-08-26", 5, "2026-09-03", mislabel="2026-09-02")]
HIDDEN = [
    case("2026-08-28", 1, "2026-09-01"),
    case("2026-08-24", 10, "2026-09-08"),
    case("2026-12-23", 3, "2026-12-30"),
    case("2026-09-09", 5, "2026-09-16"),
    case("2026-08-26", 5, "2026-09-03"),
]
