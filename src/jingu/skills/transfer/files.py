"""Reads the files of a skill's versions: helper modules, references, scripts and assets."""

from __future__ import annotations

from jingu.platform.base import Platform
from jingu.platform.errors import Invalid, NotFound
from jingu.platform.values import clip
from jingu.skills.records import SkillFile
from jingu.skills.sources.folders import as_text
from jingu.skills.store.ledger import Ledger


class SkillFiles:
    """Holds no state, so build one wherever it is needed. With no `version`, it reads the live one."""

    def __init__(self, platform: Platform) -> None:
        self._blobs, self._ledger = platform.blobs, Ledger(platform)

    async def list(self, skill: str, version: int | None = None) -> list[SkillFile]:
        """Returns the files beside the skill's text, by path."""
        return (await self._ledger.version(await self._ledger.get(skill), version))["folder"]["files"]

    async def get(self, skill: str, path: str, version: int | None = None) -> SkillFile:
        # Playbooks also link to their files as `./forms.md` and `references\forms.md`.
        path = path.replace("\\", "/").removeprefix("./")
        files = {file["path"]: file for file in await self.list(skill, version)}
        if path not in files:
            there = clip(", ".join(files), 500) or "none"
            raise NotFound(f"{skill} has no file {clip(path, 200)!r}. It has: {there}.")
        return files[path]

    async def read(self, skill: str, path: str, version: int | None = None) -> bytes:
        return await self._blobs.read((await self.get(skill, path, version))["sha256"])

    async def read_text(self, skill: str, path: str, version: int | None = None) -> str:
        """Raises `Invalid` for a binary file."""
        data = await self.read(skill, path, version)
        if (text := as_text(data)) is None:
            raise Invalid(f"{path} is not text; it is a binary file of {len(data):,} bytes.")
        return text
