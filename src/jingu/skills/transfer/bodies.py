"""Keeps `jingu-skill.json` readable: a case's long texts and binary bodies are files beside it."""

from __future__ import annotations

import base64
import hashlib
from collections.abc import Callable
from contextlib import suppress
from typing import Any

from jingu.platform.errors import Invalid
from jingu.platform.values import replace_in
from jingu.skills.sources.paths import CASE_FILES, MANIFEST, why_unsafe

TEXT, BINARY = "$text-in", "$base64-in"
"""`{"$text-in": PATH}` stands for that file's text, and `{"$base64-in": PATH}` for its bytes in base64."""
ATTRIBUTES = {f"{CASE_FILES}/.gitattributes": b"* -text\n"}
"""Stops git from converting the line endings of recorded content."""
_INLINE_CHARACTERS = 1000


def split_bodies(value: Any, files: dict[str, bytes], member: str = "") -> Any:
    """Returns a JSON value with references in place of its long texts, which are added to `files`."""
    if isinstance(value, dict):
        return {key: split_bodies(item, files, key) for key, item in value.items()}
    if isinstance(value, list):
        return [split_bodies(item, files) for item in value]
    if not isinstance(value, str) or len(value) <= _INLINE_CHARACTERS:
        return value
    mark, data = TEXT, value.encode("utf-8", "surrogatepass")
    suffix = {"<": ".html", "{": ".json", "[": ".json"}.get(value.lstrip()[:1], ".txt")
    with suppress(ValueError):
        if member in ("base64", "data") and base64.b64encode(raw := base64.b64decode(value)) == data:
            mark, data, suffix = BINARY, raw, ".bin"
    path = f"{CASE_FILES}/{hashlib.sha256(data).hexdigest()[:16]}{suffix}"
    files[path] = data
    return {mark: path}


def join_bodies(value: Any, read: Callable[[str], bytes | None]) -> Any:
    """Returns a JSON value with the content that its references name. `read` gives None for a missing file."""

    def content(reference: dict[str, str]) -> str:
        ((mark, path),) = reference.items()
        if why_unsafe(path) or (data := read(path)) is None:
            raise Invalid(f"{MANIFEST} names {path}, which is not in the folder.")
        try:
            return (
                base64.b64encode(data).decode() if mark == BINARY else data.decode("utf-8", "surrogatepass")
            )
        except UnicodeDecodeError as error:
            raise Invalid(f"Byte {error.start} of {path} is not UTF-8. Save it as UTF-8.") from error

    return replace_in(value, _is_reference, content)


def named_bodies(value: Any) -> set[str]:
    """Returns the paths that a JSON value refers to."""
    paths: set[str] = set()
    replace_in(value, _is_reference, lambda reference: paths.update(reference.values()))
    return paths


def _is_reference(value: Any) -> bool:
    path = (value.get(TEXT) or value.get(BINARY)) if isinstance(value, dict) and len(value) == 1 else None
    return isinstance(path, str) and path.startswith(f"{CASE_FILES}/")
