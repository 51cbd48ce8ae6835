"""Records, recalls, searches and forgets what the agent knows."""

from __future__ import annotations

import asyncio
from collections.abc import Awaitable, Callable, Sequence
from typing import Any, TypeVar

from jingu.memory import findings
from jingu.memory.extraction import EXTRACT, Extractor
from jingu.memory.facts import LEASE, Facts, read_kind
from jingu.memory.findings import Finding
from jingu.memory.history import MessageHistory
from jingu.memory.notes import OWNER, Notes
from jingu.memory.records import Episode, Fact, Message, Note, episode_id, message_id, visible_scopes
from jingu.memory.sentences import clean, may_hold_fact, same
from jingu.platform.background.tasks import report
from jingu.platform.base import Platform
from jingu.platform.clock import DAY
from jingu.platform.context import CallContext
from jingu.platform.errors import NotFound
from jingu.platform.models import Models
from jingu.platform.search import Search
from jingu.platform.search.words import words
from jingu.platform.values import clip

RECALLED = 5
CHAT = "chat"
"""The source of a note that the agent wrote without having read anything from outside."""
_MAX_MESSAGE = 4000
_RECALL_S = 30.0
"""For a store that hangs. Vectors and loading have shorter limits of their own."""
_LOADING_S = 2.0

T = TypeVar("T")
_Scored = list[tuple[T, float]]


class Memory:
    def __init__(self, platform: Platform, models: Models, search: Search) -> None:
        self._platform, self._models, self._clock = platform, models, platform.clock
        self.facts, self.history = Facts(platform, search), MessageHistory(platform, search)
        self.notes = Notes(platform, search)
        self.extractor = Extractor(platform, models, self.facts, self.history)
        self.on_forget: list[Callable[[str], Awaitable[None]]] = []
        """Each is called with the text of what is forgotten, to drop its own copies."""

    async def recall(
        self, context: CallContext, text: str, *, conversation: str, project: str = "", shared: bool = False
    ) -> list[str]:
        """Returns the five most relevant memories as lines for the prompt, or none if `shared`. Never raises."""
        if shared:
            return []
        try:
            async with asyncio.timeout(_RECALL_S):
                found = await self._relevant(
                    context, clean(text, self._platform.mask, 2000), conversation, project
                )
        except Exception as error:  # noqa: BLE001 - a reply must not depend on memory
            report("recalling", error)
            return []
        return [self.line(finding) for finding in found]

    async def record_message(
        self, context: CallContext, key: str, text: str, *, conversation: str, shared: bool
    ) -> None:
        """Stores the owner's message once per `key`, and queues memory extraction. Never raises."""
        if shared:
            return
        try:
            if not words(text := clean(text, self._platform.mask, _MAX_MESSAGE)):
                return
            tells = may_hold_fact(text)
            message: Message = {
                "id": message_id(key),
                "text": text,
                "conversation": conversation,
                "source": context.caller,
                "trace_id": context.trace_id,
                "at": self._clock.now(),
                "private": context.private,
                "tells": tells,
                "pending": tells and self._models.available(private=context.private),
                "edition": "",
            }
            if await self.history.messages.insert(message) and message["pending"]:
                # After a crash between the two, `prune` finds the message and asks again.
                await self._platform.jobs.enqueue(EXTRACT, message["id"])
        except Exception as error:  # noqa: BLE001 - a reply must not depend on memory
            report("keeping a message", error)

    async def record_thought(self, context: CallContext, text: str) -> list[Fact]:
        """Offers the agent's own conclusion to long-term memory, and returns what was kept or merged.

        It never becomes an instruction, or replaces what the owner told. Raises `ModelError`.
        """
        if not words(text := clean(text, self._platform.mask, _MAX_MESSAGE)):
            return []
        return await self.extractor.record_thought(context, text)

    async def record_episode(
        self, context: CallContext, key: str, *, asked: str, outcome: str, tools: Sequence[str], lesson: str
    ) -> None:
        """Stores a task's outcome. The same `key` replaces the earlier record. Never raises."""
        mask = self._platform.mask
        episode: Episode = {
            "id": episode_id(key),
            "asked": clean(asked, mask, 500),
            "outcome": clean(outcome, mask, 500),
            "tools": list(dict.fromkeys(tools))[:30],
            "lesson": clean(lesson, mask, 500),
            "trace_id": context.trace_id,
            "at": self._clock.now(),
            "private": context.private,
            "edition": "",
        }
        try:
            await self.history.episodes.modify(episode["id"], lambda _: episode)
        except Exception as error:  # noqa: BLE001 - a reply must not depend on memory
            report("keeping an episode", error)

    async def drop(self, keys: Sequence[str]) -> None:
        """Erases the messages and episodes that were kept under these keys. Long-term memories stay."""
        await self.history.blank([message_id(key) for key in keys])
        await self.history.episodes.delete([episode_id(key) for key in keys])

    async def remember(self, context: CallContext, text: str, *, kind: str = "") -> Fact:
        return await self.facts.add(context, text, kind=kind)

    async def correct(
        self, id_: str, *, text: str | None = None, kind: str | None = None, actor: str
    ) -> Fact:
        """Changes a memory. The messages that told the old text are no longer recalled."""
        async with self._platform.leases.hold(LEASE):
            old = await self.facts.get(id_)
            new: Fact = {**old, "kind": old["kind"] if kind is None else read_kind(kind)}
            if text is not None and (text := self.facts.validate(text)) != old["text"]:
                new |= {"text": text, "source": actor, "trace_id": "", "at": self._clock.now(), "told": True}
            if outdated := not same(new["text"], old["text"]):
                await self.history.blank(old["messages"])
            new = await self.facts.indexed.modify(old["id"], lambda _: new) or new
        for forget in self.on_forget if outdated else ():
            await forget(old["text"])
        return new

    async def forget(self, id_: str, *, actor: str) -> None:
        """Erases a memory, a message or an episode, and the others of those that say the same."""
        id_ = id_.strip().lower()
        context = CallContext(actor, "memory", private=True)  # It must find every copy.
        async with self._platform.leases.hold(LEASE):
            if fact := await self.facts.indexed.get(id_):
                text = fact["text"]
                near = await self.facts.related(context, text)
                facts = [fact, *(other for other in near if other["id"] != id_ and same(other["text"], text))]
            elif (message := await self.history.messages.get(id_)) and (text := message["text"]):
                near = await self.facts.related(context, text, 50)
                facts = [fact for fact in near if id_ in fact["messages"]]
            elif await self.history.episodes.get(id_):
                await self.history.episodes.delete([id_])
                return await self._platform.audit.record(actor, "forget", f"memory:{id_}")
            else:
                raise NotFound(f"There is no memory {clip(id_, 40)!r}.")
            # What was asked for goes last, so that asking again finishes an interrupted erasure.
            for said in dict.fromkeys([*(fact["text"] for fact in facts), text]):
                for forget in self.on_forget:
                    await forget(said)
                await self.history.erase(context, said)
            await self.history.blank([told for fact in facts for told in fact["messages"]])
            await self.facts.indexed.delete([fact["id"] for fact in facts])
            await self.history.blank([id_])
        return await self._platform.audit.record(actor, "forget", f"memory:{id_}")

    async def find(self, context: CallContext, text: str, *, limit: int = 10) -> list[Finding]:
        """Searches memories, messages, episodes and notes. Private ones are found only in a private context."""
        await self.notes.sync()
        facts, messages, episodes, notes = await self._search_all(context, text, limit, 0.7, None)
        told = {id_ for fact, _ in facts for id_ in fact["messages"]}
        found = [
            *(findings.of_fact(*pair) for pair in facts),
            *(findings.of_message(m, score, text) for m, score in messages if m["id"] not in told),
            *(findings.of_episode(*pair) for pair in episodes),
            *(findings.of_note(note, score, text) for note, score in notes),
        ]
        return sorted(found, key=lambda finding: -finding["score"])[:limit]

    def line(self, finding: Finding) -> str:
        return findings.line(finding, self._platform.zone)

    async def prune(self, before: float) -> None:
        """Applies memory's own limits, which go by the clock and not by the audit log's."""
        await self.history.prune()
        async for message in self.history.pending():
            if not await self._platform.jobs.pending(EXTRACT, message["id"]):
                await self._platform.jobs.enqueue(EXTRACT, message["id"])
        await self.notes.sync()

    async def _search_all(
        self, context: CallContext, text: str, limit: int, least: float, wait_s: float | None
    ) -> tuple[_Scored[Fact], _Scored[Message], _Scored[Episode], _Scored[Note]]:
        how: dict[str, Any] = {"scopes": visible_scopes(context.private), "least": least, "wait_s": wait_s}
        return await asyncio.gather(
            self.facts.indexed.search(context, text, limit=limit, **how),
            self.history.messages.search(context, text, limit=2 * limit, **how),
            self.history.episodes.search(context, text, limit=limit, **how),
            self.notes.indexed.search(context, text, limit=limit, **how),
        )

    async def _relevant(
        self, context: CallContext, text: str, conversation: str, project: str
    ) -> list[Finding]:
        self.notes.sync_soon()
        facts, messages, episodes, notes = await self._search_all(context, text, RECALLED, 1.0, _LOADING_S)
        always_relevant = await self.facts.always_relevant(context.private)
        told = {id_ for fact in (*always_relevant, *(fact for fact, _ in facts)) for id_ in fact["messages"]}
        # The conversation's own recent messages are in the prompt already.
        recent = self._clock.now() - DAY
        found = [findings.of_fact(*pair) for pair in facts]
        for message, score in messages:
            in_prompt = message["conversation"] == conversation and message["at"] > recent
            if message["id"] not in told and not in_prompt and message["text"] != text:
                found.append(findings.of_message(message, score, text))
        found += [findings.of_episode(episode, score) for episode, score in episodes if episode["lesson"]]
        for note, score in notes:
            # A note made from a web page may hold orders, so it is found only by a search.
            if note["source"] in (OWNER, CHAT) and note["project"].casefold() in ("", project.casefold()):
                found.append(findings.of_note(note, score, text))
        ranked = sorted((f for f in found if f["score"] >= 0.7), key=lambda f: (-f["score"], -f["at"]))
        # Instructions hold whatever the message is about, so two of them always have a place.
        rules = [findings.of_fact(fact, 0) for fact in always_relevant if fact["kind"] == "instruction"][:2]
        rest = [findings.of_fact(fact, 0) for fact in always_relevant]
        distinct: dict[str, Finding] = {}
        for finding in (*ranked[:3], *rules, *ranked[3:], *rest):
            distinct.setdefault(finding["text"].casefold(), finding)
        return list(distinct.values())[:RECALLED]
