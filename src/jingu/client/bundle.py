"""A function as a source that stands alone, with the imports, helpers and constants that it uses."""

from __future__ import annotations
import __future__

import ast
import builtins
import importlib.util
import inspect
import math
import pprint
import symtable
import sys
import warnings
from collections.abc import Callable, Collection, Iterator
from contextlib import suppress
from dataclasses import dataclass
from pathlib import Path
from types import FunctionType, ModuleType
from typing import Any, NamedTuple

from jingu.client.definitions import Definitions, FunctionNode, Statement, function_text
from jingu.client.errors import ClientError
from jingu.client.secret_check import refuse_secrets_in

_FUTURE = "from __future__ import annotations\n"
_NOTEBOOK_ONLY = ("display", "get_ipython")
"""IPython adds these to the builtins, and the sandbox does not."""


class Carried(NamedTuple):
    """What a text needs from the notebook around it."""

    text: str
    names: list[str]
    undefined: list[str]


def bundle(function: Callable[..., Any]) -> tuple[str, str]:
    """Returns the source, and the name of the function in it. Raises `ClientError` for what cannot be carried."""
    inner = inspect.unwrap(function)
    if not isinstance(inner, FunctionType) or inner.__name__ == "<lambda>":
        raise ClientError(f"{function!r} cannot be a skill. Write a plain function with `def`.")
    name, future = inner.__code__.co_name, inner.__code__.co_flags & __future__.annotations.compiler_flag
    with warnings.catch_warnings(action="ignore"):
        pieces = _Bundle(name, inner.__globals__, inner, future=bool(future))
        pieces.add_function(name, inner)
    head = _FUTURE + ("\n" if pieces.imports else "\n\n") if future else ""
    return head + pieces.text(last=name) + "\n", name


def carry_for(source: str, namespace: dict[str, Any]) -> Carried:
    """Returns the definitions of the names that a source uses and lacks, from a notebook's namespace."""
    with warnings.catch_warnings(action="ignore"):
        tree, top = ast.parse(source), symtable.symtable(source, "<skill>", "exec")
        nodes, own = list(ast.walk(tree)), set(_defined_names(top))
        if any(isinstance(node, ast.alias) and node.name == "*" for node in nodes):
            return Carried("", [], [])
        imports = {ast.unparse(node) for node in tree.body if isinstance(node, ast.Import | ast.ImportFrom)}
        pieces = _Bundle("The cell", namespace, None, future=_FUTURE.strip() in imports, own=own)
        called = {ast.unparse(node.func) for node in nodes if isinstance(node, ast.Call)}
        used, names, undefined = set(_global_names(top)), [], []
        for name in sorted((used | set(_hinted_names(tree))) - own):
            # A notebook's `max = 10` is not what `max(...)` in the cell means.
            if name.startswith("__") or (
                _is_builtin(name) and name in called and not callable(namespace.get(name))
            ):
                continue
            if _is_users(name, namespace):
                pieces.need(name, namespace[name], tree)
                names.append(name)
            elif name in used and not _is_builtin(name):
                undefined.append(name)
    pieces.imports -= imports
    return Carried(pieces.text(), names, undefined)


def own_modules(source: str, file: str | None = None) -> dict[str, Path]:
    """Returns the modules beside a file, or else the notebook, that a source imports, and that those import."""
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
    """Collects definitions. `own` are the names that the text to follow defines for itself."""

    def __init__(
        self,
        user: str,
        namespace: dict[str, Any],
        function: FunctionType | None,
        *,
        future: bool,
        own: Collection[str] = (),
    ) -> None:
        self._user, self._globals, self._own = user, namespace, own
        self._future = _FUTURE * future
        self._definitions = Definitions(namespace, function)
        self.imports: set[str] = set()
        self._pieces: dict[str, _Piece] = {}
        self._values: dict[str, Any] = {}

    def add_function(self, name: str, function: FunctionType) -> None:
        self._values.setdefault(name, function)
        self._add(name, function_text(function), _closure(function))

    def text(self, last: str = "") -> str:
        """Returns the imports, then the values, then the functions, each after what it needs."""
        ordered: list[str] = []
        seen: set[str] = set()

        def place(name: str) -> None:
            if name in self._pieces and name not in seen:
                seen.add(name)
                for earlier in self._pieces[name].first:
                    place(earlier)
                ordered.append(self._pieces[name].text)

        for each in sorted(self._pieces, key=lambda n: (n == last, callable(self._values[n]))):
            place(each)
        imports = "\n".join(sorted(self.imports, key=lambda line: (line.startswith("from"), line)))
        return "\n\n\n".join(filter(None, [imports, *dict.fromkeys(ordered)]))

    def _add(self, name: str, text: str, closure: dict[str, Any]) -> None:
        tree, top = ast.parse(text), symtable.symtable(self._future + text, "<skill>", "exec")
        used, hinted = sorted(set(_global_names(top))), sorted(set(_hinted_names(tree)))
        is_function = isinstance(tree.body[0], FunctionNode) and not tree.body[0].decorator_list
        eager = [symbol.get_name() for symbol in top.get_symbols() if symbol.is_referenced()]
        if name != self._user:
            refuse_secrets_in(name, tree)
        self._pieces[name] = _Piece(text, (eager if is_function else used) + hinted)
        scope = self._globals | closure
        for other in used + hinted:
            if other in self._own and other not in closure and not (other in eager and other in scope):
                continue
            if _is_users(other, scope):
                self.need(other, scope[other], tree, local=other in closure)
            elif other in used and other != name and not _is_builtin(other):
                raise ClientError(f"{name} uses {other!r}, which is not defined. Define or import it first.")

    def need(self, name: str, value: Any, user: ast.AST, *, local: bool = False) -> None:
        if isinstance(value, ModuleType):
            self.imports.update(_module_imports(name, value, user))
        elif name not in self._values:
            self._values[name] = value
            self._carry(name, value, None if local else self._definitions.latest(name, value))
        elif _unwrapped(self._values[name]) is not _unwrapped(value):
            raise ClientError(f"The name {name!r} stands for two different things here. Rename one of them.")

    def _carry(self, name: str, value: Any, binding: Statement | None) -> None:
        inner, node = _unwrapped(value), binding.node if binding else None
        own = isinstance(inner, FunctionType) and inner.__globals__ is self._globals
        imported = isinstance(node, ast.ImportFrom) and not node.level
        if own and inner.__code__.co_name == name:
            self.add_function(name, inner)
        elif (literal := _literal(value)) and not (imported and _from_standard_library(node)):
            # Its value now is what the function would see, however it came about.
            refuse_secrets_in(name, ast.parse(f"{name} = {literal}"))
            self._pieces[name] = _Piece(f"{name} = {literal}", [])
        elif imported and isinstance(node, ast.ImportFrom):
            alias = next(a for a in node.names if (a.asname or a.name) == name)
            self.imports.add(f"from {node.module} import {ast.unparse(alias)}")
        elif (
            binding and not isinstance(node, ast.ImportFrom) and self._definitions.stands_alone(name, binding)
        ):
            if changed := self._definitions.redefined_since(binding):
                raise ClientError(
                    f"{self._user} needs {name!r}, which was made from an earlier {changed!r}. "
                    f"Run the line that defines {name} again."
                )
            self._add(name, binding.text, {})
        elif line := _import_of(name, value, self._globals.get("__name__")):
            self.imports.add(line)
        else:
            raise ClientError(
                f"{self._user} needs {name!r}, of type {type(value).__name__}, which cannot be "
                "written into its source. Define it in one top-level statement, make it plain data such as a dict, "
                "or pass it as a parameter."
            )


def _is_builtin(name: str) -> bool:
    return hasattr(builtins, name) and name not in _NOTEBOOK_ONLY


def _is_users(name: str, namespace: dict[str, Any]) -> bool:
    """Returns whether the author defined a name. IPython puts an `open` and others of its own there too."""
    if name not in namespace or name in ("__name__", "get_ipython"):
        return False
    value = namespace[name]
    shadows = (
        _unwrapped(value) is getattr(builtins, name, builtins)
        or type(value).__module__ == "IPython.core.autocall"
    )
    return not shadows


def _unwrapped(value: Any) -> Any:
    return inspect.unwrap(value) if callable(value) and not isinstance(value, type) else value


def _from_standard_library(node: ast.AST | None) -> bool:
    return (getattr(node, "module", None) or "").partition(".")[0] in sys.stdlib_module_names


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


def _defined_names(scope: symtable.SymbolTable) -> Iterator[str]:
    for symbol in scope.get_symbols():
        if (symbol.is_assigned() or symbol.is_imported()) and (
            scope.get_type() == "module" or symbol.is_declared_global()
        ):
            yield symbol.get_name()
    for child in scope.get_children():
        yield from _defined_names(child)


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


def _literal(value: Any) -> str:
    """Returns plain data as Python text, or ''."""
    if (
        type(value).__module__ == "numpy"
        and getattr(value, "ndim", None) == 0
        and value.dtype.kind in "biufU"
    ):
        value = value.item()
    if type(value) is float and not math.isfinite(value):
        return f"float('{value}')"
    if type(value) in (type(None), bool, int, float, complex, str, bytes, tuple, list, dict, set):
        with suppress(ValueError, SyntaxError, TypeError, RecursionError):
            text = pprint.pformat(value, width=100, sort_dicts=False, compact=True)
            return text if ast.literal_eval(text) == value else ""
    return ""
