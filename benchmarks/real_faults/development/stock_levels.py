"""A warehouse's export comes with semicolons, decimal commas and a BOM. The other warehouse's stays as it was."""

from random import Random

from benchmarks.real_faults.kit import File, Run

TAGS = ["csv", "crash"]
PRICE = "value"
FILES = {
    "skill.py": '''
import csv
from pathlib import Path


def run(export: Path) -> dict:
    """The value of a warehouse's stock, and the SKUs with fewer than five left, in file order."""
    rows = list(csv.DictReader(export.read_text(encoding="utf-8").splitlines()))
    value = sum(int(row["qty"]) * float(row["unit_cost"]) for row in rows)
    return {"value": round(value, 2), "reorder": [row["sku"] for row in rows if int(row["qty"]) < 5]}
'''
}
READ = 'rows = list(csv.DictReader(export.read_text(encoding="utf-8").splitlines()))'
LINES = 'lines = export.read_text(encoding="{}").splitlines()\n    rows = list(csv.DictReader(lines, delimiter={}))'
SNIFF = '";" if ";" in lines[0] else ","'
COMMA = ('float(row["unit_cost"])', 'float(row["unit_cost"].replace(",", "."))')
FIX = [(READ, LINES.format("utf-8-sig", SNIFF)), COMMA]
WRONG_FIXES = {
    "reads only semicolons": [(READ, LINES.format("utf-8-sig", '";"')), COMMA],
    "misses the BOM": [(READ, LINES.format("utf-8", SNIFF)), COMMA],
}


def stock(rng, german=False, least=0):
    rows = [
        (f"S-{rng.randrange(999)}", rng.randrange(least, 30), rng.randrange(50, 9000))
        for _ in range(rng.randint(3, 12))
    ]
    text = "\n".join(["sku,qty,unit_cost", *(f"{sku},{qty},{cents / 100:.2f}" for sku, qty, cents in rows)])
    if german:
        text = "\ufeff" + text.replace(",", ";").replace(".", ",").replace("\n", "\r\n")
    right = {
        "value": sum(qty * cents for _, qty, cents in rows) / 100,
        "reorder": [s for s, q, _ in rows if q < 5],
    }
    return Run(
        {"export": File("hamburg.csv" if german else rng.choice(["leeds.csv", "hamburg.csv"]), text)},
        expect=right,
    )


ordinary = stock
HISTORY = [stock(Random(n)) for n in range(10)]
FAILING = [stock(Random(20), True, 5), stock(Random(21), True, 5), stock(Random(22))]
HIDDEN = [stock(Random(30 + n), n < 4) for n in range(6)]
