"""`jingu eval`."""

from __future__ import annotations

import sys
from collections.abc import Callable
from typing import Any

import click

from jingu.cli.common import connect, emit_json, json_option, say, table, working
from jingu.client.evaluation import Evaluation, cost_of
from jingu.platform.errors import Invalid


@click.command("eval")
@click.argument("name")
@click.option("--version", type=int, metavar="N", help="By default, the live version.")
@click.option("--against", type=int, metavar="N", help="Run this version too, and compare.")
@click.option("--model", metavar="MODEL", help="Try cheap, strong or provider:name. No score is kept.")
@click.option("--fresh", is_flag=True, help="Delete the skill's stored answers, and ask the model again.")
@click.option("--last", is_flag=True, help="Show the score that was kept last, and run nothing.")
@click.option("--yes", "-y", is_flag=True, help="Spend without asking.")
@json_option
def evaluate(name: str, last: bool, yes: bool, as_json: bool, **options: Any) -> None:
    """Score a skill on its cases. If it is interrupted, run it again to resume.

    Exits 1 if a case could not be told. A case that fails only lowers the score.

    \b
    jingu eval triage
    jingu eval triage --against 2 --yes
    """
    client = connect()
    if last:
        if options["model"] or options["fresh"]:
            raise Invalid("--last runs nothing, so it takes neither --model nor --fresh.")
        result = client.evaluation(name, version=options["version"], against=options["against"])
    else:
        with working("Estimating the cost"):
            quote = client.estimate(name, **options)
        if not quote["cases"]:
            how = "Add some with `jingu cases add` or `jingu feedback`."
            if client.skill(name)["kind"] == "playbook":
                how = "Use it in chat and say whether it did well, or add cases for its scripts."
            raise Invalid(f"{name} has no cases to run. {how}")
        say(quote["summary"], err=True)
        if quote["calls"] and not yes:
            _confirm()
        with working("Evaluating") as relabel:
            result = client.evaluate(name, progress=_reporter(relabel), **options)
    if as_json:
        emit_json(result)
    else:
        _show(result)
    if result.untold or (result.comparison and result.comparison["against"]["untold"]):
        raise click.exceptions.Exit(1)


def _reporter(relabel: Callable[[str], None]) -> Callable[[int, int], None]:
    """Returns what shows progress: on the spinner, or in a log as a line for each tenth."""
    tenths = {0}

    def report(done: int, total: int) -> None:
        relabel(text := f"Evaluating: {done:,} of {total:,}")
        if not sys.stderr.isatty() and 10 * done // total not in tenths:
            tenths.add(10 * done // total)
            say(text, err=True)

    return report


def _confirm() -> None:
    try:
        agreed = click.confirm("Go on?", err=True)
    except click.Abort:
        agreed = False
        say(err=True)
    if not agreed:
        raise Invalid("Nothing was run. --yes spends without asking.")


def _show(result: Evaluation) -> None:
    _show_score(result)
    if result.confusions:
        say("\nCommonest confusions", "bold")
        table(
            ["Cases", "Expected -> got"],
            [
                [c["count"], f"{c['field'] + ': ' if c['field'] else ''}{c['expected']} -> {c['got']}"]
                for c in result.confusions
            ],
        )
    if comparison := result.comparison:
        say()
        _show_score(comparison["against"])
        say(comparison["summary"])
        rows = [
            ["won" if case["won"] else "lost", case["input"], case["expected"], case["before"], case["after"]]
            for case in comparison["cases"]
        ]
        if rows:
            table(
                ["", "Input", "Expected", f"v{comparison['against']['version']}", f"v{result.version}"], rows
            )


def _show_score(score: dict[str, Any]) -> None:
    say(score["summary"], "bold")
    if score["models"] and score["score"] is not None:
        say(
            f"Model: {', '.join(sorted(set(score['models'].values())))}. Cost of 1,000 cases: {cost_of(score)}."
        )
    for problem in score["problems"]:
        say(problem, "yellow")
    if score["stale"]:
        say(f"Stale. {score['stale']}", "yellow")
