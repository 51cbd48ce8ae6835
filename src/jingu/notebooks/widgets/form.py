"""A form made from a skill's signature."""

from __future__ import annotations

import time
from collections.abc import Mapping
from pathlib import Path
from typing import Any

import ipywidgets as w

from jingu.client import Client, ClientError, RunFailed
from jingu.client.files import takes_file, takes_file_list
from jingu.client.markup import dim, div, mono
from jingu.client.values import clip, dumps, read_typed, show
from jingu.notebooks.widgets.base import FIELD, Panel, entry, row, text, write

_DOUBLE_CLICK_S = 0.5
_OMITTED: Any = object()
_WORDS = {"string": "text", "integer": "whole number", "array": "list", "object": "dict", "null": "None"}
_EXAMPLES = {
    "array": "[1, 2, 3]",
    "object": '{"name": "value"}',
    "date-time": "2030-01-31T09:30:00",
    "time": "09:30",
    "file": "a file's path",
    "files": "one path on each line",
}


class _Field:
    """One parameter. Numbers are typed as text, since a browser's number field rounds past 2**53."""

    def __init__(self, name: str, schema: dict[str, Any], required: bool) -> None:
        self.name, self._required = name, required
        options = schema.get("anyOf", [schema])
        real = [option for option in options if option.get("type") != "null"]
        self._nullable, self._schema = len(real) < len(options), real[0] if len(real) == 1 else {}
        kind, form = self._schema.get("type", ""), self._schema.get("format", "")
        form = "files" if takes_file_list(schema) else "file" if takes_file(schema) else form
        self._files = form if form in ("file", "files") else ""
        self._choices: list[Any] = list(self._schema.get("enum", [False, True] if kind == "boolean" else []))
        layout = FIELD
        if kind == "boolean" and not self._nullable and (required or "default" in schema):
            self.control = w.Checkbox(bool(schema.get("default")), indent=False, layout=layout)
        elif self._choices:
            self._choices += [None] * self._nullable + [_OMITTED] * (not required and "default" not in schema)
            labels = [(_label(choice), index) for index, choice in enumerate(self._choices)]
            start = schema.get("default", _OMITTED)
            index = self._choices.index(start) if start in self._choices else 0
            self.control = w.Dropdown(options=labels, index=index, layout=layout)
        elif form == "date":
            self.control = w.DatePicker(layout=layout)
        else:
            hint = (
                f"default: {show(schema['default'])}"
                if "default" in schema
                else _EXAMPLES.get(form or kind, "")
            )
            self.control = entry(
                hint,
                lines=2 if form == "files" or (kind in ("array", "object", "string") and not form) else 0,
            )
        kinds = " or ".join(_type_words(option) for option in options)
        about = [kinds, "" if required else "optional", schema.get("description", "")]
        self.row = row(
            text(mono(name), div("dim", " · ".join(filter(None, about))), width="230px"), self.control
        )

    def read(self) -> Any:
        value = self.control.value
        if isinstance(self.control, w.Dropdown):
            return self._choices[value]
        is_text = self._schema.get("type") == "string"
        if value is None or (isinstance(value, str) and not (value if is_text else value.strip())):
            if not self._required or self._nullable:
                return None if self._required else _OMITTED
            if not is_text or "format" in self._schema:
                raise ClientError(f"Fill in {self.name}.")
        if self._files:
            paths = [Path(line.strip()) for line in value.splitlines() if line.strip()]
            return paths if self._files == "files" else paths[0]
        return read_typed(value) if isinstance(value, str) and not is_text else value


def _label(choice: Any) -> str:
    return "(default)" if choice is _OMITTED else show(choice).strip('"') or dumps(choice)


class Form(Panel):
    def __init__(self, client: Client, name: str) -> None:
        skill = client.skill(name)
        super().__init__(client)
        schema, self._name = skill.input_schema or {}, skill.name
        required = schema.get("required", ())
        self._fields = [_Field(n, part, n in required) for n, part in schema.get("properties", {}).items()]
        if schema.get("additionalProperties"):
            self._fields.append(_Field("**others", {"type": "object"}, False))
        self._result = text()
        self._last: tuple[dict[str, Any], float] = ({}, 0.0)
        self._lay_out(
            text(div("title", skill.name), div("dim text", clip(skill.description, 600))),
            *(field.row for field in self._fields),
            row(self._button("Run", self._run, "primary")),
            self._status,
            self._result,
        )

    def _run(self) -> None:
        given = {field.name: value for field in self._fields if (value := field.read()) is not _OMITTED}
        if not isinstance(others := given.pop("**others", {}), dict):
            raise ClientError('Write **others as a dict, such as {"name": "value"}.')
        # A click made during a run arrives just after it, and a run may have effects.
        if others | given == self._last[0] and time.monotonic() - self._last[1] < _DOUBLE_CLICK_S:
            return
        write(self._result, dim("Running…"))
        try:
            run = self._client.invoke(self._name, others | given)
        except RunFailed as error:
            run = error.run
        finally:
            self._last = (others | given, time.monotonic())
            write(self._result)
        saving = div("dim", "To save its files: ", mono(f"client.save(client.run({run.id!r}))"))
        write(self._result, run.html(), saving if run.files else "")


def _type_words(schema: Mapping[str, Any]) -> str:
    kind = schema.get("type", "any value")
    return str(schema.get("format") or _WORDS.get(kind, kind))
