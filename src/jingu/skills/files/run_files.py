"""Stores and prunes the files in the inputs and outputs of runs and cases, and checks who may read each."""

from __future__ import annotations

import asyncio
import codecs
import marshal
from collections.abc import Callable, Iterable, Iterator
from typing import Any, TypedDict, cast
from urllib.parse import quote

from jingu.platform.base import Platform
from jingu.platform.clock import HOUR
from jingu.platform.errors import NotFound
from jingu.platform.security.masking import Mask
from jingu.platform.store import Collection, In, Range
from jingu.platform.store.blobs import Blob
from jingu.platform.values import replace_in, show
from jingu.sandbox.compare import is_file as is_file
from jingu.skills.files.file_digest import unpack
from jingu.skills.records import Run, RunFile

URL_PREFIX = "/v1/files/"
_GRACE_S = HOUR
"""A file this new may belong to a request under way. It counts as freed, and goes at a later pruning."""
_PIECE_BYTES, _OVERLAP_BYTES = 1 << 20, 384 << 10
"""The overlap holds the longest secret in its longest form."""
_WITHHELD = b"This file was withheld, because it holds one of the installation's secrets.\n"


class FileUse(TypedDict):
    """Ties a file to a run or an upload."""

    id: str
    at: float
    run_id: str
    """'' for an upload."""
    sha256: str
    reader: str
    """The key that may read the file because of this, or ''."""


FILE_USES = Collection[FileUse](
    "file_uses", ("at", "run_id", "sha256", "reader"), (("at",), ("run_id",), ("sha256", "reader"))
)


def files_in(value: Any) -> Iterator[RunFile]:
    """Yields the stored files anywhere in a JSON value."""
    if may_hold_files(value):
        yield from _walk(value)


def brief(value: Any, limit: int = 200) -> str:
    """Returns the value as one line, with each file as its name and size."""
    return show(replace_files(value, lambda file: f"{file['name']} ({file['size']:,} bytes)"), limit)


def replace_files(value: Any, replace: Callable[[RunFile], Any]) -> Any:
    return replace_in(value, is_file, replace)


def may_hold_files(value: Any) -> bool:
    """Rules out most values by searching their serialised form, which is much faster than walking them."""
    # Unlike pickle and later versions, version 2 keeps no table of every object that it has seen.
    try:
        return isinstance(value, dict | list) and b"sha256" in marshal.dumps(value, 2)
    except ValueError:  # a subclass of dict, say
        return True


def _walk(value: Any) -> Iterator[RunFile]:
    if is_file(value):
        yield cast(RunFile, value)
    elif isinstance(value, dict | list):
        for item in value.values() if isinstance(value, dict) else value:
            if isinstance(item, dict | list):
                yield from _walk(item)


def file_id(sha256: str, name: str) -> str:
    return f"{sha256}/{quote(name, safe='', errors='replace')}"


def _key_of(caller: str) -> str:
    """Returns the key behind a run's `caller`, or '' if the caller may read every file."""
    name = caller.removeprefix("mcp:")
    return name if name.startswith("key:") else ""


class RunFiles:
    def __init__(self, platform: Platform) -> None:
        self._platform, self._store, self._blobs = platform, platform.store, platform.blobs

    async def put(self, name: str, data: bytes, *, from_caller: bool = False) -> RunFile:
        """Stores a file of a run, with the secrets in its text masked.

        Masking would damage a binary file. If a skill made one that holds a secret, a notice is stored in its place.
        """
        data, digest, leaks = await asyncio.to_thread(_inspect, data, self._platform.mask)
        if leaks and not from_caller:
            name, data, digest = f"{name}.withheld.txt", _WITHHELD, None
        name, sha256 = self._platform.mask(name), await self._blobs.put(data)
        file = RunFile(name=name, size=len(data), sha256=sha256, url=URL_PREFIX + file_id(sha256, name))
        if digest:
            file["digest"] = digest
        return file

    async def upload(self, data: bytes, caller: str) -> str:
        """Stores content for a later request to refer to. Returns its SHA-256."""
        sha256 = await self._blobs.put(data)
        await self._record("", sha256, _key_of(caller))
        return sha256

    async def read(self, file: RunFile) -> bytes:
        """Returns the file's content. Raises `NotFound` if it has been pruned."""
        return await self._blobs.read(file["sha256"])

    async def find(self, sha256: str, caller: str) -> Blob:
        """Returns a blob that the caller may read. The error is the same for one that is missing or withheld."""
        key = _key_of(caller)
        allowed = not key or await self._store.outline(FILE_USES, {"sha256": sha256, "reader": key}, limit=1)
        if allowed and (blob := await self._blobs.find(sha256)):
            return blob
        whose = " among this key's uploads and runs" if key else ""
        raise NotFound(f"There is no file {sha256[:12]}{whose}. Files are pruned with their runs.")

    async def missing(self, value: Any) -> list[RunFile]:
        """Returns the files in a JSON value that are no longer stored."""
        return [file for file in files_in(value) if not await self._blobs.find(file["sha256"])]

    async def attach(self, run: Run) -> None:
        """Keeps a run's files for as long as the run, and lets its caller read them."""
        key, given = _key_of(run["caller"]), {file["sha256"] for file in files_in(run["input"])}
        for sha256 in given | {file["sha256"] for file in files_in(run.get("output"))}:
            if blob := await self._blobs.find(sha256):
                # An output can also hold data that merely names somebody else's file.
                is_own = sha256 in given or blob["used"] >= run["at"]
                await self._record(run["id"], sha256, key if is_own else "")

    async def hold(self, holder: str, hashes: Iterable[str]) -> None:
        """Keeps files for as long as runs are kept, whatever the disk cap, or until `release(holder)`."""
        for sha256 in hashes:
            await self._record(holder, sha256, "")

    async def expire(self, before: float) -> None:
        """Drops the files that have not been used since `before`."""
        await self._store.delete(FILE_USES, {"at": Range(lt=before)})
        async for blob in self._blobs.prunable(before):
            await self._blobs.drop(blob["id"], before)
        await self._blobs.drop_orphan_chunks(self._platform.clock.now() - _GRACE_S)

    async def disk_bytes(self) -> int:
        """Returns the space that the files which may be pruned take."""
        return _on_disk(await self._blobs.prunable_bytes())

    async def drop_unused(self, wanted: float) -> int:
        """Drops files that belong to no run, such as uploads, until `wanted` bytes are free. Returns how many are."""
        freed = 0
        if wanted > 0:
            async for blob in self._blobs.prunable():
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
        blobs = [await self._blobs.find(group.key[0]) for group in groups]
        return sum([await self._drop_if_unused(blob) for blob in blobs if blob and not blob["kept"]])

    async def _drop_if_unused(self, blob: Blob) -> int:
        if await self._store.outline(FILE_USES, {"sha256": blob["id"], "run_id": Range(gt="")}, limit=1):
            return 0
        await self._blobs.drop(blob["id"], self._platform.clock.now() - _GRACE_S)
        return _on_disk(blob["size"])

    async def _record(self, run_id: str, sha256: str, reader: str) -> None:
        id_, now = f"{run_id or reader}:{sha256}", self._platform.clock.now()
        await self._store.put(FILE_USES, FileUse(id=id_, at=now, run_id=run_id, sha256=sha256, reader=reader))


def _inspect(data: bytes, mask: Mask) -> tuple[bytes, str | None, bool]:
    """Returns the content, masked if it is text; its digest; and whether a secret is left in it."""
    parts, digest = unpack(data)
    leaks = _holds_secret(data, mask)
    if leaks and not parts:
        encoding, errors = _encoding_of(data)
        if "\0" not in (text := data.decode(encoding, errors)):
            return mask(text).encode(encoding, errors), None, False
    return data, digest, leaks or any(mask(name) != name or _holds_secret(part, mask) for name, part in parts)


def _holds_secret(data: bytes, mask: Mask) -> bool:
    """Looks in overlapping pieces, since binary content takes ten times its size or more as text."""
    codec = _encoding_of(data)
    starts = range(0, len(data), _PIECE_BYTES)
    texts = (data[start : start + _PIECE_BYTES + _OVERLAP_BYTES].decode(*codec) for start in starts)
    return any(mask(text) != text for text in texts)


def _encoding_of(data: bytes) -> tuple[str, str]:
    """Returns a codec and an error handler that read any bytes and write them back unchanged."""
    if len(data) % 2 == 0:
        if data.startswith(codecs.BOM_UTF16_LE):
            return "utf-16-le", "surrogatepass"
        if data.startswith(codecs.BOM_UTF16_BE):
            return "utf-16-be", "surrogatepass"
    return "utf-8", "surrogateescape"


def _on_disk(size: float) -> int:
    """Returns the bytes that content takes in the store, where it is base64."""
    return int(size) * 4 // 3
