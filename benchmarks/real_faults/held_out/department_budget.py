"""A budget names each department only on its first line, and only that line is counted."""

from dataclasses import replace
from random import Random

from benchmarks.real_faults.kit import File, Run, workbook

TAGS = ["workbook", "silent"]
PRICE = ""
FILES = {
    "skill.py": '''
from pathlib import Path

import pandas as pd


def run(book: Path, department: str) -> float:
    """The sum of a department's budget lines, or 0 if it has none."""
    df = pd.read_excel(book, sheet_name="Budget")
    lines = df[df["Department"] == department]
    return round(float(lines["Amount"].sum()), 2)
'''
}
OLD = 'df["Department"] == department'
FIX = [(OLD, '(df["Department"].ffill() == department) & (df["Item"] != "Grand total")')]
WRONG_FIXES = {"fills down into the total": [(OLD, 'df["Department"].ffill() == department')]}


def budget(rng, grouped, pick):
    names = rng.sample(["Sales", "Support", "Design", "Legal", "Stores"], 3)
    rows, totals = [["Department", "Item", "Amount"]], {}
    for name in names:
        items = rng.sample(["Travel", "Training", "Software", "Printing"], rng.randint(2, 4))
        amounts = [rng.randrange(200, 9000, 50) for _ in items]
        totals[name] = sum(amounts)
        rows += [[None if grouped and i else name, item, amounts[i]] for i, item in enumerate(items)]
    rows.append([None, "Grand total", sum(totals.values())])
    name = [*names, "Research"][pick]
    return Run(
        {"book": File("budget.xlsx", workbook({"Budget": rows})), "department": name},
        expect=totals.get(name, 0),
    )


def ordinary(rng):
    return budget(rng, False, rng.choice([0, 1, 2] * 4 + [3]))


HISTORY = [ordinary(Random(n)) for n in range(10)]
FAILING = [replace(budget(Random(20), True, 0), label=True), budget(Random(21), True, 1)]
HIDDEN = [budget(Random(40 + n), True, n) for n in range(4)] + [budget(Random(50), True, 2)]
