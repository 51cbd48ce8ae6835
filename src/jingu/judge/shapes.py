"""The shape of an input: what stays the same when only its values change."""

from __future__ import annotations

import re
from typing import Any

from jingu.skills.files.run_files import is_file


def shape(value: Any, depth: int = 4) -> str:
    if is_file(value):
        return f"file.{value['name'].rpartition('.')[2].lower()}"
    if isinstance(value, str):
        text = re.sub(r"\d+", "9", re.sub(r"[^\W\d]+", "a", value[:200]))
        return '"' + re.sub(r"(a\s+)+a", "a", text)[:24] + '"'
    if isinstance(value, list) and depth:
        return "[" + ",".join(sorted({shape(item, depth - 1) for item in value[:5]})) + "]"
    if isinstance(value, dict) and depth:
        return "{" + ",".join(f"{key}:{shape(value[key], depth - 1)}" for key in sorted(value)[:20]) + "}"
    if isinstance(value, int | float) and not isinstance(value, bool):
        return f"{type(value).__name__}{'-' if value < 0 else '+' if value else '0'}"
    return type(value).__name__
