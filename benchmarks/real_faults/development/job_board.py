"""A job board's table gains a column, so that the scraper gives the team as the location."""

from dataclasses import replace
from random import Random

from benchmarks.real_faults.kit import SITE, Run, filler

TAGS = ["scraper", "silent", "several-files"]
FILES = {
    "skill.py": '''
import requests

from listing import read_jobs


def run(company: str) -> list[dict]:
    """A company's open jobs, each with its title, location and full URL."""
    page = requests.get(f"https://site.example/{company}/jobs", timeout=10)
    page.raise_for_status()
    return read_jobs(page.text, page.url)
''',
    "listing.py": """
from urllib.parse import urljoin

from bs4 import BeautifulSoup


def read_jobs(html, base):
    soup = BeautifulSoup(html, "html.parser")
    jobs = []
    for row in soup.select("table.jobs tbody tr"):
        cells = row.find_all("td")
        url = urljoin(base, row.a["href"])
        jobs.append({"title": cells[0].get_text(), "location": cells[1].get_text(), "url": url})
    return jobs
""",
}
FIX = [("cells[1]", 'cells[[th.get_text() for th in soup.select("table.jobs th")].index("Location")]')]
WRONG_FIXES = {"takes the third column": [("cells[1]", "cells[2]")]}


def board(rng, teams=False, count=None):
    company = rng.choice(["acme", "globex", "initech"] if teams else ["hooli", "umbrella", "acme"])
    heads = ["Role", *["Team"] * teams, "Location", "Posted"]
    jobs, rows = [], ""
    for _ in range(rng.randrange(7) if count is None else count):
        title, place = (
            rng.choice(["Engineer", "Designer", "Analyst"]),
            rng.choice(["Leeds", "Remote", "Oslo"]),
        )
        path = f"/jobs/{rng.randrange(10**4)}"
        cells = [f'<a href="{path}">{title}</a>', *[rng.choice(["Growth", "Core"])] * teams, place, "Today"]
        rows += f"<tr><td>{'</td><td>'.join(cells)}</td></tr>"
        jobs.append({"title": title, "location": place, "url": SITE + path})
    head = f"<thead><tr><th>{'</th><th>'.join(heads)}</th></tr></thead>"
    page = f'{filler(rng, 1500)}<table class="jobs">{head}<tbody>{rows}</tbody></table>'
    return Run({"company": company}, {f"/{company}/jobs": page}, expect=jobs)


ordinary = board
HISTORY = [board(Random(n)) for n in range(11)]
FAILING = [
    replace(board(Random(20), True, 2), note="Those are teams, not places."),
    board(Random(21), False, 3),
    board(Random(22), True, 4),
]
HIDDEN = [board(Random(30 + n), n % 2 == 0, n) for n in range(5)]
