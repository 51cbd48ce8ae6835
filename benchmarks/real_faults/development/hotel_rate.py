"""A hotel page moves its rating from the markup into JSON-LD, far down. The field is null from then on."""

import json
from random import Random

from benchmarks.real_faults.kit import Run, filler

TAGS = ["scraper", "silent", "deep"]
PRICE = "nightly"
FILES = {
    "skill.py": '''
import json

import requests
from bs4 import BeautifulSoup


def run(hotel: str) -> dict:
    """A hotel's name, nightly rate, and guests' rating out of 10. The rating is null if it has no reviews."""
    page = requests.get(f"https://site.example/hotels/{hotel}", timeout=10)
    page.raise_for_status()
    soup = BeautifulSoup(page.text, "html.parser")
    badge = soup.select_one(".score")
    rating = float(badge.get_text()) if badge else None
    return {"name": soup.h1.get_text(), "nightly": float(soup.select_one("[data-rate]")["data-rate"]), "rating": rating}
'''
}
READ = """    for script in soup.select('script[type="application/ld+json"]'):
        data = json.loads(script.string)
        if {}"aggregateRating" in data:
            rating = float(data["aggregateRating"]["ratingValue"])
    return {{"""
FIX = [("    return {", READ.format('data["@type"] == "Hotel" and '))]
WRONG_FIXES = {"takes any rating": [("    return {", READ.format(""))]}


def hotel(rng, moved=False, padding=0, reviewed=None):
    name, rate = f"{rng.choice(['Grand', 'Park', 'Quay'])} {rng.randrange(50)}", rng.randrange(60, 320)
    rating = (
        round(rng.uniform(6, 9.8), 1) if (rng.random() < 0.93 if reviewed is None else reviewed) else None
    )
    data = [{"@type": "Organization", "name": "StayFinder", "aggregateRating": {"ratingValue": "4.4"}}]
    data.append(
        {"@type": "Hotel", "name": name}
        | ({"aggregateRating": {"ratingValue": str(rating)}} if rating else {})
    )
    first, second = (
        f'<script type="application/ld+json">{json.dumps(each)}</script>' * moved for each in data
    )
    badge = f'<b class="score">{rating}</b>' if rating and not moved else ""
    page = f'{first}<h1>{name}</h1>{badge}<p data-rate="{rate}">Book</p>{filler(rng, padding)}{second}'
    slug = name.lower().replace(" ", "-")
    return Run(
        {"hotel": slug}, {f"/hotels/{slug}": page}, expect={"name": name, "nightly": rate, "rating": rating}
    )


ordinary = hotel
HISTORY = [hotel(Random(n), padding=40_000) for n in range(13)]
FAILING = [hotel(Random(20 + n), True, 40_000, n != 4) for n in range(10)]
HIDDEN = [hotel(Random(40 + n), True, reviewed=n % 3) for n in range(5)]
