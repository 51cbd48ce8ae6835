"""A stored collection with an index that follows it."""

from __future__ import annotations

import asyncio
from collections.abc import Callable, Mapping, Sequence
from typing import Any, Generic, TypeVar, cast

from jingu.platform.base import Platform
from jingu.platform.clock import first_id_at
from jingu.platform.context import CallContext
from jingu.platform.search.index import WORDS_BESIDE_MEANING
from jingu.platform.search.service import Search
from jingu.platform.search.vectors import SearchEntry
from jingu.platform.store import Collection, In, Range

D = TypeVar("D", bound=Mapping[str, Any])

_SKEW_S = 60
"""Another server's write may carry an edition this much older than the moment it appears."""
_EVERY = 10_000_000


class IndexedCollection(Generic[D]):
    """The collection declares and indexes the field `edition`, which each write through here sets to a new id.

    `entry` gives a document's text, or None to keep it out of the index. A search reads its hits
    from the store and checks their scope again, so a stale index can only miss.
    """

    def __init__(
        self,
        platform: Platform,
        search: Search,
        collection: Collection[D],
        entry: Callable[[D], SearchEntry | None],
        *,
        lag_s: float = 0,
        words_weight: float = WORDS_BESIDE_MEANING,
    ) -> None:
        """Looks for other servers' changes at most once in `lag_s`. `words_weight` sets keywords against meaning."""
        self._words_weight = words_weight
        self._platform, self._store, self._clock = platform, platform.store, platform.clock
        self._collection, self._entry, self._lag_s = collection, entry, lag_s
        self.index = search.index(collection.name, self._fetch)
        self._following: asyncio.Task[None] | None = None
        self._looked_at: float | None = None
        self._recent: dict[str, str] = {}
        self._marks, self._removal = platform.marks, ""
        # SQLite has one server, whose every write comes through here.
        self._shared = self._store.kind != "sqlite"

    async def get(self, id_: str) -> D | None:
        return await self._store.get(self._collection, id_)

    async def insert(self, document: D) -> bool:
        document = self._stamped(document)
        if added := await self._store.insert(self._collection, document):
            self._take(document)
        return added

    async def modify(self, id_: str, change: Callable[[D | None], D | None]) -> D | None:
        def stamp(old: D | None) -> D | None:
            new = change(old)
            return None if new is None else self._stamped(new)

        if written := await self._store.modify(self._collection, id_, stamp):
            self._take(written)
        return written

    async def delete(self, ids: Sequence[str]) -> None:
        if not ids:
            return
        for start in range(0, len(ids), 500):
            await self._store.delete(self._collection, {"id": In(ids[start : start + 500])})
        self.index.purge(ids)
        await self._marks.set(f"removed:{self._collection.name}", self._clock.new_id())

    async def search(
        self,
        context: CallContext,
        text: str,
        *,
        limit: int,
        scopes: Sequence[str] | None = None,
        least: float = 1.0,
        wait_s: float | None = None,
    ) -> list[tuple[D, float]]:
        """Documents and their scores, best first. After `wait_s`, it searches what has loaded so far."""
        await self.follow(wait_s)
        hits = await self.index.search(
            context, text, limit=limit, scopes=scopes, words_weight=self._words_weight
        )
        scores = {hit.key: hit.score for hit in hits if hit.score >= least}
        found = await self._read(list(scores))
        return [
            (found[key], score)
            for key, score in scores.items()
            if key in found
            and (entry := self._entry(found[key]))
            and (scopes is None or entry.scope in scopes)
        ]

    async def follow(self, wait_s: float | None = None) -> None:
        """Loads the index if need be, and takes in other servers' changes."""
        if self._following is None or self._following.done():
            looked_at = self._looked_at
            if looked_at and not (self._shared and abs(self._clock.now() - looked_at) >= self._lag_s):
                return
            self._following = self._platform.tasks.spawn(f"loading {self._collection.name}", self._look())
        elif wait_s is not None and self._looked_at is None:
            # One search has waited for a long load already.
            wait_s /= 20
        if wait_s is not None and self._looked_at is None:
            # The store's first answer may have to make the collection, which is not a long load.
            await self._store.outline(self._collection, limit=1)
        await asyncio.wait([self._following], timeout=wait_s)

    async def _look(self) -> None:
        started = self._clock.now()
        removal = await self._marks.get(f"removed:{self._collection.name}")
        if self._looked_at is None:
            async for document in self._store.scan(self._collection, batch=100):
                if self._recent.get(document["id"], "") < document["edition"]:
                    self._take(document, remember=document["edition"] >= first_id_at(started - _SKEW_S))
        else:
            set_back = self._looked_at > self._clock.horizon()
            await self._catch_up("" if set_back else first_id_at(self._looked_at - _SKEW_S))
            if removal != self._removal:
                held = self.index.keys()
                stored = {row["id"] for row in await self._store.outline(self._collection, limit=_EVERY)}
                self.index.purge(key for key in held if key not in stored)
        self._looked_at, self._removal = started, removal
        if not self._shared:
            self._recent.clear()

    async def _catch_up(self, since: str) -> None:
        rows = await self._store.outline(self._collection, {"edition": Range(gte=since)}, limit=_EVERY)
        self._recent = {id_: stamp for id_, stamp in self._recent.items() if stamp >= since}
        ids = [row["id"] for row in rows if self._recent.get(row["id"]) != row["edition"]]
        for start in range(0, len(ids), 100):
            for document in (await self._read(ids[start : start + 100])).values():
                self._take(document)

    def _take(self, document: D, *, remember: bool = True) -> None:
        if self._looked_at is None and self._following is None:
            return
        self.index.put(document["id"], self._entry(document))
        if remember and (self._shared or self._looked_at is None):
            self._recent[document["id"]] = document["edition"]

    def _stamped(self, document: D) -> D:
        return cast(D, {**document, "edition": self._clock.new_id()})

    async def _read(self, ids: Sequence[str]) -> dict[str, D]:
        found = await self._store.find(self._collection, {"id": In(ids)}, limit=len(ids)) if ids else []
        return {document["id"]: document for document in found}

    async def _fetch(self, ids: Sequence[str]) -> dict[str, SearchEntry]:
        entries = {id_: self._entry(document) for id_, document in (await self._read(ids)).items()}
        return {id_: entry for id_, entry in entries.items() if entry}
