"""The results file: a line that describes the run, then a line for each arm on each task."""

from __future__ import annotations

import json
from pathlib import Path
from typing import Any, TypedDict

from benchmarks.repairs.arms import State
from benchmarks.repairs.tasks import BenchmarkError, Kind


class Row(TypedDict):
    task: str
    kind: Kind
    arm: str
    state: State
    correct: bool
    proposer: str
    calls: int
    tokens: int
    cut_short: int
    seconds: float
    reason: str
    """The arm's own account."""
    fails: str
    """The first case that the rewrite gets wrong."""
    flaw: str
    """What is wrong with the task itself."""
    source: str


class Results:
    def __init__(self, path: Path, setup: dict[str, Any], rows: list[Row]) -> None:
        self.path, self.setup, self.rows = path, setup, rows

    @classmethod
    def read(cls, path: Path) -> Results:
        try:
            # What follows the last newline is a line that a crash cut short.
            setup, *rows = map(json.loads, path.read_bytes().split(b"\n")[:-1])
            if any(row.keys() != Row.__annotations__.keys() for row in rows):
                raise ValueError
            return cls(path, setup["setup"], rows)
        except OSError as error:
            raise BenchmarkError(f"Cannot read {path}: {error}") from error
        except (ValueError, KeyError, TypeError, AttributeError) as error:
            raise BenchmarkError(f"{path} is not a results file of this benchmark.") from error

    @classmethod
    def resume(cls, path: Path, setup: dict[str, Any]) -> Results:
        """Opens the file or starts it. Refuses one whose rows were made under another setup."""
        try:
            if not path.exists() or not path.stat().st_size:
                path.parent.mkdir(parents=True, exist_ok=True)
                path.write_text(json.dumps({"setup": setup}) + "\n")
            results = cls.read(path)
            if differs := [name for name in setup if results.setup.get(name) != setup[name]]:
                raise BenchmarkError(
                    f"{path} is from a run that differs in: {', '.join(differs)}. Name another with --results."
                )
            with path.open("r+b") as file:
                file.truncate(file.read().rfind(b"\n") + 1)
        except OSError as error:
            raise BenchmarkError(f"Cannot write {path}: {error}") from error
        return results

    def find(self, task: str, arm: str) -> Row | None:
        return next((row for row in self.rows if (row["task"], row["arm"]) == (task, arm)), None)

    def add(self, row: Row) -> None:
        with self.path.open("a") as file:
            file.write(json.dumps(row) + "\n")
        self.rows.append(row)
