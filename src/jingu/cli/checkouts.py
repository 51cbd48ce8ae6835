"""What `push` and `pull` share: the version that local files are based on, and comparing them with one."""

from __future__ import annotations

import hashlib
import json
import os
from collections.abc import Iterable
from contextlib import suppress
from pathlib import Path
from typing import Any, NoReturn

from jingu.cli import views
from jingu.cli.common import say
from jingu.cli.places import MAIN
from jingu.cli.reading import decode_source
from jingu.cli.views import Record
from jingu.client import Client, Version
from jingu.platform.errors import Conflict
from jingu.platform.settings import Environment
from jingu.platform.values import fingerprint
from jingu.skills.execution.comparison import unified_diff
from jingu.skills.sources.folders import as_text


class Snapshot:
    """One version's files. Their content is fetched when it is needed."""

    def __init__(self, client: Client, version: Version, *, python: bool) -> None:
        self._client, self._version, self._python = client, version, python
        self.number, self.text = version.number, version.text
        self.files: dict[str, Any] = {file["path"]: file for file in version.files}
        self.record: Record = version.raw
        self._fetched: dict[str, bytes] = {}

    @property
    def trailer(self) -> str:
        """The line that names this version in a commit message. The hash tells it from another server's."""
        return f"Jingu-Version: {self._version.skill} {self.number} {fingerprint(self.text, self.files)[:8]}"

    def has(self, path: str) -> bool:
        return path == MAIN or path in self.files

    def read(self, path: str) -> bytes:
        """Returns the content of a file other than the main one."""
        if path not in self._fetched:
            self._fetched[path] = self._client.skill_file(self._version.skill, path, version=self.number)
        return self._fetched[path]

    def text_of(self, path: str) -> str | None:
        """Returns a file's text: empty if there is no such file, and None if it is binary."""
        if path == MAIN:
            return self.text
        return self.decode(path, self.read(path) if path in self.files else b"")

    def decode(self, path: str, data: bytes) -> str | None:
        """Returns the text of content that belongs at `path`, or None if it is binary."""
        if path != MAIN and as_text(data) is None:
            return None
        return decode_source(data, path or "The file", python=self.is_python(path))

    def is_python(self, path: str) -> bool:
        return self._python if path == MAIN else path.endswith(".py")

    def mark(self, path: str) -> str | None:
        """Returns what tells this file's content from other content, or None if there is no such file."""
        return self.text if path == MAIN else self.files.get(path, {}).get("sha256")

    def holds(self, path: str, data: bytes | None) -> bool:
        """Returns whether the file has this content, but for encoding, line endings and a last newline.

        None is no file.
        """
        if data is None or not self.has(path):
            return data is None and not self.has(path)
        if path != MAIN and self.mark(path) == hashlib.sha256(data).hexdigest():
            return True
        ours = self.decode(path, data)
        theirs = None if ours is None else self.text_of(path)
        return (
            ours is not None and theirs is not None and ours.removesuffix("\n") == theirs.removesuffix("\n")
        )


def file_diff(name: str, before: str | None, after: str | None) -> str:
    """Returns a unified diff under the file's name. None stands for binary content."""
    if before is None or after is None:
        return f"Binary file {name} differs\n"
    return unified_diff(before, after, names=(name, name))


def version_diff(client: Client, before: Version, after: Version) -> str:
    """Returns how two versions of a skill differ, in their files, runtime and dependencies."""
    old, new = (Snapshot(client, version, python=True) for version in (before, after))
    old_folder, new_folder = before["folder"], after["folder"]
    diffs = [
        file_diff(path or new_folder["main"], old.text_of(path), new.text_of(path))
        for path in sorted({MAIN, *old.files, *new.files})
        if old.mark(path) != new.mark(path)
    ]
    needs = (
        "".join(f"{line}\n" for line in (f"runtime {f['runtime']}", *f["lock"]))
        for f in (old_folder, new_folder)
    )
    return "".join(diffs) + file_diff("dependencies", *needs)


def refuse(why: str, version: int, diff: str, as_json: bool) -> NoReturn:
    """Shows how the local files differ from the version, and raises `Conflict`."""
    if not as_json:
        say(f"From version {version} (-) to your files (+):", err=True)
        views.diff(diff, err=True)
    raise Conflict(why, version=version, diff=diff)


def _note(skill: Record, file: Path | None) -> Path:
    # The moment of a skill's creation tells one server's from another's, whatever address each has today.
    key = fingerprint(skill["created"], file and str(file.resolve()))
    return Environment.discover().home / "pushed" / f"{skill['name']}.{key}"


def _place_note(skill: Record) -> Path:
    return Path(f"{_note(skill, None)}.place")


def base_version(skill: Record, file: Path | None) -> int | None:
    """Returns the version last pushed from or pulled to the main file `file`, or with None to any file."""
    with suppress(OSError, ValueError):
        return int(_note(skill, file).read_text())
    return None


def pushed_from(skill: Record) -> Path | None:
    """Returns the main file that the skill was last pushed from, if it is still there."""
    with suppress(OSError):
        file = Path(os.fsdecode(_place_note(skill).read_bytes()))
        return file if file.is_file() else None
    return None


def files_seen(skill: Record, file: Path) -> set[str]:
    """Returns the skill's other files that lay around the main file `file` at its last push or pull."""
    with suppress(OSError, ValueError):
        return set(json.loads(Path(f"{_note(skill, file)}.files").read_bytes()))
    return set()


def remember(skill: Record, file: Path, others: Iterable[str], *, pushed: bool = False) -> None:
    """Notes that the main file `file`, and the `others` around it, are based on the skill's live version."""
    try:
        for note in (_note(skill, file), _note(skill, None)):
            note.parent.parent.mkdir(mode=0o700, parents=True, exist_ok=True)
            note.parent.mkdir(exist_ok=True)
            note.write_text(str(skill["version"]))
        Path(f"{_note(skill, file)}.files").write_text(json.dumps(sorted(others)))
        if pushed:
            _place_note(skill).write_bytes(os.fsencode(file.parent.resolve() / file.name))
    except OSError as error:
        say(f"Warning: cannot note the version, so the next push or pull has to infer it: {error}", err=True)
