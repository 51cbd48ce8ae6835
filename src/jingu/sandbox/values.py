"""From JSON to the types that a function's annotations ask for, and from its result back to JSON."""

from __future__ import annotations

import ast
import collections
import dataclasses
import datetime
import decimal
import enum
import json
import math
import uuid
from collections.abc import Callable, Iterator, Mapping, MappingView, Sequence, Set
from typing import Any

from jingu.sandbox.hints import BUILD, Hints, find_entry, parameters
from jingu.sandbox.schema import Schema, mismatch, shown, step, wanted
from jingu.sandbox.types import Limits
from jingu.sandbox.wire import INT_DIGITS, encode, to_json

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
}
_TOO_LONG = 10**INT_DIGITS


class BadInput(Exception):
    """The input does not fit the function."""


class InvalidOutput(Exception):
    """A value has no JSON form."""


class OutputTooLarge(Exception):
    """A value's JSON is over the limit."""


def _builds(part: Any) -> bool:
    if isinstance(part, dict):
        return BUILD in part or any(map(_builds, part.values()))
    return isinstance(part, list) and any(map(_builds, part))


class Entry:
    """How to call a skill's function with a JSON object."""

    def __init__(self, tree: ast.Module, entry: str) -> None:
        function = find_entry(tree, entry)
        self.name = function.name
        self.takes_ctx = any(arg.arg == "ctx" for arg, _ in parameters(function))
        self._hints = Hints(tree, building=True)
        self._schema = self._hints.input(function)
        self._converts = _builds(self._schema)
        self._required = frozenset(self._schema["required"])
        self._known = None if function.args.kwarg else frozenset(self._schema["properties"])
        self._positional = [arg.arg for arg in function.args.posonlyargs]
        self._first_default = len(self._positional) + len(function.args.args) - len(function.args.defaults)

    def arguments(self, given: Any, scope: dict[str, Any]) -> dict[str, Any]:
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

    def _build(self, schema: Any, value: Any, scope: dict[str, Any], path: str) -> Any:
        if not isinstance(schema, dict):
            return value
        how, _, name = schema.get(BUILD, "").partition(":")
        if how == "again":
            return self._build(self._hints.again(name), value, scope, path)
        if "anyOf" in schema and not how:
            return self._build_either(schema, value, scope, path)
        value = self._build_parts(schema, value, scope, path)
        try:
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

    def _build_either(self, schema: Schema, value: Any, scope: dict[str, Any], path: str) -> Any:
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

    def _build_parts(self, schema: Schema, value: Any, scope: dict[str, Any], path: str) -> Any:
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

    def _key(self, schema: Schema | None, key: Any, scope: dict[str, Any], path: str) -> Any:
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


class Output:
    """Turns one value into JSON, giving up as soon as it is clearly too large."""

    def __init__(self, limits: Limits) -> None:
        self._limits = limits
        self._room = limits.output_bytes

    def encode(self, value: Any) -> bytes:
        data = encode(self.plain(value))
        if len(data) > self._limits.output_bytes:
            raise self._too_large()
        return data

    def _too_large(self) -> OutputTooLarge:
        return OutputTooLarge(f"the output is over the limit of {self._limits.output_bytes:,} bytes")

    def plain(self, value: Any, depth: int = 0) -> Any:
        """`value` in JSON's own types."""
        kind = type(value)
        self._room -= len(value) + 2 if kind is str else 2 + value.bit_length() // 4 if kind is int else 2
        if self._room < -2:
            raise self._too_large()
        if kind is str or kind is bool or value is None:
            return value
        if kind is int:
            if abs(value) >= _TOO_LONG:
                raise InvalidOutput(f"an integer has more than {INT_DIGITS:,} digits")
            return value
        if kind is float:
            if not math.isfinite(value):
                raise InvalidOutput(f"{'NaN' if value != value else 'infinity'} has no JSON form; use None")
            return value
        if kind is not list and kind is not dict and kind is not tuple:
            value = _simpler(value)
            if value is None or isinstance(value, str | int | float):
                return self.plain(value, depth)
        if depth >= self._limits.json_depth:
            raise InvalidOutput(f"the value contains itself, or is nested over {depth} levels deep")
        if isinstance(value, dict):
            return {self._key(key): self.plain(item, depth + 1) for key, item in value.items()}
        items = [self.plain(item, depth + 1) for item in value]
        return _ordered(items) if isinstance(value, set | frozenset) else items

    def _key(self, key: Any) -> str:
        text = self.plain(key)
        if isinstance(text, list | dict):
            raise InvalidOutput(f"a {type(key).__name__} cannot be a key in JSON; use text or a number")
        return text if isinstance(text, str) else to_json(text)


def _ordered(items: list[Any]) -> list[Any]:
    try:
        return sorted(items)
    except TypeError:
        return sorted(items, key=lambda item: (type(item).__name__, to_json(item)))


def _simpler(value: Any) -> Any:
    """An exact scalar, a dict, or something to iterate over."""
    if isinstance(value, enum.Enum):
        return (
            None
            if value.value is None
            else value.value
            if type(value.value) is bool
            else _simpler(value.value)
        )
    for base, exact in ((str, str.__str__), (int, int.__int__), (float, float.__float__)):
        if isinstance(value, base):
            return exact(value)  # type: ignore[arg-type]
    if isinstance(value, datetime.date | datetime.time):
        return value.isoformat()
    if isinstance(value, decimal.Decimal) and not value.is_finite():
        return math.nan if value.is_nan() else math.inf
    if isinstance(value, decimal.Decimal | uuid.UUID | collections.UserString):
        return str(value)
    if dataclasses.is_dataclass(value) and not isinstance(value, type):
        return {field.name: getattr(value, field.name) for field in dataclasses.fields(value)}
    if isinstance(value, Mapping):
        return dict(value.items())
    if isinstance(value, bytes | bytearray):
        raise InvalidOutput("bytes have no JSON form; decode them, or use base64")
    if isinstance(value, Sequence | Set | MappingView | Iterator):
        return value
    raise InvalidOutput(f"{type(value).__name__} has no JSON form; use text, numbers, lists and dicts")
