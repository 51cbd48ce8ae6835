"""How two versions of a skill differ: file by file, and in what they need to run."""

from __future__ import annotations

from typing import NamedTuple

from jingu.dashboard import listing
from jingu.platform.store.blobs import Blobs
from jingu.skills.records import Folder, SkillFile
from jingu.skills.sources.folders import as_text, is_python

_COMPARED_FILES = 50
_COMPARED_BYTES = 256 << 10


class FileDiff(NamedTuple):
    path: str
    state: str
    """`added`, `removed` or `changed`."""
    diff: listing.Diff | None
    """None for a file that is binary or too large to show."""


async def compare_folders(
    blobs: Blobs, old_text: str, old: Folder, new_text: str, new: Folder
) -> list[FileDiff]:
    """Returns what differs, the main file first. If nothing does, it returns the main file."""
    before, after = ({file["path"]: file for file in folder["files"]} for folder in (old, new))
    diffs: list[FileDiff] = []
    for path in sorted(path for path in {*before, *after} if before.get(path) != after.get(path)):
        state = "added" if path not in before else "removed" if path not in after else "changed"
        diff = None
        if len(diffs) < _COMPARED_FILES:
            was, now = await _text(blobs, before.get(path)), await _text(blobs, after.get(path))
            if was is not None and now is not None:
                diff = listing.compare(was, now, python=is_python(path))
        diffs.append(FileDiff(path, state, diff))
    if _needs(old) != _needs(new):
        needs = listing.compare(_needs(old), _needs(new), python=False)
        diffs.append(FileDiff("Runtime and dependencies", "changed", needs))
    if old_text != new_text or not diffs:
        main = listing.compare(old_text, new_text, python=is_python(new["main"]))
        diffs.insert(0, FileDiff(new["main"], "changed", main))
    return diffs


async def _text(blobs: Blobs, file: SkillFile | None) -> str | None:
    if file is None:
        return ""
    return as_text(await blobs.read(file["sha256"])) if file["size"] <= _COMPARED_BYTES else None


def _needs(folder: Folder) -> str:
    return "\n".join([f"runtime: {folder['runtime']}", *folder["lock"]])
