"""Gives tools the schemas and parameter names that every vendor accepts, and the names back."""

from __future__ import annotations

import json
import re
from collections.abc import Mapping, Sequence
from dataclasses import replace

from jingu.platform.errors import JinguError
from jingu.platform.models.request import Request
from jingu.platform.models.schemas import with_array_items
from jingu.platform.models.types import Tool, ToolCall, Turn
from jingu.platform.values import fingerprint, loads

_NAME = re.compile(r"[A-Za-z0-9_.-]{1,64}")


def with_portable_tools(request: Request) -> Request:
    aliases = _aliases(request.tools)
    turns: list[Turn] = [
        {**turn, "calls": [_renamed(call, aliases) for call in turn["calls"]]} if "calls" in turn else turn
        for turn in request.turns
    ]
    return replace(request, tools=[_portable(tool, aliases) for tool in request.tools], turns=turns)


def with_own_names(calls: list[ToolCall], tools: Sequence[Tool]) -> list[ToolCall]:
    """Undoes the renaming of parameters in a model's calls."""
    names = {alias: name for name, alias in _aliases(tools).items()}
    return [_renamed(call, names) for call in calls]


def _aliases(tools: Sequence[Tool]) -> dict[str, str]:
    names = (name for tool in tools for name in tool["parameters"]["properties"])
    return {name: f"p_{fingerprint(name)[:8]}" for name in names if not _NAME.fullmatch(name)}


def _portable(tool: Tool, aliases: Mapping[str, str]) -> Tool:
    schema, description = with_array_items(tool["parameters"]), tool["description"]
    legend = [f"{aliases[name]} is {name}" for name in schema["properties"] if name in aliases]
    if legend:
        description += f"\nParameters: {'; '.join(legend)}."
        schema["properties"] = {aliases.get(name, name): item for name, item in schema["properties"].items()}
        schema["required"] = [aliases.get(name, name) for name in schema.get("required", ())]
    return {**tool, "description": description, "parameters": schema}


def _renamed(call: ToolCall, names: Mapping[str, str]) -> ToolCall:
    try:
        given = loads(call["arguments"]) if names else None
    except JinguError:
        return call
    if not isinstance(given, dict):
        return call
    arguments = {names.get(name, name): value for name, value in given.items()}
    return {**call, "arguments": json.dumps(arguments, ensure_ascii=False)}
