"""Stores which tasks followed each playbook, and how they went."""

from __future__ import annotations

from jingu.improver.playbooks.records import Use
from jingu.platform.base import Platform
from jingu.platform.store import Collection, Range
from jingu.skills.records import Skill
from jingu.skills.store.ledger import REVIEW

USES = Collection[Use]("playbook_uses", ("skill", "order", "at"), (("skill", "order"), ("at",)))
_RECENT = 100


class PlaybookUses:
    def __init__(self, platform: Platform) -> None:
        self._store, self._jobs = platform.store, platform.jobs

    async def note(self, skill: Skill, use: Use) -> None:
        """Stores how a task went, and has the playbook reviewed. A later verdict replaces an earlier one."""

        def merge(old: Use | None) -> Use | None:
            same = old and (old["grade"], old["source"]) == (use["grade"], use["source"])
            return None if same else {**use, "shown": bool(old and old.get("shown"))}

        await self._store.modify(USES, use["id"], merge)
        await self._jobs.enqueue(REVIEW, skill["name"])

    async def recent(self, skill: Skill, limit: int = _RECENT) -> list[Use]:
        return await self._store.find(
            USES, {"skill": skill["name"]}, order="order", descending=True, limit=limit
        )

    async def last_used(self, skill: Skill) -> float:
        latest = await self.recent(skill, 1)
        return latest[0]["at"] if latest else 0.0

    async def mark_checked(self, use: Use, winner: str) -> None:
        values = {"checked": True, "winner": winner}
        await self._store.update(USES, use["id"], values, only_if={"source": use["source"]})

    async def mark_shown(self, use: Use) -> None:
        await self._store.update(USES, use["id"], {"shown": True})

    async def prune(self, before: float) -> None:
        await self._store.delete(USES, {"at": Range(lt=before)})
