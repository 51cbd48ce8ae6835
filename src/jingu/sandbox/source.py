"""A skill's text, and its syntax tree."""

from __future__ import annotations

import ast
import contextlib
import re
import warnings
from collections.abc import Iterable

from jingu.sandbox.types import Refused

FILENAME = "<skill>"
MAX_NESTING = 500
"""Deeper trees would overflow the stack of the recursive visitors that read them."""


def tidy(source: str) -> str:
    """Drops a byte-order mark and makes every line end in LF."""
    return source.removeprefix("\ufeff").replace("\r\n", "\n").replace("\r", "\n")


def refusal(line: int | None, reason: str) -> Refused:
    return Refused(f"line {line}: {reason}" if line else reason, line)


def parse(source: str) -> ast.Module:
    """The tree of `source`. Raises `Refused` if it is not Python."""
    source = tidy(source)
    if odd := re.search("[\0\ud800-\udfff]", source):
        what = "a NUL character" if odd[0] == "\0" else "a lone surrogate"
        escape = ascii(odd[0])[1:-1]
        raise refusal(source.count("\n", 0, odd.start()) + 1, f"the source holds {what}; write {escape}")
    try:
        with warnings.catch_warnings(action="ignore"):
            tree = ast.parse(source, FILENAME)
    except SyntaxError as error:
        raise refusal(error.lineno, f"{type(error).__name__}: {error.msg}") from None
    except (RecursionError, MemoryError, ValueError):
        raise refusal(None, "the source is nested too deeply; split its longest expression") from None
    _check_nesting(tree)
    return tree


def parse_all(sources: Iterable[str]) -> list[ast.Module]:
    """Parses the sources that are Python. Any other fails when it is imported, with its own line."""
    trees = []
    for source in sources:
        with contextlib.suppress(Refused):
            trees.append(parse(source))
    return trees


def _check_nesting(tree: ast.Module) -> None:
    level: list[ast.AST] = [tree]
    for _ in range(MAX_NESTING):
        level = [child for node in level for child in ast.iter_child_nodes(node)]
        if not level:
            return
    line = next((node.lineno for node in level if isinstance(node, ast.expr | ast.stmt)), None)
    raise refusal(line, f"the code is nested more than {MAX_NESTING} levels deep; split it into steps")
