"""Reads a function's annotations as JSON Schema, from the syntax tree alone."""

from __future__ import annotations

import ast
import json
from collections.abc import Iterator, Sequence
from typing import Any

from jingu.sandbox.schema import FILE, Schema, kind_of, mismatch
from jingu.sandbox.source import parse
from jingu.sandbox.types import Refused

BUILD = "build"
"""With `Hints(building=True)`, the schema key that names the Python type to make of a value."""

_SCALARS = {"int": "integer", "float": "number", "str": "string", "bool": "boolean", "NoneType": "null"}
_FORMATS = {"date": "date", "datetime": "date-time", "time": "time", "uuid": "uuid"}
_LISTS = {"list", "sequence", "mutablesequence", "iterable", "collection", "generator", "iterator"}
_COLLECTIONS = {"set": "set", "abstractset": "set", "mutableset": "set", "frozenset": "frozenset"}
_COLLECTIONS |= {"deque": "deque", "iterator": "iterator", "generator": "iterator"}
_MAPPINGS = {"dict", "mapping", "mutablemapping", "defaultdict", "ordereddict", "counter"}
_WRAPPERS = {"annotated", "final", "required", "notrequired", "readonly", "initvar"}
_FILES = {"path", "bytes", "bytearray", "binaryio", "bytesio"}
_ENUMS = {"Enum", "IntEnum", "StrEnum"}
_NOT_JSON = object()
# Aliases that each name the one before twice would otherwise give a schema of exponential size.
_MAX_PARTS = 5000
_MAX_DEPTH = 16

Function = ast.FunctionDef | ast.AsyncFunctionDef
_Field = tuple[str, ast.expr | None, ast.expr | None, bool]
"""Name, annotation, default, and whether it is required."""


def find_entry(tree: ast.Module, entry: str | None) -> Function:
    """The function to call: `entry`, else `run`, else the only public one."""
    found = {n.name: n for n in tree.body if isinstance(n, Function)}
    if not found:
        raise Refused("the source defines no function; write `def run(...):` at the top level")
    if not entry:
        public = [name for name in found if not name.startswith("_")]
        entry = public[0] if len(public) == 1 and "run" not in found else "run"
        if entry not in found:
            raise Refused(f"name one function `run`, or set entry to one of: {', '.join(public or found)}")
    if entry not in found:
        raise Refused(f"the source has no function {entry!r}; it defines: {', '.join(found)}")
    return found[entry]


def parameters(function: Function) -> Iterator[tuple[ast.arg, ast.expr | None]]:
    """Each named parameter with its default."""
    args = function.args
    leading = args.posonlyargs + args.args
    yield from zip(leading, [*[None] * (len(leading) - len(args.defaults)), *args.defaults], strict=True)
    yield from zip(args.kwonlyargs, args.kw_defaults, strict=True)


def _literal(node: ast.expr) -> Any:
    try:
        text = json.dumps(ast.literal_eval(node), allow_nan=False)
    except (ValueError, TypeError, OverflowError):
        return _NOT_JSON
    return json.loads(text)


def _union(options: list[Schema]) -> Schema:
    flat: list[Schema] = []
    for option in options:
        if not option:
            return {}
        flat += [o for o in ([option] if BUILD in option else option.get("anyOf", [option])) if o not in flat]
    return {"anyOf": flat} if len(flat) > 1 else flat[0] if flat else {}


def _choice(values: list[Any]) -> Schema:
    if not values or any(value is _NOT_JSON for value in values):
        return {}
    kinds = {kind_of(value) for value in values}
    return {"type": kinds.pop(), "enum": values} if len(kinds) == 1 else {"enum": values}


class Hints:
    """The annotations of one module, which may name the classes of its `helpers`. An unknown one accepts anything."""

    def __init__(
        self, tree: ast.Module, helpers: Sequence[ast.Module] = (), *, building: bool = False
    ) -> None:
        self._building = building
        self._imported: dict[str, str] = {}
        self._defined: dict[str, ast.ClassDef | ast.expr] = {
            node.name: node for helper in helpers for node in helper.body if isinstance(node, ast.ClassDef)
        }
        self._in_helpers = set(self._defined)
        self._open: list[str] = []
        self._expanded: dict[str, Schema] = {}
        self._parts = 0
        for node in tree.body:
            match node:
                case ast.ImportFrom(names=names):
                    self._imported |= {alias.asname: alias.name for alias in names if alias.asname}
                case ast.ClassDef(name=name):
                    self._defined[name] = node
                case ast.Assign([ast.Name(name)], value) | ast.AnnAssign(ast.Name(name), _, value) if value:
                    self._defined[name] = value
                case _ if type(node).__name__ == "TypeAlias":  # Python 3.12
                    self._defined[vars(node)["name"].id] = vars(node)["value"]

    def input(self, function: Function) -> Schema:
        """The object that holds a call's arguments."""
        fields = [
            (arg.arg, arg.annotation, default, default is None)
            for arg, default in parameters(function)
            if arg.arg != "ctx"
        ]
        rest = function.args.kwarg
        return self._record(fields, (self.schema(rest.annotation) or True) if rest else False)

    def again(self, name: str) -> Schema:
        """The schema of a name that was left unexpanded, for when a value reaches that deep."""
        if name not in self._expanded:
            self._parts = 0
            self._expanded[name] = self._named(name)
        return self._expanded[name]

    def _named(self, name: str) -> Schema:
        """A class or alias of the module, down to where it refers to itself."""
        if name in self._open or len(self._open) > _MAX_DEPTH or self._parts > _MAX_PARTS:
            return self._built({}, f"again:{name}")
        self._open.append(name)
        node = self._defined[name]
        schema = self._class(node) if isinstance(node, ast.ClassDef) else self.schema(node)
        self._open.pop()
        return schema

    def schema(self, node: ast.expr | None) -> Schema:
        self._parts += 1
        match node:
            case ast.Constant(None):
                return {"type": "null"}
            case ast.Constant(str(text)):
                return self._quoted(text)
            case ast.BinOp(left, ast.BitOr(), right):
                return _union([self.schema(left), self.schema(right)])
            case ast.Name(name) | ast.Subscript(ast.Name(name)) if name in self._defined:
                return self._named(name)
            case ast.Name() | ast.Attribute() if self._name(node) in self._in_helpers:
                return self._named(self._name(node))
            case ast.Subscript(base, inner):
                return self._generic(
                    self._name(base), inner.elts if isinstance(inner, ast.Tuple) else [inner]
                )
            case ast.Call(maker, [_, base]) if self._name(maker) == "NewType":
                return self.schema(base)
            case ast.Name() | ast.Attribute():
                return self._generic(self._name(node), [])
        return {}

    def _quoted(self, text: str) -> Schema:
        try:
            body = parse(text.strip()).body
        except Refused:
            return {}
        return self.schema(body[0].value) if len(body) == 1 and isinstance(body[0], ast.Expr) else {}

    def _name(self, node: ast.expr | None) -> str:
        match node:
            case ast.Name(name):
                return self._imported.get(name, name)
            case ast.Attribute(attr=name):
                return name
            case ast.Call(func=inner) | ast.Subscript(value=inner):
                return self._name(inner)
        return ""

    def _built(self, schema: Schema, how: str | None) -> Schema:
        return {**schema, BUILD: how} if how and self._building else schema

    def _generic(self, name: str, args: list[ast.expr]) -> Schema:
        if name in _SCALARS:
            return {"type": _SCALARS[name]}
        name = name.lower()
        if name in _FORMATS:
            return self._built({"type": "string", "format": _FORMATS[name]}, name)
        if name in _FILES:
            return self._built(dict(FILE), name)
        if name == "dataframe":
            return self._built({"type": "array", "items": {"type": "object"}}, name)
        if name == "decimal":
            return self._built({"anyOf": [{"type": "string"}, {"type": "number"}]}, name)
        if name == "literal":
            return _choice([_literal(arg) for arg in args])
        if name in ("union", "optional") and args:
            return _union([*map(self.schema, args), *([{"type": "null"}] if name == "optional" else [])])
        if name in _WRAPPERS and args:
            notes = [note for note in map(_literal, args[1:]) if isinstance(note, str)]
            return self.schema(args[0]) | ({"description": notes[0]} if notes else {})
        if name == "tuple":
            if not args or (isinstance(args[-1], ast.Constant) and args[-1].value is ...):
                return self._built(self._array(args), name)
            return self._built(self._row([self.schema(arg) for arg in args], len(args)), name)
        if name in _LISTS or name in _COLLECTIONS:
            return self._built(self._array(args), _COLLECTIONS.get(name))
        return self._mapping(name, args) if name in _MAPPINGS else {}

    def _array(self, args: list[ast.expr]) -> Schema:
        items = self.schema(args[0]) if args else {}
        return {"type": "array", "items": items}

    def _row(self, items: list[Schema], least: int) -> Schema:
        return {"type": "array", "prefixItems": items, "minItems": least, "maxItems": len(items)}

    def _mapping(self, name: str, args: list[ast.expr]) -> Schema:
        schema: Schema = {"type": "object"}
        if len(args) == 2 and (values := self.schema(args[1])):
            schema["additionalProperties"] = values
        if self._building and args and (keys := self.schema(args[0])) not in ({}, {"type": "string"}):
            return {**schema, "keys": keys, BUILD: name}
        return self._built(schema, name if name in ("counter", "ordereddict") else None)

    def _record(self, fields: list[_Field], rest: Any) -> Schema:
        properties = {}
        for name, annotation, default, _ in fields:
            schema = self.schema(annotation)
            value = _literal(default) if default else _NOT_JSON
            if value is None and mismatch(schema, None):
                schema = _union([schema, {"type": "null"}])
            properties[name] = schema if value is _NOT_JSON else {**schema, "default": value}
        required = [name for name, needed in {f[0]: f[3] for f in fields}.items() if needed]
        return {
            "type": "object",
            "properties": properties,
            "required": required,
            "additionalProperties": rest,
        }

    def _lineage(self, node: ast.ClassDef) -> list[ast.ClassDef]:
        """The class and its bases in this module, oldest first."""
        line = [node]
        for child in line:
            bases = (self._defined.get(self._name(base)) for base in child.bases)
            line += [base for base in bases if isinstance(base, ast.ClassDef) and base not in line]
        return line[::-1]

    def _class(self, node: ast.ClassDef) -> Schema:
        lineage = self._lineage(node)
        bases = {self._name(base) for cls in lineage for base in cls.bases}
        if bases & _ENUMS:
            return self._built(self._members(node, "StrEnum" in bases), f"enum:{node.name}")
        fields = [field for cls in lineage for field in self._fields(cls)]
        if "TypedDict" in bases:
            return self._record(fields, True)
        if "BaseModel" in bases:
            return self._built(self._model(lineage, fields), f"model:{node.name}")
        if "NamedTuple" in bases:
            record = self._record(fields, False)
            row = self._row(list(record["properties"].values()), len(record["required"]))
            return {"anyOf": [self._built(shape, f"class:{node.name}") for shape in (record, row)]}
        if any(self._name(mark) == "dataclass" for cls in lineage for mark in cls.decorator_list):
            # A field that __init__ does not take still shows in the output.
            derived = [f[0] for f in fields if _option(f[2], "init") is False]
            record = self._built(self._record(fields, False), f"class:{node.name}")
            return record | {"derived": derived} if self._building else record
        return {}

    def _model(self, lineage: list[ast.ClassDef], fields: list[_Field]) -> Schema:
        """Returns the schema of a pydantic model, with no more detail than its own validation leaves true."""
        nodes = [node for cls in lineage for node in ast.walk(cls)]
        words = " ".join(
            str(node.arg) if isinstance(node, ast.keyword) else self._name(node).lower()
            for node in nodes
            if isinstance(node, ast.keyword | ast.Name | ast.Attribute)
        )
        if any(word in words for word in ("alias", "model_validator", "model_serializer", "exclude")):
            return {"type": "object"}
        if "validator" in words or "serializer" in words:
            fields = [(name, None, default, required) for name, _, default, required in fields]
        return self._record([field for field in fields if not field[0].startswith("_")], True)

    def _fields(self, node: ast.ClassDef) -> Iterator[_Field]:
        total = _option(node, "total") is not False
        for line in node.body:
            if not (isinstance(line, ast.AnnAssign) and isinstance(line.target, ast.Name)):
                continue
            mark, value = self._name(line.annotation), line.value
            if mark in ("ClassVar", "KW_ONLY"):
                continue
            needed = mark == "Required" or (total and value is None and mark != "NotRequired")
            if isinstance(value, ast.Call) and self._name(value.func) in ("field", "Field"):
                given = {keyword.arg: keyword.value for keyword in value.keywords}
                if value.args and ast.unparse(value.args[0]) != "...":
                    given["default"] = value.args[0]
                needed = (
                    not given.keys() & {"default", "default_factory"} and _option(value, "init") is not False
                )
                value = value if "init" in given else given.get("default")
            yield line.target.id, line.annotation, value, needed

    def _members(self, node: ast.ClassDef, textual: bool) -> Schema:
        values: list[Any] = []
        for line in node.body:
            match line:
                case ast.Assign([ast.Name(name)], value) if not name.startswith("_"):
                    if self._name(value) != "auto":
                        values.append(_literal(value))
                    elif textual:
                        values.append(name.lower())
                    else:
                        values.append(max((v for v in values if isinstance(v, int)), default=0) + 1)
                case ast.FunctionDef("_missing_" | "_generate_next_value_" | "__new__"):
                    return {}
        return _choice(values)


def _option(node: ast.AST | None, name: str) -> Any:
    """The literal that a call or class statement gives for a keyword."""
    return next((_literal(k.value) for k in getattr(node, "keywords", ()) if k.arg == name), None)
