"""`jingu push`: a file or folder published as a skill, with no edit on the server lost."""

from __future__ import annotations

import os
import re
import shlex
from pathlib import Path
from typing import Any

import click

from jingu.cli import views
from jingu.cli.checkouts import Snapshot, base_version, file_diff, files_seen, refuse, remember
from jingu.cli.common import connect, emit_json, find, json_option, say, table, working
from jingu.cli.gather import LocalSkill, gather
from jingu.cli.manifest_plan import compare_cases, has_own_dependencies, has_own_settings
from jingu.cli.merge_plan import History
from jingu.cli.options import settings_from, settings_options
from jingu.cli.places import MAIN, Place, main_file
from jingu.cli.reading import FILE, decode_source, read_cases
from jingu.cli.views import Record
from jingu.client import ApiError, Client
from jingu.client.folders import TEXT_MEMBER, kind_of
from jingu.platform.errors import Invalid
from jingu.platform.values import count
from jingu.skills.sources.paths import MANIFEST
from jingu.skills.transfer.cases import case_files


@click.command()
@click.argument("path", type=click.Path(exists=True, path_type=Path))
@click.option("--name", help="The skill's name. By default, the file's or the folder's.")
@click.option("--main", metavar="FILE", help="A folder's main file, where several could be it.")
@click.option(
    "--kind",
    type=click.Choice(["playbook", "prompt"], False),
    help="What a .md file is, if the rule is wrong.",
)
@click.option("--entry", metavar="FUNCTION", help="The function to call. By default `run`, or the only one.")
@click.option(
    "--include",
    type=click.Path(path_type=Path),
    multiple=True,
    help="Also send this file or folder, though it is ignored or the code does not name it.",
)
@click.option(
    "--dependency",
    "dependencies",
    multiple=True,
    metavar="REQUIREMENT",
    help="Such as 'pandas>=2'. These replace those given before, and '' clears them.",
)
@click.option("--cases", "cases_file", type=FILE, help="Cases to add, as a JSON list or JSON Lines.")
@settings_options
@click.option("--force", is_flag=True, help="Publish even if it fails cases.")
@click.option(
    "--overwrite", is_flag=True, help="Publish exactly these files, dropping fixes and edits made since."
)
@click.option("--dry-run", is_flag=True, help="Show the diff, the cases and the runs it would change.")
@click.option("--offer", is_flag=True, help="Put the files through the gate as a change, like a fix.")
@json_option
def push(
    path: Path,
    name: str | None,
    main: str | None,
    kind: str | None,
    entry: str | None,
    include: tuple[Path, ...],
    dependencies: tuple[str, ...],
    cases_file: Path | None,
    force: bool,
    overwrite: bool,
    dry_run: bool,
    offer: bool,
    as_json: bool,
    **options: Any,
) -> None:
    """Publish a Python file, a .md file or a folder as a skill.

    A Python file brings the modules that it imports, the data files that it names and its requirements. A
    folder goes whole, without caches, virtual environments, .env files and what .gitignore ignores.

    A new .md file with a {{ name }} placeholder is a prompt, unless it is called SKILL.md or its front matter
    has a `name` and no `output`. Any other is a playbook. A skill that is live keeps its kind.

    Fixes and edits made on the server since are merged in. The cases in a folder's jingu-skill.json go along.
    Settings that are not given are kept. Options that grant something may be repeated.

    \b
    Examples:
      jingu push shipping.py --cases cases.json
      jingu push scraper.py --host shop.example.com --dry-run
      jingu push classify.md
      jingu push skills/pdf
    """
    name, client = name or _name_of(path), connect()
    live = find(client.skill, name)
    history = History(client, live) if live else None
    current = history.live if history else None
    local = gather(
        path,
        main=main,
        include=include,
        known_main=live["main"] if live else "",
        known_files=current.files if current else (),
    )
    place = Place.of(local.file, local.main)
    if place.manifest and place.manifest.original_head is not None:
        local.text = decode_source(place.read(MAIN) or b"", local.main, python=False)
    if kind and local.python:
        raise click.UsageError(f"--kind says what a .md file is, and {local.main} is none.")
    kind = kind_of(local.main, local.text, kind or (live.kind if live else _stated_kind(place)))
    if kind == "prompt":
        local.listing.left_out |= dict.fromkeys(local.listing.files, "a prompt is its text alone")
        local.listing.files.clear()
    files: dict[str, Any] = dict(local.listing.files)
    if live and not path.is_dir():
        files = _files_to_keep(live, local, overwrite) | files
    text, diff = _compare(current, local, files) if current else (local.text, "")
    body = settings_from(options, live)
    body |= {"entry": entry} if entry else {}
    body |= {"cases": read_cases(cases_file)} if cases_file else {}
    body |= {"dependencies": list(filter(None, dependencies))} if dependencies else {}
    if offer and (body or dry_run or force):
        raise click.UsageError("--offer sends only the files. Leave out the other options.")
    if not as_json:
        _show_files(
            local, kind, [known for known in (current.files if current else ()) if known not in files]
        )
    if offer:
        if history and not overwrite:
            _refuse_stale_offer(history, place, diff, as_json)
        with working(f"Offering a change to {name}"):
            change = client.offer(name, text, files=files)
        return emit_json(change) if as_json else views.change(change)
    cases = _own_cases(client, history, place)
    # Only an import takes a case that is untrusted, or that has an unwanted output.
    imported = [case for case in cases if "unwanted" in case or case.get("trusted") is False]
    cases = [{k: v for k, v in case.items() if k != "trusted"} for case in cases if case not in imported]
    body = _stated_by_folder(history, place, kind) | body
    body |= {"cases": cases + body.get("cases", [])} if cases else {}
    body |= {TEXT_MEMBER[kind]: text, "files": files, "force": force, "overwrite": overwrite, "merge": True}
    body |= {"base_version": _base_to_state(history, place), "surface": "jingu push"}
    # A copy under another name is no new version, and neither is the place that an export gave the source.
    named = body["base_version"] is not None and not (live and place.tracked)
    if local.python and local.main.endswith(".py") and (diff or not live) and named:
        body["main"] = local.main
    body["progress"] = lambda line: say(line, "dim", err=True)
    try:
        with working(f"{'Trying' if dry_run else 'Publishing'} {name}"):
            skill: Record = (client.preview if dry_run else client.publish)(name=name, **body)
    except ApiError as error:
        _explain(error, name, as_json)
        raise
    if dry_run:
        return _show_preview({**skill, "conflict": None}, force, as_json)
    if imported:
        answer = client.request("POST", f"/skills/{name}/cases/import", {"cases": imported})
        skill["published"]["notes"] += answer["notes"]
    if skill["published"]["outcome"] not in ("stale", "merged"):
        remember(skill, local.file, local.listing.files, pushed=True)
    left_out = [{"path": path, "reason": reason} for path, reason in local.listing.left_out.items()]
    return views.report(as_json, {**skill, "left_out": left_out}, _summary(skill, live, body.get("cases")))


def _explain(error: ApiError, name: str, as_json: bool) -> None:
    """Shows the cases or diffs of a refusal, and words it for the command line."""
    if not as_json and len(failures := error.problem.get("failures", ())) > 1:
        _show_cases(failures)
    if error.problem.get("confirm"):
        error.detail += f" See jingu pull {name}, and --overwrite."
        error.problem["conflict"] = error.detail
    for member, whose in (("live_diff", "On the server"), ("your_diff", "In your files")):
        if error.problem.get(member) and not as_json:
            say(f"{whose}, since version {error.problem['base_version']}:", err=True)
            views.diff(error.problem[member], err=True)
    error.detail = error.detail.replace("with `force`", "with --force").replace(
        "`dependencies`", "--dependency"
    )


def _stated_kind(place: Place) -> str:
    return "prompt" if place.manifest and place.manifest.source else ""


def _name_of(path: Path) -> str:
    place = Place.of(main_file(path) if (path / MANIFEST).is_file() else path)
    # A folder copied under another name is a new skill, but a repository may be cloned under any name.
    if place.manifest and (
        place.root.resolve().name == place.manifest.exported_as or (place.root / ".git").exists()
    ):
        return place.name
    if path.is_dir():
        stem = Path(os.path.abspath(path)).name
    else:
        stem = path.resolve().parent.name if path.name.lower() == "skill.md" else path.stem
    if not stem.isascii() or not (name := re.sub(r"[^a-z0-9]+", "-", stem.lower()).strip("-")):
        raise Invalid(
            f"A skill cannot be named {stem!r}. Give --name, in letters a to z, digits and hyphens."
        )
    return name


def _stored(file: Record) -> dict[str, Any]:
    return {"sha256": file["sha256"], "executable": file["executable"]}


def _files_to_keep(live: Record, local: LocalSkill, overwrite: bool) -> dict[str, Any]:
    """Returns the live files that pushing one file leaves in place: a playbook's, or those never seen here."""
    if not local.python:
        return {file["path"]: _stored(file) for file in live["files"]}
    seen = files_seen(live, local.file)
    return {
        file["path"]: _stored(file)
        for file in live["files"]
        if not (overwrite or file["path"] in seen or (local.root / file["path"]).exists())
    }


def _compare(current: Snapshot, local: LocalSkill, files: dict[str, Any]) -> tuple[str, str]:
    """Returns the text to send, and the diff from the live version.

    `pull` keeps the author's line endings, so code that differs only in those is sent as the server has it.
    """
    same_text = current.holds(MAIN, local.file.read_bytes()) or current.text == local.text
    diffs = [] if same_text else [file_diff(local.main, current.text, local.text)]
    for path in sorted({*files, *current.files}):
        file = files.get(path)
        if isinstance(file, dict):
            continue
        data = file.read_bytes() if file else None
        if not current.holds(path, data):
            diff = file_diff(path, current.text_of(path), current.decode(path, data or b""))
            diffs.append(diff or f"Empty file {path} is {'added' if file else 'removed'}\n")
        elif file and current.is_python(path):
            files[path] = {**_stored(current.files[path]), "executable": bool(file.stat().st_mode & 0o100)}
    return current.text if same_text else local.text, "".join(diffs)


def _stated_by_folder(history: History | None, place: Place, kind: str) -> dict[str, Any]:
    """Returns the members that the folder's manifest sets. It grants no permission, and never lifts `private`."""
    if not (manifest := place.manifest):
        return {}
    body: dict[str, Any] = {}
    if not history or has_own_settings(history, place):
        body = manifest.settings.model_dump(exclude_unset=True, exclude={"status"})
        body = {key: value for key, value in body.items() if key != "private" or value}
        if manifest.permissions not in ({}, history.skill["permissions"] if history else {}):
            grant = f"jingu import {shlex.quote(str(place.root))} --existing replace --grant"
            say(f"A push grants no permission that {MANIFEST} asks for. To grant them: {grant}", err=True)
    if kind != "prompt" and (not history or has_own_dependencies(history, place)):
        body["dependencies"] = manifest.dependencies
    entries = (
        [v.record["signature"]["entry"] for v in history.versions.values()]
        if history and manifest.entry
        else []
    )
    return body | ({"entry": manifest.entry} if manifest.entry and manifest.entry not in entries else {})


def _own_cases(client: Client, history: History | None, place: Place) -> list[dict[str, Any]]:
    """Returns the cases that were written or edited in the folder, once their files are uploaded."""
    cases = compare_cases(history, place).own if place.tracked else []
    for path in {path for case in cases for path in case_files(case)}:
        client.upload(place.path(path))
    return cases


def _refuse_stale_offer(history: History, place: Place, diff: str, as_json: bool) -> None:
    """An offer is not merged, so one from an old copy would take out what came since."""
    if diff and (base := history.base_of(place)) and base is not history.live:
        why = (
            f"Version {history.live.number} of {history.name} is live, and {place.file} is based on version "
            f"{base.number}. Pull first (jingu pull {history.name}), or offer it as it is with --overwrite."
        )
        refuse(why, history.live.number, diff, as_json)


def _base_to_state(history: History | None, place: Place) -> int | None:
    """Returns the version noted for these files. In a clone, which has no note, it is worked out from them."""
    if history is None:
        return 0
    base = history.base_of(place) if place.tracked or base_version(history.skill, place.file) else None
    return base.number if base else None


def _show_files(local: LocalSkill, kind: str, dropped: list[str]) -> None:
    if local.listing.files:
        say(f"Sending {views.some([local.main, *sorted(local.listing.files)])}.")
    reasons: dict[str, list[str]] = {}
    for path, reason in sorted(local.listing.left_out.items()):
        reasons.setdefault(reason, []).append(path)
    for reason, paths in reasons.items():
        say(f"Left out {views.some(paths)}: {reason}.", "dim")
    if dropped:
        say(f"No longer in the skill: {views.some(dropped)}.")
    if kind == "playbook" and not local.listing.files and (local.root / "scripts").is_dir():
        say(f"Only the text is sent. For its scripts too: jingu push {shlex.quote(str(local.root))}")


def _summary(skill: Record, live: Record | None, cases: list[Any] | None) -> str:
    name = skill["name"]
    done = "is unchanged at" if live and live["version"] == skill["version"] else "is live as"
    added = f", with {count(len(cases), 'case')}" if cases else ""
    lines = [f"{name} {done} version {skill['version']}{added}.", *skill["published"]["notes"]]
    if skill["published"]["outcome"] in ("stale", "merged"):
        lines.append(f"To bring your files up to date: jingu pull {name}")
    if skill["runtime"] == "full":
        needs = f", with {views.some(skill['dependencies'])}" if skill["dependencies"] else ""
        lines.append(f"It runs in the full runtime{needs}.")
    if skill["kind"] == "prompt" and (live or cases):
        lines.append(f"No case was run, since that costs model calls. To score it: jingu eval {name}")
    if skill["kind"] == "playbook" and not live and "{{" in skill["markdown"] and not skill["files"]:
        lines.append(
            "It is a playbook. If you meant a prompt, push it with --kind prompt and another --name."
        )
    scripts = [file["path"] for file in skill["files"] if file["path"].endswith(".py")]
    if skill["status"] == "disabled":
        lines.append(f"It is disabled. To use it: jingu skills enable {name}")
    elif not live and skill["kind"] != "playbook":
        needs = "".join(f" {parameter}=..." for parameter in skill["input_schema"].get("required", ()))
        lines.append(
            f"{'It is a prompt skill. ' * (skill['kind'] == 'prompt')}Try it: jingu run {name}{needs}"
        )
    elif not live and scripts:
        lines.append(
            f"Run a script: jingu script {name} {shlex.quote(scripts[0]) if len(scripts) == 1 else 'PATH'}"
        )
    return "\n".join(lines)


def _show_cases(results: list[Record]) -> None:
    rows = [[r["id"][:8], r["result"], r["input"], r["expected"], r["got"], r["line"]] for r in results]
    table(["Case", "Result", "Input", "Expected", "Got", "Line"], rows)


def _show_preview(preview: Record, force: bool, as_json: bool) -> None:
    """Exits with 1 if the push would be refused."""
    cases, blast = preview["cases"], preview["blast_radius"]
    blocked = not force and any(case["blocks"] for case in cases)
    refusal = "It fails cases. Fix it, or add --force." if blocked else ""
    if as_json:
        emit_json(preview)
    else:
        views.diff(preview["diff"])
        unpassed = [case for case in cases if case["result"] != "passed"]
        if unpassed:
            _show_cases(unpassed)
        if cases:
            say(f"Passes {len(cases) - len(unpassed)} of {count(len(cases), 'case')}.")
        if blast["replayed"]:
            say(f"Changes the answers of {blast['changed']} of {count(blast['replayed'], 'stored run')}.")
        if blast["examples"]:
            views.differences(blast["examples"])
        for note in preview["published"]["notes"]:
            say(note)
        same = "It is the same as the live version. " if preview["unchanged"] else ""
        say(f"A push would be refused. {refusal}" if refusal else f"{same}Nothing was stored.", "bold")
    if refusal:
        raise click.exceptions.Exit(1)
