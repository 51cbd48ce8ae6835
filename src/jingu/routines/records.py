"""What a routine is given when it runs."""

from collections.abc import Awaitable, Callable
from dataclasses import dataclass

from jingu.platform.context import CallContext
from jingu.platform.messaging.messages import Message
from jingu.proactive.choices import Progress

ROUTINE_CONTEXT = CallContext("routine", "routine", private=False)
"""Routines send what they make to the owner's channels, so they are shown nothing private."""


@dataclass(frozen=True)
class Run:
    """One run of a routine. After a crash it is made again with the same `key`."""

    key: str
    asked: bool
    """The owner asked for it just now."""
    progress: Progress
    send: Callable[[Message, bool], Awaitable[None]]
    """Tells the owner, once for each run. It is also given whether the message may hold text from outside."""
