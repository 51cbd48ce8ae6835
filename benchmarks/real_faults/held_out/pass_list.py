"""The owner expects a pass for a student whose average is enough, but who failed one paper. The skill is right."""

from dataclasses import replace
from random import Random

from benchmarks.real_faults.kit import File, Run, workbook

TAGS = ["workbook", "wrong-label"]
FILES = {
    "skill.py": '''
from pathlib import Path

from openpyxl import load_workbook


def run(marks: Path) -> list[str]:
    """The candidates who passed, in sheet order: an average of at least 50, and no paper under 35."""
    passed = []
    for candidate, *papers in load_workbook(marks, data_only=True)["Marks"].iter_rows(min_row=2, values_only=True):
        if sum(papers) / len(papers) >= 50 and min(papers) >= 35:
            passed.append(candidate)
    return passed
'''
}
FIX = []
WRONG_FIXES = {}


def sitting(marks):
    rows = [[f"C{101 + i}", *m] for i, m in enumerate(marks)]
    book = workbook({"Marks": [["Candidate", "Paper 1", "Paper 2", "Paper 3"], *rows]})
    return Run(
        {"marks": File("marks.xlsx", book)},
        expect=[r[0] for r in rows if sum(r[1:]) >= 150 and all(m > 34 for m in r[1:])],
    )


def ordinary(rng):
    return sitting([[rng.randint(33, 85) for _ in range(3)] for _ in range(rng.randint(1, 8))])


HISTORY = [replace(ordinary(Random(n)), label=n < 2) for n in range(10)]
FAILING = [replace(sitting([(60, 55, 71), (82, 32, 77), (40, 41, 45)]), mislabel=["C101", "C102"])]
HIDDEN = [
    sitting(m)
    for m in (
        [(90, 32, 80), (50, 50, 50)],
        [(35, 60, 55), (34, 90, 90)],
        [(10, 95, 95)],
        [(49, 50, 50), (70, 70, 70)],
    )
]
