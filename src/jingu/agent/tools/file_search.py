"""Finds files by name, and lines in them: in text of any encoding, PDFs, Word files and workbooks."""

from __future__ import annotations

import asyncio
import itertools
import time
import unicodedata
from collections.abc import Iterator
from pathlib import Path

from jingu.agent.tools.base import Arguments, ToolScope
from jingu.agent.tools.documents import Documents
from jingu.agent.tools.paths import AllowedPaths
from jingu.platform.errors import Forbidden, Invalid, NotFound
from jingu.platform.media import CUT, is_document
from jingu.platform.settings import MIB
from jingu.platform.values import printable
from jingu.skills.sources.folders import as_text

_MOST_FILES = 20_000
_MOST_HITS, _HITS_IN_A_FILE = 100, 20
_SECONDS = 30
_TEXT_BYTES = 20 * MIB
_DOCUMENT_CHARS = 1_000_000
_AROUND = 120


class FileSearch:
    def __init__(self, paths: AllowedPaths, documents: Documents) -> None:
        self._paths, self._documents = paths, documents

    async def search(self, arguments: Arguments, scope: ToolScope) -> str:
        """Returns the matching names and lines, and says what was not searched."""
        if not (query := _folded(arguments["query"].strip())):
            raise Invalid("Give the text to look for.")
        files = await asyncio.to_thread(self._files, arguments.get("path") or ".", scope)
        hits: list[str] = []
        skipped: list[str] = []
        notes, ends = [], time.monotonic() + _SECONDS
        for number, path in enumerate(files):
            if len(hits) >= _MOST_HITS or number >= _MOST_FILES or time.monotonic() > ends:
                notes.append(f"[Stopped after {number:,} files. Narrow `path` or `query` for the rest.]")
                break
            try:
                text = await self._text(path)
            except (Invalid, OSError):
                text = CUT
            found = await asyncio.to_thread(list, _lines(text.removesuffix(CUT), query))
            if query in _folded(path.name):
                found.insert(0, " (the name matches)")
            if (found or text.endswith(CUT)) and (shown := self._shown(path, scope)):
                hits += [shown + line for line in found]
                skipped += [shown] if text.endswith(CUT) else []
        if skipped:
            notes.append(f"[Unreadable, or too long to search whole: {', '.join(skipped[:20])}]")
        return printable("\n".join([*notes, *(hits or ["Nothing matches."])]))

    def _files(self, text: str, scope: ToolScope) -> list[Path]:
        target = self._paths.find(text, scope)
        if target.path.is_file():
            return [target.path]
        if not target.path.is_dir():
            raise NotFound(f"There is no file or folder {target}.")
        tops = [target]
        if scope.private and target.path == self._paths.own_root(scope):
            tops.append(self._paths.find(str(self._paths.workspace), scope))
        paths = (path for top in tops for path in self._paths.walk(top, scope))
        return list(itertools.islice(paths, _MOST_FILES + 1))

    async def _text(self, path: Path) -> str:
        text = await asyncio.to_thread(_plain_text, path)
        return await self._documents.text(path, _DOCUMENT_CHARS) if text is None else text

    def _shown(self, path: Path, scope: ToolScope) -> str:
        """Returns the path for the model, or '' if it is one that no tool may touch."""
        try:
            return self._paths.shown(self._paths.find(str(path), scope).path, scope)
        except Forbidden:
            return ""


def _plain_text(path: Path) -> str | None:
    """Returns a text file's text, '' for a binary file, and None for a document."""
    with path.open("rb") as file:
        head = file.read(8192)
        if is_document(path.name, head):
            return None
        if as_text(head) is None:
            return ""
        return (as_text(head + file.read(_TEXT_BYTES)) or "") + (CUT if file.read(1) else "")


def _lines(text: str, query: str) -> Iterator[str]:
    """Yields the matching lines, each after its place: a line's number, or a document's page or sheet."""
    section, matches = "", 0
    for number, line in enumerate(text.split("\n") if query in _folded(text) else (), 1):
        if line.startswith(("[Page ", "[Sheet ")):
            section = f" {line}"
        if (at := _folded(line).find(query)) >= 0 and (matches := matches + 1) <= _HITS_IN_A_FILE:
            yield f"{section or f':{number}'}: {line[max(0, at - _AROUND) : at + len(query) + _AROUND].strip()}"
    if matches > _HITS_IN_A_FILE:
        yield f": [{matches - _HITS_IN_A_FILE:,} more lines match.]"


def _folded(text: str) -> str:
    return unicodedata.normalize("NFKC", text).casefold()
