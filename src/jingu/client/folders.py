"""A skill's folder on this machine: which of its files are sent, and which is the main one."""

from __future__ import annotations

import json
import os
import re
import unicodedata
from collections.abc import Callable, Collection
from contextlib import suppress
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any

from pathspec import GitIgnoreSpec

from jingu.client.errors import ClientError
from jingu.client.files import read_local

TEXT_MEMBER = {"code": "source", "playbook": "markdown", "prompt": "prompt"}
"""The member of a request, and of a skill as it is shown, that holds each kind's text."""
_FRONT_MATTER = re.compile(r"\s*+-{3,}\s.*?\n-{3}", re.DOTALL)
_PLACEHOLDER = re.compile(r"(?<!\\)\{\{\s*+[^\W\d]\w*+(?: *+: *+file)?\s*+\}\}")
_MANIFEST = "jingu-skill.json"
_CASE_FILES = "jingu-case-files"
_MAX_FILES = 20_000
_CLUTTER = re.compile(
    r"\.(git|hg|svn|idea|vscode|tox|nox|venv|coverage|ds_store|ipynb_checkpoints|gitignore|gitattributes|\w+_cache)"
    r"|__pycache__|__macosx|node_modules|thumbs\.db|desktop\.ini|\._.*|~\$.*|.*(~|\.pyc|\.swp|\.egg-info)",
    re.IGNORECASE,
)
_SECRETS = re.compile(
    r"\.env(\.(?!example$|sample$|template$).+)?|.+\.env|\.(envrc|netrc|pypirc|ssh|aws|jingu)", re.IGNORECASE
)
_NEVER_MAIN = re.compile(r"(test_.*|.*_test|tests?|conftest|setup|noxfile|__init__)\.py")
_Rules = list[tuple[Path, GitIgnoreSpec]]


@dataclass
class Listing:
    files: dict[str, Path] = field(default_factory=dict)
    """By their paths inside the folder, with forward slashes."""
    left_out: dict[str, str] = field(default_factory=dict)
    """Paths and the reasons. A folder's path ends in a slash. Caches and the like are not listed."""


def list_folder(root: Path, wanted: Callable[[str], bool] = lambda _: True) -> Listing:
    """Lists the files that belong in a skill. `wanted` chooses among the names at the top."""
    root, listing = root.resolve(), Listing()
    waiting = [(root, _outer_rules(root))]
    while waiting:
        folder, rules = waiting.pop()
        rules = rules + _rules_in(folder)
        try:
            entries = sorted(folder.iterdir())
        except OSError as error:
            raise ClientError(f"Cannot read {folder}: {error.strerror}.") from None
        for entry in entries:
            path = unicodedata.normalize("NFC", entry.relative_to(root).as_posix())
            if _CLUTTER.fullmatch(entry.name) or (folder == root and not wanted(path)):
                continue
            if reason := _reason_to_leave_out(entry, root, rules):
                listing.left_out[path + "/" * entry.is_dir()] = reason
            elif entry.is_dir():
                waiting.append((entry, rules))
            else:
                listing.files[path] = entry
        if len(listing.files) > _MAX_FILES:
            raise ClientError(f"{root} holds over {_MAX_FILES:,} files. Give the skill a folder of its own.")
    return listing


def _reason_to_leave_out(entry: Path, root: Path, rules: _Rules) -> str:
    if _SECRETS.fullmatch(entry.name):
        return "it may hold secrets"
    if os.path.exists(entry / "pyvenv.cfg") or os.path.exists(entry / "conda-meta"):
        return "it is a virtual environment"
    if _is_ignored(entry, rules):
        return ".gitignore ignores it"
    if not (entry.is_file() or entry.is_dir()):
        return "it is not a regular file"
    if entry.is_symlink() and (entry.is_dir() or not entry.resolve().is_relative_to(root)):
        return f"it is a link to {entry.resolve()}"
    if entry.name.lower() in (_MANIFEST, _CASE_FILES):
        return "it holds cases and settings, and is no file of the skill"
    if entry.name.lower() == "skill.md" and entry.parent != root:
        return "it is another skill's text"
    return ""


def _rules_in(folder: Path) -> _Rules:
    if not (folder / ".gitignore").is_file():
        return []
    data = read_local(folder / ".gitignore")
    patterns: list[Any] = []
    for line in data.decode(json.detect_encoding(data), "replace").splitlines():
        # Git, too, passes over a pattern that it cannot read.
        with suppress(ValueError, re.error):
            patterns += GitIgnoreSpec.from_lines([line]).patterns
    return [(folder, GitIgnoreSpec(patterns))]


def _outer_rules(root: Path) -> _Rules:
    """Returns the rules of the repository around `root`, but for those that ignore all of `root`."""
    rules: _Rules = []
    for folder in (root, *root.parents):
        if folder != root:
            rules = [rule for rule in _rules_in(folder) if not _is_ignored(root, [rule])] + rules
        if (folder / ".git").exists():
            return rules
    return []


def _is_ignored(entry: Path, rules: _Rules) -> bool:
    for folder, spec in reversed(rules):
        ignored = spec.check_file(entry.relative_to(folder).as_posix() + "/" * entry.is_dir()).include
        if ignored is not None:
            return ignored
    return False


def find_main(root: Path, files: Collection[str], known: str = "") -> str:
    """Returns the path of the folder's SKILL.md or main Python file. `known` is the live version's."""
    # An exported code skill has a SKILL.md too.
    with suppress(OSError, ValueError, KeyError, TypeError):
        if (source := json.loads((root / _MANIFEST).read_bytes())["source"]) in files:
            return str(source)
    if known in files:
        return known
    playbook = next((path for path in files if path.lower() == "skill.md"), None)
    if playbook:
        return playbook
    modules = [path for path in files if path.lower().endswith(".py") and "/" not in path]
    texts = {
        path: read_local(root / path).decode("latin-1") for path in modules if not _NEVER_MAIN.fullmatch(path)
    }
    imports = " ".join(re.findall(r"(?m)^\s*(?:import|from)\s.*", "\n".join(texts.values())))
    imported = set(re.findall(r"\w+", imports))
    usual = ("main", "skill", "__main__", root.resolve().name.lower().replace("-", "_"))
    hints: list[Callable[[str], object]] = [
        lambda path: path[:-3] not in imported,
        lambda path: path[:-3].lower().replace("-", "_") in usual,
        lambda path: re.search(r"(?m)^(async )?def run\(", texts[path]),
    ]
    candidates = sorted(texts)
    for hint in hints:
        candidates = list(filter(hint, candidates)) or candidates
    if len(candidates) == 1:
        return candidates[0]
    found = f"could be any of {', '.join(candidates)}" if candidates else "is not at its top"
    raise ClientError(
        f"{root} has no SKILL.md, and its main Python file {found}. Name it with --main, or `main=` in Python."
    )


def is_markdown(main: str) -> bool:
    return main.lower().endswith((".md", ".markdown"))


def kind_of(main: str, text: str, known: str = "") -> str:
    """Returns the kind of skill that a main file is. `known` is that of the live skill, which Markdown keeps.

    New Markdown is a prompt if it has a `{{ name }}` placeholder, unless it bears a mark of the Agent Skills
    format: it is called SKILL.md, or its front matter has a `name` and no `output`.
    """
    if not is_markdown(main):
        return "code"
    if known in ("playbook", "prompt"):
        return known
    front = _FRONT_MATTER.match(text := text.removeprefix("\ufeff").replace("\r", "\n"))
    keys = re.findall(r"""(?m)^["']?(\w+)["']?\s*:""", front[0].lower()) if front else []
    marked = Path(main).name.lower() == "skill.md" or ("name" in keys and "output" not in keys)
    return "prompt" if _PLACEHOLDER.search(text) and not marked else "playbook"


def take_main(listing: Listing, main: str) -> None:
    """Removes the main file from the other files, and the SKILL.md that a code skill cannot have."""
    listing.files.pop(main, None)
    listing.left_out.pop(main, None)
    for path in [path for path in listing.files if path.lower() == "skill.md"]:
        del listing.files[path]
        listing.left_out[path] = f"the skill's text is {main}"
