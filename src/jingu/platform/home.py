"""The data folder: private files in it, and the lock that keeps it to one server."""

from __future__ import annotations

import fcntl
import os
import socket
import tempfile
import time
from collections.abc import Callable, Iterator
from contextlib import contextmanager, suppress
from pathlib import Path
from typing import TextIO

from jingu.platform.errors import Misconfigured, Unavailable
from jingu.platform.values import fingerprint


def private_value(path: Path, make: Callable[[], str]) -> str:
    """Returns the text in `path`, which is made on first use, whole or not at all, with mode 0600."""
    if not path.exists():
        try:
            with tempfile.NamedTemporaryFile("w", dir=path.parent) as draft:
                draft.write(make() + "\n")
                draft.flush()
                os.fsync(draft.fileno())
                with suppress(FileExistsError):
                    os.link(draft.name, path)
            sync_folder(path.parent)
        except OSError as error:
            raise Unavailable(f"Cannot write {path}: {error.strerror}.") from error
    if not (value := path.read_text(encoding="utf-8-sig").strip()):
        raise Misconfigured(f"{path} is empty. Restore it, or delete it to have a new one made.")
    return value


def sync_folder(folder: Path) -> None:
    """Makes the names in it survive a power cut."""
    descriptor = os.open(folder, os.O_RDONLY)
    try:
        with suppress(OSError):  # Some file systems do not offer it.
            os.fsync(descriptor)
    finally:
        os.close(descriptor)


def server_name(home: Path) -> str:
    """Returns a name that lasts across restarts, and differs between machines with like names and paths."""
    return fingerprint(socket.gethostname(), str(home), private_value(home / "server.id", os.urandom(8).hex))


def _lock_file(home: Path, name: str) -> TextIO:
    try:
        home.mkdir(mode=0o700, parents=True, exist_ok=True)
        return (home / name).open("a")
    except OSError as error:
        raise Misconfigured(f"Cannot write to the data folder {home} (JINGU_HOME): {error}") from error


@contextmanager
def borrow(home: Path, patience_s: float = 60.0) -> Iterator[None]:
    """Holds the folder like `occupy`. A server that has it steps aside, and starts afresh afterwards."""
    with _lock_file(home, "borrowed") as sign, _lock_file(home, "lock") as lock:
        if not _lock_within(sign, 1.0):
            raise Misconfigured(f"Another restore is under way in {home}.")
        try:
            if not _lock_within(lock, patience_s):
                raise Misconfigured(f"The server in {home} did not step aside. Stop it, and try again.")
            yield
        finally:
            fcntl.flock(lock, fcntl.LOCK_UN)
            (home / "borrowed").unlink(missing_ok=True)


def is_borrowed(home: Path) -> bool:
    return is_locked(home / "borrowed")


def is_occupied(home: Path) -> bool:
    """Returns whether a server holds the folder. Unlike `server.json`, the lock does not outlive a crash."""
    return is_locked(home / "lock")


def is_locked(path: Path) -> bool:
    try:
        with path.open() as file:
            fcntl.flock(file, fcntl.LOCK_SH | fcntl.LOCK_NB)
    except OSError as error:
        return isinstance(error, BlockingIOError)
    return False


def try_lock(file: TextIO) -> bool:
    """Takes an exclusive lock on an open file, if that needs no waiting."""
    try:
        fcntl.flock(file, fcntl.LOCK_EX | fcntl.LOCK_NB)
    except BlockingIOError:
        return False
    return True


def _lock_within(file: TextIO, seconds: float) -> bool:
    deadline = time.monotonic() + seconds
    while not try_lock(file):
        if time.monotonic() >= deadline:
            return False
        time.sleep(0.05)
    return True


@contextmanager
def occupy(home: Path) -> Iterator[None]:
    """Makes the folder and holds it. The kernel lets go if the process dies."""
    with _lock_file(home, "lock") as lock:
        # A command that only asks whether the folder is in use holds the lock for an instant.
        if not _lock_within(lock, 0.2):
            raise Misconfigured(
                f"Another Jingu server is using {home}. Stop it, or set JINGU_HOME to another folder."
            )
        yield
