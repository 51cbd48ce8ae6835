"""What the adapter for a vendor's SDK does. The SDK's types and exceptions stop there."""

from __future__ import annotations

import math
from collections.abc import AsyncGenerator, Mapping
from dataclasses import dataclass, field
from typing import Any, Literal, Protocol

from jingu.platform.models.request import Request
from jingu.platform.models.settings import Target
from jingu.platform.models.types import Image, Stop, ToolCall, Turn, Usage

Quirk = Literal[
    "other_cap_field",
    "no_json_schema",
    "no_json_mode",
    "no_stream_usage",
    "no_forced_tool",
    "no_reasoning_with_tools",
    "needs_responses",
    "needs_reasoning",
    "needs_signature",
    "no_thinking_back",
    "no_caching",
    "thinks",
]
"""A way in which a served model departs from what Jingu tries first."""

CONNECT_S = 10
NO_KEY = "none"
"""Sent to a server that wants no key. Given none, an SDK would look for the user's other credentials."""
UNREADABLE = (ValueError, TypeError, LookupError, AttributeError)
"""What reading an answer of the wrong shape raises: the SDKs do not validate answers."""


@dataclass
class Answer:
    text: str
    calls: list[ToolCall]
    stop: Stop
    usage: Usage | None
    thought: bool = False
    opaque: dict[str, Any] = field(default_factory=dict)


class Failure(Exception):
    """`status` is the HTTP status, or 0 if the request was not refused with one."""

    def __init__(
        self,
        kind: Literal["refused", "unreachable", "broken", "unreadable", "late", "truncated"],
        detail: str,
        status: int = 0,
        retry_after: float = 0,
    ) -> None:
        super().__init__(detail)
        self.kind, self.detail, self.status, self.retry_after = kind, detail, status, retry_after

    @classmethod
    def refusal(cls, status: int, body: object, headers: Mapping[str, str]) -> Failure:
        while isinstance(body, dict) and (inner := body.get("error") or body.get("message")):
            body = inner
        if status < 300:
            return cls("broken", str(body))
        try:
            pause = float(headers.get("retry-after", "0"))
        except ValueError:
            pause = 0
        return cls("refused", str(body or ""), status, pause if math.isfinite(pause) else 0)

    @property
    def free(self) -> bool:
        """Returns whether the provider cannot have charged for the request."""
        return self.kind in ("refused", "unreachable")

    @property
    def passing(self) -> bool:
        """Returns whether the same request may well succeed in a moment."""
        return self.kind in ("unreachable", "broken") or self.status in (408, 409, 429) or self.status >= 500

    @property
    def is_about_the_request(self) -> bool:
        return self.kind == "truncated" or self.status in (400, 413, 422)

    def blames(self, *words: str) -> bool:
        return self.status in (400, 422, 500, 501) and any(word in self.detail.lower() for word in words)


class Adapter(Protocol):
    def send(
        self, target: Target, request: Request, quirks: frozenset[Quirk]
    ) -> AsyncGenerator[str | Answer, None]:
        """Makes one request. Yields the pieces of text if it streams, then the answer. Raises `Failure`."""

    def suspects(self, request: Request, failure: Failure) -> list[Quirk]:
        """Returns the quirks that would explain the failure, likeliest first."""

    async def close(self) -> None: ...


def own_thinking(turn: Turn, target: Target) -> dict[str, Any]:
    """Returns the turn's `opaque` if this model wrote it. No other model can take it back."""
    opaque = turn.get("opaque", {})
    return opaque if opaque.get("model") == target.name else {}


def says_the_same(turn: Turn, text: str, calls: list[ToolCall]) -> bool:
    """Returns whether the turn still has the text and the calls that the model gave."""
    kept = [call["id"] for call in turn.get("calls", ())]
    return turn["text"].strip() == text.strip() and kept == [call["id"] for call in calls]


def data_url(image: Image) -> str:
    return f"data:{image['media_type']};base64,{image['data']}"


def number(usage: Mapping[str, Any], name: str) -> int:
    value = usage.get(name)
    return max(0, int(value)) if isinstance(value, int | float) and math.isfinite(value) else 0
