"""Routes for talking to the agent, and for its conversations, tasks, persona and specialists."""

from __future__ import annotations

import asyncio
import base64
from collections.abc import AsyncIterator, Callable, Coroutine
from functools import partial
from typing import Any, Literal

from fastapi import Request, Response
from fastapi.responses import StreamingResponse
from pydantic import Field
from typing_extensions import TypedDict

from jingu.agent.conversations import check_name
from jingu.agent.personas import Specialist
from jingu.agent.records import Conversation, Task, Trigger
from jingu.agent.running_task import Listener
from jingu.agent.service import Agent, Answer
from jingu.api.http import json_response, services_of
from jingu.api.routing import Body, Cursor, Limit, router
from jingu.platform.errors import Invalid, JinguError, Unavailable
from jingu.platform.media import read_picture
from jingu.platform.messaging.messages import MAX_FILES, StoredFile
from jingu.platform.models import Image, Tier
from jingu.platform.store import Page
from jingu.platform.values import dumps, fingerprint
from jingu.sandbox.schema import FILE
from jingu.skills.files.sent_files import SentFiles

routes = router("Agent")
_QUIET_S = 15
_STREAM_HEADERS = {"Cache-Control": "no-store", "X-Accel-Buffering": "no"}


class Chat(Body):
    conversation: str = Field("default", description="Any name. Conversations are kept apart.")
    text: str = Field(examples=["Say hello."])
    material: str = Field("", description="Text for the agent to read as data, and not as your word.")
    images: list[str] = Field([], description="JPEG, PNG, GIF, WebP or BMP files, in base64.", max_length=10)
    files: list[dict[str, Any]] = Field(
        [],
        description="Files of any type: `{name, base64}`, `{name, text}`, or `{id}` from `POST /files`.",
        max_length=MAX_FILES,
    )
    stream: bool = Field(False, description="Server-sent events: `text`, `call` and `result`, then `answer`.")


class McpServer(Body):
    """Either `command` or `url`. Values are taken as they are, with no `${NAME}`."""

    command: str = ""
    args: list[str] = Field([])
    env: dict[str, str] = Field({})
    url: str = ""
    headers: dict[str, str] = Field({})


class ServerState(TypedDict):
    name: str
    state: str
    """`ok`, `starting`, or what is wrong."""


class SlashCommand(TypedDict):
    name: str
    help: str


class ConversationSettings(Body):
    mode: Literal["plan", "build"] | None = None
    private: bool | None = Field(
        None, description="Only a local model sees it. Turning it off starts afresh."
    )
    project: str | None = None
    folder: str | None = Field(
        None, description="A full path, granted to this conversation alone. Empty for the workspace."
    )
    mcp_servers: dict[str, McpServer] | None = Field(
        None, description="By name, for this conversation alone. They replace its earlier ones."
    )


class Persona(TypedDict):
    text: str


class SetPersona(Body):
    text: str = Field(description="Empty for the default.")


class Profile(Body):
    prompt: str
    tools: list[str] = Field(description="Names of tools; `*` stands for any text.", max_length=100)
    tier: Tier = "strong"
    model: str = Field("", description="A `provider:model` to try before the tier's.", max_length=200)


def _agent(request: Request) -> Agent:
    return services_of(request).agent


def _shown(task: Task) -> Task:
    return {**task, "images": [], "openings": []}


@routes.post("/chat", response_model=Answer)
async def chat(request: Request, body: Chat) -> Response:
    """Answers when the agent is done or needs you; it never waits for an approval. Honours `Idempotency-Key`.

    503 if no model answered and nothing was done.
    """
    agent, key = _agent(request), request.headers.get("idempotency-key")
    trigger = Trigger(
        check_name(body.conversation),
        body.text,
        material=body.material,
        images=tuple([await _picture(number, data) for number, data in enumerate(body.images, 1)]),
        files=await _stored(request, body.files),
        key=f"rest:{fingerprint(key, body.conversation, body.text)}" if key else "",
    )
    if body.stream:
        return _stream(partial(agent.chat, trigger))
    said = await agent.chat(trigger)
    if said["state"] == "failed" and said["task"] and not (await agent.task(said["task"]))["moves"]:
        raise Unavailable(said["text"], trace_id=said["trace_id"], task=said["task"])
    return json_response(said)


async def _stored(request: Request, files: list[dict[str, Any]]) -> tuple[StoredFile, ...]:
    schema = {"type": "object", "properties": {"files": {"type": "array", "items": FILE}}}
    stored = await SentFiles(services_of(request).platform).store_input(schema, {"files": files}, "owner")
    return tuple(stored["files"])


async def _picture(number: int, encoded: str) -> Image:
    try:
        data = base64.b64decode("".join(encoded.split()), validate=True)
    except ValueError:
        raise Invalid(f"Image {number} is not base64.") from None
    return await read_picture(f"image {number}", data)


_Answering = Callable[[Listener], Coroutine[Any, Any, Answer]]


def _stream(answering: _Answering) -> Response:
    return StreamingResponse(_events(answering), media_type="text/event-stream", headers=_STREAM_HEADERS)


async def _events(answering: _Answering) -> AsyncIterator[str]:
    """Yields server-sent events. The task goes on if the reader leaves."""
    events: asyncio.Queue[Any] = asyncio.Queue()
    chatting = asyncio.create_task(answering(events.put_nowait))
    chatting.add_done_callback(lambda _: events.put_nowait(None))
    while True:
        try:
            event = await asyncio.wait_for(events.get(), _QUIET_S)
        except TimeoutError:
            yield ": still working\n\n"
            continue
        if event is None:
            break
        yield f"data: {dumps(event)}\n\n"
    try:
        yield f"data: {dumps({'type': 'answer', **chatting.result()})}\n\n"
    except JinguError as error:
        yield f"data: {dumps({'type': 'error', 'status': error.status, 'text': str(error)})}\n\n"


@routes.get("/commands")
async def list_commands(request: Request) -> Page[SlashCommand]:
    """What a message may start with, after a slash."""
    return Page([{"name": name, "help": text} for name, text in _agent(request).commands.menu()])


@routes.get("/conversations")
async def list_conversations(
    request: Request, background: bool = False, cursor: Cursor = None, limit: Limit = 50
) -> Page[Conversation]:
    """Lists conversations, latest first. With `background`, those of schedules, events and routines."""
    return await _agent(request).conversations.page(background=background, cursor=cursor, limit=limit)


@routes.get("/conversations/{name}")
async def get_conversation(request: Request, name: str) -> Conversation:
    return await _agent(request).conversations.get(name)


@routes.patch("/conversations/{name}")
async def configure_conversation(request: Request, name: str, body: ConversationSettings) -> Conversation:
    """Starts the conversation if need be."""
    return await _agent(request).conversations.configure(name, body.model_dump(), actor="owner")


@routes.get("/conversations/{name}/mcp-servers")
async def list_conversation_servers(request: Request, name: str) -> Page[ServerState]:
    """Lists the state of each server that the conversation has to itself. Those that are new are started."""
    folder = (await _agent(request).conversations.get(name)).get("folder", "")
    states = await services_of(request).tools.conversation_servers.status(name, folder)
    return Page([{"name": server, "state": state} for server, state in states.items()])


@routes.delete("/conversations/{name}", status_code=204)
async def delete_conversation(request: Request, name: str) -> None:
    """Deletes the transcript. Long-term memories that came of it stay until they are forgotten."""
    await _agent(request).delete(name, actor="owner")


@routes.get("/conversations/{name}/tasks")
async def list_tasks(request: Request, name: str, cursor: Cursor = None, limit: Limit = 50) -> Page[Task]:
    """Lists the tasks, one for each message, latest first."""
    agent = _agent(request)
    await agent.conversations.get(name)
    page = await agent.tasks.page(name, cursor=cursor, limit=limit)
    return Page([_shown(task) for task in page.items], page.next)


@routes.get("/conversations/{name}/export", response_class=StreamingResponse)
async def export_conversation(request: Request, name: str) -> Response:
    """Streams the transcript as JSON Lines, a turn to a line, oldest first."""
    conversations = _agent(request).conversations
    await conversations.get(name)
    lines = (dumps(turn) + "\n" async for turn in conversations.transcript(name))
    return StreamingResponse(lines, media_type="application/jsonl")


@routes.post("/conversations/{name}/cancel")
async def cancel_tasks(request: Request, name: str) -> Page[Task]:
    """Ends the tasks that are under way or waiting, and lists them."""
    return Page([_shown(task) for task in await _agent(request).cancel(name, actor="owner")])


@routes.get("/tasks/{task_id}")
async def get_task(request: Request, task_id: str) -> Task:
    return _shown(await _agent(request).task(task_id))


@routes.get("/tasks/{task_id}/answer", response_model=Answer)
async def wait_for_answer(request: Request, task_id: str, stream: bool = False) -> Response:
    """Waits until the task has ended or needs you again. Use it after answering a pending decision.

    With `stream`, what happens from now on comes as the server-sent events of `POST /chat`.
    """
    agent = _agent(request)
    if stream:
        return _stream(partial(agent.answer_of, (await agent.task(task_id))["id"]))
    return json_response(await agent.answer_of(task_id))


@routes.get("/persona")
async def get_persona(request: Request) -> Persona:
    return {"text": await _agent(request).personas.persona()}


@routes.put("/persona")
async def set_persona(request: Request, body: SetPersona) -> Persona:
    return {"text": await _agent(request).personas.set_persona(body.text, actor="owner")}


@routes.get("/specialists")
async def list_specialists(request: Request) -> Page[Specialist]:
    return Page(list((await _agent(request).personas.specialists()).values()))


@routes.put("/specialists/{name}")
async def set_specialist(request: Request, name: str, body: Profile) -> Specialist:
    personas = _agent(request).personas
    return await personas.set_specialist(name, body.prompt, body.tools, body.tier, body.model, actor="owner")


@routes.delete("/specialists/{name}", status_code=204)
async def delete_specialist(request: Request, name: str) -> None:
    """Deletes a specialist. A built-in specialist of that name comes back."""
    await _agent(request).personas.delete_specialist(name, actor="owner")
