"""Connects to one MCP server, through the official SDK."""

from __future__ import annotations

import asyncio
import json
import logging
import math
import os
from collections.abc import AsyncIterator, Callable, Iterator
from contextlib import AsyncExitStack, asynccontextmanager, contextmanager, suppress
from typing import Any, TextIO

import anyio
import httpx2
from mcp import Client, MCPError, StdioServerParameters
from mcp.client.stdio import stdio_client
from mcp.client.streamable_http import streamable_http_client
from mcp.types import CONNECTION_CLOSED, CallToolResult, Tool

from jingu.agent.records import Effect
from jingu.agent.tools.base import Arguments
from jingu.agent.tools.mcp.config import Address, ListedTool, tool_schema
from jingu.platform.errors import Unavailable
from jingu.platform.settings import MIB
from jingu.platform.values import clip

log = logging.getLogger(__name__)

MOST_TOOLS, _MOST_PAGES = 500, 50
_INSTRUCTION_CHARS = 8000

# The SDK's client logs what it cannot parse, where a server may have printed its secrets. `Server` logs failures.
for _logger in ("mcp.client", "client"):
    logging.getLogger(_logger).setLevel(logging.CRITICAL)


class Session:
    """Runs in a task of its own, because one task must both enter and leave the SDK's contexts."""

    def __init__(self, address: Address, start_s: float) -> None:
        self._address, self._start_s = address, start_s
        self._client: Client | None = None
        self._scope, self._settled = anyio.CancelScope(), asyncio.Event()
        self._problem, self._printed, self._status = "", b"", 0
        self.tools: list[ListedTool] = []
        self.instructions = ""
        self._task = asyncio.create_task(self._run(), name="mcp session")

    async def opened(self) -> None:
        await self._settled.wait()
        if self._client is None:
            raise Unavailable(self._explain(self._problem or "It was stopped"))

    async def close(self) -> None:
        # Through the scope: `Task.cancel` would break into the SDK's shutdown and leave the process running.
        self._scope.cancel()
        await asyncio.wait([self._task])

    async def is_alive(self) -> bool:
        """Checks that the server still answers, and refreshes `tools`."""
        if self._client is None:
            return False
        try:
            async with asyncio.timeout(self._start_s):
                self.tools = await _list(self._client)
        except Exception as error:  # noqa: BLE001 - whatever another program's answer causes
            log.debug("An MCP server no longer answers (%s).", type(error).__name__)
            return False
        return True

    async def call(self, name: str, arguments: Arguments, timeout_s: float) -> str:
        if self._client is None:
            raise Unavailable(self._explain(self._problem or "It was stopped"))
        try:
            async with asyncio.timeout(timeout_s):
                return _as_text(await self._client.call_tool(name, arguments))
        except TimeoutError:
            problem = f"It did not answer within {timeout_s:g} s (JINGU_MCP_CALL_TIMEOUT_S)"
        except Exception as error:  # noqa: BLE001 - whatever another program's answer causes
            if isinstance(error, MCPError) and error.code != CONNECTION_CLOSED:
                return f"[The tool failed.]\n{error}"
            problem = _reason(error)
        raise Unavailable(f"{problem}. The call may have taken effect; check before repeating it.")

    async def _run(self) -> None:
        try:
            with self._scope:
                self._scope.deadline = anyio.current_time() + self._start_s
                async with self._connect() as client:
                    self.tools = await _list(client)
                    self.instructions = clip((client.instructions or "").strip(), _INSTRUCTION_CHARS)
                    self._scope.deadline, self._client = math.inf, client
                    self._settled.set()
                    await anyio.sleep_forever()
            if self._client is None:
                self._problem = f"It did not start within {self._start_s:g} s (JINGU_MCP_START_TIMEOUT_S)"
        except Exception as error:  # noqa: BLE001 - a task boundary
            self._problem = _reason(error)
            if isinstance(error, OSError) and (command := self._address.command):
                # Under uvloop the error names neither the program nor the folder.
                self._problem = f"Cannot run {command} in {self._address.cwd}: {error.strerror or error}"
        finally:
            self._client = None
            self._settled.set()

    @asynccontextmanager
    async def _connect(self) -> AsyncIterator[Client]:
        address = self._address
        async with AsyncExitStack() as stack:
            if address.url:
                http = httpx2.AsyncClient(
                    headers=address.headers,
                    timeout=httpx2.Timeout(self._start_s, read=None),
                    event_hooks={"response": [self._note_status]},
                )
                await stack.enter_async_context(http)
                transport = streamable_http_client(address.url, http_client=http, max_sse_event_size=8 * MIB)
            else:
                program = StdioServerParameters(
                    command=address.command, args=address.args, env=address.env, cwd=address.cwd
                )
                transport = stdio_client(program, stack.enter_context(_pipe_to(self._note_printed)))
            yield await stack.enter_async_context(Client(transport, cache=None, validate_tool_results=False))

    async def _note_status(self, response: httpx2.Response) -> None:
        self._status = response.status_code

    def _note_printed(self, data: bytes) -> None:
        self._printed = (self._printed + data)[-4096:]

    def _explain(self, problem: str) -> str:
        if self._status >= 400:
            return f"{problem} (status {self._status})."
        lines = self._printed.decode("utf-8", "replace").strip().splitlines()
        return f"{problem}. It last printed: {lines[-1]}" if lines else f"{problem}."


@contextmanager
def _pipe_to(take: Callable[[bytes], None]) -> Iterator[TextIO]:
    """Captures a server's standard error, which in Jingu's own log would be unbounded and unmasked."""
    loop, (reading, writing) = asyncio.get_running_loop(), os.pipe()
    os.set_blocking(reading, False)

    def read() -> None:
        with suppress(BlockingIOError):
            take(os.read(reading, 65536))

    loop.add_reader(reading, read)
    try:
        with open(writing, "w") as file:
            try:
                yield file
            finally:
                read()
    finally:
        loop.remove_reader(reading)
        os.close(reading)


async def _list(client: Client) -> list[ListedTool]:
    tools: dict[str, ListedTool] = {}
    cursor = None
    for _ in range(_MOST_PAGES):
        page = await client.list_tools(cursor=cursor)
        for tool in page.tools:
            tools[tool.name] = {
                "name": tool.name,
                "description": clip(" ".join((tool.description or tool.title or tool.name).split()), 1000),
                "schema": tool_schema(tool.input_schema),
                "claims": _claims(tool),
            }
        if not (cursor := page.next_cursor) or len(tools) >= MOST_TOOLS:
            break
    return list(tools.values())[:MOST_TOOLS]


def _claims(tool: Tool) -> Effect:
    if (hints := tool.annotations) is None:
        return "irreversible"
    if hints.read_only_hint:
        return "read"
    # Sending an email destroys nothing, and still cannot be undone.
    contained = hints.destructive_hint is False and hints.open_world_hint is False
    return "reversible" if contained else "irreversible"


def _as_text(result: CallToolResult) -> str:
    parts = [_block(block) for block in result.content]
    if not parts and result.structured_content is not None:
        parts = [json.dumps(result.structured_content, ensure_ascii=False)]
    text = clip("\n".join(parts), MIB)
    return f"[The tool failed.]\n{text}" if result.is_error else text or "[Done, with no output.]"


def _block(block: Any) -> str:
    inner = getattr(block, "resource", block)
    if isinstance(text := getattr(inner, "text", None), str):
        return text
    return f"[{block.type}, not shown: {getattr(inner, 'uri', None) or getattr(inner, 'mime_type', '')}]"


def _reason(error: BaseException) -> str:
    while isinstance(error, BaseExceptionGroup):
        error = error.exceptions[0]
    return (str(error) or type(error).__name__).rstrip(".")
