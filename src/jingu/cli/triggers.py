"""`triggers`."""

from __future__ import annotations

import time
from typing import Any

import click

from jingu.cli import views
from jingu.cli.common import connect, emit_json, json_option, limit_option, say, stacked, working
from jingu.cli.reading import read_input, read_json, text_of
from jingu.client import Client

_FIRINGS: views.Columns = {
    "Fired": lambda f: views.when(f["at"]),
    "State": lambda f: f["state"],
    "Attempts": lambda f: f["attempts"],
    "Trace": lambda f: f["trace_id"],
    "Result": lambda f: views.first_line(f["result"]),
}


_definition = stacked(
    click.argument("pairs", nargs=-1, metavar="[NAME=VALUE]..."),
    click.option("--prompt", help="Ask the agent this. @FILE reads it from a file."),
    click.option("--skill", help="Run this skill, with the NAME=VALUE pairs as its input."),
    click.option("--say", "say_", help="Send this text as it is."),
    click.option("--name", help="A name to use in place of its id."),
    click.option("--match", help="Only events that contain this text."),
    click.option("--secret", help="A webhook's secret; @- reads it from standard input, '' makes a new one."),
    click.option("--approve", is_flag=True, default=None, help="Let the skill do what cannot be undone."),
    json_option,
)


def _body(client: Client, pairs: tuple[str, ...], options: dict[str, Any], skill: str = "") -> dict[str, Any]:
    body = {name.rstrip("_"): value for name, value in options.items() if value is not None}
    body |= {name: text_of(body[name]) for name in ("prompt", "secret") if name in body}
    if pairs:
        if not (skill := body.get("skill") or skill):
            raise click.UsageError(f"{pairs[0]!r} is input for a skill. Give --skill, or put WHEN in quotes.")
        schema = client.skill(skill).get("input_schema") or {}
        body["input"] = read_input(schema, pairs, None, client)
    return body


def _does(trigger: views.Record) -> str:
    action = next((name for name in ("skill", "prompt", "say") if trigger[name]), "")
    return f"{action}: {trigger[action]}" if action else "report the event"


def _show(client: Client, trigger: views.Record, as_json: bool) -> None:
    if as_json:
        return emit_json(trigger)
    return views.fields(
        {
            "Trigger": f"{trigger['id']} {trigger['name']}".strip(),
            "When": trigger["when"],
            "Understood": trigger["understood"],
            "Only with": trigger["match"],
            "Does": _does(trigger),
            "Input": views.as_output(trigger["input"]) if trigger["input"] else "",
            "Approved": ", ".join(trigger["approved"]),
            "Sends to": trigger["route"] or "the owner",
            "State": trigger["state"],
            "Problem": trigger["problem"],
            "Post to": trigger["path"] and str(client.http.base_url.join(trigger["path"])),
            "Secret": f"{trigger['secret']}  (shown only now)" if "secret" in trigger else "",
        }
    )


def _question(client: Client, firing: views.Record) -> str:
    """Returns what the firing waits to be told, or ''."""
    if firing["state"] != "running" or not firing["task"]:
        return ""
    task = client.task(firing["task"])
    if task["state"] != "waiting" or task["due"] or not (asking := task["asking"]):
        return ""
    return f"It waits for you. {asking['text']}\nSee: jingu decisions {asking['decision']}"


@click.group(invoke_without_command=True)
@json_option
@click.pass_context
def triggers(context: click.Context, as_json: bool) -> None:
    """Run skills and prompts by time, event or threshold.

    \b
    Examples:
      jingu triggers add 'every day at 9' --skill weather place=Oslo
      jingu triggers add 'disk > 90' --name disk
      jingu triggers show disk
    """
    if context.invoked_subcommand is None:
        context.invoke(list_, as_json=as_json)


@triggers.command("list")
@click.option("--all", "everything", is_flag=True, help="Finished ones too.")
@json_option
def list_(everything: bool, as_json: bool) -> None:
    """List the triggers, with the next firing and the last.

    \b
    Example:
      jingu triggers list --all
    """
    columns: views.Columns = {
        "Trigger": lambda t: t["name"] or t["id"],
        "When": lambda t: views.first_line(t["when"], 50),
        "Does": lambda t: views.first_line(_does(t), 50),
        "State": lambda t: "failing" if t["problem"] else t["state"],
        "Next": lambda t: t["next"] and views.when(t["next"]),
        "Last": lambda t: t["last_at"] and f"{views.when(t['last_at'])} {t['last_state']}",
    }
    items = connect().triggers(state="all" if everything else None)
    views.listing(as_json, items, columns, "There are no triggers.")


@triggers.command()
@click.argument("when")
@_definition
def add(pairs: tuple[str, ...], as_json: bool, **options: Any) -> None:
    """Add a trigger. Times are in the server's JINGU_TIMEZONE.

    \b
    Examples:
      jingu triggers add '0 9 * * 1-5' --prompt 'Sum up the news on solar power'
      jingu triggers add 'in 20m' --say 'The bread is done'
      jingu triggers add 'github issues.opened' --prompt 'Say in a line what this issue wants'
      jingu triggers add mail --match invoice --skill summarize 'text={event.text}'
      jingu triggers add 'calendar ~/work.ics 10m before'
      jingu triggers add 'cpu > 90 for 10m'
      jingu triggers add 'stuck 30m'
      jingu triggers add 'after backup' --say 'The backup is done'
    """
    client = connect()
    _show(client, client.add_trigger(**_body(client, pairs, options)), as_json)


@triggers.command()
@click.argument("trigger")
@click.option("--when", help="As for `add`.")
@_definition
def edit(trigger: str, pairs: tuple[str, ...], as_json: bool, **options: Any) -> None:
    """Change a trigger. What is left out is kept, but NAME=VALUE pairs replace the whole input.

    \b
    Example:
      jingu triggers edit news --when 'every weekday at 8'
    """
    client = connect()
    if not (body := _body(client, pairs, options, client.trigger(trigger)["skill"])):
        raise click.UsageError("Say what to change, such as --when or --prompt.")
    _show(client, client.edit_trigger(trigger, **body), as_json)


@triggers.command()
@click.argument("trigger")
@limit_option
@json_option
def show(trigger: str, limit: int, as_json: bool) -> None:
    """Show a trigger, its recent firings and its last result.

    \b
    Example:
      jingu triggers show news
    """
    client = connect()
    found = client.trigger(trigger)
    firings = client.firings(trigger, limit=limit)
    _show(client, {**found, "firings": firings}, as_json)
    if not as_json:
        say()
        views.listing(False, firings, _FIRINGS, "It has not fired yet.")
        if firings and views.first_line(result := firings[0]["result"]) != result:
            say(f"\n{result}")


@triggers.command()
@click.argument("trigger")
@json_option
def pause(trigger: str, as_json: bool) -> None:
    """Stop a trigger from firing, and cancel its firings that are under way.

    \b
    Example:
      jingu triggers pause news
    """
    found = connect().edit_trigger(trigger, paused=True)
    views.report(as_json, found, f"{found['state'].capitalize()}.")


@triggers.command()
@click.argument("trigger")
@json_option
def resume(trigger: str, as_json: bool) -> None:
    """Let a paused trigger fire again, from now on.

    \b
    Example:
      jingu triggers resume news
    """
    client = connect()
    _show(client, client.edit_trigger(trigger, paused=False), as_json)


@triggers.command()
@click.argument("trigger")
@click.option("--event", help="A JSON object, or @FILE, to try it with.")
@click.option(
    "--wait", type=click.FloatRange(0), default=120, show_default=True, help="Seconds to wait for it."
)
@json_option
def run(trigger: str, event: str | None, wait: float, as_json: bool) -> None:
    """Fire a trigger now, and print the result. Exits with 1 if the first attempt fails.

    \b
    Example:
      jingu triggers run news
    """
    client, deadline = connect(), time.monotonic() + wait
    firing = client.run_trigger(trigger, None if event is None else read_json(text_of(event), "--event"))
    question = ""
    with working("Running"):
        while firing["state"] in ("waiting", "running") and not question and time.monotonic() < deadline:
            time.sleep(0.2)
            recent = client.firings(trigger, limit=20)
            firing = next((each for each in recent if each["id"] == firing["id"]), firing)
            question = _question(client, firing)
    said = {
        "done": firing["result"] or "Done, with nothing to report.",
        "retrying": f"It failed, and will be tried again: {firing['result']}",
        "failed": f"It failed: {firing['result']}",
        "cancelled": "It was cancelled.",
    }
    under_way = question or "It is under way. Its result will be sent as usual."
    views.report(as_json, firing, said.get(firing["state"], under_way))
    if firing["state"] in ("retrying", "failed", "cancelled"):
        click.get_current_context().exit(1)


@triggers.command()
@click.argument("trigger")
@json_option
def delete(trigger: str, as_json: bool) -> None:
    """Delete a trigger, with its firings and its secret.

    \b
    Example:
      jingu triggers delete news
    """
    connect().delete_trigger(trigger)
    views.report(as_json, {"trigger": trigger, "deleted": True}, "Deleted.")
