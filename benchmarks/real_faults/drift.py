"""Feeds the drift detector with ordinary outputs, and then with three silent faults. It needs no model or server."""

from __future__ import annotations

import copy
import hashlib
from collections.abc import Callable, Iterator
from dataclasses import dataclass
from random import Random
from typing import Any

from benchmarks.real_faults.cpython import Program
from benchmarks.real_faults.kit import File
from benchmarks.real_faults.results import table
from benchmarks.real_faults.site import Site
from benchmarks.real_faults.tasks import BenchmarkError, Task
from jingu.judge.drift.detector import DriftDetector

FAULTS = ("Emptied list", "Field gone null", "Price times 100")
_TARGET = 10
_RUNS_AFTER = 50
Pair = tuple[dict[str, Any], Any]
Fault = Callable[[Any], Any]


@dataclass(frozen=True)
class DriftRow:
    task: str
    false_alarms: list[str]
    bad_runs: dict[str, int | None]
    """For each fault that fits the outputs: the bad runs until it was noticed, or None if it never was."""


def measure_drift(task: Task, runs: int) -> DriftRow:
    pairs = _ordinary_pairs(task, runs + _RUNS_AFTER)
    detector, alarms = DriftDetector(), []
    for number, (given, output) in enumerate(pairs[:runs]):
        if drift := detector.observe(given, output, str(number)):
            alarms.append(drift["reason"])
            detector.accept()
    faults = _faults(task, [output for _, output in pairs[:runs]])
    noticed = {
        name: _bad_runs_until_noticed(copy.deepcopy(detector), pairs[runs:], fault) for name, fault in faults
    }
    return DriftRow(task.name, alarms, noticed)


def render_drift(rows: list[DriftRow], runs: int) -> str:
    cells = [
        [row.task, len(row.false_alarms), *(row.bad_runs.get(name, "-") or "missed" for name in FAULTS)]
        for row in rows
    ]
    alarmed = sum(bool(row.false_alarms) for row in rows)
    lines = [table(["Skill", "False alarms", *FAULTS], cells), ""]
    lines.append(f"{alarmed} of {len(rows)} skills raised a false alarm in {runs:,} ordinary runs.")
    for name in FAULTS:
        counts = [row.bad_runs[name] for row in rows if name in row.bad_runs]
        in_time = sum(count is not None and count <= _TARGET for count in counts)
        lines.append(f"{name}: noticed within {_TARGET} bad runs in {in_time} of {len(counts)} skills.")
    return "\n".join(lines + [f"{row.task}: {reason}" for row in rows for reason in row.false_alarms])


def _ordinary_pairs(task: Task, count: int) -> list[Pair]:
    pairs = []
    with Site() as site, Program(task.reference, site) as reference:
        for seed in range(count):
            answer = reference.answer(run := task.ordinary(Random(seed)))
            if answer.error:
                raise BenchmarkError(
                    f"{task.name}: on ordinary(Random({seed})) the reference gives {answer}."
                )
            pairs.append(({name: _stored(value) for name, value in run.input.items()}, answer.output))
    return pairs


def _stored(value: Any) -> Any:
    """Return the value as a stored run holds it."""
    if isinstance(value, File):
        digest = hashlib.sha256(value.data).hexdigest()
        url = f"/v1/files/{digest}/{value.name}"
        return {"name": value.name, "size": len(value.data), "sha256": digest, "url": url}
    return [_stored(item) for item in value] if isinstance(value, list) else value


def _bad_runs_until_noticed(detector: DriftDetector, pairs: list[Pair], fault: Fault) -> int | None:
    """Count the runs whose output the fault changes. An answer that was empty anyway is fed, and not counted."""
    bad = 0
    for number, (given, output) in enumerate(pairs):
        broken = fault(output)
        bad += broken != output
        if detector.observe(given, broken, f"after {number}") and bad:
            return bad
    return None


def _faults(task: Task, outputs: list[Any]) -> Iterator[tuple[str, Fault]]:
    """Yield the faults that fit: every list is emptied, the last field that is never null goes null, prices grow."""
    if any(_emptied(output) != output for output in outputs):
        yield FAULTS[0], _emptied
    fields = [field for output in outputs for field in _fields(output)]
    nullable = {key for key, value in fields if value is None}
    if steady := [key for key, _ in fields if key not in nullable]:
        yield FAULTS[1], lambda output: _changed(output, steady[-1], lambda _: None)
    if task.price is not None:
        yield FAULTS[2], lambda output: _changed(output, task.price, lambda price: price and price * 100)


def _emptied(value: Any) -> Any:
    if isinstance(value, dict):
        return {key: _emptied(item) for key, item in value.items()}
    return [] if isinstance(value, list) else value


def _fields(value: Any) -> Iterator[tuple[str, Any]]:
    """Yield each key that holds a single value, with that value."""
    for key, item in (
        value.items() if isinstance(value, dict) else enumerate(value if isinstance(value, list) else [])
    ):
        if isinstance(item, dict | list):
            yield from _fields(item)
        elif isinstance(key, str):
            yield key, item


def _changed(value: Any, field: str, change: Fault) -> Any:
    """Change every value under this key, or the value itself if the key is ''."""
    if isinstance(value, list):
        return [_changed(item, field, change) for item in value]
    if isinstance(value, dict):
        return {key: _changed(item, "" if key == field else field, change) for key, item in value.items()}
    return value if field else change(value)
