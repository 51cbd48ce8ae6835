"""The queue of open questions, fed by the owner, by conversations and by thinking itself."""

from __future__ import annotations

from typing import Any, Literal

from typing_extensions import TypedDict

from jingu.memory.erasure import Erasure
from jingu.memory.sentences import clean, one_line
from jingu.platform.base import Platform
from jingu.platform.clock import DAY, first_id_at
from jingu.platform.context import CallContext
from jingu.platform.errors import Conflict, Invalid, NotFound, TooLarge
from jingu.platform.language import tr
from jingu.platform.models import Models
from jingu.platform.search.words import terms
from jingu.platform.store import Collection, In, Range
from jingu.platform.values import clip, fingerprint
from jingu.proactive.choices import Progress
from jingu.proactive.loose_ends import BATCH, find_loose_ends
from jingu.proactive.owner_messages import messages_after

Source = Literal["owner", "conversation", "thought"]
_RANKS: dict[Source, int] = {"owner": 1, "conversation": 2, "thought": 3}
_MAX_OPEN = 50
"""Open questions from each source."""
_MAX_DEPTH = 2
"""How long a chain of questions raised by thoughts gets. Without an end, an idle agent would never rest."""
_MAX_CHARS = 500


class Question(TypedDict):
    id: str
    text: str
    source: Source
    at: float
    order: str
    state: Literal["open", "closed"]
    parent: str
    """The thought that raised it, or ''."""
    depth: int
    tainted: bool


QUESTIONS = Collection[Question]("open_questions", ("state", "source", "order", "at"), (("state", "order"),))


class Questions:
    def __init__(self, platform: Platform) -> None:
        self._platform, self._store, self._clock = platform, platform.store, platform.clock
        self._progress = Progress(platform.store, "questions")

    async def add(self, text: str, source: Source) -> Question:
        """Queues the owner's question. Asking a closed one again reopens it."""
        text = one_line(text)
        if len(text) > _MAX_CHARS:
            raise TooLarge(f"A question has at most {_MAX_CHARS} characters.")
        if not text:
            raise Invalid(tr("Say what to think about."))
        if await self._full(source):
            raise Conflict(f"{_MAX_OPEN} of your questions are waiting. Drop one first.")
        question = self._new(text, source)
        await self._store.put(QUESTIONS, question)
        return question

    async def offer(
        self, text: str, source: Source, *, parent: str = "", depth: int = 0, tainted: bool = False
    ) -> None:
        """Queues a question that Jingu came up with, unless it was queued before or the queue is full."""
        if terms(text) and depth <= _MAX_DEPTH and not await self._full(source):
            question = self._new(text, source)
            question.update({"parent": parent, "depth": depth, "tainted": tainted})
            await self._store.insert(QUESTIONS, question)

    async def gather(self, models: Models, context: CallContext, since: float) -> None:
        """Queues the loose ends in the owner's next batch of messages. It runs here so as not to slow a turn."""
        floor = first_id_at(max(since - DAY, self._clock.now() - 7 * DAY))
        cursor = max((await self._progress.get()).get("cursor", ""), floor)
        messages, end = await messages_after(self._store, cursor, BATCH)
        found = await find_loose_ends(models, context, [message for message in messages if message.text])
        for message in (*found.undecided, *found.put_off):
            await self.offer(one_line(message.text), "conversation")
        if end != cursor:
            await self._progress.set(cursor=end)

    async def open(self, limit: int = 3 * _MAX_OPEN) -> list[Question]:
        """Lists the open questions in the order in which they will be taken."""
        return await self._store.find(QUESTIONS, {"state": "open"}, order="order", limit=limit)

    async def close(self, id_: str) -> None:
        if not await self._store.update(QUESTIONS, id_.strip().lower(), {"state": "closed"}):
            raise NotFound(f"There is no question {clip(id_, 40)!r}.")

    async def forget(self, erasure: Erasure) -> None:
        async for question in self._store.scan(QUESTIONS):
            if erasure.found_in(question["text"]):
                await self._store.delete(QUESTIONS, {"id": question["id"]})

    async def prune(self) -> None:
        old: dict[str, Any] = {"at": Range(lt=self._clock.now() - 30 * DAY)}
        await self._store.delete(QUESTIONS, {**old, "state": "closed"})
        await self._store.delete(QUESTIONS, {**old, "source": In(("conversation", "thought"))})

    async def _full(self, source: Source) -> bool:
        return await self._store.count(QUESTIONS, {"state": "open", "source": source}) >= _MAX_OPEN

    def _new(self, text: str, source: Source) -> Question:
        text = clean(text, self._platform.mask, _MAX_CHARS)
        return {
            "id": "o" + fingerprint(sorted(terms(text)) or text)[:9],
            "text": text,
            "source": source,
            "at": self._clock.now(),
            "order": f"{_RANKS[source]}{self._clock.new_id()}",
            "state": "open",
            "parent": "",
            "depth": 0,
            "tainted": False,
        }
