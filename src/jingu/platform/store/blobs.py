"""Stores bytes once, under their SHA-256, in the same store as everything else."""

from __future__ import annotations

import base64
import hashlib
from collections.abc import AsyncIterator, Iterable
from typing import TypedDict

from jingu.platform.clock import Clock
from jingu.platform.errors import NotFound
from jingu.platform.store import Collection, Range, Store

CHUNK_BYTES = 1 << 20
"""A file may be larger than one stored document."""


class Blob(TypedDict):
    id: str
    """The SHA-256 of the content."""
    size: int
    used: float
    """When it was last stored or asked to stay."""
    kept: bool
    """A version, change or case refers to it, so it is never pruned."""


class Chunk(TypedDict):
    id: str
    blob: str
    at: float
    base64: str


BLOBS = Collection[Blob]("blobs", ("kept", "used", "size"), (("kept", "used"),))
CHUNKS = Collection[Chunk]("blob_chunks", ("blob", "at"), (("blob",),), bulk=True)
"""Bulk, so that writers do not wait while a backup of MongoDB copies large files."""


class Blobs:
    def __init__(self, store: Store, clock: Clock) -> None:
        self._store, self._clock = store, clock

    async def put(self, data: bytes, *, keep: bool = False) -> str:
        """Stores the bytes and returns their SHA-256. Without `keep` they may be pruned, as runs are."""
        sha256 = hashlib.sha256(data).hexdigest()
        offsets = range(0, len(data), CHUNK_BYTES)
        # A blob that was pruned during a backup may have been restored without its chunks.
        if await self.touch(sha256, keep=keep) and await self._store.count(CHUNKS, {"blob": sha256}) == len(
            offsets
        ):
            return sha256
        # The content goes first, so that a crash never leaves a blob with parts missing.
        for offset in offsets:
            text = base64.b64encode(data[offset : offset + CHUNK_BYTES]).decode()
            chunk = Chunk(id=f"{sha256}:{offset}", blob=sha256, at=self._clock.now(), base64=text)
            await self._store.put(CHUNKS, chunk)
        blob = Blob(id=sha256, size=len(data), used=self._clock.now(), kept=keep)
        if not await self._store.insert(BLOBS, blob):
            await self.touch(sha256, keep=keep)
        return sha256

    async def touch(self, sha256: str, *, keep: bool = False) -> Blob | None:
        """Marks a blob as just used. Returns None if it is not stored."""
        now = self._clock.now()
        return await self._store.modify(
            BLOBS, sha256, lambda blob: blob and {**blob, "used": now, "kept": blob["kept"] or keep}
        )

    async def keep(self, hashes: Iterable[str]) -> None:
        """Exempts blobs from pruning. Raises `NotFound` if one has gone already."""
        for sha256 in hashes:
            if not await self.touch(sha256, keep=True):
                raise _gone(sha256)

    async def find(self, sha256: str) -> Blob | None:
        return await self._store.get(BLOBS, sha256)

    def prunable(self, unused_since: float | None = None) -> AsyncIterator[Blob]:
        """Yields the blobs that no version, change or case refers to."""
        return self._store.scan(BLOBS, {"kept": False, "used": Range(lt=unused_since)})

    async def prunable_bytes(self) -> float:
        return sum(group.sums[0] for group in await self._store.tally(BLOBS, {"kept": False}, sums=["size"]))

    async def drop(self, sha256: str, before: float) -> None:
        """Deletes a blob, unless it is kept or was used since `before`."""
        if await self._store.delete(BLOBS, {"id": sha256, "kept": False, "used": Range(lt=before)}):
            # Newer chunks belong to a `put` of the same content that has just begun.
            await self._store.delete(CHUNKS, {"blob": sha256, "at": Range(lt=before)})

    async def drop_orphan_chunks(self, before: float) -> None:
        """Deletes the chunks that a crash left without their blob."""
        # One first digit at a time, to bound the memory.
        for digit in "0123456789abcdef":
            span = Range(gte=digit, lt=digit + "g")
            chunked = await self._store.tally(CHUNKS, {"blob": span}, by=["blob"])
            whole = await self._store.outline(BLOBS, {"id": span}, limit=2**31 - 1) if chunked else []
            for sha256 in {group.key[0] for group in chunked} - {row["id"] for row in whole}:
                await self._store.delete(CHUNKS, {"blob": sha256, "at": Range(lt=before)})

    async def read(self, sha256: str) -> bytes:
        """Returns the content. Raises `NotFound`."""
        return b"".join([part async for part in self.stream(sha256)])

    async def stream(self, sha256: str) -> AsyncIterator[bytes]:
        """Yields the content in parts. Raises `NotFound`."""
        blob = await self._store.get(BLOBS, sha256)
        if blob is None:
            raise _gone(sha256)
        for offset in range(0, blob["size"], CHUNK_BYTES):
            chunk = await self._store.get(CHUNKS, f"{sha256}:{offset}")
            if chunk is None:
                raise _gone(sha256)
            yield base64.b64decode(chunk["base64"])


def _gone(sha256: str) -> NotFound:
    return NotFound(f"The file {sha256[:12]} is not stored here, or has been pruned with its run.")
