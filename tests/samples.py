"""Small skills with known faults, shared by the tests."""

from tests.harness import cases

SHIPPING = '''\
def run(total: float) -> float:
    """Shipping costs 4.90, and is free from a total of 50."""
    # The threshold is in the shop's terms.
    if total > 50:
        return 0.0
    return 4.9
'''
SHIPPING_FIXED = SHIPPING.replace("> 50", ">= 50")
SHIPPING_CASES = cases(({"total": 10}, 4.9), ({"total": 49.99}, 4.9), ({"total": 80}, 0))

PRICE = '''\
def run(text: str) -> float:
    """The amount in a price such as "12.50 EUR"."""
    return float(text.split()[0])
'''
PRICE_FIXED = PRICE.replace("[0])", "[0].replace('$', '').replace(',', ''))")
PRICE_CASES = cases(({"text": "12.50 EUR"}, 12.5), ({"text": "7 EUR"}, 7), ({"text": "300.25 USD"}, 300.25))
PRICE_FAILING = cases(({"text": "$1,200.50 USD"}, 1200.5))

SHOUT = '''\
from pathlib import Path

def run(file: Path) -> Path:
    """Runs in the `full` runtime, and needs no library."""
    loud = Path("loud " + file.name)
    loud.write_text(file.read_text().upper())
    return loud
'''
SORT = "---\noutput:\n  enum: [billing, bug]\n---\nSort this ticket: {{ text }}\n"


def fenced(source, prose="The amount has separators."):
    return f"{prose}\n```python\n{source}```"


async def shipping_on_trial(jingu, name="shipping", **members):
    """Publishes a skill, corrects one answer, and returns the change that follows."""
    await jingu.publish(name, SHIPPING, cases=SHIPPING_CASES, **members)
    await jingu.feedback(await jingu.invoke(name, total=50), ok=False, expected=0)
    await jingu.settle()
    return (await jingu.changes(name))[0]


async def weak_price(jingu, **members):
    """Publishes a skill with a failing case that no single edit mends."""
    await jingu.publish("price", PRICE, cases=PRICE_CASES + PRICE_FAILING, force=True, **members)
