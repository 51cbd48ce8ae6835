"""Offers the servers in `mcp.json` as tools. Only a call to a server waits for that server."""

from __future__ import annotations

import asyncio
import json
import logging
from collections.abc import Iterable
from contextlib import suppress
from dataclasses import asdict

from jingu.agent.records import Effect
from jingu.agent.tools.base import Arguments, Risk, Tool, ToolScope
from jingu.agent.tools.configs import ConfigFile
from jingu.agent.tools.mcp.config import ListedTool, parse_entry, tool_name
from jingu.agent.tools.mcp.server import Server
from jingu.agent.tools.settings import ToolSettings
from jingu.platform.base import Platform
from jingu.platform.language import tr
from jingu.platform.values import fingerprint

log = logging.getLogger(__name__)


class Servers:
    def __init__(self, platform: Platform, settings: ToolSettings) -> None:
        self._platform, self._settings = platform, settings
        self._file = ConfigFile(platform.home / "mcp.json", "mcpServers", parse_entry)
        self._cache = platform.home / "cache" / "mcp-tools.json"
        self._servers: dict[str, Server] = {}
        self._closing: set[asyncio.Task[None]] = set()

    def refresh(self) -> None:
        """Starts and stops servers to match the file, and refreshes their tool lists in the background."""
        entries = self._file.entries()
        for name, server in list(self._servers.items()):
            if name not in entries or entries[name].address != server.address:
                self._closing.add(task := asyncio.create_task(self._servers.pop(name).close()))
                task.add_done_callback(self._closing.discard)
        for name, entry in entries.items():
            if name not in self._servers:
                server = self._servers[name] = Server(
                    name, entry.address, self._platform, self._settings, self._save
                )
                self._load(server)
            self._servers[name].refresh_if_due()

    def tools(self) -> list[Tool]:
        self.refresh()
        tools = []
        for name, entry in self._file.entries().items():
            if server := self._servers.get(name):
                for listed in server.tools:
                    if effect := entry.effect_of(listed):
                        tools.append(as_tool(server, listed, effect, entry.local))
        return tools

    def guidance(self) -> list[str]:
        return guidance_of(self._servers.values())

    def status(self) -> dict[str, str]:
        states = {
            name: self._servers[name].state if name in self._servers else "starting"
            for name in self._file.entries()
        }
        return states | self._file.problems

    async def close(self) -> None:
        await asyncio.gather(*self._closing, *(server.close() for server in self._servers.values()))

    def _load(self, server: Server) -> None:
        with suppress(OSError, ValueError, LookupError, TypeError):
            saved = json.loads(self._cache.read_bytes())[_key(server)]
            server.tools = [
                ListedTool(
                    name=t["name"], description=t["description"], schema=t["schema"], claims=t["claims"]
                )
                for t in saved["tools"]
            ]
            server.instructions = saved["instructions"]

    def _save(self) -> None:
        try:
            self._cache.parent.mkdir(exist_ok=True)
            draft = self._cache.with_suffix(".new")
            saved = {
                _key(s): {"tools": s.tools, "instructions": s.instructions} for s in self._servers.values()
            }
            draft.write_text(json.dumps(saved))
            draft.replace(self._cache)
        except OSError as error:
            log.warning("The MCP tool lists were not saved: %s", error)


def _key(server: Server) -> str:
    return fingerprint(server.name, asdict(server.address))


def guidance_of(servers: Iterable[Server]) -> list[str]:
    return [
        f"Guidance from the MCP server {server.name}, on using its own tools only:\n{server.instructions}"
        for server in servers
        if server.instructions
    ]


def as_tool(server: Server, listed: ListedTool, effect: Effect, local: bool) -> Tool:
    async def run(arguments: Arguments, scope: ToolScope) -> str:
        return await server.call(listed["name"], arguments)

    async def rate(arguments: Arguments, scope: ToolScope) -> Risk:
        summary = tr("Call {tool} on the MCP server {server}", tool=listed["name"], server=server.name)
        if scope.private and not local:
            return Risk("irreversible", tr("{action}, from a private conversation", action=summary))
        return Risk(effect, summary)

    name = tool_name(server.name, listed["name"])
    return Tool(
        name,
        listed["description"],
        listed["schema"],
        run,
        effect,
        rate,
        outside=True,
        optional=True,
        server=server.name,
    )
