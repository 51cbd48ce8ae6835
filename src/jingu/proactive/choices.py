"""Stores the owner's choices for routines and thinking, and the progress of each."""

from __future__ import annotations

from collections.abc import Callable
from typing import Any, NotRequired

from typing_extensions import TypedDict

from jingu.platform.store import Collection, Store

THINKING = "thinking"
MAX_THRIFT = 3


class Choices(TypedDict):
    id: str
    on: dict[str, float]
    """The switches that are on, and since when."""
    checklist: list[str]
    topics: list[str]
    times: NotRequired[dict[str, str]]
    """The schedules that replace those in the settings."""
    thrift: int
    """How many times thinking's cap and pace are halved."""


CHOICES = Collection[Choices]("routine_choices")
PROGRESS = Collection[dict[str, Any]]("routine_progress")


async def load_choices(store: Store) -> Choices:
    return await store.get(CHOICES, "owner") or _blank()


async def update_choices(store: Store, change: Callable[[Choices], Choices]) -> None:
    await store.modify(CHOICES, "owner", lambda stored: change(stored or _blank()))


def _blank() -> Choices:
    return {"id": "owner", "on": {}, "checklist": [], "topics": [], "thrift": 0}


class Progress:
    """The state that one routine keeps between runs."""

    def __init__(self, store: Store, name: str) -> None:
        self._store, self._name = store, name

    async def get(self) -> dict[str, Any]:
        return await self._store.get(PROGRESS, self._name) or {}

    async def set(self, **values: Any) -> None:
        await self._store.modify(
            PROGRESS, self._name, lambda old: {**(old or {}), **values, "id": self._name}
        )
