"""`jingu cases`."""

from __future__ import annotations

from typing import Any

import click

from jingu.cli import views
from jingu.cli.common import confirming, connect, json_option, replace_option, stacked
from jingu.cli.lazy import LazyGroup
from jingu.cli.reading import read_input, read_value
from jingu.cli.views import Record
from jingu.client import Client
from jingu.platform.errors import Invalid, NotFound
from jingu.platform.values import show
from jingu.skills.test_cases.untyped_answers import answers_with_text, is_unclear, preview_answers

_LAZY = {"import": ("jingu.cli.case_import:import_cases", "Add cases from a CSV or JSON Lines file.")}
_OUTCOMES = ("expected", "raises", "criteria")


@click.group(cls=LazyGroup, lazy=_LAZY, default="list")
def cases() -> None:
    """A skill's cases: inputs, and what must come of them.

    \b
    Examples:
      jingu cases shipping
      jingu cases add shipping total=50 --expected 0
    """


_case_options = stacked(
    click.argument("pairs", nargs=-1, metavar="[PARAMETER=VALUE]..."),
    click.option("--input", "whole", metavar="JSON|@FILE", help="All the parameters as one JSON object."),
    click.option("--expected", metavar="VALUE|@FILE", help="The answer it must give. For a file, its path."),
    click.option("--raises", metavar="ERROR", help="The error it must raise, such as ValueError."),
    click.option("--criteria", help="What a good answer is like, in words. Needs a model."),
    click.option("--now", metavar="TIME", help="What the skill's clock reads, such as 2030-01-31T09:00Z."),
    replace_option,
)


@cases.command("list")
@click.argument("name")
@click.option("--retired", is_flag=True, help="List the retired cases.")
@json_option
def list_cases(name: str, retired: bool, as_json: bool) -> None:
    """List a skill's cases.

    \b
    Example:
      jingu cases list shipping
    """
    items = connect().cases(name, state="retired" if retired else "active")
    columns: views.Columns = {
        "Case": lambda c: c["id"][:8],
        "Input": lambda c: views.brief(c["input"], 80),
        "Must": _demand,
        "From": lambda c: c["author"] + ("" if c["trusted"] else " (untrusted)"),
    }
    views.listing(as_json, items, columns, f"{name} has no such cases. Add one with `jingu cases add`.")


@cases.command()
@click.argument("name")
@_case_options
@json_option
def add(
    name: str, pairs: tuple[str, ...], whole: str | None, replace: bool, as_json: bool, **options: Any
) -> None:
    """Add a trusted case, whether or not the skill passes it.

    \b
    Examples:
      jingu cases add shipping total=50 --expected 0
      jingu cases add shipping total=-1 --raises ValueError
    """
    if sum(options[outcome] is not None for outcome in _OUTCOMES) != 1:
        raise click.UsageError("Give exactly one of --expected, --raises and --criteria.")
    client = connect()
    skill = client.skill(name)
    case = {
        "input": read_input(skill.get("input_schema", {}), pairs, whole, client),
        **_members(client, skill, options),
    }
    case |= _text_answer(client, skill, case, options)
    (stored,) = confirming(lambda yes: client.add_cases(name, [case], replace=yes), replace, "--replace")
    views.report(as_json, stored, _sentence(stored))


@cases.command()
@click.argument("name")
@click.argument("case_id")
@_case_options
@json_option
def edit(
    name: str,
    case_id: str,
    pairs: tuple[str, ...],
    whole: str | None,
    replace: bool,
    as_json: bool,
    **options: Any,
) -> None:
    """Change a case, and make it active and trusted.

    What is not given is kept, so with no options this vouches for a case or brings a retired one back.

    \b
    Example:
      jingu cases edit shipping 3fa2 --expected 4.9
    """
    client = connect()
    skill = client.skill(name)
    body = _members(client, skill, options)
    if whole is not None or pairs:
        body["input"] = read_input(skill.get("input_schema", {}), pairs, whole, client)
    if (whole is None and pairs) or is_unclear(skill, body.get("expected")):
        every = client.cases(name) + client.cases(name, state="retired")
        found = [case for case in every if case["id"].startswith(case_id.lower())]
        if not found:
            raise NotFound(f"{skill['name']} has no case {case_id!r}.")
        if len(found) > 1:
            raise Invalid(f"{len(found)} cases start with {case_id!r}. Give more of the id.")
        if whole is None and pairs:
            body["input"] = {**found[0]["input"], **body["input"]}
        body |= _text_answer(client, skill, {"input": found[0]["input"], **body}, options)
    stored = confirming(
        lambda yes: client.edit_case(name, case_id, replace=yes, **body), replace, "--replace"
    )
    views.report(as_json, stored, _sentence(stored))


@cases.command()
@click.argument("name")
@click.argument("case_id")
@json_option
def retire(name: str, case_id: str, as_json: bool) -> None:
    """Stop testing against a case. The start of its id is enough.

    \b
    Example:
      jingu cases retire shipping 3fa2
    """
    case = connect().retire_case(name, case_id)
    views.report(as_json, case, f"Retired case {case['id'][:8]}: {views.brief(case['input'], 100)}")


@cases.command()
@click.argument("name")
@click.argument("case_id", default="")
@json_option
def history(name: str, case_id: str, as_json: bool) -> None:
    """List what cases were before they were replaced, edited or retired.

    \b
    Example:
      jingu cases history shipping 3fa2
    """
    columns: views.Columns = {
        "Entry": lambda e: e["id"],
        "Case": lambda e: e["case_id"][:8],
        "Input": lambda e: views.brief(e["case"]["input"], 60),
        "Had to": lambda e: _demand(e["case"]),
        "Then": lambda e: f"{e['action']} by {e['actor']}",
    }
    views.listing(as_json, connect().case_history(name, case_id), columns, "There are no earlier values.")


@cases.command()
@click.argument("name")
@click.argument("entry_id")
@json_option
def restore(name: str, entry_id: str, as_json: bool) -> None:
    """Bring back an earlier value of a case. `jingu cases history` lists the entries.

    \b
    Example:
      jingu cases restore shipping 9c41d07be2
    """
    case = connect().restore_case(name, entry_id)
    views.report(as_json, case, _sentence(case))


def _members(client: Client, skill: Record, options: Record) -> dict[str, Any]:
    given = {name: value for name, value in options.items() if value is not None}
    if "expected" in given:
        given["expected"] = read_value(skill.get("output_schema", {}), given["expected"], client)
    return given


def _text_answer(client: Client, skill: Record, case: Record, options: Record) -> dict[str, Any]:
    """Returns `expected` as it was typed, if it looks like a number and the skill answers with text."""
    if not is_unclear(skill, case.get("expected")):
        return {}
    tried = client.preview(name=skill["name"], cases=[dict(case)], replace_cases=True)
    is_text = answers_with_text(preview_answers(tried.cases))
    return {"expected": read_value({"type": "string"}, options["expected"], client)} if is_text else {}


def _demand(case: Record) -> str:
    if "expected" in case:
        return f"give {views.brief(case['expected'], 80)}"
    return f"raise {case['raises']}" if "raises" in case else f"meet {show(case['criteria'], 80)}"


def _sentence(case: Record) -> str:
    return f"Case {case['id'][:8]}: {views.brief(case['input'], 100)} must {_demand(case)}"
