"""Where a skill lies on this machine: its main file, the files around it and its `jingu-skill.json`."""

from __future__ import annotations

import os
from collections.abc import Iterator
from functools import cached_property
from pathlib import Path
from typing import Any

from jingu.platform.errors import Invalid, JinguError
from jingu.platform.values import fingerprint
from jingu.skills import playbook
from jingu.skills.sources.folders import as_text
from jingu.skills.sources.paths import MANIFEST, SKILL_FILE, clutter, is_skill_file, why_unsafe
from jingu.skills.transfer.bodies import join_bodies
from jingu.skills.transfer.conform import slug
from jingu.skills.transfer.manifest import Manifest, read_manifest

MAIN = ""
"""Stands for the path of the main file, which may have another name here than on the server."""


class Place:
    """A main file, and the files around it by their paths in the skill."""

    def __init__(self, file: Path, root: Path, *, tracked: bool) -> None:
        self.file, self.root = file, root
        self.tracked = tracked
        """The folder is the skill's own, and keeps its cases and settings in a manifest."""

    @classmethod
    def of(cls, file: Path, main: str = "") -> Place:
        """Returns the place of a main file. `main` is the path that it has in the skill."""
        whole = Path(os.path.abspath(file))
        for depth, folder in enumerate(whole.parents):
            if (folder / MANIFEST).is_file() and os.path.abspath(main_file(folder)) == str(whole):
                return cls(file, _up(file, depth), tracked=True)
        return cls(
            file, _up(file, main.count("/") if whole.as_posix().endswith(f"/{main}") else 0), tracked=False
        )

    @property
    def source(self) -> str:
        """The main file's path in the folder."""
        return Path(os.path.relpath(self.file, self.root)).as_posix()

    @property
    def name(self) -> str:
        """The name of the skill that the files are, by their manifest or else by their own name."""
        if self.manifest and self.manifest.name:
            return self.manifest.name
        own_folder = self.tracked or is_skill_file(self.file.name)
        return slug(self.root.resolve().name if own_folder else self.file.stem)

    @cached_property
    def manifest(self) -> Manifest | None:
        data = self.read(MANIFEST) if self.tracked else None
        return None if data is None else _read_manifest(self.root, data)

    def cases(self) -> list[dict[str, Any]]:
        """Returns the manifest's cases, with the bodies that lie beside it."""
        return list(join_bodies(self.manifest.cases, self.read)) if self.manifest else []

    def path(self, path: str) -> Path:
        if path != MAIN and (reason := why_unsafe(path)):
            raise Invalid(f"A skill cannot have the file {path!r}: {reason}.")
        return self.file if path == MAIN else self.root / path

    def read(self, path: str) -> bytes | None:
        """Returns a file's content, or None. An exported playbook has its author's front matter again."""
        data = self.read_raw(path)
        if path == MAIN and data and self.manifest and self.manifest.original_head is not None:
            parts = playbook.split((as_text(data) or "").replace("\r\n", "\n"))
            if fingerprint(parts.head) == self.manifest.written:
                return (self.manifest.original_head + parts.rest).encode()
        return data

    def read_raw(self, path: str) -> bytes | None:
        return self.path(path).read_bytes() if self.path(path).is_file() else None


def main_file(folder: Path) -> Path:
    """Returns the main file of a folder that has a manifest or a SKILL.md."""
    manifest = folder / MANIFEST
    source = _read_manifest(folder, manifest.read_bytes()).source if manifest.is_file() else ""
    if source and (reason := why_unsafe(source)):
        raise Invalid(f"{manifest} names the source {source!r}, but {reason}.")
    return folder / (source or next(filter(is_skill_file, sorted(os.listdir(folder))), SKILL_FILE))


def skill_folders(top: Path) -> Iterator[Path]:
    """Yields the folders at or below `top` that have a manifest or a SKILL.md, in order."""
    for folder, inner, files in os.walk(top):
        inner[:] = [] if "pyvenv.cfg" in files else sorted(name for name in inner if not clutter(name))
        if MANIFEST in files or any(map(is_skill_file, files)):
            yield Path(folder)


def _read_manifest(folder: Path, data: bytes) -> Manifest:
    try:
        return read_manifest(data)
    except JinguError as error:
        raise Invalid(f"In {folder}: {error}") from error


def _up(file: Path, depth: int) -> Path:
    return Path(os.path.normpath(file.parent.joinpath(*[".."] * depth)))
