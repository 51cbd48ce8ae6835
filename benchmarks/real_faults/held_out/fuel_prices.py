"""A price site serves a maintenance notice with status 200 for a morning, then comes back unchanged."""

from random import Random

from benchmarks.real_faults.kit import Run

TAGS = ["scraper", "outage", "crash"]
PRICE = "price"
FILES = {
    "skill.py": '''
import requests
from bs4 import BeautifulSoup


def run(district: str) -> dict | None:
    """The station with the cheapest diesel in a district, and its price per litre. None if none sells diesel."""
    r = requests.get(f"https://site.example/fuel/{district}", timeout=10)
    r.raise_for_status()
    offers = [
        {"station": row.th.text, "price": float(row.select_one(".diesel").text)}
        for row in BeautifulSoup(r.text, "html.parser").table.select("tr.station")
        if row.select_one(".diesel").text != "-"
    ]
    return min(offers, key=lambda o: o["price"], default=None)
'''
}
FIX = []
WRONG_FIXES = {}
NOTICE = (
    "<html><body><h1>Back soon</h1><p>Planned maintenance until noon.</p>"
    '<p>Last week, national average: <b class="diesel">1.529</b></p></body></html>'
)


def ordinary(rng):
    district = f"LS{rng.randint(1, 28)}"
    names = rng.sample(["Ring Road", "Moor Top", "Canal Street", "Junction 4", "Market"], rng.randint(1, 5))
    prices = [None if rng.random() < 0.15 else p / 1000 for p in rng.sample(range(1399, 1700), len(names))]
    pairs = list(zip(prices, names, strict=True))
    rows = "".join(
        f'<tr class="station"><th>{n}</th><td class="diesel">{p or "-"}</td></tr>' for p, n in pairs
    )
    best = sorted(pair for pair in pairs if pair[0])
    return Run(
        {"district": district},
        {f"/fuel/{district}": f"<html><body><table>{rows}</table></body></html>"},
        expect={"station": best[0][1], "price": best[0][0]} if best else None,
    )


HISTORY = [ordinary(Random(n)) for n in range(12)]
FAILING = [Run({"district": f"LS{n}"}, {f"/fuel/LS{n}": NOTICE}) for n in range(1, 4)]
HIDDEN = [ordinary(Random(40 + n)) for n in range(6)]
