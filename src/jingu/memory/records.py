"""Defines memory's records. Times are seconds since the epoch, and the search index sets `edition`."""

from dataclasses import dataclass
from typing import Literal, NotRequired, get_args

from typing_extensions import TypedDict

from jingu.platform.settings import setting
from jingu.platform.values import fingerprint

Kind = Literal["preference", "fact", "identity", "instruction", "lesson", "constraint"]
KINDS: tuple[Kind, ...] = get_args(Kind)
OPEN, PRIVATE = "open", "private"
UNJUDGED = "Not judged."
"""How the outcome of an episode with no verdict begins."""


@dataclass(frozen=True)
class MemorySettings:
    """Memory"""

    message_days: int = setting(
        "JINGU_RECALL_DAYS",
        400,
        "Days for which your messages can be recalled in other conversations.",
        least=1,
    )
    messages: int = setting("JINGU_RECALL_MESSAGES", 50_000, "The most messages kept for that.", least=1)
    episodes: int = setting(
        "JINGU_KEEP_EPISODES", 2000, "The most records of past tasks that are kept.", least=1
    )
    profile_tokens: int = setting(
        "JINGU_PROFILE_TOKENS", 200, "The size of the profile, which is in every prompt.", least=0
    )
    recall_tokens: int = setting(
        "JINGU_RECALL_TOKENS", 300, "The most that search adds to a prompt from memory.", least=0
    )


class EarlierText(TypedDict):
    """What a memory said before it was replaced."""

    text: str
    at: float
    source: str
    topics: str
    value: str


class Fact(TypedDict):
    """A long-term memory."""

    id: str
    kind: Kind
    text: str
    source: str
    trace_id: str
    at: float
    """When it was last told."""
    private: bool
    told: bool
    """It comes from the owner's words, and not from the agent's thoughts."""
    messages: list[str]
    """The messages that told it."""
    topics: NotRequired[str]
    """Search words for the requests in which it matters. Absent until someone has been asked for them."""
    value: NotRequired[str]
    """The words of the text that it discloses, which forgetting takes out of conversations."""
    kind_chosen: NotRequired[bool]
    """The kind is not just the default."""
    pinned: NotRequired[bool]
    """The owner put it first in the profile."""
    history: NotRequired[list[EarlierText]]
    """Newest first."""
    edition: str


class Message(TypedDict):
    """The owner's words."""

    id: str
    text: str
    """Empty once forgotten. The record stays, so that a repeated delivery does not bring it back."""
    conversation: str
    source: str
    trace_id: str
    at: float
    private: bool
    pending: bool
    """An earlier release queued it for the model to read."""
    outdated: NotRequired[bool]
    """What it told has been replaced, so only a search finds it."""
    edition: str


class Episode(TypedDict):
    id: str
    asked: str
    outcome: str
    tools: list[str]
    lesson: str
    trace_id: str
    at: float
    private: bool
    edition: str


class Note(TypedDict):
    id: str
    project: str
    title: str
    body: str
    tags: list[str]
    source: str
    created: float
    updated: float
    private: bool
    edited: bool
    """The owner wrote this text, so saving under the same key must not lose it."""
    hidden: NotRequired[list[str]]
    """Forgotten passages, which stay in the owner's text but are shown to no model."""
    edition: str


def message_id(key: str) -> str:
    return fingerprint("message", key)[:14]


def episode_id(key: str) -> str:
    return fingerprint("episode", key)[:14]


def scope(private: bool) -> str:
    return PRIVATE if private else OPEN


def visible_scopes(private: bool) -> list[str]:
    """Returns the scopes that a conversation may see."""
    return [OPEN, PRIVATE] if private else [OPEN]
