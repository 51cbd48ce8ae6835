"""Extended tenders keep their old closing date, struck out, far inside a long notice."""

from dataclasses import replace
from datetime import date, timedelta
from random import Random

from benchmarks.real_faults.kit import Run, filler

TAGS = ["scraper", "silent", "deep"]
FILES = {
    "skill.py": '''
import requests
from bs4 import BeautifulSoup
from dateutil import parser


def run(notice: int) -> str | None:
    """The ISO date on which bids for a tender close, or None if it has not been set."""
    resp = requests.get(f"https://site.example/notices/{notice}", timeout=10)
    resp.raise_for_status()
    soup = BeautifulSoup(resp.text, "html.parser")
    cell = soup.find("dt", string="Closing date").find_next_sibling("dd")
    day = cell.find("time")
    return parser.parse(day.text).date().isoformat() if day else None
'''
}
OLD = 'cell.find("time")'
FIX = [(OLD, 'next((t for t in cell.find_all("time") if not t.find_parent("del")), None)')]
WRONG_FIXES = {
    "last date on the page": [(OLD, 'soup.find_all("time")[-1]')],
    "second date": [(OLD, 'next(iter(cell.find_all("time")[:2][::-1]), None)')],
}


def tender(rng, changes=0, padding=0, fixed=True):
    number, first = rng.randrange(10**5), date(2026, 2, 1) + timedelta(rng.randrange(250))
    days = [first + timedelta(14 * i) for i in range(changes + 1)]
    struck = "".join(f"<del><time>{d:%d %B %Y}</time></del> " for d in days[:-1])
    now = f"<time>{days[-1]:%d %B %Y}</time>" if fixed else "To be confirmed"
    facts = (
        f"<dl><dt>Published</dt><dd><time>{first - timedelta(30):%d %B %Y}</time></dd>"
        f"<dt>Closing date</dt><dd>{struck}{now}</dd></dl>"
    )
    page = f"<html><body>{filler(rng, padding)}{facts}{filler(rng, padding // 3)}</body></html>"
    return Run({"notice": number}, {f"/notices/{number}": page}, expect=str(days[-1]) if fixed else None)


def ordinary(rng, padding=0):
    return tender(rng, 0, padding, rng.random() > 0.12)


HISTORY = [ordinary(Random(n), 40_000) for n in range(10)]
FAILING = [replace(tender(Random(20), 1, 65_000), label=True), tender(Random(21), 0, 50_000)]
HIDDEN = [
    tender(Random(40), 1),
    tender(Random(41), 2),
    tender(Random(42)),
    tender(Random(43), fixed=False),
    tender(Random(44), 1, fixed=False),
]
