"""`todos`."""

from __future__ import annotations

from typing import Any

import click

from jingu.cli import views
from jingu.cli.common import connect, json_option, limit_option

_rank_option = click.option(
    "--rank", type=click.IntRange(1, 5), help="1 is the most urgent. The default is 3."
)
_due_option = click.option("--due", help="Such as friday, 'in 2h', '2027-03-01 09:00' or none.")


def _given(text: tuple[str, ...], options: dict[str, Any]) -> dict[str, Any]:
    return {
        name: value
        for name, value in {"text": " ".join(text) or None, **options}.items()
        if value is not None
    }


@click.group(invoke_without_command=True)
@json_option
@click.pass_context
def todos(context: click.Context, as_json: bool) -> None:
    """List, add, rank and close to-dos.

    \b
    Examples:
      jingu todos add Renew the domain --due friday
      jingu todos done k3v9x2ab
    """
    if context.invoked_subcommand is None:
        context.invoke(list_, as_json=as_json)


@todos.command("list")
@click.option("--closed", is_flag=True, help="Those that are closed, the latest first.")
@limit_option
@json_option
def list_(closed: bool, limit: int, as_json: bool) -> None:
    """List the open to-dos, the most urgent first.

    \b
    Example:
      jingu todos list --closed
    """
    columns: views.Columns = {
        "To-do": lambda t: t["id"],
        "Rank": lambda t: t["rank"],
        "Due": lambda t: t["due"] and views.when(t["due"]),
        "Text": lambda t: t["text"],
    }
    items = connect().todos(state="closed" if closed else "open", limit=limit)
    views.listing(as_json, items, columns, "None is closed." if closed else "Nothing to do.")


@todos.command()
@click.argument("text", nargs=-1, required=True)
@_rank_option
@_due_option
@json_option
def add(text: tuple[str, ...], as_json: bool, **options: Any) -> None:
    """Add a to-do.

    \b
    Example:
      jingu todos add Renew the domain --rank 1 --due friday
    """
    todo = connect().add_todo(**_given(text, options))
    views.report(as_json, todo, f"Added {todo['id']}: {todo['text']}")


@todos.command()
@click.argument("todo_id")
@click.argument("text", nargs=-1)
@_rank_option
@_due_option
@click.option("--reopen", is_flag=True, help="Open it again.")
@json_option
def edit(todo_id: str, text: tuple[str, ...], reopen: bool, as_json: bool, **options: Any) -> None:
    """Change a to-do's text, rank or due time.

    \b
    Example:
      jingu todos edit k3v9x2ab --rank 1
    """
    if not (changes := _given(text, {**options, "state": "open" if reopen else None})):
        raise click.UsageError("Give the new text, --rank, --due or --reopen.")
    todo = connect().edit_todo(todo_id, **changes)
    views.report(as_json, todo, f"Now (rank {todo['rank']}): {todo['text']}")


@todos.command()
@click.argument("todo_id")
@json_option
def done(todo_id: str, as_json: bool) -> None:
    """Close a to-do.

    \b
    Example:
      jingu todos done k3v9x2ab
    """
    todo = connect().edit_todo(todo_id, state="closed")
    views.report(as_json, todo, f"Closed: {todo['text']}")
