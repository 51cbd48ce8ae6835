"""A sensor API starts to send null for missed readings. Zero is a real temperature."""

from random import Random

from benchmarks.real_faults.kit import Run

TAGS = ["api", "crash"]
FILES = {
    "skill.py": '''
import statistics

import requests


def run(room: str) -> dict:
    """How many temperatures were measured in a cold room today, their median and highest (None if none)."""
    r = requests.get(f"https://site.example/rooms/{room}/today", timeout=10)
    r.raise_for_status()
    temps = [float(x["celsius"]) for x in r.json()["readings"]]
    if not temps:
        return {"count": 0, "median": None, "highest": None}
    return {"count": len(temps), "median": statistics.median(temps), "highest": max(temps)}
'''
}
FIX = [('["readings"]]', '["readings"] if x["celsius"] is not None]')]
WRONG_FIXES = {"drops zeros too": [('["readings"]]', '["readings"] if x["celsius"]]')]}


def day(room, temps):
    real = sorted(t for t in temps if t is not None)
    n = len(real)
    expect = {
        "count": n,
        "median": (real[n // 2] + real[(n - 1) // 2]) / 2 if n else None,
        "highest": real[-1] if n else None,
    }
    readings = [{"time": f"{i:02}:00", "celsius": t} for i, t in enumerate(temps)]
    return Run({"room": room}, {f"/rooms/{room}/today": {"readings": readings}}, expect=expect)


def ordinary(rng):
    return day(
        rng.choice(["dairy", "meat", "produce"]), [rng.randint(-4, 12) / 2 for _ in range(rng.randint(0, 18))]
    )


HISTORY = [ordinary(Random(n)) for n in range(12)]
FAILING = [day("dairy", [3.5, None, 4.0, 2.5]), day("meat", [None, 1.0, -0.5, None, 1.5])]
HIDDEN = [day("meat", t) for t in ([0.0, None, -1.5], [None, None], [0, 0, 2.5], [4.5, 3.0, None], [])]
