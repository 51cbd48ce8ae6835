"""A prompt's `output` schema: checking it, the form that a model is asked for, and reading the reply."""

from __future__ import annotations

import re
from collections.abc import Iterator
from typing import Any

from jingu.platform.errors import Invalid, JinguError
from jingu.platform.models import read_json
from jingu.platform.models.schemas import rewritten
from jingu.platform.models.types import BadAnswer
from jingu.platform.values import clip, dumps, loads
from jingu.sandbox.schema import Schema, step

_WRAPPER = "answer"
"""Vendors' structured output takes only objects, so any other value is asked for as this member of one."""
_DEFINITIONS = ("$defs", "definitions")
_SHAPES = {"type", "enum", "const", "properties", "anyOf", "oneOf", "allOf", "$ref"}
_FENCED = re.compile(r"```\w*\n(.*)```", re.DOTALL)


def read_schema(given: Any) -> Schema:
    """Returns the `output` of the front matter, once it is known to be a JSON Schema. Raises `Invalid`."""
    from jsonschema import Draft202012Validator, SchemaError
    from referencing import Registry
    from referencing.exceptions import Unresolvable
    from referencing.jsonschema import DRAFT202012

    if not isinstance(given, dict) or not given.keys() & _SHAPES:
        raise Invalid(
            "`output` must be a JSON Schema, such as {enum: [yes, no]} or {type: object, properties: ...}. "
            "Leave it out for text."
        )
    schema: Schema = rewritten(given, _with_null_named)
    try:
        Draft202012Validator.check_schema(schema)
    except SchemaError as error:
        place = "".join(map(step, error.absolute_path))
        raise Invalid(f"`output{place}` is not valid JSON Schema: {clip(error.message, 300)}.") from error
    resolver = Registry().resolver_with_root(DRAFT202012.create_resource(schema))

    def check(node: Schema) -> Schema:
        try:
            resolver.lookup(node.get("$ref", "#"))
        except Unresolvable:
            raise Invalid(f"`output` refers to {clip(node['$ref'], 200)!r}, which is not in it.") from None
        for choice in node.get("enum", ()) if "type" in node else ():
            if problem := _problem({"type": node["type"]}, choice):
                raise Invalid(f"An `enum` of `output` does not fit its `type`: {problem}. Quote text.")
        return node

    rewritten(schema, check)
    return schema


def _with_null_named(node: Schema) -> Schema:
    """Mends `type: [string, null]`, whose null YAML reads as no value."""
    if isinstance(kinds := node.get("type", ""), list):
        return {**node, "type": ["null" if kind is None else kind for kind in kinds]}
    return {**node, "type": "null"} if kinds is None else node


def for_signature(schema: Schema) -> Schema:
    """Returns the schema in the forms that `sandbox.schema` reads, for forms, tables and tools."""

    def plain(node: Schema) -> Schema:
        node = _with_type(node)
        if "patternProperties" in node:
            node.pop("additionalProperties", None)
        if isinstance(node.get("items"), bool):
            del node["items"]
        for key in node.keys() & {"anyOf", "prefixItems"}:
            node[key] = [inner if isinstance(inner, dict) else {} for inner in node[key]]
        if isinstance(node.get("type"), list):
            return {"anyOf": [{**node, "type": kind} for kind in node["type"]]}
        return node

    readable: Schema = rewritten(schema, plain)
    return readable


def for_model(schema: Schema) -> Schema:
    """Returns the schema of the object that a model is asked for. Optional members stay optional."""

    def close(node: Schema) -> Schema:
        node = _with_type(node)
        return {"additionalProperties": False, **node} if _lists_its_members(node) else node

    asked: Schema = rewritten(schema, close)
    asked.pop("$schema", None)
    if asked.get("type") == "object":
        return asked
    shared = {key: asked.pop(key) for key in _DEFINITIONS if key in asked}
    members = {"properties": {_WRAPPER: asked}, "required": [_WRAPPER], "additionalProperties": False}
    return {"type": "object", **members, **shared}


def _with_type(node: Schema) -> Schema:
    if "type" not in node and node.get("enum") and all(isinstance(choice, str) for choice in node["enum"]):
        return {"type": "string", **node}
    return {"type": "object", **node} if "properties" in node else node


def _lists_its_members(node: Schema) -> bool:
    return bool(node.get("properties")) and not node.keys() & {"allOf", "anyOf", "oneOf", "$ref"}


def read_reply(schema: Schema, text: str) -> Any:
    """Returns the value in a model's reply. Raises `BadAnswer` unless it fits the schema."""
    schema, problems = rewritten(schema, _with_type), []
    for value in _readings(schema, text.strip()):
        if not (problem := _problem(schema, value)):
            return value
        problems.append(problem)
    why = problems[0] if problems else "it holds no JSON object"
    raise BadAnswer(f"The answer does not fit the schema: {why}.", text)


def _readings(schema: Schema, text: str) -> Iterator[Any]:
    """Yields what a reply may mean, likeliest first. A server without structured output lets a model stray."""
    if schema.get("type") == "object":
        if (found := read_json(text)) is not None:
            yield found
        return
    text = fenced[1].strip() if (fenced := _FENCED.search(text)) else text
    try:
        value = loads(text)
    except JinguError:
        value = found if _WRAPPER in (found := read_json(text) or {}) else text
    if isinstance(value, dict) and (_WRAPPER in value or len(value) == 1):
        value = value.get(_WRAPPER, *list(value.values())[:1])
    yield value
    labels = [choice for choice in schema.get("enum", ()) if isinstance(choice, str)]
    if not isinstance(value, dict | list | None):
        yield (written := value if isinstance(value, str) else dumps(value))
        bare = written.strip("\"'`*. \n").casefold()
        yield from (label for label in labels if label.casefold() == bare)


def _problem(schema: Schema, value: Any) -> str:
    from jsonschema import Draft202012Validator, exceptions
    from referencing import Registry

    try:
        # An empty registry, so that no `$ref` is fetched.
        error = exceptions.best_match(Draft202012Validator(schema, registry=Registry()).iter_errors(value))
    except RecursionError:
        return "the schema refers to itself without end"
    if error is None:
        return ""
    place = "".join(map(step, error.absolute_path)).lstrip(".")
    return clip(f"{place}: {error.message}" if place else error.message, 600)
