"""One editor session, which is one conversation: its set-up, its turns and its approvals."""

from __future__ import annotations

import asyncio
from collections.abc import AsyncGenerator, Sequence
from contextlib import aclosing, suppress
from typing import Any

from acp import Client, RequestError, schema

from jingu.cli.editor.content import message_of, servers_of
from jingu.cli.editor.thread import Record, Thread, as_lines, code, diff_of, put_in_words
from jingu.client import ApiError, ClientError
from jingu.client.chat import AsyncConnection
from jingu.client.connection import route
from jingu.platform.errors import Conflict

_STOPS: dict[str, schema.StopReason] = {
    "cap": "max_turn_requests",
    "length": "max_tokens",
    "refusal": "refusal",
}
# No "always": an approval covers one exact call.
_OPTIONS = [
    schema.PermissionOption(option_id="approve", name="Allow once", kind="allow_once"),
    schema.PermissionOption(option_id="deny", name="Reject", kind="reject_once"),
]
_POLL_S = 1.0


class Session:
    def __init__(self, server: AsyncConnection, editor: Client, name: str) -> None:
        self._server, self._editor, self.name = server, editor, name
        self._path, self._thread = route("conversations", name), Thread(editor, name)
        self.mode = "build"
        self.prompted = False
        self._has_servers = False
        self._problems: list[str] = []
        self._told: set[str] = set()
        self._cancelled: asyncio.Event | None = None
        """There is one while a turn is under way."""

    async def set_up(self, cwd: str, servers: Sequence[Any]) -> None:
        """Sets the folder and MCP servers. One that Jingu refuses is left out, and the next turn says so."""
        entries, self._problems = servers_of(servers)
        for member, value, none in (("folder", cwd, ""), ("mcp_servers", entries, dict[str, Any]())):
            try:
                conversation = await self._server.request("PATCH", self._path, {member: value})
            except ApiError as error:
                if error.status != 422:
                    raise
                lack = "this project's folder" if member == "folder" else "the editor's MCP servers"
                self._problems.append(f"Jingu goes on without {lack}. {error}")
                conversation = await self._server.request("PATCH", self._path, {member: none})
        self.mode, self._has_servers = conversation["mode"], bool(conversation.get("mcp_servers"))
        self._thread.folder = cwd if conversation.get("folder") else ""
        await self._check_servers()

    async def replay(self) -> None:
        tasks, cursor = [], None
        while True:
            page = await self._server.request("GET", f"{self._path}/tasks", cursor=cursor)
            tasks += page["items"]
            if not (cursor := page["next"]):
                break
        for task in reversed(tasks):
            await self._thread.replay(task)
            if task["state"] == "waiting" and task["asking"] and not task["due"]:
                decision = await self._server.request("GET", route("decisions", task["asking"]["decision"]))
                await self._thread.say(put_in_words(decision))

    async def offer_commands(self) -> None:
        with suppress(ClientError, ConnectionError):
            commands = [
                schema.AvailableCommand(
                    name=command["name"], description=command["help"], input=_hint(command)
                )
                for command in (await self._server.request("GET", "/commands"))["items"]
            ]
            await self._thread.send(schema.AvailableCommandsUpdate(available_commands=commands))

    async def set_mode(self, mode: str) -> None:
        self.mode = (await self._server.request("PATCH", self._path, {"mode": mode}))["mode"]

    async def discard_if_unused(self) -> None:
        with suppress(ClientError):
            if not (
                self.prompted or (await self._server.request("GET", f"{self._path}/tasks", limit=1))["items"]
            ):
                await self._server.request("DELETE", self._path)

    def cancel(self) -> None:
        if self._cancelled:
            self._cancelled.set()

    async def prompt(self, blocks: Sequence[Any]) -> schema.StopReason:
        if self._cancelled:
            raise Conflict("This session is still answering. Wait, or cancel that first.")
        self.prompted = True
        self._cancelled = cancelled = asyncio.Event()
        turn, stop = asyncio.create_task(self._turn(blocks, cancelled)), asyncio.create_task(cancelled.wait())
        try:
            await asyncio.wait([turn, stop], return_when=asyncio.FIRST_COMPLETED)
            if not cancelled.is_set():
                return turn.result()
            await self._stop(turn)
            return "cancelled"
        except asyncio.CancelledError:
            # The editor withdrew the request, or is closing.
            cancelled.set()
            await self._stop(turn)
            raise
        finally:
            turn.cancel()
            stop.cancel()
            await asyncio.gather(turn, stop, return_exceptions=True)
            self._cancelled = None

    async def _stop(self, turn: asyncio.Task[Any]) -> None:
        """Cancels until the turn is over, and once more, since the message may still be on its way."""
        with suppress(ConnectionError):
            try:
                over = False
                while not over:
                    over = turn.done()
                    for task in (await self._server.request("POST", f"{self._path}/cancel"))["items"]:
                        await self._thread.catch_up(task, only_known=True)
                        await self._thread.say(task["answer"].removeprefix("Cancelled.").strip())
                    await asyncio.wait([turn], timeout=_POLL_S)
            except ClientError as error:
                await self._thread.say(f"The task could not be cancelled. {error}")

    async def _turn(self, blocks: Sequence[Any], cancelled: asyncio.Event) -> schema.StopReason:
        message = {"conversation": self.name, "stream": True, **await message_of(blocks)}
        message["files"] = [await self._server.upload(*file) for file in message["files"]]
        if cancelled.is_set():
            return "cancelled"
        self._thread.begin_turn()
        events = self._server.events("POST", "/chat", message)
        while True:
            answer, shown = await self._follow(events)
            if not answer["task"]:
                await self._thread.say(as_lines(answer["text"]))
                return await self._end("end_turn")
            task = await self._server.request("GET", route("tasks", answer["task"]))
            if cancelled.is_set() or answer["state"] == "cancelled":
                await self._thread.catch_up(task, only_known=True)
                return "cancelled"
            await self._thread.catch_up(task)
            if not answer["pending"]:
                if answer["state"] == "failed" and "stop" not in task:
                    raise ClientError(answer["text"])
                await self._thread.say(answer["text"].replace(shown.strip(), "", 1).strip())
                if names := ", ".join(file["name"] for file in answer.get("files", ())):
                    await self._thread.say(as_lines(f"Files, on the dashboard's chat page: {names}"))
                return await self._end(_STOPS.get(task.get("stop", ""), "end_turn"))
            decision = answer["pending"][0]
            if decision["kind"] != "approval" or not await self._ask(decision, cancelled):
                if cancelled.is_set():
                    return "cancelled"
                await self._thread.say(put_in_words(decision))
                # A question about no call is the offer to go on past the budget.
                return await self._end("end_turn" if decision["payload"]["step"] else _STOPS["cap"])
            events = self._server.events("GET", route("tasks", task["id"], "answer"), stream=True)

    async def _follow(self, events: AsyncGenerator[dict[str, Any], None]) -> tuple[Record, str]:
        """Shows a task's progress. Returns its answer, and the text shown since its last call."""
        thread, shown = self._thread, ""
        async with aclosing(events):
            async for event in events:
                if event["type"] == "text":
                    await thread.write(event["text"])
                    shown += event["text"]
                elif event["type"] == "call":
                    await thread.show_call(event["step"], event["tool"], event["text"], "in_progress")
                    shown = ""
                elif event["type"] == "result":
                    status: schema.ToolCallStatus = "completed" if event["ok"] else "failed"
                    # A call that was refused has no `call` event, and its arguments are not known here.
                    await thread.show_call(event["step"], event["tool"], "", status, event["text"])
                    shown = ""
        return event, shown

    async def _ask(self, decision: Record, cancelled: asyncio.Event) -> bool:
        """Asks for an approval, and returns whether it is settled, here or elsewhere."""
        payload, path = decision["payload"], route("decisions", decision["id"])
        described = self._thread.describe(payload["tool"], payload["arguments"])
        described["title"] = decision["question"].removeprefix("Approve this? ")
        content = [*diff_of(payload["tool"], described), code(decision["detail"])]
        call = schema.ToolCallUpdate(
            tool_call_id=payload["step"], status="pending", content=content, **described
        )
        asking = asyncio.create_task(
            self._editor.request_permission(session_id=self.name, tool_call=call, options=_OPTIONS)
        )
        stop = asyncio.create_task(cancelled.wait())
        try:
            while True:
                await asyncio.wait([asking, stop], timeout=_POLL_S, return_when=asyncio.FIRST_COMPLETED)
                if cancelled.is_set():
                    return False
                if asking.done():
                    break
                # The request stays up while the server restarts.
                with suppress(ClientError):
                    if (now := await self._server.request("GET", path))["state"] != "open":
                        await self._thread.say(f"That was settled elsewhere: {now['result']}\n\n")
                        return True
            outcome = asking.result().outcome
        except (RequestError, ValueError):
            return False
        finally:
            asking.cancel()
            stop.cancel()
        if not isinstance(outcome, schema.AllowedOutcome):
            cancelled.set()
            return False
        choice = "approve" if outcome.option_id == "approve" else "deny"
        try:
            await self._server.request("POST", f"{path}/answer", {"choice": choice})
        except ApiError as error:
            # While it is still open, following the task would only ask again.
            if error.status != 409 or (await self._server.request("GET", path))["state"] == "open":
                raise
            await self._thread.say(f"Your answer came too late. {error}\n\n")
        else:
            status: schema.ToolCallStatus = "in_progress" if choice == "approve" else "failed"
            await self._thread.show_call(payload["step"], payload["tool"], payload["arguments"], status)
        return True

    async def _end(self, reason: schema.StopReason) -> schema.StopReason:
        """Ends the turn, and reports a changed mode or a failed MCP server."""
        with suppress(ClientError):
            if (mode := (await self._server.request("GET", self._path))["mode"]) != self.mode:
                self.mode = mode
                await self._thread.send(schema.CurrentModeUpdate(current_mode_id=mode))
            await self._check_servers()
        for problem in self._problems:
            if problem not in self._told:
                self._told.add(problem)
                await self._thread.say(problem)
        self._problems = []
        return reason

    async def _check_servers(self) -> None:
        """Reads the MCP servers' states, which also starts them."""
        if self._has_servers:
            for server in (await self._server.request("GET", f"{self._path}/mcp-servers"))["items"]:
                if server["state"] not in ("ok", "starting"):
                    self._problems.append(f"The MCP server {server['name']} failed. {server['state']}")


def _hint(command: Record) -> schema.AvailableCommandInput | None:
    bare = command["name"] in ("new", "cancel", "plan", "build", "status", "help")
    return (
        None if bare else schema.AvailableCommandInput(schema.UnstructuredCommandInput(hint=command["help"]))
    )
