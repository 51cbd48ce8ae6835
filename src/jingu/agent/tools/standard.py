"""Assembles the tools that reach the machine and the network."""

from __future__ import annotations

import asyncio
from collections.abc import Sequence

from jingu.agent.records import EXPLORATION, routine_conversation
from jingu.agent.tools.base import Tool, ToolScope
from jingu.agent.tools.documents import Documents
from jingu.agent.tools.exfiltration import ExfiltrationGuard
from jingu.agent.tools.fetch import Pages
from jingu.agent.tools.files import Files
from jingu.agent.tools.instructions import read_instructions
from jingu.agent.tools.mcp.conversation_servers import ConversationServers
from jingu.agent.tools.mcp.servers import Servers
from jingu.agent.tools.presets import Presets
from jingu.agent.tools.python import Python
from jingu.agent.tools.saved_files import SavedFiles
from jingu.agent.tools.send_file import send_file_tool
from jingu.agent.tools.settings import ToolSettings
from jingu.agent.tools.shell import Shell
from jingu.agent.tools.trash import Trash
from jingu.agent.tools.webhook import Webhooks
from jingu.agent.tools.websearch import WebSearch
from jingu.platform.base import Platform
from jingu.platform.network.web import Web
from jingu.platform.settings import MIB
from jingu.skills.library import Library


class StandardTools:
    def __init__(self, platform: Platform, web: Web, library: Library) -> None:
        settings, home, guard = platform.env.load(ToolSettings), platform.home, ExfiltrationGuard()
        saved = SavedFiles(platform)
        self.paths = saved.paths
        shell = Shell(platform.env, settings, self.paths)
        self.shell_wall = shell.wall
        self.presets = Presets(home / "presets", shell)
        self.pages = Pages(web, settings, platform.mask, guard, saved)
        trash = Trash(home / "trash", platform.clock, int(settings.trash_mb * MIB))
        self._files = Files(self.paths, trash, Documents(platform.limits.attachment_bytes))
        self._webhooks = Webhooks(platform, web, settings)
        self._servers = Servers(platform, settings)
        self.conversation_servers = ConversationServers(platform, settings)
        send_file = send_file_tool(platform, library.run_files, self.paths)
        self._fixed = [shell.tool, self.pages.tool, Python(platform, library, saved).tool, send_file]
        if settings.tavily_key:
            platform.mask.add(settings.tavily_key)
            self._fixed.append(WebSearch(web, settings, platform.mask, guard).tool)

    async def offer(self, scope: ToolScope) -> Sequence[Tool]:
        """Returns every tool, in either mode. The toolbox leaves out what plan mode forbids."""
        return [
            *self._files.tools(scope),
            *self._fixed,
            # Exploration reads pages unattended, and a preset may change things.
            *(self.presets.tools() if scope.conversation != routine_conversation(EXPLORATION) else ()),
            *self._webhooks.tools(),
            *self._servers.tools(),
            *await self.conversation_servers.tools(scope),
        ]

    async def guidance(self, scope: ToolScope) -> list[str]:
        """Returns the owner's AGENTS.md files, and what each MCP server says about its tools."""
        own = await asyncio.to_thread(read_instructions, self.paths, scope)
        return [*own, *self._servers.guidance(), *await self.conversation_servers.guidance(scope)]

    def status(self) -> dict[str, str]:
        """Returns each MCP server's state (`ok`, `starting`, or what is wrong) and any error in `webhooks.json`."""
        return self._webhooks.problems() | self._servers.status()

    def start(self) -> None:
        """Starts listing the MCP servers' tools in the background."""
        self._servers.refresh()

    async def close(self) -> None:
        await asyncio.gather(self._servers.close(), self.conversation_servers.close())
