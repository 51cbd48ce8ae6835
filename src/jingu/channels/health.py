"""Reconnects with back-off, and tells the owner once that a channel is lost and once that it is back."""

from __future__ import annotations

import asyncio
import logging
from collections.abc import Awaitable, Callable
from datetime import datetime
from typing import TypeVar

from jingu.platform.base import Platform
from jingu.platform.clock import MINUTE
from jingu.platform.errors import Misconfigured, Unavailable
from jingu.platform.language import tr
from jingu.platform.messaging.messages import Origin, plain

log = logging.getLogger(__name__)
T = TypeVar("T")

LOST_AFTER_S = 5 * MINUTE
FIRST_PAUSE_S, LONGEST_PAUSE_S = 1.0, MINUTE


class ChannelError(Unavailable):
    """A call to a chat service failed. `code` is the service's own, or 0 if it gave no answer."""

    def __init__(self, message: str, code: int, detail: str, retry_after: float = 0.0) -> None:
        super().__init__(message)
        self.code, self.detail, self.retry_after = code, detail, retry_after


class Health:
    def __init__(self, platform: Platform, channel: str) -> None:
        self._platform, self._channel, self._title = platform, channel, channel.title()
        self.problem = ""
        self._since: float | None = None
        self._mark = f"{channel}:lost"
        """Holds the start of the outage that the owner was told of, so that a restart does not tell it again."""
        self._may_be_marked = True
        self._pause = FIRST_PAUSE_S

    async def retry_until_success(self, call: Callable[[Exception | None], Awaitable[T]]) -> T:
        """Repeats the call, which is given the last failure, until it works."""
        last = None
        while True:
            try:
                return await call(last)
            except (ChannelError, Misconfigured) as error:
                last = error
            await self._record_failure(str(last))
            await asyncio.sleep(max(self._pause, last.retry_after if isinstance(last, ChannelError) else 0))
            self._pause = min(LONGEST_PAUSE_S, self._pause * 2)

    async def record_success(self) -> bool:
        """Records that the service answered. Returns whether that ends an outage."""
        was_down = self._since is not None
        if was_down:
            log.info("%s is connected again.", self._title)
        self.problem, self._since, self._pause = "", None, FIRST_PAUSE_S
        if self._may_be_marked and (outage := await self._platform.marks.get(self._mark)):
            began = datetime.fromtimestamp(float(outage), self._platform.zone)
            text = tr(
                "{title} is working again. Jingu had been cut off from it since {began:%Y-%m-%d %H:%M}.",
                title=self._title,
                began=began,
            )
            routes = self._routes(own=False) or self._routes(own=True)
            await self._notify_owner(tr("Jingu has {title} back", title=self._title), text, outage, routes)
            await self._platform.marks.delete(self._mark)
        self._may_be_marked = False
        return was_down

    async def _record_failure(self, problem: str) -> None:
        if problem != self.problem:
            log.warning("%s", problem)
        self.problem, now = problem, self._platform.clock.now()
        if self._since is None:
            self._since = now
        if now - self._since >= LOST_AFTER_S:
            self._may_be_marked = True
            outage = await self._platform.marks.set_default(self._mark, repr(self._since))
            subject = tr("Jingu has lost {title}", title=self._title)
            await self._notify_owner(subject, f"{subject}. {problem}", outage, self._routes(own=False))

    def _routes(self, *, own: bool) -> list[str]:
        outbox = self._platform.outbox
        routes = outbox.owner_routes(interactive=True) + outbox.owner_routes(interactive=False)
        return [route for route in routes if route.startswith(f"{self._channel}:") == own]

    async def _notify_owner(self, subject: str, text: str, outage: str, routes: list[str]) -> None:
        message = plain(text)
        message["subject"] = subject
        origin = Origin(source="notice", private=False, outside=False)
        await self._platform.outbox.post(
            f"{subject}:{outage}", message, routes, unprompted=True, origin=origin
        )
