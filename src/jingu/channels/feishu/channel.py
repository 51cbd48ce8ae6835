"""Listens to Feishu and sends to it."""

from __future__ import annotations

import asyncio
import logging
from collections.abc import AsyncGenerator, Awaitable, Callable
from contextlib import aclosing
from typing import Any

from jingu.channels.allow_list import AllowList
from jingu.channels.attachments import Attachments
from jingu.channels.feishu import events, long_connection
from jingu.channels.feishu.api import SLOW_DOWN, Api, Failed, Identity, open_api
from jingu.channels.feishu.cards import Item, as_json, lay_out
from jingu.channels.feishu.settings import FeishuSettings
from jingu.channels.health import Health
from jingu.channels.heard import Attachment, Heard
from jingu.channels.inbox import Inbox
from jingu.channels.letters import hurry, identity
from jingu.platform.base import Platform
from jingu.platform.clock import MINUTE
from jingu.platform.errors import Misconfigured
from jingu.platform.media import Unreadable
from jingu.platform.messages import Message, Receiver, Undelivered, plain
from jingu.platform.settings import MIB
from jingu.platform.values import fingerprint

log = logging.getLogger(__name__)

PACE_S = 0.25
CHECK_EVERY_S = 5 * MINUTE
_BAD_CONTENT = (230001, 230022, 230025, 230028, 230099)
_SHUT = {
    230002: "Add the bot to that group",
    230013: "Make the app available to that user in the developer console",
    230053: "Let the bot write to you again in Feishu",
}


class Feishu:
    """Build it before `jobs.start()`, attach it to the outbox, and call `start`."""

    name = "feishu"
    interactive = True
    most_bytes = 100 * MIB

    def __init__(
        self, platform: Platform, settings: FeishuSettings, receiver: Receiver, attachments: Attachments
    ) -> None:
        for secret in (settings.app_secret, settings.encrypt_key, settings.verification_token):
            platform.mask.add(secret)
        self._platform, self.settings = platform, settings
        self._allowed = AllowList(
            platform.clock, "Feishu", "JINGU_FEISHU_ALLOWED_USER_IDS", settings.allowed_user_ids
        )
        self._inbox = Inbox(platform, self, self._allowed, attachments, receiver)
        self._health = Health(platform, self.name)
        self._api: Api | None = None
        self._me: Identity | None = None
        self._opening = asyncio.Lock()
        self._listener: asyncio.Task[Any] | None = None
        self._started = self._closed = False
        self._refusals: dict[str, str] = {}
        """Why the last message to a chat did not go."""
        self._unanswered: dict[str, str] = {}
        """For each chat, the message that may get the "typing" reaction."""
        self._reactions: dict[str, tuple[str, str]] = {}
        self._reacting = asyncio.Lock()
        self._laid_out: tuple[Message, str, list[list[Item]]] | None = None

    def start(self) -> None:
        if not self._started:
            self._started, self._health.problem = True, "Connecting to Feishu."
            self._platform.tasks.keep("feishu", self._listen)

    async def close(self) -> None:
        self._closed = True
        while self._listener and not self._listener.done():
            self._listener.cancel()
            await asyncio.wait([self._listener], timeout=2)
        async with self._opening:
            if self._api:
                await self._api.close()

    async def prune(self, before: float) -> int:
        """Forgets handled events older than `before`, but keeps the last two days'. Returns how many."""
        return await self._inbox.prune(before)

    def owner_chats(self) -> list[str]:
        return self._allowed.users

    def status(self) -> str:
        if problem := self._health.problem or self._allowed.problem():
            return problem
        return next((self._refusals[chat] for chat in self.owner_chats() if chat in self._refusals), "ok")

    async def take(self, event: dict[str, Any]) -> dict[str, Any]:
        """Stores an event and returns the answer to it. Once this returns, it may be acknowledged."""
        kind, heard = event.get("header", {}).get("event_type"), None
        if kind == events.PRESS:
            heard = events.read_press(event)
        elif kind == events.MESSAGE:
            heard = events.read_message(event["event"], (self._me or await self._identify()).open_id)
        if heard is None:
            return {}
        chat = heard["chat"]
        if heard["user"] not in self._allowed:
            if hint := self._allowed.turn_away(heard):
                card, key = as_json(lay_out(plain(hint))[0]), fingerprint(heard["id"])
                self._platform.tasks.spawn("feishu:hint", self._try(lambda api: api.send(chat, card, key)))
            return {}
        await self._inbox.add(heard)
        await hurry(self._platform, f"{self.name}:{chat}", unless=SLOW_DOWN)
        return {"toast": {"type": "info", "content": "Received"}} if heard["action"] else {}

    async def complete(self, heard: Heard) -> Heard | None:
        heard, notes = heard.copy(), heard["notes"]
        if heard["refers_to"] and not heard["action"]:
            replied = await self._replied_to(heard["refers_to"])
            mine = bool(replied) and replied[0].get("sender", {}).get("id") == self.settings.app_id
            if "unsure" in notes and not mine:
                return None
            if not mine:
                events.quote(heard, "In reply to", replied)
        if "bundle" in notes:
            events.quote(heard, "Forwarded messages", await (await self._open()).message(notes["bundle"]))
        if "message" in notes:
            self._unanswered[heard["chat"]] = notes["message"]
        return heard

    async def _replied_to(self, id_: str) -> list[dict[str, Any]]:
        try:
            return await (await self._open()).message(id_)
        except Failed as error:
            if error.passing:
                raise
            log.warning("Cannot read the message that was replied to. %s", error)
            return []

    async def fetch(self, attachment: Attachment) -> AsyncGenerator[bytes]:
        try:
            async with aclosing((await self._open()).download(*attachment["ref"].split(" ", 2))) as chunks:
                async for chunk in chunks:
                    yield chunk
        except Failed as error:
            if error.passing:
                raise
            raise Unreadable(attachment["name"], str(error)) from None

    async def typing(self, chat: str) -> None:
        """Feishu has no such sign, so the last message gets a "typing" reaction until the next answer."""

        async def react(api: Api) -> None:
            async with self._reacting:
                if chat not in self._reactions and (id_ := self._unanswered.pop(chat, "")):
                    self._reactions[chat] = id_, await api.react(id_, "Typing")

        await self._try(react)

    async def _stop_typing(self, api: Api, chat: str) -> None:
        async with self._reacting:
            if reaction := self._reactions.pop(chat, None):
                await api.unreact(*reaction)

    def parts(self, message: Message) -> int:
        return len(lay_out(message))

    async def send(self, chat: str, message: Message, part: int) -> str:
        if part:
            await asyncio.sleep(PACE_S)
        if self._laid_out is None or self._laid_out[0] is not message or self._laid_out[1] != chat:
            self._laid_out = (message, chat, lay_out(message, group=not chat.startswith("ou_")))
        items = self._laid_out[2][part]
        letter, _ = await identity(self._platform, f"{self.name}:{chat}", message)
        try:
            sent = await self._send(chat, items, fingerprint(letter, part))
        except Misconfigured as error:
            raise Undelivered(str(error)) from None
        except Failed as error:
            why = f"{error} {_SHUT[error.code]}." if error.code in _SHUT else str(error)
            hopeless = error.code in _BAD_CONTENT
            if not (error.passing or hopeless):
                self._refusals[chat] = why
            raise Undelivered(why, retry_after=error.retry_after, permanent=hopeless) from None
        self._refusals.pop(chat, None)
        self._platform.tasks.spawn("feishu:typing", self._try(lambda api: self._stop_typing(api, chat)))
        return sent

    async def _send(self, chat: str, items: list[Item], key: str) -> str:
        api = await self._open()
        try:
            return await api.send(chat, as_json(items), key)
        except Failed as error:
            if error.code not in _BAD_CONTENT:
                raise
            log.warning("Sending again as plain text. %s", error)
        return await api.send(chat, as_json(items, plain=True), fingerprint(key))

    async def _open(self) -> Api:
        async with self._opening:
            if self._closed:
                raise Failed(0, "Jingu is shutting down")
            if self._api is None:
                self._api = await open_api(self.settings)
            return self._api

    async def _try(self, call: Callable[[Api], Awaitable[object]]) -> None:
        """For courtesies that are not worth a second attempt."""
        try:
            await call(await self._open())
        except (Failed, Misconfigured) as error:
            log.debug("%s", error)

    async def _identify(self, _: Exception | None = None) -> Identity:
        self._me = await (await self._open()).me()
        return self._me

    async def _listen(self) -> None:
        if self._closed:
            return
        self._listener = asyncio.current_task()
        await self._inbox.resume()
        await self._health.insist(self._identify)
        # A server that waits for the lease can still send, and take the webhook's calls.
        self._health.problem = ""
        async with self._platform.leases.hold("feishu"):
            while self.settings.webhook:
                await self._worked()
                await asyncio.sleep(CHECK_EVERY_S)
                await self._health.insist(self._identify)
            api = await self._open()
            await self._health.insist(lambda _: long_connection.listen(api, self.take, self._worked))

    async def _worked(self) -> None:
        for chat in self.owner_chats() if await self._health.worked() else ():
            await hurry(self._platform, f"{self.name}:{chat}", unless=SLOW_DOWN)
