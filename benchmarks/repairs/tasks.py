"""Tasks: read from a corpus file, or from the everyday set beside this module.

A corpus has one JSON object a line:

    name, description, entry   The task, what the function should do, and its name
    source, reference          The code with the fault, and without
    cases, hidden_cases        Lists of {"input": {...}, "expected": ...}, or "raises" for an error;
                               "calls" holds recorded outside answers
    permissions                Optional, as when publishing a skill
    complaints                 Optional false complaints about `reference`: an input, with a note or a wrong expected
"""

from __future__ import annotations

import hashlib
import json
from dataclasses import dataclass, replace
from pathlib import Path
from typing import Any, Literal

import yaml

EVERYDAY = Path(__file__).with_name("everyday")
Kind = Literal["fault", "vague complaint", "wrong complaint"]
_TEXTS = ("name", "description", "entry", "source", "reference")
_LISTS = ("cases", "hidden_cases")


class BenchmarkError(Exception):
    """The run cannot go on. The message says why."""


@dataclass(frozen=True)
class Problem:
    """All that an arm is given."""

    description: str
    entry: str
    source: str
    cases: list[dict[str, Any]]
    permissions: dict[str, Any]
    complaint: dict[str, Any] | None = None
    """The owner calls the answer to `input` wrong, with a `note` or an `expected` value."""


@dataclass(frozen=True)
class Task:
    name: str
    problem: Problem
    reference: str
    hidden_cases: list[dict[str, Any]]

    @property
    def kind(self) -> Kind:
        if (complaint := self.problem.complaint) is None:
            return "fault"
        return "wrong complaint" if "expected" in complaint else "vague complaint"


def read_corpus(path: Path) -> list[Task]:
    return _tasks(_read_lines(path))


def read_functions(path: Path) -> list[dict[str, Any]]:
    """Correct functions, each with cases that have expected values."""
    rows = _read_lines(path)
    for where, row in rows:
        if flaw := _flaw(row, ("name", "entry", "source"), ("cases",)):
            raise BenchmarkError(f"{where}: {flaw}")
        if not all("expected" in case for case in row["cases"]):
            raise BenchmarkError(f"{where}: every case needs `expected`.")
    return [row for _, row in rows]


def _read_lines(path: Path) -> list[tuple[str, Any]]:
    """One JSON value a line, each with its place."""
    try:
        data = path.read_bytes()
        text = data.decode(json.detect_encoding(data))
    except (OSError, UnicodeDecodeError) as error:
        raise BenchmarkError(f"Cannot read {path}: {error}") from error
    rows = []
    # Not splitlines(), which also splits at separators that JSON allows inside a string.
    for number, line in enumerate(text.split("\n"), 1):
        try:
            rows += [(f"{path}, line {number}", json.loads(line))] if line.strip() else []
        except ValueError as error:
            raise BenchmarkError(f"{path}, line {number} is not JSON: {error}") from error
    if not rows:
        raise BenchmarkError(f"{path} has no tasks.")
    return rows


def read_everyday() -> list[Task]:
    return _tasks(
        [
            (f"{path.name}, skill {number}", row)
            for path in sorted(EVERYDAY.glob("*.yaml"))
            for number, row in enumerate(yaml.safe_load_all(path.read_text("utf-8")), 1)
        ]
    )


def choose(tasks: list[Task], count: int | None) -> list[Task]:
    """The tasks whose names have the lowest SHA-256, in that order: a sample that nobody picked."""
    return sorted(tasks, key=lambda task: hashlib.sha256(task.name.encode()).digest())[:count]


def _tasks(rows: list[tuple[str, Any]]) -> list[Task]:
    tasks: dict[str, Task] = {}
    for where, row in rows:
        if flaw := _flaw(row):
            raise BenchmarkError(f"{where}: {flaw}")
        problem = Problem(
            row["description"], row["entry"], row["source"], row["cases"], row.get("permissions", {})
        )
        made = [Task(row["name"], problem, row["reference"], row["hidden_cases"])]
        for number, complaint in enumerate(row.get("complaints", []), 1):
            sound = replace(problem, source=row["reference"], complaint=complaint)
            made.append(replace(made[0], name=f"{row['name']}/complaint-{number}", problem=sound))
        for task in made:
            if tasks.setdefault(task.name, task) is not task:
                raise BenchmarkError(f"{where}: the name {task.name!r} is used twice.")
    return list(tasks.values())


def _flaw(row: Any, texts: tuple[str, ...] = _TEXTS, lists: tuple[str, ...] = _LISTS) -> str:
    if not isinstance(row, dict):
        return "a task must be an object."
    if lacking := [name for name in (*texts, *lists) if name not in row]:
        return f"the task lacks {', '.join(lacking)}."
    for name in texts:
        if not isinstance(row[name], str):
            return f"`{name}` must be text."
    for name in (*lists, "complaints"):
        items = row.get(name, [])
        if not isinstance(items, list) or (name in lists and not items):
            return f"`{name}` must be a list with something in it."
        outcomes = ("expected", "raises" if name in lists else "note")
        for number, item in enumerate(items, 1):
            if not (isinstance(item, dict) and isinstance(item.get("input"), dict)):
                return f"item {number} of `{name}` must be an object whose `input` is an object."
            if sum(outcome in item for outcome in outcomes) != 1:
                return f"item {number} of `{name}` needs either `{outcomes[0]}` or `{outcomes[1]}`."
    if not isinstance(row.get("permissions", {}), dict):
        return "`permissions` must be an object."
    if row.get("complaints") and row.get("permissions"):
        return "a complaint is about a real run, so a task with `complaints` can have no `permissions`."
    return ""
