"""`jingu pull`: a skill's live version written into the author's files, with no local edit lost."""

from __future__ import annotations

import os
from contextlib import suppress
from dataclasses import dataclass, field
from pathlib import Path

import click

from jingu.cli import views
from jingu.cli.checkouts import (
    MAIN,
    Snapshot,
    base_version,
    file_diff,
    files_seen,
    pushed_from,
    refuse,
    remember,
)
from jingu.cli.common import connect, json_option
from jingu.cli.files import replace_file, restyle
from jingu.cli.reading import encode_source
from jingu.cli.views import Record
from jingu.platform.errors import Invalid
from jingu.platform.values import count
from jingu.skills.sources.paths import is_skill_file, why_unsafe


@dataclass
class _Plan:
    """What to do with each file, by its path in the skill."""

    write: list[str] = field(default_factory=list)
    remove: list[str] = field(default_factory=list)
    keep: list[str] = field(default_factory=list)
    """Edited here, and not changed on the server."""
    conflicts: list[str] = field(default_factory=list)


class _Place:
    """A main file on this machine, and the files around it."""

    def __init__(self, file: Path, main: str, *, whole: bool, seen: set[str]) -> None:
        self.file, self.whole = file, whole
        self.seen = seen
        """The files that were here at the last push or pull. One that is gone now was deleted on purpose."""
        depth = main.count("/") if file.absolute().as_posix().endswith(f"/{main}") else 0
        self.root = Path(os.path.normpath(file.parent.joinpath(*[".."] * depth)))

    def path(self, path: str) -> Path:
        if path != MAIN and (reason := why_unsafe(path)):
            raise Invalid(f"The server names a file {path!r}, but {reason}.")
        return self.file if path == MAIN else self.root / path

    def read(self, path: str) -> bytes | None:
        return self.path(path).read_bytes() if self.path(path).is_file() else None


@click.command()
@click.argument("name")
@click.argument("path", type=click.Path(allow_dash=True), required=False)
@click.option(
    "--overwrite", is_flag=True, help="Replace files even if they have edits that were never pushed."
)
@json_option
def pull(name: str, path: str | None, overwrite: bool, as_json: bool) -> None:
    """Write a skill's live version into the files that it was pushed from, or to PATH.

    PATH is the main file, a folder, or - for standard output. Only files that differ are written, and each
    keeps its encoding, line endings and mode.

    \b
    Examples:
      jingu pull shipping
      jingu pull scraper ~/code/scraper/
    """
    client = connect()
    skill = client.skill(name)
    if path == "-":
        views.report(as_json, skill, skill.text.removesuffix("\n"))
        return
    python = skill["kind"] == "code"
    history = {v.number: Snapshot(client, v, python=python) for v in client.versions(skill["name"])}
    live = history[skill["version"]]
    file = _given_file(skill, path) if path else _usual_file(skill, list(history.values()))
    place = _Place(
        file, skill["main"], whole=python or is_skill_file(file.name), seen=files_seen(skill, file)
    )
    plan = _plan(place, live, _base(skill, place, history), list(history.values()), overwrite=overwrite)
    if edited := plan.conflicts or ([MAIN] if MAIN in plan.keep and not plan.write + plan.remove else []):
        why = (
            f"{', '.join(str(place.path(path)) for path in edited)} {'has' if len(edited) == 1 else 'have'} "
            "edits that were never pushed, and pulling would lose them. Nothing was written. "
            f"Pull to another place (jingu pull {skill['name']} PATH), or add --overwrite."
        )
        diffs = (
            file_diff(str(place.path(path)), live.text_of(path), live.decode(path, place.read(path) or b""))
            for path in edited
        )
        refuse(why, live.number, "".join(diffs), as_json)
    diff = _apply(plan, place, live)
    remember(skill, file, live.files if place.whole else ())
    if not as_json:
        views.diff(diff)
    done = {
        word: [str(place.path(path)) for path in paths]
        for word, paths in (("written", plan.write), ("removed", plan.remove), ("kept", plan.keep))
    }
    views.report(as_json, {**skill, "file": str(file), **done}, _summary(skill, place, done))


def _given_file(skill: Record, given: str) -> Path:
    path = Path(given)
    is_new_folder = not path.exists() and (
        given.endswith(("/", os.sep)) or (skill["files"] and not path.suffix)
    )
    return path / str(skill["main"]) if path.is_dir() or is_new_folder else path


def _usual_file(skill: Record, versions: list[Snapshot]) -> Path:
    """Returns the skill's main file in or near the working folder, or a new place for it."""
    name, suffix = skill["name"], ".py" if skill["kind"] == "code" else ".md"
    named = [Path(stem + suffix) for stem in (name, name.replace("-", "_"))]
    mains = [Path(skill["main"]), Path(name, skill["main"])]
    pushed, here = pushed_from(skill), Path.cwd()
    if pushed and (pushed.is_relative_to(here) or here.is_relative_to(pushed.parent)):
        mains.insert(0, Path(os.path.relpath(pushed)))
    existing = [file for file in named + mains if file.is_file()]
    for file in existing:
        if base_version(skill, file):
            return file
    for file in existing:
        # Another skill's main file may well be called main.py or SKILL.md too.
        if file in named or any(version.holds(MAIN, file.read_bytes()) for version in versions):
            return file
    return mains[-1] if skill["files"] and skill["kind"] == "code" else named[0]


def _base(skill: Record, place: _Place, history: dict[int, Snapshot]) -> Snapshot | None:
    """Returns the version that the files are based on: the one noted, or else the newest that they match."""
    if not place.file.is_file():
        return None
    if noted := history.get(base_version(skill, place.file) or 0):
        return noted
    matching = (
        v for v in history.values() if all(v.holds(path, place.read(path)) for path in (MAIN, *v.files))
    )
    return next(matching, None)


def _plan(
    place: _Place, live: Snapshot, base: Snapshot | None, versions: list[Snapshot], *, overwrite: bool
) -> _Plan:
    plan = _Plan()
    others = sorted({*live.files, *(base.files if base else ())}) if place.whole else []
    for path in (MAIN, *others):
        data = place.read(path)
        if live.holds(path, data):
            continue
        if data is None:
            unedited = not (base and path in place.seen)
        else:
            distinct = {version.mark(path): version for version in [*([base] if base else []), *versions]}
            blank = path == MAIN and not data.strip()
            unedited = blank or any(version.holds(path, data) for version in distinct.values())
        if unedited or overwrite:
            (plan.write if live.has(path) else plan.remove).append(path)
        elif base and base.mark(path) == live.mark(path):
            plan.keep.append(path)
        else:
            plan.conflicts.append(path)
    return plan


def _apply(plan: _Plan, place: _Place, live: Snapshot) -> str:
    """Writes and removes files, and returns the diff of those that were there."""
    contents, diff = {}, ""
    # Everything is fetched and checked first, so that a failure leaves no mix of two versions.
    for path in plan.write:
        old, text, file = place.read(path), live.text_of(path), place.path(path)
        before = None if old is None else live.decode(path, old)
        leads_out = path != MAIN and not file.resolve().is_relative_to(place.root.resolve())
        if old is None and (leads_out or file.is_dir()):
            raise Invalid(f"Cannot write {file}: a folder or a link is in the way. Nothing was written.")
        if old and before and text is not None:
            contents[path] = restyle(text, old, python=live.is_python(path))
        elif path == MAIN:
            contents[path] = encode_source(live.text, python=live.is_python(path))
        else:
            contents[path] = live.read(path)
        if old:
            diff += file_diff(str(file), before, text)
    for path, data in contents.items():
        if place.whole:
            place.path(path).parent.mkdir(parents=True, exist_ok=True)
        executable = path != MAIN and live.files[path]["executable"]
        replace_file(place.path(path), [data], 0o777 if executable else 0o666)
    for path in plan.remove:
        place.path(path).unlink()
        # An empty folder would still be imported, as a namespace package.
        with suppress(OSError):
            place.path(path).parent.rmdir()
    return diff


def _summary(skill: Record, place: _Place, done: dict[str, list[str]]) -> str:
    holds = "now holds" if done["written"] or done["removed"] else "already holds"
    version, files = (
        f"version {skill['version']} of {skill['name']}",
        count(len(skill["files"]), "other file"),
    )
    if not place.whole and skill["files"]:
        return f"{place.file} {holds} {version}. For its {files}: jingu pull {skill['name']} FOLDER/"
    if not (skill["files"] or done["removed"]):
        return f"{place.file} {holds} {version}."
    labels = {"written": "Wrote", "removed": "Removed", "kept": "Kept your edits to"}
    lines = [f"{labels[word]} {views.some(paths)}." for word, paths in done.items() if paths]
    edits = ", with your edits" if done["kept"] else ""
    return "\n".join([*lines, f"{os.path.abspath(place.root)} {holds} {version}{edits}."])
