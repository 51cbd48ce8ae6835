"""Things that the next digest must say, each once."""

from __future__ import annotations

from typing import Literal, TypedDict

from jingu.platform.clock import Clock
from jingu.platform.store import Collection, Store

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
        """A notice for the caller to store. Only the first with a given `key` is kept."""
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
