"""A function as a source that stands alone, with the imports, helpers and constants that it uses."""

from __future__ import annotations
import __future__

import ast
import builtins
import importlib.util
import inspect
import os
import pprint
import symtable
import sys
import warnings
from collections.abc import Callable, Iterator
from contextlib import suppress
from dataclasses import dataclass
from pathlib import Path
from types import FunctionType, ModuleType
from typing import Any

from jingu.client.errors import ClientError

_FUTURE = "from __future__ import annotations\n"
_MUTATORS = ("append", "extend", "insert", "add", "update", "setdefault", "pop", "remove", "clear", "sort")
_Function = ast.FunctionDef | ast.AsyncFunctionDef
_Statement = tuple[ast.stmt, str]


def bundle(function: Callable[..., Any]) -> tuple[str, str]:
    """Returns the source, and the name of the function in it. Raises `ClientError` for what cannot be carried."""
    inner = inspect.unwrap(function)
    if not isinstance(inner, FunctionType) or inner.__name__ == "<lambda>":
        raise ClientError(f"{function!r} cannot be a skill. Write a plain function with `def`.")
    with warnings.catch_warnings(action="ignore"):
        return _Bundle(inner).source(), inner.__code__.co_name


def own_modules(function: Callable[..., Any], source: str) -> dict[str, Path]:
    """Returns the modules beside a function's file or notebook that its source imports, and that those import."""
    file = inspect.unwrap(function).__globals__.get("__file__")
    home = Path(file).resolve().parent if file else Path.cwd()
    found: dict[str, Path] = {}
    waiting: list[tuple[str | bytes, str | None]] = [(source, None)]
    for text, package in waiting:
        for name in _imported_names(text, package):
            stem = name.replace(".", "/")
            for path in (f"{stem}.py", f"{stem}/__init__.py"):
                if path not in found and (home / path).is_file():
                    found[path] = home / path
                    waiting.append((found[path].read_bytes(), ".".join(Path(path).parent.parts)))
    return found


def _imported_names(text: str | bytes, package: str | None) -> Iterator[str]:
    """Yields each dotted name that the text imports, and the packages above it."""
    with suppress(SyntaxError, ValueError, ImportError), warnings.catch_warnings(action="ignore"):
        for node in ast.walk(ast.parse(text)):
            if isinstance(node, ast.Import | ast.ImportFrom):
                above = ""
                if isinstance(node, ast.ImportFrom):
                    above = importlib.util.resolve_name("." * node.level + (node.module or ""), package) + "."
                for alias in node.names:
                    parts = (above + alias.name).split(".")
                    yield from (".".join(parts[:end]) for end in range(1, len(parts) + 1))


@dataclass
class _Piece:
    text: str
    first: list[str]
    """The names that must be defined before it."""


class _Bundle:
    def __init__(self, function: FunctionType) -> None:
        self._function, self._globals = function, function.__globals__
        self._future = _FUTURE if function.__code__.co_flags & __future__.annotations.compiler_flag else ""
        self._statements = list(_statements(function))
        self._imports: set[str] = set()
        self._pieces: dict[str, _Piece] = {}
        self._values: dict[str, Any] = {}

    def source(self) -> str:
        name = self._function.__code__.co_name
        self._values[name] = self._function
        self._add(name, _function_text(self._function), _closure(self._function))
        ordered: list[str] = []
        seen: set[str] = set()

        def place(name: str) -> None:
            if name in self._pieces and name not in seen:
                seen.add(name)
                for earlier in self._pieces[name].first:
                    place(earlier)
                ordered.append(self._pieces[name].text)

        for each in sorted(self._pieces, key=lambda n: (n == name, callable(self._values[n]))):
            place(each)
        imports = "\n".join(sorted(self._imports, key=lambda line: (line.startswith("from"), line)))
        head = "\n\n".join(filter(None, [self._future.strip(), imports]))
        return "\n\n\n".join(filter(None, [head, *dict.fromkeys(ordered)])) + "\n"

    def _add(self, name: str, text: str, closure: dict[str, Any]) -> None:
        tree, top = ast.parse(text), symtable.symtable(self._future + text, "<skill>", "exec")
        used, hinted = sorted(set(_global_names(top))), sorted(set(_hinted_names(tree)))
        is_function = isinstance(tree.body[0], _Function) and not tree.body[0].decorator_list
        eager = [symbol.get_name() for symbol in top.get_symbols() if symbol.is_referenced()]
        self._pieces[name] = _Piece(text, (eager if is_function else used) + hinted)
        scope = self._globals | closure
        for other in used + hinted:
            if other in scope and other != "__name__":
                self._need(other, scope[other], tree, local=other in closure)
            elif other in used and other != name and not hasattr(builtins, other):
                raise ClientError(f"{name} uses {other!r}, which is not defined. Define or import it first.")

    def _need(self, name: str, value: Any, user: ast.AST, *, local: bool) -> None:
        if isinstance(value, ModuleType):
            self._imports.update(_module_imports(name, value, user))
        elif name not in self._values:
            self._values[name] = value
            self._carry(name, value, None if local else self._binding(name))
        elif _unwrapped(self._values[name]) is not _unwrapped(value):
            raise ClientError(f"The name {name!r} stands for two different things here. Rename one of them.")

    def _carry(self, name: str, value: Any, binding: _Statement | None) -> None:
        inner, node = _unwrapped(value), binding[0] if binding else None
        own = isinstance(inner, FunctionType) and inner.__globals__ is self._globals
        imported = isinstance(node, ast.ImportFrom) and not node.level
        if own and inner.__code__.co_name == name:
            self._add(name, _function_text(inner), _closure(inner))
        elif (literal := _literal(name, value)) and not (imported and _from_standard_library(node)):
            # Its value now is what the function would see, however it came about.
            self._pieces[name] = _Piece(f"{name} = {literal}", [])
        elif imported and isinstance(node, ast.ImportFrom):
            alias = next(a for a in node.names if (a.asname or a.name) == name)
            self._imports.add(f"from {node.module} import {ast.unparse(alias)}")
        elif binding and not isinstance(node, ast.ImportFrom) and self._stands_alone(name, binding):
            self._add(name, binding[1], {})
        elif line := _import_of(name, value, self._globals.get("__name__")):
            self._imports.add(line)
        else:
            raise ClientError(
                f"{self._function.__name__} needs {name!r}, of type {type(value).__name__}, which cannot be "
                "written into its source. Define it in one top-level statement, or pass it as a parameter."
            )

    def _binding(self, name: str) -> _Statement | None:
        return next((s for s in reversed(self._statements) if name in _bound(s[0])), None)

    def _stands_alone(self, name: str, binding: _Statement) -> bool:
        """Returns whether one statement makes the whole value, and nothing later alters it."""
        node = binding[0]
        if isinstance(node, ast.AugAssign) or (
            isinstance(node, ast.Assign) and any(_is_name(part, name) for part in ast.walk(node.value))
        ):
            return False
        for later, _ in self._statements[self._statements.index(binding) + 1 :]:
            for part in [] if isinstance(later, _Function | ast.ClassDef) else ast.walk(later):
                if isinstance(part, ast.Subscript | ast.Attribute) and _is_name(part.value, name):
                    if not isinstance(part.ctx, ast.Load) or getattr(part, "attr", "") in _MUTATORS:
                        return False
                elif isinstance(part, ast.Call) and any(k.arg == "inplace" for k in part.keywords):
                    if any(_is_name(inner, name) for inner in ast.walk(part.func)):
                        return False
                elif isinstance(part, ast.Name) and part.id == name and not isinstance(part.ctx, ast.Load):
                    return False
        return True


def _is_name(node: ast.AST, name: str) -> bool:
    return isinstance(node, ast.Name) and node.id == name


def _unwrapped(value: Any) -> Any:
    return inspect.unwrap(value) if callable(value) and not isinstance(value, type) else value


def _from_standard_library(node: ast.AST | None) -> bool:
    return (getattr(node, "module", None) or "").partition(".")[0] in sys.stdlib_module_names


def _statements(function: FunctionType) -> Iterator[_Statement]:
    """Returns the top-level statements of the function's module, or of every cell that its notebook has run."""
    texts = function.__globals__.get("_ih")
    if not isinstance(texts, list):
        try:
            texts = ["".join(inspect.findsource(function)[0])]
        except OSError:
            texts = []
    for text in texts:
        with suppress(SyntaxError, ValueError):
            lines = text.split("\n")
            for node in ast.parse(text).body:
                if marks := getattr(node, "decorator_list", None):
                    yield node, "\n".join(lines[marks[0].lineno - 1 : node.end_lineno])
                else:
                    yield node, ast.get_source_segment(text, node) or ""


def _bound(node: ast.stmt) -> list[str]:
    if isinstance(node, _Function | ast.ClassDef):
        return [node.name]
    if isinstance(node, ast.ImportFrom):
        return [alias.asname or alias.name for alias in node.names]
    if isinstance(node, ast.Assign | ast.AnnAssign | ast.AugAssign) or type(node).__name__ == "TypeAlias":
        return [n.id for n in ast.walk(node) if isinstance(n, ast.Name) and isinstance(n.ctx, ast.Store)]
    return []


def _function_text(function: FunctionType) -> str:
    try:
        lines = inspect.getsource(function).rstrip().split("\n")
    except OSError:
        raise ClientError(
            f"Python has not kept the source of {function.__name__}. "
            "Define it in a file or a notebook, or publish its text with `source=`."
        ) from None
    if not (indent := lines[0][: len(lines[0]) - len(lines[0].lstrip())]):
        return "\n".join(lines)
    # Indentation inside a text literal is part of its value, except in a docstring.
    nodes = list(ast.walk(ast.parse("\n".join(["if True:", *lines]))))
    docstrings = [node.value for node in nodes if isinstance(node, ast.Expr)]
    texts = [n for n in nodes if isinstance(n, ast.Constant | ast.JoinedStr) and n not in docstrings]
    kept = {index for node in texts for index in range(node.lineno - 1, (node.end_lineno or 0) - 1)}
    return "\n".join(line if index in kept else line.removeprefix(indent) for index, line in enumerate(lines))


def _closure(function: FunctionType) -> dict[str, Any]:
    values = {}
    for name, cell in zip(function.__code__.co_freevars, function.__closure__ or (), strict=True):
        with suppress(ValueError):
            values[name] = cell.cell_contents
    return values


def _global_names(scope: symtable.SymbolTable) -> Iterator[str]:
    yield from (s.get_name() for s in scope.get_symbols() if s.is_referenced() and s.is_global())
    for child in scope.get_children():
        yield from (name for name in _global_names(child) if not name.startswith("__"))


def _hinted_names(tree: ast.AST) -> Iterator[str]:
    """Names in annotations, quoted ones too. The server reads the input's schema from them."""
    for node in ast.walk(tree):
        hint = getattr(node, "annotation", None) or getattr(node, "returns", None)
        parts = [hint] if hint else []
        for part in parts:
            if isinstance(part, ast.Name):
                yield part.id
            elif isinstance(part, ast.Constant) and isinstance(part.value, str):
                with suppress(SyntaxError, ValueError):
                    parts.append(ast.parse(part.value, mode="eval"))
            elif isinstance(part, ast.Subscript) and ast.unparse(part.value).endswith("Literal"):
                parts.append(part.value)
            else:
                parts.extend(ast.iter_child_nodes(part))


def _module_imports(name: str, module: ModuleType, user: ast.AST) -> set[str]:
    if module.__name__ != name:
        return {f"import {module.__name__} as {name}"}
    chains = {ast.unparse(node) for node in ast.walk(user) if isinstance(node, ast.Attribute)}
    below = {f"import {chain}" for chain in chains if chain.startswith(f"{name}.") and chain in sys.modules}
    return below or {f"import {name}"}


def _import_of(name: str, value: Any, own_module: str | None) -> str:
    module, original = getattr(value, "__module__", None), getattr(value, "__name__", "")
    if module == own_module or getattr(sys.modules.get(module or ""), original, None) is not value:
        return ""
    return f"from {module} import {original}{'' if original == name else f' as {name}'}"


def _literal(name: str, value: Any) -> str:
    """Returns plain data as Python text, or ''."""
    if isinstance(value, str) and len(value) >= 16 and value in os.environ.values():
        raise ClientError(
            f"{name} holds the value of an environment variable, which may be a secret, and a skill's source is "
            "stored and shown to models. Store it with `jingu secrets set NAME`, "
            "and read os.environ['NAME'] inside the function."
        )
    if type(value) is float and value in (float("inf"), float("-inf")):
        return f"float('{value}')"
    if type(value) in (type(None), bool, int, float, complex, str, bytes, tuple, list, dict, set):
        with suppress(ValueError, SyntaxError, TypeError, RecursionError):
            text = pprint.pformat(value, width=100, sort_dicts=False, compact=True)
            return text if ast.literal_eval(text) == value else ""
    return ""
