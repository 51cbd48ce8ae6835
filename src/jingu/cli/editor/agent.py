"""The protocol's methods."""

from __future__ import annotations

import asyncio
import os
import secrets
from collections.abc import Iterator
from contextlib import contextmanager
from datetime import UTC, datetime
from typing import Any, cast

from acp import PROTOCOL_VERSION, Agent, Client, RequestError, run_agent, schema

from jingu import __version__
from jingu.cli.editor.session import Session
from jingu.client import ApiError, ClientError
from jingu.client.chat import AsyncConnection
from jingu.client.connection import route
from jingu.platform.errors import JinguError
from jingu.platform.values import clip

_PREFIX = "editor-"
_INVALID, _INTERNAL, _NOT_FOUND = -32602, -32603, -32002
_MODES = [
    schema.SessionMode(id="build", name="Build", description="Uses every tool, and asks before a risky call"),
    schema.SessionMode(id="plan", name="Plan", description="Only reads and plans"),
]


async def serve() -> None:
    """Returns once the editor has closed the input."""
    server = AsyncConnection()
    agent = EditorAgent(server)
    try:
        # It has only the methods that it advertises, and the SDK refuses the others.
        await run_agent(cast(Agent, agent))
        await agent.tidy()
    finally:
        await server.close()


class EditorAgent:
    _editor: Client

    def __init__(self, server: AsyncConnection) -> None:
        self._server = server
        self._sessions: dict[str, Session] = {}
        self._made: list[str] = []
        self._chores: set[asyncio.Task[None]] = set()

    def on_connect(self, conn: Client) -> None:
        self._editor = conn

    async def tidy(self) -> None:
        """Editors open a session whenever their panel shows, and those must not pile up."""
        await asyncio.gather(*(self._sessions[name].discard_if_unused() for name in self._made))

    async def initialize(self, **_: Any) -> schema.InitializeResponse:
        """Answers without asking the server, so that an editor may start first."""
        return schema.InitializeResponse(
            protocol_version=PROTOCOL_VERSION,
            agent_info=schema.Implementation(name="jingu", title="Jingu", version=__version__),
            auth_methods=[],
            agent_capabilities=schema.AgentCapabilities(
                load_session=True,
                prompt_capabilities=schema.PromptCapabilities(image=True, embedded_context=True),
                mcp_capabilities=schema.McpCapabilities(http=True),
                session_capabilities=schema.SessionCapabilities(list=schema.SessionListCapabilities()),
            ),
        )

    async def new_session(
        self, cwd: str, mcp_servers: list[Any] | None = None, **_: Any
    ) -> schema.NewSessionResponse:
        with _explained():
            session = await self._open(_PREFIX + secrets.token_hex(6), cwd, mcp_servers)
        self._made.append(session.name)
        self._offer_commands(session)
        return schema.NewSessionResponse(session_id=session.name, modes=_modes(session))

    async def load_session(
        self, cwd: str, session_id: str, mcp_servers: list[Any] | None = None, **_: Any
    ) -> schema.LoadSessionResponse:
        # Loading grants a folder, which a chat's conversation must not get by accident.
        if not session_id.startswith(_PREFIX):
            raise RequestError(_NOT_FOUND, f"{clip(session_id, 80)!r} is not an editor's session.")
        with _explained():
            await self._server.request("GET", route("conversations", session_id))
            session = await self._open(session_id, cwd, mcp_servers)
            await session.replay()
        self._offer_commands(session)
        return schema.LoadSessionResponse(modes=_modes(session))

    async def list_sessions(
        self, cwd: str | None = None, cursor: str | None = None, **_: Any
    ) -> schema.ListSessionsResponse:
        with _explained():
            page = await self._server.request("GET", "/conversations", cursor=cursor, limit=200)
        sessions = [
            schema.SessionInfo(
                session_id=found["id"],
                cwd=cwd or found["folder"],
                title=found["title"],
                updated_at=datetime.fromtimestamp(found["updated"], UTC).isoformat(timespec="seconds"),
            )
            for found in page["items"]
            if found["id"].startswith(_PREFIX) and found["title"] and found.get("folder")
            if not cwd or os.path.realpath(cwd) == found["folder"]
        ]
        return schema.ListSessionsResponse(sessions=sessions, next_cursor=page["next"])

    async def set_session_mode(
        self, session_id: str, mode_id: str, **_: Any
    ) -> schema.SetSessionModeResponse:
        with _explained():
            await self._session(session_id).set_mode(mode_id)
        return schema.SetSessionModeResponse()

    async def prompt(self, session_id: str, prompt: list[Any], **_: Any) -> schema.PromptResponse:
        with _explained():
            return schema.PromptResponse(stop_reason=await self._session(session_id).prompt(prompt))

    async def cancel(self, session_id: str, **_: Any) -> None:
        if session := self._sessions.get(session_id):
            session.cancel()

    async def _open(self, name: str, cwd: str, servers: list[Any] | None) -> Session:
        if not os.path.isabs(cwd):
            raise RequestError(_INVALID, f"cwd is a full path, not {clip(cwd, 200)!r}.")
        if earlier := self._sessions.get(name):
            earlier.cancel()
        session = Session(self._server, self._editor, name)
        await session.set_up(cwd, servers or [])
        self._sessions[name] = session
        return session

    def _offer_commands(self, session: Session) -> None:
        # After the response: until then the editor does not know the session.
        self._chores.add(task := asyncio.create_task(session.offer_commands()))
        task.add_done_callback(self._chores.discard)

    def _session(self, name: str) -> Session:
        if name not in self._sessions:
            raise RequestError(_NOT_FOUND, f"The session {clip(name, 80)!r} is not open. Load it first.")
        return self._sessions[name]


def _modes(session: Session) -> schema.SessionModeState:
    return schema.SessionModeState(current_mode_id=session.mode, available_modes=_MODES)


@contextmanager
def _explained() -> Iterator[None]:
    """Editors show an error's message, and the SDK's own is only "Internal error"."""
    try:
        yield
    except (ClientError, JinguError) as error:
        status = error.status if isinstance(error, ApiError | JinguError) else 500
        code = {404: _NOT_FOUND, 413: _INVALID, 422: _INVALID}.get(status, _INTERNAL)
        raise RequestError(code, str(error)) from None
