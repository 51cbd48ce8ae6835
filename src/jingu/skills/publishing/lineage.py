"""Which fixes and edits each version of a skill has, and which version a copy of it descends from."""

from __future__ import annotations

import asyncio
import re
from collections import Counter
from collections.abc import Iterable, Sequence
from dataclasses import dataclass

from jingu.platform.store.blobs import Blobs
from jingu.skills.publishing.merging import Content, MergeConflict, merge
from jingu.skills.records import Change, Skill, SkillFile, Version
from jingu.skills.sources.folders import MAX_TEXT_BYTES, as_text
from jingu.skills.store.ledger import Draft, Ledger

UNDONE = ("reverted", "rolled_back")
API = "the API"
"""The surface of a request that names none."""
_TOKEN = re.compile(r"\w+|\n[ \t]*|\S")
Phrases = Counter[tuple[str, ...]]


@dataclass(frozen=True)
class Copy:
    """Something that an author may have started from: a version, or what was sent and merged into one."""

    version: Version
    content: Content
    fixes: frozenset[str]
    edits: frozenset[int]
    """The owner's versions that it was made from."""


def as_sent(version: Version) -> Content:
    """Returns what the author sent for a version, before any merge."""
    sent = version.get("sent")
    return Content(sent["text"], sent["folder"]) if sent else Content.of(version)


class Lineage:
    """A skill's versions and the changes that made them, as they were when it was loaded."""

    def __init__(self, blobs: Blobs, versions: Sequence[Version], changes: Sequence[Change]) -> None:
        self._blobs = blobs
        self.versions = {version["number"]: version for version in versions}
        self.changes = {change["id"]: change for change in changes}
        self._phrases_of_file: dict[str, Phrases] = {}
        self.fixes: dict[int, frozenset[str]] = {}
        """The ids of the changes that each version has in it."""
        self._edits: dict[int, frozenset[int]] = {}
        for number, version in sorted(self.versions.items()):
            earlier = self._edits.get(version["parent"] or 0, frozenset())
            self._edits[number] = earlier | {number} if "surface" in version else earlier
            inherited = self.fixes.get(version["parent"] or 0, frozenset())
            own = {version["change"]} & self.changes.keys()
            self.fixes[number] = frozenset(version.get("fixes", inherited | own))

    @classmethod
    async def load(cls, blobs: Blobs, ledger: Ledger, skill: Skill) -> Lineage:
        versions = [version async for version in ledger.scan_versions(skill)]
        return cls(blobs, versions, await ledger.changes(list({v["change"] for v in versions} - {""})))

    def listed(self, ids: Iterable[str]) -> list[Change]:
        """Returns these changes, oldest first."""
        return sorted((self.changes[id_] for id_ in ids), key=lambda change: change["order"])

    def undone(self) -> set[str]:
        return {id_ for id_, change in self.changes.items() if change["state"] in UNDONE}

    def copy_of(self, number: int) -> Copy:
        version = self.versions[number]
        return Copy(version, Content.of(version), self.fixes[number], self._edits[number])

    def copies(self) -> list[Copy]:
        """Returns all that an author may have a copy of, newest first."""
        copies = []
        for number, version in sorted(self.versions.items(), reverse=True):
            copies.append(self.copy_of(number))
            if sent := version.get("sent"):
                edits = self._edits[number].difference(sent.get("lacks", ()))
                copies.append(Copy(version, as_sent(version), frozenset(sent["fixes"]), edits))
        return copies

    def own_version(self, number: int) -> int:
        """Returns the owner's version that this one was made from by changes alone."""
        while self.versions[number]["change"] and (parent := self.versions[number]["parent"]):
            number = parent
        return number

    def sides(self, change: Change | int) -> tuple[Content, Content]:
        """Returns the content before and after a change, or the owner's edit that made a version."""
        if isinstance(change, int):
            edited = self.versions[change]
            return Content.of(self.versions[edited["parent"] or change]), Content.of(edited)
        before, after = self.versions[change["base_version"]], self.versions[change["version"] or 0]
        return Content.of(before), Content.of(after)

    async def has_fix(self, content: Content, change: Change | int) -> bool | None:
        """Returns whether a change's edits are in the content, or None if their lines were rewritten."""
        before, after = self.sides(change)
        try:
            return (await merge(self._blobs, before, content, after)).same_as(content)
        except MergeConflict:
            return None

    async def has_edit(self, content: Content, number: int) -> bool | None:
        """Returns whether the owner's edit that made a version is in the content, or None if part of it may be."""
        has = await self.has_fix(content, number)
        before, after = self.sides(number)
        if has is not None or not Content("", before.folder).same_as(Content("", after.folder)):
            return has
        # A merge also fails over a change to the next line, so go by the lines themselves.
        old, new, now = (Counter(side.text.splitlines()) for side in (before, after, content))
        if not ((new - old) - now or (old - new) & (now - new)):
            return True
        return None if (new - old) & (now - old) else False

    async def distance(self, one: Content, other: Content) -> int:
        """Returns how many runs of three tokens are in only one of the two."""
        total = await asyncio.to_thread(lambda: _differing(_phrases(one.text), _phrases(other.text)))
        mine, theirs = ({file["path"]: file for file in side.folder["files"]} for side in (one, other))
        for path in mine.keys() | theirs.keys():
            if mine.get(path) != theirs.get(path):
                phrases = [await self._file_phrases(side.get(path)) for side in (mine, theirs)]
                total += 1 + _differing(*phrases)
        return total + len(set(one.folder["declared"]) ^ set(other.folder["declared"]))

    async def _file_phrases(self, file: SkillFile | None) -> Phrases:
        if file is None:
            return Counter()
        if (sha256 := file["sha256"]) not in self._phrases_of_file:
            text = as_text(await self._blobs.read(sha256)) if file["size"] <= MAX_TEXT_BYTES else None
            self._phrases_of_file[sha256] = await asyncio.to_thread(_phrases, text or sha256)
        return self._phrases_of_file[sha256]


def move_fixes(draft: Draft, dropped: Iterable[Change], restored: Iterable[Change], act: str) -> None:
    """Makes the states of changes follow an act of the owner's, such as `restored version 3`."""
    for change in dropped:
        draft.move_change(change["id"], "reverted", f"The owner {act}.")
    for change in restored:
        draft.move_change(change["id"], "adopted", f"Live again: the owner {act}.")


def _phrases(text: str) -> Phrases:
    tokens = ["", "", *_TOKEN.findall(text.strip()), "", ""]
    return Counter(zip(tokens, tokens[1:], tokens[2:], strict=False))


def _differing(one: Phrases, other: Phrases) -> int:
    return (one - other).total() + (other - one).total()
