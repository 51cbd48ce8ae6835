"""A message that a chat channel received, as it is stored until it has been handled."""

from __future__ import annotations

from collections.abc import AsyncGenerator
from typing import Literal, Protocol

from typing_extensions import TypedDict


class Attachment(TypedDict):
    kind: Literal["picture", "voice", "file", "other"]
    """`voice` is the sender speaking; anyone else's recording is a `file`. An `other` is never fetched."""
    ref: str
    """The service's id for downloading it."""
    name: str
    size: int
    """In bytes, or 0 if unknown. So is `seconds`."""
    seconds: float


class ReceivedMessage(TypedDict):
    id: str
    """Stays the same if the service delivers the message again."""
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


def new_message(id_: str, chat: str, user: str, *, group: bool) -> ReceivedMessage:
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


class InboxChannel(Protocol):
    """The part of a channel that the inbox uses."""

    name: str
    max_file_bytes: int
    """The largest file that the service hands over."""

    async def complete(self, received: ReceivedMessage) -> ReceivedMessage | None:
        """Fetches what the event left out. Returns None if the message turns out not to be for the bot."""

    def fetch(self, attachment: Attachment) -> AsyncGenerator[bytes]:
        """Downloads an attachment. Raises `Unreadable` if the service will never give it, or `Unavailable`."""

    async def typing(self, chat: str) -> None: ...
