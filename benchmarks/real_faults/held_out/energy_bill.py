"""An account goes into credit, marked CR after the amount, and the credit is reported as a debt."""

from dataclasses import replace
from random import Random

from benchmarks.real_faults.kit import File, Run, pdf

TAGS = ["pdf", "silent"]
PRICE = ""
FILES = {
    "skill.py": r'''
import re
from pathlib import Path

from pypdf import PdfReader


def run(bill: Path) -> float:
    """What we owe according to an energy bill: its new balance, negative if the supplier owes us."""
    text = "\n".join(page.extract_text() for page in PdfReader(bill).pages)
    m = re.search(r"New balance\s+£([\d,]+\.\d\d)", text)
    if not m:
        raise ValueError("not an energy bill")
    amount = float(m.group(1).replace(",", ""))
    return amount
'''
}
FIX = [(r'\.\d\d)"', r'\.\d\d)( *CR\b)?"'), ("return amount", "return -amount if m.group(2) else amount")]
WRONG_FIXES = {"CR anywhere": [("return amount", 'return -amount if " CR" in text else amount')]}


def bill(before, paid, charges):
    def shown(pence):
        return f"£{abs(pence) / 100:,.2f}" + (" CR" if pence < 0 else "")

    new = before - paid + charges
    lines = [
        "Your energy bill",
        f"Previous balance {shown(before)}",
        f"Payments received {shown(-paid)}",
        f"Charges {shown(charges)}",
        f"New balance {shown(new)}",
    ]
    return Run({"bill": File("bill.pdf", pdf(lines))}, expect=new / 100)


def ordinary(rng):
    before = rng.randrange(4000, 90000)
    return bill(before, rng.choice([before, before, 0]), rng.randrange(4000, 60000))


HISTORY = [ordinary(Random(n)) for n in range(12)]
FAILING = [
    replace(bill(8000, 20000, 7735), note="They say that we have nothing to pay and have money left over.")
]
HIDDEN = [
    bill(-4265, 0, 15020),
    bill(0, 150000, 9120),
    bill(9000, 9000, 11050),
    bill(-9000, 5000, 3011),
    Run({"bill": File("bill.pdf", pdf(["Price change notice"]))}, refuses=True),
]
