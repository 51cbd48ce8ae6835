"""Gifts in yen arrive, which has no minor unit, and come out a hundred times too small."""

from dataclasses import replace
from random import Random

from benchmarks.real_faults.kit import Run

TAGS = ["money", "silent", "several-files"]
PRICE = "total"
FILES = {
    "skill.py": '''
from collections import defaultdict

from payments import gifts


def run(campaign: str) -> list[dict]:
    """What a campaign raised in each currency, in major units such as dollars, by code. Refunds don't count."""
    totals = defaultdict(float)
    for gift in gifts(campaign):
        if not gift.refunded:
            totals[gift.currency.code] += gift.value
    return [{"currency": code, "total": round(total, 3)} for code, total in sorted(totals.items())]
''',
    "payments.py": """
import requests
from pydantic import BaseModel


class Currency(BaseModel):
    code: str


class Gift(BaseModel):
    amount: int
    currency: Currency
    refunded: bool

    @property
    def value(self):
        return self.amount / 100


def gifts(campaign):
    r = requests.get(f"https://site.example/campaigns/{campaign}/gifts", timeout=10)
    r.raise_for_status()
    return [Gift.model_validate(g) for g in r.json()["data"]]
""",
}
FIX = [
    ("    code: str\n", "    code: str\n    exponent: int = 2\n"),
    ("/ 100", "/ 10**self.currency.exponent"),
]
WRONG_FIXES = {"only yen": [("/ 100", '/ (1 if self.currency.code == "JPY" else 100)')]}
PLACES = {"JPY": 0, "KRW": 0, "KWD": 3}


def campaign(rng, codes):
    name, data, totals = f"appeal-{rng.randrange(999)}", [], []
    for code in sorted(codes):
        places = PLACES.get(code, 2)
        amounts = [rng.randrange(500, 20000, 250) for _ in range(rng.randint(2, 5))]
        skip = int(rng.random() < 0.3)
        data += [
            {"amount": a, "currency": {"code": code, "exponent": places}, "refunded": i < skip}
            for i, a in enumerate(amounts)
        ]
        totals.append({"currency": code, "total": sum(amounts[skip:]) / 10**places})
    rng.shuffle(data)
    return Run({"campaign": name}, {f"/campaigns/{name}/gifts": {"data": data}}, expect=totals)


def ordinary(rng):
    return campaign(rng, rng.sample(["USD", "EUR", "GBP", "CAD"], rng.choice([0, 1, 1, 2, 2, 3])))


HISTORY = [ordinary(Random(n)) for n in range(12)]
FAILING = [replace(campaign(Random(20), ["JPY", "USD"]), label=True)]
HIDDEN = [
    campaign(Random(40 + n), c) for n, c in enumerate([["JPY"], ["KRW", "EUR"], ["KWD", "JPY"], ["GBP"], []])
]
