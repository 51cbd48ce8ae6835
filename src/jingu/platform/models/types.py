"""What callers hand to a model and get back, the same for every provider."""

from __future__ import annotations

from dataclasses import dataclass, field
from typing import Any, Literal, NamedTuple, NotRequired

from typing_extensions import TypedDict

from jingu.platform.errors import Unavailable
from jingu.platform.messaging.messages import Image as Image

Tier = Literal["cheap", "strong"]
Stop = Literal["end", "tools", "length", "refusal"]
PDF = "application/pdf"
ANY_TOOL = "*"
"""As `force_tool`: the model must call a tool, and chooses which."""


class ModelError(Unavailable):
    """No model gave an answer."""


class NoModel(ModelError):
    """None is set up, or no local one for private data."""


class CapReached(ModelError):
    """Today's spending cap, or the judge's share of it, has no room for the call."""


class BadAnswer(ModelError):
    """The model's answer was not of the type asked for. `text` is what it said."""

    def __init__(self, message: str, text: str) -> None:
        super().__init__(message)
        self.text = text


class ToolCall(TypedDict):
    id: str
    name: str
    arguments: str
    """JSON text as the model wrote it, so it may be invalid."""


class Turn(TypedDict):
    role: Literal["user", "assistant", "tool"]
    text: str
    calls: NotRequired[list[ToolCall]]
    call_id: NotRequired[str]
    """Of a tool turn: the call that it answers."""
    images: NotRequired[list[Image]]
    opaque: NotRequired[dict[str, Any]]
    """What the model that wrote this turn wants back unchanged, such as its thinking."""


class Tool(TypedDict):
    name: str
    description: str
    parameters: dict[str, Any]
    """A JSON Schema."""


class Usage(NamedTuple):
    input: int = 0
    """Includes the tokens read from and written to the provider's cache."""
    output: int = 0
    cache_read: int = 0
    cache_write: int = 0

    @property
    def total(self) -> int:
        return self.input + self.output


@dataclass(frozen=True)
class Completion:
    text: str
    calls: list[ToolCall] = field(default_factory=list)
    """Empty unless `stop` is "tools": a call that was cut short is never handed on."""
    stop: Stop = "end"
    model: str = ""
    """As `provider:model`."""
    input_tokens: int = 0
    output_tokens: int = 0
    cost: float | None = None
    """In US dollars, or None if the model's price is unknown."""
    opaque: dict[str, Any] = field(default_factory=dict, repr=False)

    def turn(self) -> Turn:
        """Returns this answer as the next turn of the conversation."""
        turn: Turn = {"role": "assistant", "text": self.text}
        if self.calls:
            turn["calls"] = list(self.calls)
        if self.opaque:
            turn["opaque"] = {"model": self.model, **self.opaque}
        return turn
