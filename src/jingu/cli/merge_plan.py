"""Works out which version local files are based on, and what it takes to bring another version into them."""

from __future__ import annotations

import difflib
from collections.abc import Collection, Iterable
from dataclasses import dataclass, field
from functools import cached_property
from typing import Any

from jingu.cli.checkouts import Snapshot, base_version
from jingu.cli.files import restyle
from jingu.cli.git import CommittedPlace, Repository
from jingu.cli.places import MAIN, Place
from jingu.cli.reading import encode_source
from jingu.cli.views import Record
from jingu.client import Client
from jingu.skills.publishing.merging import merge_text
from jingu.skills.sources.paths import is_skill_file


class History:
    """A skill on the server, with the versions that have been live, newest first."""

    def __init__(self, client: Client, skill: Record) -> None:
        self.client, self.skill, self.name = client, skill, skill["name"]
        self.changes = {change["id"]: change for change in client.changes(self.name, limit=None)}
        proposed = {id_ for id_, change in self.changes.items() if change["state"] == "proposed"}
        self.versions = {
            version.number: Snapshot(client, version, python=skill["kind"] == "code")
            for version in client.versions(self.name)
            if version.change not in proposed
        }
        self.live = self.versions[skill["version"]]

    @cached_property
    def cases(self) -> list[Any]:
        """The active cases, in the order in which they were stored."""
        return list(self.client.items(f"/skills/{self.name}/cases", limit=1000))

    @cached_property
    def earlier_cases(self) -> list[Any]:
        """Every value that a case had before it was corrected or retired."""
        return [entry["case"] for entry in self.client.case_history(self.name)]

    def line_of(self, version: Snapshot) -> list[Snapshot]:
        """Returns a version and those that it was made from, newest first."""
        line = [version]
        while parent := self.versions.get(line[-1].record["parent"] or 0):
            line.append(parent)
        return line

    def is_whole(self, place: Place) -> bool:
        """Returns whether the place has the skill's other files. A playbook saved under its own name does not."""
        return self.skill["kind"] == "code" or is_skill_file(place.file.name)

    def base_of(self, place: Place, *, use_note: bool = True) -> Snapshot | None:
        """Returns the version that the files are based on, or None if there are no files.

        That is the one noted, or one that they match. Otherwise it is the most alike, and no older than what git's
        history shows them to have been. Of two that are as alike it is the older, so that no fix is taken as seen.
        """
        if place.read(MAIN) is None:
            return None
        noted = self.versions.get(base_version(self.skill, place.file) or 0) if use_note else None
        if found := noted or self._matching(place):
            return found
        last = self._last_committed(place)
        later = (version for version in self.versions.values() if version.number >= last)
        return min(later, key=lambda version: (self._distance(place, version), version.number))

    def _paths(self, place: Place, version: Snapshot) -> list[str]:
        return [MAIN, *(version.files if self.is_whole(place) else ())]

    def _matching(self, place: Place) -> Snapshot | None:
        for version in (self.live, *self.versions.values()):
            if all(version.holds(path, place.read(path)) for path in self._paths(place, version)):
                return version
        return None

    def _last_committed(self, place: Place) -> int:
        if not (repository := Repository.around(place.root)):
            return 0
        for commit, message in repository.log(map(place.path, self._paths(place, self.live))):
            named = next((v for v in self.versions.values() if v.trailer in message), None)
            if found := named or self._matching(CommittedPlace(place, repository, commit, {})):
                return found.number
        return 0

    def _distance(self, place: Place, version: Snapshot) -> int:
        """Returns how many lines are in only one of the two."""
        total = 0
        for path in {path for other in self.versions.values() for path in self._paths(place, other)}:
            if not version.holds(path, data := place.read(path)):
                theirs, ours = version.text_of(path) or "", version.decode(path, data or b"") or ""
                lines = difflib.unified_diff(theirs.splitlines(), ours.splitlines(), n=0)
                total += max(1, sum(line[0] in "+-" for line in list(lines)[2:]))
        return total


@dataclass
class Plan:
    """What to do with each file, by its path in the skill."""

    contents: dict[str, bytes | None] = field(default_factory=dict)
    """What to write. None removes the file."""
    kept: list[str] = field(default_factory=list)
    """Edited here, and not changed by the pull."""
    merged: list[str] = field(default_factory=list)
    """Changed on both sides, in different lines."""
    conflicts: list[str] = field(default_factory=list)


def plan_files(
    history: History,
    place: Place,
    base: Snapshot | None,
    target: Snapshot,
    *,
    seen: Collection[str] = (),
    overwrite: bool = False,
) -> Plan:
    """Plans the way from `base` to `target`. A file that was `seen` here and is gone was deleted on purpose."""
    plan = Plan()
    others = sorted({*target.files, *(base.files if base else ())}) if history.is_whole(place) else []
    for path in (MAIN, *others):
        if target.holds(path, data := place.read(path)):
            continue
        unedited = (
            _is_unedited(path, data, history.versions.values())
            if data is not None
            else (not (base and path in seen))
        )
        if unedited or overwrite:
            plan.contents[path] = _content(target, path, data)
        elif base and base.mark(path) == target.mark(path):
            plan.kept.append(path)
        elif (
            not (data and (texts := _sides(base, target, path, data))) or (text := merge_text(*texts)) is None
        ):
            plan.conflicts.append(path)
        elif text == texts[1]:
            plan.kept.append(path)
        else:
            plan.merged.append(path)
            plan.contents[path] = restyle(text, data, python=target.is_python(path))
    return plan


def with_markers(base: Snapshot | None, target: Snapshot, path: str, data: bytes | None) -> bytes | None:
    """Returns a file with both sides of each conflict, marked as git does. None if it has no lines to merge."""
    from merge3 import Merge3

    if not (data and (texts := _sides(base, target, path, data))):
        return None
    old, ours, theirs = ([f"{line}\n" for line in text.removesuffix("\n").split("\n")] for text in texts)
    lines = Merge3(old, ours, theirs).merge_lines(name_a="yours", name_b=f"version {target.number}")
    return restyle("".join(lines), data, python=target.is_python(path))


def _is_unedited(path: str, data: bytes, versions: Iterable[Snapshot]) -> bool:
    distinct = {version.mark(path): version for version in versions}
    return (path == MAIN and not data.strip()) or any(v.holds(path, data) for v in distinct.values())


def _sides(base: Snapshot | None, target: Snapshot, path: str, data: bytes) -> tuple[str, str, str] | None:
    """Returns the base's, the local and the target's text, unless one is binary or the target has none."""
    if not (base and target.has(path)):
        return None
    old, ours, theirs = base.text_of(path), target.decode(path, data), target.text_of(path)
    return None if old is None or ours is None or theirs is None else (old, ours, theirs)


def _content(version: Snapshot, path: str, old: bytes | None) -> bytes | None:
    """Returns a version's file in the style of the content that it replaces."""
    if not version.has(path):
        return None
    if old and version.decode(path, old) and (text := version.text_of(path)) is not None:
        return restyle(text, old, python=version.is_python(path))
    return encode_source(version.text, python=version.is_python(path)) if path == MAIN else version.read(path)
