"""Merges the cases and settings in a folder's `jingu-skill.json` with the server's.

No note of an earlier pull is needed: a case that the server once had is out of date, and any other is the author's.
"""

from __future__ import annotations

from collections.abc import Callable, Mapping
from dataclasses import dataclass, field
from typing import Any, cast

from jingu.cli.checkouts import Snapshot
from jingu.cli.files import restyle
from jingu.cli.merge_plan import History, Plan
from jingu.cli.places import MAIN, Place
from jingu.platform.errors import Invalid
from jingu.platform.values import fingerprint, loads
from jingu.skills import playbook
from jingu.skills.outside_calls.calls import read_call
from jingu.skills.records import Case
from jingu.skills.sources.folders import as_text
from jingu.skills.sources.paths import MANIFEST, SKILL_FILE
from jingu.skills.store.case_store import plain_id
from jingu.skills.test_cases.cases import outcome_of, read_time
from jingu.skills.test_cases.sent_cases import demand
from jingu.skills.transfer.bodies import ATTRIBUTES, named_bodies, split_bodies
from jingu.skills.transfer.cases import case_files, packed, why_withheld
from jingu.skills.transfer.conform import conforming
from jingu.skills.transfer.exporter import describe_skill, manifest_text

Json = dict[str, Any]


@dataclass
class CaseChanges:
    """How a folder's cases differ from the server's. Those of the folder are told by their place in its list."""

    added: list[Case] = field(default_factory=list)
    """On the server only."""
    corrected: dict[int, Case] = field(default_factory=dict)
    retired: dict[int, Json] = field(default_factory=dict)
    own: list[Json] = field(default_factory=list)
    """Written or edited here, and never pushed."""
    withheld: list[str] = field(default_factory=list)
    """The reason for each of the server's cases that stays out of files."""


def compare_cases(history: History | None, place: Place, *, private: bool = False) -> CaseChanges:
    changes, seen = CaseChanges(), set()
    active = {_identity(packed(case)): case for case in history.cases} if history else {}
    earlier = {(_identity(packed(c)), _value(c)) for c in history.earlier_cases} if history else set()
    for at, case in enumerate(place.cases()):
        try:
            seen.add(key := _identity(case))
        except Invalid as error:
            raise Invalid(f"Case {at + 1} of {place.path(MANIFEST)}: {error}") from error
        if key in active and _value(active[key]) == _value(case):
            continue
        if (key, _value(case)) not in earlier:
            changes.own.append(case)
        elif key in active:
            changes.corrected[at] = active[key]
        else:
            changes.retired[at] = case
    for key, case in active.items():
        if history and key not in seen:
            if not private and (reason := why_withheld(history.skill, case)):
                changes.withheld.append(reason)
            else:
                changes.added.append(case)
    return changes


def has_own_settings(history: History, place: Place) -> bool:
    """Returns whether the folder's settings or permissions were edited, and differ from the server's."""
    if not (manifest := place.manifest):
        return False
    settings = manifest.settings.model_dump(exclude_unset=True)
    if manifest.pulled == fingerprint(settings, manifest.permissions):
        return False
    stated = settings | ({"permissions": manifest.permissions} if manifest.permissions else {})
    return any(history.skill[key] != value for key, value in stated.items())


def has_own_dependencies(history: History, place: Place) -> bool:
    known = [version.record["folder"]["declared"] for version in history.versions.values()]
    return bool(place.manifest and place.manifest.dependencies not in known)


def plan_manifest(
    plan: Plan,
    history: History,
    place: Place,
    target: Snapshot,
    changes: CaseChanges,
    *,
    wanted: Callable[[Case], bool] = lambda _: True,
    overwrite: bool = False,
) -> None:
    """Adds to a plan the manifest for `target`, with the `wanted` of the server's cases, and the files it names."""
    old = place.read(MANIFEST)
    local: Json = loads(old, max_depth=200) if old else {}
    folder = local.get("exported_as") or history.name
    fresh, markdown = describe_skill(history.skill, target.record, folder, place.source)
    if not overwrite and has_own_settings(history, place):
        fresh |= {key: local[key] for key in ("settings", "permissions", "pulled") if key in local}
    if not overwrite and has_own_dependencies(history, place):
        fresh["dependencies"] = local.get("dependencies", [])
    if "source" in fresh:
        _plan_about(plan, place, fresh, markdown)
    else:
        _plan_front_matter(plan, place, fresh, folder)
    fresh["cases"] = _plan_cases(plan, history, place, changes, wanted, overwrite)
    # What only Jingu reads is no reason to touch an author's file.
    unread = {"format", "pulled", "name", "exported_as"}
    if any((local.get(key) or None) != (fresh.get(key) or None) for key in {*local, *fresh} - unread):
        text = manifest_text(fresh)
        plan.contents[MANIFEST] = restyle(text, old, python=False) if old else text.encode()


def _plan_about(plan: Plan, place: Place, fresh: Json, markdown: str) -> None:
    """Writes the SKILL.md that describes code or a prompt, unless the author has made it their own."""
    old, written = place.read(SKILL_FILE), place.manifest.written if place.manifest else ""
    text = old and (as_text(old) or "").replace("\r\n", "\n")
    if old and fingerprint(text) != written:
        fresh["written"] = written
    elif text != markdown:
        plan.contents[SKILL_FILE] = restyle(markdown, old, python=False) if old else markdown.encode()


def _plan_front_matter(plan: Plan, place: Place, fresh: Json, folder: str) -> None:
    """A playbook is written as its author has it, unless an export has given it conforming front matter."""
    fresh.pop("original_head", None)
    fresh.pop("written", None)
    old = place.read_raw(MAIN)
    if not (old and place.manifest and old != place.read(MAIN)):
        return
    if not (data := plan.contents.get(MAIN)):
        fresh |= {"original_head": place.manifest.original_head, "written": place.manifest.written}
        return
    text = (as_text(data) or "").replace("\r\n", "\n")
    if (shown := conforming(text, folder)) != text:
        fresh["original_head"] = playbook.split(text).head
        fresh["written"] = fingerprint(playbook.split(shown).head)
    plan.contents[MAIN] = restyle(shown, old, python=False)


def _plan_cases(
    plan: Plan,
    history: History,
    place: Place,
    changes: CaseChanges,
    wanted: Callable[[Case], bool],
    overwrite: bool,
) -> list[Json]:
    """Returns the manifest's cases. Those that stay keep their place and their wording, and new ones come last."""
    files: dict[str, bytes] = {}

    def written(case: Case) -> Json:
        for path, file in case_files(case).items():
            if place.read(path) is None:
                files[path] = history.client.send("GET", f"/files/{file['sha256']}/file").content
        return dict(split_bodies(packed(case), files))

    before, cases = place.manifest.cases if place.manifest else [], []
    active = {_identity(packed(case)): case for case in history.cases} if overwrite else {}
    for at, (case, whole) in enumerate(zip(before, place.cases(), strict=True)):
        if at in changes.corrected and wanted(changes.corrected[at]):
            cases.append(written(changes.corrected[at]))
        elif whole in changes.own and (stored := active.get(_identity(whole))):
            cases.append(written(stored))
        elif at not in changes.retired:
            cases.append(case)
    cases += [written(case) for case in changes.added if wanted(case)]
    for path, data in (files | ATTRIBUTES if files else {}).items():
        if place.read(path) is None:
            plan.contents[path] = data
    for path in sorted(_named_files(before) - _named_files(cases)):
        if place.read(path) is not None:
            plan.contents[path] = None
    return cases


def _named_files(cases: list[Json]) -> set[str]:
    return {path for case in cases for path in case_files(case)} | named_bodies(cases)


def _identity(case: Mapping[str, Any]) -> str:
    """Returns what makes two written cases one: their input and recording."""
    if not isinstance(case.get("input"), dict) or not isinstance(calls := case.get("calls") or [], list):
        raise Invalid("a case has an object as its `input`, and a list as its `calls`.")
    outcome_of(case)
    scene = {
        "calls": list(map(read_call, calls)),
        "now": read_time(case.get("now")),
        "seed": case.get("seed"),
    }
    return plain_id(cast(Case, {"skill": "", "input": case["input"], **scene}))


def _value(case: Mapping[str, Any]) -> tuple[str, bool]:
    return demand(cast(Case, case)), bool(case.get("trusted", True))
