"""Sends the outbox's letters as mail. Each address is a route, so one refusal holds up no other."""

from __future__ import annotations

from contextlib import suppress
from datetime import datetime

from jingu.channels.email.compose import compose
from jingu.channels.email.settings import EmailSettings, address_in, check, sender_of, server_of
from jingu.channels.email.smtp import deliver
from jingu.channels.outgoing_files import FileRefused, load_file
from jingu.channels.waiting_messages import idempotency_key
from jingu.platform.base import Platform
from jingu.platform.errors import Misconfigured
from jingu.platform.messaging.messages import Message, Undelivered, card

ATTACHED_BYTES = 14_000_000
"""In one mail. As base64 this stays under 20 MB, which the large providers all take."""


class Email:
    """The email channel. With bad settings mail waits, and `status` says why."""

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
        """Does nothing, since mail has no typing indicator."""

    def status(self) -> str:
        try:
            check(self._settings)
        except Misconfigured as error:
            return str(error)
        return next(iter(self._problems.values()), "ok")

    async def send(self, chat: str, message: Message, part: int) -> str:
        id_, at = await idempotency_key(self._platform, f"{self.name}:{chat}", message)
        message, files = await self._attachments(message)
        try:
            sender = sender_of(self._settings)
            try:
                mail = compose(
                    message, sender, chat, id_, datetime.fromtimestamp(at, self._platform.zone), files
                )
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

    async def _attachments(self, message: Message) -> tuple[Message, list[tuple[str, bytes]]]:
        """Returns the files that fit in one mail, and the message with a line about each other one."""
        files, cards, room = [], list(message["cards"]), ATTACHED_BYTES
        for file in message.get("files", ()):
            try:
                files.append((file["name"], await load_file(self._platform, file, room)))
                room -= file["size"]
            except FileRefused as refusal:
                cards.append(card({"style": "text", "text": str(refusal)}))
        return {**message, "cards": cards}, files
