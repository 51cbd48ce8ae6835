"""Listens to Feishu and sends to it."""

from __future__ import annotations

import asyncio
import logging
from collections.abc import AsyncGenerator
from contextlib import aclosing
from typing import Any

from jingu.channels.attachments import Attachments
from jingu.channels.chat import ChatChannel
from jingu.channels.feishu import events, long_connection
from jingu.channels.feishu.api import RATE_LIMITED, Api, FeishuError, Identity, open_api
from jingu.channels.feishu.cards import Item, as_json, lay_out
from jingu.channels.feishu.settings import FeishuSettings
from jingu.channels.outgoing_files import FileRefused, load_file, refused_by
from jingu.channels.received import Attachment, ReceivedMessage
from jingu.channels.waiting_messages import idempotency_key
from jingu.platform.base import Platform
from jingu.platform.clock import MINUTE
from jingu.platform.errors import Misconfigured
from jingu.platform.media import Unreadable, is_picture
from jingu.platform.messaging.messages import Message, Receiver, StoredFile, Undelivered, plain
from jingu.platform.settings import MIB
from jingu.platform.values import fingerprint

log = logging.getLogger(__name__)

PACE_S = 0.25
IMAGE_BYTES, FILE_BYTES = 10_000_000, 30_000_000
CHECK_EVERY_S = 5 * MINUTE
_BAD_CONTENT = (230001, 230022, 230025, 230028, 230099)
_SHUT = {
    230002: "Add the bot to that group",
    230013: "Make the app available to that user in the developer console",
    230053: "Let the bot write to you again in Feishu",
}


class Feishu(ChatChannel[Api]):
    name = "feishu"
    max_file_bytes = 100 * MIB
    _error_class, _rate_limit_error = FeishuError, RATE_LIMITED

    def __init__(
        self, platform: Platform, settings: FeishuSettings, receiver: Receiver, attachments: Attachments
    ) -> None:
        for secret in (settings.app_secret, settings.encrypt_key, settings.verification_token):
            platform.mask.add(secret)
        super().__init__(platform, settings.allowed_user_ids, receiver, attachments)
        self.settings = settings
        self._me: Identity | None = None
        self._unanswered: dict[str, str] = {}
        """For each chat, the message that may get the "typing" reaction."""
        self._reactions: dict[str, tuple[str, str]] = {}
        self._reacting = asyncio.Lock()
        self._laid_out: tuple[Message, str, list[list[Item]]] | None = None

    async def take(self, event: dict[str, Any]) -> dict[str, Any]:
        """Stores an event and returns the answer to it. Once this returns, it may be acknowledged."""
        kind, received = event.get("header", {}).get("event_type"), None
        if kind == events.PRESS:
            received = events.read_press(event)
        elif kind == events.MESSAGE:
            received = events.read_message(event["event"], (self._me or await self._identify()).open_id)
        if received is None:
            return {}
        chat = received["chat"]
        if received["user"] not in self._allowed:
            if hint := self._allowed.reject(received):
                card, key = as_json(lay_out(plain(hint))[0]), fingerprint(received["id"])
                self._platform.tasks.spawn(
                    "feishu:hint", self._best_effort(lambda api: api.send(chat, card, key))
                )
            return {}
        await self._inbox.add(received)
        await self._retry_waiting(chat)
        return {"toast": {"type": "info", "content": "Received"}} if received["action"] else {}

    async def complete(self, received: ReceivedMessage) -> ReceivedMessage | None:
        received, notes = received.copy(), received["notes"]
        if received["refers_to"] and not received["action"]:
            replied = await self._replied_to(received["refers_to"])
            mine = bool(replied) and replied[0].get("sender", {}).get("id") == self.settings.app_id
            if "unsure" in notes and not mine:
                return None
            if not mine:
                events.quote(received, "In reply to", replied)
        if "bundle" in notes:
            events.quote(received, "Forwarded messages", await (await self._open()).message(notes["bundle"]))
        if "message" in notes:
            self._unanswered[received["chat"]] = notes["message"]
        return received

    async def _replied_to(self, id_: str) -> list[dict[str, Any]]:
        try:
            return await (await self._open()).message(id_)
        except FeishuError as error:
            if error.temporary:
                raise
            log.warning("Cannot read the message that was replied to. %s", error)
            return []

    async def fetch(self, attachment: Attachment) -> AsyncGenerator[bytes]:
        try:
            async with aclosing((await self._open()).download(*attachment["ref"].split(" ", 2))) as chunks:
                async for chunk in chunks:
                    yield chunk
        except FeishuError as error:
            if error.temporary:
                raise
            raise Unreadable(attachment["name"], str(error)) from None

    async def typing(self, chat: str) -> None:
        """Puts a "typing" reaction on the last message until the next answer, as Feishu has no indicator."""

        async def react(api: Api) -> None:
            async with self._reacting:
                if chat not in self._reactions and (id_ := self._unanswered.pop(chat, "")):
                    self._reactions[chat] = id_, await api.react(id_, "Typing")

        await self._best_effort(react)

    async def _stop_typing(self, api: Api, chat: str) -> None:
        async with self._reacting:
            if reaction := self._reactions.pop(chat, None):
                await api.unreact(*reaction)

    def parts(self, message: Message) -> int:
        return len(lay_out(message)) + len(message.get("files", ()))

    async def send(self, chat: str, message: Message, part: int) -> str:
        if part:
            await asyncio.sleep(PACE_S)
        if self._laid_out is None or self._laid_out[0] is not message or self._laid_out[1] != chat:
            self._laid_out = (message, chat, lay_out(message, group=not chat.startswith("ou_")))
        cards = self._laid_out[2]
        letter, _ = await idempotency_key(self._platform, f"{self.name}:{chat}", message)
        try:
            if part < len(cards):
                sent = await self._send(chat, cards[part], fingerprint(letter, part))
            else:
                sent = await self._send_file(
                    chat, message["files"][part - len(cards)], fingerprint(letter, part)
                )
        except Misconfigured as error:
            raise Undelivered(str(error)) from None
        except FeishuError as error:
            why = f"{error} {_SHUT[error.code]}." if error.code in _SHUT else str(error)
            hopeless = error.code in _BAD_CONTENT
            if not (error.temporary or hopeless):
                self._refusals[chat] = why
            raise Undelivered(why, retry_after=error.retry_after, permanent=hopeless) from None
        self._refusals.pop(chat, None)
        self._platform.tasks.spawn(
            "feishu:typing", self._best_effort(lambda api: self._stop_typing(api, chat))
        )
        return sent

    async def _send(self, chat: str, items: list[Item], key: str) -> str:
        api = await self._open()
        try:
            return await api.send(chat, as_json(items), key)
        except FeishuError as error:
            if error.code not in _BAD_CONTENT:
                raise
            log.warning("Sending again as plain text. %s", error)
        return await api.send(chat, as_json(items, plain=True), fingerprint(key))

    async def _send_file(self, chat: str, file: StoredFile, key: str) -> str:
        try:
            return await self._upload(chat, file, key)
        except FileRefused as refusal:
            return await self._send(chat, lay_out(plain(str(refusal)))[0], fingerprint(key, "refused"))

    async def _upload(self, chat: str, file: StoredFile, key: str) -> str:
        """Sends a picture as an image. Any other file, or an image that is refused, goes as a file."""
        api, data = await self._open(), await load_file(self._platform, file, FILE_BYTES)
        for kind in ("image", "file") if is_picture(data) and len(data) <= IMAGE_BYTES else ("file",):
            try:
                return await api.send(chat, await api.upload(kind, file["name"], data), key, kind)
            except FeishuError as error:
                # A missing permission to upload must not hold up the messages behind this one.
                if error.temporary or error.code in _SHUT:
                    raise
                why = str(error).rstrip(".")
        raise refused_by("Feishu", file, why)

    async def _new_client(self) -> Api:
        return await open_api(self.settings)

    async def _identify(self, _: Exception | None = None) -> Identity:
        self._me = await (await self._open()).me()
        return self._me

    async def _listen(self) -> None:
        await self._inbox.resume()
        await self._health.retry_until_success(self._identify)
        # A server that waits for the lease can still send, and take the webhook's calls.
        self._health.problem = ""
        async with self._platform.leases.hold("feishu"):
            while self.settings.webhook:
                await self._record_success()
                await asyncio.sleep(CHECK_EVERY_S)
                await self._health.retry_until_success(self._identify)
            api = await self._open()
            await self._health.retry_until_success(
                lambda _: long_connection.listen(api, self.take, self._record_success)
            )
