"""Finds the skills in a file, a folder tree or a zip, and accounts for every file there."""

from __future__ import annotations

import posixpath
import re
import zipfile
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any

from jingu.client.folders import is_markdown
from jingu.platform.errors import Invalid, JinguError
from jingu.platform.text import detect_encoding
from jingu.platform.values import fingerprint
from jingu.sandbox.source import tidy
from jingu.skills import playbook
from jingu.skills.outside_calls.permissions import read_permissions
from jingu.skills.records import Kind
from jingu.skills.sources.folders import as_text
from jingu.skills.sources.paths import CASE_FILES, MANIFEST, SKILL_FILE, is_skill_file, why_not_allowed
from jingu.skills.transfer.bodies import join_bodies
from jingu.skills.transfer.conform import slug
from jingu.skills.transfer.manifest import read_manifest
from jingu.skills.transfer.trees import Tree, TreeFile, open_zip, read_folder, read_zip

_MAX_TEXT = 4 << 20
_COMPANIONS = ("references", "scripts", "assets")
_MARKDOWN = (".md", ".markdown", ".mdx", ".txt")


@dataclass
class Package:
    """One skill as found. If `problem` is set, it cannot be imported."""

    origin: str
    folder: str
    name: str = ""
    kind: Kind = "playbook"
    text: str = ""
    main: str = ""
    """A code skill's `main`, if the package states one."""
    source_path: str = ""
    entry: str = ""
    dependencies: list[str] | None = None
    """None if the package says nothing of them."""
    settings: dict[str, Any] = field(default_factory=dict)
    permissions: dict[str, Any] | None = None
    """None if the package says nothing of them."""
    cases: list[dict[str, Any]] = field(default_factory=list)
    files: dict[str, TreeFile] = field(default_factory=dict)
    case_files: dict[str, TreeFile] = field(default_factory=dict)
    notes: list[str] = field(default_factory=list)
    skipped: list[tuple[str, str]] = field(default_factory=list)
    problem: str = ""


@dataclass
class Found:
    packages: list[Package]
    skipped: list[tuple[str, str]]
    """What belongs to no skill, each with its reason."""
    followed: list[tuple[str, str]]


@contextmanager
def find_skills(path: Path, *, follow_links: bool = False) -> Iterator[Found]:
    """Finds the skills at a path. Their files can be read until the block ends."""
    if path.is_dir():
        yield _gather(read_folder(path, follow_links=follow_links), path)
    elif not path.is_file():
        raise Invalid(f"{path} is not a file or a folder.")
    elif path.suffix.lower() == ".zip" or zipfile.is_zipfile(path):
        with open_zip(path) as archive:
            yield _gather(read_zip(archive, path.stem), path)
    elif path.suffix.lower() in _MARKDOWN:
        yield _one_file(path, follow_links)
    else:
        hint = " Publish a Python file with `jingu push`." if path.suffix.lower() == ".py" else ""
        raise Invalid(f"{path} is not a {SKILL_FILE}, a folder or a zip.{hint}")


def _one_file(path: Path, follow_links: bool) -> Found:
    """Reads a single file as a skill. Its folder counts only if it is the skill's own."""
    real = path.resolve()
    entry = TreeFile(real.stat().st_size, False, lambda _: real.read_bytes())
    if not is_skill_file(real.name):
        stem = re.sub(r"(?i)[._-]skill$", "", path.stem)
        return Found([_package(str(path), stem, entry, {})], [], [])
    alone = _package(str(path), "", entry, {})
    own_folder = alone.name == slug(real.parent.name) or (real.parent / MANIFEST).is_file()

    def leave_out(name: str) -> str:
        wanted = own_folder or name == real.name or name.lower() in _COMPANIONS
        return "" if wanted else "only the file was given; give its folder to take this too"

    tree = read_folder(real.parent, follow_links=follow_links, leave_out=leave_out)
    return _gather(tree, path.parent, only=real.name)


def _gather(tree: Tree, root: Path, only: str = "") -> Found:
    """Makes packages of a tree. Each file belongs to the nearest skill above it."""
    mains: dict[str, str] = {}
    for path in sorted(tree.files, key=lambda path: (posixpath.basename(path) != SKILL_FILE, path)):
        if is_skill_file(path) and only in ("", path):
            mains.setdefault(path.removesuffix(posixpath.basename(path)), path)

    def owner(path: str) -> str | None:
        parts = path.rstrip("/").split("/")
        folders = ("".join(f"{part}/" for part in parts[:at]) for at in reversed(range(len(parts))))
        return None if ".." in parts else next((folder for folder in folders if folder in mains), None)

    files: dict[str, dict[str, TreeFile]] = {folder: {} for folder in mains}
    skipped = list(tree.skipped)
    for path, entry in sorted(tree.files.items()):
        if (folder := owner(path)) is None:
            skipped.append((path, f"it is in no folder with a {SKILL_FILE}"))
        elif path != mains[folder]:
            files[folder][path.removeprefix(folder)] = entry
    packages = {
        folder: _package(
            f"{root}/{main}", posixpath.basename(folder[:-1]) or tree.name, tree.files[main], files[folder]
        )
        for folder, main in sorted(mains.items())
    }
    for folder in filter(None, packages):
        if (outer := owner(folder)) is not None:
            packages[outer].notes.append(f"{folder.removeprefix(outer)} is taken as a skill of its own.")
    loose = []
    for path, reason in sorted(skipped):
        if (folder := owner(path)) is None:
            loose.append((f"{root}/{path}", reason))
        else:
            packages[folder].skipped.append((path.removeprefix(folder), reason))
    return Found(list(packages.values()), loose, [(f"{root}/{path}", to) for path, to in tree.followed])


def _package(origin: str, folder: str, main: TreeFile, files: dict[str, TreeFile]) -> Package:
    package = Package(origin, folder, slug(folder))
    try:
        package.text = _text(SKILL_FILE, main)
        if re.fullmatch(r"[\w./-]*/[\w.-]+\.(?i:md)", package.text.strip()):
            raise Invalid(f"It holds only the path {package.text.strip()}: a link that was copied as a file.")
        given = playbook.front_matter(package.text).get("name")
        given = given.strip() if isinstance(given, str) else ""
        package.name = _name(given, folder)
        if MANIFEST in files:
            _apply_manifest(package, files, given)
        elif package.name != given:
            why = f"{given!r} is not lowercase letters, digits and hyphens" if given else "it gives no name"
            package.notes.append(f"Named {package.name}, since {why}.")
    except JinguError as error:
        package.problem = str(error)
    for path, entry in files.items():
        if reason := why_not_allowed(path):
            package.skipped.append((path, reason))
        else:
            package.files[path] = entry
    return package


def _name(given: str, folder: str) -> str:
    """Chooses a skill's name. The folder's Latin name beats one that would lose its letters."""
    for text in (given, folder):
        if slug(text) and all(slug(letter) for letter in text if letter.isalpha()):
            return slug(text)
    return slug(given) or slug(folder) or f"skill-{fingerprint(given or folder)[:6]}"


def _read(path: str, entry: TreeFile, *limit: int) -> bytes:
    try:
        return entry.read(*limit)
    except JinguError as error:
        raise Invalid(f"{path}: {error}.") from error


def _text(path: str, entry: TreeFile) -> str:
    text = as_text(data := _read(path, entry, _MAX_TEXT))
    if text and (doubt := detect_encoding(data).doubt):
        raise Invalid(f"{path} {doubt}. Save it as UTF-8.")
    if text is None or not text.strip():
        raise Invalid(f"{path} is {'not text' if text is None else 'empty'}.")
    return tidy(text)


def _apply_manifest(package: Package, files: dict[str, TreeFile], given_name: str) -> None:
    manifest = read_manifest(_read(MANIFEST, files.pop(MANIFEST)))
    if manifest.name and given_name == manifest.exported_as:
        package.name = manifest.name
    package.settings = manifest.settings.model_dump(exclude_unset=True)
    if not manifest.settings.description:
        package.settings.pop("description", None)
    package.permissions = dict(read_permissions(manifest.permissions))
    package.dependencies = manifest.dependencies
    package.case_files = {path: files.pop(path) for path in list(files) if path.startswith(f"{CASE_FILES}/")}
    bodies = package.case_files
    package.cases = join_bodies(
        manifest.cases, lambda path: _read(path, bodies[path]) if path in bodies else None
    )
    parts = playbook.split(package.text)
    if manifest.source:
        if manifest.source not in files:
            raise Invalid(f"The source {manifest.source}, which {MANIFEST} names, is not there.")
        if manifest.written not in ("", fingerprint(package.text)):
            package.skipped.append((SKILL_FILE, "it was edited, but it is made from the skill's source"))
        package.kind, package.entry = "prompt" if is_markdown(manifest.source) else "code", manifest.entry
        package.main, package.source_path = manifest.main, manifest.source
        package.text = _text(manifest.source, files.pop(manifest.source))
        if package.kind == "prompt":
            package.skipped += [(path, "a prompt is its text alone") for path in files]
            files.clear()
    elif manifest.original_head is not None and manifest.written == fingerprint(parts.head):
        package.text = manifest.original_head + parts.rest
    elif manifest.original_head is not None:
        package.notes.append("Its front matter was edited after export, and is taken as it stands.")
