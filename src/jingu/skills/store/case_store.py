"""Reads stored cases and their earlier values. They are written through the ledger, as part of a skill's transition."""

from __future__ import annotations

from jingu.platform.store import Collection, Page, Store
from jingu.skills.records import Case, EarlierCase

CASES = Collection[Case]("cases", ("skill", "state", "trusted", "order"), (("skill", "state", "order"),))
CASE_HISTORY = Collection[EarlierCase]("case_history", ("skill", "case_id", "order"), (("skill", "order"),))
MAX_CASES = 5000
"""Active cases in one skill. The gate runs every one of them on every candidate."""


class CaseStore:
    def __init__(self, store: Store) -> None:
        self._store = store

    async def find(self, id_: str) -> Case | None:
        return await self._store.get(CASES, id_)

    async def ids(self, skill: str) -> list[str]:
        """Returns the ids of a skill's cases, active or retired."""
        return [row["id"] for row in await self._store.outline(CASES, {"skill": skill}, limit=10 * MAX_CASES)]

    async def trusted_ids(self, skill: str) -> frozenset[str]:
        rows = await self._store.outline(CASES, {"skill": skill, "state": "active"}, limit=MAX_CASES)
        return frozenset(row["id"] for row in rows if row["trusted"])

    async def count_active(self, skill: str) -> int:
        return await self._store.count(CASES, {"skill": skill, "state": "active"})

    async def active(self, skill: str) -> list[Case]:
        return await self._store.find(
            CASES, {"skill": skill, "state": "active"}, order="order", limit=MAX_CASES
        )

    async def find_earlier(self, id_: str) -> EarlierCase | None:
        return await self._store.get(CASE_HISTORY, id_)

    async def history(self, skill: str, case_id: str, *, cursor: str | None, limit: int) -> Page[EarlierCase]:
        """Returns the earlier values of a case, or with no `case_id` of all the skill's cases, newest first."""
        where = {"skill": skill, "case_id": case_id} if case_id else {"skill": skill}
        return await self._store.page(
            CASE_HISTORY, where, order="order", descending=True, cursor=cursor, limit=limit
        )

    async def page(self, skill: str, state: str, *, cursor: str | None, limit: int) -> Page[Case]:
        return await self._store.page(
            CASES, {"skill": skill, "state": state}, order="order", cursor=cursor, limit=limit
        )
