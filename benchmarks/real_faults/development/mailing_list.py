"""pandas reads Namibia's code, NA, as a missing value, so its subscribers are counted as unknown."""

from collections import Counter
from dataclasses import replace
from random import Random

from benchmarks.real_faults.kit import File, Run

TAGS = ["csv", "silent", "deep"]
FILES = {
    "skill.py": '''
from pathlib import Path

import pandas as pd


def run(subscribers: Path) -> list[dict]:
    """Subscribers by ISO country code, sorted by code. Those with a blank country come last, as "unknown"."""
    table = pd.read_csv(subscribers, dtype=str)
    counts = table["country"].fillna("unknown").value_counts().sort_index()
    return [{"country": code, "subscribers": int(number)} for code, number in counts.items()]
'''
}
FIX = [("dtype=str", 'dtype=str, keep_default_na=False, na_values=[""]')]
WRONG_FIXES = {
    "loses the blanks": [("dtype=str", "dtype=str, keep_default_na=False")],
    "calls every blank Namibia": [('fillna("unknown")', 'fillna("NA")')],
}


def export(rng, codes, count, last=()):
    countries = [*rng.choices(codes, k=count), *last, *rng.choices(codes, k=count // 9)]
    rows = [
        f"user{rng.randrange(10**6)}@mail.example,{code},2026-01-{rng.randint(10, 28)}" for code in countries
    ]
    counts = sorted(Counter(code or "unknown" for code in countries).items())
    right = [{"country": code, "subscribers": number} for code, number in counts]
    return Run({"subscribers": File("export.csv", "\n".join(["email,country,joined", *rows]))}, expect=right)


def ordinary(rng):
    return export(rng, rng.sample(["GB", "ZA", "DE", "US", "KE", ""], rng.randint(2, 5)), rng.randrange(60))


HISTORY = [ordinary(Random(n)) for n in range(10)]
FAILING = [replace(export(Random(20), ["GB", "ZA"], 1100, ["NA"] * 3), label=True)]
HIDDEN = [
    export(Random(n), codes, 30)
    for n, codes in enumerate([["NA", ""], ["NA"], ["DE", ""], ["NA", "ZA", "US"]])
]
