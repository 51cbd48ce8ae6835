"""Reads the requirements that a skill's files declare, and accepts only names and versions."""

from __future__ import annotations

import posixpath
import re
import tomllib
from collections.abc import Iterator, Mapping
from typing import Any

from packaging.requirements import InvalidRequirement, Requirement
from packaging.utils import canonicalize_name

from jingu.platform.errors import Invalid
from jingu.skills.dependencies.index_settings import UV_INDEX_KEYS

SCRIPT_HEADER = re.compile(r"^# /// script[ \t]*\n((?:#(?: .*)?\n)*?)# ///[ \t]*$", re.MULTILINE)
INCLUDE = re.compile(r"(-r|-c|--requirement|--constraint)[\s=]*(\S.*)")
INDEX_OPTION = re.compile(r"-[if]|--((extra-)?index-url|no-index|find-links|trusted-host)")
HARMLESS_OPTION = re.compile(r"--(require-hashes|prefer-binary|only-binary)\b")
ARCHIVES = (".whl", ".zip", ".tar", ".tar.gz", ".tgz", ".tar.bz2", ".tar.xz", ".tar.zst", ".egg")
NAMES_ONLY = "Only names and versions are accepted, such as pandas>=2."


def parse_requirement(text: str, where: str) -> Requirement:
    """Returns a requirement with its name in standard form. Refuses a path, a URL or an option."""
    text = text.strip()
    if INDEX_OPTION.match(text):
        option = re.split(r"[\s=]", text)[0] if text.startswith("--") else text[:2]
        raise _index_refused(where, option)
    shown = re.sub(r"://\S*", "://...", text)[:120]  # A URL may hold a password.
    if text.startswith("-"):
        raise Invalid(f"{where}: {shown!r} is an option of pip. {NAMES_ONLY}")
    name = re.split(r"[\s;\[<>=!~(]", text)[0]
    if (
        re.search(r"[/\\@]", text.partition(";")[0])
        or name.startswith(".")
        or name.lower().endswith(ARCHIVES)
    ):
        raise Invalid(f"{where}: {shown!r} is a path or a URL. {NAMES_ONLY}")
    try:
        requirement = Requirement(text)
    except InvalidRequirement:
        raise Invalid(f"{where}: {shown!r} is not a requirement. {NAMES_ONLY}") from None
    # A marker's string may spell a line break, which would begin another requirement in uv's file.
    if not re.fullmatch(r'[\w .,;<>=!~*+()\[\]"-]+', str(requirement), re.ASCII):
        raise Invalid(f"{where}: {shown!r} is not a requirement. {NAMES_ONLY}")
    requirement.name = canonicalize_name(requirement.name)
    return requirement


def declared_in_files(sources: Mapping[str, str], start: str) -> list[Requirement]:
    """Returns the requirements of the start file's header, or else of the nearest file that lists any."""
    if header := SCRIPT_HEADER.search(_clean(sources.get(start, ""))):
        where = f"The script header of {start}"
        table = _toml(re.sub(r"(?m)^# ?", "", header[1]), where)
        if found := _listed(table, table, where):
            return found
    paths = {path.lower(): path for path in sorted(sources)}
    folder = start
    while folder:
        folder = folder.rpartition("/")[0]
        for name, read in (("requirements.txt", _requirements_file), ("pyproject.toml", _pyproject)):
            path = paths.get(posixpath.join(folder, name).lower())
            if path and (found := read(sources, path)):
                return found
    return []


def _clean(text: str) -> str:
    return text.removeprefix("\ufeff").replace("\r\n", "\n").replace("\r", "\n")


def _toml(text: str, where: str) -> dict[str, Any]:
    try:
        return tomllib.loads(text)
    except tomllib.TOMLDecodeError as error:
        raise Invalid(f"{where} is not valid TOML: {error}.") from error


def _listed(project: dict[str, Any], document: dict[str, Any], where: str) -> list[Requirement]:
    """Returns the `dependencies` of a TOML table, unless the document has them come from somewhere else."""
    entries = project.get("dependencies", [])
    if not isinstance(entries, list) or not all(isinstance(entry, str) for entry in entries):
        raise Invalid(f'{where}: dependencies must be a list of strings, such as ["pandas>=2"].')
    requirements = [parse_requirement(entry, where) for entry in entries]
    # Ignoring these would install whatever the server's index has under the same name.
    uv = _table(_table(document, "tool"), "uv")
    if requirements and (keys := sorted(UV_INDEX_KEYS & set(uv))):
        raise _index_refused(where, f"tool.uv.{keys[0]}")
    elsewhere = set(map(canonicalize_name, _table(uv, "sources")))
    for requirement in requirements:
        if requirement.name in elsewhere:
            raise Invalid(
                f"{where}: tool.uv.sources gives {requirement.name} a path, URL or index. {NAMES_ONLY}"
            )
    return requirements


def _table(parent: dict[str, Any], name: str) -> dict[str, Any]:
    table = parent.get(name)
    return table if isinstance(table, dict) else {}


def _index_refused(where: str, option: str) -> Invalid:
    return Invalid(
        f"{where}: a skill cannot choose its index ({option}). "
        "Remove the option, and set the index in the server's uv or pip settings."
    )


def _pyproject(sources: Mapping[str, str], path: str) -> list[Requirement]:
    document = _toml(_clean(sources[path]), path)
    return _listed(_table(document, "project"), document, path)


def _requirements_file(sources: Mapping[str, str], path: str) -> list[Requirement]:
    """Reads a file in pip's format with those that it includes. Constraints narrow the names listed."""
    requirements: list[Requirement] = []
    constraints: list[Requirement] = []
    files = [(path, False)]
    for file, constrains in files:
        for number, line in _logical_lines(sources[file]):
            where = f"{file}, line {number}"
            if include := INCLUDE.fullmatch(line):
                other = _included_path(sources, file, include[2], where)
                entry = (other, constrains or include[1] in ("-c", "--constraint"))
                if entry not in files:
                    files.append(entry)
            elif not HARMLESS_OPTION.match(line):
                requirement = parse_requirement(re.sub(r"\s--hash[=\s]\s*\S+", "", line), where)
                (constraints if constrains else requirements).append(requirement)
    names = {requirement.name for requirement in requirements}
    return requirements + [constraint for constraint in constraints if constraint.name in names]


def _included_path(sources: Mapping[str, str], file: str, named: str, where: str) -> str:
    if "://" in named:
        raise Invalid(f"{where}: a URL cannot be included. {NAMES_ONLY}")
    path = posixpath.normpath(posixpath.join(posixpath.dirname(file), named.strip("\"'").replace("\\", "/")))
    if path not in sources:
        raise Invalid(f"{where} includes {named}, which is not in the skill's folder.")
    return path


def _logical_lines(text: str) -> Iterator[tuple[int, str]]:
    """Yields each line with its number, comments removed and continuations joined."""
    joined, first = "", 0
    for number, line in enumerate([*_clean(text).split("\n"), ""], 1):
        line = re.sub(r"(^|\s)#.*", "", line).rstrip()
        first = first if joined else number
        joined += line.removesuffix("\\")
        if not line.endswith("\\"):
            if joined.strip():
                yield first, joined.strip()
            joined = ""
