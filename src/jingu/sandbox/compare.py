"""When a result counts as the one that was expected."""

from __future__ import annotations

import binascii
import hashlib
import math
import re
from typing import Any

from jingu.sandbox.types import Failure

TOLERANCE = 1e-6
_FILE_MEMBERS = frozenset({"name", "size", "sha256", "url"})
SCRIPT_OUTPUT = frozenset({"exit_code", "stdout", "stderr", "files"})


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
    """Whether two JSON values agree. Floats may differ by 1e-6, relative or absolute; `true` is not 1.

    Files agree if their content does, timestamps aside. A script's output agrees with any part of itself.
    """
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
        return isinstance(b, dict) and _same_objects(a, b)
    return bool(a == b)


def _same_objects(a: dict[str, Any], b: dict[str, Any]) -> bool:
    for one, other in ((a, b), (b, a)):
        if is_file(one):
            return _same_file(one, other)
        if one.keys() == SCRIPT_OUTPUT and other and other.keys() <= SCRIPT_OUTPUT:
            return all(same(_by_name(one[key]), _by_name(item)) for key, item in other.items())
    return a.keys() == b.keys() and all(same(item, b[key]) for key, item in a.items())


def _same_file(file: dict[str, Any], other: dict[str, Any]) -> bool:
    """Ignores the names: a returned file's is often temporary, dated or made up."""
    if is_file(other):
        return bool(file.get("digest", file["sha256"]) == other.get("digest", other["sha256"]))
    # A skill may return `{name, base64}` as plain data, which its case has stored as a file.
    if other.keys() != {"name", "base64"} or other["name"] != file["name"]:
        return False
    try:
        return bool(hashlib.sha256(binascii.a2b_base64(other["base64"])).hexdigest() == file["sha256"])
    except (TypeError, ValueError):
        return False


def _by_name(value: Any) -> Any:
    """Keys a script's files by name. There the names count, and the order does not."""
    if isinstance(value, list) and all(map(is_file, value)):
        return {file["name"]: file for file in value}
    return value


def raised(failure: Failure, raises: str) -> bool:
    """Whether `failure` is what `raises` names: "Type", or "Type: part of the message"."""
    name, _, part = raises.partition(":")
    return failure.type == name.strip().rpartition(".")[2] and part.strip() in failure.message
