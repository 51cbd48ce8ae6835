"""What passes between Jingu and a channel. All text is plain; the channel does the formatting."""

from __future__ import annotations

from collections.abc import Awaitable, Callable
from dataclasses import dataclass
from typing import Literal, NotRequired, Protocol

from typing_extensions import TypedDict

from jingu.platform.errors import Unavailable

MAX_FILES = 10
"""The most files that one message of the owner's may bring."""


class StoredFile(TypedDict):
    """A file whose content is the blob `sha256`."""

    name: str
    size: int
    sha256: str


class Image(TypedDict):
    media_type: str
    data: str
    """Base64."""
    pages: NotRequired[int]
    """Of a PDF, which models take as they take a picture."""


class Block(TypedDict):
    style: Literal["title", "text", "code", "diff", "markdown"]
    """`markdown` is for what a model wrote. Text in the other styles is shown exactly as it is."""
    text: str


class Button(TypedDict):
    label: str
    action: str
    """Comes back as `Incoming.action`. At most 64 bytes."""


class Card(TypedDict):
    """Blocks that belong together, and the buttons that go with them."""

    blocks: list[Block]
    buttons: list[Button]


class Message(TypedDict):
    cards: list[Card]
    files: NotRequired[list[StoredFile]]
    """They follow the cards, and go only to the owner's own chat."""
    subject: NotRequired[str]
    """For email."""
    html: NotRequired[str]
    """For email: sent beside the cards' plain text."""
    images: NotRequired[dict[str, str]]
    """For email: base64 PNGs that `html` refers to as `cid:NAME`."""
    about: NotRequired[str]
    """Comes back as `Incoming.about` when the owner replies to this message."""
    wants_reply: NotRequired[bool]
    """Asks the app to open a reply to this message."""


class Origin(TypedDict):
    """Where a message that Jingu sends unasked comes from, as its chat's conversation records it."""

    source: str
    private: bool
    outside: bool
    """It may hold text from outside: a page, a mail, a calendar, a skill's output."""
    cause: NotRequired[str]
    """Why it was sent, for the model."""
    material: NotRequired[str]
    """The event behind it."""
    task: NotRequired[str]
    """The task whose answer it is, and whose files it shows."""


def card(*blocks: Block) -> Card:
    return {"blocks": list(blocks), "buttons": []}


def plain(text: str) -> Message:
    return {"cards": [card({"style": "text", "text": text})]}


def as_text(message: Message) -> str:
    return "\n\n".join("\n".join(block["text"] for block in card["blocks"]) for card in message["cards"])


@dataclass(frozen=True)
class Incoming:
    """A message or a button press from someone on the allow-list."""

    id: str
    """Unique to it, and the same if it is handled again after a crash."""
    channel: str
    chat: str
    user: str
    text: str = ""
    action: str = ""
    about: str = ""
    group: bool = False
    files: tuple[StoredFile, ...] = ()
    material: str = ""
    """Forwarded messages and transcripts of recordings. It is data, not the owner's word."""
    spoken: bool = False
    """`text` is the transcript of a voice clip."""


Receiver = Callable[[Incoming], Awaitable[None]]
"""Acts on what came in, and answers through the outbox."""


class Undelivered(Unavailable):
    """A send failed. It is tried again, not before `retry_after` seconds, unless it is `permanent`."""

    def __init__(self, message: str, *, retry_after: float = 0.0, permanent: bool = False) -> None:
        super().__init__(message)
        self.retry_after, self.permanent = retry_after, permanent


class Channel(Protocol):
    name: str
    interactive: bool
    """The owner can answer here, with buttons or words."""

    def owner_chats(self) -> list[str]:
        """Returns the chats where messages for the owner go."""

    def parts(self, message: Message) -> int:
        """Returns how many sends the message takes. Always the same for the same message."""

    async def send(self, chat: str, message: Message, part: int) -> str:
        """Sends one part and returns the channel's id for it. Raises `Undelivered`."""

    async def typing(self, chat: str) -> None:
        """Shows for a few seconds that an answer is on its way, if the channel can. Never raises."""

    def status(self) -> str:
        """Returns `ok`, or what is wrong and the remedy."""
