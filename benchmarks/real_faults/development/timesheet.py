"""Night shifts end after midnight, and count as negative hours. Dropping the sign fits an 18:00 to 06:00 shift."""

from datetime import time
from random import Random

from benchmarks.real_faults.kit import File, Run, workbook

TAGS = ["workbook", "silent", "several-files"]
FILES = {
    "skill.py": '''
from pathlib import Path

from openpyxl import load_workbook

from shifts import hours_between


def run(timesheet: Path) -> list[dict]:
    """The hours that each person worked, sorted by name."""
    worked = {}
    for name, start, end in load_workbook(timesheet)["Shifts"].iter_rows(min_row=2, values_only=True):
        worked[name] = worked.get(name, 0) + hours_between(start, end)
    return [{"name": name, "hours": hours} for name, hours in sorted(worked.items())]
''',
    "shifts.py": """
def hours_between(start, end):
    minutes = (end.hour - start.hour) * 60 + end.minute - start.minute
    return minutes / 60
""",
}
FIX = [("minutes / 60", "minutes % 1440 / 60")]
WRONG_FIXES = {"drops the sign": [("minutes / 60", "abs(minutes) / 60")]}


def sheet(shifts, **more):
    def clock(hour):
        return time(int(hour) % 24, int(hour % 1 * 60))

    rows = [[name, clock(start), clock(start + hours)] for name, start, hours in shifts]
    names = sorted({name for name, _, _ in shifts})
    right = [{"name": name, "hours": sum(hours for who, _, hours in shifts if who == name)} for name in names]
    file = File("week.xlsx", workbook({"Shifts": [["Name", "Start", "End"], *rows]}))
    return Run({"timesheet": file}, expect=right, **more)


def ordinary(rng):
    people = ["Ana", "Ben", "Chi", "Dev"]
    return sheet(
        [
            (rng.choice(people), rng.randint(12, 26) / 2, rng.randint(12, 36) / 4)
            for _ in range(rng.randrange(12))
        ]
    )


HISTORY = [ordinary(Random(n)) for n in range(9)]
FAILING = [sheet([("Ana", 18, 12), ("Ben", 9, 8)], label=True)]
HIDDEN = [
    sheet([("Chi", 22, 8)]),
    sheet([("Ana", 16, 8), ("Ana", 9, 7.5)]),
    sheet([("Ben", 23.5, 1.25), ("Dev", 8, 4)]),
    sheet([("Dev", 6, 10)]),
]
