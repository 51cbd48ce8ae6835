"""The references, scripts and assets that come with a skill. They are kept and read, never run."""

from __future__ import annotations

import base64
import hashlib

from typing_extensions import TypedDict

from jingu.platform.base import Platform
from jingu.platform.errors import Conflict, Invalid, NotFound, TooLarge, Unavailable
from jingu.platform.store import Collection, Range
from jingu.platform.text import decode
from jingu.platform.values import clip, fingerprint
from jingu.skills.ledger import Ledger
from jingu.skills.transfer.paths import MAX_FILES, MAX_SKILL_BYTES, unfit

_CHUNK = 1 << 20
"""A file may be larger than one stored record."""
_UTF16 = (b"\xff\xfe", b"\xfe\xff")


class SkillFile(TypedDict):
    id: str
    skill: str
    path: str
    size: int
    sha256: str
    executable: bool


class _Chunk(TypedDict):
    id: str
    file: str
    sha256: str
    base64: str


FILES = Collection[SkillFile]("skill_files", ("skill", "path", "size"), (("skill", "path"),))
CHUNKS = Collection[_Chunk]("skill_file_chunks", ("file", "sha256"), (("file",),))


class SkillFiles:
    """Holds no state, so build one wherever it is needed. Files belong to the skill, not to a version."""

    def __init__(self, platform: Platform) -> None:
        self._platform, self._store, self._ledger = platform, platform.store, Ledger(platform)

    async def list(self, skill: str) -> list[SkillFile]:
        """By path."""
        name = (await self._ledger.get(skill))["name"]
        return await self._store.find(FILES, {"skill": name}, order="path", limit=MAX_FILES)

    async def read(self, skill: str, path: str) -> bytes:
        for _ in range(3):
            file = await self._get(skill, path)
            chunks = [
                await self._store.get(CHUNKS, _chunk_id(file, at)) for at in range(0, file["size"], _CHUNK)
            ]
            # A chunk is missing if the file was replaced meanwhile.
            if all(chunks):
                return b"".join(base64.b64decode(chunk["base64"]) for chunk in chunks if chunk)
        raise Unavailable(f"{path} is being replaced. Try again.")

    async def read_text(self, skill: str, path: str) -> str:
        """Raises `Invalid` for a binary file."""
        data = await self.read(skill, path)
        if (text := as_text(data)) is None:
            raise Invalid(f"{path} is not text; it is a binary file of {len(data):,} bytes.")
        return text

    async def put(self, skill: str, path: str, data: bytes, *, executable: bool, actor: str) -> SkillFile:
        name = (await self._ledger.get(skill))["name"]
        self._check(path, data)
        file = SkillFile(
            id=fingerprint(name, path),
            skill=name,
            path=path,
            size=len(data),
            sha256=hashlib.sha256(data).hexdigest(),
            executable=executable,
        )
        async with self._platform.leases.hold(f"files:{name}"):
            if await self._store.get(FILES, file["id"]) == file:
                return file
            await self._check_room(file)
            # The content goes first, so a crash leaves the old file whole.
            for at in range(0, len(data), _CHUNK):
                text = base64.b64encode(data[at : at + _CHUNK]).decode()
                chunk = _Chunk(id=_chunk_id(file, at), file=file["id"], sha256=file["sha256"], base64=text)
                await self._store.insert(CHUNKS, chunk)
            await self._store.put(FILES, file)
            for others in (Range(lt=file["sha256"]), Range(gt=file["sha256"])):
                await self._store.delete(CHUNKS, {"file": file["id"], "sha256": others})
        await self._platform.audit.record(actor, "put file", name, path=path, size=len(data))
        return file

    async def delete(self, skill: str, path: str, *, actor: str) -> None:
        file = await self._get(skill, path)
        async with self._platform.leases.hold(f"files:{file['skill']}"):
            await self._store.delete(FILES, {"id": file["id"]})
            await self._store.delete(CHUNKS, {"file": file["id"]})
        await self._platform.audit.record(actor, "delete file", file["skill"], path=file["path"])

    async def _get(self, skill: str, path: str) -> SkillFile:
        # Playbooks also link to their files as `./forms.md` and `references\forms.md`.
        path = path.replace("\\", "/").removeprefix("./")
        if file := await self._store.get(FILES, fingerprint(skill.lower(), path)):
            return file
        there = clip(", ".join(file["path"] for file in await self.list(skill)), 500)
        raise NotFound(f"{skill} has no file {clip(path, 200)!r}. It has: {there or 'none'}.")

    def _check(self, path: str, data: bytes) -> None:
        if reason := unfit(path):
            raise Invalid(f"A skill cannot have the file {clip(path, 200)!r}: {reason}.")
        if len(data) > (limit := self._platform.limits.attachment_bytes):
            raise TooLarge(f"The file is over {limit:,} bytes (JINGU_MAX_ATTACHMENT_BYTES).")
        if (text := as_text(data)) and self._platform.mask(text) != text:
            raise Invalid("The file holds one of this installation's secrets. Take it out first.")

    async def _check_room(self, file: SkillFile) -> None:
        rows = await self._store.outline(FILES, {"skill": file["skill"]}, limit=MAX_FILES)
        others = [row for row in rows if row["id"] != file["id"]]
        if len(others) >= MAX_FILES or file["size"] + sum(row["size"] for row in others) > MAX_SKILL_BYTES:
            raise TooLarge(f"A skill may have {MAX_FILES:,} files, of {MAX_SKILL_BYTES >> 20} MiB in all.")
        for row in others:
            if row["path"].startswith(f"{file['path']}/") or file["path"].startswith(f"{row['path']}/"):
                raise Conflict(f"{file['path']} and {row['path']} cannot both be files.")


def as_text(data: bytes) -> str | None:
    """None for a binary file."""
    if not data.startswith(_UTF16) and (b"\0" in data[:8192] or data.startswith(b"%PDF-")):
        return None
    return decode(data)


def _chunk_id(file: SkillFile, offset: int) -> str:
    return f"{file['id']}:{file['sha256']}:{offset}"
