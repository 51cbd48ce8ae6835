"""Keeps vectors in a local file or on a Chroma server. Neither is ever given a text. Every method blocks."""

from __future__ import annotations

import shutil
import sqlite3
import threading
from collections.abc import Mapping, Sequence
from importlib import import_module
from pathlib import Path
from typing import Any, NamedTuple, Protocol
from urllib.parse import urlsplit

from jingu.platform.search.embedders import Vector


class StoredVector(NamedTuple):
    digest: str
    """Of the text that it was made from."""
    scope: str
    vector: Vector


class VectorStore(Protocol):
    def open(self, index: str, model: str) -> dict[str, str]:
        """Returns an index's keys and digests. Drops another model's vectors, which would outlive their texts."""

    def write(self, index: str, added: Mapping[str, StoredVector], removed: Sequence[str]) -> None: ...

    def nearest(
        self, index: str, vector: Vector, limit: int, scopes: Sequence[str] | None
    ) -> dict[str, float]:
        """Returns keys and their cosine similarity to the vector."""

    def close(self) -> None: ...


class LocalVectors:
    """Compares a query with every vector, in memory. An SQLite file saves embedding them again after a restart."""

    def __init__(self, folder: Path) -> None:
        path = folder / "vectors.db"
        if not path.exists():
            # Earlier releases kept Chroma's files here.
            shutil.rmtree(folder, ignore_errors=True)
            folder.mkdir(mode=0o700, parents=True, exist_ok=True)
        self._numpy, self._lock = import_module("numpy"), threading.Lock()
        self._held: dict[str, dict[str, tuple[str, Any]]] = {}
        self._models: dict[str, str] = {}
        self._file = sqlite3.connect(path, check_same_thread=False)
        self._file.executescript(
            "PRAGMA secure_delete = ON; CREATE TABLE IF NOT EXISTS vectors "
            "(name, key, model, digest, scope, vector, PRIMARY KEY (name, key))"
        )

    def open(self, index: str, model: str) -> dict[str, str]:
        with self._lock, self._file as file:
            file.execute("DELETE FROM vectors WHERE name = ? AND model != ?", (index, model))
            rows = file.execute(
                "SELECT key, digest, scope, vector FROM vectors WHERE name = ?", (index,)
            ).fetchall()
            self._models[index] = model
            self._held[index] = {
                key: (scope, self._numpy.frombuffer(data, "float32")) for key, _, scope, data in rows
            }
        return {key: digest for key, digest, *_ in rows}

    def write(self, index: str, added: Mapping[str, StoredVector], removed: Sequence[str]) -> None:
        with self._lock, self._file as file:
            for key in removed:
                file.execute("DELETE FROM vectors WHERE name = ? AND key = ?", (index, key))
                self._held[index].pop(key, None)
            for key, (digest, scope, vector) in added.items():
                unit = self._unit(vector)
                row = index, key, self._models[index], digest, scope, unit.tobytes()
                file.execute("REPLACE INTO vectors VALUES (?, ?, ?, ?, ?, ?)", row)
                self._held[index][key] = scope, unit

    def nearest(
        self, index: str, vector: Vector, limit: int, scopes: Sequence[str] | None
    ) -> dict[str, float]:
        query = self._unit(vector)
        with self._lock:
            held = self._held[index].items()
            found = [
                (float(unit @ query), key) for key, (scope, unit) in held if scopes is None or scope in scopes
            ]
        return {key: cosine for cosine, key in sorted(found, reverse=True)[:limit]}

    def close(self) -> None:
        with self._lock:
            self._file.close()

    def _unit(self, vector: Vector) -> Any:
        array = self._numpy.array(vector, "float32")
        return array / (self._numpy.linalg.norm(array) or 1)


class ChromaVectors:
    def __init__(self, url: str, installation: str) -> None:
        chroma, parts = import_module("chromadb"), urlsplit(url)
        # Left to itself, Chroma reads `.env` in the working directory.
        settings = chroma.Settings(_env_file=None, anonymized_telemetry=False)
        secure = parts.scheme == "https"
        self._client = chroma.HttpClient(
            url, parts.port or (443 if secure else 80), secure, settings=settings
        )
        self._installation = installation
        self._collections: dict[str, Any] = {}

    def open(self, index: str, model: str) -> dict[str, str]:
        # Several installations may use one server.
        prefix = f"jingu-{self._installation}-{index}-"
        for other in self._client.list_collections():
            if other.name.startswith(prefix) and other.name != prefix + model:
                self._client.delete_collection(other.name)
        collection = self._collections[index] = self._client.get_or_create_collection(
            prefix + model, embedding_function=None, configuration={"hnsw": {"space": "cosine"}}
        )
        digests: dict[str, str] = {}
        while (page := collection.get(include=["metadatas"], limit=5000, offset=len(digests)))["ids"]:
            digests |= {key: data["digest"] for key, data in zip(page["ids"], page["metadatas"], strict=True)}
        return digests

    def write(self, index: str, added: Mapping[str, StoredVector], removed: Sequence[str]) -> None:
        if removed:
            self._collections[index].delete(ids=list(removed))
        if added:
            details = [{"digest": stored.digest, "scope": stored.scope} for stored in added.values()]
            vectors = [stored.vector for stored in added.values()]
            self._collections[index].upsert(ids=list(added), embeddings=vectors, metadatas=details)

    def nearest(
        self, index: str, vector: Vector, limit: int, scopes: Sequence[str] | None
    ) -> dict[str, float]:
        where = None if scopes is None else {"scope": {"$in": list(scopes)}}
        found = self._collections[index].query([vector], n_results=limit, where=where, include=["distances"])
        return {key: 1 - far for key, far in zip(found["ids"][0], found["distances"][0], strict=True)}

    def close(self) -> None:
        self._client.close()
