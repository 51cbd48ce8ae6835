"""Reads the shop's listing page."""

from bs4 import BeautifulSoup


def read_books(html):
    soup = BeautifulSoup(html, "html.parser")
    for card in soup.select("article.book"):
        # Prices look like "$1,204.50".
        price = card.select_one("span.price").get_text()
        yield {
            "title": card.h3.get_text(strip=True),
            "price": float(price.lstrip("$").replace(",", "")),
        }
