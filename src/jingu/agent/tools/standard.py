"""The tools that reach the machine and the network."""

from __future__ import annotations

from collections.abc import Sequence

from jingu.agent.tools.base import Scene, Tool
from jingu.platform.base import Platform
from jingu.platform.web import Web


class StandardTools:
    def __init__(self, platform: Platform, web: Web) -> None:
        self._platform, self._web = platform, web

    async def offer(self, scene: Scene) -> Sequence[Tool]:
        return []

    def status(self) -> dict[str, str]:
        """Each MCP server's state: `ok`, or what is wrong."""
        return {}

    def start(self) -> None:
        """Begins whatever runs in the background."""

    async def close(self) -> None:
        pass
