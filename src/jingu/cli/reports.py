"""`inspect`, `judge` and `spend`."""

from __future__ import annotations

from collections import Counter, defaultdict

import click

from jingu.cli import views
from jingu.cli.common import connect, emit_json, json_option, say, table
from jingu.platform.values import count


@click.command()
@click.argument("trace_id")
@json_option
def inspect(trace_id: str, as_json: bool) -> None:
    """Show everything that one trigger caused, in order. The id of a run or a change works too.

    \b
    Example:
      jingu inspect t7qk2m9d
    """
    trace = connect().trace(trace_id)
    if as_json:
        emit_json(trace)
        return
    start = trace["events"][0]["at"]
    cost = f", {views.dollars(trace['cost'])}" if trace["cost"] else ""
    say(f"Trace {trace['id']}, {views.when(start)}{cost}", "bold")
    for event in trace["events"]:
        took = f" ({event['seconds'] * 1000:,.1f} ms)" if event["seconds"] else ""
        line = f"{event['at'] - start:>+9.2f} s  {event['kind']:<8} {event['title']}{took}"
        say(line, {True: "green", False: "red", None: None}[event["ok"]])
        for detail in event["detail"].split("\n") if event["detail"] else ():
            say(" " * 22 + detail, "dim")


@click.command()
@json_option
def judge(as_json: bool) -> None:
    """Show how often the judge agrees with your verdicts and trusted cases.

    \b
    Example:
      jingu judge
    """
    found = connect().judge_agreement()
    if not found["compared"]:
        text = (
            "You and the judge have not yet scored the same answer. It needs a model, and `jingu feedback`."
        )
    else:
        text = (
            f"The judge agrees with you on {found['agreed']} of {count(found['compared'], 'answer')} "
            f"({found['rate']:.0%}).\n"
            f"It passed {count(found['false_passes'], 'wrong one')} and failed "
            f"{count(found['false_fails'], 'right one')}.\n"
            "On a skill with no count of its own, its word alone "
            f"{'may put a change' if found['trusted'] else 'puts no change'} live."
        )
    views.report(as_json, found, text)


@click.command()
@click.option("--days", type=click.IntRange(1, 366), default=7, show_default=True, help="How far back to go.")
@click.option("--by", type=click.Choice(["day", "model", "purpose"], False), default="day", show_default=True)
@json_option
def spend(days: int, by: str, as_json: bool) -> None:
    """Show what the models have cost, and today's spending against the cap.

    \b
    Example:
      jingu spend --days 30 --by model
    """
    spent = connect().spend(days)
    if as_json:
        emit_json(spent)
        return
    today = spent["today"]
    say(
        f"Today: {views.dollars(today['cost'])} of {views.dollars(today['cap_usd'])}, and "
        f"{today['unpriced_tokens']:,} of {today['cap_tokens']:,} tokens whose price is unknown."
    )
    if today["reached"]:
        say("The cap is reached. Wait for tomorrow, or raise JINGU_DAILY_CAP_USD or _TOKENS.", "red")
    totals: dict[str, Counter[str]] = defaultdict(Counter)
    for day in spent["days"]:
        for name, part in ({day["day"]: day} if by == "day" else day[f"by_{by}"]).items():
            totals[name].update({key: part[key] for key in ("calls", "failures", "tokens", "cost")})
    rows = [
        [name, f"{total['calls']:,}", total["failures"], f"{total['tokens']:,}", views.dollars(total["cost"])]
        for name, total in totals.items()
        if total["calls"]
    ]
    if rows:
        table([by.capitalize(), "Calls", "Failed", "Tokens", "Cost"], rows)
    else:
        say(f"No model was called in the last {count(days, 'day')}.")
