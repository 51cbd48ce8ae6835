"""Decides which of Jingu's own files are hidden from shell commands, and says what holds on this machine."""

from __future__ import annotations

import os
from collections.abc import Sequence
from pathlib import Path

from jingu.platform.settings import Environment, read_env_file
from jingu.sandbox.kernel import ON, Kernel
from jingu.sandbox.shell_wall import walled

_SECRET_FILES = (".env", "token", "vault.key", "jingu.db", "backups", "mcp.json", "webhooks.json")
"""Any of these may be a link to somewhere outside the data folder."""


class ShellWall:
    def __init__(self, home: Path, *, wanted: bool) -> None:
        self._home = home
        landlock = Kernel().walls["landlock"]
        self.missing = (
            "JINGU_SHELL_WALL is off" if not wanted else "" if landlock == ON else f"Landlock: {landlock}"
        )
        """Why commands run with no wall, or ''."""

    def around(self, argv: Sequence[str], own_folder: Path) -> list[str]:
        """Returns the command to start. Of the data folder it may use only the workspace and `own_folder`."""
        if self.missing:
            return list(argv)
        hidden = [self._home, *(self._home / name for name in _SECRET_FILES)]
        if Environment(read_env_file(Path(".env"))).own():
            hidden.append(Path(".env"))
        temporary = Path(os.environ.get("TMPDIR") or "/tmp").resolve()
        if any(path.resolve().is_relative_to(temporary) for path in hidden):
            # Nothing can be made directly in a folder above a hidden one.
            (scratch := own_folder / ".tmp").mkdir(exist_ok=True)
            argv = ["env", f"TMPDIR={scratch}", *argv]
        return walled(argv, hidden, [self._home / "workspace", own_folder])

    def describe(self) -> str:
        if self.missing:
            return (
                "An approved command can read the vault's key, the owner's token and the store "
                f"({self.missing})."
            )
        as_root = " The server is root, so a command could still read the raw disk." * (os.geteuid() == 0)
        return (
            f"Commands cannot read the data folder, but for the workspace, nor the server's memory.{as_root}"
        )
