"""Looks up the next message that waits in the outbox for a chat."""

from __future__ import annotations

from jingu.platform.base import Platform
from jingu.platform.messaging.messages import Message


async def idempotency_key(platform: Platform, route: str, message: Message) -> tuple[str, float]:
    """Returns an id and a time that stay the same on each try, so that a service can drop a repeat.

    They come from the outbox entry and not its words, or a second message that reads the same would be dropped.
    """
    if (waiting := await platform.outbox.first_waiting(route)) and waiting["message"] == message:
        return waiting["order"], waiting["at"]
    return platform.clock.new_id(), platform.clock.now()


async def retry_waiting(platform: Platform, route: str, unless: str) -> None:
    """Ends the back-off of what waits for a chat that is open again, unless it failed with this error."""
    if (waiting := await platform.outbox.first_waiting(route)) and waiting["error"] not in ("", unless):
        await platform.outbox.retry_now(waiting)
