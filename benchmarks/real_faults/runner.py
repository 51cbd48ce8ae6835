"""Runs several tasks at once, and writes each result as it comes."""

from __future__ import annotations

import asyncio
import time
import traceback
from pathlib import Path

import click

from benchmarks.real_faults import one_shot
from benchmarks.real_faults.installation import Model
from benchmarks.real_faults.jingu_arm import run_jingu
from benchmarks.real_faults.results import append_row
from benchmarks.real_faults.tasks import BenchmarkError, Task


async def run_all(
    jobs: list[tuple[str, Task, str]], cache: Path, model: Model | None, at_once: int, results: Path
) -> int:
    """Run each `(label, task, arm)`. Return how many ended with no result."""
    places = asyncio.Semaphore(at_once)

    async def run_one(label: str, task: Task, arm: str) -> bool:
        async with places:
            started = time.monotonic()
            try:
                row = await (one_shot.run_one_shot if arm == one_shot.ARM else run_jingu)(task, cache, model)
            except Exception as error:  # noqa: BLE001 - the other tasks have paid for their requests, and go on
                cause = error if isinstance(error, BenchmarkError) else traceback.format_exc()
                click.echo(f"{label}, {arm}: no result. {cause}", err=True)
                return False
        row.task, row.seconds = label, round(time.monotonic() - started, 1)
        append_row(results, row)
        click.echo(f"{label}, {arm}: {row.outcome} (requests: {row.requests}, {row.seconds} s)", err=True)
        return True

    return (await asyncio.gather(*(run_one(*job) for job in jobs))).count(False)
