"""Routes for talking to the agent, and for its conversations, tasks, persona and specialists."""

from __future__ import annotations

import asyncio
from collections.abc import AsyncIterator
from typing import Any, Literal

from fastapi import Request, Response
from fastapi.responses import StreamingResponse
from pydantic import Field

from jingu.agent.conversations import check_name
from jingu.agent.personas import Specialist
from jingu.agent.records import Conversation, Task, Trigger
from jingu.agent.service import Agent, Answer
from jingu.api.bodies import Body
from jingu.api.http import Cursor, Limit, Listing, answer, router, services_of
from jingu.platform.errors import JinguError, Unavailable
from jingu.platform.models import Tier
from jingu.platform.store import Page
from jingu.platform.values import dumps, fingerprint

routes = router("Agent")
_QUIET_S = 15


class Chat(Body):
    conversation: str = Field("default", description="Any name. Conversations are kept apart.")
    text: str = Field(examples=["Say hello."])
    material: str = Field("", description="Text for the agent to read as data, and not as your word.")
    stream: bool = Field(False, description="Server-sent events: `text`, `call` and `result`, then `answer`.")


class ConversationSettings(Body):
    mode: Literal["plan", "build"] | None = None
    private: bool | None = Field(
        None, description="Only a local model sees it. Turning it off starts afresh."
    )
    project: str | None = None


class Persona(Body):
    text: str = Field(description="Empty for the default.")


class Profile(Body):
    prompt: str
    tools: list[str] = Field(description="Names of tools; `*` stands for any text.", max_length=100)
    tier: Tier = "strong"


def _agent(request: Request) -> Agent:
    return services_of(request).agent


def _shown(task: Task) -> Task:
    return {**task, "images": []}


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
        key=f"rest:{fingerprint(key, body.conversation, body.text)}" if key else "",
    )
    if body.stream:
        return StreamingResponse(
            stream_chat(agent, trigger),
            media_type="text/event-stream",
            headers={"Cache-Control": "no-store", "X-Accel-Buffering": "no"},
        )
    said = await agent.chat(trigger)
    if said["state"] == "failed" and said["task"] and not (await agent.task(said["task"]))["moves"]:
        raise Unavailable(said["text"], trace_id=said["trace_id"], task=said["task"])
    return answer(said)


async def stream_chat(agent: Agent, trigger: Trigger) -> AsyncIterator[str]:
    """Server-sent events. The task goes on if the reader leaves."""
    events: asyncio.Queue[Any] = asyncio.Queue()
    chatting = asyncio.create_task(agent.chat(trigger, events.put_nowait))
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


@routes.get("/conversations", response_model=Listing[Conversation])
async def list_conversations(
    request: Request, background: bool = False, cursor: Cursor = None, limit: Limit = 50
) -> Response:
    """Latest first. With `background`, those of schedules, events and routines."""
    return answer(await _agent(request).conversations.page(background=background, cursor=cursor, limit=limit))


@routes.get("/conversations/{name}", response_model=Conversation)
async def get_conversation(request: Request, name: str) -> Response:
    """`facts` is what has been written down word for word."""
    agent = _agent(request)
    conversation = await agent.conversations.get(name)
    return answer({**conversation, "facts": await agent.history.facts(conversation)})


@routes.patch("/conversations/{name}", response_model=Conversation)
async def configure_conversation(request: Request, name: str, body: ConversationSettings) -> Response:
    """Starts the conversation if need be."""
    return answer(await _agent(request).conversations.configure(name, body.given(), actor="owner"))


@routes.delete("/conversations/{name}", status_code=204)
async def delete_conversation(request: Request, name: str) -> Response:
    """Deletes the transcript. Long-term memories that came of it stay until they are forgotten."""
    await _agent(request).delete(name, actor="owner")
    return Response(status_code=204)


@routes.get("/conversations/{name}/tasks", response_model=Listing[Task])
async def list_tasks(request: Request, name: str, cursor: Cursor = None, limit: Limit = 50) -> Response:
    """One for each message, latest first."""
    conversations = _agent(request).conversations
    page = await conversations.tasks((await conversations.get(name))["id"], cursor=cursor, limit=limit)
    return answer(Page([_shown(task) for task in page.items], page.next))


@routes.get("/conversations/{name}/export", response_class=StreamingResponse)
async def export_conversation(request: Request, name: str) -> Response:
    """JSON Lines, a turn to a line, oldest first."""
    conversations = _agent(request).conversations
    await conversations.get(name)
    lines = (dumps(turn) + "\n" async for turn in conversations.transcript(name))
    return StreamingResponse(lines, media_type="application/jsonl")


@routes.post("/conversations/{name}/cancel", response_model=Listing[Task])
async def cancel_tasks(request: Request, name: str) -> Response:
    """Ends the tasks that are under way or waiting, and lists them."""
    return answer(Page([_shown(task) for task in await _agent(request).cancel(name, actor="owner")]))


@routes.get("/tasks/{task_id}", response_model=Task)
async def get_task(request: Request, task_id: str) -> Response:
    return answer(_shown(await _agent(request).task(task_id)))


@routes.get("/tasks/{task_id}/answer", response_model=Answer)
async def wait_for_answer(request: Request, task_id: str) -> Response:
    """Waits until the task has ended or needs you again. Use it after answering a pending decision."""
    return answer(await _agent(request).answer_of(task_id))


@routes.get("/persona", response_model=Persona)
async def get_persona(request: Request) -> Response:
    return answer({"text": await _agent(request).personas.persona()})


@routes.put("/persona", response_model=Persona)
async def set_persona(request: Request, body: Persona) -> Response:
    return answer({"text": await _agent(request).personas.set_persona(body.text, actor="owner")})


@routes.get("/specialists", response_model=Listing[Specialist])
async def list_specialists(request: Request) -> Response:
    return answer(Page(list((await _agent(request).personas.specialists()).values())))


@routes.put("/specialists/{name}", response_model=Specialist)
async def set_specialist(request: Request, name: str, body: Profile) -> Response:
    personas = _agent(request).personas
    return answer(await personas.set_specialist(name, body.prompt, body.tools, body.tier, actor="owner"))


@routes.delete("/specialists/{name}", status_code=204)
async def delete_specialist(request: Request, name: str) -> Response:
    """A built-in specialist of that name comes back."""
    await _agent(request).personas.delete_specialist(name, actor="owner")
    return Response(status_code=204)
