"""Holds a backup while it is being written, and clears away those whose writer was killed."""

from __future__ import annotations

import tempfile
import time
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from pathlib import Path

from jingu.platform.clock import MINUTE
from jingu.platform.home import is_locked, try_lock

_PREFIX, _NAME = ".unfinished-", "backup"


@contextmanager
def new_draft(folder: Path) -> Iterator[Path]:
    """Yields an empty private file under `folder`, locked for as long as this process works on it."""
    with tempfile.TemporaryDirectory(dir=folder, prefix=_PREFIX) as holder:
        (draft := Path(holder, _NAME)).touch(0o600)
        with draft.open("a") as lock:
            try_lock(lock)
            yield draft


def remove_abandoned_drafts(folder: Path) -> None:
    for holder in folder.glob(f"{_PREFIX}*"):
        with suppress(OSError):
            draft = holder / _NAME
            # A draft that was made just now may not have its lock yet.
            begun = (draft.exists() and draft.stat().st_size) or time.time() - holder.stat().st_mtime > MINUTE
            if begun and not holder.is_symlink() and not is_locked(draft):
                draft.unlink(missing_ok=True)
                holder.rmdir()
