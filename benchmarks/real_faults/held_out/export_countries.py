"""pandas reads Namibia's code, NA, as a missing value, and its sales vanish."""

from dataclasses import replace
from random import Random

from benchmarks.real_faults.kit import File, Run

TAGS = ["csv", "silent"]
FILES = {
    "skill.py": '''
from pathlib import Path

import pandas as pd


def run(shipments: Path) -> dict:
    """Cartons shipped to each ISO country code. Rows with no country are collections, and are left out.

    A carton count that is blank or N/A counts as 0.
    """
    df = pd.read_csv(shipments)
    df["cartons"] = df["cartons"].fillna(0)
    totals = df.groupby("country")["cartons"].sum()
    return {code: int(n) for code, n in totals.items()}
'''
}
READ = "pd.read_csv(shipments)"
FIX = [
    (
        READ,
        'pd.read_csv(shipments, keep_default_na=False, na_values={"country": [""], "cartons": ["", "N/A"]})',
    )
]
WRONG_FIXES = {
    "every blank is Namibia": [(READ, READ + '.fillna({"country": "NA"})')],
    "no missing values": [(READ, "pd.read_csv(shipments, keep_default_na=False)")],
}


def sheet(rows):
    totals = {}
    for code, n in rows:
        if code:
            totals[code] = totals.get(code, 0) + (n if isinstance(n, int) else 0)
    text = "order,country,cartons\n" + "".join(f"S{700 + i},{c},{n}\n" for i, (c, n) in enumerate(rows))
    return Run({"shipments": File("shipments.csv", text)}, expect=totals)


def ordinary(rng):
    return sheet(
        [
            (
                rng.choice(["ZA", "BW", "KE", "ZM", "MZ", ""]),
                rng.randint(1, 80) if rng.random() < 0.88 else rng.choice(["", "N/A"]),
            )
            for _ in range(rng.randint(1, 14))
        ]
    )


HISTORY = [ordinary(Random(n)) for n in range(12)]
FAILING = [
    replace(
        sheet([("ZA", 40), ("NA", 12), ("BW", 7), ("NA", 30)]), note="The Windhoek orders are not in here."
    )
]
HIDDEN = [
    sheet(r)
    for r in (
        [("NA", 5), ("", 9), ("KE", 2)],
        [("NA", "N/A"), ("ZA", 4), ("ZA", 11)],
        [("NA", 3), ("NA", ""), ("NA", 8)],
        [("", 6), ("ZM", 1)],
    )
]
