"""`conversations` and `persona`."""

from __future__ import annotations

import sys
from typing import BinaryIO

import click

from jingu.cli import views
from jingu.cli.common import connect, emit_json, json_option, limit_option, say
from jingu.cli.reading import file_text


@click.command()
@click.argument("name", required=False)
@click.option("--export", is_flag=True, help="Print all of it as JSON Lines.")
@click.option("--delete", is_flag=True, help="Delete its transcript.")
@click.option("--background", is_flag=True, help="List those of schedules, events and routines.")
@limit_option
@json_option
def conversations(
    name: str | None, export: bool, delete: bool, background: bool, limit: int, as_json: bool
) -> None:
    """List the conversations, or show, export or delete one.

    \b
    Example:
      jingu conversations terminal --export > terminal.jsonl
    """
    client = connect()
    if name is None:
        if export or delete:
            raise click.UsageError("Name the conversation.")
        columns: views.Columns = {
            "Conversation": lambda c: c["id"],
            "Mode": lambda c: c["mode"] + ", private" * c["private"],
            "Began with": lambda c: c["title"],
        }
        items = client.conversations(background=background, limit=limit)
        return views.listing(as_json, items, columns, "There are none yet. Start one with: jingu chat")
    if export:
        sys.stdout.buffer.write(client.export_conversation(name))
    if delete:
        client.delete_conversation(name)
        if as_json and not export:
            return emit_json({"id": name, "deleted": True})
        say(f"Deleted {name}.", err=True)
    if not (export or delete):
        tasks = client.tasks(name, limit=limit)[::-1]
        if as_json:
            return emit_json(tasks)
        for task in tasks:
            say(f"({task['source']})" if task.get("unasked") else f"> {task['text']}", "bold")
            say(f"{task['answer'] or '(working)'}\n")
    return None


@click.command()
@click.argument("file", type=click.File("rb"), required=False)
@click.option("--edit", is_flag=True, help="Open it in your editor.")
@click.option("--reset", is_flag=True, help="Go back to the default.")
@json_option
def persona(file: BinaryIO | None, edit: bool, reset: bool, as_json: bool) -> None:
    """Show the agent's persona, or set it from FILE.

    \b
    Example:
      jingu persona --edit
    """
    client = connect()
    current = client.persona()
    text: str | None = None
    if reset:
        text = ""
    elif file:
        text = file_text(file.read())
    elif edit:
        text = click.edit(str(current["text"]))
    if text is not None:
        current = client.set_persona(text)
    return emit_json(current) if as_json else say(current["text"])
