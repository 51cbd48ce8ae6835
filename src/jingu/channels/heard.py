"""What a chat channel heard, in the form that is stored until it has been handled."""

from __future__ import annotations

from collections.abc import AsyncGenerator
from typing import Literal, Protocol

from typing_extensions import TypedDict


class Attachment(TypedDict):
    kind: Literal["picture", "voice", "file", "other"]
    """`voice` is the sender speaking; anyone else's recording is a `file`. An `other` is never fetched."""
    ref: str
    """What the channel fetches it by."""
    name: str
    size: int
    """In bytes, or 0 if unknown. So is `seconds`."""
    seconds: float


class Heard(TypedDict):
    id: str
    """The same whenever the service repeats it."""
    chat: str
    user: str
    group: bool
    text: str
    """The sender's own words."""
    action: str
    refers_to: str
    """The id of the message that was replied to or pressed."""
    quoted: str
    """Forwarded and quoted text."""
    attachments: list[Attachment]
    album: str
    """Messages that share this were sent as one."""
    notes: dict[str, str]
    """Extra facts, mostly for the channel itself. The inbox reads two: `selected`, the quoted part of the bot's
    own message, and `unsure`, which says that the message may not be for the bot, so no failure is reported.
    """


def heard(id_: str, chat: str, user: str, *, group: bool) -> Heard:
    return {
        "id": id_,
        "chat": chat,
        "user": user,
        "group": group,
        "text": "",
        "action": "",
        "refers_to": "",
        "quoted": "",
        "attachments": [],
        "album": "",
        "notes": {},
    }


def attachment(
    kind: Literal["picture", "voice", "file", "other"],
    name: str,
    ref: str = "",
    size: int = 0,
    seconds: float = 0,
) -> Attachment:
    return {"kind": kind, "ref": ref, "name": name, "size": size, "seconds": seconds}


class Source(Protocol):
    """What the inbox needs of a channel."""

    name: str
    most_bytes: int
    """The largest file that the service hands over."""

    async def complete(self, heard: Heard) -> Heard | None:
        """Adds what takes a request to learn. None if the message turns out not to be for the bot."""

    def fetch(self, attachment: Attachment) -> AsyncGenerator[bytes]:
        """Raises `Unreadable` if the service will never give it, or `Unavailable`."""

    async def typing(self, chat: str) -> None: ...
