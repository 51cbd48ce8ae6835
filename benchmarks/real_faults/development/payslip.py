"""Payslips rename "Net pay", which crashes the reader. The owner also labels one run with the gross amount."""

from dataclasses import replace
from random import Random

from benchmarks.real_faults.kit import File, Run, pdf

TAGS = ["pdf", "crash", "wrong-label"]
PRICE = "net"
FILES = {
    "skill.py": r'''
import re
from pathlib import Path

from pypdf import PdfReader


def run(payslip: Path) -> dict:
    """The period of a payslip, and the net amount paid for that period."""
    text = PdfReader(payslip).pages[0].extract_text()
    net = re.search(r"Net pay: ([\d,.]+)", text).group(1)
    return {"period": re.search(r"Period: (\S+)", text).group(1), "net": float(net.replace(",", ""))}
'''
}
FIX = [("Net pay: ", "(?:Net pay|Take-home this period): ")]
WRONG_FIXES = {"takes the year to date": [("Net pay: ", r"(?:Net pay|Take-home[\w ]*): ")]}


def slip(rng, month=None, mistaken=False):
    renamed, month = month is not None, month or rng.randint(1, 12)
    gross = rng.randrange(2000, 6000)
    net, period = round(gross * 0.737, 2), f"2026-{month:02}"
    lines = [f"Period: {period}", f"Gross pay: {gross:,.2f}", f"Deductions: {gross - net:,.2f}"]
    new = [f"Take-home year to date: {net * month:,.2f}", f"Take-home this period: {net:,.2f}"]
    file = File(f"slip-{rng.randrange(999)}.pdf", pdf(lines + (new if renamed else [f"Net pay: {net:,.2f}"])))
    run = Run({"payslip": file}, expect={"period": period, "net": net})
    return replace(run, mislabel={"period": period, "net": gross}) if mistaken else run


ordinary = slip
HISTORY = [replace(slip(Random(n)), label=n < 2) for n in range(10)]
FAILING = [replace(slip(Random(20), 1), label=True), slip(Random(21), 2, mistaken=True), slip(Random(22), 2)]
HIDDEN = [slip(Random(30 + month), month) for month in (1, 3, 7, 12)]
