"""Tells the owner, by another channel, that Telegram is lost and that it is back."""

from __future__ import annotations

import logging

from jingu.platform.base import Platform
from jingu.platform.clock import MINUTE
from jingu.platform.messages import plain
from jingu.platform.store import MARKS, Mark

log = logging.getLogger(__name__)

LOST_AFTER_S = 5 * MINUTE
MARK = "telegram:lost"
"""Names the outage that the owner was told of, so that a restart does not tell it again."""


class Health:
    def __init__(self, platform: Platform) -> None:
        self._platform = platform
        self.problem = ""
        self._since: float | None = None
        self._may_be_marked = True

    async def failed(self, problem: str) -> None:
        if problem != self.problem:
            log.warning("%s", problem)
        self.problem, now = problem, self._platform.clock.now()
        if self._since is None:
            self._since = now
        if now - self._since >= LOST_AFTER_S:
            self._may_be_marked = True
            outage: Mark = {"id": MARK, "value": self._platform.clock.new_id()}
            await self._platform.store.insert(MARKS, outage)
            await self._tell("Jingu has lost Telegram", f"Jingu has lost Telegram. {problem}")

    async def worked(self) -> None:
        if self._since is not None:
            log.info("Telegram is connected again.")
        self.problem, self._since = "", None
        if self._may_be_marked:
            await self._tell("Jingu has Telegram back", "Telegram is working again.")
            await self._platform.store.delete(MARKS, {"id": MARK})
            self._may_be_marked = False

    async def _tell(self, subject: str, text: str) -> None:
        if outage := await self._platform.store.get(MARKS, MARK):
            outbox, message = self._platform.outbox, plain(text)
            message["subject"] = subject
            await outbox.post(f"{subject}:{outage['value']}", message, outbox.owner_routes(interactive=False))
