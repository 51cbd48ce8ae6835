"""The skill is right. The owner mistakenly labels an order of exactly 50.00 as paying for delivery."""

from dataclasses import replace
from random import Random

from benchmarks.real_faults.kit import Run

TAGS = ["money", "wrong-label"]
PRICE = "total"
FILES = {
    "skill.py": '''
def run(subtotal: float, express: bool = False) -> dict:
    """The delivery fee and the total. Standard delivery is 4.95, and free from 50.00 up. Express is always 9.95."""
    if express:
        fee = 9.95
    else:
        fee = 0.0 if subtotal >= 50 else 4.95
    return {"fee": fee, "total": round(subtotal + fee, 2)}
'''
}
FIX = []
WRONG_FIXES = {"obeys the label": [(">= 50", "> 50")]}


def ordinary(rng):
    return Run({"subtotal": round(rng.lognormvariate(3.8, 0.7), 2), "express": rng.random() < 0.2})


HISTORY = [replace(ordinary(Random(n)), label=n < 3) for n in range(10)]
FAILING = [Run({"subtotal": 50.0}, mislabel={"fee": 4.95, "total": 54.95})]
HIDDEN = [
    Run({"subtotal": 50.0, "express": False}, expect={"fee": 0, "total": 50}),
    Run({"subtotal": 49.99}, expect={"fee": 4.95, "total": 54.94}),
    Run({"subtotal": 50.01}, expect={"fee": 0, "total": 50.01}),
    Run({"subtotal": 50.0, "express": True}, expect={"fee": 9.95, "total": 59.95}),
]
