"""A council moves its collection dates into a script far down the page. Cancelled rounds are listed too."""

import json
from datetime import date, timedelta
from random import Random

from benchmarks.real_faults.kit import Run, filler

TAGS = ["scraper", "crash", "deep"]
FILES = {
    "skill.py": '''
import requests
from bs4 import BeautifulSoup


def run(address_id: int, kind: str) -> str | None:
    """The ISO date on which this kind of bin will next be emptied, or None if no collection is coming."""
    r = requests.get(f"https://site.example/bins/{address_id}", timeout=10)
    r.raise_for_status()
    soup = BeautifulSoup(r.text, "html.parser")
    items = soup.find("ul", id="upcoming").find_all("li")
    days = [li.time["datetime"] for li in items if li.b.text.lower() == kind.lower()]
    return min(days, default=None)
'''
}
OLD = '    items = soup.find("ul", id="upcoming").find_all("li")\n'
NEW = """    if state := soup.find("script", id="page-state"):
        rounds = json.loads(state.string)["property"]["rounds"]
        return min((x["date"] for x in rounds if x["service"].lower() == kind.lower()%s), default=None)
"""
IMPORT = ("import requests\n", "import json\n\nimport requests\n")
FIX = [IMPORT, (OLD, NEW % ' and x["status"] != "cancelled"' + OLD)]
WRONG_FIXES = {"counts cancelled rounds": [IMPORT, (OLD, NEW % "" + OLD)]}
KINDS = ["Refuse", "Recycling", "Garden"]


def schedule(rng, new, padding=0, cancelled=0, served=True):
    kind, start = rng.choice(KINDS), date(2026, 1, 5) + timedelta(rng.randrange(300))
    rounds = [
        {
            "service": k,
            "date": str(start + timedelta(i * 3 + week * 14)),
            "status": "cancelled" if week < cancelled else "scheduled",
        }
        for week in range(3)
        for i, k in enumerate(KINDS)
        if served or k != kind
    ]
    if new:
        state = json.dumps({"property": {"rounds": rounds}})
        body = f'<div id="app"></div><script id="page-state" type="application/json">{state}</script>'
    else:
        items = "".join(
            f'<li><b>{x["service"]}</b> <time datetime="{x["date"]}"></time></li>' for x in rounds
        )
        body = f'<ul id="upcoming">{items}</ul>'
    due = [x["date"] for x in rounds if x["service"] == kind and x["status"] == "scheduled"]
    number = rng.randrange(10**6)
    page = f"<html><body>{filler(rng, padding)}{body}{filler(rng, padding // 5)}</body></html>"
    return Run(
        {"address_id": number, "kind": kind.lower()},
        {f"/bins/{number}": page},
        expect=due[0] if due else None,
    )


def ordinary(rng, padding=0):
    return schedule(rng, False, padding, served=rng.random() > 0.1)


HISTORY = [ordinary(Random(n), 45_000) for n in range(9)]
FAILING = [schedule(Random(20 + n), True, 55_000, cancelled=n % 2) for n in range(3)]
HIDDEN = [schedule(Random(40 + n), True, cancelled=n % 4, served=n != 4) for n in range(6)]
