"""Checks an output against the skill's return annotation, allowing for missing values."""

from __future__ import annotations

from collections.abc import Collection, Iterable
from typing import Any

from jingu.sandbox.schema import Schema, mismatch
from jingu.sandbox.types import GAP_NOTE

SCALARS = ("number", "integer", "string", "boolean")


def wrong_type(schema: Schema, output: Any, notes: Iterable[str] = ()) -> str | None:
    """Returns where the output breaks the annotation, or None. A NaN that became null does not."""
    problem = mismatch(schema, output, "output")
    if problem and any(note.startswith(GAP_NOTE) for note in notes):
        return mismatch(allowing_null(schema, SCALARS), output, "output")
    return problem


def allowing_null(schema: Schema, types: Collection[str]) -> Schema:
    """Returns the schema with null allowed wherever it has one of these types."""
    if schema.get("type") in types:
        return {"anyOf": [schema, {"type": "null"}]}
    if {"type": "null"} in schema.get("anyOf", ()) and all(
        option.get("type") not in ("object", "array") for option in schema["anyOf"]
    ):
        return schema
    changed = dict(schema)
    for key in ("items", "additionalProperties"):
        if isinstance(schema.get(key), dict):
            changed[key] = allowing_null(schema[key], types)
    for key in ("anyOf", "prefixItems"):
        if key in schema:
            changed[key] = [allowing_null(inner, types) for inner in schema[key]]
    if "properties" in schema:
        changed["properties"] = {
            key: allowing_null(inner, types) for key, inner in schema["properties"].items()
        }
    return changed
