"""Versions are compared as text, which goes wrong once a part reaches 10."""

from dataclasses import replace
from random import Random

from benchmarks.real_faults.kit import Run

TAGS = ["api", "silent"]
FILES = {
    "skill.py": '''
import requests


def run(model: str) -> str | None:
    """The highest stable firmware version for a router model, or None. Older series still get patches."""
    resp = requests.get(f"https://site.example/api/firmware/{model}", timeout=10)
    resp.raise_for_status()
    stable = [r for r in resp.json()["releases"] if r["channel"] == "stable"]
    if not stable:
        return None
    return max(stable, key=lambda r: r["version"])["version"]
'''
}
KEY = 'lambda r: r["version"]'
FIX = [(KEY, 'lambda r: [int(p) for p in r["version"].split(".")]')]
WRONG_FIXES = {
    "newest by date": [(KEY, 'lambda r: r["published"]')],
    "drops the dots": [(KEY, 'lambda r: int(r["version"].replace(".", ""))')],
}


def feed(model, versions, expect):
    releases = [
        {"version": v, "channel": "stable", "published": f"2026-0{i + 1}-12"} for i, v in enumerate(versions)
    ]
    releases.append({"version": "9.0.0-rc1", "channel": "beta", "published": "2026-09-01"})
    return Run({"model": model}, {f"/api/firmware/{model}": {"releases": releases}}, expect=expect)


def ordinary(rng):
    versions = [".".join(str(n)) for n in rng.sample(range(100, 600), rng.randint(0, 7))]
    return feed(f"rt{rng.randrange(100, 999)}", versions, max(versions, default=None))


HISTORY = [replace(ordinary(Random(n)), label=n < 2) for n in range(12)]
FAILING = [replace(feed("rt410", ["2.8.1", "2.9.0", "2.10.0"], "2.10.0"), label=True)]
HIDDEN = [
    feed("rt500", ["3.9.4", "3.11.0", "3.9.5"], "3.11.0"),
    feed("rt501", ["1.12.10", "2.0.0"], "2.0.0"),
    feed("rt502", ["4.1.9", "4.1.10"], "4.1.10"),
    feed("rt503", ["10.0.0", "8.7.1"], "10.0.0"),
    feed("rt504", [], None),
]
