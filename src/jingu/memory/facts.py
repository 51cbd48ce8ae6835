"""Stores long-term memories. Only identical text merges, and a replaced text is kept as history."""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import dataclass

from jingu.memory.profile import Profile, build_profile
from jingu.memory.records import KINDS, EarlierText, Fact, Kind, MemorySettings, scope, visible_scopes
from jingu.memory.scrub import REMOVED
from jingu.memory.sentences import clean, one_line, same
from jingu.platform.base import Platform
from jingu.platform.clock import short_id
from jingu.platform.context import CallContext
from jingu.platform.errors import Invalid, NotFound
from jingu.platform.language import tr
from jingu.platform.search import IndexedCollection, Search, SearchEntry
from jingu.platform.store import Collection, Page
from jingu.platform.values import clip

FACTS = Collection[Fact]("memories", ("kind", "edition"), (("kind",), ("edition",)))
MAX_FACT = 500
LEASE = "memory"
"""Held while long-term memory is changed, so that merging, correcting and forgetting do not cross."""
_MOST_MESSAGES = 50
_WORDS_WEIGHT = 2.0
"""A memory's search words were chosen for it, so they count for more than a likeness of meaning."""


@dataclass(frozen=True)
class Labels:
    """What is said about a memory beside its text. Each is as in `Fact`, or '' if nobody has said."""

    kind: str = ""
    topics: str = ""
    value: str = ""


class Facts:
    def __init__(self, platform: Platform, search: Search) -> None:
        self._platform, self._store, self._clock = platform, platform.store, platform.clock
        self._profile_tokens = platform.env.load(MemorySettings).profile_tokens
        self.indexed = IndexedCollection(platform, search, FACTS, _entry, words_weight=_WORDS_WEIGHT)
        self._every: tuple[int, list[Fact]] = (-1, [])

    async def get(self, id_: str) -> Fact:
        if fact := await self.indexed.get(id_.strip().lower()):
            return fact
        raise NotFound(tr("There is no memory {id!r}.", id=clip(id_, 40)))

    async def page(self, *, kind: str = "", cursor: str | None = None, limit: int = 50) -> Page[Fact]:
        """Lists memories, the most recently told or changed first."""
        where = {"kind": read_kind(kind)} if kind else {}
        return await self._store.page(
            FACTS, where, cursor=cursor, order="edition", descending=True, limit=limit
        )

    async def visible(self, *, private: bool) -> list[Fact]:
        """Returns every memory that a conversation may see. The caller must not change them."""
        await self.indexed.follow()
        if (version := self.indexed.index.version) != self._every[0]:
            self._every = version, [fact async for fact in self._store.scan(FACTS)]
        return [fact for fact in self._every[1] if private or not fact["private"]]

    async def profile(self, *, private: bool) -> Profile:
        return build_profile(await self.visible(private=private), self._profile_tokens)

    async def with_text(self, text: str, *, private: bool) -> Fact | None:
        return next((fact for fact in await self.visible(private=private) if same(fact["text"], text)), None)

    async def related(self, context: CallContext, text: str, limit: int = 8) -> list[Fact]:
        found = await self.indexed.search(
            context, text, limit=limit, scopes=visible_scopes(context.private), least=0.3
        )
        return [fact for fact, _ in found]

    def validate(self, text: str) -> str:
        if len(text := one_line(text)) > MAX_FACT:
            raise Invalid(
                tr("A memory has at most {n} characters. Keep a longer text as a note.", n=MAX_FACT)
            )
        text = clean(text, self._platform.mask, 2 * MAX_FACT)
        if not any(map(str.isalnum, text.replace(REMOVED, ""))):
            dropped = tr("Phone, ID and card numbers and tokens are never kept, and nothing else was there.")
            raise Invalid(dropped if REMOVED in text else tr("Say what to remember."))
        return text

    def new(self, context: CallContext, text: str, labels: Labels) -> Fact:
        fact: Fact = {
            "id": short_id(),
            "kind": "fact",
            "text": self.validate(text),
            "source": context.caller,
            "trace_id": context.trace_id,
            "at": self._clock.now(),
            "private": context.private,
            "told": True,
            "messages": [],
            "edition": "",
        }
        return self.labelled(fact, labels)

    def labelled(self, fact: Fact, labels: Labels) -> Fact:
        """Returns a copy with the labels that are given. A value that is not in the text is ignored."""
        fact = fact.copy()
        if labels.kind:
            fact["kind"], fact["kind_chosen"] = read_kind(labels.kind), True
        if labels.topics:
            fact["topics"] = clean(one_line(labels.topics), self._platform.mask, MAX_FACT)
        if (value := one_line(labels.value)) and value.casefold() in fact["text"].casefold():
            fact["value"] = value
        return fact

    async def keep(self, new: Fact, old: Fact | None = None) -> Fact:
        """Stores a memory, in place of `old` if that is given. The caller holds `LEASE`."""
        twin = await self.with_text(new["text"], private=True)
        if old and twin and twin["id"] != old["id"]:
            kept = await self.put(_superseded(old, _merged(twin, new)))
            await self.indexed.delete([twin["id"]])
            return kept
        if twin and not (old and old["text"] != new["text"]):
            return await self.put(_merged(twin, new))
        return await self.put(_superseded(old, new) if old else new)

    async def put(self, fact: Fact) -> Fact:
        return await self.indexed.modify(fact["id"], lambda _: fact) or fact


def read_kind(text: str) -> Kind:
    for kind in KINDS:
        if kind == text.strip().lower():
            return kind
    raise Invalid(f"A memory's kind is one of {', '.join(KINDS)}, not {clip(text, 40)!r}.")


def _merged(old: Fact, new: Fact) -> Fact:
    """Joins two tellings of one text. Privacy only rises, and a thought does not restate the owner."""
    if not new["told"]:
        return old
    merged: Fact = {**old, **new, "id": old["id"], "text": old["text"], "at": max(old["at"], new["at"])}
    merged["kind"] = new["kind"] if new.get("kind_chosen") else old["kind"]
    merged["private"] = old["private"] or new["private"]
    merged["messages"] = _joined(old["messages"], new["messages"])
    return merged


def _superseded(old: Fact, new: Fact) -> Fact:
    """Returns `new` under the old memory's id, with the old text first in its history."""
    earlier = EarlierText(
        text=old["text"],
        at=old["at"],
        source=old["source"],
        topics=old.get("topics", ""),
        value=old.get("value", ""),
    )
    history = [earlier, *old.get("history", []), *new.get("history", [])]
    return {
        **new,
        "id": old["id"],
        "kind": new["kind"] if new.get("kind_chosen") else old["kind"],
        "kind_chosen": new.get("kind_chosen", False) or old.get("kind_chosen", False),
        "private": old["private"] or new["private"],
        "pinned": old.get("pinned", False) or new.get("pinned", False),
        "history": history,
    }


def _joined(*lists: Sequence[str]) -> list[str]:
    return list(dict.fromkeys(id_ for ids in lists for id_ in ids))[-_MOST_MESSAGES:]


def _entry(fact: Fact) -> SearchEntry:
    head = f"{fact['text']}\n{fact.get('topics', '')}".strip()
    return SearchEntry(head, "", scope(fact["private"]), fact["private"])
