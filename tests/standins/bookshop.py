"""A bookshop's page of about 200 KB, before and after a redesign. The books are far down."""

from random import Random

_WORDS = ["river", "winter", "glass", "orchard", "harbour", "letter", "garden", "shadow", "salt", "empire"]


def books(seed=0):
    """Returns 60 titles and prices. Each seed gives another day's prices."""
    titles, prices = Random(0), Random(seed).sample(range(500, 9000), 60)
    names = [f"The {' '.join(titles.sample(_WORDS, 3)).title()}" for _ in prices]
    return [{"title": name, "price": cents / 100} for name, cents in zip(names, prices, strict=True)]


def cheapest(seed=0, limit=3):
    return sorted(books(seed), key=lambda book: book["price"])[:limit]


def page(seed=0, *, redesigned=False):
    rng = Random(int(redesigned))

    def prose(words):
        return " ".join(rng.choices(_WORDS, k=words))

    def generated():
        return f"css-{rng.getrandbits(24):06x}"

    styles = "".join(f".{generated()}{{margin:{n % 9}px;color:#{n:03x}}}" for n in range(1200))
    script = "".join(f"function f{n}(e){{return e.track('{prose(2)}',{n})}};" for n in range(900))
    menu = "".join(
        f'<li class="menu-item {generated()}"><a href="/c/{n}">{prose(2)}</a></li>\n' for n in range(400)
    )
    cards = ""
    for number, book in enumerate(books(seed)):
        price = f'<span class="price">${book["price"]:.2f}</span>'
        if redesigned:
            price = (
                f'<div class="offer"><b class="offer__amount">${book["price"]:.2f}</b> <i>incl. tax</i></div>'
            )
        cards += (
            f'<article class="book" data-id="{number}">\n  <img src="/covers/{number}.jpg" alt="">\n'
            f"  <h3>{book['title']}</h3>\n  <p>{prose(25)}</p>\n  {price}\n</article>\n"
        )
    reviews = "".join(f'<blockquote class="review"><p>{prose(40)}</p></blockquote>\n' for _ in range(120))
    return (
        f"<!doctype html><html><head><title>Bookshop</title><style>{styles}</style><script>{script}</script></head>"
        f'<body><nav><ul>{menu}</ul></nav><main id="catalogue"><h2>All books</h2>{cards}</main>'
        f"<footer>{reviews}</footer></body></html>"
    )
