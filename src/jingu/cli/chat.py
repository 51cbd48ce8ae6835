"""`chat`: the agent in the terminal."""

from __future__ import annotations

import sys
from contextlib import suppress
from pathlib import Path
from typing import Any

import click

from jingu.cli.common import connect, emit_json, json_option, plain, say
from jingu.cli.reading import file_text, given_encoding
from jingu.client import Client, ClientError
from jingu.client.chat import stream_chat
from jingu.client.files import read_local
from jingu.platform.values import clip

_TYPED = {
    "approve": "approve",
    "deny": "deny",
    "except": "deny NUMBERS",
    "task": "approve task",
    "always": "approve always",
}
_LEAVE = ("/quit", "/exit")


@click.command()
@click.argument("words", nargs=-1)
@click.option("--conversation", "-c", default="terminal", show_default=True, help="Which one to go on with.")
@click.option(
    "--file",
    "-f",
    "files",
    multiple=True,
    type=click.Path(True, dir_okay=False, allow_dash=True, path_type=Path),
    help="Attach a file of any type, or - for standard input.",
)
@click.option(
    "--save",
    "folder",
    default=".",
    type=click.Path(file_okay=False, path_type=Path),
    help="Where to save the files that the agent sends. The default is here. Nothing is overwritten.",
)
@click.option("--plan/--build", "plan", default=None, help="Set the conversation's mode.")
@click.option("--private", is_flag=True, help="Use only a local model in this conversation.")
@json_option
def chat(
    words: tuple[str, ...],
    conversation: str,
    files: tuple[Path, ...],
    folder: Path,
    plan: bool | None,
    private: bool,
    as_json: bool,
) -> None:
    """Talk to the agent. With WORDS, send that one message.

    Ctrl-C cancels what the agent is doing, and Ctrl-D leaves. /help lists the commands.

    \b
    Examples:
      jingu chat
      jingu chat -f report.pdf what does this conclude
    """
    client = connect()
    uploads = [_upload(client, path) for path in files]
    settings = {"mode": None if plan is None else "plan" if plan else "build", "private": private or None}
    if any(settings.values()):
        client.configure_conversation(conversation, **settings)
    if words or not sys.stdin.isatty():
        text = " ".join(words) or file_text(sys.stdin.buffer.read())
        if as_json:
            return emit_json(client.chat(text, conversation, files=uploads))
        sys.exit(_exchange(client, conversation, text, uploads, folder)["state"] in ("failed", "cancelled"))
    with suppress(ImportError):
        import readline  # noqa: F401 - loading it gives `input` line editing
    say(f"Conversation {conversation}. /help lists the commands; Ctrl-D leaves.", "dim")
    while (typed := _read()) is not None and typed.lower() not in _LEAVE:
        if typed:
            try:
                _exchange(client, conversation, typed, uploads, folder)
                uploads = []
            except ClientError as error:
                say(f"Error: {error}", "red", err=True)
    return None


def _read() -> str | None:
    try:
        return input("\n> ").strip()
    except KeyboardInterrupt:
        return ""
    except EOFError:
        say()
        return None


def _upload(client: Client, path: Path) -> dict[str, Any]:
    from jingu.platform.media import is_document, is_picture

    name, data = ("input.txt", sys.stdin.buffer.read()) if str(path) == "-" else (path.name, read_local(path))
    if given_encoding() and not (is_document(name, data) or is_picture(data)):
        data = file_text(data).encode()
    return {"id": client.upload(data, name)["id"]}


def _exchange(
    client: Client, conversation: str, text: str, uploads: list[dict[str, Any]], folder: Path
) -> dict[str, Any]:
    """Prints the answer as it comes, and returns it."""
    shown = ""
    try:
        for event in stream_chat(client, conversation, text, files=uploads):
            if event["type"] == "text":
                shown += event["text"]
                click.echo(plain(event["text"]), nl=False)
                continue
            if shown:
                say()
            if event["type"] == "answer":
                _conclude(event, shown.strip())
                for path in client.save(event["files"], folder):
                    say(f"Saved {path}", "dim", err=True)
                return event
            shown = ""
            if event["type"] == "call" or not event["ok"]:
                say(f"  {event['tool']} {clip(' '.join(event['text'].split()), 160)}", "dim", err=True)
    except KeyboardInterrupt:
        cancelled = client.cancel_tasks(conversation)
        say("\n" + "".join(task["answer"] for task in cancelled[:1]))
    return {"state": "cancelled"}


def _conclude(answer: dict[str, Any], shown: str) -> None:
    if rest := answer["text"].replace(shown, "", 1).strip():
        say(rest, {"failed": "red", "waiting": "bold yellow"}.get(answer["state"]))
    for decision in answer["pending"]:
        if decision["kind"] == "approval":
            say(decision["detail"])
            typed = [_TYPED[choice["key"]] for choice in decision["choices"]]
            say(f"Reply {' or '.join(typed)}, or run: jingu answer {decision['id']} approve", "dim")
        for choice in decision["choices"] if decision["kind"] == "question" else ():
            if "asks" not in choice:
                say(f"  {choice['key']}. {choice['label']}")
