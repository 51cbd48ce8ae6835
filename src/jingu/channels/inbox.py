"""Messages are stored before they are confirmed, and handed to the receiver once, in order for each chat."""

from __future__ import annotations

import asyncio
import re
from collections.abc import Container
from typing import Literal, TypedDict

from jingu.agent.records import QUOTED
from jingu.channels.attachments import Attachments
from jingu.channels.received import InboxChannel, ReceivedMessage
from jingu.platform.background.tasks import report
from jingu.platform.base import Platform
from jingu.platform.clock import DAY, HOUR
from jingu.platform.errors import JinguError
from jingu.platform.language import tr
from jingu.platform.messaging.messages import Incoming, Receiver, plain
from jingu.platform.messaging.outbox import QUOTABLE
from jingu.platform.store import Collection, Range
from jingu.platform.values import clip

TRIES = 3
FIRST_PAUSE_S = 1.0
ALBUM_WAIT_S = 1.5
RECEIVER_LIMIT_S = HOUR
REMEMBER_S = 2 * DAY
"""Telegram offers an unconfirmed update for a day, and Feishu for seven hours. The id must outlast that."""


class InboxEntry(TypedDict):
    id: str
    channel: str
    chat: str
    order: str
    at: float
    state: Literal["waiting", "done"]
    heard: ReceivedMessage | None
    """Dropped once handled. Only the id is needed to know a repeat."""
    tries: int
    not_before: float
    error: str


INBOX = Collection[InboxEntry](
    "inbox", ("channel", "chat", "order", "at", "state"), (("state", "channel", "chat", "order"), ("at",))
)


class Inbox:
    def __init__(
        self,
        platform: Platform,
        source: InboxChannel,
        allowed: Container[str],
        attachments: Attachments,
        receiver: Receiver,
    ) -> None:
        self._platform, self._store, self._clock = platform, platform.store, platform.clock
        self._source, self._allowed, self._attachments, self._receiver = (
            source,
            allowed,
            attachments,
            receiver,
        )
        self._channel = source.name

    async def add(self, received: ReceivedMessage) -> None:
        """Stores a message. Once this returns, the message may be confirmed. Adding it again changes nothing."""
        entry: InboxEntry = {
            "id": f"{self._channel}:{received['id']}",
            "channel": self._channel,
            "chat": received["chat"],
            "order": self._clock.new_id(),
            "at": self._clock.now(),
            "state": "waiting",
            "heard": received,
            "tries": 0,
            "not_before": self._clock.now() + ALBUM_WAIT_S if received["album"] else 0.0,
            "error": "",
        }
        await self._store.insert(INBOX, entry)
        await self._platform.jobs.enqueue(self._channel, received["chat"])

    async def resume(self) -> None:
        """Picks up messages whose job was lost in a crash."""
        for group in await self._store.tally(
            INBOX, {"state": "waiting", "channel": self._channel}, by=["chat"]
        ):
            await self._platform.jobs.enqueue(self._channel, group.key[0])

    async def prune(self, before: float) -> int:
        before = min(before, self._clock.now() - REMEMBER_S)
        return await self._store.delete(
            INBOX, {"state": "done", "channel": self._channel, "at": Range(lt=before)}
        )

    async def handle_messages(self, chat: str, _: object) -> float | None:
        where = {"state": "waiting", "channel": self._channel, "chat": chat}
        while found := await self._store.find(INBOX, where, order="order", limit=20):
            entry, received = found[0], found[0]["heard"]
            album = [other for other in found[1:] if received and _same_album(received, other["heard"])]
            if (wait := max(each["not_before"] for each in (entry, *album)) - self._clock.now()) > 0:
                return wait
            if received and album:
                await self._merge_album(entry, received, album)
            # The list may have changed in a restart since this was stored.
            elif (
                received is None
                or received["user"] not in self._allowed
                or await self._attempt(entry, received)
            ):
                await self._store.update(INBOX, entry["id"], {"state": "done", "heard": None})
        return None

    async def _merge_album(
        self, entry: InboxEntry, received: ReceivedMessage, album: list[InboxEntry]
    ) -> None:
        """Moves an album into its first message. After a crash half-way, doing it again adds nothing twice."""
        parts = [received, *(other["heard"] for other in album if other["heard"])]
        attachments = {each["ref"]: each for part in parts for each in part["attachments"]}
        whole = received.copy()
        whole["attachments"] = list(attachments.values())
        for part in parts[1:]:
            for key in ("text", "quoted"):
                if part[key] not in whole[key]:
                    whole[key] = f"{whole[key]}\n\n{part[key]}".strip()
        await self._store.update(INBOX, entry["id"], {"heard": whole})
        for other in album:
            await self._store.update(INBOX, other["id"], {"state": "done", "heard": None})

    async def _attempt(self, entry: InboxEntry, received: ReceivedMessage) -> bool:
        """Makes one attempt at a message. Returns False if it is to be tried again."""
        if entry["tries"] >= TRIES:
            what = (
                f"“{clip(received['text'], 60)}”"
                if received["text"]
                else tr("that button")
                if received["action"]
                else "that"
            )
            # The cause may hold private data, which a group should not see.
            why = "" if received["group"] else f": {entry['error'] or 'the server stopped meanwhile'}"
            text = tr(
                "I could not act on {what} in {tries} tries{rstrip}. Please try again later.",
                what=what,
                tries=TRIES,
                rstrip=why.rstrip("."),
            )
            if "unsure" not in received["notes"]:
                await self._reply(f"{entry['id']}:failed", received, text)
            return True
        # Counted first, so that a message that brings the server down is not tried for ever.
        tries = entry["tries"] + 1
        await self._store.update(INBOX, entry["id"], {"tries": tries})
        try:
            async with asyncio.timeout(RECEIVER_LIMIT_S):
                if whole := await self._source.complete(received):
                    await self._pass_to_receiver(entry["id"], whole)
        except Exception as error:  # noqa: BLE001 - a task boundary
            report(entry["id"], error)
            known = isinstance(error, JinguError)
            reason = str(error) if known else f"{type(error).__name__} (see the server's log)"
            pause = 0 if tries >= TRIES else FIRST_PAUSE_S * 4 ** (tries - 1)
            later = {"error": clip(self._platform.mask(reason), 300), "not_before": self._clock.now() + pause}
            await self._store.update(INBOX, entry["id"], later)
            return False
        return True

    async def _pass_to_receiver(self, id_: str, received: ReceivedMessage) -> None:
        opened = await self._attachments.open(self._source, received)
        if opened.remarks:
            await self._reply(f"{id_}:remarks", received, "\n".join(dict.fromkeys(opened.remarks)))
        if received["attachments"] and not (opened.speech or opened.material or opened.files):
            # A caption asks about its file, and means nothing without it.
            return
        about = await self._about(f"{self._channel}:{received['chat']}", received["refers_to"])
        # A message with data is never a command or an answer, so neither may bring the bot's words along.
        is_command = re.match(r"/\w+(?![\w/])", received["text"], re.ASCII)
        if not about or about.startswith(("task:", QUOTABLE)):
            if is_command:
                about = ""
            elif selected := received["notes"].get("selected"):
                opened.add("The part of your message that the sender selected:\n", "the quotation", selected)
        if quote := await self._platform.outbox.quote(about):
            opened.material.insert(0, f"{QUOTED}\n{quote}")
        incoming = Incoming(
            id=id_,
            channel=self._channel,
            chat=received["chat"],
            user=received["user"],
            text="\n\n".join(filter(None, (received["text"], *opened.speech))),
            action=received["action"],
            about=about,
            group=received["group"],
            files=tuple(opened.files),
            material="\n\n".join(opened.material),
            spoken=bool(opened.speech),
        )
        await self._receiver(incoming)

    async def _reply(self, key: str, received: ReceivedMessage, text: str) -> None:
        await self._platform.outbox.post(key, plain(text), [f"{self._channel}:{received['chat']}"])

    async def _about(self, route: str, message_id: str) -> str:
        if not message_id:
            return ""
        if about := await self._platform.outbox.about(route, message_id):
            return about
        # A quick reply can overtake the receipt, which the outbox writes under this lease.
        async with self._platform.leases.hold(f"route:{route}"):
            return await self._platform.outbox.about(route, message_id)


def _same_album(one: ReceivedMessage, other: ReceivedMessage | None) -> bool:
    return bool(one["album"] and other and (one["album"], one["user"]) == (other["album"], other["user"]))
