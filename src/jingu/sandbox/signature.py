"""What a skill takes and gives, read from its text without running it."""

from __future__ import annotations

import ast
from collections.abc import Iterable
from typing import Any

from typing_extensions import TypedDict

from jingu.sandbox.hints import Hints, find_entry, parameters
from jingu.sandbox.schema import mismatch, narrowing
from jingu.sandbox.source import parse, parse_all, refusal

__all__ = ["Signature", "mismatch", "narrows", "read_signature"]


class Signature(TypedDict):
    """A skill's function: its name, docstring, JSON Schemas, and whether it takes `ctx`."""

    entry: str
    doc: str
    input: dict[str, Any]
    output: dict[str, Any]
    ctx: bool


def read_signature(source: str, entry: str | None = None, helpers: Iterable[str] = ()) -> Signature:
    """Reads the signature. `helpers` are the sources of the modules beside it that it imports.

    Raises `Refused` if the source is not Python or it is unclear which function to call.
    """
    tree = parse(source)
    function = find_entry(tree, entry)
    hints = Hints(tree, parse_all(helpers))
    try:
        takes, gives = hints.input(function), hints.schema(function.returns)
    except RecursionError:
        raise refusal(function.lineno, "the annotations are nested too deeply; simplify them") from None
    return Signature(
        entry=function.name,
        doc=ast.get_docstring(function) or ast.get_docstring(tree) or "",
        input=takes,
        output=gives,
        ctx=any(arg.arg == "ctx" for arg, _ in parameters(function)),
    )


def narrows(old: Signature, new: Signature) -> str | None:
    """Why `new` would refuse a call that `old` accepts, or None if it would refuse none."""
    return narrowing(old["input"], new["input"], "input")
