"""`run`, `runs` and `feedback`."""

from __future__ import annotations

import sys
from typing import Any

import click

from jingu.cli import views
from jingu.cli.common import connect, emit_json, json_option, say, working
from jingu.cli.reading import ask, read_input, text_of, value_for
from jingu.cli.rest import find, limit_option, listed, route
from jingu.cli.views import Record
from jingu.client import ApiError, Client
from jingu.platform.errors import NotFound
from jingu.platform.values import show
from jingu.sandbox.compare import same

_VERDICTS = click.Choice(["right", "wrong"], case_sensitive=False)


@click.command()
@click.argument("name")
@click.argument("pairs", nargs=-1, metavar="[PARAMETER=VALUE]...")
@click.option("--input", "whole", metavar="JSON|@FILE", help="All the parameters as one JSON object.")
@click.option("--version", type=click.IntRange(1), help="Run this version and not the live one.")
@json_option
def run(name: str, pairs: tuple[str, ...], whole: str | None, version: int | None, as_json: bool) -> None:
    """Call a skill. Its answer alone goes to standard output.

    A value is read as its parameter's type, so 007 stays text for a str. @FILE is a file's text, @- is
    standard input, @@ is a leading @, and PARAMETER:=JSON is taken exactly as written.

    \b
    Examples:
      jingu run shipping total=50
      jingu run summarise text=@notes.txt tags='["work"]' limit:=null
    """
    client = connect()
    try:
        schema = _schema(client, name, version, "input")
    except ApiError as error:
        if error.status != 403:
            raise
        # A key may call a skill but not read it, so values are taken as they look.
        schema = {}
    given = read_input(schema, pairs, whole)
    try:
        with working(f"Running {name}"):
            done = client.request(
                "POST", route("skills", name, "invoke"), {"input": given, "version": version}
            )
    except ApiError as error:
        if not as_json and "run" in error.problem:
            _footnote(error.problem["run"])
        raise
    views.report(as_json, done, views.as_output(done.get("output")))
    if not as_json:
        _footnote(done)


@click.command()
@click.argument("which", required=False, metavar="[SKILL|RUN_ID|last]")
@click.option("--skill", help="Only this skill's runs.")
@click.option("--grade", type=click.Choice(["good", "bad", "caller", "environment", "unknown"], False))
@click.option("--status", type=click.Choice(["ok", "error"], False))
@click.option("--version", type=click.IntRange(1), help="Only the runs of this version.")
@limit_option
@json_option
def runs(which: str | None, skill: str | None, limit: int, as_json: bool, **filters: Any) -> None:
    """List runs, newest first, or show one.

    \b
    Examples:
      jingu runs shipping --grade bad
      jingu runs last
    """
    client = connect()
    if which and (
        one := _get(client, which, skill) if which.lower() == "last" else find(client, "runs", which)
    ):
        return emit_json(one) if as_json else _show(one)
    if which and not find(client, "skills", which):
        raise NotFound(f"There is no skill or run {which!r}.")
    columns: views.Columns = {
        "Run": lambda r: r["id"],
        "When": lambda r: views.when(r["at"]),
        "Skill": lambda r: f"{r['skill']} v{r['version']}",
        "Grade": lambda r: r["grade"],
        "Input": lambda r: show(r["input"], 60),
        "Answer": views.outcome,
    }
    items = listed(client, "/runs", limit, skill=which or skill, **filters)
    return views.listing(as_json, items, columns, "There are no such runs.")


@click.command()
@click.argument("run_id")
@click.argument("verdict", type=_VERDICTS, required=False)
@click.option("--right", is_flag=True, hidden=True)
@click.option("--wrong", is_flag=True, hidden=True)
@click.option("--expected", metavar="VALUE|@FILE", help="What it should have answered.")
@click.option("--note", help="What was wrong, in words. Without --expected, answers are judged against it.")
@click.option("--skill", help="With `last`: this skill's latest run.")
@json_option
def feedback(
    run_id: str,
    verdict: str | None,
    right: bool,
    wrong: bool,
    expected: str | None,
    note: str | None,
    skill: str | None,
    as_json: bool,
) -> None:
    """Say whether a run's answer was right. RUN_ID may be `last`.

    What you say becomes a trusted case, and a wrong answer starts a repair.

    \b
    Examples:
      jingu feedback last wrong --expected 0
      jingu feedback last wrong --note "too long, keep the numbers"
    """
    said = {word for word, given in (("right", right), ("wrong", wrong), (verdict, verdict)) if given}
    if len(said) > 1:
        raise click.UsageError("An answer is right or wrong, not both.")
    client = connect()
    judged, verdict = _get(client, run_id, skill), next(iter(said), None)
    if verdict is None and expected is None and not note:
        verdict, expected = _interview(judged)
    body: dict[str, Any] = {"ok": verdict == "right", "note": note}
    if expected is not None:
        schema = _schema(client, judged["skill"], judged["version"], "output")
        as_before = {"type": "string"} if isinstance(judged.get("output"), str) else {}
        body["expected"] = value_for(schema or as_before, text_of(expected))
        if verdict is None:
            body["ok"] = "output" in judged and same(judged["output"], body["expected"])
    done = client.request("POST", route("runs", judged["id"], "feedback"), body)
    lines = [f"Marked {'right' if body['ok'] else 'wrong'}: {_summary(done)}"]
    if done["case"]:
        then = "" if body["ok"] else f" To follow the repair: jingu why {done['skill']}"
        lines.append(f"It is now the trusted case {done['case']['id'][:8]}.{then}")
    elif not body["ok"] and done["grade"] == "bad":
        lines.append("Add --expected or --note, so that a fix can be tested against it.")
    elif not body["ok"]:
        lines.append(f"The fault was the {done['grade']}'s, so no rewrite follows.")
    views.report(as_json, done, "\n".join(lines))


def _interview(judged: Record) -> tuple[str, str | None]:
    if not sys.stdin.isatty():
        raise click.UsageError(f"Say `right` or `wrong`, or give --expected, for: {_summary(judged)}")
    say(_summary(judged), err=True)
    if click.prompt("Was that", type=_VERDICTS, err=True) == "right":
        return "right", None
    return "wrong", ask("What should it have answered? (Enter to leave it open)") or None


def _get(client: Client, run_id: str, skill: str | None) -> Any:
    if run_id.lower() != "last":
        return client.request("GET", route("runs", run_id))
    for latest in listed(client, "/runs", 1, skill=skill):
        return latest
    raise NotFound("There is no run yet. Make one with `jingu run`.")


def _schema(client: Client, name: str, version: int | None, side: str) -> Any:
    if version is None:
        return client.request("GET", route("skills", name)).get(f"{side}_schema", {})
    return (client.request("GET", route("skills", name, "versions", version))["signature"] or {}).get(
        side, {}
    )


def _summary(item: Record) -> str:
    return f"{item['skill']} v{item['version']}, {show(item['input'], 100)} -> {views.outcome(item, 100)}"


def _footnote(item: Record) -> None:
    if item.get("printed"):
        say(item["printed"].removesuffix("\n"), err=True)
    say(f"run {item['id']} (version {item['version']}, trace {item['trace_id']})", "dim", err=True)


def _show(item: Record) -> None:
    verdict, error = item["verdict"], item.get("error")
    by = "" if verdict["source"] == "none" else f", by {verdict['source']}. {verdict['reason']}"
    say(f"Run {item['id']} of {item['skill']} v{item['version']}", "bold")
    views.fields(
        {
            "When": f"{views.when(item['at'])}, for {item['seconds'] * 1000:,.1f} ms",
            "Caller": item["caller"],
            "Input": show(item["input"], 4000),
            "Error" if error else "Output": views.outcome(item, 4000),
            "Printed": item["printed"],
            "Calls": "\n".join(f"ctx.{call['capability']} {show(call['args'])}" for call in item["calls"]),
            "Cost": views.dollars(item["cost"]) if item["cost"] else "",
            "Verdict": item["grade"] + by,
            "Trace": f"jingu inspect {item['trace_id']}",
        }
    )
