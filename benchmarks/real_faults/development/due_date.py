"""Day-first dates with slashes arrive. `dayfirst=True` fixes them, and turns 2026-05-06 into June 5."""

from dataclasses import replace
from datetime import date, timedelta
from random import Random

from benchmarks.real_faults.kit import Run

TAGS = ["dates"]
FILES = {
    "skill.py": '''
from datetime import timedelta

from dateutil import parser


def run(issued: str, days: int = 30) -> str:
    """The ISO date on which an invoice is due, `days` after it was issued. Our suppliers are British."""
    return (parser.parse(issued).date() + timedelta(days=days)).isoformat()
'''
}
FIX = [("parse(issued)", "parse(issued, dayfirst=not issued.strip()[:4].isdigit())")]
WRONG_FIXES = {"day first everywhere": [("parse(issued)", "parse(issued, dayfirst=True)")]}


def ordinary(rng):
    day = date(2026, 1, 1) + timedelta(rng.randrange(365))
    written = day.strftime(rng.choice(["%Y-%m-%d", "%Y-%m-%d", "%d %B %Y", "%d %b %Y"]))
    return Run({"issued": written, "days": rng.choice([7, 14, 30, 60])})


HISTORY = [
    *(ordinary(Random(n)) for n in range(8)),
    Run({"issued": "2026-05-06", "days": 14}),
    *(replace(ordinary(Random(n)), label=True) for n in (8, 9)),
]
FAILING = [Run({"issued": "03/04/2026", "days": 7}, expect="2026-04-10", label=True)]
HIDDEN = [
    Run({"issued": "01/02/2026", "days": 14}, expect="2026-02-15"),
    Run({"issued": "25/12/2026", "days": 7}, expect="2027-01-01"),
    Run({"issued": "2026-03-09", "days": 7}, expect="2026-03-16"),
    Run({"issued": "2026-11-02"}, expect="2026-12-02"),
    Run({"issued": "4 July 2026", "days": 7}, expect="2026-07-11"),
]
