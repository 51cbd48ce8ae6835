"""The file tools: read, search, write, edit, move, delete and restore."""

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
from jingu.agent.tools.documents import Documents
from jingu.agent.tools.file_search import FileSearch
from jingu.agent.tools.instructions import holds_instructions
from jingu.agent.tools.paths import AllowedPath, AllowedPaths, folder_detail
from jingu.agent.tools.saved_files import has_content
from jingu.agent.tools.textfiles import read_piece, replace_once
from jingu.agent.tools.trash import Trash
from jingu.platform.errors import Invalid, NotFound, TooLarge
from jingu.platform.language import mark, tr
from jingu.platform.media import is_document
from jingu.platform.settings import MIB
from jingu.platform.values import dumps, printable

T = TypeVar("T")
EDIT_BYTES = 16 * MIB
LISTED = 200

_CHANGES = {
    "Overwrite": mark("Overwrite {path}"),
    "Edit": mark("Edit {path}"),
    "Delete": mark("Delete {path}"),
    "Restore": mark("Restore {path}"),
}


class Files:
    def __init__(self, paths: AllowedPaths, trash: Trash, documents: Documents) -> None:
        self._paths, self._trash, self._documents = paths, trash, documents
        self._search = FileSearch(paths, documents)
        self._changing = threading.Lock()

    def tools(self, scope: ToolScope) -> list[Tool]:
        rate_reading = _threaded(self._rate_reading)
        read = Tool(
            "read_file",
            f"Read a text, PDF, docx or xlsx file, or list a folder (. is {scope.folder or 'the workspace'}). "
            "start: page or sheet",
            parameters("path", path="string", offset="integer", start="string", encoding="string"),
            self._read,
            "read",
            rate_reading,
            outside=True,
        )
        search = Tool(
            "search_files",
            "Find literal text in file names and contents, ignoring case",
            parameters("query", query="string", path="string"),
            self._search.search,
            "read",
            rate_reading,
            outside=True,
        )
        move = Tool(
            "move_file",
            "Move or rename a file or folder",
            parameters("path", "to", path="string", to="string", overwrite="boolean"),
            _threaded(self._move),
            "reversible",
            _threaded(self._rate_move),
        )
        path = parameters("path", path="string")
        write = parameters("path", "text", path="string", text="string")
        edit = parameters("path", "old", "new", path="string", old="string", new="string", encoding="string")
        tools = [
            read,
            search,
            move,
            self._change_tool("write_file", "Create or overwrite a file", write, self._write, "Overwrite"),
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
        if not scope.shared:
            return Risk("read")
        target = self._paths.find(arguments.get("path") or ".", scope)
        return Risk("irreversible", tr("Read {path} in a group chat", path=target), folder_detail(scope))

    def _rate(self, verb: str, arguments: Arguments, scope: ToolScope) -> Risk:
        target = self._paths.find(arguments["path"], scope, follow=verb != "Delete")
        return self._with_limits(self._rate_change(verb, target), [target], scope)

    def _with_limits(self, risk: Risk, touched: list[AllowedPath], scope: ToolScope) -> Risk:
        """Adds what a grant may cover: ordinary files in just the folders that this call touches."""
        ordinary = not any(end.hidden or end.exposed or end.path.is_dir() for end in touched)
        folders = " to ".join(dict.fromkeys(dumps(str(end.path.parent)) for end in touched))
        return replace(
            risk,
            detail=folder_detail(scope),
            covers=f"in {folders}" if ordinary else "",
            owner_only=any(holds_instructions(end.path, self._paths, scope) for end in touched),
        )

    def _rate_change(self, verb: str, target: AllowedPath) -> Risk:
        path = target.path
        if not os.path.lexists(path):
            if verb in ("Edit", "Delete"):
                raise NotFound(f"There is no file {target}.")
            if target.exposed:
                summary = tr("Create {path}, which conversations that are not private can read", path=target)
                return Risk("irreversible", summary)
            # Other programs run what they find in hidden places, such as .git/hooks and .profile.
            risky = target.granted and target.hidden
            return Risk("irreversible" if risky else "reversible", tr("Create {path}", path=target))
        if verb != "Delete":
            _require_file(target)
        summary = tr(_CHANGES[verb], path=target)
        if target.granted or path.is_symlink():
            return Risk("irreversible", summary)
        if path.is_file() and not self._trash.fits(path):
            return Risk("irreversible", tr("{action}, which is too large for the trash", action=summary))
        return Risk("reversible", summary)

    def _rate_move(self, arguments: Arguments, scope: ToolScope) -> Risk:
        source, target = self._ends_of_move(arguments, scope)
        replaces = os.path.lexists(target.path) and not _same_entry(source, target)
        risky = source.granted or self._rate_change("Overwrite", target).effect == "irreversible"
        # A folder may bring hidden files along.
        risky = risky or (target.granted and source.path.is_dir())
        summary = tr("Move {path} to {to}", path=source, to=target) + tr(", replacing that file") * replaces
        return self._with_limits(
            Risk("irreversible" if risky else "reversible", summary), [source, target], scope
        )

    def _ends_of_move(self, arguments: Arguments, scope: ToolScope) -> tuple[AllowedPath, AllowedPath]:
        source = self._paths.find(arguments["path"], scope, follow=False)
        target = self._paths.find(arguments["to"], scope)
        if not os.path.lexists(source.path):
            raise NotFound(f"There is no file {source}.")
        if source.path == source.root or self._paths.holds_own_files(source.path):
            raise Invalid(
                "The workspace, the granted folders and those that hold Jingu's files cannot be moved."
            )
        if arguments["to"].endswith("/") or (target.path.is_dir() and not _same_entry(source, target)):
            target = self._paths.find(str(target.path / source.path.name), scope)
        if target.path.is_relative_to(source.path):
            raise Invalid(f"{source} cannot be moved to itself, or into itself.")
        if os.path.lexists(target.path) and not _same_entry(source, target):
            if not (arguments.get("overwrite") and source.path.is_file()):
                raise Invalid(f"{target} exists. Choose another name, or set `overwrite` to replace a file.")
            _require_file(target)
        return source, target

    def _move(self, arguments: Arguments, scope: ToolScope) -> str:
        with self._changing:
            source, target = self._ends_of_move(arguments, scope)
            target.path.parent.mkdir(parents=True, exist_ok=True)
            if target.path.exists() and not _same_entry(source, target):
                self._replace(target.path, partial(shutil.copyfile, source.path), scope)
                source.path.unlink()
            else:
                shutil.move(source.path, target.path)
        return f"Moved {source} to {target}."

    async def _read(self, arguments: Arguments, scope: ToolScope) -> str:
        read = await _threaded(self._read_plain)(arguments, scope)
        if isinstance(read, str):
            return read
        offset = int(arguments.get("offset") or 0)
        if offset < 0:
            raise Invalid("A document is read from its beginning, or from the page or sheet `start`.")
        return await self._documents.piece(read, offset, arguments.get("start", "").strip())

    def _read_plain(self, arguments: Arguments, scope: ToolScope) -> str | Path:
        """Returns a listing or a piece of text. For a document, which a child process reads, returns its path."""
        target = self._paths.find(arguments["path"], scope)
        offset = int(arguments.get("offset") or 0)
        if target.path.is_dir():
            return self._list(target, max(0, offset), scope)
        _require_file(target)
        with target.path.open("rb") as file:
            if is_document(target.path.name, file.read(1024)):
                return target.path
        return read_piece(target.path, offset, arguments.get("encoding"))

    def _list(self, target: AllowedPath, offset: int, scope: ToolScope) -> str:
        with os.scandir(target.path) as entries:
            first = heapq.nsmallest(offset + LISTED + 1, entries, key=lambda e: (e.name.casefold(), e.name))
        lines = [_entry(entry) for entry in first[offset : offset + LISTED]] or ["[No files.]"]
        if len(first) > offset + LISTED:
            lines.insert(0, f"[There are more. Read on with offset={offset + LISTED}.]")
        if target.path == self._paths.own_root(scope):
            lines += [f"[This folder is private. The workspace is {self._paths.workspace}]"] * scope.private
            lines += [f"[Also granted: {folder}]" for folder in self._paths.granted]
        return printable("\n".join(lines))

    def _write(self, arguments: Arguments, scope: ToolScope) -> str:
        target = self._paths.find(arguments["path"], scope)
        data = arguments["text"].encode("utf-8", "replace")
        with self._changing:
            if existed := target.path.exists():
                _require_file(target)
            if differs := not has_content(target.path, data):
                self._replace(target.path, lambda draft: draft.write_bytes(data), scope)
        replaced = " That replaced its old content." if existed and differs else ""
        return f"Wrote {len(data):,} bytes to {target}.{replaced}"

    def _edit(self, arguments: Arguments, scope: ToolScope) -> str:
        target = self._paths.find(arguments["path"], scope)
        with self._changing:
            _require_file(target)
            if target.path.stat().st_size > EDIT_BYTES:
                raise TooLarge(f"{target} is over {EDIT_BYTES // MIB} MiB, too large to edit.")
            before = target.path.read_bytes()
            # A call that runs again after a crash must not edit twice.
            earlier = self._trash.latest(target.path, scope.call_id) if scope.call_id else None
            if earlier is None or has_content(earlier, before):
                data = replace_once(before, arguments["old"], arguments["new"], arguments.get("encoding"))
                self._replace(target.path, lambda draft: draft.write_bytes(data), scope)
        return f"Edited {target}."

    def _delete(self, arguments: Arguments, scope: ToolScope) -> str:
        target = self._paths.find(arguments["path"], scope, follow=False)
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
        target = self._paths.find(arguments["path"], scope)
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
            raise Invalid(printable(f"{arguments.get('path', '.')[:300]}: {reason}.")) from error

    return run


def _require_file(target: AllowedPath) -> None:
    if not target.path.exists():
        raise NotFound(f"There is no file {target}.")
    if not target.path.is_file():
        raise Invalid(f"{target} is {'a folder' if target.path.is_dir() else 'not an ordinary file'}.")


def _same_entry(one: AllowedPath, other: AllowedPath) -> bool:
    """Checks whether two paths differ only in letter case, on a file system that ignores it."""
    alike = str(one.path).casefold() == str(other.path).casefold()
    return alike and other.path.exists() and one.path.samefile(other.path)


def _entry(entry: os.DirEntry[str]) -> str:
    if entry.is_symlink():
        return f"{entry.name} (link)"
    return f"{entry.name}/" if entry.is_dir() else f"{entry.name} ({entry.stat().st_size:,} bytes)"
