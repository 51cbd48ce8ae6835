"""A proxy adds a request id to each log line, and the count of server errors falls to nothing."""

from random import Random

from benchmarks.real_faults.kit import File, Run

TAGS = ["text", "silent"]
FILES = {
    "skill.py": '''
from collections import Counter
from pathlib import Path


def run(log: Path) -> dict:
    """The number of 5xx responses in an access log for each path, without its query string."""
    errors = Counter()
    for line in log.read_text().splitlines():
        parts = line.split()
        if len(parts) >= 10 and parts[8].startswith("5"):
            errors[parts[6].split("?")[0]] += 1
    return dict(errors)
'''
}
FIX = [("line.split()", '[p for p in line.split() if not p.startswith("rid=")]')]
WRONG_FIXES = {"shifts the columns": [("parts[8]", "parts[9]"), ("parts[6]", "parts[7]")]}


def traffic(rng, tagged, least=0):
    lines, errors = [], {}
    for i in range(rng.randint(15, 40)):
        path = rng.choice(["/", "/cart", "/search", "/login"])
        status = 502 if i < least else rng.choice([200] * 12 + [302, 404, 500, 503])
        tag = f"rid={rng.randrange(16**8):08x} " if rng.random() < tagged else ""
        lines.append(
            f"192.0.2.{rng.randrange(250)} - - [04/Nov/2026:10:{i:02}:00 +0000] {tag}"
            f'"GET {path}{rng.choice(["", "?q=1"])} HTTP/1.1" {status} {rng.randrange(200, 9000)}\n'
        )
        if status >= 500:
            errors[path] = errors.get(path, 0) + 1
    return Run({"log": File("access.log", "".join(lines))}, expect=errors)


def ordinary(rng):
    return traffic(rng, 0)


HISTORY = [ordinary(Random(n)) for n in range(12)]
FAILING = [traffic(Random(20 + n), 0.8 if n % 3 == 2 else 1, 2) for n in range(10)]
HIDDEN = [traffic(Random(40 + n), share, n % 3) for n, share in enumerate([1, 1, 0.5, 0.8, 0.6])]
