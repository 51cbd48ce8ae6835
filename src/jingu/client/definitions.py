"""Finds the text that defined a name, in a module or in the cells that a notebook has run."""

from __future__ import annotations

import ast
import inspect
from collections.abc import Iterator, Mapping
from contextlib import suppress
from types import FunctionType
from typing import Any, NamedTuple

from jingu.client.errors import ClientError

FunctionNode = ast.FunctionDef | ast.AsyncFunctionDef
_MUTATORS = (
    "append",
    "extend",
    "insert",
    "add",
    "update",
    "setdefault",
    "pop",
    "remove",
    "clear",
    "sort",
    "fit",
)


class Statement(NamedTuple):
    node: ast.stmt
    text: str


class Definitions:
    """The top-level statements behind a namespace, in the order in which they ran."""

    def __init__(self, namespace: Mapping[str, Any], function: FunctionType | None) -> None:
        cells = namespace.get("_ih")
        if not isinstance(cells, list):
            cells = []
            with suppress(OSError):
                cells = ["".join(inspect.findsource(function)[0])] if function else []
        self._statements = [statement for text in cells for statement in _statements(text)]

    def latest(self, name: str, value: Any) -> Statement | None:
        """Returns the statement that gave a name its value."""
        found = [s for s in reversed(self._statements) if name in _bound(s.node)]
        # A cell that raised is in the history too, though its class may never have been made.
        if isinstance(value, type) and found and isinstance(found[0].node, ast.ClassDef):
            return next((s for s in found if _defines(s, value)), found[0])
        return found[0] if found else None

    def stands_alone(self, name: str, statement: Statement) -> bool:
        """Returns whether one statement makes the whole value, and nothing later alters it."""
        node = statement.node
        if isinstance(node, ast.AugAssign) or (isinstance(node, ast.Assign) and _mentions(node.value, name)):
            return False
        later = self._statements[self._statements.index(statement) + 1 :]
        ran = (s.node for s in later if not isinstance(s.node, FunctionNode | ast.ClassDef))
        return not any(_alters(part, name) for node in ran for part in ast.walk(node))

    def redefined_since(self, statement: Statement) -> str:
        """Returns a name that an assignment reads and that has had another definition since, or ''."""
        value, at = getattr(statement.node, "value", None), self._statements.index(statement)
        if value is None or isinstance(value, ast.Lambda):
            return ""
        for name in sorted({node.id for node in ast.walk(value) if isinstance(node, ast.Name)}):
            then, now = (
                [s.text for s in part if name in _bound(s.node) and not isinstance(s.node, ast.ImportFrom)][
                    -1:
                ]
                for part in (self._statements[:at], self._statements)
            )
            if then and then != now:
                return name
        return ""


def _statements(text: str) -> Iterator[Statement]:
    with suppress(SyntaxError, ValueError):
        lines = text.split("\n")
        for node in ast.parse(text).body:
            if marks := getattr(node, "decorator_list", None):
                yield Statement(node, "\n".join(lines[marks[0].lineno - 1 : node.end_lineno]))
            else:
                yield Statement(node, ast.get_source_segment(text, node) or "")


def _bound(node: ast.stmt) -> list[str]:
    if isinstance(node, FunctionNode | ast.ClassDef):
        return [node.name]
    if isinstance(node, ast.ImportFrom):
        return [alias.asname or alias.name for alias in node.names]
    if isinstance(node, ast.Assign | ast.AnnAssign | ast.AugAssign) or type(node).__name__ == "TypeAlias":
        return [n.id for n in ast.walk(node) if isinstance(n, ast.Name) and isinstance(n.ctx, ast.Store)]
    return []


def _defines(statement: Statement, cls: type) -> bool:
    """Returns whether a class has the members of a class statement, and the text of its methods."""
    if not isinstance(statement.node, ast.ClassDef):
        return False
    members = {*vars(cls), *getattr(cls, "__annotations__", ())}
    for node in statement.node.body:
        if not members.issuperset(name for name in _bound(node) if not name.startswith("__")):
            return False
        if isinstance(node, FunctionNode) and isinstance(method := vars(cls).get(node.name), FunctionType):
            with suppress(OSError):
                if inspect.getsource(method).strip() not in statement.text:
                    return False
    return True


def _is_name(node: ast.AST, name: str) -> bool:
    return isinstance(node, ast.Name) and node.id == name


def _mentions(node: ast.AST, name: str) -> bool:
    return any(_is_name(part, name) for part in ast.walk(node))


def _alters(node: ast.AST, name: str) -> bool:
    if isinstance(node, ast.Subscript | ast.Attribute):
        root = node.value
        while isinstance(root, ast.Subscript | ast.Attribute):
            root = root.value
        changes = not isinstance(node.ctx, ast.Load) or getattr(node, "attr", "") in _MUTATORS
        return changes and _is_name(root, name)
    if isinstance(node, ast.Call):
        return any(keyword.arg == "inplace" for keyword in node.keywords) and _mentions(node.func, name)
    return isinstance(node, ast.Name) and node.id == name and not isinstance(node.ctx, ast.Load)


def function_text(function: FunctionType) -> str:
    """Returns a function's source, without the indentation of a nested one."""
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
