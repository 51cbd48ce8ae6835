"""Polls Telegram and sends to it."""

from __future__ import annotations

import asyncio
import logging
import time
from collections import deque
from collections.abc import AsyncGenerator
from contextlib import aclosing
from dataclasses import replace
from typing import TYPE_CHECKING, Any

from jingu.channels.attachments import Attachments
from jingu.channels.chat import ChatChannel
from jingu.channels.outgoing_files import FileRefused, load_file, refused_by
from jingu.channels.received import Attachment, ReceivedMessage
from jingu.channels.telegram.connection import LONG_POLL_S, TelegramSettings, open_bot
from jingu.channels.telegram.errors import RATE_LIMITED, BotApiError
from jingu.channels.telegram.layout import Part, lay_out
from jingu.channels.telegram.updates import Identity, read
from jingu.platform.base import Platform
from jingu.platform.errors import Misconfigured
from jingu.platform.media import Unreadable, picture_format
from jingu.platform.messaging.messages import Message, Receiver, StoredFile, Undelivered
from jingu.platform.settings import MIB

if TYPE_CHECKING:
    from jingu.channels.telegram.bot import Bot

log = logging.getLogger(__name__)

PACE_S, GROUP_PACE_S = 1.0, 3.0
PHOTO_BYTES, DOCUMENT_BYTES = 10_000_000, 50_000_000


class Telegram(ChatChannel["Bot"]):
    name = "telegram"
    max_file_bytes = 20 * MIB
    _error_class, _rate_limit_error = BotApiError, RATE_LIMITED

    def __init__(
        self, platform: Platform, settings: TelegramSettings, receiver: Receiver, attachments: Attachments
    ) -> None:
        platform.mask.add(settings.token)
        super().__init__(platform, settings.allowed_user_ids, receiver, attachments)
        self._settings = settings
        self._menu: list[tuple[str, str]] = []
        self._albums: deque[str] = deque(maxlen=20)
        """The last ones heard. In a group, only one of an album's messages carries the mention."""
        self._laid_out: tuple[Message, list[Part]] | None = None

    async def typing(self, chat: str) -> None:
        """Shows "typing" for up to five seconds. A failure is ignored."""
        await self._best_effort(lambda bot: bot.typing(chat))

    async def complete(self, received: ReceivedMessage) -> ReceivedMessage:
        """Returns the message as it is, since an update leaves nothing out."""
        return received

    async def fetch(self, attachment: Attachment) -> AsyncGenerator[bytes]:
        try:
            async with aclosing((await self._open()).download(attachment["ref"])) as chunks:
                async for chunk in chunks:
                    yield chunk
        except BotApiError as error:
            if error.code != 400 or "temporarily" in error.detail:
                raise
            raise Unreadable(
                attachment["name"], f"Telegram does not hand it over ({error.detail})."
            ) from None

    def parts(self, message: Message) -> int:
        return len(self._parts(message)) + len(message.get("files", ()))

    async def send(self, chat: str, message: Message, part: int) -> str:
        if part:
            await asyncio.sleep(GROUP_PACE_S if chat.startswith("-") else PACE_S)
        texts = self._parts(message)
        try:
            if part < len(texts):
                sent = await self._send(chat, texts[part])
            else:
                sent = await self._send_file(chat, message["files"][part - len(texts)])
        except Misconfigured as error:
            raise Undelivered(str(error)) from None
        except BotApiError as error:
            if not _is_blocked(error):
                raise Undelivered(
                    str(error), retry_after=error.retry_after, permanent=error.code in (400, 413)
                ) from None
            remedy = "Add the bot to that group" if chat.startswith("-") else "Open the bot and press Start"
            self._refusals[chat] = f"The bot may not write to chat {chat} ({error.detail}). {remedy}."
            raise Undelivered(self._refusals[chat]) from None
        self._refusals.pop(chat, None)
        return sent

    async def _send(self, chat: str, part: Part) -> str:
        bot = await self._open()
        try:
            return await bot.send(chat, part)
        except BotApiError as error:
            if error.code != 400 or _is_blocked(error):
                raise
            log.warning("Sending again as plain text. %s", error)
            buttons_at_fault = any(word in error.detail.lower() for word in ("button", "markup"))
        return await bot.send(chat, replace(part, entities=[], rows=[] if buttons_at_fault else part.rows))

    async def _send_file(self, chat: str, file: StoredFile) -> str:
        try:
            return await self._upload(chat, file)
        except FileRefused as refusal:
            return await self._send(chat, Part(str(refusal)))

    async def _upload(self, chat: str, file: StoredFile) -> str:
        """Sends a picture as a photo. Any other file, or a photo that is refused for its shape, goes as a document."""
        bot, data = await self._open(), await load_file(self._platform, file, DOCUMENT_BYTES)
        is_photo = picture_format(data) in ("jpeg", "png") and len(data) <= PHOTO_BYTES
        for as_photo in (True, False) if is_photo else (False,):
            try:
                return await bot.send_file(chat, file["name"], data, as_photo=as_photo)
            except BotApiError as error:
                if error.code not in (400, 413) or _is_blocked(error):
                    raise
                detail = error.detail
        raise refused_by("Telegram", file, detail)

    def _parts(self, message: Message) -> list[Part]:
        if self._laid_out is None or self._laid_out[0] is not message:
            self._laid_out = (message, lay_out(message))
        return self._laid_out[1]

    async def _new_client(self) -> Bot:
        return await open_bot(self._settings)

    async def _listen(self) -> None:
        me = await self._health.retry_until_success(self._identify)
        # A server that waits for the lease can still send.
        self._health.problem = ""
        async with self._platform.leases.hold("telegram"):
            await self._inbox.resume()
            offset = None
            while True:
                await self._publish_menu()
                started = time.monotonic()
                updates = await self._poll(offset)
                for update in updates:
                    await self._receive(update, me)
                await self._record_success()
                if not updates and offset is None:
                    # Keeps a server that does not hold long polls from being asked without pause.
                    await asyncio.sleep(max(0.0, started + 0.2 - time.monotonic()))
                offset = max(update["update_id"] for update in updates) + 1 if updates else None

    async def _identify(self, _: Exception | None) -> Identity:
        return await (await self._open()).me()

    async def _poll(self, offset: int | None) -> list[dict[str, Any]]:
        # Ids can jump back, and an old offset would then discard new updates. So an offset is sent
        # once, without waiting. If that fails, Telegram repeats the updates and the inbox knows them.
        async def poll(last: Exception | None) -> list[dict[str, Any]]:
            bot = await self._open()
            if last is None:
                return await bot.updates(offset, LONG_POLL_S if offset is None else 0)
            # A quick poll shows at once that Telegram is back, but only a long one that a rival is gone.
            return await bot.updates(
                None, LONG_POLL_S if isinstance(last, BotApiError) and last.code == 409 else 0
            )

        return await self._health.retry_until_success(poll)

    async def _publish_menu(self) -> None:
        if (menu := list(self.commands)) == self._menu:
            return
        try:
            await (await self._open()).set_commands(menu)
        except BotApiError as error:
            log.warning("Could not set the bot's commands. %s", error)
            if error.code != 400:
                return
        self._menu = menu

    async def _receive(self, update: dict[str, Any], me: Identity) -> None:
        if (received := read(update, me, self._albums)) is None:
            return
        if received["user"] not in self._allowed:
            if hint := self._allowed.reject(received):
                self._platform.tasks.spawn(
                    "telegram:hint", self._best_effort(lambda bot: bot.send(received["chat"], Part(hint)))
                )
            return
        if received["album"] and received["album"] not in self._albums:
            self._albums.append(received["album"])
        await self._inbox.add(received)
        if query := received["notes"].get("query"):
            self._platform.tasks.spawn("telegram:answer", self._best_effort(lambda bot: bot.answer(query)))
        await self._retry_waiting(received["chat"])


def _is_blocked(error: BotApiError) -> bool:
    """Returns whether the user has not pressed Start or has blocked the bot, or the bot is not in the group."""
    return error.code == 403 or (error.code == 400 and "chat not found" in error.detail.lower())
