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

from jingu.agent.tools.base import Arguments, Risk, Tool, ToolScope, parameters
from jingu.agent.tools.paths import AllowedPath, AllowedPaths, folder_detail
from jingu.agent.tools.textfiles import read_piece, replace_once
from jingu.agent.tools.trash import Trash
from jingu.platform.errors import Invalid, NotFound, TooLarge
from jingu.platform.settings import MIB
from jingu.platform.values import printable

T = TypeVar("T")
EDIT_BYTES = 16 * MIB
LISTED = 200


class Files:
    def __init__(self, paths: AllowedPaths, trash: Trash) -> None:
        self._paths, self._trash = paths, trash
        self._changing = threading.Lock()

    def tools(self, scope: ToolScope) -> list[Tool]:
        read = Tool(
            "read_file",
            f"Read a file or list a folder (. is {scope.folder or 'the workspace'})",
            parameters("path", path="string", offset="integer", encoding="string"),
            _threaded(self._read),
            effect="read",
            rate=_threaded(self._rate_reading) if scope.shared else None,
            outside=True,
        )
        path = parameters("path", path="string")
        write = parameters("path", "text", path="string", text="string")
        edit = parameters("path", "old", "new", path="string", old="string", new="string", encoding="string")
        tools = [
            read,
            self._change_tool("write_file", "Write a file", write, self._write, "Overwrite"),
            self._change_tool("edit_file", "Replace text that occurs once", edit, self._edit, "Edit"),
            self._change_tool("delete_file", "Delete a file", path, self._delete, "Delete"),
        ]
        if self._trash.used:
            description = "Undo the last write, edit or delete of a file, from the trash"
            restore = self._change_tool("restore_file", description, path, self._restore, "Restore")
            tools.append(replace(restore, optional=True))
        return tools

    def _change_tool(
        self, name: str, description: str, schema: Arguments, run: Callable[..., str], verb: str
    ) -> Tool:
        rate = _threaded(partial(self._rate, verb))
        return Tool(name, description, schema, _threaded(run), "reversible", rate)

    def _rate_reading(self, arguments: Arguments, scope: ToolScope) -> Risk:
        target = self._paths.find(arguments["path"], scope.folder)
        return Risk("irreversible", f"Read {target} in a group chat", folder_detail(scope))

    def _rate(self, verb: str, arguments: Arguments, scope: ToolScope) -> Risk:
        target = self._paths.find(arguments["path"], scope.folder, follow=verb != "Delete")
        return replace(self._rate_change(verb, target), detail=folder_detail(scope))

    def _rate_change(self, verb: str, target: AllowedPath) -> Risk:
        path = target.path
        if not os.path.lexists(path):
            if verb in ("Edit", "Delete"):
                raise NotFound(f"There is no file {target}.")
            # Other programs run what they find in hidden places, such as .git/hooks and .profile.
            risky = target.granted and target.hidden
            return Risk("irreversible" if risky else "reversible", f"Create {target}")
        if verb != "Delete":
            _require_file(target)
        if target.granted or path.is_symlink():
            return Risk("irreversible", f"{verb} {target}")
        if path.is_file() and not self._trash.fits(path):
            return Risk("irreversible", f"{verb} {target}, which is too large for the trash")
        return Risk("reversible", f"{verb} {target}")

    def _read(self, arguments: Arguments, scope: ToolScope) -> str:
        target = self._paths.find(arguments["path"], scope.folder)
        offset = int(arguments.get("offset") or 0)
        if target.path.is_dir():
            return self._list(target, max(0, offset))
        _require_file(target)
        return read_piece(target.path, offset, arguments.get("encoding"))

    def _list(self, target: AllowedPath, offset: int) -> str:
        with os.scandir(target.path) as entries:
            first = heapq.nsmallest(offset + LISTED + 1, entries, key=lambda e: (e.name.casefold(), e.name))
        lines = [_entry(entry) for entry in first[offset : offset + LISTED]] or ["[No files.]"]
        if len(first) > offset + LISTED:
            lines.insert(0, f"[There are more. Read on with offset={offset + LISTED}.]")
        if target.path == self._paths.workspace:
            lines += [f"[Also granted: {folder}]" for folder in self._paths.granted]
        return printable("\n".join(lines))

    def _write(self, arguments: Arguments, scope: ToolScope) -> str:
        target = self._paths.find(arguments["path"], scope.folder)
        data = arguments["text"].encode("utf-8", "replace")
        with self._changing:
            if target.path.exists():
                _require_file(target)
            if not _has_content(target.path, data):
                self._replace(target.path, lambda draft: draft.write_bytes(data), scope)
        return f"Wrote {len(data):,} bytes to {target}."

    def _edit(self, arguments: Arguments, scope: ToolScope) -> str:
        target = self._paths.find(arguments["path"], scope.folder)
        with self._changing:
            _require_file(target)
            if target.path.stat().st_size > EDIT_BYTES:
                raise TooLarge(f"{target} is over {EDIT_BYTES // MIB} MiB, too large to edit.")
            before = target.path.read_bytes()
            # A call that runs again after a crash must not edit twice.
            earlier = self._trash.latest(target.path, scope.call_id) if scope.call_id else None
            if earlier is None or _has_content(earlier, before):
                data = replace_once(before, arguments["old"], arguments["new"], arguments.get("encoding"))
                self._replace(target.path, lambda draft: draft.write_bytes(data), scope)
        return f"Edited {target}."

    def _delete(self, arguments: Arguments, scope: ToolScope) -> str:
        target = self._paths.find(arguments["path"], scope.folder, follow=False)
        with self._changing:
            if target.path.is_dir() and not target.path.is_symlink():
                if target.path == target.root:
                    raise Invalid("The workspace and the granted folders cannot be deleted.")
                target.path.rmdir()
                return f"Deleted the empty folder {target}."
            kept = self._copy_to_trash(target.path, scope)
            target.path.unlink()
            self._trash.prune()
        return f"Deleted {target}." + (" restore_file can bring it back." if kept else "")

    def _restore(self, arguments: Arguments, scope: ToolScope) -> str:
        target = self._paths.find(arguments["path"], scope.folder)
        with self._changing:
            if (copy := self._trash.latest(target.path)) is None:
                raise NotFound(f"The trash has no copy of {target}.")
            self._replace(target.path, partial(shutil.copy2, copy), scope)
        return f"Restored {target}."

    def _copy_to_trash(self, path: Path, scope: ToolScope) -> bool:
        if kept := path.is_file() and not path.is_symlink() and self._trash.fits(path):
            self._trash.keep(path, scope.call_id)
        return kept

    def _replace(self, path: Path, fill: Callable[[Path], object], scope: ToolScope) -> None:
        """Replaces the file atomically, and copies the old one to the trash."""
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
            self._copy_to_trash(path, scope)
            draft.replace(path)
        finally:
            draft.unlink(missing_ok=True)
        self._trash.prune()


def _threaded(work: Callable[[Arguments, ToolScope], T]) -> Callable[[Arguments, ToolScope], Awaitable[T]]:
    async def run(arguments: Arguments, scope: ToolScope) -> T:
        try:
            return await asyncio.to_thread(work, arguments, scope)
        except (OSError, UnicodeError) as error:
            reason = getattr(error, "strerror", None) or error
            raise Invalid(printable(f"{arguments['path'][:300]}: {reason}.")) from error

    return run


def _require_file(target: AllowedPath) -> None:
    if not target.path.exists():
        raise NotFound(f"There is no file {target}.")
    if not target.path.is_file():
        raise Invalid(f"{target} is {'a folder' if target.path.is_dir() else 'not an ordinary file'}.")


def _has_content(path: Path, data: bytes) -> bool:
    return path.exists() and path.stat().st_size == len(data) and path.read_bytes() == data


def _entry(entry: os.DirEntry[str]) -> str:
    if entry.is_symlink():
        return f"{entry.name} (link)"
    return f"{entry.name}/" if entry.is_dir() else f"{entry.name} ({entry.stat().st_size:,} bytes)"
