"""The upper limit of a band is used as its width, which shows once sales reach the third band."""

from dataclasses import replace
from random import Random

from benchmarks.real_faults.kit import Run

TAGS = ["money", "silent", "several-files"]
PRICE = "commission"
FILES = {
    "skill.py": '''
from bands import commission


def run(deals: list[float]) -> dict:
    """A month's net sales and commission. Each rate in plan.csv applies only to the sales inside its own band."""
    sales = round(sum(deals), 2)
    return {"sales": sales, "commission": round(commission(sales), 2)}
''',
    "bands.py": """
import csv
from pathlib import Path


def load():
    with open(Path(__file__).with_name("plan.csv"), newline="") as f:
        return [(float(r["up_to"] or "inf"), float(r["rate"])) for r in csv.DictReader(f)]


def commission(sales):
    earned, left = 0.0, max(sales, 0)
    for up_to, rate in load():
        part = min(left, up_to)
        earned += part * rate
        left -= part
    return earned
""",
    "plan.csv": "up_to,rate\n10000,0.02\n30000,0.04\n60000,0.06\n,0.08\n",
}
FIX = [("part = min(left, up_to)", "part = min(left, up_to - (max(sales, 0) - left))")]
WRONG_FIXES = {"edits one band": [("30000,0.04", "20000,0.04")]}


def month(deals):
    sales = sum(deals)
    earned = sum(max(0, sales - start) for start in (0, 10000, 30000, 60000)) * 0.02
    return Run({"deals": deals}, expect={"sales": sales, "commission": round(earned, 2)})


def ordinary(rng):
    return month([rng.randrange(-300, 4900, 10) for _ in range(rng.randint(0, 6))])


HISTORY = [replace(ordinary(Random(n)), label=n < 2) for n in range(12)]
FAILING = [replace(month([21000, 9500, 6500]), label=True)]
HIDDEN = [month(d) for d in ([45000, 30000], [30000], [52000, -1500], [120000], [-800], [12000, 400])]
