"""`routines` and `thoughts`."""

from __future__ import annotations

from typing import Any

import click

from jingu.cli import views
from jingu.cli.common import connect, emit_json, json_option, limit_option, say, table, working

_NAMES = click.Choice(["heartbeat", "nudges", "brief", "nightly", "review", "thinking"], False)
_PACES = {"normal": 0, "half": 1, "quarter": 2, "eighth": 3}
_clear_option = click.option("--clear", is_flag=True, help="Drop the lines that are there now.")
_remove_option = click.option(
    "--remove", type=click.IntRange(1), multiple=True, help="Drop the line with this number."
)


@click.group(invoke_without_command=True)
@json_option
@click.pass_context
def routines(context: click.Context, as_json: bool) -> None:
    """Switch routines and thinking, and set quiet hours. All are off at first.

    \b
    Examples:
      jingu routines on brief nudges
      jingu routines quiet 22:00-07:00
    """
    if context.invoked_subcommand is None:
        _show(as_json, connect().routines())


@routines.command()
@click.argument("names", nargs=-1, required=True, type=_NAMES)
@json_option
def on(names: tuple[str, ...], as_json: bool) -> None:
    """Switch routines on.

    \b
    Example:
      jingu routines on brief thinking
    """
    _show(as_json, connect().configure_routines(switches=dict.fromkeys(names, True)))


@routines.command()
@click.argument("names", nargs=-1, required=True, type=_NAMES)
@json_option
def off(names: tuple[str, ...], as_json: bool) -> None:
    """Switch routines off.

    \b
    Example:
      jingu routines off thinking
    """
    _show(as_json, connect().configure_routines(switches=dict.fromkeys(names, False)))


@routines.command()
@click.argument("name", type=_NAMES)
@json_option
def run(name: str, as_json: bool) -> None:
    """Run one now, and show what it has to say.

    \b
    Example:
      jingu routines run brief
    """
    with working(f"Running {name}"):
        result = connect().run_routine(name)
    views.report(as_json, result, result["text"])


@routines.command()
@click.argument("name", type=_NAMES)
@click.argument("when", nargs=-1, required=True)
@json_option
def at(name: str, when: tuple[str, ...], as_json: bool) -> None:
    """Set when a routine runs, and switch it on. `default` goes back to the setting's time.

    \b
    Example:
      jingu routines at brief weekdays at 7:30am
    """
    now = connect().configure_routines(times={name: " ".join(when)}, switches={name: True})
    views.report(as_json, now, next(s["summary"] for s in now["switches"] if s["name"] == name))


@routines.command()
@click.argument("hours", nargs=-1)
@json_option
def quiet(hours: tuple[str, ...], as_json: bool) -> None:
    """Show or set the hours in which messages that you did not ask for are held.

    \b
    Examples:
      jingu routines quiet 10pm to 7am
      jingu routines quiet off
    """
    now = connect().configure_routines(quiet_hours=" ".join(hours)) if hours else connect().routines()
    views.report(as_json, now, f"Quiet hours: {now['quiet_hours'] or 'none'}.")


@routines.command()
@click.argument("text", nargs=-1)
@_remove_option
@_clear_option
@json_option
def checklist(text: tuple[str, ...], remove: tuple[int, ...], clear: bool, as_json: bool) -> None:
    """Show the heartbeat's checklist, or add a line to it.

    \b
    Example:
      jingu routines checklist Is https://example.org up?
    """
    _lines("checklist", text, remove, clear, as_json)


@routines.command()
@click.argument("request", nargs=-1, required=True)
@json_option
def draft(request: tuple[str, ...], as_json: bool) -> None:
    """Write a draft from your notes, and save it as a note.

    \b
    Example:
      jingu routines draft a blog post about sourdough
    """
    with working("Writing"):
        written = connect().write_draft(" ".join(request))
    views.report(as_json, written, written["text"])


@click.group(invoke_without_command=True)
@click.option("--state", type=click.Choice(["watching", "to_distil", "distilled"], False), help="Only these.")
@limit_option
@json_option
@click.pass_context
def thoughts(context: click.Context, state: str | None, limit: int, as_json: bool) -> None:
    """Read what the agent thought while you were away, and steer it.

    \b
    Examples:
      jingu thoughts --state distilled
      jingu thoughts ask Should the backups move off-site?
    """
    if context.invoked_subcommand is None:
        columns: views.Columns = {
            "Thought": lambda t: t["id"],
            "When": lambda t: views.when(t["at"]),
            "Title": lambda t: t["title"],
            "What to do": lambda t: t["action"],
        }
        found = connect().thoughts(state=state, limit=limit)
        views.listing(
            as_json, found, columns, "There are no thoughts. They come only after: jingu routines on thinking"
        )


@thoughts.command()
@click.argument("thought")
@json_option
def show(thought: str, as_json: bool) -> None:
    """Show one thought.

    \b
    Example:
      jingu thoughts show h3f9a1c07be
    """
    found = connect().thought(thought)
    if as_json:
        return emit_json(found)
    say(found["title"], "bold")
    return views.fields(
        {
            "When": views.when(found["at"]),
            "From": found["source"],
            "Question": found["question"],
            "Thought": found["text"],
            "What to do": found["action"],
            "Tags": ", ".join(found["tags"]),
            "Earlier": ", ".join(found["links"]),
            "State": found["state"],
        }
    )


@thoughts.command()
@json_option
def queue(as_json: bool) -> None:
    """List the open questions, in the order in which they will be taken.

    \b
    Example:
      jingu thoughts queue
    """
    columns: views.Columns = {
        "Question": lambda q: q["id"],
        "From": lambda q: q["source"],
        "Text": lambda q: q["text"],
    }
    views.listing(as_json, connect().open_questions(), columns, "No question is waiting.")


@thoughts.command()
@click.argument("question", nargs=-1, required=True)
@json_option
def ask(question: tuple[str, ...], as_json: bool) -> None:
    """Queue a question to think about.

    \b
    Example:
      jingu thoughts ask Should the backups move off-site?
    """
    queued = connect().add_open_question(" ".join(question))
    views.report(as_json, queued, f"Queued ({queued['id']}): {queued['text']}")


@thoughts.command()
@click.argument("question")
@json_option
def drop(question: str, as_json: bool) -> None:
    """Take a question out of the queue.

    \b
    Example:
      jingu thoughts drop o51c2e09d4
    """
    connect().drop_open_question(question)
    views.report(as_json, {"dropped": question}, "Dropped.")


@thoughts.command()
@click.argument("text", nargs=-1)
@_remove_option
@_clear_option
@json_option
def topics(text: tuple[str, ...], remove: tuple[int, ...], clear: bool, as_json: bool) -> None:
    """Show the topics that are explored, or add one.

    \b
    Example:
      jingu thoughts topics heat pumps
    """
    _lines("topics", text, remove, clear, as_json)


@thoughts.command()
@click.argument("share", type=click.Choice(list(_PACES), False))
@json_option
def pace(share: str, as_json: bool) -> None:
    """Have thinking spend less, or as much as its cap allows.

    \b
    Example:
      jingu thoughts pace half
    """
    now = connect().configure_routines(thrift=_PACES[share])
    views.report(as_json, now, _spending(now))


def _lines(name: str, text: tuple[str, ...], remove: tuple[int, ...], clear: bool, as_json: bool) -> None:
    lines = connect().routines()[name]
    if remove and max(remove) > len(lines):
        raise click.BadParameter(f"there is no line {max(remove)}.", param_hint="--remove")
    if text or remove or clear:
        kept = [line for number, line in enumerate(lines, 1) if not clear and number not in remove]
        lines = connect().configure_routines(**{name: kept + " ".join(text).splitlines()})[name]
    views.report(
        as_json, lines, "\n".join(f"{n}. {line}" for n, line in enumerate(lines, 1)) or "There are none."
    )


def _spending(overview: Any) -> str:
    today = overview["thinking_today"]
    return (
        f"Thinking today: {views.dollars(today['cost'])} of {views.dollars(today['cap_usd'])}, and "
        f"{today['unpriced_tokens']:,} of {today['cap_tokens']:,} tokens of unknown price."
    )


def _show(as_json: bool, overview: Any) -> None:
    if as_json:
        return emit_json(overview)
    rows = [
        [
            s["name"],
            "on" if s["on"] else "off",
            s["when"],
            views.when(s["next"]) if s["next"] else "",
            s["about"],
        ]
        for s in overview["switches"]
    ]
    table(["Routine", "Switch", "When", "Next", "What it does"], rows)
    held = f" Messages held: {overview['held']}." * bool(overview["held"])
    return say(f"\nQuiet hours: {overview['quiet_hours'] or 'none'}.{held}\n{_spending(overview)}")
