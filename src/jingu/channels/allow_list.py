"""Who may talk to a bot. Strangers get silence, unless the list is empty and they may be the owner."""

from __future__ import annotations

import logging
from collections.abc import Iterable

from jingu.channels.received import ReceivedMessage
from jingu.platform.clock import MINUTE, Clock

log = logging.getLogger(__name__)

HINT_EVERY_S, MAX_HINTS = 10 * MINUTE, 20


class AllowList:
    """`variable` is the setting that holds the `users`."""

    def __init__(self, clock: Clock, service: str, variable: str, users: Iterable[object]) -> None:
        self.users = list(dict.fromkeys(map(str, users)))
        self._clock, self._service, self._variable = clock, service, variable
        self._hinted: dict[str, float] = {}

    def __contains__(self, user: object) -> bool:
        return user in self.users

    def problem(self) -> str:
        if self.users:
            return ""
        return (
            "Nobody may talk to the bot yet. Write to it to learn your user id, "
            f"put that in {self._variable} and restart Jingu."
        )

    def reject(self, received: ReceivedMessage) -> str:
        """Logs a stranger, and returns a reply for them or ''.

        Send the reply directly: in the outbox it would be stuck if they block the bot.
        """
        user, now = received["user"], self._clock.now()
        self._hinted = {who: at for who, at in self._hinted.items() if now - at < HINT_EVERY_S}
        if received["group"] or user in self._hinted or len(self._hinted) >= MAX_HINTS:
            return ""
        self._hinted[user] = now
        log.info("Ignored %s user %s, who is not in %s.", self._service, user, self._variable)
        if self.users:
            return ""
        return (
            f"Nobody may use this bot yet. Your {self._service} user id is {user}. If the bot is yours, "
            f"set {self._variable}={user} and restart Jingu."
        )
