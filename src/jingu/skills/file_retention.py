"""Prunes the files of runs along with the runs. The files of versions, changes and cases are never touched."""

from __future__ import annotations

from jingu.platform.base import Platform
from jingu.platform.clock import HOUR
from jingu.platform.store import In, Range
from jingu.platform.store.blobs import BLOBS, Blob
from jingu.skills.run_files import FILE_USES

_GRACE_S = HOUR
"""A file this new may belong to a request under way. It counts as freed, and goes at a later pruning."""


def _on_disk(size: float) -> int:
    """Content is stored in base64."""
    return int(size) * 4 // 3


class FileRetention:
    def __init__(self, platform: Platform) -> None:
        self._store, self._blobs, self._clock = platform.store, platform.blobs, platform.clock

    async def expire(self, before: float) -> None:
        """Drops the files that have not been used since `before`."""
        await self._store.delete(FILE_USES, {"at": Range(lt=before)})
        async for blob in self._store.scan(BLOBS, {"kept": False, "used": Range(lt=before)}):
            await self._blobs.drop(blob["id"], before)
        await self._blobs.drop_orphan_chunks(self._clock.now() - _GRACE_S)

    async def disk_bytes(self) -> int:
        """Returns the space that the files which may be pruned take."""
        groups = await self._store.tally(BLOBS, {"kept": False}, sums=["size"])
        return _on_disk(sum(group.sums[0] for group in groups))

    async def drop_unused(self, wanted: float) -> int:
        """Drops files that belong to no run, such as uploads, until `wanted` bytes are free. Returns how many are."""
        freed = 0
        if wanted > 0:
            async for blob in self._store.scan(BLOBS, {"kept": False}):
                freed += await self._drop_if_unused(blob) if freed < wanted else 0
        return freed

    async def having_files(self, run_ids: list[str]) -> set[str]:
        """Returns those of the runs that have files."""
        groups = await self._store.tally(FILE_USES, {"run_id": In(run_ids)}, by=["run_id"])
        return {group.key[0] for group in groups}

    async def release(self, run_id: str) -> int:
        """Drops the files that only this run has. Returns the bytes freed."""
        groups = await self._store.tally(FILE_USES, {"run_id": run_id}, by=["sha256"])
        await self._store.delete(FILE_USES, {"run_id": run_id})
        blobs = [await self._store.get(BLOBS, group.key[0]) for group in groups]
        return sum([await self._drop_if_unused(blob) for blob in blobs if blob and not blob["kept"]])

    async def _drop_if_unused(self, blob: Blob) -> int:
        if await self._store.outline(FILE_USES, {"sha256": blob["id"], "run_id": Range(gt="")}, limit=1):
            return 0
        await self._blobs.drop(blob["id"], self._clock.now() - _GRACE_S)
        return _on_disk(blob["size"])
