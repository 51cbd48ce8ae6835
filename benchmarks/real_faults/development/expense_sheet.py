"""Some expense workbooks gain title rows above the header, and a row of totals below."""

from random import Random

from benchmarks.real_faults.kit import File, Run, workbook

TAGS = ["workbook", "crash"]
PRICE = "amount"
FILES = {
    "skill.py": '''
from pathlib import Path

from openpyxl import load_workbook


def run(claim: Path) -> list[dict]:
    """The amount claimed in each category of expense, sorted by category."""
    rows = list(load_workbook(claim, data_only=True).active.values)
    header, totals = rows[0], {}
    for row in rows[1:]:
        item = dict(zip(header, row))
        totals[item["Category"]] = totals.get(item["Category"], 0) + item["Amount"]
    return [{"category": name, "amount": round(amount, 2)} for name, amount in sorted(totals.items())]
'''
}
SKIP = ("in rows[1:]:", 'in (row for row in rows[1:] if row[0] != "Total"):')
FIX = [
    ("    header, totals", '    while "Category" not in rows[0]:\n        del rows[0]\n    header, totals'),
    SKIP,
]
WRONG_FIXES = {"skips two rows": [("    header, totals", "    rows = rows[2:]\n    header, totals"), SKIP]}


def claim(rng, titles=0):
    items = [
        (rng.choice(["Meals", "Travel", "Hotel"]), rng.randrange(300, 30_000))
        for _ in range(rng.randrange(bool(titles), 9))
    ]
    rows = [
        ["Date", "Category", "Amount"],
        *([f"2026-04-{n + 10}", name, c / 100] for n, (name, c) in enumerate(items)),
    ]
    if titles:
        above = [
            ["Expense claim"],
            ["Employee", "A. Okafor"],
            ["Approved by", "J. Lind"],
            ["Cost centre", 410],
        ]
        rows = [*above[:titles], *rows, ["Total", None, sum(cents for _, cents in items) / 100]]
    right = [
        {"category": name, "amount": sum(c for n, c in items if n == name) / 100}
        for name in sorted(dict(items))
    ]
    return Run({"claim": File(f"claim-{rng.randrange(999)}.xlsx", workbook({"Claim": rows}))}, expect=right)


ordinary = claim
HISTORY = [claim(Random(n)) for n in range(9)]
FAILING = [claim(Random(20), 2), claim(Random(21), 3), claim(Random(22))]
HIDDEN = [claim(Random(30 + n), n) for n in range(5)]
