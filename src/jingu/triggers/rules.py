"""Reads and writes the stored triggers."""

from __future__ import annotations

from collections.abc import AsyncIterator, Callable
from typing import Any

from jingu.platform.store import Collection, In, Page, Range, Store
from jingu.triggers.records import Rule

RULES = Collection[Rule](
    "triggers", ("name", "state", "order", "follows", "updated"), (("order",), ("follows",))
)
_UNFINISHED: dict[str, Any] = {"state": In(("active", "paused"))}


class Rules:
    def __init__(self, store: Store) -> None:
        self._store = store

    async def get(self, id_: str) -> Rule | None:
        return await self._store.get(RULES, id_)

    async def find(self, reference: str) -> Rule | None:
        """Finds a trigger by id or name. Of finished triggers that share a name, returns the latest."""
        if not (reference := reference.strip().lower()):
            return None
        if rule := await self.get(reference):
            return rule
        named = await self._store.find(RULES, {"name": reference}, order="order", descending=True)
        return min(named, key=lambda rule: rule["state"] == "finished", default=None)

    async def page(self, state: str = "", *, cursor: str | None = None, limit: int = 50) -> Page[Rule]:
        """Lists triggers, newest first. By default, lists those that are active or paused."""
        where = {"": _UNFINISHED, "all": {}}.get(state, {"state": state})
        return await self._store.page(
            RULES, where, cursor=cursor, order="order", descending=True, limit=limit
        )

    def active(self) -> AsyncIterator[Rule]:
        return self._store.scan(RULES, {"state": "active"})

    async def followers(self, id_: str) -> list[Rule]:
        """Returns the active or paused triggers that wait on this trigger or task."""
        return await self._store.find(RULES, {"follows": id_, **_UNFINISHED}, limit=1000)

    async def count_unfinished(self) -> int:
        return await self._store.count(RULES, _UNFINISHED)

    async def name_is_taken(self, rule: Rule) -> bool:
        rows = await self._store.outline(RULES, {"name": rule["name"], **_UNFINISHED})
        return any(row["id"] != rule["id"] for row in rows)

    async def modify(self, id_: str, change: Callable[[Rule | None], Rule]) -> Rule | None:
        return await self._store.modify(RULES, id_, change)

    async def record_check(self, rule: Rule, values: dict[str, Any]) -> Rule | None:
        """Stores a check's results. Returns None if the trigger was paused or changed during the check."""
        unchanged = {"arming": rule["arming"], "state": "active"}
        return await self._store.update(RULES, rule["id"], values, only_if=unchanged)

    async def delete(self, id_: str) -> None:
        await self._store.delete(RULES, {"id": id_})

    async def prune(self, before: float) -> None:
        await self._store.delete(RULES, {"state": "finished", "updated": Range(lt=before)})
