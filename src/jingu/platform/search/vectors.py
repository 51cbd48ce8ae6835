"""Vectors in Chroma. It is given keys, scopes and vectors, and never a text."""

from __future__ import annotations

import asyncio
import logging
from collections import OrderedDict
from collections.abc import Callable, Mapping, Sequence
from importlib import import_module
from typing import Any, NamedTuple, TypeVar
from urllib.parse import urlsplit

from jingu.platform.base import Platform
from jingu.platform.clock import short_id
from jingu.platform.context import CallContext
from jingu.platform.errors import Misconfigured, Unavailable
from jingu.platform.search.embedders import Embedder, Vector
from jingu.platform.search.settings import SearchSettings
from jingu.platform.search.threads import in_background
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
        self._client: Any = None
        self._collections: dict[str, Any] = {}
        self._opening = asyncio.Lock()
        self._queries: OrderedDict[str, Vector] = OrderedDict()
        self._asking = asyncio.Lock()

    @property
    def resting(self) -> bool:
        return self._platform.clock.now() < self._rest_until

    def is_open(self, name: str) -> bool:
        return name in self._collections

    def failed(self, error: Exception) -> None:
        problem = clip(self._platform.mask(str(error) or type(error).__name__), 300)
        if problem != self.problem:
            log.warning("Searching by keyword alone for now: %s", problem)
        self.problem, self._rest_until = problem, self._platform.clock.now() + REST_S
        # The server may have lost its collections, so each index checks its own again.
        self._collections.clear()

    def takes(self, text: str, private: bool) -> bool:
        return (self.embedder.local or not private) and self.embedder.reads(text)

    async def close(self) -> None:
        client, self._client = self._client, None
        self._collections.clear()
        if client is not None:
            await in_background(client.close)

    async def open(self, name: str) -> list[str]:
        """Opens an index's collection, and returns the keys in it."""
        async with self._opening:
            await self.embedder.load()
            if self._client is None:
                self._client = await self._call(self._connect)
            # Several installations may use one Chroma server.
            installation = await self._platform.marks.set_default("search", short_id())
            prefix = f"jingu-{installation}-{name}-"
            collection, keys = await self._call(lambda: self._collection(prefix))
            self._collections[name] = collection
            return keys

    async def update(self, name: str, entries: Mapping[str, SearchEntry | None]) -> None:
        """Brings these keys up to date. Only a text that has changed is embedded."""
        collection = self._opened(name)
        wanted = {key: e for key, e in entries.items() if e and self.takes(e.text, e.private)}
        held = await self._call(lambda: collection.get(ids=list(entries), include=["metadatas"]))
        digests = {key: data["digest"] for key, data in zip(held["ids"], held["metadatas"], strict=True)}
        gone = [key for key in digests if key not in wanted]
        if gone:
            await self._call(lambda: collection.delete(ids=gone))
        stale = {key: e for key, e in wanted.items() if digests.get(key) != fingerprint(*e)}
        if not stale:
            return
        texts, size = [entry.text for entry in stale.values()], self.embedder.batch
        context = CallContext("index", "embedding", private=any(entry.private for entry in stale.values()))
        vectors: list[Vector] = []
        for start in range(0, len(texts), size):
            vectors += await self.embedder.embed(context, texts[start : start + size])
        details = [{"digest": fingerprint(*e), "scope": fingerprint(e.scope)} for e in stale.values()]
        await self._call(lambda: collection.upsert(ids=list(stale), embeddings=vectors, metadatas=details))

    async def nearest(
        self, context: CallContext, name: str, text: str, limit: int, scopes: Sequence[str] | None
    ) -> dict[str, float]:
        """Keys and their cosine similarity to the text."""
        collection, vector = self._opened(name), await self._vector(context, text[:_MOST_CHARACTERS])
        where = None if scopes is None else {"scope": {"$in": [fingerprint(scope) for scope in scopes]}}
        found = await self._call(
            lambda: collection.query([vector], n_results=limit, where=where, include=["distances"])
        )
        self.problem = ""
        return {key: 1 - far for key, far in zip(found["ids"][0], found["distances"][0], strict=True)}

    async def _vector(self, context: CallContext, text: str) -> Vector:
        # One message is looked up in several indexes, and embedded once.
        key = fingerprint(text)
        async with self._asking:
            if key not in self._queries:
                self._queries[key] = (await self.embedder.embed(context, [text]))[0]
                if len(self._queries) > 8:
                    self._queries.popitem(last=False)
            return self._queries[key]

    def _opened(self, name: str) -> Any:
        if name not in self._collections:
            raise Unavailable(self.problem or "The vector index is closed.")
        return self._collections[name]

    async def _call(self, work: Callable[[], T]) -> T:
        return await asyncio.wait_for(in_background(work), _PATIENCE_S)

    def _connect(self) -> Any:
        chroma = import_module("chromadb")
        # Left to itself, Chroma reads `.env` in the working directory.
        settings = chroma.Settings(_env_file=None, anonymized_telemetry=False)
        if not self._url:
            folder = self._platform.home / "cache" / "index"
            folder.mkdir(mode=0o700, parents=True, exist_ok=True)
            return chroma.PersistentClient(str(folder), settings)
        parts = urlsplit(self._url)
        secure = parts.scheme == "https"
        return chroma.HttpClient(self._url, parts.port or (443 if secure else 80), secure, settings=settings)

    def _collection(self, prefix: str) -> tuple[Any, list[str]]:
        name = prefix + fingerprint(self.embedder.name)
        # An earlier model's vectors would outlive what is forgotten.
        for other in self._client.list_collections():
            if other.name.startswith(prefix) and other.name != name:
                self._client.delete_collection(other.name)
        collection = self._client.get_or_create_collection(
            name, embedding_function=None, configuration={"hnsw": {"space": "cosine"}}
        )
        keys: list[str] = []
        while page := collection.get(include=[], limit=5000, offset=len(keys))["ids"]:
            keys += page
        return collection, keys
