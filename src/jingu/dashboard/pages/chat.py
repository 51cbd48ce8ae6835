"""Talking to the agent, and its persona."""

from __future__ import annotations

import asyncio
import json
from contextlib import suppress
from functools import cache
from typing import TYPE_CHECKING, Any
from urllib.parse import urlencode

from markupsafe import Markup
from starlette.responses import Response, StreamingResponse

from jingu.agent.conversation_search import TASKS_IN_A_PAGE, search_conversations
from jingu.agent.conversations import check_name
from jingu.agent.history import without_warning
from jingu.agent.records import DENIED, State, Step, Trigger, files_of
from jingu.dashboard.sessions import Sessions
from jingu.dashboard.web import ACTOR, Done, Routes, View, Visit
from jingu.platform.clock import short_id
from jingu.platform.values import dumps, printable

if TYPE_CHECKING:
    from markdown_it import MarkdownIt

routes = Routes()
_LISTED, _RECENT = 25, 8
_WAIT_S = 1.0


@routes.page("/chat")
async def chat(visit: Visit) -> View:
    agent, platform = visit.services.agent, visit.services.platform
    name = check_name(visit.query("c") or "dashboard")
    page = await agent.tasks.page(name, cursor=visit.cursor, limit=TASKS_IN_A_PAGE)
    await agent.tasks.mark_read(conversation=name)
    waiting = [task for task in page.items if task["state"] == "waiting" and not task["due"]]
    hashes = {file["sha256"] for task in page.items for file in (*task.get("uploads", ()), *files_of(task))}
    steering = {aside["task"] for task in page.items for aside in task.get("asides", ())}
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
        others=(await agent.conversations.page(limit=_RECENT)).items,
        persona=await agent.personas.persona(),
        has_model=visit.services.models.available(private=False),
        stored={sha256 for sha256 in hashes if await platform.blobs.find(sha256)},
        joined={task["id"]: task for task in page.items if task["id"] in steering},
        formatted=_formatted,
        outcome=_outcome,
        readable=_readable,
        without_warning=without_warning,
    )


@routes.page("/chat/conversations")
async def list_conversations(visit: Visit) -> View:
    agent, of = visit.services.agent, visit.choice("of", ("background",))
    page = await search_conversations(
        agent.conversations,
        agent.tasks,
        visit.query("q"),
        background=bool(of),
        cursor=visit.cursor,
        limit=_LISTED,
    )
    return View("conversations.html", page=page, of=of)


@routes.page("/chat/export")
async def export(visit: Visit) -> Response:
    conversations = visit.services.agent.conversations
    name = (await conversations.get(visit.query("c")))["id"]
    lines = (dumps(turn) + "\n" async for turn in conversations.transcript(name))
    headers = {"Content-Disposition": 'attachment; filename="conversation.jsonl"'}
    return StreamingResponse(lines, media_type="application/jsonl", headers=headers)


@routes.action("say")
async def say(visit: Visit) -> Done:
    agent, files = visit.services.agent, tuple(await visit.store_files("files"))
    said, task_id = await agent.handle(
        Trigger(visit.target, visit.field("text"), source="dashboard", actor=ACTOR, files=files)
    )
    if task_id:
        with suppress(TimeoutError):
            await asyncio.wait_for(agent.wait(task_id), _WAIT_S)
    else:
        # A command's answer is no part of the transcript, and may be too long for a cookie.
        await Sessions(visit.services).keep_reply(visit.session, said)
    return Done(to=_address(visit.target))


@routes.action("new-conversation")
async def start(visit: Visit) -> Done:
    return Done(to=_address(f"chat-{short_id()[:6]}"))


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


def _outcome(step: Step, state: State) -> str:
    """Returns the label of a call that did not simply succeed, in a task that has this state."""
    if step.get("output") == DENIED:
        return "Denied"
    if step["state"] != "done":
        return "" if state == "working" else "No result"
    return "Not run" if step.get("refused") else "" if step["ok"] else "Failed"


def _readable(arguments: str) -> str:
    """Returns a call's arguments one to a line, with texts such as code as they were written."""
    try:
        given = json.loads(arguments).items()
    except (ValueError, AttributeError, RecursionError):
        return arguments
    return "\n".join(f"{name}: {value if isinstance(value, str) else dumps(value)}" for name, value in given)


def _formatted(text: str) -> Markup:
    return Markup(_markdown().render(printable(text)))


@cache
def _markdown() -> MarkdownIt:
    from markdown_it import MarkdownIt

    # This preset escapes HTML and refuses script links. An image would be fetched with no click.
    markdown = MarkdownIt("js-default", {"breaks": True}).disable("image")
    for rule in ("th_open", "td_open"):
        markdown.add_render_rule(rule, _cell)
    return markdown


def _cell(renderer: Any, tokens: Any, index: int, *_: Any) -> str:
    """Opens a table's cell with its alignment as a class, since the page's policy forbids inline styles."""
    side = tokens[index].attrs.get("style", "").removeprefix("text-align:")
    return f'<{tokens[index].tag} class="{side}">'
