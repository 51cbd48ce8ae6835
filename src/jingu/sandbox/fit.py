"""Finds what `plain` would compile but refuse at run time, so that such a skill is given `full` instead."""

from __future__ import annotations

import ast
from collections.abc import Callable, Iterator
from types import FunctionType, ModuleType
from typing import Any

from jingu.sandbox.guards import guarded
from jingu.sandbox.policy import is_main_guard
from jingu.sandbox.source import refusal


def check_fit(tree: ast.Module, load: Callable[..., Any]) -> None:
    """Raises `Refused` at the first such use. `load` is the skill's `__import__`."""
    nodes = list(_walk(tree))
    modules = _imported(nodes, load)
    own = {name for node in nodes for name in _names_bound(node)}
    for node in nodes:
        if isinstance(node, ast.keyword) and node.arg == "metaclass" and "ABCMeta" not in ast.unparse(node):
            raise refusal(node.lineno, "metaclasses are not available in a plain skill")
        if not isinstance(node, ast.Attribute):
            continue
        if node.attr[0] == "_" and node.attr[-2:] != "__" and guarded(node.attr) and node.attr not in own:
            raise refusal(node.lineno, f".{node.attr} is private to a library")
        owner = _library_part(node.value, modules)
        if owner and not isinstance(node.ctx, ast.Load):
            raise refusal(node.lineno, f"{owner.__name__} is read-only in a plain skill")
        try:
            owner and getattr(owner, node.attr)
        except AttributeError as error:
            if "not available" in str(error):  # and not merely misspelt
                raise refusal(node.lineno, str(error)) from None


def _walk(node: ast.AST) -> Iterator[ast.AST]:
    pending = [node]
    while pending:
        yield (node := pending.pop())
        skipped = isinstance(node, ast.If) and is_main_guard(node.test)
        pending += vars(node)["orelse"] if skipped else ast.iter_child_nodes(node)


def _imported(nodes: list[ast.AST], load: Callable[..., Any]) -> dict[str, Any]:
    """Returns what each import binds."""
    bound = {}
    for node in nodes:
        if not isinstance(node, ast.Import | ast.ImportFrom):
            continue
        for alias in node.names:
            try:
                if isinstance(node, ast.ImportFrom):
                    module = load(node.module, names=(alias.name,))
                    bound[alias.asname or alias.name] = getattr(module, alias.name, None)
                elif alias.asname:
                    bound[alias.asname] = load(alias.name, names=("*",))
                else:
                    bound[alias.name.partition(".")[0]] = load(alias.name)
            except ImportError as error:
                raise refusal(node.lineno, str(error)) from None
    return bound


def _names_bound(node: ast.AST) -> list[str]:
    match node:
        case ast.Attribute(attr=name, ctx=ast.Store()) | ast.Name(name, ast.Store()):
            return [name]
        case ast.FunctionDef(name=name) | ast.ClassDef(name=name) | ast.Constant(str(name)):
            return [name]
        case ast.keyword(str(name)):
            return [name]
    return []


def _library_part(node: ast.expr, modules: dict[str, Any]) -> ModuleType | type | FunctionType | None:
    """Returns the library's module, class or function that an expression names."""
    found = None
    if isinstance(node, ast.Name):
        found = modules.get(node.id)
    elif isinstance(node, ast.Attribute) and (owner := _library_part(node.value, modules)):
        found = getattr(owner, node.attr, None)
    return found if isinstance(found, ModuleType | type | FunctionType) else None
