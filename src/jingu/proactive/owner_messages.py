"""The owner's messages, as background work may see them.

Everything that routines and thinking know of conversations comes through here. Private conversations,
group chats and forgotten messages are left out, and the text is as memory keeps it: without secrets.
"""

from __future__ import annotations

from typing import NamedTuple

from jingu.agent.conversations import find_conversation
from jingu.agent.records import Task, is_write, steps_of
from jingu.agent.task_store import TaskStore
from jingu.memory.history import find_message
from jingu.memory.sentences import one_line
from jingu.platform.clock import first_id_at
from jingu.platform.store import Range, Store
from jingu.platform.values import clip


class OwnerMessage(NamedTuple):
    id: str
    order: str
    at: float
    conversation: str
    project: str
    text: str
    spoken: bool
    material: str
    """The start of what was attached or forwarded."""
    answer: str
    failed: bool
    actions: list[str]
    """The tools with which the agent changed something."""
    tainted: bool
    """`material` or `answer` may hold text from outside."""

    def line(self, limit: int) -> str:
        return clip(one_line(self.text), limit)


async def messages_after(store: Store, order: str, limit: int) -> tuple[list[OwnerMessage], str]:
    """Returns the visible ones of the next `limit` messages, and the cursor to continue from."""
    tasks = await TaskStore(store).from_owner(Range(gt=order), limit)
    return await _visible_messages(store, tasks), tasks[-1]["order"] if tasks else order


async def recent_messages(store: Store, since: float, limit: int = 100) -> list[OwnerMessage]:
    """Returns the visible messages since a moment, latest first."""
    tasks = await TaskStore(store).from_owner(Range(gte=first_id_at(since)), limit, latest=True)
    return await _visible_messages(store, tasks)


def last_messages(recent: list[OwnerMessage]) -> list[OwnerMessage]:
    """Returns each conversation's last message, latest first."""
    last = {message.conversation: message for message in reversed(recent)}
    return sorted(last.values(), key=lambda message: message.order, reverse=True)


async def _visible_messages(store: Store, tasks: list[Task]) -> list[OwnerMessage]:
    found, private = [], {}
    for task in tasks:
        if (name := task["conversation"]) not in private:
            conversation = await find_conversation(store, name)
            private[name] = conversation is None or conversation["private"]
        if task["private"] or task["shared"] or private[name]:
            continue
        stored = await find_message(store, task["id"])
        if stored and (stored["private"] or not stored["text"]):
            continue
        if not (stored or task["material"]):
            continue
        acted = (s["tool"] for s in steps_of(task) if s.get("ok") and is_write(s))
        found.append(
            OwnerMessage(
                id=task["id"],
                order=task["order"],
                at=task["at"],
                conversation=name,
                project=task["project"],
                text=stored["text"] if stored else "",
                spoken=task["spoken"],
                material=clip(task["material"], 2000),
                answer=clip(task["answer"], 600),
                failed=task["state"] == "failed",
                actions=list(dict.fromkeys(acted))[:8],
                tainted=task["tainted"],
            )
        )
    return found
