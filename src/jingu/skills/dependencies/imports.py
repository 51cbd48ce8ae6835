"""Reads what a skill imports, following its own modules, without running any of it."""

from __future__ import annotations

import ast
import posixpath
import re
import sys
import warnings
from collections.abc import Iterator, Mapping
from dataclasses import dataclass, field
from typing import NamedTuple

from jingu.skills.dependencies.well_known import packages_for

IMPORT_ERRORS = {"ImportError", "ModuleNotFoundError", "Exception", "BaseException"}
MACHINE_TESTS = {"platform", "version_info", "system", "find_spec"}
"""An `if` that mentions one of these chooses its imports by the machine."""
RUNS_FILES = re.compile(r"sys\.executable|spec_from_file_location|run_path|[\"']python3?[\"']")
FILE_NAME = re.compile(r"[\"'/]([\w-]+\.py)[\"']")
STANDARD = sys.stdlib_module_names | {"__main__"}


@dataclass
class Imports:
    local: list[str] = field(default_factory=list)
    """The folder's own files that the start file leads to, without the start file."""
    standard: list[str] = field(default_factory=list)
    third_party: list[str] = field(default_factory=list)
    optional: set[str] = field(default_factory=set)
    """Root names that the code can do without: every import of them is guarded."""
    deferred: set[str] = field(default_factory=set)
    """Root names that loading the start file does not need: the optional ones, and those inside functions."""


class Import(NamedTuple):
    module: str
    members: tuple[str, ...] = ()
    level: int = 0
    optional: bool = False
    deferred: bool = False


def imported_modules(sources: Mapping[str, str], start: str) -> Imports:
    """Returns what `start` imports, itself or through the folder's other modules.

    Imports that never run are left out: those for type checkers, and those in a helper's `__main__` block.
    A file that does not parse imports nothing; running it reports the error.
    """
    finder = _Finder(sources, start)
    outside: list[Import] = []
    reached = {(start, False, False)}
    waiting = list(reached)
    while waiting:
        path, optional, deferred = waiting.pop()
        next_files = {(file, True, True) for file in finder.scripts_run_by(path)}
        for found in _imports_in(sources.get(path, ""), is_start=path == start):
            found = found._replace(optional=found.optional or optional, deferred=found.deferred or deferred)
            files = finder.files_of(found, path)
            if files is None:
                outside.append(found)
            next_files |= {(file, found.optional, found.deferred) for file in files or ()}
        waiting += sorted(next_files - reached)
        reached |= next_files

    names = {name for found in outside for name in _dotted_names(found)}
    roots = {_root(found.module) for found in outside}
    needed = [found for found in outside if not found.optional]
    return Imports(
        local=sorted({path for path, _, _ in reached} - {start}),
        standard=sorted(name for name in names if _root(name) in STANDARD),
        third_party=sorted(name for name in names if _root(name) not in STANDARD),
        optional=roots - {_root(found.module) for found in needed},
        deferred=roots - {_root(found.module) for found in needed if not found.deferred},
    )


def _root(module: str) -> str:
    return module.partition(".")[0]


def _dotted_names(found: Import) -> list[str]:
    """Returns the module, or its members where those are the packages, as in `from google import genai`."""
    members = [f"{found.module}.{member}" for member in found.members]
    if not packages_for(found.module) and any(map(packages_for, members)):
        return members
    return [found.module]


class _Finder:
    """Finds the folder's own files for an import."""

    def __init__(self, sources: Mapping[str, str], start: str) -> None:
        self._sources, self._home = sources, posixpath.dirname(start)
        self._modules = {path for path in sources if path.endswith(".py")}
        self._folders = {""} | {folder for path in self._modules for folder in _parents(path)}
        self._path_changed = self._changes_path(start)

    def scripts_run_by(self, path: str) -> list[str]:
        """Returns the folder's files that this one may start as a child process, or load by their path."""
        text = self._sources.get(path, "")
        names = set(FILE_NAME.findall(text)) if RUNS_FILES.search(text) else set()
        return [file for file in self._modules if posixpath.basename(file) in names]

    def files_of(self, found: Import, importer: str) -> list[str] | None:
        """Returns the files that the import runs, or None if it is not of the folder."""
        beside = posixpath.dirname(importer)
        if found.level:
            base = posixpath.normpath(posixpath.join(beside, *[".."] * (found.level - 1)))
            return self._files_under("" if base == "." else base, found)
        root = _root(found.module)
        is_library = root in STANDARD or any(map(packages_for, _dotted_names(found)))
        bases = [self._home]
        if root not in STANDARD:
            bases += [""] if is_library else [beside, "", *_parents(importer)]
        if root not in STANDARD and self._path_changed:
            # A package's own `yaml.py` is no reason to leave out the library.
            bases += sorted(
                f for f in self._folders if not is_library or f"{f}/__init__.py" not in self._modules
            )
        for base in bases:
            # A file named after the library that it uses means the library.
            files = [file for file in self._files_under(base, found) if not is_library or file != importer]
            if files or (not is_library and posixpath.join(base, root) in self._folders):
                self._path_changed |= any(map(self._changes_path, files))
                return files
        return None

    def _changes_path(self, path: str) -> bool:
        text = self._sources.get(path, "")
        return "sys.path" in text or "addsitedir" in text

    def _files_under(self, base: str, found: Import) -> list[str]:
        parts = found.module.split(".") if found.module else []
        stems = [posixpath.join(base, *parts[:depth]) for depth in range(1, len(parts) + 1)]
        stems += [posixpath.join(base, *parts, member) for member in found.members]
        files = [file for stem in stems for file in (f"{stem}/__init__.py", f"{stem}.py")]
        if found.level:
            files.append(posixpath.join(base, "__init__.py"))
        return [file for file in files if file in self._modules]


def _parents(path: str) -> Iterator[str]:
    while path := path.rpartition("/")[0]:
        yield path


def _imports_in(text: str, *, is_start: bool) -> Iterator[Import]:
    try:
        with warnings.catch_warnings(action="ignore"):
            tree = ast.parse(text.removeprefix("\ufeff"))
    except (SyntaxError, ValueError, RecursionError, MemoryError):
        return
    waiting: list[tuple[ast.AST, bool, bool]] = [(tree, False, False)]
    while waiting:
        node, optional, deferred = waiting.pop()
        if isinstance(node, ast.Import):
            yield from (Import(alias.name, (), 0, optional, deferred) for alias in node.names)
        elif isinstance(node, ast.ImportFrom):
            members = tuple(alias.name for alias in node.names if alias.name != "*")
            yield Import(node.module or "", members, node.level, optional, deferred)
        elif module := _imported_by_call(node):
            yield Import(module, (), 0, optional, deferred)
        deferred |= isinstance(node, ast.FunctionDef | ast.AsyncFunctionDef | ast.Lambda)
        children = list(_children(node, is_start))
        waiting += [(child, optional or guarded, deferred) for child, guarded in reversed(children)]


def _imported_by_call(node: ast.AST) -> str:
    match node:
        case ast.Call(func=function, args=[ast.Constant(value=str(module)), *_]):
            is_import = _names(function) & {"import_module", "__import__"}
            if is_import and all(part.isidentifier() for part in module.split(".")):
                return module
    return ""


def _children(node: ast.AST, is_start: bool) -> Iterator[tuple[ast.AST, bool]]:
    """Yields the children that may run, each with whether the code gets by if an import in it fails."""
    guarded: list[ast.stmt] | list[ast.AST] = []
    skipped: list[ast.stmt] = []
    if isinstance(node, ast.If):
        names = _names(node.test)
        if isinstance(node.test, ast.Name | ast.Attribute) and "TYPE_CHECKING" in names:
            skipped = node.body
        elif _is_main_test(node.test):
            guarded, skipped = node.body, [] if is_start else node.body
        elif names & MACHINE_TESTS or names == {"os", "name"}:
            guarded = node.body + node.orelse
    elif isinstance(node, ast.Try):
        if any(not handler.type or _names(handler.type) & IMPORT_ERRORS for handler in node.handlers):
            guarded = [*node.body, *node.handlers, *node.orelse]
    elif isinstance(node, ast.With) and any(_names(item) & IMPORT_ERRORS for item in node.items):
        guarded = node.body
    guarded_ids, skipped_ids = set(map(id, guarded)), set(map(id, skipped))
    for child in ast.iter_child_nodes(node):
        if id(child) not in skipped_ids:
            yield child, id(child) in guarded_ids


def _is_main_test(test: ast.expr) -> bool:
    match test:
        case ast.Compare(ast.Name("__name__"), [ast.Eq()], [ast.Constant("__main__")]):
            return True
    return False


def _names(node: ast.AST) -> set[str]:
    parts = list(ast.walk(node))
    attributes = {part.attr for part in parts if isinstance(part, ast.Attribute)}
    return attributes | {part.id for part in parts if isinstance(part, ast.Name)}
