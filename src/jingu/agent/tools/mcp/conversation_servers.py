"""Stores and runs the MCP servers of a single conversation, such as those that an editor passes."""

from __future__ import annotations

import asyncio
import json
import os
from collections.abc import Mapping, Sequence
from dataclasses import asdict, dataclass
from pathlib import Path
from typing import Any, TypedDict

from jingu.agent.tools.base import Tool, ToolScope
from jingu.agent.tools.configs import SECRET_NAME, SecretResolver
from jingu.agent.tools.mcp.config import Address, parse_entry
from jingu.agent.tools.mcp.server import Server
from jingu.agent.tools.mcp.servers import as_tool, guidance_of
from jingu.agent.tools.settings import ToolSettings
from jingu.platform.background.tasks import report
from jingu.platform.base import Platform
from jingu.platform.clock import DAY
from jingu.platform.errors import Invalid, Misconfigured
from jingu.platform.network.web import WebError, parse_url
from jingu.platform.security.masking import Mask
from jingu.platform.store import Collection, Store
from jingu.platform.values import clip, dumps

MOST_SERVERS, _LONGEST_NAME = 50, 100


class SealedServers(TypedDict):
    id: str
    """The conversation."""
    sealed: str
    """All of the addresses, since arguments and URLs hold secrets as often as variables do."""


CONVERSATION_SERVERS = Collection[SealedServers]("conversation_servers")


def seal_servers(platform: Platform, conversation: str, entries: Mapping[str, dict[str, Any]]) -> str:
    """Validates and encrypts entries shaped like those of `mcp.json`. Raises `Invalid`."""
    if len(entries) > MOST_SERVERS:
        raise Invalid(f"A conversation has at most {MOST_SERVERS} MCP servers.")
    addresses = {}
    for name, entry in entries.items():
        if not (name.strip() and name.isprintable() and len(name) <= _LONGEST_NAME):
            raise Invalid(f"An MCP server's name is 1 to {_LONGEST_NAME} printable characters.")
        try:
            address = parse_entry(entry).address
            if address.url:
                parse_url(address.url)
        except (Misconfigured, WebError) as error:
            why = "`url` is not an http:// or https:// URL." if isinstance(error, WebError) else error
            raise Invalid(f"The MCP server {clip(name, 80)} cannot be used. {why}") from None
        addresses[name] = asdict(address)
    return platform.vault.seal(dumps(addresses), _seal_label(conversation))


async def save_servers(store: Store, conversation: str, sealed: str) -> None:
    """Stores what `seal_servers` returned. Empty text removes the conversation's servers."""
    if sealed:
        await store.put(CONVERSATION_SERVERS, SealedServers(id=conversation, sealed=sealed))
    else:
        await store.delete(CONVERSATION_SERVERS, {"id": conversation})


@dataclass(frozen=True)
class _VerbatimAddress(Address):
    """Leaves `${NAME}` unresolved, so that a project's own settings cannot read the vault."""

    async def resolved(self, secrets: SecretResolver, home: Path) -> Address:
        return self


@dataclass
class _Running:
    servers: dict[str, Server]
    used: float


class ConversationServers:
    def __init__(self, platform: Platform, settings: ToolSettings) -> None:
        self._platform, self._settings = platform, settings
        self._running: dict[str, _Running] = {}
        self._closing: set[asyncio.Task[None]] = set()

    async def tools(self, scope: ToolScope) -> list[Tool]:
        servers = await self._started(scope)
        return [
            as_tool(server, listed, "irreversible", False) for server in servers for listed in server.tools
        ]

    async def guidance(self, scope: ToolScope) -> list[str]:
        return guidance_of(await self._started(scope))

    async def _started(self, scope: ToolScope) -> list[Server]:
        """Waits for servers that are starting for the first time, or the first message would miss them."""
        if not scope.mcp_servers:
            return []
        try:
            servers = await self._servers(scope.conversation, scope.folder)
        except Misconfigured as error:
            report("Opening a conversation's MCP servers", error)
            return []
        for server in servers:
            await server.tried.wait()
        return servers

    async def status(self, conversation: str, folder: str) -> dict[str, str]:
        """Starts any new servers, and returns each one's state: `ok`, `starting`, or what is wrong."""
        return {server.name: server.state for server in await self._servers(conversation, folder)}

    async def close(self) -> None:
        for running in self._running.values():
            self._stop(list(running.servers.values()))
        await asyncio.gather(*self._closing)

    async def _servers(self, conversation: str, folder: str) -> list[Server]:
        stored, now = (
            await self._platform.store.get(CONVERSATION_SERVERS, conversation),
            self._platform.clock.now(),
        )
        given = (
            json.loads(self._platform.vault.unseal(stored["sealed"], _seal_label(conversation)))
            if stored
            else {}
        )
        before = self._running.pop(conversation, _Running({}, now)).servers
        servers = {}
        for name, values in given.items():
            address = _VerbatimAddress(**{**values, "cwd": folder or str(self._platform.home)})
            same = name in before and before[name].address == address
            servers[name] = before.pop(name) if same else self._server(name, address)
            servers[name].refresh_if_due()
        self._stop(list(before.values()))
        for stale in [name for name, running in self._running.items() if now - running.used > DAY]:
            self._stop(list(self._running.pop(stale).servers.values()))
        if servers:
            self._running[conversation] = _Running(servers, now)
        return list(servers.values())

    def _server(self, name: str, address: Address) -> Server:
        # Only what is named like a secret is masked everywhere: NODE_ENV=production must not garble a chat.
        hide = Mask()
        hide.add(address.url)
        for key, value in (*address.env.items(), *address.headers.items()):
            if not (os.path.isabs(value) and os.path.exists(value)):
                hide.add(value.removeprefix("Bearer "))
                if SECRET_NAME.search(key):
                    self._platform.mask.add(value.removeprefix("Bearer "))
        return Server(name, address, self._platform, self._settings, hide=hide)

    def _stop(self, servers: Sequence[Server]) -> None:
        for server in servers:
            self._closing.add(task := asyncio.create_task(server.close()))
            task.add_done_callback(self._closing.discard)


def _seal_label(conversation: str) -> str:
    return f"{CONVERSATION_SERVERS.name}/{conversation}"
