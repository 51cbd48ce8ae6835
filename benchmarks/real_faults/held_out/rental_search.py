"""A letting site starts to split its results into pages, and the flats after the first page go missing."""

from dataclasses import replace
from random import Random

from benchmarks.real_faults.kit import Run

TAGS = ["scraper", "silent", "several-files"]
PRICE = "rent"
FILES = {
    "skill.py": '''
from listings import fetch_flats


def run(town: str, max_rent: int) -> list[dict]:
    """Every flat to let in the town at or under max_rent a month, cheapest first, then by reference."""
    flats = [f for f in fetch_flats(town) if f["rent"] <= max_rent]
    return sorted(flats, key=lambda f: (f["rent"], f["ref"]))
''',
    "listings.py": """
import re

import requests
from bs4 import BeautifulSoup

BASE = "https://site.example"


def get(path):
    resp = requests.get(BASE + path, timeout=10)
    resp.raise_for_status()
    return BeautifulSoup(resp.text, "html.parser")


def fetch_flats(town):
    soup = get(f"/to-let/{town}")
    cards = soup.select("div.flat")
    return [{"ref": c["data-ref"], "rent": int(re.sub("[^0-9]", "", c.select_one(".rent").text))} for c in cards]
""",
}
OLD = '    cards = soup.select("div.flat")\n'
MORE = (
    OLD
    + """    %s link := soup.select_one("a[rel=next]"):
        soup = get(link["href"])
        cards += soup.select("div.flat")
"""
)
FIX = [(OLD, MORE % "while")]
WRONG_FIXES = {"reads one more page": [(OLD, MORE % "if")]}


def results(rng, count, size=99, limit=None):
    town, limit = rng.choice(["leeds", "york", "hull", "bath"]), limit or rng.randrange(900, 2000, 100)
    flats = [
        {"ref": f"F{n}", "rent": rng.randrange(600, 1800, 25)} for n in rng.sample(range(1000, 9999), count)
    ]
    paths = [f"/to-let/{town}" + (f"/page/{i // size + 1}" if i else "") for i in range(0, count or 1, size)]
    site = {}
    for i, path in enumerate(paths):
        cards = "".join(
            f'<div class="flat" data-ref="{f["ref"]}"><p class="rent">&pound;{f["rent"]:,} pcm</p></div>'
            for f in flats[i * size : (i + 1) * size]
        )
        link = f'<a rel="next" href="{paths[i + 1]}">Next</a>' if paths[i + 1 :] else ""
        site[path] = f"<html><body><h1>{count} flats</h1>{cards}{link}</body></html>"
    wanted = sorted((f for f in flats if f["rent"] <= limit), key=lambda f: (f["rent"], f["ref"]))
    return Run({"town": town, "max_rent": limit}, site, expect=wanted)


def ordinary(rng):
    return results(rng, rng.randint(0, 16))


HISTORY = [ordinary(Random(n)) for n in range(12)]
FAILING = [
    replace(results(Random(20), 9, 6, 1800), note="There are more flats than this on the site."),
    results(Random(21), 15, 6),
]
HIDDEN = [results(Random(40 + n), n, 6, 1600) for n in (0, 4, 6, 11, 14, 25)]
