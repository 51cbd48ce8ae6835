"""`runs` and `feedback`."""

from __future__ import annotations

import re
import sys
from typing import Any

import click

from jingu.cli import views
from jingu.cli.common import (
    confirming,
    connect,
    emit_json,
    find,
    json_option,
    limit_option,
    replace_option,
    say,
)
from jingu.cli.reading import ask, read_value
from jingu.cli.views import Record
from jingu.client import Client, Run
from jingu.client.files import is_stored_file, stored_files
from jingu.platform.errors import NotFound
from jingu.platform.values import show
from jingu.sandbox.compare import same
from jingu.sandbox.schema import FILE

_VERDICTS = click.Choice(["right", "wrong"], case_sensitive=False)


@click.command()
@click.argument("which", required=False, metavar="[SKILL|RUN_ID|last]")
@click.option("--skill", help="Only this skill's runs.")
@click.option("--grade", type=click.Choice(["good", "bad", "caller", "environment", "unknown"], False))
@click.option("--status", type=click.Choice(["ok", "error", "running"], False))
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
        one := find_run(client, which, skill) if which.lower() == "last" else find(client.run, which)
    ):
        return emit_json(one) if as_json else _show(one)
    if which and not find(client.skill, which):
        raise NotFound(f"There is no skill or run {which!r}.")
    columns: views.Columns = {
        "Run": lambda r: r["id"],
        "When": lambda r: views.when(r["at"]),
        "Skill": lambda r: f"{r['skill']} v{r['version']}",
        "Grade": lambda r: r["grade"],
        "Input": lambda r: views.brief(r["input"], 60),
        "Answer": views.outcome,
    }
    items: list[Run] = client.runs(skill=which or skill, **filters, limit=limit)
    if not any(filters.values()):
        running = client.runs(skill=which or skill, status="running", limit=limit)
        items = list({run["id"]: run for run in running + items}.values())[:limit]
    return views.listing(as_json, items, columns, "There are no such runs.")


@click.command()
@click.argument("run_id")
@click.argument("verdict", type=_VERDICTS, required=False)
@click.option("--right", is_flag=True, hidden=True)
@click.option("--wrong", is_flag=True, hidden=True)
@click.option("--expected", metavar="VALUE|@FILE", help="What it should have answered. For a file, its path.")
@click.option("--note", help="What was wrong, in words. Without --expected, answers are judged against it.")
@click.option("--skill", help="With `last`: this skill's latest run.")
@replace_option
@json_option
def feedback(
    run_id: str,
    verdict: str | None,
    right: bool,
    wrong: bool,
    expected: str | None,
    note: str | None,
    skill: str | None,
    replace: bool,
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
    judged, verdict = find_run(client, run_id, skill), next(iter(said), None)
    if verdict is None and expected is None and not note:
        verdict, expected = _ask_verdict(judged)
    body: dict[str, Any] = {"ok": verdict == "right", "note": note}
    if expected is not None:
        schema = schema_of(client, judged["skill"], judged["version"], "output")
        if not schema or stored_files(judged.get("output")):
            schema = _schema_like(judged.get("output"))
        body["expected"] = read_value(schema, expected, client)
        if verdict is None:
            body["ok"] = "output" in judged and same(
                _by_content(judged["output"]), _by_content(body["expected"])
            )
    done = confirming(
        lambda yes: client.feedback(judged["id"], replace=yes or None, **body), replace, "--replace"
    )
    lines = [f"Marked {'right' if body['ok'] else 'wrong'}: {_summary(done)}"]
    if done["case"]:
        then = "" if body["ok"] else f" To follow the repair: jingu why {done['skill']}"
        lines.append(f"It is now the trusted case {done['case']['id'][:8]}.{then}")
        if done["replaced"]:
            lines.append(f"It asked for {done['replaced']['stored']}, which `jingu cases history` keeps.")
    elif not body["ok"] and done["grade"] == "bad":
        lines.append("Add --expected or --note, so that a fix can be tested against it.")
    elif not body["ok"]:
        lines.append(f"The fault was the {done['grade']}'s, so no rewrite follows.")
    views.report(as_json, done, "\n".join(lines))


def _schema_like(output: Any) -> dict[str, Any]:
    """Returns a schema that has text and files where this output has them."""
    if is_stored_file(output):
        return FILE
    if isinstance(output, dict) and stored_files(output):
        return {"type": "object", "properties": {key: _schema_like(value) for key, value in output.items()}}
    if isinstance(output, list) and stored_files(output):
        return {"type": "array", "items": _schema_like(output[0])}
    return {"type": "string"} if isinstance(output, str) else {}


def _by_content(value: Any) -> Any:
    """Returns the value with the hash of its content in place of each stored or uploaded file."""
    if is_stored_file(value):
        return value["sha256"]
    if isinstance(value, dict) and value.keys() == {"id"} and re.match(r"[0-9a-f]{64}/", str(value["id"])):
        return value["id"][:64]
    if isinstance(value, dict):
        return {key: _by_content(item) for key, item in value.items()}
    return [_by_content(item) for item in value] if isinstance(value, list) else value


def _ask_verdict(judged: Record) -> tuple[str, str | None]:
    if not sys.stdin.isatty():
        raise click.UsageError(f"Say `right` or `wrong`, or give --expected, for: {_summary(judged)}")
    say(_summary(judged), err=True)
    if click.prompt("Was that", type=_VERDICTS, err=True) == "right":
        return "right", None
    return "wrong", ask("What should it have answered? (Enter to leave it open)") or None


def find_run(client: Client, run_id: str, skill: str | None) -> Any:
    if run_id.lower() != "last":
        return client.run(run_id)
    found = client.runs(skill=skill, limit=1) + client.runs(skill=skill, status="running", limit=1)
    if found:
        return max(found, key=lambda run: run["at"])
    raise NotFound("There is no run yet. Make one with `jingu run`.")


def schema_of(client: Client, name: str, version: int | None, side: str) -> Any:
    if version is None:
        return client.skill(name).get(f"{side}_schema", {})
    return (client.version(name, version)["signature"] or {}).get(side, {})


def _summary(item: Record) -> str:
    return (
        f"{item['skill']} v{item['version']}, {views.brief(item['input'], 100)} -> {views.outcome(item, 100)}"
    )


def _show(item: Record) -> None:
    verdict, error = item["verdict"], item.get("error")
    by = "" if verdict["source"] == "none" else f", by {verdict['source']}. {verdict['reason']}"
    took = f", for {item['seconds'] * 1000:,.1f} ms"
    files = [file["name"] for file in stored_files(item.get("output"))]
    say(f"Run {item['id']} of {item['skill']} v{item['version']}", "bold")
    views.fields(
        {
            "When": views.when(item["at"]) + ("" if item["status"] == "running" else took),
            "Caller": item["caller"],
            "Input": views.brief(item["input"], 4000),
            "Error" if error else "Output": views.outcome(item, 4000),
            "Files": f"{views.some(files)}. To save: jingu wait {item['id']}" if files else "",
            "Notes": "\n".join(item.get("notes", ())),
            "Printed": item["printed"],
            "Traceback": (error or {}).get("traceback"),
            "Calls": "\n".join(f"{call['capability']} {show(call['args'])}" for call in item["calls"]),
            "Cost": views.dollars(item["cost"]) if item["cost"] else "",
            "Verdict": item["grade"] + by,
            "Trace": f"jingu inspect {item['trace_id']}",
        }
    )
