"""`decisions`, `answer` and `digest`."""

from __future__ import annotations

from typing import Any

import click

from jingu.cli import views
from jingu.cli.common import connect, emit_json, json_option, limit_option, say, working
from jingu.cli.reading import text_of, value_for
from jingu.cli.views import Record
from jingu.platform.errors import Unavailable


@click.command()
@click.argument("decision_id", required=False)
@click.option("--state", type=click.Choice(["open", "answered", "closed"], False), help="By default, open.")
@click.option("--skill", help="Only the questions about this skill.")
@limit_option
@json_option
def decisions(decision_id: str | None, limit: int, as_json: bool, **filters: Any) -> None:
    """List the questions that wait for you, or show one with its choices.

    \b
    Example:
      jingu decisions q4f09a1c27be
    """
    client = connect()
    if decision_id:
        decision = client.decision(decision_id)
        return emit_json(decision) if as_json else _show(decision)
    columns: views.Columns = {
        "Decision": lambda d: d["id"],
        "Skill": lambda d: d["skill"],
        "Question": lambda d: views.first_line(d["question"], 120),
        "Choices": lambda d: d["choice"] or ", ".join(choice["key"] for choice in d["choices"]),
    }
    items = client.decisions(**filters, limit=limit)
    return views.listing(as_json, items, columns, "There are no such questions.")


# Unknown options are let through, so that the value may be a negative number.
@click.command(context_settings={"ignore_unknown_options": True})
@click.argument("decision_id")
@click.argument("choice")
@click.argument("value", required=False)
@json_option
def answer(decision_id: str, choice: str, value: str | None, as_json: bool) -> None:
    """Answer a question. Some choices take a VALUE, which may be @FILE.

    \b
    Examples:
      jingu answer q4f09a1c27be right
      jingu answer q4f09a1c27be wrong 12.5
    """
    if value and value.startswith("--"):
        raise click.NoSuchOption(value)
    client = connect()
    body: dict[str, Any] = {"choice": choice}
    if value is not None:
        decision = client.decision(decision_id)
        body["value"] = value_for(
            {"type": "string"} if decision["payload"].get("text") else {}, text_of(value)
        )
    decision = client.decide(decision_id, **body)
    views.report(as_json, decision, decision["result"])


@click.command()
@json_option
def digest(as_json: bool) -> None:
    """Send the digest now, and print it. With no channel set up, it is only printed.

    \b
    Example:
      jingu digest
    """
    with working("Sending the digest"):
        sent = connect().send_digest()
    if sent["text"] and not as_json:
        say(sent["text"] + "\n")
    if sent["id"] and not sent["sent"]:
        raise Unavailable(f"The digest has not arrived. {sent['reason']}", digest=sent)
    views.report(as_json, sent, "Sent." if sent["sent"] else sent["reason"])


def _show(decision: Record) -> None:
    say(decision["question"], "bold")
    if decision["detail"]:
        say(decision["detail"])
    say()
    if decision["state"] != "open":
        views.fields({"State": decision["state"], "Answer": decision["choice"], "Result": decision["result"]})
        return
    views.fields(
        {
            f"jingu answer {decision['id']} {choice['key']}{' VALUE' if 'asks' in choice else ''}": (
                f"{choice['label']}: {choice['asks']}" if "asks" in choice else choice["label"]
            )
            for choice in decision["choices"]
        }
    )
