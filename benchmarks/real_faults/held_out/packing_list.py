"""Packing lists grow past one page. Later pages repeat articles, and the last may list goods still to follow."""

from dataclasses import replace
from random import Random

from benchmarks.real_faults.kit import File, Run, pdf

TAGS = ["pdf", "silent"]
FILES = {
    "skill.py": r'''
import re
from collections import Counter
from pathlib import Path

from pypdf import PdfReader

LINE = re.compile(r"^([A-Z]{2}-\d{4}) .+ (\d+)$", re.M)


def run(note: Path) -> dict:
    """How many of each article came in this delivery, according to its packing list."""
    text = PdfReader(note).pages[0].extract_text()
    delivered = text.split("To follow")[0]
    counts = Counter()
    for code, qty in LINE.findall(delivered):
        counts[code] += int(qty)
    return dict(counts)
'''
}
OLD = "PdfReader(note).pages[0].extract_text()"
FIX = [(OLD, r'"\n".join(p.extract_text() for p in PdfReader(note).pages)')]
WRONG_FIXES = {
    "two pages": [(OLD, r'"\n".join(p.extract_text() for p in PdfReader(note).pages[:2])')],
    "cuts each page separately": [
        (OLD, r'"\n".join(p.extract_text().split("To follow")[0] for p in PdfReader(note).pages)')
    ],
}


def delivery(rng, count, late):
    rows = [(f"HW-{1000 + rng.randrange(30) * 7}", rng.randint(1, 60)) for _ in range(count + late)]
    lines = [f"{code} {rng.choice(['Hinge', 'Wall bracket', 'Door stop'])} {n}" for code, n in rows]
    if late:
        lines.insert(count, "To follow")
    totals = {}
    for code, n in rows[:count]:
        totals[code] = totals.get(code, 0) + n
    pages = [
        [f"Packing list, page {i // 12 + 1}", "Article Description Qty", *lines[i : i + 12]]
        for i in range(0, len(lines), 12)
    ]
    return Run({"note": File("packing.pdf", pdf(*pages))}, expect=totals)


def ordinary(rng):
    return delivery(rng, rng.randint(1, 9), rng.choice([0, 0, 1, 2]))


HISTORY = [ordinary(Random(n)) for n in range(12)]
FAILING = [replace(delivery(Random(20), 16, 0), label=True)]
HIDDEN = [
    delivery(Random(40 + n), *size) for n, size in enumerate([(30, 0), (9, 6), (18, 2), (22, 5), (4, 1)])
]
