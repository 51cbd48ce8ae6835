"""`jingu status` and `jingu diff`: who is ahead, the files or the server, and by what."""

from __future__ import annotations

import os
from collections.abc import Iterator, Sequence
from dataclasses import asdict, dataclass, field
from pathlib import Path
from typing import Any, cast

import click

from jingu.cli import views
from jingu.cli.checkouts import Snapshot, file_diff, files_seen, pushed_from
from jingu.cli.common import connect, emit_json, find, json_option, say, table
from jingu.cli.gather import gather
from jingu.cli.manifest_plan import compare_cases, has_own_dependencies, has_own_settings, plan_manifest
from jingu.cli.merge_plan import History, Plan, plan_files
from jingu.cli.places import MAIN, Place, main_file, skill_folders
from jingu.client import Client
from jingu.platform.errors import Invalid
from jingu.platform.values import count
from jingu.skills.execution.replay import wanted
from jingu.skills.files.run_files import brief
from jingu.skills.records import Case
from jingu.skills.sources.paths import MANIFEST
from jingu.skills.transfer.conform import slug

_STATES = {
    "same": ("up to date", ""),
    "local": ("local is ahead", "push"),
    "server": ("server is ahead", "pull"),
    "both": ("both changed", "pull, then push"),
    "conflict": ("both changed, in conflict", "pull --markers"),
    "new": ("not on the server", "push"),
}
_targets = click.argument("targets", nargs=-1, metavar="[PATH or NAME]...")
_exit_code = click.option("--exit-code", is_flag=True, help="Exit with 1 unless all is up to date.")


@dataclass
class Status:
    name: str
    path: str
    state: str = "new"
    version: int | None = None
    base_version: int | None = None
    local: list[str] = field(default_factory=list)
    """What the files have that the server lacks, in a few words each."""
    server: list[str] = field(default_factory=list)
    local_diff: str = ""
    server_diff: str = ""


@click.command()
@_targets
@_exit_code
@json_option
def status(targets: tuple[str, ...], exit_code: bool, as_json: bool) -> None:
    """Say for each skill under this folder who is ahead: your files, the server, or both.

    \b
    Examples:
      jingu status
      jingu status skills/shipping --exit-code
    """
    found = _statuses(targets)
    if as_json:
        emit_json([asdict(item) for item in found])
    else:
        rows = [
            [
                s.name,
                s.path,
                _STATES[s.state][0],
                ", ".join(s.local),
                ", ".join(s.server),
                _STATES[s.state][1],
            ]
            for s in found
        ]
        table(["Skill", "Path", "State", "Here", "On the server", "Next"], rows)
    _exit(found, exit_code)


@click.command()
@_targets
@_exit_code
@json_option
def diff(targets: tuple[str, ...], exit_code: bool, as_json: bool) -> None:
    """Show what your files and the server have each changed, in code and cases, since they last agreed.

    \b
    Examples:
      jingu diff
      jingu diff shipping
    """
    found = _statuses(targets)
    if as_json:
        emit_json([asdict(item) for item in found])
    for item in [] if as_json else found:
        say(f"{item.name}: {_STATES[item.state][0]}.", "bold")
        for where, what, text in (
            ("On the server", item.server, item.server_diff),
            ("In your files", item.local, item.local_diff),
        ):
            if what:
                say(f"{where} ({', '.join(what)}):")
                views.diff(text)
    _exit(found, exit_code)


def _exit(found: Sequence[Status], exit_code: bool) -> None:
    if exit_code and any(item.state != "same" for item in found):
        raise click.exceptions.Exit(1)


def _statuses(targets: Sequence[str]) -> list[Status]:
    client, found = connect(), []
    for target in targets or ["."]:
        if (path := Path(target)).exists():
            places = list(_places(client, path))
        else:
            places = [(name, place) for name, place in _places(client, Path()) if name == target.lower()]
        if not places:
            raise Invalid(f"Found no skill's files for {target!r}. To write them out: jingu export FOLDER")
        found += [_status(client, name, place) for name, place in places]
    return found


def _places(client: Client, path: Path) -> Iterator[tuple[str, Place]]:
    """Yields the skill folders at a path, and the files there that were pushed from this machine."""
    skills = client.skills()
    pushed = {file: skill for skill in skills if (file := pushed_from(skill))}
    files = [main_file(folder) for folder in skill_folders(path)] if path.is_dir() else [path]
    known = {file.resolve() for file in files}
    top = path.resolve()
    files += [Path(os.path.relpath(f)) for f in pushed if f.is_relative_to(top) and f not in known]
    if not files and any(path.glob("*.py")) and slug(top.name) in (skill["name"] for skill in skills):
        file = gather(path, main=None, include=(), known_main="", known_files=()).file
        yield slug(top.name), Place.of(file)
    for file in files:
        skill = pushed.get(file.resolve())
        place = Place.of(file, skill["main"] if skill else "")
        yield skill["name"] if skill else place.name, place


def _status(client: Client, name: str, place: Place) -> Status:
    result = Status(name, str(place.root if place.tracked else place.file))
    if not (skill := find(client.skill, name)):
        return result
    history = History(client, skill)
    live, base = history.live, history.base_of(place)
    plan = plan_files(history, place, base, live, seen=files_seen(skill, place.file))
    result.version, result.base_version = live.number, base.number if base else None
    for path in [*plan.kept, *plan.merged, *plan.conflicts, *_new_files(history, place)]:
        old = live if path in plan.kept or not base else base
        result.local.append(path or place.source)
        result.local_diff += _diff(place, path, old.text_of(path), old.decode(path, place.read(path) or b""))
    for path in [*plan.contents, *plan.conflicts]:
        both = base and path in (*plan.merged, *plan.conflicts)
        before = base.text_of(path) if base and both else live.decode(path, place.read(path) or b"")
        result.server_diff += _diff(place, path, before, live.text_of(path))
    if plan.contents or plan.conflicts:
        result.server.append(_describe(history, live))
    if place.tracked:
        _add_manifest(result, history, place)
    sides = {(False, False): "same", (True, False): "local", (False, True): "server", (True, True): "both"}
    result.state = "conflict" if plan.conflicts else sides[bool(result.local), bool(result.server)]
    return result


def _diff(place: Place, path: str, before: str | None, after: str | None) -> str:
    return file_diff(str(place.path(path)), before, after)


def _describe(history: History, live: Snapshot) -> str:
    change = history.changes.get(live.record["change"])
    return f"version {live.number}" + (f" (fix {change['id']}, {change['state']})" if change else "")


def _new_files(history: History, place: Place) -> list[str]:
    """Returns the files that a push would add, and that no version has."""
    if history.skill["kind"] == "prompt" or not history.is_whole(place) or place.read(MAIN) is None:
        return []
    as_folder = place.tracked or history.skill["kind"] == "playbook"
    local = gather(
        place.root if as_folder else place.file,
        main=place.source if as_folder else None,
        include=(),
        known_main=history.skill["main"],
        known_files=history.live.files,
    )
    known = {path for version in history.versions.values() for path in version.files}
    return sorted(local.listing.files.keys() - known)


def _add_manifest(result: Status, history: History, place: Place) -> None:
    changes = compare_cases(history, place)
    for words, cases, sign in (
        ("new case", changes.added, "+"),
        ("corrected case", [*changes.corrected.values()], "+"),
        ("retired case", [*changes.retired.values()], "-"),
    ):
        if cases:
            result.server.append(count(len(cases), words))
            result.server_diff += _case_lines(sign, cases)
    if changes.own:
        result.local.append(count(len(changes.own), "case"))
        result.local_diff += _case_lines("+", changes.own)
    result.local += ["settings"] * has_own_settings(history, place)
    result.local += ["dependencies"] * has_own_dependencies(history, place)
    if not (result.server or result.local):
        plan_manifest(plan := Plan(), history, place, history.live, changes)
        if (data := plan.contents.get(MANIFEST)) and (old := place.read(MANIFEST)):
            result.server.append("settings")
            texts = (history.live.decode(MANIFEST, content) for content in (old, data))
            result.server_diff += _diff(place, MANIFEST, *texts)


def _case_lines(sign: str, cases: Sequence[Any]) -> str:
    return "".join(f"{sign}case {brief(case['input'])}: {wanted(cast(Case, case))}\n" for case in cases)
