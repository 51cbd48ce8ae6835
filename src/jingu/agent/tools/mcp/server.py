"""Starts one MCP server when needed, stops it when idle, and retries after a failure."""

from __future__ import annotations

import asyncio
import importlib
import logging
import time
from collections.abc import AsyncIterator, Callable, Coroutine
from contextlib import asynccontextmanager, suppress
from typing import TYPE_CHECKING, Any

from jingu.agent.tools.base import Arguments
from jingu.agent.tools.configs import SecretResolver
from jingu.agent.tools.mcp.config import Address, ListedTool
from jingu.agent.tools.settings import ToolSettings
from jingu.platform.base import Platform
from jingu.platform.clock import DAY, HOUR
from jingu.platform.errors import JinguError, Unavailable
from jingu.platform.values import clip

if TYPE_CHECKING:
    from jingu.agent.tools.mcp.session import Session

log = logging.getLogger(__name__)
FIRST_PAUSE_S = 30.0


class Server:
    def __init__(
        self,
        name: str,
        address: Address,
        platform: Platform,
        settings: ToolSettings,
        on_tools: Callable[[], None] = lambda: None,
        hide: Callable[[str], str] = str,
    ) -> None:
        """`hide` masks what this server alone must not give away."""
        self.name, self.address, self._hide = name, address, hide
        self._platform, self._settings, self._on_tools = platform, settings, on_tools
        self.tools: list[ListedTool] = []
        self.instructions = ""
        self.state = "starting"
        self.tried = asyncio.Event()
        """Set once the first look has ended, well or not."""
        self._session: Session | None = None
        self._lock = asyncio.Lock()
        self._background: set[asyncio.Task[None]] = set()
        self._users, self._last_used, self._closed = 0, 0.0, False
        self._next_refresh, self._pause = 0.0, FIRST_PAUSE_S

    def refresh_if_due(self) -> None:
        """Asks for the tool list in the background, if that is due."""
        if (now := self._platform.clock.now()) >= self._next_refresh:
            self._next_refresh = now + DAY
            self._spawn(self._refresh())

    async def call(self, tool: str, arguments: Arguments) -> str:
        try:
            async with self._use() as session:
                return self._hide(await session.call(tool, arguments, self._settings.mcp_call_s))
        except JinguError as error:
            raise Unavailable(f"The MCP server {self.name} failed. {self._error_text(error)}") from None

    async def close(self) -> None:
        self._closed = True
        self.tried.set()
        for task in self._background:
            task.cancel()
        await asyncio.gather(*self._background, return_exceptions=True)
        await self._disconnect()

    async def _refresh(self) -> None:
        try:
            with suppress(JinguError):
                async with self._use():
                    pass
        finally:
            self.tried.set()

    @asynccontextmanager
    async def _use(self) -> AsyncIterator[Session]:
        async with self._lock:
            session = await self._ready()
            self._users += 1
        try:
            yield session
        finally:
            self._users -= 1
            self._last_used = time.monotonic()

    async def _ready(self) -> Session:
        session = self._session
        # A call that may have arrived is never sent twice, so a dead connection has to be found beforehand.
        if session is None or not (self._users or await session.is_alive()):
            try:
                session = await self._connect()
            except JinguError as error:
                self.state = self._error_text(error)
                log.warning("MCP server %s: %s", self.name, self.state)
                self._next_refresh = self._platform.clock.now() + self._pause
                self._pause = min(HOUR, self._pause * 2)
                raise
        self.state, self._pause, self._next_refresh = "ok", FIRST_PAUSE_S, self._platform.clock.now() + DAY
        instructions = self._platform.mask(self._hide(session.instructions))
        if (session.tools, instructions) != (self.tools, self.instructions):
            self.tools, self.instructions = session.tools, instructions
            self._on_tools()
        return session

    async def _connect(self) -> Session:
        await self._disconnect()
        address = await self.address.resolved(SecretResolver(self._platform), self._platform.home)
        # In a thread, because the SDK takes a second or two to import.
        module = await asyncio.to_thread(importlib.import_module, "jingu.agent.tools.mcp.session")
        if self._closed:
            raise Unavailable("It was stopped.")
        session: Session = module.Session(address, self._settings.mcp_start_s)
        self._session, self._last_used = session, time.monotonic()
        self._spawn(self._stop_when_idle(session))
        await session.opened()
        return session

    async def _disconnect(self) -> None:
        if self._session is not None:
            await self._session.close()
            self._session = None

    async def _stop_when_idle(self, session: Session) -> None:
        idle_s = self._settings.mcp_idle_s
        while self._session is session:
            await asyncio.sleep(max(0.05, idle_s / 5))
            async with self._lock:
                idle = not self._users and time.monotonic() - self._last_used > idle_s
                if idle and self._session is session:
                    await self._disconnect()

    def _spawn(self, work: Coroutine[Any, Any, None]) -> None:
        self._background.add(task := self._platform.tasks.spawn(f"mcp {self.name}", work))
        task.add_done_callback(self._background.discard)

    def _error_text(self, error: JinguError) -> str:
        return clip(self._platform.mask(self._hide(str(error))), 500)
