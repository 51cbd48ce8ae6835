"""Looks up the next message that waits in the outbox for a chat."""

from __future__ import annotations

from jingu.platform.base import Platform
from jingu.platform.messaging.messages import Message
from jingu.platform.messaging.outbox import DELIVER, LETTERS, Letter


async def idempotency_key(platform: Platform, route: str, message: Message) -> tuple[str, float]:
    """Returns an id and a time that stay the same on each try, so that a service can drop a repeat.

    They come from the letter and not its words, or a second message that reads the same would be dropped.
    """
    if (letter := await _first(platform, route)) and letter["message"] == message:
        return letter["order"], letter["at"]
    return platform.clock.new_id(), platform.clock.now()


async def retry_waiting(platform: Platform, route: str, unless: str) -> None:
    """Ends the back-off of what waits for a chat that is open again, unless it failed with this error."""
    if (letter := await _first(platform, route)) and letter["error"] not in ("", unless):
        await platform.store.update(LETTERS, letter["id"], {"not_before": 0.0})
        await platform.jobs.enqueue(DELIVER, route)


async def _first(platform: Platform, route: str) -> Letter | None:
    found = await platform.store.find(LETTERS, {"state": "waiting", "route": route}, order="order", limit=1)
    return found[0] if found else None
