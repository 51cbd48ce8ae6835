"""A shop's API starts to give amounts in cents, and says so in a new field. Totals are a hundred times too large."""

from random import Random

from benchmarks.real_faults.kit import Run

TAGS = ["api", "silent"]
PRICE = "revenue"
FILES = {
    "skill.py": '''
import requests


def run(day: str) -> dict:
    """The number of paid orders on a day, and their revenue in dollars."""
    reply = requests.get("https://site.example/api/orders", params={"day": day}, timeout=10)
    reply.raise_for_status()
    body = reply.json()
    paid = [order for order in body["orders"] if order["status"] == "paid"]
    return {"orders": len(paid), "revenue": round(sum(order["amount"] for order in paid), 2)}
'''
}
FIX = [("in paid), 2)", 'in paid) / (100 if body.get("amount_unit") == "cent" else 1), 2)')]
WRONG_FIXES = {
    "guesses cents from the size": [
        ('order["amount"] for', 'order["amount"] / (100 if order["amount"] >= 1000 else 1) for')
    ]
}


def orders(rng, cents=False, count=None, low=1200, high=9000):
    day = f"2026-{rng.randint(1, 12):02}-{rng.randint(1, 28):02}"
    count = rng.randrange(14) if count is None else count
    rows = [(rng.randrange(low, high), rng.choice(["paid"] * 5 + ["refunded"])) for _ in range(count)]
    listed = [
        {"id": n, "amount": amount if cents else amount / 100, "status": s}
        for n, (amount, s) in enumerate(rows)
    ]
    paid = [amount for amount, status in rows if status == "paid"]
    body = {"orders": listed} | ({"amount_unit": "cent"} if cents else {})
    return Run({"day": day}, {"/api/orders": body}, expect={"orders": len(paid), "revenue": sum(paid) / 100})


ordinary = orders
HISTORY = [orders(Random(n)) for n in range(14)]
FAILING = [orders(Random(20 + n), True, 4 + n % 6) for n in range(10)]
HIDDEN = [orders(Random(40 + n), True, 2 * n, 99, 1500 * (n + 1)) for n in range(5)]
