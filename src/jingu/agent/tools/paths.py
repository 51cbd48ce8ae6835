"""Confines the file tools to the workspace and the granted folders, and away from Jingu's own files."""

from __future__ import annotations

import os
import sys
from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path

from jingu.agent.tools.base import ToolScope
from jingu.platform.errors import Forbidden, Invalid, Misconfigured, NotFound


@dataclass(frozen=True)
class AllowedPath:
    path: Path
    """With every link followed."""
    root: Path
    granted: bool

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

    def base(self, folder: str) -> Path:
        """Returns the working directory: the conversation's folder, or else the workspace."""
        if folder and not os.path.isdir(folder):
            raise NotFound(f"This conversation's folder, {folder}, is not there any more.")
        return Path(folder) if folder else self.workspace

    def find(self, text: str, folder: str = "", *, follow: bool = True) -> AllowedPath:
        """Resolves a path, or raises `Forbidden`. Without `follow`, a link at its end is not followed."""
        if "\0" in text:
            raise Invalid("A path cannot hold a NUL character.")
        workspace, granted = self.workspace, [Path(folder), *self.granted] if folder else self.granted
        given = self.base(folder) / os.path.expanduser(text)
        if not follow and given.is_symlink():
            path = Path(os.path.realpath(given.parent)) / given.name
        else:
            path = Path(os.path.realpath(given))
        # `realpath` gives up at a circle of links, and leaves the links after it unfollowed.
        if any(os.path.islink(step) for step in ((path, *path.parents) if follow else path.parents)):
            raise Forbidden(f"{text} leads through a circle of links.")
        # Compared by inode, so that neither a hard link nor another letter case is a way round.
        line = [(step, _identity(step, follow=False)) for step in (path, *path.parents)]
        inside, own = _identity(workspace), self._own()
        present = {_identity(entry) for entry in own} - {None}
        absent = {os.path.realpath(entry).casefold() for entry in own if not os.path.exists(entry)}
        for step, identity in line:
            if identity == inside:
                return AllowedPath(path, step, granted=False)
            if identity in present or str(step).casefold() in absent:
                raise Forbidden(f"{text} is among Jingu's own files, which no file tool may touch.")
        roots = {_identity(root) for root in granted} - {None}
        for step, identity in line:
            if identity in roots:
                return AllowedPath(path, step, granted=True)
        raise Forbidden(
            f"{text} is outside the workspace{''.join(f' and {root}' for root in granted)}. "
            'Paths are relative to the workspace, and "." lists it. The owner can grant a folder with JINGU_FOLDERS.'
        )

    def _own(self) -> list[Path]:
        # The entries are listed too, because one may be a link to somewhere that is granted.
        return [self._home, *self._fixed, *self._home.iterdir(), *self._home.glob("presets/*")]


def folder_detail(scope: ToolScope) -> str:
    """Names the folder in the approval, so that it lapses if the conversation moves to another."""
    return f"In {scope.folder}" if scope.folder else ""


def _identity(path: Path, *, follow: bool = True) -> tuple[int, int] | None:
    try:
        found = path.stat(follow_symlinks=follow)
    except OSError:
        return None
    return found.st_dev, found.st_ino
