"""A version's folder: the files beside its text, its runtime and its dependencies."""

from __future__ import annotations

import re
from collections.abc import Iterable
from pathlib import Path

from jingu.platform.store.blobs import Blobs
from jingu.platform.text import decode
from jingu.skills.records import Folder, Kind, Runtime, SkillFile

DEFAULT_MAIN: dict[Kind, str] = {"code": "skill.py", "playbook": "SKILL.md", "prompt": "prompt.md"}
MAX_TEXT_BYTES = 1 << 20
"""Larger files are data: they are not searched or shown line by line."""
_UTF16 = (b"\xff\xfe", b"\xfe\xff")


def empty_folder(kind: Kind = "code") -> Folder:
    """Returns the folder of a skill that is only its text."""
    return Folder(main=DEFAULT_MAIN[kind], files=[], runtime="plain", declared=[], requirements=[], lock=[])


def with_files(folder: Folder, files: Iterable[SkillFile]) -> Folder:
    """Returns the folder with exactly these files, sorted by path."""
    return {**folder, "files": sorted(files, key=lambda file: file["path"])}


async def keep_files(blobs: Blobs, folder: Folder) -> None:
    """Keeps the folder's content for good. Call it before storing a version or change that has the folder."""
    await blobs.keep(file["sha256"] for file in folder["files"])


async def read_sources(blobs: Blobs, folder: Folder) -> dict[str, str]:
    """Returns the folder's text files by path, with their own line endings.

    The main file is left out, and so are data files over `MAX_TEXT_BYTES`.
    """
    sources = {}
    for file in folder["files"]:
        if file["size"] > MAX_TEXT_BYTES and not is_python(file["path"]):
            continue
        if (text := as_text(await blobs.read(file["sha256"]))) is not None:
            sources[file["path"]] = text
    return sources


async def write_files(blobs: Blobs, folder: Folder, text: str, directory: Path) -> None:
    """Writes the folder, with `text` as its main file, into an empty directory."""
    for file in folder["files"]:
        path = directory / file["path"]
        path.parent.mkdir(parents=True, exist_ok=True)
        with path.open("wb") as target:
            async for part in blobs.stream(file["sha256"]):
                target.write(part)
        path.chmod(0o755 if file["executable"] else 0o644)
    (directory / folder["main"]).parent.mkdir(parents=True, exist_ok=True)
    (directory / folder["main"]).write_bytes(text.encode("utf-8", "replace"))


def named_entries(folder: Folder, paths: Iterable[str] = (), *, code_texts: Iterable[str] = ()) -> list[str]:
    """Returns the files and directories at the folder's top that `paths`, or strings in the code, start with."""
    quoted = (path for text in code_texts for path in re.findall(r"""(?=["']([^"'\n]{1,300})["'])""", text))
    starts = {path.removeprefix("./").partition("/")[0] for path in (*paths, *quoted)}
    return sorted(starts & {file["path"].partition("/")[0] for file in folder["files"]})


def as_text(data: bytes) -> str | None:
    """Decodes a text file. Returns None for a binary one."""
    if not data.startswith(_UTF16) and (b"\0" in data[:8192] or data.startswith(b"%PDF-")):
        return None
    return decode(data)


def is_python(path: str) -> bool:
    return path.lower().endswith(".py")


def playbook_runtime(files: Iterable[SkillFile]) -> Runtime:
    """Returns `full` for a playbook that has scripts to run."""
    return "full" if any(is_python(file["path"]) for file in files) else "plain"
