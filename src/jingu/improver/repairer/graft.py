"""Makes a whole source out of a model's reply, which may hold only a part of it, and a demonstration too."""

from __future__ import annotations

import ast

from jingu.sandbox.source import parse
from jingu.sandbox.types import Refused

_DEFINITIONS = (ast.FunctionDef, ast.AsyncFunctionDef, ast.ClassDef)
_IMPORTS = (ast.Import, ast.ImportFrom)


def graft(original: str, reply: str, entry: str) -> str:
    """The original with the reply's definitions in it, or the reply alone if it needs nothing else."""
    try:
        old, new = parse(original).body, parse(reply).body
    except Refused:
        return reply
    old_lines, new_lines = original.split("\n"), reply.split("\n")
    kept = [node for node in new if not _demonstrates(node, entry)]
    defined = {name for node in kept for name in _names(node)}
    # What the author's own file runs at its top level is no demonstration, and must not be lost.
    runs_itself = any(_demonstrates(node, entry) for node in old)
    complete = defined >= {name for node in old if not _demonstrates(node, entry) for name in _names(node)}
    # A script with few functions has no parts to replace, so a reply of about its length is the whole of it.
    flat = 2 * len(new) > len(old) > 2 * sum(isinstance(node, _DEFINITIONS) for node in old)
    if not kept or (runs_itself and kept != new and (complete or flat)):
        return reply
    if complete and not runs_itself:
        last = max(node.end_lineno or 0 for node in kept)
        dropped = {line for node in new if node not in kept for line in _span(node)}
        return "\n".join(line for at, line in enumerate(new_lines[:last]) if at not in dropped) + "\n"

    homes = {name: node for node in old for name in _names(node)}
    first = next((node for node in old if not isinstance(node, ast.Expr) and not _is_future(node)), old[-1])
    inserted: dict[int, list[str]] = {}
    removed: set[int] = set()
    for node in kept:
        text, names = [new_lines[at] for at in _span(node)], _names(node)
        if isinstance(node, _IMPORTS):
            if not names <= homes.keys():
                inserted.setdefault(_span(first).start, []).extend(text)
        elif home := next(
            (homes[n] for n in names if n in homes and not isinstance(homes[n], _IMPORTS)), None
        ):
            removed.update(_span(home))
            inserted.setdefault(_span(home).start, []).extend(text)
        elif names:
            inserted.setdefault(_span(homes.get(entry, first)).start, []).extend([*text, "", ""])
    lines = []
    for at, line in enumerate(old_lines):
        lines += inserted.get(at, []) + ([] if at in removed else [line])
    return "\n".join(lines)


def top_level_names(source: str) -> set[str]:
    """Returns the names that a source defines. Empty if it is not Python."""
    try:
        nodes = [node for node in parse(source).body if not isinstance(node, _IMPORTS)]
        return {name for node in nodes for name in _names(node)}
    except Refused:
        return set()


def _span(node: ast.stmt) -> range:
    start = min([node.lineno, *(decorator.lineno for decorator in getattr(node, "decorator_list", []))])
    return range(start - 1, node.end_lineno or node.lineno)


def _names(node: ast.stmt) -> set[str]:
    if isinstance(node, _DEFINITIONS):
        return {node.name}
    if isinstance(node, _IMPORTS):
        return {alias.asname or alias.name for alias in node.names}
    if isinstance(node, ast.Assign | ast.AnnAssign):
        return {n.id for n in ast.walk(node) if isinstance(n, ast.Name) and isinstance(n.ctx, ast.Store)}
    return set()


def _is_future(node: ast.stmt) -> bool:
    return isinstance(node, ast.ImportFrom) and node.module == "__future__"


def _demonstrates(node: ast.stmt, entry: str) -> bool:
    if isinstance(node, _DEFINITIONS):
        return False
    used = {name.id for name in ast.walk(node) if isinstance(name, ast.Name)}
    return isinstance(node, ast.Assert) or bool(used & {entry, "print", "__name__"})
