"""A help desk's API starts to page its results, so the client sees only the first five tickets."""

from dataclasses import replace
from random import Random

from benchmarks.real_faults.kit import SITE, Run

TAGS = ["api", "silent", "several-files"]
FILES = {
    "skill.py": '''
from desk import tickets


def run(queue: str) -> dict:
    """How many tickets are open in a queue, and the ids of the urgent ones, in ascending order."""
    waiting = [ticket for ticket in tickets(queue) if ticket["state"] == "open"]
    return {"open": len(waiting), "urgent": sorted(t["id"] for t in waiting if t["priority"] == "urgent")}
''',
    "desk.py": """
import requests


def get(url):
    reply = requests.get(url, timeout=10)
    reply.raise_for_status()
    return reply.json()


def tickets(queue):
    body = get(f"https://site.example/v1/queues/{queue}/tickets")
    return body["results"]
""",
}
FOLLOW = """    found = body["results"]
    {} body.get("next"):
        body = get(body["next"])
        found += body["results"]
    return found"""
FIX = [('    return body["results"]', FOLLOW.format("while"))]
WRONG_FIXES = {"reads one more page": [('    return body["results"]', FOLLOW.format("if"))]}


def queue(rng, count=None, name=None):
    path = f"/v1/queues/{(name := name or rng.choice(['billing', 'support', 'sales']))}/tickets"
    rows = [
        {
            "id": id_,
            "state": rng.choice(["open"] * 4 + ["closed"]),
            "priority": rng.choice(["low", "normal", "urgent"]),
        }
        for id_ in rng.sample(range(1000, 9999), rng.randrange(16) if count is None else count)
    ]
    site = {path: {"results": rows}}
    for start in range(0, count or 0, 5):
        following = f"{SITE}{path}?offset={start + 5}" if start + 5 < count else None
        site[f"{path}?offset={start}" if start else path] = {
            "results": rows[start : start + 5],
            "next": following,
        }
    waiting = [row for row in rows if row["state"] == "open"]
    urgent = sorted(row["id"] for row in waiting if row["priority"] == "urgent")
    return Run({"queue": name}, site, expect={"open": len(waiting), "urgent": urgent})


ordinary = queue
HISTORY = [queue(Random(n)) for n in range(10)]
FAILING = [replace(queue(Random(20), 9, "billing"), label=True), queue(Random(21), 4, "sales")]
HIDDEN = [queue(Random(30 + count), count) for count in (0, 5, 7, 13, 21)]
