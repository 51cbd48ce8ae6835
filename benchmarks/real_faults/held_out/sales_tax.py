"""Floats round some half cents down. The owner reports one truthfully, and mistypes another answer."""

from dataclasses import replace
from random import Random

from benchmarks.real_faults.kit import Run

TAGS = ["money", "silent", "wrong-label"]
PRICE = ""
FILES = {
    "skill.py": '''
def run(net: float, percent: float) -> float:
    """The tax on a net amount, to the nearest cent. Half a cent goes away from zero, on credit notes too."""
    if percent < 0:
        raise ValueError("the rate cannot be negative")
    return round(net * percent / 100, 2)
'''
}
OLD = "round(net * percent / 100, 2)"
FIX = [
    ("def run", "from decimal import ROUND_HALF_UP, Decimal\n\n\ndef run"),
    (
        OLD,
        'float((Decimal(str(net)) * Decimal(str(percent)) / 100).quantize(Decimal("0.01"), ROUND_HALF_UP))',
    ),
]
WRONG_FIXES = {"nudges upwards": [(OLD, "round(net * percent / 100 + 1e-9, 2)")]}


def case(net, percent, expect, **more):
    return Run({"net": net, "percent": percent}, expect=expect, **more)


def ordinary(rng):
    cents, percent = (
        rng.randrange(100, 90000) * rng.choice([1, 1, 1, 1, -1]),
        rng.choice([0, 5, 7, 19, 20, 20]),
    )
    if cents * percent % 100 == 50:
        cents += 1
    return Run({"net": cents / 100, "percent": percent})


HISTORY = [replace(ordinary(Random(n)), label=n < 2) for n in range(12)]
FAILING = [case(42.5, 5, 2.13, label=True), case(81.7, 20, 16.34, mislabel=16.43)]
HIDDEN = [
    case(-42.5, 5, -2.13),
    case(53.5, 5, 2.68),
    case(20.1, 5, 1.01),
    case(81.7, 20, 16.34),
    case(10.01, 20, 2.0),
    Run({"net": 5.0, "percent": -1}, refuses=True),
]
