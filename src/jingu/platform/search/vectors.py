"""Embeds the indexes' texts and queries, and keeps the vector store up to date."""

from __future__ import annotations

import asyncio
import logging
from collections import OrderedDict
from collections.abc import Callable, Mapping, Sequence
from typing import NamedTuple, TypeVar
from urllib.parse import urlsplit

from jingu.platform.base import Platform
from jingu.platform.clock import short_id
from jingu.platform.context import CallContext
from jingu.platform.errors import Misconfigured, Unavailable
from jingu.platform.search.embedders import Embedder, Vector
from jingu.platform.search.settings import SearchSettings
from jingu.platform.search.threads import in_background
from jingu.platform.search.vector_stores import ChromaVectors, LocalVectors, StoredVector, VectorStore
from jingu.platform.values import clip, fingerprint

log = logging.getLogger(__name__)
T = TypeVar("T")

REST_S = 60
"""After a failure, keywords serve alone for this long."""
_MOST_CHARACTERS = 1500
_PATIENCE_S = 120


class SearchEntry(NamedTuple):
    """A text as an index sees it."""

    head: str
    body: str
    scope: str
    """A search names the scopes that it may see."""
    private: bool

    @property
    def text(self) -> str:
        return f"{self.head}\n{self.body}".strip()[:_MOST_CHARACTERS]


class Vectors:
    def __init__(self, platform: Platform, settings: SearchSettings, embedder: Embedder) -> None:
        self._platform, self._url, self.embedder = platform, settings.chroma_url, embedder
        self.floor = settings.floor
        if self._url and urlsplit(self._url).scheme not in ("http", "https"):
            raise Misconfigured("JINGU_CHROMA_URL must be a URL such as http://localhost:8000.")
        self.problem = ""
        self._rest_until = 0.0
        self._store: VectorStore | None = None
        self._digests: dict[str, dict[str, str]] = {}
        """For each open index, the keys that have a vector, and the digests of their texts."""
        self._opening = asyncio.Lock()
        self._queries: OrderedDict[str, Vector] = OrderedDict()
        self._asking = asyncio.Lock()

    @property
    def resting(self) -> bool:
        return self._platform.clock.now() < self._rest_until

    def is_open(self, name: str) -> bool:
        return name in self._digests

    def failed(self, error: Exception) -> None:
        problem = clip(self._platform.mask(str(error) or type(error).__name__), 300)
        if problem != self.problem:
            log.warning("Searching by keyword alone for now: %s", problem)
        self.problem, self._rest_until = problem, self._platform.clock.now() + REST_S
        # The server may have lost its collections, so each index checks its own again.
        self._digests.clear()

    def takes(self, text: str, private: bool) -> bool:
        return (self.embedder.local or not private) and self.embedder.reads(text)

    async def close(self) -> None:
        store, self._store = self._store, None
        self._digests.clear()
        if store is not None:
            await in_background(store.close)

    async def open(self, name: str) -> list[str]:
        """Opens an index, and returns the keys that have a vector."""
        async with self._opening:
            await self.embedder.load()
            store = self._store = self._store or await self._connect()
            self._digests[name] = await self._call(lambda: store.open(name, fingerprint(self.embedder.name)))
            return list(self._digests[name])

    async def update(self, name: str, entries: Mapping[str, SearchEntry | None]) -> None:
        """Brings these keys up to date. Only a text that has changed is embedded."""
        store, digests = self._opened(name), self._digests[name]
        wanted = {key: e for key, e in entries.items() if e and self.takes(e.text, e.private)}
        gone = [key for key in entries if key not in wanted]
        await self._call(lambda: store.write(name, {}, gone))
        for key in gone:
            digests.pop(key, None)
        stale = {key: e for key, e in wanted.items() if digests.get(key) != fingerprint(*e)}
        texts, size = [entry.text for entry in stale.values()], self.embedder.batch
        context = CallContext("index", "embedding", private=any(entry.private for entry in stale.values()))
        vectors: list[Vector] = []
        for start in range(0, len(texts), size):
            vectors += await self.embedder.embed(context, texts[start : start + size])
        added = {
            key: StoredVector(fingerprint(*entry), fingerprint(entry.scope), vector)
            for (key, entry), vector in zip(stale.items(), vectors, strict=True)
        }
        await self._call(lambda: store.write(name, added, ()))
        digests.update({key: stored.digest for key, stored in added.items()})

    async def nearest(
        self, context: CallContext, name: str, text: str, limit: int, scopes: Sequence[str] | None
    ) -> dict[str, float]:
        """Keys and their cosine similarity to the text."""
        store, vector = self._opened(name), await self._vector(context, text[:_MOST_CHARACTERS])
        within = None if scopes is None else [fingerprint(scope) for scope in scopes]
        found = await self._call(lambda: store.nearest(name, vector, limit, within))
        self.problem = ""
        return found

    async def _vector(self, context: CallContext, text: str) -> Vector:
        # One message is looked up in several indexes, and embedded once.
        key = fingerprint(text)
        async with self._asking:
            if key not in self._queries:
                self._queries[key] = (await self.embedder.embed(context, [text]))[0]
                if len(self._queries) > 8:
                    self._queries.popitem(last=False)
            return self._queries[key]

    def _opened(self, name: str) -> VectorStore:
        if self._store is None or name not in self._digests:
            raise Unavailable(self.problem or "The vector index is closed.")
        return self._store

    async def _call(self, work: Callable[[], T]) -> T:
        return await asyncio.wait_for(in_background(work), _PATIENCE_S)

    async def _connect(self) -> VectorStore:
        if not self._url:
            return await self._call(lambda: LocalVectors(self._platform.home / "cache" / "index"))
        installation = await self._platform.marks.set_default("search", short_id())
        return await self._call(lambda: ChromaVectors(self._url, installation))
