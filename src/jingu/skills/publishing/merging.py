"""Three-way merges of a skill's text and files."""

from __future__ import annotations

import asyncio
from typing import NamedTuple, TypeVar

from jingu.platform.store.blobs import Blobs
from jingu.skills.records import Folder, SkillFile, Version
from jingu.skills.sources.folders import MAX_TEXT_BYTES, as_text, with_files

T = TypeVar("T")


class Content(NamedTuple):
    """What an author writes of a version."""

    text: str
    folder: Folder

    @classmethod
    def of(cls, version: Version) -> Content:
        return cls(version["text"], version["folder"])

    def same_as(self, other: Content) -> bool:
        """Leaves out blank space at the ends of the text, and what is worked out when a version is built."""
        members = ("main", "files", "declared")
        return self.text.strip() == other.text.strip() and all(
            self.folder.get(member) == other.folder.get(member) for member in members
        )


class MergeConflict(Exception):
    """Both sides changed the same lines, or the same binary file, in different ways."""

    def __init__(self, paths: list[str]) -> None:
        super().__init__(", ".join(paths))
        self.paths = paths


def merge_text(base: str, ours: str, theirs: str) -> str | None:
    """Returns the text with both sides' edits, or None if they conflict."""
    from merge3 import Merge3

    if ours == base or theirs in (base, ours):
        return theirs if ours == base else ours
    newline = "\r\n" if "\r\n" in ours else "\n"
    lines = (text.replace("\r\n", "\n").removesuffix("\n").split("\n") for text in (base, ours, theirs))
    merged: list[str] = []
    for group in Merge3(next(lines), next(lines), next(lines)).merge_groups():
        if group[0] == "conflict":
            return None
        merged += group[1]
    return newline.join(merged) + (newline if ours.endswith("\n") else "")


async def merge(blobs: Blobs, base: Content, ours: Content, theirs: Content) -> Content:
    """Returns the content with both sides' edits, and the lock of `theirs`. Raises `MergeConflict`."""
    conflicts: list[str] = []

    def pick(what: str, old: T, mine: T, other: T) -> T:
        if old not in (mine, other) and mine != other:
            conflicts.append(what)
        return other if mine == old else mine

    sides = (base.folder, ours.folder, theirs.folder)
    folder = theirs.folder.copy()
    folder["main"] = pick("the name of the main file", *(side["main"] for side in sides))
    folder["declared"] = pick("the dependencies", *(side["declared"] for side in sides))
    text = await asyncio.to_thread(merge_text, base.text, ours.text, theirs.text)
    if text is None:
        conflicts.append(folder["main"])
    by_path = [{file["path"]: file for file in side["files"]} for side in sides]
    files = []
    for path in sorted(by_path[1].keys() | by_path[2].keys()):
        old, mine, other = (side.get(path) for side in by_path)
        merged = None
        if old and mine and other and old != mine != other != old:
            merged = await _merge_file(blobs, old, mine, other)
        if file := merged or pick(path, old, mine, other):
            files.append(file)
    if conflicts or text is None:
        raise MergeConflict(conflicts)
    return Content(text, with_files(folder, files))


async def _merge_file(blobs: Blobs, old: SkillFile, mine: SkillFile, other: SkillFile) -> SkillFile | None:
    if max(file["size"] for file in (old, mine, other)) > MAX_TEXT_BYTES:
        return None
    contents = [await blobs.read(file["sha256"]) for file in (old, mine, other)]
    if any(b"\0" in data or as_text(data) is None for data in contents):
        return None
    # Latin-1 gives every byte back as it came, whatever the file's real encoding.
    text = await asyncio.to_thread(merge_text, *(data.decode("latin-1") for data in contents))
    if text is None:
        return None
    executable = other["executable"] if mine["executable"] == old["executable"] else mine["executable"]
    return SkillFile(
        path=old["path"],
        size=len(text),
        sha256=await blobs.put(text.encode("latin-1")),
        executable=executable,
    )
