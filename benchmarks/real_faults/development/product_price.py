"""Deep in a large page, a struck-out list price appears before the sale price. The scraper reads the first one."""

from dataclasses import replace
from random import Random

from benchmarks.real_faults.kit import Run, filler

TAGS = ["scraper", "silent", "deep"]
PRICE = "price"
FILES = {
    "skill.py": '''
import requests
from bs4 import BeautifulSoup


def run(sku: str) -> dict:
    """A product's title, the price that a buyer pays today, and whether it is in stock."""
    page = requests.get(f"https://site.example/p/{sku}", timeout=10)
    page.raise_for_status()
    box = BeautifulSoup(page.text, "html.parser").select_one("#buy-box")
    price = box.select_one(".money").get_text()
    return {
        "title": box.h1.get_text(strip=True),
        "price": float(price.lstrip("£").replace(",", "")),
        "in_stock": box.select_one("button.add") is not None,
    }
'''
}
FIX = [('box.select_one(".money")', 'box.select_one(".money:not(del .money)")')]
WRONG_FIXES = {
    "takes the last amount": [('box.select_one(".money")', 'box.select(".money")[-1]')],
    "takes only a sale price": [('box.select_one(".money")', 'box.select_one("ins .money")')],
}


def product(rng, sale=False, padding=0, delivery=None):
    sku, title = f"K{rng.randrange(9000) + 1000}", rng.choice(["Kettle", "Toaster", "Blender", "Mixer"])
    price, stocked = round(rng.uniform(15, 400), 2), rng.random() < 0.8
    money = '<span class="money">£{:,.2f}</span>'.format
    box = f"<del>{money(price * 1.25)}</del> <ins>{money(price)}</ins>" if sale else money(price)
    if rng.random() < 0.5 if delivery is None else delivery:
        box += f"<p>Delivery {money(4.95)}</p>"
    box += '<button class="add">Add</button>' * stocked
    page = f'{filler(rng, padding)}<div id="buy-box"><h1>{title}</h1>{box}</div>{filler(rng, padding // 3)}'
    return Run(
        {"sku": sku}, {f"/p/{sku}": page}, expect={"title": title, "price": price, "in_stock": stocked}
    )


ordinary = product
HISTORY = [product(Random(n), padding=45_000) for n in range(10)]
FAILING = [
    replace(product(Random(20), True, 45_000, delivery=False), label=True),
    product(Random(21), False, 45_000),
    product(Random(22), True, 45_000, delivery=True),
]
HIDDEN = [product(Random(30 + n), sale=n % 2, delivery=n > 1) for n in range(5)]
