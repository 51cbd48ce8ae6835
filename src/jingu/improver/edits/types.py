"""What the edit search is told and what it hands back."""

from __future__ import annotations

import ast
from dataclasses import dataclass
from typing import Any, NamedTuple

from jingu.sandbox.types import Splice

DOUBTFUL = 0.3
"""An edit less plausible than this may pass a few cases by coincidence."""


@dataclass(frozen=True, slots=True)
class Edit:
    """One small change to a source text."""

    splice: Splice
    line: int
    kind: str
    summary: str
    """A short phrase for the owner."""
    plausibility: float
    """From 0 to 1: how likely it is, before any test, that a person's slip is mended this way."""


@dataclass(frozen=True, slots=True)
class Hints:
    """What is known about the failure."""

    line: int | None = None
    description: str = ""
    keys: tuple[str, ...] = ()
    """Dictionary keys seen in the failing inputs and in recorded replies."""
    values: tuple[Any, ...] = ()
    """What the failing cases expect."""


class Rewrite(NamedTuple):
    """New text for an expression. Parentheses are added later, where they are needed."""

    node: ast.expr
    text: str
    kind: str
    weight: float


class Patch(NamedTuple):
    """New text for an exact stretch of the source, at or near `node`."""

    node: ast.AST
    splice: Splice
    kind: str
    weight: float
    summary: str


Draft = Rewrite | Patch
