"""`inbox`."""

from __future__ import annotations

import click

from jingu.cli import views
from jingu.cli.common import connect, emit_json, json_option, limit_option, say


@click.command()
@click.option("--all", "everything", is_flag=True, help="Those that you have read, too.")
@limit_option
@json_option
def inbox(everything: bool, limit: int, as_json: bool) -> None:
    """Show the unread alerts, reminders, scheduled answers and briefs, and mark them as read.

    \b
    Example:
      jingu inbox --all
    """
    client = connect()
    messages = client.inbox(unread=not everything, limit=limit)[::-1]
    if as_json:
        emit_json(messages)
    elif not messages:
        say("There are no messages." if everything else "Nothing is unread.")
    else:
        for message in messages:
            say(f"{views.when(message['at'])}  {message['source']}, in {message['conversation']}", "bold")
            say(f"{message['text']}\n")
    if unread := [message["id"] for message in messages if message["unread"]]:
        client.mark_read(unread)
