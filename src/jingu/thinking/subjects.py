"""Chooses what to think about when no question is waiting."""

from __future__ import annotations

from collections import defaultdict
from collections.abc import AsyncGenerator
from contextlib import aclosing
from typing import NamedTuple

from jingu.agent.records import EXPLORATION
from jingu.memory import Memory
from jingu.memory.notes import OWNER
from jingu.memory.service import CHAT
from jingu.platform.base import Platform
from jingu.platform.clock import DAY, first_id_at
from jingu.platform.search.words import words
from jingu.platform.store import Range
from jingu.platform.values import clip
from jingu.proactive.owner_messages import OwnerMessage, last_messages, recent_messages
from jingu.proactive.text import section
from jingu.proactive.timetable import week_of
from jingu.skills.store.change_store import ChangeStore
from jingu.skills.store.ledger import Ledger
from jingu.thinking.journal import Journal

_RECENT_S = 7 * DAY
_MAX_PER_KIND = 10
"""How many of the latest are looked at, of each kind."""


class Subject(NamedTuple):
    key: str
    source: str
    question: str
    material: str = ""
    tainted: bool = False
    parent: str = ""
    depth: int = 0


class Subjects:
    def __init__(self, platform: Platform, memory: Memory, journal: Journal) -> None:
        self._platform, self._store = platform, platform.store
        self._notes, self._journal = memory.notes, journal

    async def next(self) -> Subject | None:
        """Returns the first subject that has not been thought about, or None."""
        async with aclosing(self._in_order()) as subjects:
            async for subject in subjects:
                if not await self._journal.has(subject.key):
                    return subject
        return None

    async def _in_order(self) -> AsyncGenerator[Subject]:
        since = self._platform.clock.now() - _RECENT_S
        recent = await recent_messages(self._store, since)
        for message in [message for message in recent if message.actions][:_MAX_PER_KIND]:
            did = f"Jingu used {', '.join(message.actions)} and answered: {message.answer}"
            question = f"Was this handled well? {message.line(300)}"
            yield Subject(f"action:{message.id}", "a recent decision", question, did, message.tainted)
        for change in await ChangeStore(self._store).updated(Range(gt=since), limit=_MAX_PER_KIND):
            skill = await Ledger(self._platform).find(change["skill"])
            if skill and not skill["private"]:
                question = (
                    f"Was it right that this change to the skill {change['skill']} is {change['state']}?"
                )
                about = f"{clip(change['summary'], 400)}\n{clip(change['reason'], 400)}"
                yield Subject(
                    f"change:{change['id']}:{change['state']}", "a recent decision", question, about, True
                )
        for note in (await self._notes.changed_since(since))[::-1][:_MAX_PER_KIND]:
            question = f"What follows from the note “{note['title']}”?"
            outside = note["source"] not in (OWNER, CHAT)
            yield Subject(
                f"note:{note['id']}:{note['updated']}", "a changed note", question, note["body"], outside
            )
        for found in await self._journal.after(first_id_at(since), _MAX_PER_KIND, kind=EXPLORATION):
            if found["worth"]:
                question = f"What does this finding mean for the owner? {found['title']}"
                yield Subject(
                    f"finding:{found['id']}", "an exploration", question, found["text"], True, found["id"]
                )
        for message in [message for message in last_messages(recent) if message.failed][:_MAX_PER_KIND]:
            question = f"How could this be taken further? {message.line(300)}"
            yield Subject(
                f"hanging:{message.id}", "a topic left hanging", question, message.answer, message.tainted
            )
        for term, messages in self._themes(recent):
            week = week_of(self._platform.local_time(messages[0].at).date())
            question = f"Why does this keep coming up? {messages[0].line(200)}"
            about = section("The owner said", [message.line(200) for message in messages[:6]])
            yield Subject(f"theme:{term}:{week}", "a recurring theme", question, about)

    def _themes(self, recent: list[OwnerMessage]) -> list[tuple[str, list[OwnerMessage]]]:
        """Finds words that recur in three messages or more, over several days. A message counts for one theme."""
        by_term: defaultdict[str, list[OwnerMessage]] = defaultdict(list)
        for message in recent:
            for word in words(message.text[:1000]):
                if len(word.term) >= (4 if word.term.isascii() else 2) and not word.term.isdigit():
                    by_term[word.term].append(message)
        themes, taken = [], set()
        for term, messages in sorted(by_term.items(), key=lambda pair: (-len(pair[1]), pair[0])):
            fresh = [message for message in messages if message.id not in taken]
            days = {self._platform.local_time(message.at).date() for message in fresh}
            if len(fresh) >= 3 and len(days) > 1:
                themes.append((term, fresh))
                taken |= {message.id for message in fresh}
        return themes[:3]
