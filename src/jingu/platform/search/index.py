"""One searchable set of texts: keywords in memory and, where they are to be had, vectors."""

from __future__ import annotations

import asyncio
from collections.abc import Awaitable, Callable, Iterable, Mapping, Sequence
from itertools import islice
from typing import NamedTuple

from jingu.platform.background.tasks import Tasks
from jingu.platform.context import CallContext
from jingu.platform.errors import Unavailable
from jingu.platform.search.keywords import FLOOR, Keywords
from jingu.platform.search.vectors import SearchEntry, Vectors
from jingu.platform.search.words import words

Fetch = Callable[[Sequence[str]], Awaitable[Mapping[str, SearchEntry]]]
"""Reads the entries with these keys from the store, leaving out those that are gone."""

WAIT_S = 2.0
"""The longest that a search waits for vectors before it answers by keyword."""
WORDS_BESIDE_MEANING = 0.3


class Hit(NamedTuple):
    key: str
    score: float
    """1 is the least that counts as related."""
    cosine: float | None = None


class Index:
    def __init__(self, name: str, fetch: Fetch, tasks: Tasks, vectors: Vectors | None) -> None:
        self._name, self._fetch, self._tasks, self._vectors = name, fetch, tasks, vectors
        self._keywords = Keywords()
        self._waiting: dict[str, None] = {}
        """Keys whose vectors are to be checked, oldest first."""
        self._unread: set[str] = set()
        """Keys that have no vector: new ones, and those that the embedder may not or cannot read."""
        self._worker: asyncio.Task[None] | None = None
        self.version = 0
        """Rises with every change."""

    def keys(self) -> list[str]:
        return self._keywords.keys()

    def put(self, key: str, entry: SearchEntry | None) -> None:
        """Adds, replaces or, given None, removes."""
        self.version += 1
        if entry is None:
            self._keywords.remove(key)
        else:
            self._keywords.put(key, entry.head, entry.body, entry.scope)
        if self._vectors:
            self._waiting[key] = None
            self._unread.add(key)
            self._wake()

    def purge(self, keys: Iterable[str]) -> None:
        """Removes the keys, and leaves none of their words behind."""
        for key in keys:
            self.put(key, None)
        self._keywords.compact()

    async def settle(self) -> None:
        """Waits until the vectors are up to date, or have failed."""
        self._wake()
        if self._worker:
            await asyncio.wait([self._worker])

    async def search(
        self,
        context: CallContext,
        text: str,
        *,
        limit: int,
        scopes: Sequence[str] | None = None,
        words_weight: float = WORDS_BESIDE_MEANING,
    ) -> list[Hit]:
        """Returns the best few hits, related or not. A private text reaches no remote embedder."""
        if not self._keywords or not words(text[:2000]):
            return []
        by_word = self._keywords.search(text, 2 * limit, scopes)
        by_meaning = await self._nearest(context, text, 2 * limit, scopes)
        hits = []
        for key in {**by_word, **by_meaning}:
            score, cosine = by_word.get(key, 0) / FLOOR, by_meaning.get(key)
            if self._vectors and by_meaning and key not in self._unread:
                # Shared words then only add to the meaning, which tells chance from relevance better.
                meant = max(0, min(by_meaning.values()) / 2 if cosine is None else cosine)
                score = meant / self._vectors.floor + score * words_weight
            hits.append(Hit(key, score, cosine))
        return sorted(hits, key=lambda hit: -hit.score)[:limit]

    async def _nearest(
        self, context: CallContext, text: str, limit: int, scopes: Sequence[str] | None
    ) -> dict[str, float]:
        self._wake()
        vectors = self._vectors
        if not (vectors and vectors.is_open(self._name) and vectors.takes(text[:2000], context.private)):
            return {}
        try:
            return await asyncio.wait_for(vectors.nearest(context, self._name, text, limit, scopes), WAIT_S)
        except TimeoutError:
            vectors.failed(Unavailable(f"A search by meaning took over {WAIT_S:g} s."))
        except Exception as error:  # noqa: BLE001 - Chroma and the runtime raise many kinds; keywords serve
            vectors.failed(error)
        return {}

    def _wake(self) -> None:
        vectors = self._vectors
        if not vectors or vectors.resting or (self._worker and not self._worker.done()):
            return
        if self._waiting or not vectors.is_open(self._name):
            self._worker = self._tasks.spawn(f"indexing {self._name}", self._work(vectors))

    async def _work(self, vectors: Vectors) -> None:
        try:
            if not vectors.is_open(self._name):
                held = await vectors.open(self._name)
                self._waiting = {**dict.fromkeys([*held, *self.keys()]), **self._waiting}
            while self._waiting:
                keys = list(islice(reversed(self._waiting), 64))
                for key in keys:
                    del self._waiting[key]
                found = await self._fetch(keys)
                await vectors.update(self._name, {key: found.get(key) for key in keys})
                self._unread.difference_update(
                    key
                    for key in keys
                    if key not in self._waiting
                    and (key not in found or vectors.takes(found[key].text, found[key].private))
                )
        except Exception as error:  # noqa: BLE001 - a task boundary; opening again checks every key
            vectors.failed(error)
