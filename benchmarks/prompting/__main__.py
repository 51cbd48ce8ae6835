"""The command line of the prompt benchmarks."""

from __future__ import annotations

import asyncio
from pathlib import Path

import click

from benchmarks.prompting import intents as labelled
from benchmarks.prompting.gateway import Gateway, Server
from benchmarks.prompting.simulation import SCENARIOS, simulate


@click.group()
def main() -> None:
    """Measures the prompt improver."""


@main.command()
@click.option("--runs", default=100, show_default=True, help="Optimisations in each scenario.")
@click.option("--scenario", "names", multiple=True, type=click.Choice([*SCENARIOS]), help="By default, all.")
def gate(runs: int, names: tuple[str, ...]) -> None:
    """Counts the changes that go live when the model's true accuracy is known."""
    for name in names or SCENARIOS:
        tally = asyncio.run(simulate(SCENARIOS[name], runs))
        click.echo(f"{name}: {tally.live} of {runs} went live; {tally.tested} held-back tests were made")


@main.command()
@click.argument("csv", type=click.Path(exists=True, dir_okay=False, path_type=Path))
@click.option("--task-url", required=True, help="The task model's OpenAI-compatible server, with /v1.")
@click.option("--task-model", required=True)
@click.option("--proposer-url", default="", help="The same for the proposer, which `jingu` and `gepa` need.")
@click.option("--proposer-model", default="strong", show_default=True)
@click.option("--arm", "arms", multiple=True, type=click.Choice([*labelled.ARMS]), help="By default, all.")
@click.option("--calls", default=500, show_default=True, help="Task-model calls that an arm may learn from.")
@click.option("--out", required=True, type=click.Path(path_type=Path), help="Keeps every answer, to resume.")
def intents(
    csv: Path,
    task_url: str,
    task_model: str,
    proposer_url: str,
    proposer_model: str,
    arms: tuple[str, ...],
    calls: int,
    out: Path,
) -> None:
    """Learns from the `train` rows of a CSV with `split`, `text` and `expected`, and scores on the `test` rows.

    OPENAI_API_KEY, if set, is sent to both servers.
    """
    if not proposer_url and {"jingu", "gepa"} & set(arms or labelled.ARMS):
        raise click.UsageError("The arms jingu and gepa need --proposer-url.")
    task = labelled.Task.read(csv)
    for arm in arms or labelled.ARMS:
        gateway = Gateway(Server(task_url, task_model), Server(proposer_url, proposer_model), out)
        labelled.run_arm(arm, task, gateway, calls, out)
    click.echo(labelled.table(out))


main(prog_name="benchmarks/prompts")
