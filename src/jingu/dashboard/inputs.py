"""From a skill's signature to form fields, and from what was typed to values."""

from __future__ import annotations

from collections.abc import Mapping
from typing import Any, NamedTuple

from jingu.platform.errors import Invalid
from jingu.platform.values import dumps, loads, printable, read_typed, show
from jingu.sandbox.schema import Schema, mismatch, wanted

EDITABLE = 100_000
"""A longer value is not put into a field, since part of one would be sent back as the whole."""
_OTHERS = "others"


class Field(NamedTuple):
    name: str
    label: str
    hint: str
    text: str
    options: list[tuple[str, str]]
    """Pairs of a value as JSON and its label, if there are only a few."""
    one_line: bool = False


def fields(schema: Schema, given: Mapping[str, Any]) -> list[Field]:
    """One for each parameter, filled from `given`."""
    made, known = [], schema.get("properties", {})
    for name, inner in known.items():
        required = name in schema.get("required", ())
        default = f"{show(inner['default'], 40)} if left blank" if "default" in inner else "optional"
        values = [True, False] if inner.get("type") == "boolean" else inner.get("enum", [])
        options = [(dumps(value), value if isinstance(value, str) else show(value)) for value in values]
        text = ""
        if name in given:
            plain = inner.get("type") == "string" and not options and isinstance(given[name], str)
            text = given[name] if plain else dumps(given[name]) if options else as_json(given[name])
        hints = ([] if options else [wanted(inner)]) + ([] if required else [default])
        made.append(
            Field(
                f"input.{name}",
                name,
                "; ".join(hints),
                text if len(text) <= EDITABLE else "",
                [("", ""), *options] if options and not required else options,
                inner.get("type") in ("integer", "number") or "format" in inner,
            )
        )
    if schema.get("additionalProperties", False) is not False:
        others = {name: value for name, value in given.items() if name not in known}
        made.append(Field(_OTHERS, "Other names", "a JSON object", as_json(others) if others else "", []))
    return made


def read_fields(schema: Schema, form: Mapping[str, str]) -> dict[str, Any]:
    """Raises `Invalid` if the values break the signature, so that a slip of the hand is not kept as a run."""
    given = read_object(form.get(_OTHERS, ""), "Other names")
    for name, inner in schema.get("properties", {}).items():
        text = form.get(f"input.{name}", "")
        if inner.get("type") == "string" and "enum" not in inner:
            if text or name in schema.get("required", ()):
                given[name] = text
        elif text.strip():
            given[name] = read_value(text, inner)
    if problem := mismatch(schema, given):
        raise Invalid(f"The {problem}.")
    return given


def read_value(text: str, schema: Schema) -> Any:
    """JSON or a Python literal; but plain text where only that fits, as `007` or `42` does for a `str`."""
    value = read_typed(text)
    return text if mismatch(schema, value) and not mismatch(schema, text) else value


def read_object(text: str, what: str) -> dict[str, Any]:
    value = read_typed(text) if text.strip() else {}
    if value == text:
        value = loads(text, what=what)  # Raises with the place of the fault.
    if not isinstance(value, dict):
        raise Invalid(f'{what} must be a JSON object, such as {{"name": 1}}.')
    return value


def as_json(value: Any) -> str:
    """Reads back as the same value, unless it is longer than `EDITABLE`."""
    return show(value, EDITABLE + 1)


def edited(typed: str, stored: str) -> bool:
    """Whether a field differs from the stored text that it was filled with."""
    return typed.split() != printable(stored).split()
