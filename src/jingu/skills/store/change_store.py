"""Reads stored changes. They are written through the ledger, as part of a skill's transition."""

from __future__ import annotations

from collections.abc import Sequence
from typing import Any

from jingu.platform.store import Collection, In, Page, Range, Store
from jingu.skills.records import Change

CHANGES = Collection[Change](
    "changes",
    ("skill", "state", "order", "trace_id", "updated"),
    (("order",), ("skill", "order"), ("state", "order"), ("trace_id",), ("updated",)),
)


class ChangeStore:
    def __init__(self, store: Store) -> None:
        self._store = store

    async def find(self, id_: str) -> Change | None:
        return await self._store.get(CHANGES, id_)

    async def latest(self, skill: str, *states: str, limit: int) -> list[Change]:
        """Returns a skill's changes in these states, or in any, newest first."""
        return await self._store.find(
            CHANGES, _where(skill, states), order="order", descending=True, limit=limit
        )

    async def page(self, skill: str, *states: str, cursor: str | None, limit: int) -> Page[Change]:
        """Returns a page of changes, newest first. An empty `skill` means every skill."""
        return await self._store.page(
            CHANGES, _where(skill, states), order="order", descending=True, cursor=cursor, limit=limit
        )

    async def updated(self, during: Range, *states: str, limit: int) -> list[Change]:
        """Returns the changes that last moved during a span of time, latest first."""
        where = {**_where("", states), "updated": during}
        return await self._store.find(CHANGES, where, order="updated", descending=True, limit=limit)

    async def in_trace(self, trace_id: str) -> list[Change]:
        return await self._store.find(CHANGES, {"trace_id": trace_id})

    async def count(self, *states: str) -> int:
        return await self._store.count(CHANGES, _where("", states))

    async def count_by_state(self, updated: Range) -> dict[str, int]:
        groups = await self._store.tally(CHANGES, {"updated": updated}, by=["state"])
        return {group.key[0]: group.size for group in groups}


def _where(skill: str, states: Sequence[str]) -> dict[str, Any]:
    where: dict[str, Any] = {"skill": skill} if skill else {}
    if states:
        where["state"] = In(states)
    return where
