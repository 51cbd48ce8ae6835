"""Reads and writes the agent's stored tasks."""

from __future__ import annotations

from collections.abc import AsyncIterator, Callable, Mapping
from typing import Any

from jingu.agent.records import OPEN, Task
from jingu.platform.errors import NotFound
from jingu.platform.store import Collection, In, Page, Range, Store, Where
from jingu.platform.values import clip

TASKS = Collection[Task](
    "tasks",
    ("conversation", "order", "state", "due", "trace_id", "updated", "from_owner", "unasked"),
    (
        ("conversation", "order"),
        ("conversation", "state"),
        ("due", "order"),
        ("state", "order"),
        ("from_owner", "order"),
        ("unasked", "order"),
        ("trace_id",),
        ("updated",),
    ),
)


class TaskStore:
    """Lists are oldest first, unless a method says otherwise."""

    def __init__(self, store: Store) -> None:
        self._store = store

    async def find(self, id_: str) -> Task | None:
        return await self._store.get(TASKS, id_)

    async def get(self, id_: str) -> Task:
        if task := await self.find(id_):
            return task
        raise NotFound(f"There is no task {clip(id_, 60)!r}.")

    async def insert(self, task: Task) -> bool:
        task.setdefault("unasked", "")
        return await self._store.insert(TASKS, task)

    async def update(self, id_: str, values: Mapping[str, Any], only_if: Where | None = None) -> Task | None:
        return await self._store.update(TASKS, id_, values, only_if=only_if)

    async def modify(self, id_: str, change: Callable[[Task], Task | None]) -> Task | None:
        """Changes a task atomically. Returns None if it is missing, or if `change` returns None."""
        return await self._store.modify(TASKS, id_, lambda task: task and change(task))

    async def page(self, conversation: str, *, cursor: str | None = None, limit: int = 50) -> Page[Task]:
        """Lists a conversation's tasks, latest first."""
        where = {"conversation": conversation}
        return await self._store.page(
            TASKS, where, cursor=cursor, order="order", descending=True, limit=limit
        )

    async def scan(self, conversation: str) -> AsyncIterator[Task]:
        cursor = None
        while True:
            page = await self._store.page(TASKS, {"conversation": conversation}, cursor=cursor, order="order")
            for task in page.items:
                yield task
            if not (cursor := page.next):
                return

    async def within(
        self, conversation: str, order: Range, limit: int, *, latest: bool = False
    ) -> list[Task]:
        where: Where = {"conversation": conversation, "order": order}
        return await self._store.find(TASKS, where, order="order", descending=latest, limit=limit)

    async def from_owner(self, order: Range, limit: int, *, latest: bool = False) -> list[Task]:
        where: Where = {"from_owner": True, "order": order}
        return (await self._store.page(TASKS, where, order="order", descending=latest, limit=limit)).items

    async def latest_in_background(self) -> list[Task]:
        found = await self._store.find(TASKS, {"from_owner": False}, order="order", descending=True)
        return [task for task in found if not task.get("unasked")]

    async def latest_asked(self, conversation: str, limit: int) -> list[Task]:
        """Lists the tasks that the owner started in a conversation, latest first."""
        where: Where = {"conversation": conversation, "from_owner": True}
        return await self._store.find(TASKS, where, order="order", descending=True, limit=limit)

    async def unasked(self, *, unread: bool, cursor: str | None = None, limit: int = 50) -> Page[Task]:
        """Lists the messages that Jingu sent by itself, latest first."""
        where: Where = {"unasked": "unread" if unread else In(("unread", "read"))}
        return await self._store.page(
            TASKS, where, cursor=cursor, order="order", descending=True, limit=limit
        )

    async def count_unread(self) -> dict[str, int]:
        """Counts the unread messages in each conversation that has any."""
        groups = await self._store.tally(TASKS, {"unasked": "unread"}, by=["conversation"])
        return {group.key[0]: group.size for group in groups}

    async def mark_read(self, *, conversation: str = "", ids: list[str] | None = None) -> None:
        """Marks the unread messages as read: all, those of a conversation, or those with these ids."""
        where: dict[str, Any] = {"unasked": "unread"}
        if conversation:
            where["conversation"] = conversation
        if ids is not None:
            where["id"] = In(tuple(ids))
        while rows := await self._store.outline(TASKS, where):
            for row in rows:
                await self.update(row["id"], {"unasked": "read"})

    async def of_trace(self, trace_id: str) -> list[Task]:
        return await self._store.find(TASKS, {"trace_id": trace_id})

    async def waiting(self) -> list[Task]:
        return await self._store.find(TASKS, {"state": "waiting"}, order="order")

    async def open_in(self, conversation: str, limit: int = 100) -> list[Task]:
        where: Where = {"conversation": conversation, "state": In(OPEN)}
        return await self._store.find(TASKS, where, order="order", limit=limit)

    async def open_updated_after(self, moment: float, limit: int) -> list[Task]:
        where: Where = {"state": In(OPEN), "updated": Range(gt=moment)}
        return await self._store.find(TASKS, where, order="updated", limit=limit)

    async def next_due(self, conversation: str) -> Task | None:
        return next(iter(await self.due_in(conversation, 1)), None)

    async def due_in(self, conversation: str, limit: int) -> list[Task]:
        where: Where = {"due": True, "conversation": conversation}
        return await self._store.find(TASKS, where, order="order", limit=limit)

    async def count_due(self, conversation: str) -> int:
        return await self._store.count(TASKS, {"due": True, "conversation": conversation})

    async def conversations_with_due(self) -> list[str]:
        return [group.key[0] for group in await self._store.tally(TASKS, {"due": True}, by=["conversation"])]

    async def delete_in(self, conversation: str) -> None:
        await self._store.delete(TASKS, {"conversation": conversation})

    async def prune(self, before: float, background_before: float) -> None:
        ended = {"state": In(("done", "failed", "cancelled"))}
        await self._store.delete(TASKS, {**ended, "updated": Range(lt=before)})
        await self._store.delete(
            TASKS, {**ended, "updated": Range(lt=background_before), "from_owner": False}
        )
