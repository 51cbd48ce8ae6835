"""Stores long texts, and shows them to the model a piece at a time."""

from __future__ import annotations

from collections.abc import Callable
from typing import TypedDict

from jingu.platform.base import Platform
from jingu.platform.clock import DAY
from jingu.platform.errors import NotFound
from jingu.platform.store import Collection, Range

KEPT_CHARS = 1_000_000
_KEPT_S = 7 * DAY


class Output(TypedDict):
    id: str
    conversation: str
    at: float
    text: str


OUTPUTS = Collection[Output]("outputs", ("conversation", "at"), (("conversation",), ("at",)))


class Outputs:
    def __init__(self, platform: Platform, piece_chars: int) -> None:
        self._store, self._clock, self._piece_chars = platform.store, platform.clock, piece_chars

    async def cut(self, id_: str, conversation: str, text: str) -> str:
        """Returns the text, or its first piece and how to read on."""
        if len(text) <= self._piece_chars:
            return text
        if len(text) > KEPT_CHARS:
            text = f"{text[:KEPT_CHARS]}\n[{len(text) - KEPT_CHARS:,} more characters were not kept.]"
        await self._store.put(
            OUTPUTS, Output(id=id_, conversation=conversation, at=self._clock.now(), text=text)
        )
        return self._piece(id_, text, 0)

    async def keep(self, id_: str, conversation: str, text: str) -> None:
        """Stores a text for `read`, unless it is a piece of one that is stored."""
        await self._store.insert(
            OUTPUTS, Output(id=id_, conversation=conversation, at=self._clock.now(), text=text)
        )

    async def read(self, id_: str, conversation: str, offset: int) -> str:
        output = await self._store.get(OUTPUTS, id_)
        if output is None or output["conversation"] != conversation:
            raise NotFound(f"There is no cut text {id_!r} in this conversation. They are kept for a week.")
        return self._piece(id_, output["text"], offset) or f"It ends at {len(output['text'])}."

    async def redact(self, edit: Callable[[Output], Output]) -> None:
        async for output in self._store.scan(OUTPUTS, batch=10):
            if (edited := edit(output)) != output:
                await self._store.put(OUTPUTS, edited)

    async def delete_in(self, conversation: str) -> None:
        await self._store.delete(OUTPUTS, {"conversation": conversation})

    async def prune(self) -> None:
        await self._store.delete(OUTPUTS, {"at": Range(lt=self._clock.now() - _KEPT_S)})

    def _piece(self, id_: str, text: str, offset: int) -> str:
        if (end := offset + self._piece_chars) >= len(text):
            return text[offset:]
        return f'{text[offset:end]}\n[Cut at {end} of {len(text)}. To read on: read_more(id="{id_}", offset={end})]'
