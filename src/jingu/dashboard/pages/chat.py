"""Talking to the agent, and its persona."""

from __future__ import annotations

import asyncio
from contextlib import suppress
from functools import cache
from typing import TYPE_CHECKING
from urllib.parse import urlencode

from markupsafe import Markup
from starlette.responses import Response, StreamingResponse

from jingu.agent.conversations import check_name
from jingu.agent.history import without_warning
from jingu.agent.records import Trigger
from jingu.dashboard.sessions import Sessions
from jingu.dashboard.web import ACTOR, Done, Routes, View, Visit
from jingu.platform.values import dumps, printable

if TYPE_CHECKING:
    from markdown_it import MarkdownIt

routes = Routes()
_SHOWN = 20
_WAIT_S = 1.0


@routes.page("/chat")
async def chat(visit: Visit) -> View:
    agent, platform = visit.services.agent, visit.services.platform
    name = check_name(visit.query("c") or "dashboard")
    page = await agent.tasks.page(name, cursor=visit.cursor, limit=_SHOWN)
    waiting = [task for task in page.items if task["state"] == "waiting" and not task["due"]]
    return View(
        "chat.html",
        conversation=await agent.conversations.peek(name),
        page=page,
        busy=any(
            task["state"] == "working" or (task["state"] == "waiting" and task["due"]) for task in page.items
        ),
        asked={
            t["id"]: await platform.decisions.get(t["asking"]["decision"]) for t in waiting if t["asking"]
        },
        aside=await Sessions(visit.services).take_reply(visit.session),
        others=(await agent.conversations.page(limit=12)).items,
        persona=await agent.personas.persona(),
        has_model=visit.services.models.available(private=False),
        formatted=_formatted,
        without_warning=without_warning,
    )


@routes.page("/chat/export")
async def export(visit: Visit) -> Response:
    conversations = visit.services.agent.conversations
    name = (await conversations.get(visit.query("c")))["id"]
    lines = (dumps(turn) + "\n" async for turn in conversations.transcript(name))
    headers = {"Content-Disposition": 'attachment; filename="conversation.jsonl"'}
    return StreamingResponse(lines, media_type="application/jsonl", headers=headers)


@routes.action("say")
async def say(visit: Visit) -> Done:
    agent = visit.services.agent
    said, task_id = await agent.handle(
        Trigger(visit.target, visit.field("text"), source="dashboard", actor=ACTOR)
    )
    if task_id:
        with suppress(TimeoutError):
            await asyncio.wait_for(agent.wait(task_id), _WAIT_S)
    else:
        # A command's answer is no part of the transcript, and may be too long for a cookie.
        await Sessions(visit.services).keep_reply(visit.session, said)
    return Done(to=_address(visit.target))


@routes.action("configure-conversation")
async def configure(visit: Visit) -> Done:
    settings = {
        "mode": "plan" if visit.field("mode") == "plan" else "build",
        "private": bool(visit.field("private")),
        "project": visit.field("project").strip(),
    }
    await visit.services.agent.conversations.configure(visit.target, settings, actor=ACTOR)
    return Done("Saved.")


@routes.action("delete-conversation")
async def delete(visit: Visit) -> Done:
    await visit.services.agent.delete(visit.target, actor=ACTOR)
    return Done("The conversation is deleted.", "/chat")


@routes.action("persona")
async def set_persona(visit: Visit) -> Done:
    await visit.services.agent.personas.set_persona(visit.field("text"), actor=ACTOR)
    return Done("The persona is saved.")


def _address(conversation: str) -> str:
    return f"/chat?{urlencode({'c': conversation})}#compose"


def _formatted(text: str) -> Markup:
    return Markup(_markdown().render(printable(text)))


@cache
def _markdown() -> MarkdownIt:
    from markdown_it import MarkdownIt

    # This preset escapes HTML and refuses script links. An image would be fetched with no click.
    return MarkdownIt("js-default", {"breaks": True}).disable("image")
