"""Stores long-term memories, and merges duplicates."""

from __future__ import annotations

from collections.abc import Sequence

from jingu.memory.records import KINDS, Fact, Kind, scope, visible_scopes
from jingu.memory.scrub import REMOVED
from jingu.memory.sentences import clean, likely_kind, one_line, same
from jingu.platform.base import Platform
from jingu.platform.clock import short_id
from jingu.platform.context import CallContext
from jingu.platform.errors import Invalid, NotFound
from jingu.platform.search import IndexedCollection, Search, SearchEntry
from jingu.platform.store import Collection, In, Page
from jingu.platform.values import clip

FACTS = Collection[Fact]("memories", ("kind", "edition"), (("kind",), ("edition",)))
MAX_FACT = 500
LEASE = "memory"
"""Held while long-term memory is changed, so that merging, correcting and forgetting do not cross."""
_MOST_MESSAGES = 50


class Facts:
    def __init__(self, platform: Platform, search: Search) -> None:
        self._platform, self._store, self._clock = platform, platform.store, platform.clock
        self.indexed = IndexedCollection(platform, search, FACTS, _entry)
        self._always_relevant: tuple[int, list[Fact]] = (-1, [])

    async def get(self, id_: str) -> Fact:
        if fact := await self.indexed.get(id_.strip().lower()):
            return fact
        raise NotFound(f"There is no memory {clip(id_, 40)!r}.")

    async def page(self, *, kind: str = "", cursor: str | None = None, limit: int = 50) -> Page[Fact]:
        """Lists memories, the most recently told or changed first."""
        where = {"kind": read_kind(kind)} if kind else {}
        return await self._store.page(
            FACTS, where, cursor=cursor, order="edition", descending=True, limit=limit
        )

    async def always_relevant(self, private: bool) -> list[Fact]:
        """Returns the instructions, then the facts about the owner's identity, each newest first."""
        if (version := self.indexed.index.version) != self._always_relevant[0]:
            where = {"kind": In(("instruction", "identity"))}
            found = await self._store.find(FACTS, where, order="edition", descending=True, limit=50)
            self._always_relevant = version, sorted(found, key=lambda fact: fact["kind"] != "instruction")
        return [fact for fact in self._always_relevant[1] if private or not fact["private"]]

    async def add(self, context: CallContext, text: str, *, kind: str = "") -> Fact:
        """Keeps the owner's sentence as it is. Without a `kind`, its wording decides."""
        text = self.validate(text)
        fact = self.new(context, read_kind(kind) if kind else likely_kind(text), text)
        async with self._platform.leases.hold(LEASE):
            return await self.keep(context, fact)

    def validate(self, text: str) -> str:
        if len(text := one_line(text)) > MAX_FACT:
            raise Invalid(f"A memory has at most {MAX_FACT} characters. Keep a longer text as a note.")
        text = clean(text, self._platform.mask, 2 * MAX_FACT)
        if not any(map(str.isalnum, text.replace(REMOVED, ""))):
            dropped = "Phone, ID and card numbers and tokens are never kept, and nothing else was there."
            raise Invalid(dropped if REMOVED in text else "Say what to remember.")
        return text

    def new(self, context: CallContext, kind: Kind, text: str) -> Fact:
        return {
            "id": short_id(),
            "kind": kind,
            "text": text,
            "source": context.caller,
            "trace_id": context.trace_id,
            "at": self._clock.now(),
            "private": context.private,
            "told": True,
            "messages": [],
            "edition": "",
        }

    async def keep(self, context: CallContext, fact: Fact, duplicate: Fact | None = None) -> Fact:
        """Stores the fact, or merges it into its duplicate. The caller holds `LEASE`."""
        if duplicate is None:
            near = [*await self.related(context, fact["text"]), *await self.latest(context.private, 3)]
            duplicate = next((other for other in near if same(other["text"], fact["text"])), None)
        if duplicate is None:
            await self.indexed.insert(fact)
            return await self.get(fact["id"])

        def merge(old: Fact | None) -> Fact | None:
            if old is None:
                return None
            old["messages"] = list(dict.fromkeys([*old["messages"], *fact["messages"]]))[-_MOST_MESSAGES:]
            # An open memory shows nothing of a private conversation, and a thought does not restate the owner.
            if fact["told"] and fact["private"] == old["private"] and fact["at"] >= old["at"]:
                old["at"], old["source"], old["trace_id"] = fact["at"], fact["source"], fact["trace_id"]
                old["told"] = True
            return old

        return await self.indexed.modify(duplicate["id"], merge) or duplicate

    async def related(self, context: CallContext, text: str, limit: int = 8) -> list[Fact]:
        found = await self.indexed.search(
            context, text, limit=limit, scopes=visible_scopes(context.private), least=0.3
        )
        return [fact for fact, _ in found]

    async def latest(self, private: bool, limit: int) -> Sequence[Fact]:
        found = await self._store.find(FACTS, order="edition", descending=True, limit=limit + 50)
        return [fact for fact in found if private or not fact["private"]][:limit]


def read_kind(text: str) -> Kind:
    for kind in KINDS:
        if kind == text.strip().lower():
            return kind
    raise Invalid(f"A memory's kind is one of {', '.join(KINDS)}, not {clip(text, 40)!r}.")


def _entry(fact: Fact) -> SearchEntry:
    return SearchEntry(fact["text"], "", scope(fact["private"]), fact["private"])
