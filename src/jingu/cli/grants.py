"""`grants`."""

from __future__ import annotations

import click

from jingu.cli import views
from jingu.cli.common import connect, json_option, limit_option


@click.command()
@click.option("--revoke", metavar="ID", help="Take this grant back.")
@limit_option
@json_option
def grants(revoke: str | None, limit: int, as_json: bool) -> None:
    """List the agent's calls that need no approval, or take a grant back.

    To make one, answer an approval with `task` or `always`.

    \b
    Examples:
      jingu answer q4f09a1c27be always
      jingu grants --revoke g7c1d09a4be32f65
    """
    if revoke is not None:
        connect().revoke_grant(revoke)
        return views.report(as_json, {"revoked": revoke}, "Taken back.")
    columns: views.Columns = {
        "Grant": lambda g: g["id"],
        "Tool": lambda g: g["tool"],
        "Covers": lambda g: g["covers"],
        "For": lambda g: f"task {g['task']}" if g["task"] else "good",
    }
    return views.listing(as_json, connect().grants(limit=limit), columns, "There are no grants.")
