"""Forgets a memory: deletes it, and takes its value out of everything that reaches a prompt."""

from __future__ import annotations

from collections.abc import Awaitable, Callable, Sequence
from typing import NamedTuple

from jingu.memory.erasure import Erasure, names_in
from jingu.memory.facts import LEASE, Facts
from jingu.memory.history import MessageHistory
from jingu.memory.notes import Notes
from jingu.memory.records import EarlierText, Fact
from jingu.memory.sentences import same
from jingu.platform.base import Platform
from jingu.platform.errors import NotFound
from jingu.platform.language import tr
from jingu.platform.values import clip


class Forgotten(NamedTuple):
    values: list[str]
    """What was taken out of conversations and hidden in notes."""
    still_in: list[Fact]
    """Other memories that hold one of them. The owner did not ask to lose those."""


class Forgetting:
    def __init__(self, platform: Platform, facts: Facts, history: MessageHistory, notes: Notes) -> None:
        self._platform, self._facts, self._history, self._notes = platform, facts, history, notes
        self.listeners: list[Callable[[Erasure], Awaitable[None]]] = []
        """Each edits its own copies."""

    async def forget(self, id_: str, values: Sequence[str] = (), *, actor: str) -> Forgotten:
        """Forgets a memory with its history, a message or an episode. `values` add to a memory's own."""
        id_ = id_.strip().lower()
        # What was asked for goes last, so that asking again finishes an interrupted erasure.
        async with self._platform.leases.hold(LEASE):
            facts = await self._facts.visible(private=True)
            if fact := await self._facts.indexed.get(id_):
                gone = [other for other in facts if other["id"] == id_ or same(other["text"], fact["text"])]
                erasure = await self.erasure_of([fact], values)
                forgotten = await self.erase(erasure, gone)
            elif (message := await self._history.messages.get(id_)) and (text := message["text"]):
                gone = [other for other in facts if id_ in other["messages"]]
                forgotten = await self.erase(await self.erasure_of(gone, values, [text]), gone)
                await self._history.blank([id_])
            elif await self._history.episodes.get(id_):
                await self._history.episodes.delete([id_])
                forgotten = Forgotten([], [])
            else:
                raise NotFound(tr("There is no memory {id!r}.", id=clip(id_, 40)))
        await self._platform.audit.record(actor, "forget", f"memory:{id_}")
        return forgotten

    async def erase(self, erasure: Erasure, gone: Sequence[Fact] = ()) -> Forgotten:
        """Applies an erasure everywhere, and then deletes the memories in `gone`."""
        for listener in self.listeners:
            await listener(erasure)
        await self._history.erase(erasure)
        await self._notes.hide(erasure)
        await self._history.outdate([id_ for fact in gone for id_ in fact["messages"]])
        await self._facts.indexed.delete([fact["id"] for fact in gone])
        left = await self._facts.visible(private=True)
        return Forgotten(erasure.values, [fact for fact in left if erasure.found_in(fact["text"])])

    async def erasure_of(
        self, facts: Sequence[Fact], values: Sequence[str] = (), sentences: Sequence[str] = ()
    ) -> Erasure:
        """Returns what discloses these memories and their history.

        Where nobody has said what the value is, that is the sentence itself, and those of its names and
        numbers that no other memory has.
        """
        texts: list[Fact | EarlierText] = [*facts, *(old for f in facts for old in f.get("history", []))]
        unlabelled = [text["text"] for text in texts if not text.get("value")]
        if values:
            given = Erasure("", values)
            unlabelled = [text for text in unlabelled if not given.found_in(text)]
        ids = {fact["id"] for fact in facts}
        others = [fact for fact in await self._facts.visible(private=True) if fact["id"] not in ids]
        shared = {name for other in others for name in names_in(other["text"])}
        guessed = [name for text in unlabelled for name in names_in(text) if name not in shared]
        known = [text.get("value", "") for text in texts]
        about = " ".join([*(text["text"] for text in texts), *sentences])
        return Erasure(about, [*values, *known, *guessed], [*unlabelled, *sentences])
