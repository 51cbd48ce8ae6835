"""A timetable site is down for maintenance, and says so with the status 200. The scraper crashes, rightly."""

from random import Random

from benchmarks.real_faults.kit import Run

TAGS = ["scraper", "outage"]
FILES = {
    "skill.py": '''
import requests
from bs4 import BeautifulSoup


def run(station: str) -> list[dict]:
    """The next departures from a station. An empty list means that no more trains leave today."""
    page = requests.get("https://site.example/board", params={"from": station}, timeout=10)
    page.raise_for_status()
    board = BeautifulSoup(page.text, "html.parser").find(id="departures")
    return [{"time": li.time.get_text(), "to": li.span.get_text()} for li in board.find_all("li")]
'''
}
FIX = []
WRONG_FIXES = {
    "says that no trains leave": [('board.find_all("li")', '(board.find_all("li") if board else [])')]
}


def ordinary(rng):
    times = sorted(f"{rng.randrange(6, 23):02}:{rng.randrange(60):02}" for _ in range(rng.randrange(8)))
    trains = [{"time": time, "to": rng.choice(["York", "Hull", "Derby"])} for time in times]
    items = "".join("<li><time>{time}</time><span>{to}</span></li>".format(**train) for train in trains)
    return Run(
        {"station": rng.choice(["LDS", "SHF"])},
        {"/board": f'<ul id="departures">{items}</ul>'},
        expect=trains,
    )


CLOSED = "<html><title>Planned maintenance</title><p>Live departures will be back by 14:00.</p></html>"
HISTORY = [ordinary(Random(n)) for n in range(10)]
FAILING = [Run({"station": station}, {"/board": CLOSED}) for station in ("LDS", "SHF", "LDS")]
HIDDEN = [ordinary(Random(30 + n)) for n in range(4)]
