"""Saves uploads, downloads and the files that code writes where the tools reach them, and prunes them."""

from __future__ import annotations

import asyncio
import itertools
import os
import re
import shutil
import unicodedata
from contextlib import suppress
from pathlib import Path

from jingu.agent.tools.base import ToolScope
from jingu.agent.tools.paths import AllowedPaths
from jingu.agent.tools.settings import ToolSettings
from jingu.platform.base import Platform
from jingu.platform.clock import DAY
from jingu.platform.errors import Invalid
from jingu.platform.settings import MIB

UPLOADS, DOWNLOADS, OUTPUTS = "uploads", "downloads", "outputs"
_STEM_BYTES, _SUFFIX_BYTES = 150, 16


def safe_name(name: str) -> str:
    """Returns a name that is one visible path component, with no character that a shell or Windows minds."""
    name = unicodedata.normalize("NFC", re.split(r"[/\\]", name)[-1])
    name = "".join(c if c.isprintable() and c not in '<>:"|?*$`' else "_" for c in name)
    stem, suffix = os.path.splitext(name.lstrip(". -~").rstrip(". ") or "file")
    return _cut(stem, _STEM_BYTES) + _cut(suffix, _SUFFIX_BYTES)


class SavedFiles:
    def __init__(self, platform: Platform) -> None:
        self._clock, self._settings = platform.clock, platform.env.load(ToolSettings)
        self.paths = AllowedPaths(platform.home, self._settings.folders)

    async def save(
        self, scope: ToolScope, folder: str, name: str, data: bytes, *, replace: bool = False
    ) -> str:
        """Saves a file in one of the conversation's folders, and returns its path as the tools take it.

        Unless `replace` is set, a name that other content has gets a number: `report-2.xlsx`.
        """
        wanted = self.paths.own_root(scope) / folder / safe_name(name)
        try:
            path = await asyncio.to_thread(self._write, wanted, data, scope, replace)
        except OSError as error:
            raise Invalid(f"{wanted.name} could not be saved: {error.strerror}.") from error
        return self.paths.shown(path, scope)

    def _write(self, wanted: Path, data: bytes, scope: ToolScope, replace: bool) -> Path:
        # This refuses a folder that is a link to somewhere out of bounds.
        self.paths.find(str(wanted.parent), scope).path.mkdir(parents=True, exist_ok=True)
        if replace:
            wanted.unlink(missing_ok=True)
        path, numbers = wanted, itertools.count(2)
        while True:
            try:
                file = path.open("xb")
            except FileExistsError:
                if not path.is_symlink() and has_content(path, data):
                    path.touch()
                    return path
                path = wanted.with_stem(f"{wanted.stem}-{next(numbers)}")
                continue
            try:
                with file:
                    file.write(data)
            except OSError:
                path.unlink()
                raise
            return path

    async def delete_private(self, conversation: str) -> None:
        """Deletes the folder that a conversation had while it was private."""
        await asyncio.to_thread(shutil.rmtree, self.paths.private_root(conversation), ignore_errors=True)

    async def prune(self) -> None:
        """Deletes the saved files that are past their age, then the oldest of those past the size cap."""
        await asyncio.to_thread(self._prune)

    def _prune(self) -> None:
        tops = [root / name for root in self.paths.own_roots() for name in (UPLOADS, DOWNLOADS, OUTPUTS)]
        files = []
        for top in (top for top in tops if not top.is_symlink()):
            for folder, _, names in os.walk(top):
                for path in (Path(folder, name) for name in names):
                    with suppress(OSError):
                        found = path.lstat()
                        # A file that was moved or copied here may bear an old modification time.
                        files.append((max(found.st_mtime, found.st_ctime), found.st_size, path, top))
        now, room = self._clock.now(), self._settings.keep_mb * MIB
        for changed, size, path, top in sorted(files, reverse=True):
            room -= size
            if now - changed > (DAY if room < 0 else self._settings.keep_days * DAY):
                with suppress(OSError):
                    path.unlink()
                    for emptied in itertools.takewhile(top.__ne__, path.parents):
                        emptied.rmdir()


def has_content(path: Path, data: bytes) -> bool:
    return path.is_file() and path.stat().st_size == len(data) and path.read_bytes() == data


def _cut(text: str, most_bytes: int) -> str:
    return text.encode()[:most_bytes].decode(errors="ignore")
