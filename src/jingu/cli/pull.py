"""`jingu pull`: a skill's live version merged into the author's files, with no local edit lost."""

from __future__ import annotations

import os
from collections import Counter
from contextlib import suppress
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import click

from jingu.cli import views
from jingu.cli.checkouts import Snapshot, base_version, file_diff, files_seen, pushed_from, refuse, remember
from jingu.cli.commits import on_trial, plan_commits
from jingu.cli.common import connect, emit_json, find, json_option, say
from jingu.cli.files import replace_file
from jingu.cli.git import Repository
from jingu.cli.manifest_plan import CaseChanges, compare_cases, plan_manifest
from jingu.cli.merge_plan import History, Plan, plan_files, with_markers
from jingu.cli.places import MAIN, Place, main_file, skill_folders
from jingu.cli.views import Record
from jingu.platform.errors import Invalid, JinguError
from jingu.platform.values import count
from jingu.skills.sources.paths import CASE_FILES, MANIFEST, SKILL_FILE
from jingu.skills.transfer.conform import slug


@dataclass(frozen=True)
class _Options:
    overwrite: bool
    markers: bool
    commit: bool
    cases: bool
    private: bool
    as_json: bool


@click.command()
@click.argument("name", required=False)
@click.argument("path", type=click.Path(allow_dash=True), required=False)
@click.option("--commit", is_flag=True, help="Make each adopted fix a git commit, with its reason and cases.")
@click.option("--cases", is_flag=True, help=f"Keep the cases in the folder from now on, in {MANIFEST}.")
@click.option("--private", is_flag=True, help="Also write cases that hold private runs or credentials.")
@click.option("--markers", is_flag=True, help="Write both sides of a conflict into the file, as git does.")
@click.option(
    "--overwrite", is_flag=True, help="Replace files even if they have edits that were never pushed."
)
@json_option
def pull(name: str | None, path: str | None, **given: bool) -> None:
    """Merge a skill's live version into the files that it was pushed from, or into PATH.

    PATH is the main file, a folder, or - for standard output. With no NAME, every skill folder under this one
    is pulled. Only files that differ are written, and each keeps its encoding, line endings and mode.

    \b
    Examples:
      jingu pull shipping
      jingu pull scraper skills/scraper/ --cases
      jingu pull --commit
    """
    options, client = _Options(**given), connect()
    if options.commit and (options.markers or path == "-"):
        raise click.UsageError("--commit goes with neither --markers nor standard output.")
    if name is None:
        return _pull_all(options)
    skill = client.skill(name)
    if path == "-":
        return views.report(options.as_json, skill, skill.text.removesuffix("\n"))
    history = History(client, skill)
    done = _pull(history, _place(history, path, options), options)
    if options.as_json:
        emit_json(done)
    if done["conflicts"]:
        raise click.exceptions.Exit(1)
    return None


def _pull_all(options: _Options) -> None:
    """Pulls each folder, and goes on after one that is refused."""
    if not (folders := list(skill_folders(Path()))):
        raise Invalid("There is no skill folder here. Name a skill, or write them out: jingu export FOLDER")
    client, results, failed = connect(), [], False
    for folder in folders:
        try:
            place = Place.of(main_file(folder))
            if not (skill := find(client.skill, place.name)):
                say(f"{place.name} is not on the server. To publish it: jingu push {folder}", err=True)
                continue
            history = History(client, skill)
            results.append(_pull(history, _place(history, str(folder), options), options))
        except JinguError as error:
            failed = True
            results.append({"file": str(folder), "error": str(error), "conflicts": []})
            say(f"Error: {error}", err=True)
    if options.as_json:
        emit_json(results)
    if failed or any(result["conflicts"] for result in results):
        raise click.exceptions.Exit(1)


def _pull(history: History, place: Place, options: _Options) -> dict[str, Any]:
    skill, live, base = history.skill, history.live, history.base_of(place)
    seen = files_seen(skill, place.file)
    plan = plan_files(history, place, base, live, seen=seen, overwrite=options.overwrite)
    _settle_conflicts(plan, history, place, base, options)
    changes = CaseChanges()
    if place.tracked:
        changes = compare_cases(history, place, private=options.private)
        plan_manifest(plan, history, place, live, changes, overwrite=options.overwrite)
    repository = Repository.around(place.root) if options.commit else None
    if options.commit and not repository:
        raise Invalid(f"--commit needs git, and a repository around {os.path.abspath(place.root)}.")
    head, commits = repository.head() if repository else "", []
    if repository:
        commits = plan_commits(history, place, repository, head, base, private=options.private)
        repository.check_can_commit(file for commit in commits for file in commit.files)
    diff = _apply(plan, place, live, whole=history.is_whole(place))
    remember(skill, place.file, live.files if history.is_whole(place) else ())
    ids = repository.commit(head, commits) if repository and commits else []
    paths = {
        "written": [path for path, data in plan.contents.items() if data is not None],
        "removed": [path for path, data in plan.contents.items() if data is None],
        "merged": plan.merged,
        "kept": plan.kept,
        "conflicts": plan.conflicts,
    }
    done: dict[str, Any] = {
        word: [str(place.path(path)) for path in listed] for word, listed in paths.items()
    }
    done["commits"] = [
        {"id": id_, "subject": commit.message.partition("\n")[0]}
        for id_, commit in zip(ids, commits, strict=True)
    ]
    if not options.as_json:
        views.diff(diff)
        for line in [*_notes(history, place, changes, done, options), _summary(history, place, done)]:
            say(line)
    return {**skill, "file": str(place.file), **done, "withheld": len(changes.withheld)}


def _settle_conflicts(
    plan: Plan, history: History, place: Place, base: Snapshot | None, options: _Options
) -> None:
    """Marks the conflicts in their files if that was asked for. Otherwise raises `Conflict`."""
    live, name = history.live, history.name
    marked = {path: with_markers(base, live, path, place.read(path)) for path in plan.conflicts}
    if marked and options.markers and None not in marked.values():
        plan.contents |= marked
        return
    if edited := plan.conflicts:
        merge = "" if None in marked.values() else "Add --markers to merge by hand. "
        advice = f"and version {live.number} changes the same part. Nothing was written. {merge}"
    elif MAIN in plan.kept and not (plan.contents or place.tracked or options.commit) and base is live:
        edited, advice = [MAIN], "and there is nothing newer to pull. "
    else:
        return
    why = (
        f"{', '.join(str(place.path(path)) for path in edited)} {'has' if len(edited) == 1 else 'have'} "
        f"edits that were never pushed, {advice}"
        f"For the live version, pull to another place (jingu pull {name} PATH), or add --overwrite."
    )
    diffs = (
        file_diff(str(place.path(path)), live.text_of(path), live.decode(path, place.read(path) or b""))
        for path in edited
    )
    refuse(why, live.number, "".join(diffs), options.as_json)


def _place(history: History, given: str | None, options: _Options) -> Place:
    """Returns where to pull to. Cases are kept only in a folder that is the skill's own."""
    skill, with_cases = history.skill, options.cases or options.commit
    file = _given_file(skill, given, with_cases) if given else _usual_file(history, with_cases)
    place = Place.of(file, skill["main"])
    if place.tracked and place.name != history.name:
        raise Invalid(f"{place.root} is the folder of {place.name}. Pull {history.name} to another place.")
    if place.tracked or not with_cases:
        return place
    is_own = (given and file != Path(given)) or slug(place.root.resolve().name) == slug(history.name)
    if (
        is_own
        and history.is_whole(place) == (skill["kind"] != "prompt")
        and not place.path(MANIFEST).exists()
    ):
        return Place(file, place.root, tracked=True)
    if options.cases:
        raise Invalid(
            f"Cases are kept in a skill's own folder: jingu pull {history.name} {history.name}/ --cases"
        )
    return place


def _given_file(skill: Record, given: str, with_cases: bool) -> Path:
    path = Path(given)
    if (path / MANIFEST).is_file():
        return main_file(path)
    is_new_folder = not path.exists() and (
        given.endswith(("/", os.sep)) or ((skill["files"] or with_cases) and not path.suffix)
    )
    return path / str(skill["main"]) if path.is_dir() or is_new_folder else path


def _usual_file(history: History, with_cases: bool) -> Path:
    """Returns the skill's main file in or near the working folder, or a new place for it."""
    skill, name = history.skill, history.name
    named = [
        Path(stem + (".py" if skill["kind"] == "code" else ".md")) for stem in (name, name.replace("-", "_"))
    ]
    mains = [Path(skill["main"]), Path(name, skill["main"])]
    pushed, here = pushed_from(skill), Path.cwd()
    if pushed and (pushed.is_relative_to(here) or here.is_relative_to(pushed.parent)):
        mains.insert(0, Path(os.path.relpath(pushed)))
    existing = [file for file in named + mains if file.is_file()]
    for file in existing:
        if base_version(skill, file):
            return file
    for manifest in (
        found for pattern in ("", "*/", "*/*/") for found in sorted(Path().glob(pattern + MANIFEST))
    ):
        with suppress(JinguError):  # Another skill's broken manifest is no concern of this pull.
            if (place := Place.of(main_file(manifest.parent))).name == name:
                return place.file
    for file in existing:
        # Another skill's main file may well be called main.py or SKILL.md too.
        if file in named or any(v.holds(MAIN, file.read_bytes()) for v in history.versions.values()):
            return file
    return mains[-1] if with_cases or (skill["files"] and skill["kind"] == "code") else named[0]


def _apply(plan: Plan, place: Place, live: Snapshot, *, whole: bool) -> str:
    """Writes and removes files, and returns the diff of the skill's own files that were there."""
    diff = ""
    # Everything is checked first, so that a failure leaves no mix of two versions.
    for path, data in plan.contents.items():
        old, file = place.read_raw(path), place.path(path)
        leads_out = path != MAIN and not file.resolve().is_relative_to(place.root.resolve())
        if old is None and (leads_out or file.is_dir()):
            raise Invalid(f"Cannot write {file}: a folder or a link is in the way. Nothing was written.")
        if old and data is not None and path.partition("/")[0] not in (MANIFEST, CASE_FILES, SKILL_FILE):
            diff += file_diff(str(file), live.decode(path, old), live.decode(path, data))
    for path, data in plan.contents.items():
        file = place.path(path)
        if data is None:
            file.unlink()
            # An empty folder would still be imported, as a namespace package.
            with suppress(OSError):
                file.parent.rmdir()
            continue
        if whole or place.tracked:
            file.parent.mkdir(parents=True, exist_ok=True)
        replace_file(file, [data], 0o777 if live.files.get(path, {}).get("executable") else 0o666)
    return diff


def _notes(
    history: History, place: Place, changes: CaseChanges, done: Record, options: _Options
) -> list[str]:
    labels = {"written": "Wrote", "removed": "Removed", "merged": "Merged with your edits to"}
    labels |= {"kept": "Kept your edits to", "conflicts": "Settle the marked conflicts in"}
    alone = not (history.skill["files"] or place.tracked or done["removed"])
    notes = [
        f"{label} {views.some(done[word])}."
        for word, label in labels.items()
        if done[word] and not (alone and word == "written")
    ]
    counts = {"new": changes.added, "corrected": changes.corrected, "retired": changes.retired}
    if told := [f"{len(cases):,} {word}" for word, cases in counts.items() if cases]:
        notes.append(f"Cases: {', '.join(told)}.")
    for reason, number in Counter(changes.withheld).items():
        notes.append(f"Left out {count(number, 'case')} with {reason}. --private writes those too.")
    notes += [f"Committed {commit['id'][:8]} {commit['subject']}" for commit in done["commits"]]
    if options.commit and (trials := on_trial(history)):
        change = trials[-1].record["change"]
        notes.append(
            f"Fix {change} is on trial, so it is not committed yet. To keep it: jingu adopt {change}"
        )
    elif options.commit and not done["commits"]:
        notes.append("There is nothing to commit.")
    if options.commit and not place.tracked:
        notes.append(
            f"Cases need a folder of the skill's own: jingu pull {history.name} {history.name}/ --commit"
        )
    return notes


def _summary(history: History, place: Place, done: Record) -> str:
    skill, holds = history.skill, "now holds" if done["written"] or done["removed"] else "already holds"
    version = f"version {skill['version']} of {skill['name']}"
    if not history.is_whole(place) and skill["files"]:
        files = count(len(skill["files"]), "other file")
        return f"{place.file} {holds} {version}. For its {files}: jingu pull {skill['name']} FOLDER/"
    where = os.path.abspath(place.root) if skill["files"] or done["removed"] or place.tracked else place.file
    edits = ", with your edits" if done["kept"] or done["merged"] or done["conflicts"] else ""
    return f"{where} {holds} {version}{edits}."
