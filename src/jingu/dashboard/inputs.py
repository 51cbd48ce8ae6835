"""From a skill's signature to form fields, and from what was typed to values."""

from __future__ import annotations

from collections.abc import Mapping, Sequence
from typing import Any, NamedTuple

from jingu.client.files import takes_file, takes_file_list
from jingu.dashboard.web import Visit
from jingu.platform.errors import Invalid
from jingu.platform.values import dumps, loads, printable, read_typed, show
from jingu.sandbox.schema import Schema, mismatch, wanted
from jingu.skills.files.run_files import files_in
from jingu.skills.records import RunFile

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
    files: str = ""
    """`one` or `several`, if it takes files."""
    stored: Sequence[RunFile] = ()
    """The files of an earlier run, which can be used again."""


def fields(schema: Schema, given: Mapping[str, Any]) -> list[Field]:
    """Returns a form field for each parameter, filled from `given`."""
    made, known = [], schema.get("properties", {})
    for name, inner in known.items():
        required = name in schema.get("required", ())
        if takes_file(inner) or takes_file_list(inner):
            made.append(
                file_field(name, name, given.get(name), several=takes_file_list(inner), required=required)
            )
            continue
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


def file_field(name: str, label: str, given: Any, *, several: bool, required: bool) -> Field:
    hint = ("one or more files" if several else "a file") + ("" if required else "; optional")
    stored = list(files_in(given))
    return Field(f"input.{name}", label, hint, "", [], files="several" if several else "one", stored=stored)


async def read_files(visit: Visit, name: str) -> list[RunFile]:
    """Returns the files chosen for a parameter, or else the earlier ones that were left ticked."""
    chosen = await visit.store_files(f"input.{name}")
    if chosen or not visit.field(f"reuse.input.{name}"):
        return chosen
    return list(files_in(loads(visit.field(f"stored.input.{name}"), what="The earlier files")))


async def read_fields(schema: Schema, visit: Visit) -> dict[str, Any]:
    """Raises `Invalid` if the values break the signature, so that a slip of the hand is not kept as a run."""
    form = visit.form
    given = read_object(form.get(_OTHERS, ""), "Other names")
    for name, inner in schema.get("properties", {}).items():
        text = form.get(f"input.{name}", "")
        if takes_file(inner) or takes_file_list(inner):
            if files := await read_files(visit, name):
                given[name] = files if takes_file_list(inner) else files[0]
            elif name in schema.get("required", ()):
                if mismatch(inner, None):
                    raise Invalid(f"Choose a file for {name}.")
                given[name] = None
        elif inner.get("type") == "string" and "enum" not in inner:
            if text or name in schema.get("required", ()):
                given[name] = text
        elif text.strip():
            given[name] = read_value(text, inner)
    if problem := mismatch(schema, given):
        raise Invalid(f"The {problem}.")
    return given


def read_value(text: str, schema: Schema) -> Any:
    """Reads JSON or a Python literal; but plain text where only that fits, as `007` or `42` does for a `str`."""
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
    """Returns whether a field differs from the stored text that it was filled with."""
    return typed.split() != printable(stored).split()
