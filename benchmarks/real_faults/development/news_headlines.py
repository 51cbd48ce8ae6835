"""A news site's CDN answers 503 for some hours. Nothing is wrong with the scraper."""

from random import Random

from benchmarks.real_faults.kit import Reply, Run

TAGS = ["scraper", "outage"]
FILES = {
    "skill.py": '''
import requests
from bs4 import BeautifulSoup


def run(section: str, limit: int = 5) -> list[str]:
    """The first `limit` headlines of a section."""
    soup = BeautifulSoup(requests.get(f"https://site.example/{section}", timeout=10).text, "html.parser")
    return [h.get_text(strip=True) for h in soup.find("main").select("article h2")][:limit]
'''
}
FIX = []
WRONG_FIXES = {"gives no headlines": [('soup.find("main").select', "soup.select")]}


def ordinary(rng):
    section, limit = rng.choice(["world", "sport", "science"]), rng.choice([3, 5, 10])
    subjects, verbs = ["Council", "Club", "Study", "Minister"], ["backs", "rejects", "delays"]
    titles = [
        f"{rng.choice(subjects)} {rng.choice(verbs)} plan {rng.randrange(99)}"
        for _ in range(rng.randrange(12))
    ]
    page = f"<main>{''.join(f'<article><h2>{title}</h2></article>' for title in titles)}</main>"
    return Run({"section": section, "limit": limit}, {f"/{section}": page}, expect=titles[:limit])


DOWN = Reply(503, "<html><h1>Service unavailable</h1><p>Please try again later.</p></html>")
HISTORY = [ordinary(Random(n)) for n in range(10)]
FAILING = [Run({"section": name}, {f"/{name}": DOWN}) for name in ("world", "sport", "science", "world")]
HIDDEN = [ordinary(Random(30 + n)) for n in range(4)]
