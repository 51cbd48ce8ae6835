"""A catalogue adds one column, or two for books in volumes, and no branch seems to have a copy."""

from random import Random

from benchmarks.real_faults.kit import Run, filler

TAGS = ["scraper", "silent", "deep"]
FILES = {
    "skill.py": '''
import requests
from bs4 import BeautifulSoup


def run(record: int) -> list[str]:
    """The branches that have a copy of this book available to borrow now, sorted, each once."""
    resp = requests.get(f"https://site.example/record/{record}", timeout=10)
    resp.raise_for_status()
    soup = BeautifulSoup(resp.text, "html.parser")
    branches = set()
    for tr in soup.select("#holdings tbody tr"):
        cells = [td.get_text(strip=True) for td in tr.find_all("td")]
        if cells[2] == "Available":
            branches.add(cells[0])
    return sorted(branches)
'''
}
FIX = [("cells[2]", 'cells[[th.get_text(strip=True) for th in soup.select("#holdings th")].index("Status")]')]
WRONG_FIXES = {
    "next column": [("cells[2]", "cells[3]")],
    "word anywhere": [('cells[2] == "Available"', '"available" in tr.get_text().lower()')],
}


def record(rng, extra, padding=0, least=0):
    names = rng.sample(
        ["Central", "Eastfield", "Harbour", "Mill Lane", "Northgate", "Parkside"],
        rng.randint(max(1, least), 6),
    )
    copies = [
        (n, "Available" if i < least else rng.choice(["Available", "Available", "On loan", "Not available"]))
        for i, n in enumerate(names)
    ]
    head = "".join(f"<th>{h}</th>" for h in ["Branch", "Shelf", *extra, "Status", "Barcode"])
    more = "".join(f"<td>{'Adult' if h == 'Collection' else rng.randint(1, 9)}</td>" for h in extra)
    rows = "".join(
        f"<tr><td>{n}</td><td>823.9</td>{more}<td>{s}</td><td>{rng.randrange(10**7)}</td></tr>"
        for n, s in copies
    )
    table = f'<table id="holdings"><thead><tr>{head}</tr></thead><tbody>{rows}</tbody></table>'
    page = f"<html><body>{filler(rng, padding)}{table}{filler(rng, padding // 4)}</body></html>"
    number = rng.randrange(10**5)
    return Run(
        {"record": number},
        {f"/record/{number}": page},
        expect=sorted(n for n, s in copies if s == "Available"),
    )


def ordinary(rng, padding=0):
    return record(rng, [], padding)


ONE, TWO = ["Collection"], ["Collection", "Volume"]
HISTORY = [ordinary(Random(n), 40_000) for n in range(8)]
FAILING = [record(Random(20 + n), TWO if n % 3 == 2 else ONE, 40_000, 6 if n == 0 else 2) for n in range(9)]
HIDDEN = [record(Random(40 + n), TWO if n % 2 else ONE, least=n % 3) for n in range(10)]
