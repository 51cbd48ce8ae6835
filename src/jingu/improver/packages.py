"""Tells which packages a model's code would install, before any is installed."""

from __future__ import annotations

from collections.abc import Iterable, Mapping
from dataclasses import dataclass

from packaging.requirements import Requirement
from packaging.utils import canonicalize_name

from jingu.skills.dependencies.errors import UnknownImport
from jingu.skills.dependencies.imports import imported_modules
from jingu.skills.dependencies.requirements import requirements_of
from jingu.skills.dependencies.well_known import is_well_known, packages_for
from jingu.skills.records import Folder


@dataclass(frozen=True)
class NewPackages:
    requirements: list[str]
    """Those that the old code does not have."""
    unknown: list[str]
    """Those of them that only the owner may agree to install."""
    undeclared: list[str]
    """Those of the unknown ones that are only imported, and are taken to be named as their module is."""


def new_packages(
    old_sources: Mapping[str, str], old: Folder, sources: Mapping[str, str], starts: list[str]
) -> NewPackages:
    """Compares the code that begins at `starts`, before and after. Raises `Invalid` for a bad declaration."""
    old_starts = [start for start in starts if start in old_sources]
    before = {*old["requirements"], *all_requirements(old_sources, old_starts, old["declared"])}
    present = {_name(requirement) for requirement in (*before, *old["lock"])}
    added = set(all_requirements(sources, starts, old["declared"])) - before
    unknown = {item for item in added if not (is_well_known(_name(item)) or _name(item) in present)}
    modules = _unknown_imports(sources, starts) - _unknown_imports(old_sources, old_starts)
    modules = {module for module in modules if canonicalize_name(module) not in present}
    # A package that the code newly declares may well be the one that provides a module of another name.
    if any(_declares(sources, start, old["declared"], unknown) for start in starts):
        modules = set()
    undeclared = {str(canonicalize_name(module)) for module in modules}
    return NewPackages(sorted(added | undeclared), sorted(unknown | undeclared), sorted(undeclared))


def all_requirements(sources: Mapping[str, str], starts: Iterable[str], declared: list[str]) -> list[str]:
    """Returns the requirements of every start, taking an unknown import for a package of the same name."""
    found: set[str] = set()
    for start in starts:
        try:
            found.update(requirements_of(sources, start, declared))
        except UnknownImport as error:
            found.update(requirements_of(sources, start, error.modules))
    return sorted(found)


def _declares(sources: Mapping[str, str], start: str, declared: list[str], packages: set[str]) -> bool:
    try:
        return bool(packages) and not packages.isdisjoint(requirements_of(sources, start, declared))
    except UnknownImport:
        return False


def _unknown_imports(sources: Mapping[str, str], starts: list[str]) -> set[str]:
    modules: set[str] = set()
    for start in starts:
        imports = imported_modules(sources, start)
        roots = {module.partition(".")[0] for module in imports.third_party if not packages_for(module)}
        modules |= roots - imports.optional
    return modules


def _name(requirement: str) -> str:
    return canonicalize_name(Requirement(requirement).name)
