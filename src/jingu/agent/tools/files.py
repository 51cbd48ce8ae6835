"""The file tools: read, write, edit, delete and restore."""

from __future__ import annotations

import asyncio
import heapq
import os
import shutil
import threading
from collections.abc import Awaitable, Callable
from dataclasses import replace
from functools import partial
from pathlib import Path
from typing import TypeVar

from jingu.agent.tools.base import Arguments, Rating, Scene, Tool, parameters
from jingu.agent.tools.places import Place, Places, where
from jingu.agent.tools.textfiles import read_piece, replace_once
from jingu.agent.tools.trash import Trash
from jingu.platform.errors import Invalid, NotFound, TooLarge
from jingu.platform.settings import MIB
from jingu.platform.values import printable

T = TypeVar("T")
EDIT_BYTES = 16 * MIB
LISTED = 200


class Files:
    def __init__(self, places: Places, trash: Trash) -> None:
        self._places, self._trash = places, trash
        self._changing = threading.Lock()

    def tools(self, scene: Scene) -> list[Tool]:
        change = partial(Tool, effect="reversible")
        tools = [
            Tool(
                "read_file",
                f"Read a file or list a folder (. is {scene.folder or 'the workspace'})",
                parameters("path", path="string", offset="integer", encoding="string"),
                _threaded(self._read),
                effect="read",
                rate=_threaded(self._rate_reading) if scene.shared else None,
                outside=True,
            ),
            change(
                "write_file",
                "Write a file",
                parameters("path", "text", path="string", text="string"),
                _threaded(self._write),
                rate=_threaded(partial(self._rate, "Overwrite")),
            ),
            change(
                "edit_file",
                "Replace text that occurs once",
                parameters(
                    "path", "old", "new", path="string", old="string", new="string", encoding="string"
                ),
                _threaded(self._edit),
                rate=_threaded(partial(self._rate, "Edit")),
            ),
            change(
                "delete_file",
                "Delete a file",
                parameters("path", path="string"),
                _threaded(self._delete),
                rate=_threaded(partial(self._rate, "Delete")),
            ),
        ]
        restore = change(
            "restore_file",
            "Undo the last write, edit or delete of a file, from the trash",
            parameters("path", path="string"),
            _threaded(self._restore),
            rate=_threaded(partial(self._rate, "Restore")),
            optional=True,
        )
        return [*tools, restore] if self._trash.used else tools

    def _rate_reading(self, arguments: Arguments, scene: Scene) -> Rating:
        place = self._places.find(arguments["path"], scene.folder)
        return Rating("irreversible", f"Read {place} in a group chat", where(scene))

    def _rate(self, verb: str, arguments: Arguments, scene: Scene) -> Rating:
        place = self._places.find(arguments["path"], scene.folder, follow=verb != "Delete")
        return replace(self._rate_change(verb, place), detail=where(scene))

    def _rate_change(self, verb: str, place: Place) -> Rating:
        path = place.path
        if not os.path.lexists(path):
            if verb in ("Edit", "Delete"):
                raise NotFound(f"There is no file {place}.")
            # Other programs run what they find in hidden places, such as .git/hooks and .profile.
            return Rating(
                "irreversible" if place.granted and place.hidden else "reversible", f"Create {place}"
            )
        if verb != "Delete":
            _require_file(place)
        if place.granted or path.is_symlink():
            return Rating("irreversible", f"{verb} {place}")
        if path.is_file() and not self._trash.fits(path):
            return Rating("irreversible", f"{verb} {place}, which is too large for the trash")
        return Rating("reversible", f"{verb} {place}")

    def _read(self, arguments: Arguments, scene: Scene) -> str:
        place, offset = self._places.find(arguments["path"], scene.folder), int(arguments.get("offset") or 0)
        if place.path.is_dir():
            return self._list(place, max(0, offset))
        _require_file(place)
        return read_piece(place.path, offset, arguments.get("encoding"))

    def _list(self, place: Place, offset: int) -> str:
        with os.scandir(place.path) as entries:
            first = heapq.nsmallest(offset + LISTED + 1, entries, key=lambda e: (e.name.casefold(), e.name))
        lines = [_entry(entry) for entry in first[offset : offset + LISTED]] or ["[No files.]"]
        if len(first) > offset + LISTED:
            lines.insert(0, f"[There are more. Read on with offset={offset + LISTED}.]")
        if place.path == self._places.workspace:
            lines += [f"[Also granted: {folder}]" for folder in self._places.granted]
        return printable("\n".join(lines))

    def _write(self, arguments: Arguments, scene: Scene) -> str:
        place, data = (
            self._places.find(arguments["path"], scene.folder),
            arguments["text"].encode("utf-8", "replace"),
        )
        with self._changing:
            if place.path.exists():
                _require_file(place)
            if not _holds(place.path, data):
                self._replace(place.path, lambda draft: draft.write_bytes(data), scene)
        return f"Wrote {len(data):,} bytes to {place}."

    def _edit(self, arguments: Arguments, scene: Scene) -> str:
        place = self._places.find(arguments["path"], scene.folder)
        with self._changing:
            _require_file(place)
            if place.path.stat().st_size > EDIT_BYTES:
                raise TooLarge(f"{place} is over {EDIT_BYTES // MIB} MiB, too large to edit.")
            before = place.path.read_bytes()
            # A call that runs again after a crash must not edit twice.
            earlier = self._trash.latest(place.path, scene.call_id) if scene.call_id else None
            if earlier is None or _holds(earlier, before):
                data = replace_once(before, arguments["old"], arguments["new"], arguments.get("encoding"))
                self._replace(place.path, lambda draft: draft.write_bytes(data), scene)
        return f"Edited {place}."

    def _delete(self, arguments: Arguments, scene: Scene) -> str:
        place = self._places.find(arguments["path"], scene.folder, follow=False)
        with self._changing:
            if place.path.is_dir() and not place.path.is_symlink():
                if place.path == place.root:
                    raise Invalid("The workspace and the granted folders cannot be deleted.")
                place.path.rmdir()
                return f"Deleted the empty folder {place}."
            kept = self._keep(place.path, scene)
            place.path.unlink()
            self._trash.prune()
        return f"Deleted {place}." + (" restore_file can bring it back." if kept else "")

    def _restore(self, arguments: Arguments, scene: Scene) -> str:
        place = self._places.find(arguments["path"], scene.folder)
        with self._changing:
            if (copy := self._trash.latest(place.path)) is None:
                raise NotFound(f"The trash has no copy of {place}.")
            self._replace(place.path, partial(shutil.copy2, copy), scene)
        return f"Restored {place}."

    def _keep(self, path: Path, scene: Scene) -> bool:
        if kept := path.is_file() and not path.is_symlink() and self._trash.fits(path):
            self._trash.keep(path, scene.call_id)
        return kept

    def _replace(self, path: Path, fill: Callable[[Path], object], scene: Scene) -> None:
        """The file is the old one or the new one, whenever the power goes."""
        if path.exists() and not os.access(path, os.W_OK):
            raise Invalid(f"{path.name} is read-only.")
        path.parent.mkdir(parents=True, exist_ok=True)
        draft = path.with_name(f".jingu-{os.urandom(6).hex()}")
        try:
            draft.touch(exist_ok=False)
            if path.exists():
                shutil.copymode(path, draft)
            fill(draft)
            with draft.open("rb") as file:
                os.fsync(file.fileno())
            self._keep(path, scene)
            draft.replace(path)
        finally:
            draft.unlink(missing_ok=True)
        self._trash.prune()


def _threaded(work: Callable[[Arguments, Scene], T]) -> Callable[[Arguments, Scene], Awaitable[T]]:
    async def run(arguments: Arguments, scene: Scene) -> T:
        try:
            return await asyncio.to_thread(work, arguments, scene)
        except (OSError, UnicodeError) as error:
            reason = getattr(error, "strerror", None) or error
            raise Invalid(printable(f"{arguments['path'][:300]}: {reason}.")) from error

    return run


def _require_file(place: Place) -> None:
    if not place.path.exists():
        raise NotFound(f"There is no file {place}.")
    if not place.path.is_file():
        raise Invalid(f"{place} is {'a folder' if place.path.is_dir() else 'not an ordinary file'}.")


def _holds(path: Path, data: bytes) -> bool:
    return path.exists() and path.stat().st_size == len(data) and path.read_bytes() == data


def _entry(entry: os.DirEntry[str]) -> str:
    if entry.is_symlink():
        return f"{entry.name} (link)"
    return f"{entry.name}/" if entry.is_dir() else f"{entry.name} ({entry.stat().st_size:,} bytes)"
