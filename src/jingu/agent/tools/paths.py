"""Confines the file tools to the workspace and the granted folders, and away from Jingu's own files.

A private conversation works in a folder of its own, which no other conversation can reach. It can still read
the workspace, but a change there needs approval, since others would see it.
"""

from __future__ import annotations

import os
import sys
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from pathlib import Path

from jingu.agent.tools.base import ToolScope
from jingu.platform.errors import Forbidden, Invalid, Misconfigured, NotFound, TooLarge
from jingu.platform.values import fingerprint

_NOT_WALKED = ("node_modules", "__pycache__")


@dataclass(frozen=True)
class AllowedPath:
    path: Path
    """With every link followed."""
    root: Path
    granted: bool
    exposed: bool = False
    """The conversation is private, and others can reach this path."""

    def __str__(self) -> str:
        return str(self.path if self.granted else self.path.relative_to(self.root))

    @property
    def hidden(self) -> bool:
        return any(part.startswith(".") for part in self.path.relative_to(self.root).parts)


class AllowedPaths:
    def __init__(self, home: Path, folders: Sequence[str]) -> None:
        self._home = home
        self.granted = [Path(os.path.expanduser(folder)) for folder in folders]
        for folder in self.granted:
            if not folder.is_absolute():
                raise Misconfigured(f"JINGU_FOLDERS takes full paths, not {str(folder)!r}.")
        # Jingu's settings and code, and the kernel's view of its memory.
        self._fixed = [Path(".env").absolute(), Path(__file__).parents[2], Path(sys.prefix)]
        self._fixed += [Path("/proc"), Path("/sys"), Path("/dev")]

    @property
    def workspace(self) -> Path:
        (folder := self._home / "workspace").mkdir(exist_ok=True)
        return folder.resolve()

    def private_root(self, conversation: str) -> Path:
        return (self._home / "private").resolve() / fingerprint(conversation)[:16]

    def own_root(self, scope: ToolScope) -> Path:
        """Returns where the conversation's new files go: the workspace, or its own folder if it is private."""
        if not scope.private:
            return self.workspace
        (folder := self.private_root(scope.conversation)).mkdir(parents=True, exist_ok=True)
        return folder

    def own_roots(self) -> list[Path]:
        return [self.workspace, *self._home.glob("private/*")]

    def base(self, scope: ToolScope) -> Path:
        """Returns the working directory: the conversation's folder, or else `own_root`."""
        if scope.folder and not os.path.isdir(scope.folder):
            raise NotFound(f"This conversation's folder, {scope.folder}, is not there any more.")
        return Path(scope.folder) if scope.folder else self.own_root(scope)

    def shown(self, path: Path, scope: ToolScope) -> str:
        """Returns a path as the model should give it: relative to the working directory if it is inside."""
        base = self.base(scope)
        return str(path.relative_to(base) if path.is_relative_to(base) else path)

    def find(self, text: str, scope: ToolScope, *, follow: bool = True) -> AllowedPath:
        """Resolves a path, or raises `Forbidden`. Without `follow`, a link at its end is not followed."""
        if "\0" in text:
            raise Invalid("A path cannot hold a NUL character.")
        workspace, granted = (
            self.workspace,
            [Path(scope.folder), *self.granted] if scope.folder else self.granted,
        )
        given = self.base(scope) / os.path.expanduser(text)
        if (
            scope.private
            and not scope.folder
            and not os.path.lexists(given)
            and os.path.lexists(workspace / text)
        ):
            given = workspace / text
        if not follow and given.is_symlink():
            path = Path(os.path.realpath(given.parent)) / given.name
        else:
            path = Path(os.path.realpath(given))
        # `realpath` gives up at a circle of links, and leaves the links after it unfollowed.
        if any(os.path.islink(step) for step in ((path, *path.parents) if follow else path.parents)):
            raise Forbidden(f"{text} leads through a circle of links.")
        # Compared by inode, so that neither a hard link nor another letter case is a way round.
        line = [(step, _identity(step, follow=False)) for step in (path, *path.parents)]
        inside, shared, own = _identity(self.own_root(scope)), _identity(workspace), self._own()
        present = {_identity(entry) for entry in own} - {None}
        absent = {os.path.realpath(entry).casefold() for entry in own if not os.path.exists(entry)}
        for step, identity in line:
            if identity == inside:
                return AllowedPath(path, step, granted=False)
            if identity == shared:
                return AllowedPath(path, step, granted=True, exposed=True)
            if identity in present or str(step).casefold() in absent:
                raise Forbidden(f"{text} is among Jingu's own files, which no file tool may touch.")
        roots = {_identity(root) for root in granted} - {None}
        for step, identity in line:
            if identity in roots:
                exposed = scope.private and str(step) != scope.folder
                return AllowedPath(path, step, granted=True, exposed=exposed)
        raise Forbidden(
            f"{text} is outside the workspace{''.join(f' and {root}' for root in granted)}. "
            'Paths are relative to the workspace, and "." lists it. The owner can grant a folder with JINGU_FOLDERS.'
        )

    def walk(self, top: AllowedPath, scope: ToolScope) -> Iterator[Path]:
        """Yields the ordinary files under a folder, leaving out links and what is hidden. `find` must check each."""
        for folder, folders, names in os.walk(top.path):
            try:
                self.find(folder, scope)
            except Forbidden:
                folders.clear()
                continue
            folders[:] = sorted(
                name for name in folders if not name.startswith(".") and name not in _NOT_WALKED
            )
            paths = (Path(folder, name) for name in sorted(names) if not name.startswith("."))
            yield from (path for path in paths if os.path.isfile(path) and not os.path.islink(path))

    def holds_own_files(self, folder: Path) -> bool:
        """Checks whether moving the folder would move some of Jingu's own files."""
        above = {_identity(step) for entry in self._own() for step in Path(os.path.realpath(entry)).parents}
        return _identity(folder, follow=False) in above

    def _own(self) -> list[Path]:
        # The entries are listed too, because one may be a link to somewhere that is granted.
        return [self._home, *self._fixed, *self._home.iterdir(), *self._home.glob("presets/*")]


def folder_detail(scope: ToolScope) -> str:
    """Names the folder in the approval, so that it lapses if the conversation moves to another."""
    return f"In {scope.folder}" if scope.folder else ""


def read_whole(target: AllowedPath, most_bytes: int) -> bytes:
    """Returns the content of a file that is to be copied or sent. Raises a `JinguError` that names it."""
    try:
        if target.path.is_dir():
            raise Invalid(f"{target} is a folder, not a file.")
        if not target.path.is_file():
            raise NotFound(f"There is no file {target}.")
        if target.path.stat().st_size > most_bytes:
            raise TooLarge(f"{target} is over {most_bytes:,} bytes (JINGU_MAX_ATTACHMENT_BYTES).")
        return target.path.read_bytes()
    except OSError as error:
        raise Invalid(f"{target}: {error.strerror}.") from error


def _identity(path: Path, *, follow: bool = True) -> tuple[int, int] | None:
    try:
        found = path.stat(follow_symlinks=follow)
    except OSError:
        return None
    return found.st_dev, found.st_ino
