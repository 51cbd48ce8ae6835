"""Checks on the subset of JSON Schema that annotations give rise to.

Workers import this with only the standard library at hand. Schemas that others wrote go to `jsonschema`.
"""

from __future__ import annotations

import json
from collections.abc import Callable
from typing import Any

Schema = dict[str, Any]

FILE: Schema = {"type": "object", "format": "file"}
"""A file: `{name, base64}` or `{id}` as a caller sends it, and `{name, size, sha256, url}` once stored."""

_KINDS: dict[type, str] = {
    type(None): "null",
    bool: "boolean",
    int: "integer",
    float: "number",
    str: "string",
    list: "array",
    tuple: "array",
    dict: "object",
}
_WORDS = {
    "null": "null",
    "boolean": "true or false",
    "integer": "an integer",
    "number": "a number",
    "string": "text",
    "array": "a list",
    "object": "an object",
}
_FORMATS = {
    "date": "a date such as 2030-01-31",
    "date-time": "a date and time such as 2030-01-31T09:30:00",
    "time": "a time such as 09:30",
    "uuid": "a UUID",
    "file": "a file",
}


def holds_files(part: Any) -> bool:
    """Whether a schema, or a list of schemas, has a file anywhere in it."""
    if isinstance(part, dict):
        return part.get("format") == FILE["format"] or any(map(holds_files, part.values()))
    return isinstance(part, list) and any(map(holds_files, part))


def kind_of(value: Any) -> str | None:
    """The JSON Schema type of a value."""
    return _KINDS.get(type(value)) or next((k for t, k in _KINDS.items() if isinstance(value, t)), None)


def mismatch(schema: Schema, value: Any, name: str = "input", *, formats: bool = False) -> str | None:
    """A sentence on where `value` breaks `schema`, or None if it fits. `name` starts the path.

    With `formats`, dates, times and UUIDs must be readable too. In a run, the worker finds that out.
    """
    fault = _fault(schema, value, formats)
    return None if fault is None else name + fault


def _fault(schema: Schema, value: Any, formats: bool = False) -> str | None:
    """The rest of the sentence, from the path below this value onward."""
    if not schema:
        return None
    if "anyOf" in schema:
        return _fault_in_union(schema, value, formats)
    kind = kind_of(value)
    if not _takes(schema, kind) or ("enum" in schema and not _listed(value, schema["enum"])):
        return _unwanted(schema, value)
    if formats and kind == "string" and schema.get("format") in _FORMATS:
        return None if _is_readable(schema["format"], value) else _unwanted(schema, value)
    if kind == "object":
        return _fault_in_object(schema, value, formats)
    if kind == "array":
        return _fault_in_array(schema, value, formats)
    return None


def _is_readable(form: str, text: str) -> bool:
    import datetime
    import uuid

    readers: dict[str, Callable[[str], object]] = {
        "date": datetime.date.fromisoformat,
        "date-time": datetime.datetime.fromisoformat,
        "time": datetime.time.fromisoformat,
        "uuid": uuid.UUID,
    }
    try:
        readers[form](text)
    except ValueError:
        return False
    return True


def _takes(schema: Schema, kind: str | None) -> bool:
    asked = schema.get("type")
    return asked is None or asked == kind or (asked == "number" and kind == "integer")


def _listed(value: Any, choices: list[Any]) -> bool:
    return any(value == c and isinstance(value, bool) == isinstance(c, bool) for c in choices)


def _fault_in_union(schema: Schema, value: Any, formats: bool) -> str | None:
    kind = kind_of(value)
    faults = []
    for option in schema["anyOf"]:
        if _takes(option, kind):
            if (fault := _fault(option, value, formats)) is None:
                return None
            faults.append(fault)
    return faults[0] if faults and kind in ("array", "object") else _unwanted(schema, value)


def _fault_in_object(schema: Schema, value: dict[str, Any], formats: bool) -> str | None:
    known = schema.get("properties", {})
    others = schema.get("additionalProperties", True)
    for key, item in value.items():
        inner = known.get(key, others)
        if inner is False:
            return _unknown(key, [name for name in known if name not in value], list(known))
        if inner is not True and (fault := _fault(inner, item, formats)):
            return step(key) + fault
    for key in schema.get("required", ()):
        if key not in value:
            missing = [f"{k!r} ({wanted(known.get(k, {}))})" for k in schema["required"] if k not in value]
            return f" is missing {', '.join(missing)}"
    return None


def _fault_in_array(schema: Schema, value: list[Any], formats: bool) -> str | None:
    least, most = schema.get("minItems", 0), schema.get("maxItems")
    if len(value) < least or (most is not None and len(value) > most):
        count = least if least == most else f"{least} to {most}"
        return f" must have {count} items, but has {len(value)}"
    first, rest = schema.get("prefixItems", ()), schema.get("items", {})
    if first or rest:
        for index, item in enumerate(value):
            if fault := _fault(first[index] if index < len(first) else rest, item, formats):
                return step(index) + fault
    return None


def _unknown(key: str, unused: list[str], known: list[str]) -> str:
    from difflib import get_close_matches

    by_lowercase = {name.lower(): name for name in unused}
    if close := get_close_matches(str(key)[:100].lower(), by_lowercase, n=1):
        return f" has an unknown name {shown(key)}; did you mean {by_lowercase[close[0]]!r}?"
    return f" has an unknown name {shown(key)}; it takes {', '.join(known) or 'none'}"


def _unwanted(schema: Schema, value: Any) -> str:
    kind = kind_of(value)
    got = _WORDS.get(kind or "", type(value).__name__)
    if kind in ("string", "integer", "number"):
        got += f" ({shown(value)})"
    return f" must be {wanted(schema)}, but got {shown(value) if kind == 'boolean' else got}"


def step(key: str | int) -> str:
    """One step of a path into a JSON value."""
    return f".{key}" if isinstance(key, str) and key.isidentifier() and len(key) < 60 else f"[{shown(key)}]"


def shown(value: Any) -> str:
    """A scalar, short enough for a message."""
    if isinstance(value, int) and value.bit_length() > 128:
        return "a very large one"
    if isinstance(value, str):
        return repr(value if len(value) <= 40 else value[:40] + "...")
    return json.dumps(value, default=str)


def wanted(schema: Schema) -> str:
    """What a schema asks for, in words."""
    if "anyOf" in schema:
        return " or ".join(dict.fromkeys(map(wanted, schema["anyOf"])))
    if "enum" in schema:
        return "one of " + ", ".join(map(shown, schema["enum"]))
    return _FORMATS.get(schema.get("format", "")) or _WORDS.get(schema.get("type", ""), "any value")


def narrowing(old: Schema, new: Schema, name: str) -> str | None:
    """Why `new` refuses some value that `old` accepts, or None if it refuses none."""
    if not new.keys() & {"type", "enum", "anyOf"}:
        return None
    if "anyOf" in old:
        return next(filter(None, (narrowing(option, new, name) for option in old["anyOf"])), None)
    if "enum" in old:
        lost = [choice for choice in old["enum"] if _fault(new, choice)]
        return f"{name} no longer takes {shown(lost[0])}" if lost else None
    changed = f"{name} took {wanted(old)} and now takes only {wanted(new)}"
    if "anyOf" in new:
        return changed if all(narrowing(old, option, name) for option in new["anyOf"]) else None
    if "enum" in new or not _takes(new, old.get("type")):
        return changed
    if new.get("format") not in (None, old.get("format")):
        return None if (old.get("format"), new["format"]) == ("date", "date-time") else changed
    if new["type"] == "object":
        return _narrowed_object(old, new, name)
    return _narrowed_array(old, new, name) if new["type"] == "array" else None


def _narrowed_object(old: Schema, new: Schema, name: str) -> str | None:
    before, after = old.get("properties", {}), new.get("properties", {})
    for key in [*before, *(key for key in after if key not in before), None]:
        was = before.get(key, old.get("additionalProperties", True))
        now = after.get(key, new.get("additionalProperties", True))
        if was is False or now is True:
            continue
        if now is False:
            return f"{name} no longer takes {'other names' if key is None else repr(key)}"
        if reason := narrowing({} if was is True else was, now, name + (step(key) if key else ".*")):
            return reason
    added = [key for key in new.get("required", ()) if key not in old.get("required", ())]
    return f"{name} now requires {added[0]!r}" if added else None


def _narrowed_array(old: Schema, new: Schema, name: str) -> str | None:
    endless = float("inf")
    most = old.get("maxItems", endless)
    if new.get("minItems", 0) > old.get("minItems", 0) or new.get("maxItems", endless) < most:
        return f"{name} no longer takes lists of every length that it did"
    before, after = old.get("prefixItems", []), new.get("prefixItems", [])
    for index in range(min(most, max(len(before), len(after)) + 1)):
        was = before[index] if index < len(before) else old.get("items", {})
        now = after[index] if index < len(after) else new.get("items", {})
        if reason := narrowing(was, now, name + step(index)):
            return reason
    return None
