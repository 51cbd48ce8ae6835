"""A bank's export starts to write thousands separators and brackets for debits, so the column is read as text."""

from random import Random

from benchmarks.real_faults.kit import File, Run

TAGS = ["csv", "crash"]
PRICE = "spent"
FILES = {
    "skill.py": '''
from pathlib import Path

import pandas as pd


def run(statement: Path) -> dict:
    """The money received and the money spent in a bank statement, both as positive amounts."""
    amounts = pd.read_csv(statement)["Amount"].astype(float)
    received, spent = amounts[amounts > 0].sum(), abs(amounts[amounts < 0].sum())
    return {"received": round(float(received), 2), "spent": round(float(spent), 2)}
'''
}
BRACKETS = '.astype(str).str.replace("(", "-").str.replace(")", "")'
FIX = [(".astype(float)", BRACKETS + '.str.replace(",", "").astype(float)')]
WRONG_FIXES = {
    "drops what it cannot read": [(".astype(float)", BRACKETS + '.pipe(pd.to_numeric, errors="coerce")')]
}


def statement(rng, accounting=False, most=90_000, count=None):
    count = rng.randrange(15) if count is None else count
    cents = [rng.randrange(100, most) * rng.choice([1, -1, -1]) for _ in range(count)]
    lines = ["Date,Payee,Amount"]
    for day, amount in enumerate(cents, 1):
        shown = f"{abs(amount) / 100:,.2f}"
        cell = (f'"({shown})"' if amount < 0 else f'"{shown}"') if accounting else f"{amount / 100:.2f}"
        lines.append(f"2026-03-{day:02},{rng.choice(['Tesco', 'Payroll', 'Rent', 'Shell'])},{cell}")
    right = {"received": sum(c for c in cents if c > 0) / 100, "spent": -sum(c for c in cents if c < 0) / 100}
    return Run({"statement": File(f"statement-{rng.randrange(999)}.csv", "\n".join(lines))}, expect=right)


ordinary = statement
HISTORY = [statement(Random(n)) for n in range(10)]
FAILING = [statement(Random(20), True, count=6), statement(Random(21), True, 400_000, 8)]
HIDDEN = [statement(Random(30 + n), n < 4, 10 ** (4 + n), 7) for n in range(5)]
