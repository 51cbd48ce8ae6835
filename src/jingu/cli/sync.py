"""`push` and `pull`: a skill's text between a file and the server, with no edit lost on either side."""

from __future__ import annotations

import re
from contextlib import suppress
from pathlib import Path
from typing import Any

import click

from jingu.cli import views
from jingu.cli.common import connect, emit_json, json_option, say, table, working
from jingu.cli.files import replace_file
from jingu.cli.options import settings_from, settings_options
from jingu.cli.reading import FILE, encode_source, read_cases, read_source
from jingu.cli.rest import find, route
from jingu.cli.views import Record
from jingu.client import ApiError
from jingu.platform.errors import Conflict, Invalid
from jingu.platform.settings import Environment
from jingu.platform.values import count, fingerprint
from jingu.skills.comparison import unified_diff


@click.command()
@click.argument("file", type=FILE)
@click.option("--name", help="The skill's name. By default, the file's.")
@click.option("--cases", "cases_file", type=FILE, help="Cases to add, as a JSON list or JSON Lines.")
@click.option("--entry", metavar="FUNCTION", help="The function to call. By default `run`, or the only one.")
@settings_options
@click.option("--force", is_flag=True, help="Publish even if it fails cases.")
@click.option("--overwrite", is_flag=True, help="Replace a live version that the file is not based on.")
@click.option("--dry-run", is_flag=True, help="Show the diff, the cases and the runs it would change.")
@json_option
def push(
    file: Path,
    name: str | None,
    cases_file: Path | None,
    entry: str | None,
    force: bool,
    overwrite: bool,
    dry_run: bool,
    as_json: bool,
    **options: Any,
) -> None:
    """Publish a Python file as a code skill, or a .md file as a playbook.

    Settings that are not given are kept. Options that grant something may be repeated.

    \b
    Examples:
      jingu push shipping.py --cases cases.json
      jingu push weather.py --host api.example.com --allow state --dry-run
    """
    python = file.suffix.lower() not in (".md", ".markdown")
    name, text, client = name or _name_of(file), read_source(file, python=python), connect()
    live = find(client, "skills", name)
    body = settings_from(options, live)
    body["source" if python else "markdown"] = text
    body |= {"cases": read_cases(cases_file) if cases_file else None, "entry": entry, "force": force}
    clash = _clash(live, file, text) if live and not overwrite else ""
    if dry_run:
        with working(f"Trying {name}"):
            preview = client.request("POST", route("skills", name, "preview"), body)
        _show_preview({**preview, "conflict": clash or None}, force, as_json)
        return
    if clash:
        _refuse(clash, live, text, as_json)
    # Sent even with --overwrite, so that a fix that lands this very moment is not lost unseen.
    body["base_version"] = live["version"] if live else 0
    try:
        with working(f"Publishing {name}"):
            skill = client.request("PUT", route("skills", name), body)
    except ApiError as error:
        if not as_json and len(failures := error.problem.get("failures", ())) > 1:
            _show_cases(failures)
        if "failures" in error.problem:
            raise ApiError(
                error.status, error.detail.replace("with `force`", "with --force"), error.problem
            ) from None
        raise
    _remember(skill, file)
    done = "is unchanged at" if live and live["version"] == skill["version"] else "is live as"
    added = f", with {count(len(body['cases']), 'case')}" if body["cases"] else ""
    lines = [f"{name} {done} version {skill['version']}{added}."]
    if skill["status"] == "disabled":
        lines.append(f"It is disabled. To use it: jingu skills enable {name}")
    elif not live and skill["kind"] == "code":
        needs = "".join(f" {parameter}=..." for parameter in skill["input_schema"].get("required", ()))
        lines.append(f"Try it: jingu run {name}{needs}")
    views.report(as_json, skill, "\n".join(lines))


@click.command()
@click.argument("name")
@click.argument("file", type=click.Path(dir_okay=False, allow_dash=True, path_type=Path), required=False)
@click.option(
    "--overwrite", is_flag=True, help="Replace the file even if it has edits that were never pushed."
)
@json_option
def pull(name: str, file: Path | None, overwrite: bool, as_json: bool) -> None:
    """Save a skill's live version to FILE: by default NAME.py or NAME.md, and - for standard output.

    \b
    Example:
      jingu pull shipping
    """
    client = connect()
    skill = client.request("GET", route("skills", name))
    text, file = _text_of(skill), file or _file_for(skill)
    if str(file) == "-":
        views.report(as_json, skill, text.removesuffix("\n"))
        return
    python = skill["kind"] == "code"
    had = read_source(file, python=python) if file.is_file() else ""
    if had.strip() and had != text and not overwrite:
        versions = client.items(route("skills", name, "versions"))
        if not any(version["text"] == had for version in versions):
            why = (
                f"{file} has edits that were never pushed, and pulling would lose them. "
                f"Pull to another file (jingu pull {skill['name']} FILE), or add --overwrite."
            )
            _refuse(why, skill, had, as_json)
    if had != text:
        replace_file(file, [encode_source(text, python=python)])
    _remember(skill, file)
    if had and not as_json:
        views.diff(unified_diff(had, text))
    holds = "already holds" if had == text else "now holds"
    views.report(
        as_json,
        {**skill, "file": str(file)},
        f"{file} {holds} version {skill['version']} of {skill['name']}.",
    )


def _name_of(file: Path) -> str:
    stem = file.resolve().parent.name if file.name.lower() == "skill.md" else file.stem
    if not stem.isascii() or not (name := re.sub(r"[^a-z0-9]+", "-", stem.lower()).strip("-")):
        raise Invalid(
            f"A skill cannot be named {stem!r}. Give --name, in letters a to z, digits and hyphens."
        )
    return name


def _file_for(skill: Record) -> Path:
    """The file here that `push` would give this name, or a new one."""
    suffix = ".py" if skill["kind"] == "code" else ".md"
    usual, other = (Path(stem + suffix) for stem in (skill["name"], skill["name"].replace("-", "_")))
    return other if other.exists() and not usual.exists() else usual


def _text_of(skill: Record) -> str:
    return str(skill["source"] if skill["kind"] == "code" else skill["markdown"])


def _clash(live: Record, file: Path, text: str) -> str:
    """Why pushing the file would lose someone's work, or ''."""
    if text == _text_of(live):
        return ""
    base, author = _recall(live, file), live["version_author"]
    if base == live["version"]:
        return ""
    # What another file was based on is no proof that this one holds an automatic fix.
    by_owner = author == "owner" and not live["change"]
    if base is None and by_owner and _recall(live, None) in (None, live["version"]):
        return ""
    based = f"is based on version {base}" if base else "was not pulled from it"
    return (
        f"Version {live['version']} of {live['name']} (by {author}) is live, and {file} {based}. "
        f"Start from the live one (jingu pull {live['name']}), or replace it with --overwrite."
    )


def _refuse(why: str, live: Record, local: str, as_json: bool) -> None:
    changed = unified_diff(_text_of(live), local)
    if not as_json:
        say(f"From version {live['version']} (-) to your file (+):", err=True)
        views.diff(changed, err=True)
    raise Conflict(why, version=live["version"], diff=changed)


def _note(skill: Record, file: Path | None) -> Path:
    # The moment of a skill's creation tells one server's from another's, whatever address each has today.
    key = fingerprint(skill["created"], file and str(file.resolve()))
    return Environment.discover().home / "pushed" / f"{skill['name']}.{key}"


def _recall(skill: Record, file: Path | None) -> int | None:
    """The version last pushed from or pulled to `file`, or with None to any file."""
    with suppress(OSError, ValueError):
        return int(_note(skill, file).read_text())
    return None


def _remember(skill: Record, file: Path) -> None:
    try:
        for note in (_note(skill, file), _note(skill, None)):
            note.parent.parent.mkdir(mode=0o700, parents=True, exist_ok=True)
            note.parent.mkdir(exist_ok=True)
            note.write_text(str(skill["version"]))
    except OSError as error:
        say(f"Warning: cannot note the version, so the next push may ask for --overwrite: {error}", err=True)


def _show_cases(results: list[Record]) -> None:
    rows = [[r["id"][:8], r["result"], r["input"], r["expected"], r["got"], r["line"]] for r in results]
    table(["Case", "Result", "Input", "Expected", "Got", "Line"], rows)


def _show_preview(preview: Record, force: bool, as_json: bool) -> None:
    """Exits with 1 if the push would be refused."""
    cases, blast = preview["cases"], preview["blast_radius"]
    blocked = not force and any(case["blocks"] for case in cases)
    refusal = preview["conflict"] or ("It fails cases. Fix it, or add --force." if blocked else "")
    if as_json:
        emit_json(preview)
    else:
        views.diff(preview["diff"])
        if unpassed := [case for case in cases if case["result"] != "passed"]:
            _show_cases(unpassed)
        if cases:
            say(f"Passes {len(cases) - len(unpassed)} of {count(len(cases), 'case')}.")
        if blast["replayed"]:
            say(f"Changes the answers of {blast['changed']} of {count(blast['replayed'], 'stored run')}.")
        if blast["examples"]:
            views.differences(blast["examples"])
        same = "The text is the live version's. " if preview["unchanged"] else ""
        say(f"A push would be refused. {refusal}" if refusal else f"{same}Nothing was stored.", "bold")
    if refusal:
        raise click.exceptions.Exit(1)
