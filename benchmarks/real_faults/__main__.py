"""The command line of `benchmarks/real-faults`."""

from __future__ import annotations

import time
from pathlib import Path

import click

from benchmarks.real_faults.tasks import BenchmarkError, find_tasks, read_task, task_name
from benchmarks.real_faults.validation import find_flaws


def _paths(_context: click.Context, _parameter: click.Parameter, names: tuple[str, ...]) -> list[Path]:
    try:
        return find_tasks(names)
    except BenchmarkError as error:
        raise click.BadParameter(str(error)) from error


_TASKS = click.argument("paths", metavar="TASKS...", nargs=-1, required=True, callback=_paths)


@click.group(context_settings={"show_default": True, "help_option_names": ["-h", "--help"]})
def main() -> None:
    """The benchmark of real faults. TASKS are `development`, `held_out`, or single ones as HALF/TASK."""


@main.command()
@_TASKS
def check(paths: list[Path]) -> None:
    """Validate tasks under plain CPython."""
    flawed = 0
    for path in paths:
        started = time.process_time()
        try:
            flaws = find_flaws(read_task(path))
        except BenchmarkError as error:
            flaws = [str(error)]
        flawed += bool(flaws)
        click.echo(
            f"{task_name(path)}: {'FLAWED' if flaws else 'ok'} ({time.process_time() - started:.1f} s)"
        )
        for flaw in flaws:
            click.echo(f"  {flaw}")
    if flawed:
        raise click.ClickException(f"{flawed} of {len(paths)} tasks are flawed.")


if __name__ == "__main__":
    main()
