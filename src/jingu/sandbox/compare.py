"""When a result counts as the one that was expected."""

from __future__ import annotations

import math
from typing import Any

from jingu.sandbox.types import Failure

TOLERANCE = 1e-6


def same(a: Any, b: Any) -> bool:
    """Whether two JSON values agree. Floats may differ by 1e-6, relative or absolute; `true` is not 1."""
    if isinstance(a, bool) or isinstance(b, bool):
        return a is b
    if isinstance(a, float) or isinstance(b, float):
        try:
            return math.isclose(a, b, rel_tol=TOLERANCE, abs_tol=TOLERANCE)
        except (TypeError, OverflowError):  # not a number, or an integer beyond every float
            return False
    if isinstance(a, list | tuple):
        return isinstance(b, list | tuple) and len(a) == len(b) and all(map(same, a, b))
    if isinstance(a, dict):
        return isinstance(b, dict) and a.keys() == b.keys() and all(same(v, b[k]) for k, v in a.items())
    return bool(a == b)


def raised(failure: Failure, raises: str) -> bool:
    """Whether `failure` is what `raises` names: "Type", or "Type: part of the message"."""
    name, _, part = raises.partition(":")
    return failure.type == name.strip().rpartition(".")[2] and part.strip() in failure.message
