"""Sends the outbox's letters as mail. Each address is a route, so one refusal holds up no other."""

from __future__ import annotations

from contextlib import suppress
from datetime import datetime

from jingu.channels.email.compose import compose
from jingu.channels.email.settings import EmailSettings, address_in, check, sender_of, server_of
from jingu.channels.email.smtp import deliver
from jingu.platform.base import Platform
from jingu.platform.errors import Misconfigured
from jingu.platform.messages import Message, Undelivered
from jingu.platform.outbox import LETTERS


class Email:
    """With bad settings mail waits, and `status` says why."""

    name = "email"
    interactive = False

    def __init__(self, platform: Platform, settings: EmailSettings) -> None:
        self._platform, self._settings = platform, settings
        self._problems: dict[str, str] = {}
        with suppress(Misconfigured):
            platform.mask.add(server_of(settings).password)

    def owner_chats(self) -> list[str]:
        return list(dict.fromkeys(filter(None, map(address_in, self._settings.owner))))

    def parts(self, message: Message) -> int:
        return 1

    async def typing(self, chat: str) -> None:
        """Mail has no such sign."""

    def status(self) -> str:
        try:
            check(self._settings)
        except Misconfigured as error:
            return str(error)
        return next(iter(self._problems.values()), "ok")

    async def send(self, chat: str, message: Message, part: int) -> str:
        id_, at = await self._identity(chat, message)
        try:
            sender = sender_of(self._settings)
            try:
                mail = compose(message, sender, chat, id_, datetime.fromtimestamp(at, self._platform.zone))
            except (ValueError, TypeError) as error:
                raise Undelivered(f"Cannot make a mail for {chat}: {error}", permanent=True) from None
            await deliver(self._settings, mail, chat)
        except Misconfigured as error:
            self._problems[chat] = str(error)
            raise Undelivered(str(error)) from None
        except Undelivered as error:
            self._problems[chat] = str(error)
            raise
        self._problems.pop(chat, None)
        return id_

    async def _identity(self, chat: str, message: Message) -> tuple[str, float]:
        """The Message-ID and date: the same on each try, so that a mailbox can drop a repeat.

        They come from the letter and not its words, or a second mail that reads the same would be dropped.
        """
        where = {"state": "waiting", "route": f"{self.name}:{chat}"}
        for letter in await self._platform.store.find(LETTERS, where, order="order", limit=1):
            if letter["message"] == message:
                return letter["order"], letter["at"]
        return self._platform.clock.new_id(), self._platform.clock.now()
