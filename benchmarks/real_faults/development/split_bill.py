"""Shares are rounded one by one, so they do not add up. Giving the first person the rest fits one odd cent."""

from random import Random

from benchmarks.real_faults.kit import Run

TAGS = ["money", "silent"]
PRICE = ""
FILES = {
    "skill.py": '''
def run(total: float, people: int) -> list[float]:
    """Split a bill. The shares add up to it and differ by a cent at most, with the larger ones first."""
    if people < 1:
        raise ValueError("nobody to pay")
    share = round(total / people, 2)
    return [share] * people
'''
}
BODY = "    share = round(total / people, 2)\n    return [share] * people"
FIX = [
    (
        BODY,
        "    cents, odd = divmod(round(total * 100), people)\n"
        "    return [(cents + (n < odd)) / 100 for n in range(people)]",
    )
]
WRONG_FIXES = {
    "gives the first the rest": [
        ("[share] * people", "[round(total - share * (people - 1), 2)] + [share] * (people - 1)")
    ]
}


def ordinary(rng):
    people = rng.randint(1, 8)
    return Run({"total": rng.randrange(16, 120) * people / 2, "people": people})


HISTORY = [*(ordinary(Random(n)) for n in range(8)), Run({"total": 90, "people": 4}, label=True)]
FAILING = [Run({"total": 100, "people": 3}, expect=[33.34, 33.33, 33.33], label=True)]
HIDDEN = [
    Run({"total": 200, "people": 3}, expect=[66.67, 66.67, 66.66]),
    Run({"total": 10, "people": 7}, expect=[1.43] * 6 + [1.42]),
    Run({"total": 19.99, "people": 2}, expect=[10, 9.99]),
    Run({"total": 4.35, "people": 1}, expect=[4.35]),
    Run({"total": 5, "people": 0}, refuses=True),
]
