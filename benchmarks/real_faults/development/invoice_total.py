"""A supplier's invoices grow a second page. The first "Total" is now the one that is carried forward."""

from dataclasses import replace
from random import Random

from benchmarks.real_faults.kit import File, Run, pdf

TAGS = ["pdf", "silent"]
PRICE = "total"
FILES = {
    "skill.py": r'''
import re
from pathlib import Path

from pypdf import PdfReader


def run(invoice: Path) -> dict:
    """An invoice's number, and the total to pay."""
    text = "\n".join(page.extract_text() for page in PdfReader(invoice).pages)
    total = re.findall(r"Total.*?([\d,]+\.\d\d)", text)[0]
    return {"number": re.search(r"Invoice (\S+)", text)[1], "total": float(total.replace(",", ""))}
'''
}
FIX = [('r"Total.*?', 'r"Total (?:due|to pay).*?')]
WRONG_FIXES = {"takes the last total": [("text)[0]", "text)[-1]")]}


def invoice(rng, pages=1, footer=None):
    number, sheets, cents = f"INV-{rng.randrange(10**5)}", [], 0
    for _ in range(pages):
        items = [rng.randrange(500, 60_000) for _ in range(rng.randint(1, 6))]
        cents += sum(items)
        lines = [f"{rng.choice(['Paper', 'Toner', 'Labour'])} {item / 100:,.2f}" for item in items]
        sheets.append([f"Invoice {number}", *lines, f"Total carried forward {cents / 100:,.2f}"])
    sheets[-1][-1] = f"{rng.choice(['Total due', 'Total to pay'])} EUR {cents / 100:,.2f}"
    if rng.random() < 0.4 if footer is None else footer:
        sheets[-1].append(f"Total VAT included {cents / 600:,.2f}")
    return Run(
        {"invoice": File(f"{number}.pdf", pdf(*sheets))}, expect={"number": number, "total": cents / 100}
    )


ordinary = invoice
HISTORY = [invoice(Random(n)) for n in range(10)]
FAILING = [replace(invoice(Random(20), 2, False), label=True), invoice(Random(21), 3, True)]
HIDDEN = [invoice(Random(30 + n), 1 + n % 3, n % 2) for n in range(6)]
