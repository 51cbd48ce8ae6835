"""Streams of ordinary `(input, output)` pairs with natural variety, and ways to break them.

`python -m tests.judge.drift_data SEEDS` prints the detector's false alarms and misses for each.
"""

import random
import sys
from itertools import count, islice

from jingu.judge.drift.detector import DriftDetector


def offers(rng, size, scale=20.0, spread=0.8):
    return [
        {
            "title": "x" * rng.randint(5, 60),
            "price": round(scale * rng.lognormvariate(0, spread), 2),
            "note": None if rng.random() < 0.7 else "sale",
        }
        for _ in range(size)
    ]


def one_page(rng):
    while True:
        yield (
            {"url": "https://shop.test/books"},
            offers(rng, 0 if rng.random() < 0.05 else rng.randint(8, 20)),
        )


def search(rng):
    while True:
        size = 0 if rng.random() < 0.25 else min(30, int(rng.paretovariate(1.1)))
        yield {"q": "".join(rng.choices("abcdefgh", k=rng.randint(3, 14)))}, {"hits": offers(rng, size)}


def heavy_tail(rng):
    while True:
        yield {"id": rng.randint(1, 10**6)}, {"order": {"lines": offers(rng, 1, spread=1.6)}}


def weekly(rng):
    for day in count():
        for _ in range(3):
            size = 0 if day % 7 > 4 else rng.randint(1, 9)
            yield (
                {"date": f"2026-{day // 28 % 12 + 1:02}-{day % 28 + 1:02}"},
                offers(rng, size, 10 + day % 7 * 15),
            )


def empty_spells(rng):
    while True:
        for size in [rng.randint(1, 6) for _ in range(rng.randint(8, 40))] + [0] * rng.randint(1, 6):
            yield {"feed": "news"}, offers(rng, size)


def new_kinds_of_input(rng):
    kinds = {"usd": 20.0, "eur": 18.0}
    for at in count():
        if at % 200 == 150:
            name = rng.choice(["jpy", "krw", "idr", "xxx"]) + "abcdefgh"[at // 200 % 8]
            kinds[name] = 0 if name.startswith("xxx") else 3000.0
        if at % 200 in (150, 190) and len(kinds) > 2:
            name = list(kinds)[-1]
            for _ in range(25):
                yield (
                    {"sku": rng.randint(1, 9999), "in": name},
                    offers(rng, 3 * bool(kinds[name]), kinds[name]),
                )
        name = rng.choice(["usd", "eur"])
        yield {"sku": rng.randint(1, 9999), "in": name}, offers(rng, 3, kinds[name])


def scales_with_input(rng):
    for at in count():
        amount = rng.lognormvariate(3, 1) * (300 if at % 300 > 260 else 1)
        yield {"amount": amount}, offers(rng, 2, amount, 0.1)


def random_walk(rng):
    level = 50.0
    while True:
        level *= rng.lognormvariate(0.003, 0.08)
        yield {"symbol": "abc"}, offers(rng, 2, level, 0.02)


def several_sites(rng):
    sites = {f"https://{name}.test/": 10 ** rng.uniform(0.5, 2) for name in "abcd"}
    while True:
        for url, scale in sites.items():
            for _ in range(rng.randint(1, 4)):
                yield {"url": url}, offers(rng, rng.randint(0, 12), scale)


STREAMS = [
    one_page,
    search,
    heavy_tail,
    weekly,
    empty_spells,
    new_kinds_of_input,
    scales_with_input,
    random_walk,
    several_sites,
]
FAULTS = {
    "emptied": lambda rows: [],
    "null": lambda rows: [{**row, "price": None} for row in rows],
    "hundredfold": lambda rows: [{**row, "price": row["price"] * 100} for row in rows],
}


def broken(output, fault):
    if isinstance(output, dict):
        return {key: broken(value, fault) for key, value in output.items()}
    return FAULTS[fault](output)


def raises_false_alarm(stream, seed, runs=1000):
    detector = DriftDetector()
    return any(detector.observe(*pair) for pair in islice(stream(random.Random(seed)), runs))


def is_noticed(stream, seed, fault, history):
    """Whether the fault is noticed by the tenth run whose answer it changes."""
    detector, pairs, bad = DriftDetector(), stream(random.Random(seed)), 0
    for pair in islice(pairs, history):
        detector.observe(*pair)
    while bad < 10:
        given, output = next(pairs)
        bad += broken(output, fault) != output
        if detector.observe(given, broken(output, fault)):
            return True
    return False


if __name__ == "__main__":
    seeds = range(int(sys.argv[1]))
    for stream in STREAMS:
        missed = {
            f"{fault} after {history}": sum(not is_noticed(stream, seed, fault, history) for seed in seeds)
            for fault in FAULTS
            for history in (30, 120)
        }
        alarms = sum(raises_false_alarm(stream, seed) for seed in seeds)
        print(stream.__name__, "false alarms:", alarms, "missed:", {k: n for k, n in missed.items() if n})
