"""Keeps the earlier contents of files that the agent changed, so that a change can be undone."""

from __future__ import annotations

import shutil
from pathlib import Path

from jingu.platform.clock import Clock
from jingu.platform.values import fingerprint

MOST_COPIES = 1000


class Trash:
    """A copy is `<time>-<path's hash>-<call's hash>/<file's name>`."""

    def __init__(self, folder: Path, clock: Clock, most_bytes: int) -> None:
        self._folder, self._clock, self._most_bytes = folder, clock, most_bytes
        self.used = folder.exists()

    def fits(self, path: Path) -> bool:
        """Checks that a file takes at most a quarter of the trash, so that it cannot push all others out."""
        return self._most_bytes > 0 and path.stat().st_size * 4 <= self._most_bytes

    def keep(self, path: Path, call: str) -> None:
        entry = self._folder / f"{self._clock.new_id()}-{_short(str(path))}-{_short(call)}"
        draft = self._folder / "draft"
        shutil.rmtree(draft, ignore_errors=True)
        draft.mkdir(parents=True)
        shutil.copy2(path, draft / path.name)
        draft.rename(entry)
        self.used = True

    def latest(self, path: Path, call: str = "") -> Path | None:
        """Returns the newest copy of `path`, or the one that `call` made."""
        pattern = f"*-{_short(str(path))}-{_short(call) if call else '*'}/*"
        return max(self._folder.glob(pattern), default=None)

    def prune(self) -> None:
        total = 0
        for number, copy in enumerate(sorted(self._folder.glob("*-*-*/*"), reverse=True)):
            total += copy.stat().st_size
            if total > self._most_bytes or number >= MOST_COPIES:
                shutil.rmtree(copy.parent)


def _short(text: str) -> str:
    return fingerprint(text)[:12]
