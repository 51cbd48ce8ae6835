"""A colleague saves the guest list from a spreadsheet in Windows-1252, while others still send UTF-8."""

from random import Random

from benchmarks.real_faults.kit import File, Run

TAGS = ["csv", "crash"]
FILES = {
    "skill.py": '''
import csv
import io
from pathlib import Path


def run(bookings: Path) -> list[str]:
    """The name to print on each confirmed exhibitor's stand, spelled as booked, in file order."""
    text = bookings.read_text(encoding="utf-8-sig")
    return [row["Company"].strip() for row in csv.DictReader(io.StringIO(text)) if row["Status"] == "confirmed"]
'''
}
OLD = '    text = bookings.read_text(encoding="utf-8-sig")\n'
TRY = (
    "    try:\n    "
    + OLD
    + '    except UnicodeDecodeError:\n        text = bookings.read_text(encoding="%s")\n'
)
FIX = [(OLD, TRY % "cp1252")]
WRONG_FIXES = {"always Windows": [("utf-8-sig", "cp1252")], "falls back to Latin-1": [(OLD, TRY % "latin-1")]}
NAMES = [
    "Café Nord",
    "Grün Bau",
    "Harbour Print",
    "Blue Kiln",
    "Piñata Party",
    "Oak Tools",
    "Weaver\u2019s Loft",
]


def booked(names, encoding, waiting=()):
    text = "Company,Status\r\n" + "".join(
        f"{n},{'waiting' if n in waiting else 'confirmed'}\r\n" for n in names
    )
    return Run(
        {"bookings": File("bookings.csv", text.encode(encoding))},
        expect=[n for n in names if n not in waiting],
    )


def ordinary(rng):
    return booked(
        rng.sample(NAMES, rng.randint(1, 7)), rng.choice(["utf-8", "utf-8-sig"]), rng.sample(NAMES, 2)
    )


HISTORY = [ordinary(Random(n)) for n in range(12)]
FAILING = [booked(NAMES[:4], "cp1252"), booked(NAMES[1:5], "utf-8"), booked(NAMES[3:], "cp1252")]
HIDDEN = [
    booked(["Baker\u2019s Dozen", "Crêpe Cart"], "cp1252"),
    booked(NAMES, "utf-8-sig"),
    booked(["Łódź Glass"], "utf-8"),
    booked(NAMES, "cp1252", NAMES[:2]),
]
