"""A shop renames its markup, and the scraper returns [] from then on. Adverts now look much like products."""

from random import Random

from benchmarks.real_faults.kit import Run, filler

TAGS = ["scraper", "silent", "deep"]
PRICE = "price"
FILES = {
    "skill.py": '''
import requests
from bs4 import BeautifulSoup


def run(category: str) -> list[dict]:
    """The name and price of each product in a category, in page order. Sponsored items are left out."""
    page = requests.get(f"https://site.example/c/{category}", timeout=10)
    page.raise_for_status()
    products = []
    for card in BeautifulSoup(page.text, "html.parser").select("li.product"):
        price = card.select_one(".price").get_text().strip("$").replace(",", "")
        products.append({"name": card.h3.get_text(), "price": float(price)})
    return products
'''
}
FIX = [
    ('"li.product"', '"li.product, article.tile:not([data-sponsored])"'),
    ('".price"', '".price, .amount"'),
]
WRONG_FIXES = {"takes adverts too": [('"li.product"', '"article.tile"'), ('".price"', '".amount"')]}

OLD = '<li class="product"><h3>{}</h3><span class="price">${:,.2f}</span></li>'
OLD_ADVERT = '<li class="sponsored"><h3>Mystery box</h3><span class="price">$5.00</span></li>'
NEW = '<article class="tile"><h3>{}</h3><b class="amount">${:,.2f}</b></article>'
NEW_ADVERT = (
    '<article class="tile" data-sponsored="1"><h3>Mystery box</h3><b class="amount">$5.00</b></article>'
)


def listing(rng, card, advert, count, padding=0):
    category = rng.choice(["lamps", "desks", "chairs", "rugs", "shelves"])
    names = [f"{rng.choice(['Oak', 'Nord', 'Alto'])} {rng.randrange(100)}" for _ in range(count)]
    products = [{"name": name, "price": round(rng.lognormvariate(5, 1), 2)} for name in names]
    cards = "".join(card.format(*product.values()) for product in products)
    page = f"<html><body>{filler(rng, padding)}<main>{advert}{cards}</main>{filler(rng, padding // 4)}</body></html>"
    return Run({"category": category}, {f"/c/{category}": page}, expect=products)


def ordinary(rng, padding=0):
    return listing(
        rng, OLD, rng.choice(["", OLD_ADVERT]), 0 if rng.random() < 0.05 else rng.randint(2, 9), padding
    )


HISTORY = [ordinary(Random(n), 40_000) for n in range(12)]
FAILING = [listing(Random(20 + n), NEW, NEW_ADVERT * (n % 2), 3 + n % 4, 40_000) for n in range(10)]
HIDDEN = [listing(Random(40 + n), NEW, NEW_ADVERT * (n % 3), 2 * n) for n in range(5)]
