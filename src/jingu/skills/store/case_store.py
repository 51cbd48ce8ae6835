"""Reads stored cases and their earlier values. They are written through the ledger, as part of a skill's transition."""

from __future__ import annotations

from collections.abc import Sequence
from typing import Any

from jingu.platform.store import Collection, In, Page, Store
from jingu.skills.outside_calls.calls import scenario_id
from jingu.skills.records import Case, EarlierCase

CASES = Collection[Case](
    "cases", ("skill", "state", "trusted", "order", "plain_id"), (("skill", "state", "order"), ("plain_id",))
)
CASE_HISTORY = Collection[EarlierCase](
    "case_history", ("skill", "case_id", "order"), (("skill", "order"), ("case_id", "order"))
)
MAX_CASES = 5000
"""Active cases in one skill. The gate runs every one of them on every candidate."""


_BATCH = 200


def with_whole_numbers(value: Any, as_type: type = int) -> Any:
    """Returns a JSON value with its whole numbers as `as_type`, so that 50 and 50.0 compare as one."""
    if isinstance(value, dict):
        return {key: with_whole_numbers(item, as_type) for key, item in value.items()}
    if isinstance(value, list):
        return [with_whole_numbers(item, as_type) for item in value]
    whole = type(value) in (int, float) and abs(value) < 2**53 and value == int(value)
    return as_type(value) if whole else value


def plain_id(case: Case, as_type: type = int) -> str:
    """Returns the id that the case has when every whole number in its input is written alike."""
    input_ = with_whole_numbers(case["input"], as_type)
    return scenario_id(case["skill"], input_, case["calls"], case["now"], case["seed"])


class CaseStore:
    def __init__(self, store: Store) -> None:
        self._store = store

    async def find(self, id_: str) -> Case | None:
        return await self._store.get(CASES, id_)

    async def find_many(self, ids: Sequence[str], field: str = "id") -> list[Case]:
        found = []
        for start in range(0, len(ids), _BATCH):
            found += await self._store.find(CASES, {field: In(ids[start : start + _BATCH])}, limit=MAX_CASES)
        return found

    async def matching(self, cases: Sequence[Case]) -> dict[str, Case]:
        """Returns the stored case for each one's input and recording, by the given case's id."""
        found = {old["id"]: old for old in await self.find_many([case["id"] for case in cases])}
        rest = [case for case in cases if case["id"] not in found]
        plain = [plain_id(case) for case in rest]
        # A case stored by an earlier release has no `plain_id`, and is found if its numbers are all of one type.
        twins = await self.find_many([*plain, *(plain_id(case, float) for case in rest)])
        by_plain = {plain_id(old): old for old in twins + await self.find_many(plain, "plain_id")}
        return found | {c["id"]: by_plain[id_] for c, id_ in zip(rest, plain, strict=True) if id_ in by_plain}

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
