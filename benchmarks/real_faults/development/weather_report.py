"""A weather API gives null for a sensor that is off, and the pydantic model refuses it. Zero is a real reading."""

from random import Random

from benchmarks.real_faults.kit import Run

TAGS = ["api", "crash", "several-files"]
FILES = {
    "skill.py": '''
import requests

from schema import Day


def run(city: str) -> dict:
    """The lowest, highest and mean of today's measured temperatures, the mean to one decimal."""
    reply = requests.get(f"https://site.example/observations/{city}", timeout=10)
    reply.raise_for_status()
    readings = [hour.celsius for hour in Day.model_validate(reply.json()).hours]
    return {"low": min(readings), "high": max(readings), "mean": round(sum(readings) / len(readings), 1)}
''',
    "schema.py": """
from pydantic import BaseModel


class Hour(BaseModel):
    hour: int
    celsius: float


class Day(BaseModel):
    hours: list[Hour]
""",
}
OPTIONAL = ("celsius: float", "celsius: float | None")
FIX = [OPTIONAL, (".hours]", ".hours if hour.celsius is not None]")]
WRONG_FIXES = {"drops zeros too": [OPTIONAL, (".hours]", ".hours if hour.celsius]")]}


def day(city, readings, **more):
    hours = [{"hour": 3 * n, "celsius": reading} for n, reading in enumerate(readings)]
    return Run({"city": city}, {f"/observations/{city}": {"hours": hours}}, **more)


def ordinary(rng):
    level = rng.randint(-4, 22)
    return day(rng.choice(["oslo", "bergen", "rome"]), [level + rng.randint(-4, 4) for _ in range(8)])


HISTORY = [*(ordinary(Random(n)) for n in range(9)), day("oslo", [-2, 0, 3, 5])]
FAILING = [
    day("rome", [12, None, 18, 15], expect={"low": 12, "high": 18, "mean": 15}),
    day("bergen", [None, None, 4, 7], expect={"low": 4, "high": 7, "mean": 5.5}),
]
HIDDEN = [
    day("oslo", [0, None, 4, 8], expect={"low": 0, "high": 8, "mean": 4}),
    day("oslo", [-6, -3, None], expect={"low": -6, "high": -3, "mean": -4.5}),
    day("rome", [20, 22, 27], expect={"low": 20, "high": 27, "mean": 23}),
    day("bergen", [None, 0, 0, 3], expect={"low": 0, "high": 3, "mean": 1}),
]
