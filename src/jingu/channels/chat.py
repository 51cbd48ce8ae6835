"""The base class of chat channels: starting, closing, the API client, the allow-list and the status."""

from __future__ import annotations

import asyncio
import logging
from abc import ABC, abstractmethod
from collections.abc import AsyncGenerator, Awaitable, Callable, Iterable
from typing import Any, Generic, Protocol, TypeVar

from jingu.channels.allow_list import AllowList
from jingu.channels.attachments import Attachments
from jingu.channels.health import ChannelError, Health
from jingu.channels.inbox import Inbox
from jingu.channels.received import Attachment, ReceivedMessage
from jingu.channels.waiting_messages import retry_waiting
from jingu.platform.base import Platform
from jingu.platform.errors import Misconfigured
from jingu.platform.messaging.messages import Message, Receiver

log = logging.getLogger(__name__)


class Closable(Protocol):
    async def close(self) -> None: ...


Client = TypeVar("Client", bound=Closable)


class ChatChannel(ABC, Generic[Client]):
    """A `Channel` to the outbox and an `InboxChannel` to its inbox.

    `app.py` lists the chat channels, and attaches and starts those that are set up.
    """

    name: str
    interactive = True
    max_file_bytes: int
    _error_class: Callable[[int, str], ChannelError]
    """The channel's own subclass of `ChannelError`, made from the service's error code and its words."""
    _rate_limit_error: str
    """The error of a message that waits because the service asked for that."""

    def __init__(
        self, platform: Platform, users: Iterable[object], receiver: Receiver, attachments: Attachments
    ) -> None:
        self._platform = platform
        variable = f"JINGU_{self.name.upper()}_ALLOWED_USER_IDS"
        self._allowed = AllowList(platform.clock, self.name.title(), variable, users)
        self._inbox = Inbox(platform, self, self._allowed, attachments, receiver)
        self.handle_messages = self._inbox.handle_messages
        self.commands: list[tuple[str, str]] = []
        """For a channel that has a menu: each command's name, without the slash, and its description."""
        self._health = Health(platform, self.name)
        self._client: Client | None = None
        self._opening = asyncio.Lock()
        self._listener: asyncio.Task[Any] | None = None
        self._started = self._closed = False
        self._refusals: dict[str, str] = {}
        """Why the last message to a chat did not go, where the owner can mend that."""

    def start(self) -> None:
        if not self._started:
            self._started, self._health.problem = True, f"Connecting to {self.name.title()}."
            self._platform.tasks.keep(self.name, self._run)

    async def close(self) -> None:
        self._closed = True
        # The HTTP client can swallow a cancellation that comes while it connects.
        while self._listener and not self._listener.done():
            self._listener.cancel()
            await asyncio.wait([self._listener], timeout=1)
        async with self._opening:
            if self._client:
                await self._client.close()

    async def prune(self, before: float) -> int:
        """Forgets handled messages older than `before`, but keeps the last two days'. Returns how many."""
        return await self._inbox.prune(before)

    def owner_chats(self) -> list[str]:
        return self._allowed.users

    def status(self) -> str:
        if problem := self._health.problem or self._allowed.problem():
            return problem
        return next((self._refusals[chat] for chat in self.owner_chats() if chat in self._refusals), "ok")

    @abstractmethod
    def parts(self, message: Message) -> int:
        """Returns how many sends the message takes. Always the same for the same message."""

    @abstractmethod
    async def send(self, chat: str, message: Message, part: int) -> str:
        """Sends one part and returns the service's id for it. Raises `Undelivered`."""

    @abstractmethod
    async def typing(self, chat: str) -> None:
        """Shows that an answer is on its way, if the service can. Never raises."""

    @abstractmethod
    async def complete(self, received: ReceivedMessage) -> ReceivedMessage | None:
        """Fills in what takes a further request, or returns the message as it is. None drops it."""

    @abstractmethod
    def fetch(self, attachment: Attachment) -> AsyncGenerator[bytes]:
        """Downloads an attachment, in chunks."""

    @abstractmethod
    async def _new_client(self) -> Client:
        """Creates the API client. Raises `Misconfigured` for settings that cannot work."""

    @abstractmethod
    async def _listen(self) -> None:
        """Receives messages until cancelled. A channel that gets them by webhook returns once it is connected.

        On connecting, call `self._inbox.resume()` for messages left from before a restart, and
        `self._record_success()`, which makes the status "ok".
        """

    async def _run(self) -> None:
        if not self._closed:
            self._listener = asyncio.current_task()
            await self._listen()

    async def _open(self) -> Client:
        async with self._opening:
            if self._closed:
                raise self._error_class(0, "Jingu is shutting down")
            if self._client is None:
                self._client = await self._new_client()
            return self._client

    async def _best_effort(self, call: Callable[[Client], Awaitable[object]]) -> None:
        """Makes a call that may fail unnoticed, such as the typing indicator."""
        try:
            await call(await self._open())
        except (ChannelError, Misconfigured) as error:
            log.debug("%s", error)

    async def _record_success(self) -> None:
        """Notes that the service answers. If that ends an outage, what waits for the owner goes at once."""
        if await self._health.record_success():
            for chat in self.owner_chats():
                await self._retry_waiting(chat)

    async def _retry_waiting(self, chat: str) -> None:
        await retry_waiting(self._platform, f"{self.name}:{chat}", unless=self._rate_limit_error)
