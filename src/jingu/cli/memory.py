"""`memory`."""

from __future__ import annotations

from typing import Any

import click

from jingu.cli import views
from jingu.cli.common import connect, emit_json, json_option, limit_option, say

_kind_option = click.option(
    "--kind",
    type=click.Choice(["preference", "fact", "identity", "instruction", "lesson", "constraint"], False),
)
_COLUMNS: views.Columns = {
    "Memory": lambda m: m["id"],
    "Kind": lambda m: m["kind"] + " (private)" * m["private"] + " (pinned)" * m.get("pinned", False),
    "Text": lambda m: m["text"],
    "Source": lambda m: m["source"],
    "When": lambda m: views.when(m["at"]),
}


@click.group(invoke_without_command=True)
@json_option
@click.pass_context
def memory(context: click.Context, as_json: bool) -> None:
    """List, add, search and forget what the agent remembers.

    \b
    Examples:
      jingu memory add I take my coffee black
      jingu memory search coffee
    """
    if context.invoked_subcommand is None:
        context.invoke(list_, as_json=as_json)


@memory.command("list")
@_kind_option
@limit_option
@json_option
def list_(kind: str | None, limit: int, as_json: bool) -> None:
    """List long-term memories, the most recently changed first.

    \b
    Example:
      jingu memory list --kind preference
    """
    views.listing(as_json, connect().memories(kind=kind, limit=limit), _COLUMNS, "There are no memories.")


@memory.command()
@click.argument("text", nargs=-1, required=True)
@_kind_option
@click.option("--private", is_flag=True, help="Recall it only in private conversations.")
@click.option("--replaces", default="", metavar="ID", help="The memory that it outdates.")
@json_option
def add(text: tuple[str, ...], kind: str | None, private: bool, replaces: str, as_json: bool) -> None:
    """Remember a sentence.

    \b
    Example:
      jingu memory add --kind instruction Answer in French
    """
    kept = connect().add_memory(" ".join(text), kind=kind or "", private=private, replaces=replaces)
    views.report(as_json, kept, f"Remembered ({kept['kind']}, {kept['id']}): {_as_kept(kept)}")


@memory.command()
@click.argument("memory_id")
@click.argument("text", nargs=-1)
@_kind_option
@click.option("--pin/--unpin", "pinned", default=None, help="Put it first in the profile.")
@click.option("--private/--open", default=None, help="Recall it only in private conversations.")
@json_option
def edit(memory_id: str, text: tuple[str, ...], as_json: bool, **changes: Any) -> None:
    """Correct a memory. Its old text is kept as history.

    \b
    Example:
      jingu memory edit k3v9x2ab I take my coffee with milk
    """
    if not text and all(value is None for value in changes.values()):
        raise click.UsageError("Give the new text, --kind, --pin or --private.")
    kept = connect().correct_memory(memory_id, text=" ".join(text) or None, **changes)
    views.report(as_json, kept, f"Now ({kept['kind']}): {_as_kept(kept)}")


def _as_kept(kept: dict[str, Any]) -> str:
    return f"{kept['text']}\n{kept.get('withheld', '')}".strip()


@memory.command()
@json_option
def profile(as_json: bool) -> None:
    """Show the memories that are in every prompt, and those that did not fit.

    \b
    Example:
      jingu memory profile
    """
    shown = connect().memory_profile()
    if as_json:
        return emit_json(shown)
    views.listing(False, shown["items"], _COLUMNS, "The profile is empty.")
    say(f"{shown['tokens']} of {shown['limit']} tokens. {shown['rule']}")
    return views.listing(False, shown["overflow"], _COLUMNS, "Everything fits.")


@memory.command()
@click.argument("memory_id")
@click.option("--restore", type=int, metavar="NUMBER", help="Bring back this earlier text.")
@json_option
def history(memory_id: str, restore: int | None, as_json: bool) -> None:
    """List what a memory said before, or bring one of those texts back.

    \b
    Example:
      jingu memory history k3v9x2ab --restore 1
    """
    fact = connect().memory(memory_id) if restore is None else connect().restore_memory(memory_id, restore)
    earlier = [
        f"{n}. {old['text']} ({views.when(old['at'])})" for n, old in enumerate(fact.get("history", []), 1)
    ]
    views.report(as_json, fact, "\n".join([f"Now: {fact['text']}", *earlier]))


@memory.command()
@click.argument("words", nargs=-1, required=True)
@limit_option
@json_option
def search(words: tuple[str, ...], limit: int, as_json: bool) -> None:
    """Search memories, past messages, episodes and notes.

    \b
    Example:
      jingu memory search dentist
    """
    columns: views.Columns = {
        "Id": lambda f: f["id"],
        "What": lambda f: f["label"],
        "Text": lambda f: f["text"],
        "When": lambda f: views.when(f["at"]),
    }
    views.listing(as_json, connect().search_memory(" ".join(words), limit=limit), columns, "Nothing found.")


@memory.command()
@click.argument("memory_id")
@json_option
def forget(memory_id: str, as_json: bool) -> None:
    """Erase a memory, a message or an episode for good.

    \b
    Example:
      jingu memory forget k3v9x2ab
    """
    connect().forget_memory(memory_id)
    views.report(as_json, {"id": memory_id, "forgotten": True}, "Forgotten.")


@memory.command()
@click.argument("note_id", required=False)
@click.option("--project", help="Only this project's notes.")
@limit_option
@json_option
def notes(note_id: str | None, limit: int, as_json: bool, **filters: Any) -> None:
    """List project notes, or print one.

    \b
    Example:
      jingu memory notes --project garden
    """
    if note_id:
        note = connect().note(note_id)
        return emit_json(note) if as_json else say(f"# {note['title']}\n\n{note['body']}")
    columns: views.Columns = {
        "Note": lambda n: n["id"],
        "Project": lambda n: n["project"],
        "Title": lambda n: n["title"],
        "Changed": lambda n: views.when(n["updated"]),
    }
    return views.listing(as_json, connect().notes(**filters, limit=limit), columns, "There are no notes.")
