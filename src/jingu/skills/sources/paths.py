"""Checks the paths of a skill's files. The store, import and export all go by these rules."""

from __future__ import annotations

import re
import unicodedata

from jingu.platform.errors import TooLarge

SKILL_FILE = "SKILL.md"
MANIFEST = "jingu-skill.json"
CASE_FILES = "jingu-case-files"
"""The folder of an export that has the files in its cases."""
MAX_PATH = 512
MAX_FILES = 2000
MAX_SKILL_BYTES = 256 << 20

_CLUTTER = {
    **dict.fromkeys(("__macosx", ".ds_store", "thumbs.db", "desktop.ini"), "the operating system made it"),
    **dict.fromkeys((".git", ".hg", ".svn"), "it is version control's own data"),
    **dict.fromkeys(("__pycache__", "node_modules", ".venv"), "it is a cache, or installed packages"),
}
_ENV = re.compile(r"\.env(\.(?!example$|sample$|template$).+)?")


def is_skill_file(path: str) -> bool:
    return path.rpartition("/")[2].lower() == SKILL_FILE.lower()


def clutter(name: str) -> str:
    """Returns why a file or folder of this name is no part of a skill, or ''."""
    name = name.lower()
    if name.startswith("._"):
        return _CLUTTER["__macosx"]
    return "it may hold secrets" if _ENV.fullmatch(name) else _CLUTTER.get(name, "")


def why_unsafe(path: str) -> str:
    """Returns why this path could not be written inside a folder, or ''."""
    parts = path.split("/")
    if path.startswith("/") or ".." in parts or re.match(r"[A-Za-z]:", path):
        return "its path leads out of the folder"
    if "" in parts or "." in parts or re.search(r"[\\\x00-\x1f\x7f\ud800-\udfff]", path):
        return "its path has an empty part, a backslash or a control character"
    if len(path) > MAX_PATH or any(len(part.encode()) > 255 for part in parts):
        return "its path is too long"
    return ""


def why_not_allowed(path: str) -> str:
    """Returns why a skill cannot have a file at this path, or ''."""
    parts = path.split("/")
    if any(map(is_skill_file, parts)) or parts[0].lower() in (MANIFEST, CASE_FILES):
        return "that name is kept for the skill's own text, settings and cases"
    return why_unsafe(path) or next(filter(None, map(clutter, parts)), "")


def too_many_files() -> TooLarge:
    return TooLarge(f"A skill may have {MAX_FILES:,} files, of {MAX_SKILL_BYTES >> 20} MiB in all.")


class Layout:
    """The paths of one folder, to find those that some disk could not hold side by side."""

    def __init__(self) -> None:
        self._files: dict[str, str] = {}
        self._folders: dict[str, str] = {}

    def add(self, path: str) -> str:
        """Adds a file, and returns how it clashes with an earlier one, or ''."""
        key = unicodedata.normalize("NFC", path).lower()
        parents = [key[:at] for at, letter in enumerate(key) if letter == "/"]
        if twin := self._files.get(key):
            return "another file has that path" if twin == path else f"some disks cannot tell it from {twin}"
        above = [self._files[parent] for parent in parents if parent in self._files]
        if other := above[0] if above else self._folders.get(key):
            return f"it and {other} cannot both be files"
        self._files[key] = path
        self._folders.update(dict.fromkeys(parents, path))
        return ""
