"""The command line of `benchmarks/real-faults`. Jingu is imported only by the commands that measure it."""

from __future__ import annotations

import asyncio
import hashlib
import time
from pathlib import Path

import click

from benchmarks.real_faults.results import read_rows, render
from benchmarks.real_faults.tasks import BenchmarkError, find_tasks, read_task, task_name
from benchmarks.real_faults.validation import find_flaws

_ROOT = Path(__file__).parents[2]
_RESULTS = _ROOT / "benchmarks" / "results"
_ARMS = ("jingu", "one-shot")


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
    """Validate tasks under plain CPython.

    The history must work and the fault show. The reference must pass the hidden cases, and each tempting wrong fix
    must pass the failing case and fail a hidden one.
    """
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


@main.command()
@_TASKS
@click.option("--url", help="An OpenAI-compatible server, up to /v1. Without it, Jingu runs with no model.")
@click.option("--model", "name", default="strong", help="The model's name on that server.")
@click.option("--key", envvar="OPENAI_API_KEY", default="none", help="Its key. By default, OPENAI_API_KEY.")
@click.option("--arm", type=click.Choice(_ARMS), help="Only this arm.")
@click.option("--at-once", type=click.IntRange(min=1), default=4, help="Tasks that run at the same time.")
@click.option("--results", type=click.Path(dir_okay=False, path_type=Path), help="The file of results.")
@click.option(
    "--cache", type=click.Path(file_okay=False, path_type=Path), help="Where libraries are installed."
)
def repair(
    paths: list[Path],
    url: str | None,
    name: str,
    key: str,
    arm: str | None,
    at_once: int,
    results: Path | None,
    cache: Path | None,
) -> None:
    """Bring each task's fault, and score what is live afterwards. Run it again to go on after an interruption."""
    from benchmarks.real_faults.installation import Model
    from benchmarks.real_faults.runner import run_all

    if arm == "one-shot" and not url:
        raise click.UsageError("The arm one-shot needs --url.")
    arms = [arm] if arm else _ARMS if url else ["jingu"]
    results = results or _RESULTS / f"real-faults-{_fingerprint(name if url else '')}.jsonl"
    wanted = [(path, each) for path in paths for each in arms]
    done = {(row.task, row.arm) for row in read_rows(results)}
    due = [(path, each) for path, each in wanted if (_label(path), each) not in done]
    click.echo(f"{len(wanted) - len(due)} of {len(wanted)} results are in {results}.", err=True)
    tasks = {path: read_task(path) for path in dict(due)}
    jobs = [(_label(path), tasks[path], each) for path, each in due]
    model = Model(url, name, key) if url else None
    unfinished = asyncio.run(run_all(jobs, (cache or _RESULTS / "cache").absolute(), model, at_once, results))
    labels = set(map(_label, paths))
    click.echo(render([row for row in read_rows(results) if row.task in labels and row.arm in arms]))
    if unfinished:
        raise click.ClickException(f"{unfinished} did not finish. Run the same command to try those again.")


@main.command()
@_TASKS
@click.option("--runs", type=click.IntRange(min=1), default=1000, help="Ordinary runs of each skill.")
def drift(paths: list[Path], runs: int) -> None:
    """Count the drift detector's false alarms, and the bad runs until it notices a silent fault."""
    from benchmarks.real_faults.drift import measure_drift, render_drift

    rows = []
    for path in paths:
        try:
            rows.append(measure_drift(read_task(path), runs))
        except BenchmarkError as error:
            raise click.ClickException(str(error)) from error
        click.echo(f"[{len(rows)}/{len(paths)}] {rows[-1]}", err=True)
    click.echo(render_drift(rows, runs))


def _label(path: Path) -> str:
    return f"{path.parent.name}/{task_name(path)}"


def _fingerprint(model: str) -> str:
    """Changes with the model, Jingu or the benchmark, so that a resumed run does not mix two of them."""
    digest = hashlib.sha256(model.encode())
    for folder in (_ROOT / "src" / "jingu", Path(__file__).parent):
        for path in sorted(folder.rglob("*.py")):
            digest.update(path.read_bytes())
    return digest.hexdigest()[:10]
