"""Stores the notices that the next digest must show, each once."""

from __future__ import annotations

from typing import Literal, TypedDict

from jingu.platform.clock import Clock
from jingu.platform.store import Collection, Range, Store

Kind = Literal["change", "decision", "news"]


class Notice(TypedDict):
    id: str
    order: str
    at: float
    kind: Kind
    ref: str
    """The change's or decision's id."""
    skill: str
    title: str
    text: str
    digest: str
    """The digest that took it, or ''."""


NOTICES = Collection[Notice]("notices", ("digest", "order", "at"), (("digest", "order"),))


class Notices:
    def __init__(self, store: Store, clock: Clock) -> None:
        self._store, self._clock = store, clock

    def make(
        self, key: str, kind: Kind, *, ref: str = "", skill: str = "", title: str = "", text: str = ""
    ) -> Notice:
        """Returns a notice for the caller to store. Only the first with a given `key` is kept."""
        return {
            "id": key,
            "order": self._clock.new_id(),
            "at": self._clock.now(),
            "kind": kind,
            "ref": ref,
            "skill": skill,
            "title": title,
            "text": text,
            "digest": "",
        }

    async def tell(self, key: str, title: str, text: str = "", *, skill: str = "") -> None:
        """News for the owner, said once for each `key`."""
        await self._store.insert(NOTICES, self.make(key, "news", skill=skill, title=title, text=text))

    async def announce_decision(self, id_: str, skill: str) -> None:
        """Has the next digest show a decision."""
        await self._store.insert(NOTICES, self.make(f"decision:{id_}", "decision", ref=id_, skill=skill))

    async def has_decision(self, id_: str) -> bool:
        """Returns whether digests may show a decision. The others belong to one chat, which may be private."""
        return await self._store.get(NOTICES, f"decision:{id_}") is not None

    async def unsent(self, limit: int, after: str = "") -> list[Notice]:
        """Returns the notices that no digest has taken, oldest first."""
        return await self._store.find(
            NOTICES, {"digest": "", "order": Range(gt=after)}, order="order", limit=limit
        )

    async def mark_sent(self, key: str, digest_id: str) -> None:
        await self._store.update(NOTICES, key, {"digest": digest_id})

    async def reword(self, key: str, text: str) -> None:
        """Changes a notice's text, unless a digest has taken it."""
        await self._store.update(NOTICES, key, {"text": text}, only_if={"digest": ""})

    async def withdraw(self, key: str) -> bool:
        """Deletes a notice, unless a digest has taken it. Returns whether it did."""
        return bool(await self._store.delete(NOTICES, {"id": key, "digest": ""}))

    async def prune(self, before: float) -> None:
        await self._store.delete(NOTICES, {"at": Range(lt=before)})
