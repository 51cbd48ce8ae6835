"""The data folder: private files in it, and the lock that keeps it to one server."""

from __future__ import annotations

import fcntl
import os
import tempfile
from collections.abc import Callable, Iterator
from contextlib import contextmanager, suppress
from pathlib import Path

from jingu.platform.errors import Misconfigured


def private_value(path: Path, make: Callable[[], str]) -> str:
    """The text in `path`, which is made on first use, whole or not at all, with mode 0600."""
    if not path.exists():
        with tempfile.NamedTemporaryFile("w", dir=path.parent) as draft:
            draft.write(make() + "\n")
            draft.flush()
            os.fsync(draft.fileno())
            with suppress(FileExistsError):
                os.link(draft.name, path)
    if not (value := path.read_text(encoding="utf-8-sig").strip()):
        raise Misconfigured(f"{path} is empty. Restore it, or delete it to have a new one made.")
    return value


@contextmanager
def occupy(home: Path) -> Iterator[None]:
    """Makes the folder and holds it. The kernel lets go if the process dies."""
    try:
        home.mkdir(mode=0o700, parents=True, exist_ok=True)
        lock = (home / "lock").open("a")
    except OSError as error:
        raise Misconfigured(f"Cannot write to the data folder {home} (JINGU_HOME): {error}") from error
    with lock:
        try:
            fcntl.flock(lock, fcntl.LOCK_EX | fcntl.LOCK_NB)
        except BlockingIOError:
            raise Misconfigured(
                f"Another Jingu server is using {home}. Stop it, or set JINGU_HOME to another folder."
            ) from None
        yield
