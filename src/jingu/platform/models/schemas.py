"""JSON Schemas in the forms that vendors accept."""

from __future__ import annotations

from collections.abc import Callable
from typing import Any

from jingu.platform.values import dumps

Schema = dict[str, Any]
_NAMED_SCHEMAS = ("properties", "$defs", "definitions", "patternProperties")
_SCHEMAS = ("items", "prefixItems", "additionalProperties", "anyOf", "oneOf", "allOf", "not")


def rewritten(schema: Any, change: Callable[[Schema], Schema]) -> Any:
    """Applies `change` to a schema and to each schema inside it, innermost first."""
    if isinstance(schema, list):
        return [rewritten(item, change) for item in schema]
    if not isinstance(schema, dict):
        return schema
    inner = {key: rewritten(schema[key], change) for key in _SCHEMAS if key in schema}
    for key in _NAMED_SCHEMAS:
        if isinstance(schema.get(key), dict):
            inner[key] = {name: rewritten(item, change) for name, item in schema[key].items()}
    return change({**schema, **inner})


def with_array_items(schema: Schema) -> Schema:
    """Gives every array `items`, without which OpenAI refuses it. A tuple's order moves to its description."""

    def fill(node: Schema) -> Schema:
        places = node.pop("items") if isinstance(node.get("items"), list) else node.pop("prefixItems", None)
        if places and isinstance(places, list):
            kinds = list({dumps(place): place for place in places}.values())
            node["items"] = kinds[0] if len(kinds) == 1 else {"anyOf": kinds}
            if len(kinds) > 1:
                node["description"] = f"{node.get('description', '')} In this order: {dumps(places)}".lstrip()
        elif "array" in str(node.get("type")) and not isinstance(node.get("items"), dict):
            node["items"] = {}
        return node

    filled: Schema = rewritten(schema, fill)
    return filled


def strict(schema: Schema) -> Schema:
    """Makes every member required and forbids others, as vendors' structured output demands."""

    def close(node: Schema) -> Schema:
        node = {key: value for key, value in node.items() if key not in ("title", "default")}
        if node.get("type") == "object" and isinstance(members := node.get("properties", {}), dict):
            return {**node, "required": list(members), "additionalProperties": False}
        return node

    closed: Schema = rewritten(schema, close)
    return closed


def is_strict(schema: Schema) -> bool:
    loose: list[Schema] = []

    def note(node: Schema) -> Schema:
        match node:
            case {"properties": dict(members), "required": list(required), "additionalProperties": False}:
                loose.extend(node for name in members if name not in required)
            case {"type": "object"}:
                loose.append(node)
        return node

    rewritten(schema, note)
    return schema.get("type") == "object" and not loose
