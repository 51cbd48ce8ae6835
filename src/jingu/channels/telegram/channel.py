"""Polls Telegram and sends to it."""

from __future__ import annotations

import asyncio
import logging
import time
from collections import deque
from collections.abc import AsyncGenerator, Awaitable, Callable
from contextlib import aclosing
from dataclasses import replace
from typing import TYPE_CHECKING, Any

from jingu.channels.allow_list import AllowList
from jingu.channels.attachments import Attachments
from jingu.channels.health import Health
from jingu.channels.heard import Attachment, Heard
from jingu.channels.inbox import Inbox
from jingu.channels.letters import hurry
from jingu.channels.telegram.connection import LONG_POLL_S, SLOW_DOWN, Failed, TelegramSettings, open_bot
from jingu.channels.telegram.layout import Part, lay_out
from jingu.channels.telegram.updates import Identity, read
from jingu.platform.base import Platform
from jingu.platform.errors import Misconfigured
from jingu.platform.media import Unreadable
from jingu.platform.messages import Message, Receiver, Undelivered
from jingu.platform.settings import MIB

if TYPE_CHECKING:
    from jingu.channels.telegram.bot import Bot

log = logging.getLogger(__name__)

PACE_S, GROUP_PACE_S = 1.0, 3.0


class Telegram:
    """Build it before `jobs.start()`, attach it to the outbox, and call `start`."""

    name = "telegram"
    interactive = True
    most_bytes = 20 * MIB

    def __init__(
        self, platform: Platform, settings: TelegramSettings, receiver: Receiver, attachments: Attachments
    ) -> None:
        platform.mask.add(settings.token)
        self.commands: list[tuple[str, str]] = []
        """The bot's menu: each name, without the slash, and its description."""
        self._platform, self._settings = platform, settings
        self._allowed = AllowList(
            platform.clock, "Telegram", "JINGU_TELEGRAM_ALLOWED_USER_IDS", settings.allowed_user_ids
        )
        self._inbox = Inbox(platform, self, self._allowed, attachments, receiver)
        self._health = Health(platform, self.name)
        self._bot: Bot | None = None
        self._opening = asyncio.Lock()
        self._poller: asyncio.Task[Any] | None = None
        self._started = self._closed = False
        self._menu: list[tuple[str, str]] = []
        self._shut_chats: dict[str, str] = {}
        """Why the bot may not write to a chat."""
        self._albums: deque[str] = deque(maxlen=20)
        """The last ones heard. In a group, only one of an album's messages carries the mention."""
        self._laid_out: tuple[Message, list[Part]] | None = None

    def start(self) -> None:
        if not self._started:
            self._started, self._health.problem = True, "Connecting to Telegram."
            self._platform.tasks.keep("telegram", self._listen)

    async def close(self) -> None:
        self._closed = True
        # The HTTP client can swallow a cancellation that comes while it connects.
        while self._poller and not self._poller.done():
            self._poller.cancel()
            await asyncio.wait([self._poller], timeout=1)
        async with self._opening:
            if self._bot:
                await self._bot.close()

    async def prune(self, before: float) -> int:
        """Forgets handled updates older than `before`, but keeps the last two days'. Returns how many."""
        return await self._inbox.prune(before)

    def owner_chats(self) -> list[str]:
        return self._allowed.users

    def status(self) -> str:
        if problem := self._health.problem or self._allowed.problem():
            return problem
        return next((self._shut_chats[c] for c in self.owner_chats() if c in self._shut_chats), "ok")

    async def typing(self, chat: str) -> None:
        """Shows "typing" for up to five seconds. A failure is ignored."""
        await self._try(lambda bot: bot.typing(chat))

    async def complete(self, heard: Heard) -> Heard:
        """An update holds all there is to know."""
        return heard

    async def fetch(self, attachment: Attachment) -> AsyncGenerator[bytes]:
        try:
            async with aclosing((await self._open()).download(attachment["ref"])) as chunks:
                async for chunk in chunks:
                    yield chunk
        except Failed as error:
            if error.code != 400 or "temporarily" in error.detail:
                raise
            raise Unreadable(
                attachment["name"], f"Telegram does not hand it over ({error.detail})."
            ) from None

    def parts(self, message: Message) -> int:
        return len(self._parts(message))

    async def send(self, chat: str, message: Message, part: int) -> str:
        if part:
            await asyncio.sleep(GROUP_PACE_S if chat.startswith("-") else PACE_S)
        try:
            sent = await self._send(chat, self._parts(message)[part])
        except Misconfigured as error:
            raise Undelivered(str(error)) from None
        except Failed as error:
            if not _is_shut(error):
                raise Undelivered(
                    str(error), retry_after=error.retry_after, permanent=error.code in (400, 413)
                ) from None
            remedy = "Add the bot to that group" if chat.startswith("-") else "Open the bot and press Start"
            self._shut_chats[chat] = f"The bot may not write to chat {chat} ({error.detail}). {remedy}."
            raise Undelivered(self._shut_chats[chat]) from None
        self._shut_chats.pop(chat, None)
        return sent

    async def _send(self, chat: str, part: Part) -> str:
        bot = await self._open()
        try:
            return await bot.send(chat, part)
        except Failed as error:
            if error.code != 400 or _is_shut(error):
                raise
            log.warning("Sending again as plain text. %s", error)
            buttons_at_fault = any(word in error.detail.lower() for word in ("button", "markup"))
        return await bot.send(chat, replace(part, entities=[], rows=[] if buttons_at_fault else part.rows))

    def _parts(self, message: Message) -> list[Part]:
        if self._laid_out is None or self._laid_out[0] is not message:
            self._laid_out = (message, lay_out(message))
        return self._laid_out[1]

    async def _open(self) -> Bot:
        async with self._opening:
            if self._closed:
                raise Failed(0, "Jingu is shutting down")
            if self._bot is None:
                self._bot = await open_bot(self._settings)
            return self._bot

    async def _try(self, call: Callable[[Bot], Awaitable[object]]) -> None:
        """For courtesies that are not worth a second attempt."""
        try:
            await call(await self._open())
        except (Failed, Misconfigured) as error:
            log.debug("%s", error)

    async def _listen(self) -> None:
        if self._closed:
            return
        self._poller = asyncio.current_task()
        me = await self._health.insist(self._identify)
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
                    await self._take(update, me)
                for chat in self.owner_chats() if await self._health.worked() else ():
                    await self._hurry(chat)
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
                None, LONG_POLL_S if isinstance(last, Failed) and last.code == 409 else 0
            )

        return await self._health.insist(poll)

    async def _publish_menu(self) -> None:
        if (menu := list(self.commands)) == self._menu:
            return
        try:
            await (await self._open()).set_commands(menu)
        except Failed as error:
            log.warning("Could not set the bot's commands. %s", error)
            if error.code != 400:
                return
        self._menu = menu

    async def _take(self, update: dict[str, Any], me: Identity) -> None:
        if (heard := read(update, me, self._albums)) is None:
            return
        if heard["user"] not in self._allowed:
            if hint := self._allowed.turn_away(heard):
                self._platform.tasks.spawn(
                    "telegram:hint", self._try(lambda bot: bot.send(heard["chat"], Part(hint)))
                )
            return
        if heard["album"] and heard["album"] not in self._albums:
            self._albums.append(heard["album"])
        await self._inbox.add(heard)
        if query := heard["notes"].get("query"):
            self._platform.tasks.spawn("telegram:answer", self._try(lambda bot: bot.answer(query)))
        await self._hurry(heard["chat"])

    async def _hurry(self, chat: str) -> None:
        await hurry(self._platform, f"{self.name}:{chat}", unless=SLOW_DOWN)


def _is_shut(error: Failed) -> bool:
    """The user has not pressed Start or has blocked the bot, or the bot is not in the group."""
    return error.code == 403 or (error.code == 400 and "chat not found" in error.detail.lower())
