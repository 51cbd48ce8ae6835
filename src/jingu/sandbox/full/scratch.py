"""A run's scratch folder, from the server's side. Once the run has started, nothing in it is trusted."""

from __future__ import annotations

import contextlib
import os
import shutil
import stat
import tempfile
import uuid
from collections.abc import AsyncIterator, Iterable, Mapping
from pathlib import Path

from jingu.sandbox.held_folders import remove_tree
from jingu.sandbox.types import File

_COPIED_BYTES = 4 << 20
"""A larger file of the skill's folder appears in the working directory as a read-only link."""


class Scratch:
    def __init__(self, parent: Path, stdin: str, *, one_stream: bool) -> None:
        """With `one_stream`, standard error goes where standard output does."""
        self.path = Path(tempfile.mkdtemp(dir=parent))
        self._work = self.path / "work"
        for name in ("work", "home", "tmp"):
            (self.path / name).mkdir()
        stop_dotenv_search(self.path)
        (self.path / "stdin").write_bytes(stdin.encode("utf-8", "replace"))
        # These are read through descriptors opened now, whatever the run puts in their place.
        self.stdin = os.open(self.path / "stdin", os.O_RDONLY)
        self.stdout, self.outbox = self._create("stdout"), self._create("outbox")
        self.stderr = os.dup(self.stdout) if one_stream else self._create("stderr")
        self._streams = [self.stdout] if one_stream else [self.stdout, self.stderr]
        self._given: dict[Path, tuple[int, int]] = {}

    def _create(self, name: str) -> int:
        return os.open(self.path / name, os.O_RDWR | os.O_CREAT | os.O_APPEND, 0o600)

    async def receive(self, parts: AsyncIterator[bytes]) -> Path:
        """Writes a file outside the working directory, for `add_inputs`."""
        with (path := self.path / uuid.uuid4().hex).open("xb") as file:
            async for part in parts:
                file.write(part)
        return path

    def add_inputs(self, files: Mapping[str, Path], folder: Path, named: Iterable[str]) -> None:
        """Moves `files` into the working directory by path, with what the code names of its own folder."""
        for name in named:
            source = folder / name
            if source.is_dir():
                shutil.copytree(source, self._work / name, copy_function=_copy_or_link)
            else:
                _copy_or_link(source, self._work / name)
        for path, received in files.items():
            target = self._work / path
            target.parent.mkdir(parents=True, exist_ok=True)
            remove_tree(target) if target.is_dir() else target.unlink(missing_ok=True)
            received.rename(target)
        for path_ in self._regular_files():
            # Set back, so that a change within the same tick of the clock still shows.
            found = path_.stat()
            os.utime(path_, ns=(found.st_atime_ns, found.st_mtime_ns - 10**9))
            self._given[path_] = (found.st_mtime_ns - 10**9, found.st_size)

    def printed_bytes(self) -> int:
        return sum(os.fstat(fd).st_size for fd in self._streams)

    def written_files(self, most_bytes: int) -> list[File] | None:
        """Reads what the run made or changed in its working directory, or None if that is too much.

        Call it only when all of the run's processes have ended.
        """
        files = []
        for path in self._regular_files():
            found = path.lstat()
            if self._given.get(path) != (found.st_mtime_ns, found.st_size):
                if (most_bytes := most_bytes - found.st_size) < 0:
                    return None
                with contextlib.suppress(PermissionError):
                    files.append(File(path.relative_to(self._work).as_posix(), path.read_bytes()))
        return files

    def _regular_files(self) -> list[Path]:
        """Lists the working directory without following a link, which could lead anywhere."""
        if self._work.is_symlink():
            return []
        paths = (Path(top, name) for top, _, names in os.walk(self._work) for name in names)
        return sorted(path for path in paths if stat.S_ISREG(path.lstat().st_mode))

    def remove(self) -> None:
        for fd in (self.stdin, self.stdout, self.stderr, self.outbox):
            os.close(fd)
        remove_tree(self.path)


def stop_dotenv_search(directory: Path) -> None:
    """Leaves an empty `.env`. `load_dotenv` looks upward for one, and would fail on finding the owner's."""
    (directory / ".env").touch()


def read_text(fd: int, most_bytes: int) -> str:
    """Reads the start of a stream, and says so if there is more."""
    size = os.fstat(fd).st_size
    note = f"\n[cut: {size:,} bytes were printed]" if size > most_bytes else ""
    return os.pread(fd, min(size, max(0, most_bytes - len(note))), 0).decode("utf-8", "replace") + note


def _copy_or_link(source: Path | str, target: Path | str) -> None:
    if os.path.getsize(source) > _COPIED_BYTES:
        os.symlink(source, target)
    else:
        shutil.copy(source, target)
