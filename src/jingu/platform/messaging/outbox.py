"""Messages are stored first and sent after, in order, until they arrive.

A part repeats only if the server dies between sending it and recording that. In quiet hours, messages
that nobody asked for are held, and the others pass them. One that has an `Origin` joins its chat's
conversation when it arrives.
"""

from __future__ import annotations

import logging
from collections.abc import Awaitable, Callable, Sequence
from datetime import UTC, tzinfo
from typing import Any, Literal, NotRequired, TypedDict

from jingu.platform.background.jobs import Jobs
from jingu.platform.background.leases import Leases
from jingu.platform.clock import DAY, MINUTE, Clock
from jingu.platform.messaging.messages import Channel, Message, Origin, Undelivered, as_text, plain
from jingu.platform.messaging.quiet_hours import QuietHours
from jingu.platform.store import Collection, In, Range, Store
from jingu.platform.values import fingerprint

log = logging.getLogger(__name__)

DELIVER = "deliver"
"""The job that sends what waits for one route."""
GIVE_UP_S = 14 * DAY
QUOTABLE = "letter:"
"""Begins the `about` of a message that a reply brings along."""
LOCAL = "conversation:"
"""Begins a route that is only a conversation: the dashboard's, or one held over REST."""
DASHBOARD = LOCAL + "dashboard"
_NOTICE: Origin = {"source": "notice", "private": False, "outside": True}


class OutboxMessage(TypedDict):
    id: str
    route: str
    """`channel:chat`."""
    order: str
    at: float
    state: Literal["held", "waiting", "sent", "failed"]
    message: Message
    sent_parts: int
    failures: int
    not_before: float
    error: str
    unprompted: NotRequired[bool]
    """Quiet hours hold it back."""
    origin: NotRequired[Origin | None]


class Receipt(TypedDict):
    id: str
    at: float
    about: str


OUTBOX = Collection[OutboxMessage](
    "outbox", ("route", "order", "at", "state"), (("state", "route", "order"), ("at",))
)
RECEIPTS = Collection[Receipt]("receipts", ("at",), (("at",),))


class Outbox:
    record_message: Callable[..., Awaitable[None]] | None = None
    """Puts a message into a conversation. The agent supplies it, where there is one."""

    def __init__(
        self,
        store: Store,
        clock: Clock,
        jobs: Jobs,
        leases: Leases,
        mask: Callable[[Any], Any],
        zone: tzinfo = UTC,
    ) -> None:
        self._store, self._clock, self._jobs, self._leases, self._mask = store, clock, jobs, leases, mask
        self.channels: dict[str, Channel] = {}
        self.quiet = QuietHours(store, clock, zone)

    def attach(self, channel: Channel) -> None:
        self.channels[channel.name] = channel

    def owner_routes(self, *, interactive: bool | None = None) -> list[str]:
        """Routes to the owner of the given kind. By default the chat channels or, with none, the others."""
        if interactive is None:
            return self.owner_routes(interactive=True) or self.owner_routes(interactive=False)
        chosen = (channel for channel in self.channels.values() if channel.interactive == interactive)
        return [f"{channel.name}:{chat}" for channel in chosen for chat in channel.owner_chats()]

    def unasked_routes(self) -> list[str]:
        """Returns the owner's routes, with the dashboard if there is no chat channel."""
        return self.owner_routes(interactive=True) or [*self.owner_routes(interactive=False), DASHBOARD]

    async def post(
        self,
        key: str,
        message: Message,
        routes: Sequence[str] | None = None,
        *,
        unprompted: bool = False,
        quotable: bool = False,
        asker: str = "",
        origin: Origin | None = None,
    ) -> list[str]:
        """Stores the message, once for each `key`, for the routes it returns: the owner's by default.

        Quiet hours hold it back if it is `unprompted`, as any is that names no route to answer on.
        A reply to a `quotable` one brings its text to a model, so that must not be private.
        Files that were meant for a group go to the `asker`'s own chat, or else to the owner's.
        """
        unprompted = unprompted or routes is None
        origin = origin or (_NOTICE if routes is None else None)
        routes = self.unasked_routes() if routes is None else list(routes)
        quiet = unprompted and bool(await self.quiet.left())
        for route, content in self._addressed(message, routes, asker).items():
            id_ = fingerprint(key, route)
            if route.startswith(LOCAL):
                await self._record(route, content, id_, origin or _NOTICE)
                continue
            about = {"about": QUOTABLE + id_} if quotable else {}
            letter: OutboxMessage = {
                "id": id_,
                "route": route,
                "order": self._clock.new_id(),
                "at": self._clock.now(),
                "state": "held" if quiet else "waiting",
                "message": self._mask({**about, **content}),
                "sent_parts": 0,
                "failures": 0,
                "not_before": 0.0,
                "error": "",
                "unprompted": unprompted,
                "origin": self._mask(origin),
            }
            await self._store.insert(OUTBOX, letter)
            await self._jobs.enqueue(DELIVER, route)
        return routes

    def _addressed(self, message: Message, routes: Sequence[str], asker: str) -> dict[str, Message]:
        """Returns what each route gets, so that no file goes to a chat that others read."""
        addressed = dict.fromkeys(routes, message)
        if not (files := message.get("files")):
            return addressed
        owners = [*self.owner_routes(interactive=True), *self.owner_routes(interactive=False)]
        for route in routes:
            if route not in owners and not route.startswith(LOCAL):
                addressed[route] = {**message, "files": []}
                own = [owner for owner in owners if owner.partition(":")[0] == route.partition(":")[0]]
                names = plain("\n".join(file["name"] for file in files))
                for direct in [asker] if asker in own else own[:1]:
                    addressed.setdefault(direct, {**names, "files": files})
        return addressed

    async def _record(self, route: str, message: Message, key: str, origin: Origin) -> None:
        if self.record_message:
            await self.record_message(route, as_text(message), key=key, **origin)

    async def send_now(self, key: str, routes: Sequence[str]) -> str:
        """Tries the routes at once, quiet hours or not. Returns why the message `key` has not arrived, or ''."""
        for route in routes:
            async with self._leases.hold(f"route:{route}"):
                await self._store.modify(OUTBOX, fingerprint(key, route), _asked_for)
            await self._deliver(route, impatient=True)
        for route in routes:
            letter = await self._store.get(OUTBOX, fingerprint(key, route))
            if letter and letter["state"] != "sent":
                return letter["error"] or await self.trouble() or "It is waiting behind an earlier message."
        return ""

    async def is_waiting(self, key: str, routes: Sequence[str]) -> bool:
        """Returns whether the message `key` is still to be sent on one of the routes."""
        letters = [await self._store.get(OUTBOX, fingerprint(key, route)) for route in routes]
        return any(letter and letter["state"] in ("held", "waiting") for letter in letters)

    async def about(self, route: str, message_id: str) -> str:
        """Returns the `about` of the message that the channel knows by this id, or ''."""
        receipt = await self._store.get(RECEIPTS, f"{route}:{message_id}")
        return receipt["about"] if receipt else ""

    async def quote(self, about: str) -> str:
        """Returns the text of the quotable message with this `about`, for as long as it is kept, or ''."""
        if not about.startswith(QUOTABLE):
            return ""
        letter = await self._store.get(OUTBOX, about.removeprefix(QUOTABLE))
        return as_text(letter["message"]) if letter else ""

    async def count_waiting(self) -> int:
        return await self._store.count(OUTBOX, {"state": "waiting"})

    async def count_held(self) -> int:
        return await self._store.count(OUTBOX, {"state": "held"})

    async def first_waiting(self, route: str) -> OutboxMessage | None:
        found = await self._store.find(OUTBOX, {"state": "waiting", "route": route}, order="order", limit=1)
        return found[0] if found else None

    async def retry_now(self, letter: OutboxMessage) -> None:
        """Ends a message's back-off."""
        await self._store.update(OUTBOX, letter["id"], {"not_before": 0.0})
        await self._jobs.enqueue(DELIVER, letter["route"])

    async def prune(self) -> None:
        """Deletes finished messages after a week, and their receipts after 90 days."""
        now = self._clock.now()
        await self._store.delete(OUTBOX, {"at": Range(lt=now - 7 * DAY), "state": In(("sent", "failed"))})
        await self._store.delete(RECEIPTS, {"at": Range(lt=now - 90 * DAY)})

    async def trouble(self) -> str:
        """Returns why messages are stuck, or ''."""
        waiting = await self._store.find(OUTBOX, {"state": "waiting"}, order="order", limit=20)
        return next((letter["error"] for letter in waiting if letter["error"]), "")

    async def resume(self) -> None:
        """Picks up messages whose job was lost in a crash, whose channel was not set up, or that are held."""
        for group in await self._store.tally(OUTBOX, {"state": In(("held", "waiting"))}, by=["route"]):
            await self._jobs.enqueue(DELIVER, group.key[0])

    async def deliver(self, route: str, _: object) -> float | None:
        """Runs the `DELIVER` job."""
        return await self._deliver(route)

    async def _deliver(self, route: str, *, impatient: bool = False) -> float | None:
        """Sends the route's messages in order. Returns the seconds until the next try, if one is needed."""
        name, _, chat = route.partition(":")
        if (channel := self.channels.get(name)) is None:
            return None
        async with self._leases.hold(f"route:{route}"):
            while letter := await self._next(route):
                if (wait := letter["not_before"] - self._clock.now()) > 0 and not (
                    impatient and wait > MINUTE
                ):
                    return wait
                impatient = False
                try:
                    await self._send(channel, chat, letter)
                except Undelivered as error:
                    await self._failed(letter, error)
            if await self._store.count(OUTBOX, {"state": "held", "route": route}):
                return await self.quiet.left()
        return None

    async def _next(self, route: str) -> OutboxMessage | None:
        """Returns the route's oldest message that may be sent now."""
        quiet = await self.quiet.left()
        where: dict[str, Any] = {"state": "waiting" if quiet else In(("held", "waiting")), "route": route}
        while letters := await self._store.find(OUTBOX, where, order="order", limit=1):
            letter = letters[0]
            if letter["state"] == "held":
                return await self._store.update(OUTBOX, letter["id"], {"state": "waiting"})
            # One that an outage kept until the night is held too.
            if not (quiet and letter.get("unprompted")):
                return letter
            await self._store.update(OUTBOX, letter["id"], {"state": "held"})
        return None

    async def _send(self, channel: Channel, chat: str, letter: OutboxMessage) -> None:
        message = letter["message"]
        for part in range(letter["sent_parts"], channel.parts(message)):
            sent = await channel.send(chat, message, part)
            if about := message.get("about"):
                receipt: Receipt = {
                    "id": f"{letter['route']}:{sent}",
                    "at": self._clock.now(),
                    "about": about,
                }
                await self._store.put(RECEIPTS, receipt)
            await self._store.update(OUTBOX, letter["id"], {"sent_parts": part + 1})
        if origin := letter.get("origin"):
            await self._record(letter["route"], message, letter["id"], origin)
        await self._store.update(OUTBOX, letter["id"], {"state": "sent", "error": ""})

    async def _failed(self, letter: OutboxMessage, error: Undelivered) -> None:
        now, reason = self._clock.now(), self._mask(str(error))
        hopeless = error.permanent or now - letter["at"] > GIVE_UP_S
        log.warning("A message to %s %s: %s", letter["route"], "was dropped" if hopeless else "waits", reason)
        pause = error.retry_after or min(10 * MINUTE, 2 ** min(letter["failures"], 10))
        values = {"failures": letter["failures"] + 1, "not_before": now + pause, "error": reason}
        await self._store.update(
            OUTBOX, letter["id"], {**values, "state": "failed" if hopeless else "waiting"}
        )


def _asked_for(letter: OutboxMessage | None) -> OutboxMessage | None:
    if letter is None or not letter.get("unprompted") or letter["state"] not in ("held", "waiting"):
        return None
    return {**letter, "state": "waiting", "unprompted": False}
