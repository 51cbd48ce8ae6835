"""Keeps an eye on the prices in a bookshop."""

import sys

import pandas as pd
import requests
from listing import read_books


def cheapest_books(url: str, limit: int = 3) -> list[dict]:
    """The cheapest books on a shop's page, each with its title and price, cheapest first."""
    response = requests.get(url, timeout=10)
    response.raise_for_status()
    books = pd.DataFrame(read_books(response.text))
    return books.sort_values("price").head(limit).to_dict("records")


if __name__ == "__main__":
    for book in cheapest_books(sys.argv[1]):
        print(f"{book['price']:7.2f}  {book['title']}")
