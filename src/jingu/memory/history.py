"""Stores the owner's past messages and the outcomes of past tasks (episodes), for recall."""

from __future__ import annotations

from collections.abc import AsyncIterator, Callable, Sequence
from typing import Any, TypeVar

from jingu.memory.erasure import Erasure
from jingu.memory.records import Episode, MemorySettings, Message, message_id, scope
from jingu.platform.base import Platform
from jingu.platform.clock import DAY
from jingu.platform.search import IndexedCollection, Search, SearchEntry
from jingu.platform.store import Collection, Page, Range, Store

MESSAGES = Collection[Message](
    "recall_messages", ("at", "pending", "edition"), (("at",), ("pending",), ("edition",)), bulk=True
)
EPISODES = Collection[Episode]("episodes", ("at", "edition"), (("at",), ("edition",)), bulk=True)
LAG_S = 2.0
_EVERY = 10_000_000

D = TypeVar("D", Message, Episode)


async def find_message(store: Store, key: str) -> Message | None:
    return await store.get(MESSAGES, message_id(key))


class MessageHistory:
    def __init__(self, platform: Platform, search: Search) -> None:
        self._store, self._clock = platform.store, platform.clock
        self._settings = platform.env.load(MemorySettings)
        self.messages = IndexedCollection(platform, search, MESSAGES, _message_entry, lag_s=LAG_S)
        self.episodes = IndexedCollection(platform, search, EPISODES, _episode_entry, lag_s=LAG_S)

    async def page_episodes(self, *, cursor: str | None = None, limit: int = 50) -> Page[Episode]:
        """Lists episodes, newest first."""
        return await self._store.page(EPISODES, cursor=cursor, order="edition", descending=True, limit=limit)

    def pending(self) -> AsyncIterator[Message]:
        return self._store.scan(MESSAGES, {"pending": True})

    async def blank(self, ids: Sequence[str]) -> None:
        """Erases these messages' text, so that they are never recalled."""

        def wipe(message: Message | None) -> Message | None:
            return {**message, "text": "", "pending": False} if message and message["text"] else None

        for id_ in ids:
            await self.messages.modify(id_, wipe)
        if ids:
            self.messages.index.purge(ids)

    async def outdate(self, ids: Sequence[str]) -> None:
        for id_ in ids:
            await self.messages.modify(id_, lambda message: message and {**message, "outdated": True})

    async def erase(self, erasure: Erasure) -> None:
        """Takes a forgotten value out of the messages and episodes."""
        await self._edit(erasure, erasure.apply)

    async def make_private(self, ids: Sequence[str]) -> None:
        for id_ in ids:
            await self.messages.modify(id_, lambda message: message and {**message, "private": True})

    async def make_private_if_holding(self, value: Erasure) -> None:
        await self._edit(value, lambda record: {**record, "private": True})

    async def _edit(self, erasure: Erasure, change: Callable[[Any], Any]) -> None:
        await self._edit_in(MESSAGES, self.messages, erasure, change)
        await self._edit_in(EPISODES, self.episodes, erasure, change)

    async def _edit_in(
        self,
        collection: Collection[D],
        indexed: IndexedCollection[D],
        erasure: Erasure,
        change: Callable[[D], D],
    ) -> None:
        ids = [row["id"] async for row in self._store.scan(collection) if erasure.apply(row) != row]
        for id_ in ids:
            await indexed.modify(id_, lambda record: change(record) if record else None)
        indexed.index.purge(())

    async def prune(self) -> None:
        oldest = self._clock.now() - self._settings.message_days * DAY
        await self.messages.delete(await self._over_limit(MESSAGES, self._settings.messages, oldest))
        await self.episodes.delete(await self._over_limit(EPISODES, self._settings.episodes, 0))

    async def _over_limit(self, collection: Collection[Any], most: int, oldest: float) -> list[str]:
        expired = await self._store.outline(collection, {"at": Range(lt=oldest)}, limit=_EVERY)
        ids = {row["id"] for row in expired}
        if (over := await self._store.count(collection) - most) > len(ids):
            ids |= {document["id"] for document in await self._store.find(collection, order="at", limit=over)}
        return list(ids)


def _message_entry(message: Message) -> SearchEntry | None:
    if not message["text"]:
        return None
    return SearchEntry(message["text"], "", scope(message["private"]), message["private"])


def _episode_entry(episode: Episode) -> SearchEntry:
    body = f"{episode['lesson']}\n{episode['outcome']}"
    return SearchEntry(episode["asked"], body, scope(episode["private"]), episode["private"])
