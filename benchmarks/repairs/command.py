"""The command line of `benchmarks/repair`."""

from __future__ import annotations

import asyncio
import hashlib
import importlib.util
import json
from dataclasses import asdict
from functools import cache
from pathlib import Path

import click

import jingu
from benchmarks.repairs.arms import ARMS, EDIT_SEARCH, GEPA, JINGU, RESAMPLING
from benchmarks.repairs.results import Results
from benchmarks.repairs.runner import run
from benchmarks.repairs.seeding import seed_bugs
from benchmarks.repairs.tables import render
from benchmarks.repairs.tasks import BenchmarkError, choose, read_corpus, read_everyday, read_functions
from benchmarks.repairs.workshop import Budget
from jingu.platform.errors import Misconfigured
from jingu.platform.values import fingerprint

_HERE = Path(__file__).parent
_FILE = click.Path(dir_okay=False, path_type=Path)
_COUNT = click.IntRange(min=1)


@click.command(context_settings={"show_default": True, "help_option_names": ["-h", "--help"]})
@click.argument("corpus", type=_FILE, required=False)
@click.option("--model", metavar="PROVIDER:NAME", help="The model of every arm. Without it, none is called.")
@click.option("--arms", metavar="A,B", help=f"Some of: {', '.join(ARMS)}. By default, all that can run.")
@click.option("--tasks", "count", type=_COUNT, help="Only this many, by the lowest SHA-256 of the name.")
@click.option("--calls", type=_COUNT, default=3, help="Model calls that an arm may make on a task.")
@click.option("--reply-tokens", type=_COUNT, default=2000, help="The longest reply, for every arm.")
@click.option("--results", "path", type=_FILE, help="The file of results. By default, in benchmarks/results.")
@click.option("--report", type=_FILE, help="Print the tables of this file of results, and run nothing.")
@click.option(
    "--seed-bugs", "seed", type=int, help="Print new tasks, made with this seed from correct functions."
)
def main(
    corpus: Path | None,
    model: str | None,
    arms: str | None,
    count: int | None,
    calls: int,
    reply_tokens: int,
    path: Path | None,
    report: Path | None,
    seed: int | None,
) -> None:
    """Repairs the skills in CORPUS, or the everyday set, and scores the rewrites on hidden cases.

    Run the same command again to go on after an interruption.
    """
    try:
        if report:
            click.echo(render(Results.read(report).rows))
            return
        if seed is not None:
            if not corpus:
                raise BenchmarkError("--seed-bugs needs a CORPUS of correct functions.")
            for task in asyncio.run(seed_bugs(read_functions(corpus), seed, _say)):
                click.echo(json.dumps(task))
            return
        chosen = _arms(arms, model)
        tasks = read_corpus(corpus) if corpus else read_everyday()
        setup = {
            "tasks": fingerprint([asdict(task) for task in tasks]),
            "code": _code(),
            "model": model,
            "calls": calls,
            "reply_tokens": reply_tokens,
        }
        path = path or _HERE.parent / "results" / f"repair-{fingerprint(setup)[:10]}.jsonl"
        results, tasks = Results.resume(path, setup), choose(tasks, count)
        wanted = [(task.name, arm) for task in tasks for arm in chosen]
        _say(f"{sum(bool(results.find(*pair)) for pair in wanted)} of {len(wanted)} results are in {path}.")
        asyncio.run(run(tasks, chosen, Budget(model, calls, reply_tokens) if model else None, results, _say))
    except (BenchmarkError, Misconfigured) as error:
        raise click.ClickException(str(error)) from error
    click.echo(render([row for pair in wanted if (row := results.find(*pair))]))


def _say(line: str) -> None:
    click.echo(line, err=True)


def _arms(given: str | None, model: str | None) -> list[str]:
    names = {name.strip().lower() for name in (given or "").split(",")} - {""}
    names = names or set(ARMS if model else [EDIT_SEARCH])
    if unknown := names - set(ARMS):
        raise BenchmarkError(f"There is no arm {min(unknown)!r}. There are: {', '.join(ARMS)}.")
    if not model and names != {EDIT_SEARCH}:
        raise BenchmarkError(f"The arm {min(names - {EDIT_SEARCH})} needs --model.")
    if RESAMPLING in names and JINGU not in names:
        raise BenchmarkError("Resampling is given the tokens that Jingu spent, so add the arm jingu.")
    if GEPA in names and not importlib.util.find_spec("gepa"):
        raise BenchmarkError("gepa is not installed. Install the `bench` extra, or leave that arm out.")
    return [arm for arm in ARMS if arm in names]


@cache
def _code() -> str:
    """Changes with Jingu or the benchmark, so that a resumed run never mixes two versions."""
    digest = hashlib.sha256()
    for folder in (Path(jingu.__file__).parent, _HERE):
        for path in sorted(folder.rglob("*.py")):
            digest.update(path.read_bytes())
    return digest.hexdigest()[:16]
