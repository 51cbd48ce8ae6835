"""Parses a server's entry in `mcp.json`, and adapts its tools' names and schemas for models."""

from __future__ import annotations

import os
import re
from dataclasses import dataclass, field, replace
from pathlib import Path
from typing import Any, TypedDict, cast

from jingu.agent.records import Effect
from jingu.agent.tools.configs import SecretResolver, as_text, read_field, read_text_map
from jingu.platform.errors import Misconfigured
from jingu.platform.values import fingerprint

_EFFECTS = ("read", "reversible", "irreversible", "off")


class ListedTool(TypedDict):
    name: str
    description: str
    schema: dict[str, Any]
    claims: Effect
    """What the server's annotations amount to."""


@dataclass(frozen=True)
class Address:
    """How to reach a server: by `command` or by `url`."""

    command: str = ""
    args: list[str] = field(default_factory=list)
    env: dict[str, str] = field(default_factory=dict)
    cwd: str = ""
    url: str = ""
    headers: dict[str, str] = field(default_factory=dict)

    async def resolved(self, secrets: SecretResolver, home: Path) -> Address:
        if self.url:
            url, headers = await secrets.request(self.url, self.headers)
            return replace(self, url=str(url), headers=headers)
        return Address(
            command=os.path.expanduser(await secrets.text(self.command)),
            args=[await secrets.text(arg) for arg in self.args],
            env=await secrets.values(self.env),
            cwd=str(home / os.path.expanduser(await secrets.text(self.cwd))),
        )


@dataclass(frozen=True)
class ServerConfig:
    address: Address
    effect: str
    tools: dict[str, str]
    trusted: bool
    local: bool

    def effect_of(self, tool: ListedTool) -> Effect | None:
        """Returns the tool's effect, or None if the owner has turned it off."""
        said = self.tools.get(tool["name"]) or self.effect or (tool["claims"] if self.trusted else "")
        return None if said == "off" else cast(Effect, said or "irreversible")


def parse_entry(entry: dict[str, Any]) -> ServerConfig:
    address = Address(
        command=read_field(entry, "command", "").strip(),
        args=[as_text(arg) for arg in read_field(entry, "args", list[Any]())],
        env=read_text_map(entry, "env"),
        cwd=read_field(entry, "cwd", ""),
        url=(read_field(entry, "url", "") or read_field(entry, "serverUrl", "")).strip(),
        headers=read_text_map(entry, "headers"),
    )
    if bool(address.command) == bool(address.url):
        raise Misconfigured("It needs either a `command` or a `url`.")
    if read_field(entry, "type", "").lower() == "sse":
        raise Misconfigured("The older SSE transport is not supported. Use the server's streamable HTTP URL.")
    effect = read_field(entry, "effect", "").lower()
    tools = {name: said.lower() for name, said in read_text_map(entry, "effects").items()}
    for said in (effect or "off", *tools.values()):
        if said not in _EFFECTS:
            raise Misconfigured(f"An effect is one of {', '.join(_EFFECTS)}, not {said!r}.")
    return ServerConfig(
        address, effect, tools, read_field(entry, "trusted", False), read_field(entry, "local", False)
    )


def tool_name(server: str, tool: str) -> str:
    """Returns a name that providers accept. It depends on no other tool, so stored approvals stay valid."""
    name = f"{server}__{tool}"
    if re.fullmatch(r"[A-Za-z0-9_-]{1,64}", name) and name.count("__") == 1 and "___" not in name:
        return name
    left, right = (re.sub(r"[^A-Za-z0-9_-]+", "_", part).strip("_") for part in (server, tool))
    return f"{left[:16] or 'mcp'}__{right[:36]}__{fingerprint(server, tool)[:8]}"


def tool_schema(schema: dict[str, Any]) -> dict[str, Any]:
    """Flattens a schema to a plain object, because providers refuse anything else at the top."""
    refused = ("$schema", "anyOf", "oneOf", "allOf", "not", "enum", "const")
    properties: dict[str, Any] = {}
    for key in ("anyOf", "oneOf", "allOf"):
        for branch in schema[key] if isinstance(schema.get(key), list) else ():
            properties |= _properties(branch)
    kept = {key: value for key, value in schema.items() if key not in refused}
    return {**kept, "type": "object", "properties": properties | _properties(schema)}


def _properties(schema: Any) -> dict[str, Any]:
    found = schema.get("properties") if isinstance(schema, dict) else None
    return found if isinstance(found, dict) else {}
