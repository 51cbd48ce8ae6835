"""Stores and reads the files in the inputs and outputs of runs and cases."""

from __future__ import annotations

from collections.abc import Iterator
from typing import Any, cast
from urllib.parse import quote

from jingu.platform.base import Platform
from jingu.sandbox.compare import is_file as is_file
from jingu.skills.records import RunFile


def files_in(value: Any) -> Iterator[RunFile]:
    """Yields the stored files anywhere in a JSON value."""
    if is_file(value):
        yield cast(RunFile, value)
    elif isinstance(value, dict | list):
        for item in value.values() if isinstance(value, dict) else value:
            yield from files_in(item)


class RunFiles:
    def __init__(self, platform: Platform) -> None:
        self._blobs = platform.blobs

    async def put(self, name: str, data: bytes) -> RunFile:
        """Stores a file of a run."""
        sha256 = await self._blobs.put(data)
        return RunFile(name=name, size=len(data), sha256=sha256, url=f"/v1/files/{sha256}/{quote(name)}")

    async def read(self, file: RunFile) -> bytes:
        """Returns the file's content. Raises `NotFound` if it has been pruned."""
        return await self._blobs.read(file["sha256"])
