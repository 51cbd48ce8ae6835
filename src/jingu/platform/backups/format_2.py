"""Converts format 1, where files belonged to a skill, to format 2, where each version has a folder.

The shapes are spelled out here, so that this step stays the same when the records change again.
"""

from __future__ import annotations

import itertools
from collections import defaultdict
from collections.abc import Iterator
from typing import Any

from jingu.platform.backups.archive import Archive, Documents
from jingu.platform.store.blobs import BLOBS, CHUNKS

Document = dict[str, Any]

_OLD_FILES, _OLD_CHUNKS = "skill_files", "skill_file_chunks"
_WITH_FOLDER = ("versions", "changes")


def to_format_2(backup: Archive) -> Iterator[Documents]:
    """Gives every version and change of a skill the files that the skill had, and stores those by content."""
    files = list(backup.documents(_OLD_FILES))
    by_skill: dict[str, list[Document]] = defaultdict(list)
    for file in files:
        by_skill[file["skill"]].append(file)
    folders = {
        skill["id"]: _folder(skill["kind"], by_skill[skill["id"]]) for skill in backup.documents("skills")
    }

    for collection, documents in backup.batches(without=(_OLD_FILES, _OLD_CHUNKS)):
        for document in documents:
            if collection.name in _WITH_FOLDER:
                document["folder"] = folders[document["skill"]]
            elif collection.name == "skills":
                # A server that was stopped in mid-transition left whole records here, still to be written.
                for write in document["pending"]:
                    if write["collection"] in _WITH_FOLDER and "id" in write["values"]:
                        write["values"]["folder"] = folders[document["id"]]
        yield collection, documents
    yield from _blobs(backup, files)


def _folder(kind: str, files: list[Document]) -> Document:
    paths = [file["path"].lower() for file in files]
    has_scripts = kind == "playbook" and any(path.endswith(".py") for path in paths)
    return {
        "main": "SKILL.md" if kind == "playbook" else _free_name(paths),
        "files": [
            {key: file[key] for key in ("path", "size", "sha256", "executable")}
            for file in sorted(files, key=lambda file: file["path"])
        ],
        "runtime": "full" if has_scripts else "plain",
        "declared": [],
        "requirements": [],
        "lock": [],
    }


def _free_name(paths: list[str]) -> str:
    """Returns a name for the source that none of the skill's files has."""
    taken = {path.partition("/")[0] for path in paths}
    names = itertools.chain(["skill.py"], (f"skill_{number}.py" for number in itertools.count(2)))
    return next(name for name in names if name not in taken)


def _blobs(backup: Archive, files: list[Document]) -> Iterator[Documents]:
    """Yields one copy of each content. Chunks that an interrupted upload left behind are dropped."""
    copies, used = {file["sha256"]: file for file in files}, backup.manifest["at"]
    for chunk in backup.documents(_OLD_CHUNKS):
        sha256, offset = chunk["sha256"], chunk["id"].rpartition(":")[2]
        if sha256 in copies and copies[sha256]["id"] == chunk["file"]:
            yield (
                CHUNKS,
                [{"id": f"{sha256}:{offset}", "blob": sha256, "at": used, "base64": chunk["base64"]}],
            )
    yield (
        BLOBS,
        [{"id": sha256, "size": file["size"], "used": used, "kept": True} for sha256, file in copies.items()],
    )
