"""Temporary folders that can be cleared away after a crash: each is locked for as long as its server lives."""

from __future__ import annotations

import contextlib
import fcntl
import os
import shutil
import subprocess
import tempfile
from collections.abc import Iterator
from pathlib import Path


class HeldFolder:
    """A new private folder in `root`, which several servers may share."""

    def __init__(self, root: Path) -> None:
        root.mkdir(parents=True, exist_ok=True)
        with _locked(root, fcntl.LOCK_SH):
            self.path = Path(tempfile.mkdtemp(dir=root)).resolve()
            self._lock = os.open(self.path, os.O_RDONLY)
            fcntl.flock(self._lock, fcntl.LOCK_EX)

    def remove(self) -> None:
        remove_tree(self.path)
        os.close(self._lock)


def remove_abandoned(root: Path) -> bool:
    """Removes the folders in `root` that no server holds, and returns whether there were any. It blocks."""
    try:
        with _locked(root, fcntl.LOCK_EX):  # So that none is listed between its making and its locking.
            folders = list(root.iterdir())
    except OSError:
        return False
    found = False
    for folder in folders:
        with contextlib.suppress(OSError), _locked(folder, fcntl.LOCK_EX | fcntl.LOCK_NB):
            remove_tree(folder)
            found = True
    return found


def remove_tree(path: Path) -> None:
    try:
        shutil.rmtree(path)
    except (OSError, RecursionError):
        # A run may leave folders that are locked, or deeper than Python will go.
        for command in (["chmod", "-R", "u+rwx"], ["rm", "-rf"]):
            subprocess.run([*command, path], stderr=subprocess.DEVNULL, check=False)


@contextlib.contextmanager
def _locked(folder: Path, how: int) -> Iterator[None]:
    descriptor = os.open(folder, os.O_RDONLY)
    try:
        fcntl.flock(descriptor, how)
        yield
    finally:
        os.close(descriptor)
