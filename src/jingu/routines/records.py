"""The owner's choices, and how far each routine has come. Both are stored, so that servers share them."""

from __future__ import annotations

from collections.abc import Awaitable, Callable
from dataclasses import dataclass
from typing import Any

from typing_extensions import TypedDict

from jingu.platform.context import CallContext
from jingu.platform.messaging.messages import Block, Message
from jingu.platform.store import Collection, Store

THINKING = "thinking"
MOST_THRIFT = 3

ROUTINE_CONTEXT = CallContext("routine", "routine", private=False)
"""Routines send what they make to the owner's channels, so they are shown nothing private."""


class Choices(TypedDict):
    id: str
    on: dict[str, float]
    """The switches that are on, and since when."""
    checklist: list[str]
    topics: list[str]
    thrift: int
    """How many times thinking's cap and pace are halved."""


CHOICES = Collection[Choices]("routine_choices")
PROGRESS = Collection[dict[str, Any]]("routine_progress")


async def choices_of(store: Store) -> Choices:
    return await store.get(CHOICES, "owner") or _blank()


async def choose(store: Store, change: Callable[[Choices], Choices]) -> None:
    await store.modify(CHOICES, "owner", lambda stored: change(stored or _blank()))


def _blank() -> Choices:
    return {"id": "owner", "on": {}, "checklist": [], "topics": [], "thrift": 0}


class Progress:
    """What one routine keeps from run to run."""

    def __init__(self, store: Store, name: str) -> None:
        self._store, self._name = store, name

    async def get(self) -> dict[str, Any]:
        return await self._store.get(PROGRESS, self._name) or {}

    async def set(self, **values: Any) -> None:
        await self._store.modify(
            PROGRESS, self._name, lambda old: {**(old or {}), **values, "id": self._name}
        )


@dataclass(frozen=True)
class Run:
    """One run of a routine. After a crash it is made again with the same `key`."""

    key: str
    asked: bool
    """The owner asked for it just now."""
    progress: Progress
    send: Callable[[Message], Awaitable[None]]
    """Tells the owner, once for each run."""


def letter(title: str, *blocks: Block) -> Message:
    return {
        "subject": title,
        "cards": [{"blocks": [{"style": "title", "text": title}, *blocks], "buttons": []}],
    }


def section(heading: str, lines: list[str]) -> str:
    """Empty if there are no lines."""
    return "\n- ".join([f"{heading}:", *lines]) if lines else ""


def texts(*parts: str) -> list[Block]:
    return [{"style": "text", "text": part} for part in parts if part]
