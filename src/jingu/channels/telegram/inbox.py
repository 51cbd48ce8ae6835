"""Stored updates, handed to the receiver one at a time for each chat."""

from __future__ import annotations

import asyncio
from collections.abc import Container
from typing import Literal, TypedDict

from jingu.channels.telegram.updates import Heard
from jingu.platform.base import Platform
from jingu.platform.clock import DAY, HOUR
from jingu.platform.errors import JinguError
from jingu.platform.messages import Incoming, Receiver, plain
from jingu.platform.store import Collection, Range
from jingu.platform.tasks import report
from jingu.platform.values import clip

JOB = "telegram"
TRIES = 3
RECEIVER_LIMIT_S = HOUR
ONLY_TEXT = "I can read only text. Please type it."


class Update(TypedDict):
    id: str
    chat: str
    order: str
    at: float
    state: Literal["waiting", "done"]
    heard: Heard | None
    """Dropped once handled. Only the id is needed to know a repeat."""
    tries: int
    not_before: float
    error: str


UPDATES = Collection[Update](
    "telegram_updates", ("chat", "order", "at", "state"), (("state", "chat", "order"), ("at",))
)


class Inbox:
    def __init__(self, platform: Platform, allowed: Container[int], receiver: Receiver) -> None:
        self._platform, self._store, self._clock = platform, platform.store, platform.clock
        self._allowed, self._receiver = allowed, receiver
        platform.jobs.handle(JOB, lambda chat, _: self._work(chat), at_once=16)

    async def add(self, heard: Heard) -> None:
        """Once this returns, the update may be confirmed. Adding it again changes nothing."""
        update: Update = {
            "id": heard["id"],
            "chat": heard["chat"],
            "order": self._clock.new_id(),
            "at": self._clock.now(),
            "state": "waiting",
            "heard": heard,
            "tries": 0,
            "not_before": 0.0,
            "error": "",
        }
        await self._store.insert(UPDATES, update)
        await self._platform.jobs.enqueue(JOB, heard["chat"])

    async def resume(self) -> None:
        """Picks up updates whose job was lost in a crash."""
        for group in await self._store.tally(UPDATES, {"state": "waiting"}, by=["chat"]):
            await self._platform.jobs.enqueue(JOB, group.key[0])

    async def prune(self, before: float) -> int:
        # Telegram offers an unconfirmed update for a day, and the id must outlast that.
        before = min(before, self._clock.now() - 2 * DAY)
        return await self._store.delete(UPDATES, {"state": "done", "at": Range(lt=before)})

    async def _work(self, chat: str) -> float | None:
        where = {"state": "waiting", "chat": chat}
        while found := await self._store.find(UPDATES, where, order="order", limit=1):
            update = found[0]
            if (wait := update["not_before"] - self._clock.now()) > 0:
                return wait
            heard = update["heard"]
            # The list may have changed in a restart since this was stored.
            if heard is None or heard["user"] not in self._allowed or await self._settle(update, heard):
                await self._store.update(UPDATES, update["id"], {"state": "done", "heard": None})
        return None

    async def _settle(self, update: Update, heard: Heard) -> bool:
        """False if the update is to be tried again."""
        id_, route = f"telegram:{heard['id']}", f"telegram:{heard['chat']}"
        if not heard["text"] and not heard["action"]:
            await self._platform.outbox.post(f"{id_}:unread", plain(ONLY_TEXT), [route])
            return True
        if update["tries"] >= TRIES:
            what = f"“{clip(heard['text'], 60)}”" if heard["text"] else "that button"
            # The cause may hold private data, which a group should not see.
            why = "" if heard["group"] else f": {update['error'] or 'the server stopped meanwhile'}"
            text = f"I could not act on {what} in {TRIES} tries{why.rstrip('.')}. Please try again later."
            await self._platform.outbox.post(f"{id_}:failed", plain(text), [route])
            return True
        incoming = Incoming(
            id=id_,
            channel="telegram",
            chat=heard["chat"],
            user=str(heard["user"]),
            text=heard["text"],
            action=heard["action"],
            about=await self._about(route, heard["refers_to"]),
            group=heard["group"],
        )
        # Counted first, so that an update that brings the server down is not tried for ever.
        tries = update["tries"] + 1
        await self._store.update(UPDATES, update["id"], {"tries": tries})
        try:
            async with asyncio.timeout(RECEIVER_LIMIT_S):
                await self._receiver(incoming)
        except Exception as error:  # noqa: BLE001 - a task boundary
            report(id_, error)
            known = isinstance(error, JinguError)
            reason = str(error) if known else f"{type(error).__name__} (see the server's log)"
            pause = 0 if tries >= TRIES else 4 ** (tries - 1)
            later = {"error": clip(self._platform.mask(reason), 300), "not_before": self._clock.now() + pause}
            await self._store.update(UPDATES, update["id"], later)
            return False
        return True

    async def _about(self, route: str, message_id: str) -> str:
        if not message_id:
            return ""
        if about := await self._platform.outbox.about(route, message_id):
            return about
        # A quick reply can overtake the receipt, which the outbox writes under this lease.
        async with self._platform.leases.hold(f"route:{route}"):
            return await self._platform.outbox.about(route, message_id)
