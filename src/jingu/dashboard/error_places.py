"""Finds the line of code that an error names."""

from __future__ import annotations

from typing import NamedTuple

from jingu.dashboard.listing import Line, excerpt
from jingu.platform.store.blobs import Blobs
from jingu.skills.library import Library
from jingu.skills.records import Folder, Run
from jingu.skills.sources.folders import MAX_TEXT_BYTES, as_text, is_python


class Place(NamedTuple):
    path: str
    line: int
    lines: list[Line]
    """That line, with its neighbours."""


def place_in(path: str, text: str | None, line: int | None) -> Place | None:
    lines = excerpt(text, line, is_python(path)) if text and line else []
    return Place(path, line, lines) if line and lines else None


async def place_in_version(
    blobs: Blobs, text: str, folder: Folder, path: str, line: int | None
) -> Place | None:
    """An empty `path` means the main file, whose text is `text`."""
    if path in ("", folder["main"]):
        return place_in(folder["main"], text, line)
    for file in folder["files"]:
        if file["path"] == path and file["size"] <= MAX_TEXT_BYTES:
            return place_in(path, as_text(await blobs.read(file["sha256"])), line)
    return None


async def place_of_run(library: Library, blobs: Blobs, run: Run | None) -> Place | None:
    if not run or not (error := run.get("error")) or not error.get("line"):
        return None
    version = await library.ledger.version(await library.ledger.get(run["skill"]), run["version"])
    return await place_in_version(
        blobs, version["text"], version["folder"], error.get("file", ""), error["line"]
    )
