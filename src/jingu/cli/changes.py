"""`improve`, `why`, `changes`, `adopt`, `revert` and `affected`."""

from __future__ import annotations

import csv
import io
import sys
from collections.abc import Iterator, Sequence
from pathlib import Path
from typing import Any, get_args

import click

from jingu.cli import views
from jingu.cli.common import confirming, connect, emit_json, find, json_option, limit_option, say, working
from jingu.cli.files import replace_file
from jingu.cli.views import Record
from jingu.client import Client
from jingu.platform.clock import iso
from jingu.platform.errors import Conflict, NotFound
from jingu.platform.values import count, dumps
from jingu.skills.records import ChangeState


@click.command()
@click.argument("name")
@click.option("--calls", type=click.IntRange(1), help="The most model calls for a prompt or a playbook.")
@click.option("--usd", type=click.FloatRange(0), help="The most US dollars for a prompt or a playbook.")
@json_option
def improve(name: str, calls: int | None, usd: float | None, as_json: bool) -> None:
    """Try to improve a skill now, and wait for the result.

    \b
    Example:
      jingu improve shipping
      jingu improve triage --calls 500 --usd 0.50
    """
    with working(f"Improving {name}"):
        result = connect().improve(name, calls=calls, usd=usd)
    if result["change"] and not as_json:
        views.change(result["change"])
    else:
        views.report(as_json, result, result["reason"])


@click.command()
@click.argument("name")
@json_option
def why(name: str, as_json: bool) -> None:
    """Say why a skill is or is not improving.

    \b
    Example:
      jingu why shipping
    """
    with working(f"Looking at {name}"):
        found = connect().why(name)
    reasons = ["- " + reason.replace("\n", "\n  ") for reason in found["reasons"]]
    headline = f"{found['skill']} {'needs a fix' if found['weak'] else 'is not being rewritten'}."
    views.report(as_json, found, "\n".join([headline, *reasons]))


@click.command()
@click.argument("which", required=False, metavar="[CHANGE_ID|SKILL]")
@click.option("--skill", help="Only this skill's changes.")
@click.option("--state", type=click.Choice(["open", *get_args(ChangeState)], False))
@limit_option
@json_option
def changes(which: str | None, skill: str | None, state: str | None, limit: int, as_json: bool) -> None:
    """List changes, newest first, or show one with its diff and evidence.

    \b
    Examples:
      jingu changes --state open
      jingu changes k3v9x2ma
    """
    client = connect()
    if which and (change := find(client.change, which)):
        return emit_json(change) if as_json else views.change(change)
    if which:
        skill = _skill(client, which)["name"]
    columns: views.Columns = {
        "Change": lambda c: c["id"],
        "When": lambda c: views.when(c["at"]),
        "Skill": lambda c: c["skill"] + (f" v{c['version']}" if c["version"] else ""),
        "State": lambda c: c["state"].replace("_", " "),
        "By": lambda c: c["proposer"],
        "Fix": lambda c: views.first_line(c["summary"]),
    }
    items = client.changes(skill=skill, state=state, limit=limit)
    return views.listing(as_json, items, columns, "There are no such changes.")


@click.command()
@click.argument("which", metavar="CHANGE_ID|SKILL")
@json_option
def adopt(which: str, as_json: bool) -> None:
    """Keep a change that is on trial, or put a proposed one live.

    \b
    Example:
      jingu adopt shipping
    """
    client = connect()
    change = client.adopt(_resolve_change(client, which, "adopt"))
    views.report(as_json, change, f"Adopted change {change['id']}. {_now_live(client, change)}")


@click.command()
@click.argument("which", metavar="CHANGE_ID|SKILL")
@click.argument("words", nargs=-1, metavar="[REASON]...")
@click.option("--reason", help="Why. Later proposers are told.")
@click.option("--yes", "-y", is_flag=True, help="Do not ask, even if other changes go with it.")
@json_option
def revert(which: str, words: tuple[str, ...], reason: str | None, yes: bool, as_json: bool) -> None:
    """Undo a change, or turn a proposal down. Later changes are kept where they can be.

    \b
    Example:
      jingu revert shipping it drops the cents
    """
    client, reason = connect(), " ".join(filter(None, [*words, reason]))
    id_ = _resolve_change(client, which, "revert")
    unconfirmed = False if sys.stdin.isatty() else None
    change = confirming(lambda confirm: client.revert(id_, reason, confirm=confirm or unconfirmed), yes)
    views.report(as_json, change, f"Change {change['id']}: {change['reason']}\n{_now_live(client, change)}")


@click.command()
@click.argument("change_id")
@click.option(
    "--output", "-o", type=click.Path(dir_okay=False, path_type=Path), help="Write them all to this file."
)
@click.option(
    "--format",
    "kind",
    type=click.Choice(["csv", "jsonl"], False),
    help="By default, from the file's name. Without --output it goes to standard output.",
)
@json_option
def affected(change_id: str, output: Path | None, kind: str | None, as_json: bool) -> None:
    """List the past runs that a change would answer differently.

    \b
    Examples:
      jingu affected k3v9x2ma
      jingu affected k3v9x2ma --output misread.csv
    """
    output = None if str(output) == "-" else output
    with working("Replaying past runs"):
        items = connect().affected(change_id)
    if output:
        kind = kind or ("jsonl" if output.suffix.lower() in (".jsonl", ".ndjson", ".json") else "csv")
        # Without a BOM, Excel reads the file in the machine's old code page.
        lines = ["\ufeff" if kind == "csv" else "", *(line + "\n" for line in _exported(items, kind))]
        replace_file(output, (line.encode() for line in lines))
        done = f"Wrote {count(len(items), 'run')} to {output}."
        views.report(as_json, {"file": str(output), "format": kind, "runs": len(items)}, done)
    elif kind and not as_json:
        for line in _exported(items, kind):
            say(line)
    else:
        columns: views.Columns = {
            "Run": lambda r: r["run_id"],
            "When": lambda r: views.when(r["at"]),
            "Input": lambda r: views.brief(r["input"], 60),
            "Before": lambda r: views.brief(r["before"], 60),
            "After": lambda r: views.brief(r["after"], 60),
        }
        views.listing(as_json, items, columns, "No stored run would be answered differently.")


def _exported(items: Sequence[Record], kind: str) -> Iterator[str]:
    if kind == "jsonl":
        yield from map(dumps, items)
        return
    yield "run_id,at,version,input,before,after"
    for item in items:
        # As JSON, text starts with a quote, so a spreadsheet cannot take it for a formula.
        values = [dumps(item[name]) for name in ("input", "before", "after")]
        writer = csv.writer(line := io.StringIO(), lineterminator="")
        writer.writerow([item["run_id"], iso(item["at"]), item["version"], *values])
        yield line.getvalue()


def _skill(client: Client, which: str) -> Any:
    if skill := find(client.skill, which):
        return skill
    raise NotFound(f"There is no change or skill {which!r}. See `jingu changes`.")


def _resolve_change(client: Client, which: str, verb: str) -> str:
    """Returns the id of the change that `which` names."""
    if change := find(client.change, which):
        return str(change["id"])
    skill = _skill(client, which)
    live, proposal = skill["change"], skill["proposal"]
    if not (live or proposal):
        raise Conflict(f"{skill['name']} has no change to {verb}. See `jingu changes {skill['name']}`.")
    if live and proposal and (verb == "revert" or client.change(live).state == "trial"):
        raise Conflict(
            f"{skill['name']} has two changes: {live} is live, and {proposal} is proposed. Name one."
        )
    return str(proposal or live)


def _now_live(client: Client, change: Record) -> str:
    skill = client.skill(change["skill"])
    return f"Version {skill['version']} of {skill['name']} is live."
