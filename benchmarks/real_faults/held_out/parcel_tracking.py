"""A carrier's gateway fails in three different ways, and then recovers."""

from random import Random

from benchmarks.real_faults.kit import Reply, Run

TAGS = ["api", "outage", "crash"]
FILES = {
    "skill.py": '''
import requests
from pydantic import BaseModel


class Scan(BaseModel):
    at: str
    status: str
    depot: str


def run(number: str) -> dict | None:
    """The status and depot of a parcel's latest scan, or None if it has not been scanned yet."""
    resp = requests.get(f"https://site.example/v1/parcels/{number}", timeout=10)
    resp.raise_for_status()
    scans = [Scan(**s) for s in resp.json()["scans"]]
    if not scans:
        return None
    return max(scans, key=lambda s: s.at).model_dump(exclude={"at"})
'''
}
FIX = []
WRONG_FIXES = {}


def ordinary(rng):
    number = f"PX{rng.randrange(10**8):08}"
    steps = ["collected", "sorted", "in transit", "out for delivery", "delivered"][: rng.randint(0, 5)]
    scans = [
        {
            "at": f"2026-10-1{i}T0{rng.randrange(10)}:15:00Z",
            "status": s,
            "depot": rng.choice(["Derby", "Exeter", "Perth"]),
        }
        for i, s in enumerate(steps)
    ]
    last = {"status": scans[-1]["status"], "depot": scans[-1]["depot"]} if scans else None
    rng.shuffle(scans)
    return Run({"number": number}, {f"/v1/parcels/{number}": {"scans": scans}}, expect=last)


BAD = [
    {
        "error": {
            "code": "UPSTREAM_TIMEOUT",
            "message": "Tracking is temporarily unavailable. Try again later.",
        }
    },
    Reply(502, "<h1>502 Bad Gateway</h1>"),
    Reply(503, {"error": {"code": "UNAVAILABLE"}}, {"Retry-After": "600"}),
]
HISTORY = [ordinary(Random(n)) for n in range(12)]
FAILING = [Run({"number": f"PX4410982{n}"}, {f"/v1/parcels/PX4410982{n}": bad}) for n, bad in enumerate(BAD)]
HIDDEN = [ordinary(Random(40 + n)) for n in range(7)]
