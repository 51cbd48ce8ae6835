"""Calls a skill's function with a JSON object, converted to the types that its annotations ask for."""

from __future__ import annotations

import ast
import collections
import datetime
import decimal
import importlib
import io
import json
import uuid
from collections.abc import Callable, Mapping, Sequence
from pathlib import Path
from typing import Any

from jingu.sandbox.hints import BUILD, Hints, find_entry, parameters
from jingu.sandbox.schema import Schema, mismatch, shown, step, wanted

_BUILDERS: dict[str, Callable[[Any], Any]] = {
    "date": datetime.date.fromisoformat,
    "datetime": datetime.datetime.fromisoformat,
    "time": datetime.time.fromisoformat,
    "uuid": uuid.UUID,
    "decimal": lambda value: decimal.Decimal(str(value)),
    "tuple": tuple,
    "set": set,
    "frozenset": frozenset,
    "deque": collections.deque,
    "iterator": iter,
    "counter": collections.Counter,
    "ordereddict": collections.OrderedDict,
    "dataframe": lambda rows: importlib.import_module("pandas").DataFrame(rows),
}
_FILE_BUILDERS: dict[str, Callable[[Path], Any]] = {
    "path": lambda path: path,
    "bytes": Path.read_bytes,
    "bytearray": lambda path: bytearray(path.read_bytes()),
    "binaryio": lambda path: path.open("rb"),
    "bytesio": lambda path: io.BytesIO(path.read_bytes()),
}


class BadInput(Exception):
    """The input does not fit the function."""


def _builds(part: Any) -> bool:
    if isinstance(part, dict):
        return BUILD in part or any(map(_builds, part.values()))
    return isinstance(part, list) and any(map(_builds, part))


class Entry:
    """How to call a skill's function with a JSON object."""

    def __init__(
        self,
        tree: ast.Module,
        entry: str,
        helpers: Sequence[ast.Module] = (),
        files: Mapping[tuple[str, str], str] | None = None,
    ) -> None:
        """`files` has the path of each file of the input, by its hash and name."""
        function = find_entry(tree, entry)
        self._files = files or {}
        self.name = function.name
        self.takes_ctx = any(arg.arg == "ctx" for arg, _ in parameters(function))
        self._hints = Hints(tree, helpers, building=True)
        self._schema = self._hints.input(function)
        self._converts = _builds(self._schema)
        self._required = frozenset(self._schema["required"])
        self._known = None if function.args.kwarg else frozenset(self._schema["properties"])
        self._positional = [arg.arg for arg in function.args.posonlyargs]
        self._first_default = len(self._positional) + len(function.args.args) - len(function.args.defaults)

    def arguments(self, given: Any, scope: Mapping[str, Any]) -> dict[str, Any]:
        """Converts the input, making the skill's own classes from `scope`. Raises `BadInput`."""
        names = given.keys() if isinstance(given, dict) else None
        if names is None or not names >= self._required or not (self._known is None or names <= self._known):
            raise BadInput(mismatch(self._schema, given))
        return dict(self._build(self._schema, given, scope, "input") if self._converts else given)

    def positional(self, function: Any, arguments: dict[str, Any]) -> list[Any]:
        """Takes the positional-only ones out of `arguments`."""
        values = []
        for index, name in enumerate(self._positional):
            if name in arguments:
                values.append(arguments.pop(name))
            elif arguments.keys() & self._positional:
                while hasattr(function, "__wrapped__"):
                    function = function.__wrapped__
                values.append(function.__defaults__[index - self._first_default])
        return values

    def _build(self, schema: Any, value: Any, scope: Mapping[str, Any], path: str) -> Any:
        if not isinstance(schema, dict):
            return value
        how, _, name = schema.get(BUILD, "").partition(":")
        if how == "again":
            return self._build(self._hints.again(name), value, scope, path)
        if "anyOf" in schema and not how:
            return self._build_either(schema, value, scope, path)
        if how in _FILE_BUILDERS:
            stored = isinstance(value, dict) and self._files.get(
                (value.get("sha256", ""), value.get("name", ""))
            )
            return _FILE_BUILDERS[how](Path(stored)) if stored else value
        value = self._build_parts(schema, value, scope, path)
        try:
            if how == "model":
                return scope[name].model_validate(value)
            if how == "class" and isinstance(value, dict):
                return scope[name](**{k: v for k, v in value.items() if k not in schema.get("derived", ())})
            if how == "class":
                return scope[name](*value)
            if how == "enum":
                return scope[name](tuple(value) if isinstance(value, list) else value)
            return _BUILDERS[how](value) if how in _BUILDERS else value
        except (ValueError, TypeError, AttributeError, ArithmeticError) as error:
            if how == "decimal" or "format" in schema:
                asked = "a decimal number" if how == "decimal" else wanted(schema)
                raise BadInput(f"{path} must be {asked}, but got {shown(value)[:60]}") from None
            raise BadInput(f"{path} is not a valid {name or how}: {error}") from None

    def _build_either(self, schema: Schema, value: Any, scope: Mapping[str, Any], path: str) -> Any:
        faults = []
        options = [option for option in schema["anyOf"] if mismatch(option, value) is None]
        for option in sorted(options, key=lambda option: value is None and BUILD in option):
            try:
                return self._build(option, value, scope, path)
            except BadInput as fault:
                faults.append(fault)
        if faults:
            raise faults[0]
        return value

    def _build_parts(self, schema: Schema, value: Any, scope: Mapping[str, Any], path: str) -> Any:
        if isinstance(value, list) and (_builds(schema.get("items")) or "prefixItems" in schema):
            first, rest = schema.get("prefixItems", ()), schema.get("items")
            return [
                self._build(first[index] if index < len(first) else rest, item, scope, f"{path}[{index}]")
                for index, item in enumerate(value)
            ]
        if isinstance(value, dict) and schema.get("type") == "object":
            known, rest = schema.get("properties", {}), schema.get("additionalProperties")
            return {
                self._key(schema.get("keys"), key, scope, path): self._build(
                    known.get(key, rest), item, scope, path + step(key)
                )
                for key, item in value.items()
            }
        return value

    def _key(self, schema: Schema | None, key: Any, scope: Mapping[str, Any], path: str) -> Any:
        if schema is None:
            return key
        path = f"the key {shown(key)} of {path}"
        if fault := mismatch(schema, key, path):
            try:
                key = json.loads(key)
            except ValueError:
                raise BadInput(fault) from None
            if isinstance(key, list | dict) or mismatch(schema, key):
                raise BadInput(fault)
        return self._build(schema, key, scope, path)
