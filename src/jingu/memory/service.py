"""Records, recalls, searches and forgets what the agent knows."""

from __future__ import annotations

import asyncio
from collections.abc import Sequence
from typing import Any, TypeVar

from jingu.memory import findings
from jingu.memory.facts import LEASE, Facts, Labels
from jingu.memory.findings import Finding
from jingu.memory.forgetting import Forgetting
from jingu.memory.history import MessageHistory
from jingu.memory.labelling import EXTRACT, Labeller
from jingu.memory.notes import OWNER, Notes, for_model
from jingu.memory.profile import line_tokens
from jingu.memory.records import (
    UNJUDGED,
    Episode,
    Fact,
    MemorySettings,
    Message,
    Note,
    episode_id,
    message_id,
    visible_scopes,
)
from jingu.memory.sentences import clean
from jingu.platform.background.tasks import report
from jingu.platform.base import Platform
from jingu.platform.clock import DAY
from jingu.platform.context import CallContext
from jingu.platform.errors import NotFound
from jingu.platform.models import Models
from jingu.platform.search import Search
from jingu.platform.search.words import words

CHAT = "chat"
"""The source of a note that the agent wrote without having read anything from outside."""
TRUSTED_SOURCES = (OWNER, CHAT)
"""A note from anywhere else may have been made from a web page, and hold its orders."""
_MOST_FACTS, _MOST_OTHERS = 30, 3
_LEAST_SCORE = 0.7
_LEAST_FACT_SCORE = 0.5
"""A fact is short, and costs more to miss than to show."""
_MAX_MESSAGE = 4000
_RECALL_S = 30.0
"""For a store that hangs. Vectors and loading have shorter limits of their own."""
_LOADING_S = 2.0

T = TypeVar("T")
_Scored = list[tuple[T, float]]


class Memory:
    def __init__(self, platform: Platform, models: Models, search: Search) -> None:
        self._platform, self._clock = platform, platform.clock
        self._recall_tokens = platform.env.load(MemorySettings).recall_tokens
        self.facts, self.history = Facts(platform, search), MessageHistory(platform, search)
        self.notes = Notes(platform, search)
        self.labeller = Labeller(platform, models, self.facts, self.history)
        self.forgetting = Forgetting(platform, self.facts, self.history, self.notes)

    async def profile(self, context: CallContext, *, project: str = "", shared: bool = False) -> list[str]:
        """Returns the lines that are in every prompt, in any project, or none if `shared`. Never raises."""
        if shared:
            return []
        try:
            async with asyncio.timeout(_RECALL_S):
                profile = await self.facts.profile(private=context.private)
        except Exception as error:  # noqa: BLE001 - a reply must not depend on memory
            report("reading the profile", error)
            return []
        return [fact["text"] for fact in profile.facts]

    async def recall(
        self, context: CallContext, text: str, *, conversation: str, project: str = "", shared: bool = False
    ) -> list[str]:
        """Returns what suits a message and is not in the profile, as lines for the prompt. Never raises."""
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
        return [findings.prompt_line(finding, self._platform.zone) for finding in found]

    async def record_message(
        self, context: CallContext, key: str, text: str, *, conversation: str, shared: bool
    ) -> None:
        """Stores the owner's message once per `key`, for recall in other conversations. Never raises."""
        if shared:
            return
        try:
            if not words(text := clean(text, self._platform.mask, _MAX_MESSAGE)):
                return
            message: Message = {
                "id": message_id(key),
                "text": text,
                "conversation": conversation,
                "source": context.caller,
                "trace_id": context.trace_id,
                "at": self._clock.now(),
                "private": context.private,
                "pending": False,
                "edition": "",
            }
            await self.history.messages.insert(message)
        except Exception as error:  # noqa: BLE001 - a reply must not depend on memory
            report("keeping a message", error)

    async def record_thought(self, context: CallContext, text: str) -> list[Fact]:
        """Offers the agent's own conclusion to long-term memory, and returns what was kept or merged.

        It never enters the profile, or replaces what the owner told. Raises `ModelError`.
        """
        if not words(text := clean(text, self._platform.mask, _MAX_MESSAGE)):
            return []
        return await self.labeller.record_thought(context, text)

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

    async def remember(
        self, context: CallContext, text: str, labels: Labels, *, replaces: str = "", message: str = ""
    ) -> Fact:
        """Keeps the owner's sentence. `replaces` is a memory's id, and `message` the key of the one that told it."""
        new = self.facts.new(context, text, labels)
        new["messages"] = [message_id(message)] if message else []
        async with self._platform.leases.hold(LEASE):
            return await self._keep(new, await self.facts.get(replaces) if replaces else None)

    async def correct(
        self,
        id_: str,
        *,
        text: str | None = None,
        labels: Labels,
        pinned: bool | None = None,
        private: bool | None = None,
        actor: str,
    ) -> Fact:
        """Applies the owner's changes to a memory. Its old text goes to its history."""
        async with self._platform.leases.hold(LEASE):
            old = await self.facts.get(id_)
            fact = self.facts.labelled(old, labels)
            if text is not None and self.facts.validate(text) != old["text"]:
                context = CallContext(actor, "memory", private=old["private"])
                fact = await self._keep(self.facts.new(context, text, labels), old)
            if pinned is not None:
                fact["pinned"] = pinned
            if private is not None:
                fact["private"] = private
            if private and not old["private"]:
                await self._make_private(fact)
            return await self.facts.put(fact)

    async def restore(self, id_: str, number: int, *, actor: str) -> Fact:
        """Brings back a text from a memory's history, where 1 is the latest. The present one goes there."""
        history = (await self.facts.get(id_)).get("history", [])
        if not 1 <= number <= len(history):
            raise NotFound(f"That memory has no earlier text {number}. It has {len(history)}.")
        old = history[number - 1]
        labels = Labels(topics=old["topics"], value=old["value"])
        return await self.correct(id_, text=old["text"], labels=labels, actor=actor)

    async def _keep(self, new: Fact, old: Fact | None) -> Fact:
        twin = await self.facts.with_text(new["text"], private=True)
        kept = await self.facts.keep(new, old)
        if old:
            await self.history.outdate([id_ for id_ in old["messages"] if id_ not in kept["messages"]])
        if kept["private"]:
            if twin and not twin["private"]:
                await self._make_private(kept)
            else:
                await self.history.make_private(kept["messages"])
        if "topics" not in kept:
            await self.labeller.schedule()
        return kept

    async def _make_private(self, fact: Fact) -> None:
        """Keeps what told a memory, and what repeats it, from being recalled in open conversations."""
        await self.history.make_private(fact["messages"])
        await self.history.make_private_if_holding(await self.forgetting.erasure_of([fact]))

    async def find(self, context: CallContext, text: str, *, limit: int = 10) -> list[Finding]:
        """Searches memories, messages, episodes and notes. Private ones are found only in a private context."""
        await self.notes.sync()
        facts, messages, episodes, notes = await self._search_all(context, text, limit, 0.7, None)
        told = {id_ for fact, _ in facts for id_ in fact["messages"]}
        episodes = [
            (e, score) for e, score in episodes if e["lesson"] or not e["outcome"].startswith(UNJUDGED)
        ]
        found = [
            *(findings.of_fact(*pair) for pair in facts),
            *(findings.of_message(m, score, text) for m, score in messages if m["id"] not in told),
            *(findings.of_episode(*pair) for pair in episodes),
            *(findings.of_note(for_model(note), score, text) for note, score in notes),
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
        await self.labeller.schedule()
        await self.notes.sync()

    async def _search_all(
        self, context: CallContext, text: str, limit: int, least: float, wait_s: float | None
    ) -> tuple[_Scored[Fact], _Scored[Message], _Scored[Episode], _Scored[Note]]:
        how: dict[str, Any] = {"scopes": visible_scopes(context.private), "least": least, "wait_s": wait_s}
        return await asyncio.gather(
            self.facts.indexed.search(context, text, limit=limit, **how),
            self.history.messages.search(context, text, limit=limit, **how),
            self.history.episodes.search(context, text, limit=limit, **how),
            self.notes.indexed.search(context, text, limit=limit, **how),
        )

    async def _relevant(
        self, context: CallContext, text: str, conversation: str, project: str
    ) -> list[Finding]:
        self.notes.sync_soon()
        profile = await self.facts.profile(private=context.private)
        limit = _MOST_FACTS + len(profile.facts)
        facts, messages, episodes, notes = await self._search_all(
            context, text, limit, _LEAST_FACT_SCORE, _LOADING_S
        )
        told = {id_ for fact in (*profile.facts, *(fact for fact, _ in facts)) for id_ in fact["messages"]}
        # The conversation's own recent messages are in the prompt already.
        recent = self._clock.now() - DAY
        others = [findings.of_episode(episode, score) for episode, score in episodes if episode["lesson"]]
        for message, score in messages:
            in_prompt = message["conversation"] == conversation and message["at"] > recent
            if not (in_prompt or message["id"] in told or message.get("outdated") or message["text"] == text):
                others.append(findings.of_message(message, score, text))
        for note, score in notes:
            if note["source"] in TRUSTED_SOURCES and note["project"].casefold() in ("", project.casefold()):
                others.append(findings.of_note(for_model(note), score, text))
        others = [finding for finding in others if finding["score"] >= _LEAST_SCORE]
        found = [findings.of_fact(fact, score) for fact, score in facts if not profile.holds(fact)]
        seen = {fact["text"].casefold() for fact in profile.facts}
        chosen, room = [], self._recall_tokens
        for finding in _ranked([*found, *_ranked(others)[:_MOST_OTHERS]]):
            size = line_tokens(findings.prompt_line(finding, self._platform.zone))
            if size <= room and finding["text"].casefold() not in seen:
                chosen.append(finding)
                seen.add(finding["text"].casefold())
                room -= size
        return chosen


def _ranked(found: Sequence[Finding]) -> list[Finding]:
    return sorted(found, key=lambda f: (-f["score"], -f["at"]))
