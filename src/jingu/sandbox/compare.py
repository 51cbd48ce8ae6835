"""When a result counts as the one that was expected."""

from __future__ import annotations

import math
import re
from typing import Any

from jingu.sandbox.types import Failure

TOLERANCE = 1e-6
_FILE_MEMBERS = frozenset({"name", "size", "sha256", "url"})


def is_file(value: Any) -> bool:
    """Returns whether a JSON value is a stored file: `{name, size, sha256, url, digest?}`."""
    return (
        isinstance(value, dict)
        and "sha256" in value
        and value.keys() - {"digest"} == _FILE_MEMBERS
        and type(value["size"]) is int
        and all(isinstance(item, str) for key, item in value.items() if key != "size")
        and re.fullmatch("[0-9a-f]{64}", value["sha256"]) is not None
        and value["url"].startswith(f"/v1/files/{value['sha256']}/")
    )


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
