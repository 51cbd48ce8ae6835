"""Keeps stored documents as Markdown files that the owner can read and edit.

The store is the truth, but a file that the owner has changed is never overwritten or deleted before
its text has been taken in. If the document changed too, the file becomes a document of its own.
"""

from __future__ import annotations

import asyncio
import hashlib
import json
import logging
import os
import re
from collections.abc import Mapping
from itertools import count
from pathlib import Path
from typing import NamedTuple, Protocol

from jingu.platform.errors import Invalid
from jingu.platform.text import decode_file
from jingu.platform.values import printable

log = logging.getLogger(__name__)

MAX_FILE_BYTES = 1 << 20
_STATE = ".mirror.json"
_UNSAFE = re.compile(r'[\x00-\x1f\x7f<>:"/\\|?*\ud800-\udfff]+')


class MarkdownFile(NamedTuple):
    """A file's place and text."""

    folder: str
    name: str
    """Without `.md`."""
    text: str


class Documents(Protocol):
    async def versions(self) -> Mapping[str, str]:
        """Returns each document's id, with a value that changes whenever the document does."""

    async def render(self, id_: str) -> MarkdownFile | None: ...

    async def take(self, id_: str | None, markdown: MarkdownFile) -> tuple[str, str] | None:
        """Stores the owner's file as that document, or as a new one. Returns its id and version.

        It may return None or raise `Invalid`, and the file is then left alone.
        """


class _Link(NamedTuple):
    """A document's file, as they were when they last agreed."""

    id: str
    version: str
    digest: str


class Mirror:
    def __init__(self, root: Path, documents: Documents) -> None:
        self._root, self._documents = root, documents
        self._links: dict[str, _Link] | None = None
        self._digests: dict[str, tuple[tuple[int, int], str]] = {}
        self._refused: dict[str, str] = {}
        self._lock = asyncio.Lock()

    async def sync(self) -> None:
        """Imports the owner's edits, and exports the store's. A disk error is logged, not raised."""
        async with self._lock:
            try:
                if self._links is None:
                    self._links = await asyncio.to_thread(self._load)
                links, before = self._links, dict(self._links)
                try:
                    await self._reconcile(links)
                finally:
                    if links != before:
                        await asyncio.to_thread(self._write, _STATE, json.dumps(links).encode())
            except OSError as error:
                log.warning("Cannot keep the files in %s up to date: %s", self._root, error)

    async def _reconcile(self, links: dict[str, _Link]) -> None:
        files, versions = await asyncio.to_thread(self._scan), dict(await self._documents.versions())
        missing = {link.digest: path for path, link in links.items() if path not in files}
        for path, digest in files.items():
            if path not in links and digest in missing:
                links[path] = links.pop(missing.pop(digest))
            link = links.get(path)
            if (link and link.digest == digest) or self._refused.get(path) == digest:
                continue
            unchanged = link.id if link and versions.get(link.id) == link.version else None
            if taken := await self._import(path, digest, unchanged, links, versions):
                links[path], versions[taken.id] = taken, taken.version
        paths = {link.id: path for path, link in links.items()}
        for id_ in {**paths, **versions}:
            old = paths.get(id_, "")
            if not (old in files and links[old].version == versions.get(id_)):
                await self._export(id_, versions.get(id_), old, links)

    async def _import(
        self, path: str, digest: str, id_: str | None, links: dict[str, _Link], versions: Mapping[str, str]
    ) -> _Link | None:
        file = self._root / path
        data = await asyncio.to_thread(file.read_bytes)
        if id_ is None:
            # After a crash or a lost record, a file may be a document's own, with nothing to say so.
            for other in versions.keys() - {link.id for link in links.values()}:
                if (markdown := await self._documents.render(other)) and _bytes(markdown) == data:
                    return _Link(other, versions[other], _digest(data))
        folder = printable(path.rpartition("/")[0])
        try:
            text = decode_file(data, "It", remedy="Save it as UTF-8.").replace("\r\n", "\n")
            taken = await self._documents.take(id_, MarkdownFile(folder, printable(file.stem), text))
        except Invalid as error:
            log.warning("%s is left as it is: %s", file, error)
            taken = None
        if taken is None:
            self._refused[path] = digest
        return _Link(*taken, _digest(data)) if taken else None

    async def _export(self, id_: str, version: str | None, old: str, links: dict[str, _Link]) -> None:
        markdown = await self._documents.render(id_) if version else None
        data = _bytes(markdown) if markdown else b""

        def replace() -> str:
            file = self._root / old
            ours = bool(old) and (not file.exists() or _digest(file.read_bytes()) == links[old].digest)
            if markdown is None:
                if ours:
                    file.unlink(missing_ok=True)
                return ""
            path = old if ours else self._free_path(markdown, links)
            self._write(path, data)
            return path

        path = await asyncio.to_thread(replace)
        links.pop(old, None)
        if path and version:
            links[path] = _Link(id_, version, _digest(data))

    def _free_path(self, markdown: MarkdownFile, links: Mapping[str, _Link]) -> str:
        stem = "/".join(filter(None, [_safe_name(markdown.folder), _safe_name(markdown.name) or "untitled"]))
        paths = (f"{stem}{f' {number}' if number > 1 else ''}.md" for number in count(1))
        return next(path for path in paths if path not in links and not os.path.lexists(self._root / path))

    def _scan(self) -> dict[str, str]:
        """Returns each Markdown file's digest. Only files whose time or size has changed are read."""
        found = {}
        for folder, folders, names in os.walk(self._root):
            folders[:] = [name for name in folders if not name.startswith(".")]
            for name in names:
                file = Path(folder, name)
                if name.startswith(".") or file.suffix.lower() != ".md" or file.is_symlink():
                    continue
                path = file.relative_to(self._root).as_posix()
                try:
                    status = file.stat()
                    mark, known = (status.st_mtime_ns, status.st_size), self._digests.get(path)
                    if known and known[0] == mark:
                        found[path] = known
                    elif file.is_file() and status.st_size <= MAX_FILE_BYTES:
                        found[path] = mark, _digest(file.read_bytes())
                except OSError as error:
                    log.debug("Cannot read %s: %s", file, error)
        self._digests = found
        return {path: digest for path, (_, digest) in found.items()}

    def _load(self) -> dict[str, _Link]:
        try:
            return {
                path: _Link(*link) for path, link in json.loads((self._root / _STATE).read_bytes()).items()
            }
        except (FileNotFoundError, ValueError, TypeError, AttributeError):
            return {}

    def _write(self, path: str, data: bytes) -> None:
        file = self._root / path
        self._root.mkdir(mode=0o700, parents=True, exist_ok=True)
        file.parent.mkdir(parents=True, exist_ok=True)
        draft = file.with_name(".writing")
        draft.write_bytes(data)
        draft.replace(file)
        self._digests.pop(path, None)


def _bytes(markdown: MarkdownFile) -> bytes:
    return printable(markdown.text).encode()


def _digest(data: bytes) -> str:
    return hashlib.blake2b(data, digest_size=12).hexdigest()


def _safe_name(name: str) -> str:
    """Makes a name safe as one part of a path, on any file system."""
    return " ".join(_UNSAFE.sub(" ", name).split())[:60].strip(". ")
