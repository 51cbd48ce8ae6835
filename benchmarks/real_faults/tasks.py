"""Reads task files."""

from __future__ import annotations

import re
import runpy
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from pathlib import Path
from random import Random
from typing import Any

from benchmarks.real_faults.kit import Run

HALVES = ("development", "held_out")
MAIN = "skill.py"
LIBRARIES = {
    "requests": "requests",
    "bs4": "beautifulsoup4",
    "pandas": "pandas",
    "openpyxl": "openpyxl",
    "pypdf": "pypdf",
    "dateutil": "python-dateutil",
    "pydantic": "pydantic",
}
Files = dict[str, str]


class BenchmarkError(Exception):
    """A task or a command is at fault, or the model is away."""


@dataclass(frozen=True)
class Task:
    name: str
    tags: list[str]
    files: Files
    reference: Files
    wrong_fixes: dict[str, Files]
    history: list[Run]
    failing: list[Run]
    hidden: list[Run]
    ordinary: Callable[[Random], Run]
    price: str | None

    @property
    def needs_fix(self) -> bool:
        return self.reference != self.files

    @property
    def latest_pages(self) -> dict[str, Any]:
        """The site after the fault. Where runs saw different pages at one address, the first failing run's."""
        runs = [*self.history, *reversed(self.failing)]
        return {address: page for run in runs for address, page in run.site.items()}

    @property
    def dependencies(self) -> list[str]:
        """Every library if the skill imports one, so that such skills share an environment."""
        imported = re.findall(r"^\s*(?:from|import) (\w+)", "\n".join(self.files.values()), re.MULTILINE)
        return sorted(LIBRARIES.values()) if LIBRARIES.keys() & imported else []


def find_tasks(names: Sequence[str]) -> list[Path]:
    """List the files of these halves, and of single tasks named as HALF/TASK."""
    paths: list[Path] = []
    for name in names:
        place = Path(__file__).parent / name
        single = place.with_name(place.stem.replace("-", "_") + ".py")
        found = sorted(place.glob("[!_]*.py")) if name in HALVES else [single]
        if not found or found[0].parent.name not in HALVES or not found[0].exists():
            raise BenchmarkError(f"{name!r} names no task. Give {' or '.join(HALVES)}, or HALF/TASK.")
        paths += found
    return list(dict.fromkeys(paths))


def task_name(path: Path) -> str:
    return path.stem.replace("_", "-")


def read_task(path: Path) -> Task:
    given = runpy.run_path(str(path))
    if missing := {"TAGS", "FILES", "FIX", "HISTORY", "FAILING", "HIDDEN", "ordinary"} - given.keys():
        raise BenchmarkError(f"{path.name} lacks {', '.join(sorted(missing))}.")
    files = {name: text.lstrip("\n") for name, text in given["FILES"].items()}
    return Task(
        name=task_name(path),
        tags=given["TAGS"],
        files=files,
        reference=_edited(files, given["FIX"]),
        wrong_fixes={why: _edited(files, edits) for why, edits in given.get("WRONG_FIXES", {}).items()},
        history=given["HISTORY"],
        failing=given["FAILING"],
        hidden=given["HIDDEN"],
        ordinary=given["ordinary"],
        price=given.get("PRICE"),
    )


def _edited(files: Files, edits: list[tuple[str, str]]) -> Files:
    for old, new in edits:
        if (found := sum(text.count(old) for text in files.values())) != 1:
            raise BenchmarkError(f"An edit's old text must be in the files once, not {found} times: {old!r}")
        files = {name: text.replace(old, new) for name, text in files.items()}
    return files
