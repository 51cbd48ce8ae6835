"""Finds the conversations in which some words were said."""

from __future__ import annotations

import re
import time
from typing import TypedDict

from jingu.agent.conversations import Conversations
from jingu.agent.records import Conversation, Task
from jingu.agent.task_store import TaskStore
from jingu.platform.store import Page

TASKS_IN_A_PAGE = 20
_SECONDS = 3.0
_AROUND = 60


class Match(TypedDict):
    conversation: Conversation
    excerpt: str
    task: str
    """The latest task that has every word. '' if the conversation's name or title has them."""
    cursor: str
    """Leads to the page of tasks that holds it."""


async def search_conversations(
    conversations: Conversations,
    tasks: TaskStore,
    query: str,
    *,
    background: bool,
    cursor: str | None,
    limit: int,
) -> Page[Match]:
    """Lists the matches, latest conversation first. After a few seconds it returns a short page, to go on from."""
    words = [re.compile(re.escape(word), re.IGNORECASE) for word in query.split()]
    if not words:
        page = await conversations.page(background=background, cursor=cursor, limit=limit)
        return Page([_whole(conversation) for conversation in page.items], page.next)
    matches: list[Match] = []
    ends = time.monotonic() + _SECONDS
    while True:
        page = await conversations.page(background=background, cursor=cursor, limit=1)
        matches += filter(None, [await _match(conversation, tasks, words) for conversation in page.items])
        cursor = page.next
        if not cursor or len(matches) >= limit or time.monotonic() > ends:
            return Page(matches, cursor)


async def _match(conversation: Conversation, tasks: TaskStore, words: list[re.Pattern[str]]) -> Match | None:
    cursor = None
    while True:
        page = await tasks.page(conversation["id"], cursor=cursor, limit=TASKS_IN_A_PAGE)
        for task in page.items:
            if excerpt := _excerpt(_said(task), words):
                return Match(conversation=conversation, excerpt=excerpt, task=task["id"], cursor=cursor or "")
        if not (cursor := page.next):
            return (
                _whole(conversation)
                if _excerpt(f"{conversation['id']} {conversation['title']}", words)
                else None
            )


def _whole(conversation: Conversation) -> Match:
    return Match(conversation=conversation, excerpt="", task="", cursor="")


def _said(task: Task) -> str:
    names = [file["name"] for file in task.get("uploads", ())] + [
        file["name"] for file in task.get("files", ())
    ]
    return " ".join([task["text"], task["answer"], *names])


def _excerpt(text: str, words: list[re.Pattern[str]]) -> str:
    """Returns the text around the first word, or '' unless it has every word."""
    first = words[0].search(text)
    if not first or not all(word.search(text) for word in words[1:]):
        return ""
    start, end = max(0, first.start() - _AROUND), first.end() + 2 * _AROUND
    return "…" * (start > 0) + " ".join(text[start:end].split()) + "…" * (end < len(text))
