"""`jingu starters`."""

from __future__ import annotations

from dataclasses import asdict

import click

from jingu.cli.common import connect, emit_json, json_option, say, table, working
from jingu.starters import Starter, every_starter, find_starter


@click.group(invoke_without_command=True)
@json_option
@click.pass_context
def starters(context: click.Context, as_json: bool) -> None:
    """List, show and install ready-made skills. Listing and showing need no server.

    \b
    Examples:
      jingu starters
      jingu starters install weather parse-date
      jingu starters install feed-digest --host blog.python.org
    """
    if context.invoked_subcommand is None:
        context.invoke(list_, as_json=as_json)


@starters.command("list")
@json_option
def list_(as_json: bool) -> None:
    """List the starter skills and what each may reach.

    \b
    Example:
      jingu starters list --json
    """
    rows = [{"name": s.name, "description": s.summary, "needs": s.needs} for s in every_starter()]
    if as_json:
        emit_json({"items": rows, "next": None})
        return
    table(("Name", "What it does", "Needs"), [list(row.values()) for row in rows])
    say("\nInstall with `jingu starters install NAME...`, or `--all`.")


@starters.command()
@click.argument("name")
@json_option
def show(name: str, as_json: bool) -> None:
    """Show a starter's source and permissions. --json adds its cases.

    \b
    Example:
      jingu starters show parse-date
    """
    starter = find_starter(name)
    if as_json:
        emit_json(asdict(starter))
        return
    say(f"# Needs: {starter.needs}\n# Cases: {len(starter.cases)}\n# Try: {starter.command()}\n", "dim")
    say(starter.source.rstrip())


@starters.command()
@click.argument("names", nargs=-1)
@click.option("--all", "everything", is_flag=True, help="Install every starter.")
@click.option(
    "--host",
    "hosts",
    multiple=True,
    metavar="HOST",
    help="Let the starters that take a URL reach this host. Repeat it for more. '*' is any public host.",
)
@click.option("--as", "alias", metavar="NAME", help="Install one starter under another name.")
@json_option
def install(
    names: tuple[str, ...], everything: bool, hosts: tuple[str, ...], alias: str | None, as_json: bool
) -> None:
    """Publish starters with their cases. A skill that is already there keeps its source and cases.

    \b
    Example:
      jingu starters install weather uptime-check --host status.example.com
    """
    from jingu.starters.install import install_starter, read_hosts

    if everything == bool(names):
        raise click.UsageError("Name the starters to install, or pass --all. `jingu starters` lists them.")
    chosen: list[Starter] = every_starter() if everything else [find_starter(n) for n in dict.fromkeys(names)]
    if alias and len(chosen) > 1:
        raise click.UsageError("--as takes one starter.")
    if hosts and not any(starter.any_url for starter in chosen):
        takers = ", ".join(starter.name for starter in every_starter() if starter.any_url)
        raise click.UsageError(f"--host is for the starters that take a URL: {takers}.")
    allowed, client, results = read_hosts(hosts), connect(), []
    for starter in chosen:
        with working(f"Installing {starter.name}"):
            results.append(result := install_starter(client, starter, allowed, alias))
        if not as_json:
            say(f"{result.name}: {result.state}. {result.detail}".rstrip())
    if as_json:
        emit_json({"items": [asdict(result) for result in results], "next": None})
