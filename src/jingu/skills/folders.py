"""A version's folder: the files beside its text, its runtime and its dependencies."""

from __future__ import annotations

from collections.abc import Iterable, Mapping

from jingu.platform.blobs import Blobs
from jingu.skills.records import Folder, Kind, SkillFile

DEFAULT_MAIN: dict[Kind, str] = {"code": "skill.py", "playbook": "SKILL.md"}


def empty_folder(kind: Kind = "code") -> Folder:
    """Returns the folder of a skill that is only its text."""
    return Folder(main=DEFAULT_MAIN[kind], files=[], runtime="plain", declared=[], requirements=[], lock=[])


def with_files(folder: Folder, files: Iterable[SkillFile]) -> Folder:
    """Returns the folder with exactly these files, sorted by path."""
    return {**folder, "files": sorted(files, key=lambda file: file["path"])}


async def with_edits(blobs: Blobs, folder: Folder, edits: Mapping[str, bytes | None]) -> Folder:
    """Returns the folder with files replaced, added or (for None) removed.

    New content may be pruned until `keep_files` is called for the folder.
    """
    files = {file["path"]: file for file in folder["files"]}
    for path, data in edits.items():
        old = files.pop(path, None)
        if data is not None:
            executable = bool(old and old["executable"])
            files[path] = SkillFile(
                path=path, size=len(data), sha256=await blobs.put(data), executable=executable
            )
    return with_files(folder, files.values())


async def keep_files(blobs: Blobs, folder: Folder) -> None:
    """Keeps the folder's content for good. Call it before storing a version or change that has the folder."""
    await blobs.keep(file["sha256"] for file in folder["files"])
