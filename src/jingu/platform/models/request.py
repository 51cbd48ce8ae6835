"""A call's content, made fit for any provider."""

from __future__ import annotations

import json
import re
from collections.abc import Sequence
from dataclasses import dataclass, replace
from functools import cached_property
from typing import Any, TypeVar

from jingu.platform.errors import Invalid, JinguError
from jingu.platform.models.replies import estimate_tokens
from jingu.platform.models.types import ANY_TOOL, Tool, ToolCall, Turn
from jingu.platform.security.masking import Mask
from jingu.platform.values import dumps, fingerprint, loads, printable

T = TypeVar("T")
_IMAGE_TOKENS, _IMAGE_TOKENS_AT_MOST = 1500, 6000
_TOOL_PREAMBLE_TOKENS = 600
_AT_LEAST_A_TOKEN = re.compile(r"[A-Za-z]+|[0-9]{1,3}|[\u3000-\ud7ff]{1,2}|[^\x00-\x7f]{1,6}")
_CALL_ID = re.compile(r"[A-Za-z0-9_-]{1,40}")


@dataclass(frozen=True)
class Request:
    system: str
    turns: list[Turn]
    max_tokens: int
    tools: Sequence[Tool] = ()
    force_tool: str | None = None
    json: bool = False
    stream: bool = False
    schema: dict[str, Any] | None = None

    @property
    def likely_tokens(self) -> int:
        return estimate_tokens(self._text) + 4 * len(self.turns) + _IMAGE_TOKENS * self._images

    @property
    def most_tokens(self) -> int:
        """Returns an upper bound on the input: no token is shorter than a byte."""
        framing = 32 + 8 * len(self.turns) + (_TOOL_PREAMBLE_TOKENS if self.tools else 0)
        return len(self._text.encode()) + framing + _IMAGE_TOKENS_AT_MOST * self._images

    @property
    def fewest_tokens(self) -> int:
        """Returns a lower bound on the input: its words, numbers and short runs of other scripts."""
        text = "\n".join([self.system, *(turn["text"] for turn in self.turns)])
        return min(len(_AT_LEAST_A_TOKEN.findall(text)), estimate_tokens(text) * 9 // 10)

    @cached_property
    def _text(self) -> str:
        extras = [*self.tools, *(turn.get(key) for turn in self.turns for key in ("calls", "opaque"))]
        return "\n".join([self.system, *(t["text"] for t in self.turns), *map(dumps, filter(None, extras))])

    @property
    def _images(self) -> int:
        return sum(max(1, image.get("pages", 1)) for turn in self.turns for image in turn.get("images", ()))


def prepare(request: Request, mask: Mask) -> Request:
    """Masks the request's secrets, and gives it the shape that the strictest provider demands."""
    if request.max_tokens < 1:
        raise Invalid(f"max_tokens must be at least 1, not {request.max_tokens}.")
    if request.force_tool and all(request.force_tool not in (t["name"], ANY_TOOL) for t in request.tools):
        raise Invalid(f"The model cannot be made to call {request.force_tool!r}, which it is not offered.")
    system = request.system
    if request.json or request.schema:
        # OpenAI refuses its JSON mode unless the prompt says JSON, and other servers have no such mode.
        system = f"{system}\n\nAnswer with one JSON object and nothing else.".lstrip()
    if request.schema:
        # Some servers take a response format and ignore it.
        system += f" It must fit this JSON Schema: {dumps(request.schema)}"
    tools: list[Tool] = [
        {**tool, "parameters": {"type": "object", "properties": {}, **tool["parameters"]}}
        for tool in request.tools
    ]
    for tool in tools:
        match {"required": [], **tool["parameters"]}:
            case {"properties": dict(), "required": list(names)} if all(isinstance(n, str) for n in names):
                continue
        raise Invalid(f"The parameters of the tool {tool['name']!r} are not the JSON Schema of an object.")
    return replace(
        request,
        system=_clean(system, mask),
        turns=_well_formed([_clean_turn(turn, mask) for turn in request.turns]),
        tools=_clean(tools, mask),
        json=request.json or bool(request.schema),
        schema=_clean(request.schema, mask),
    )


def call_id(text: str) -> str:
    """Returns an id that both providers take, whichever server made it."""
    return text if _CALL_ID.fullmatch(text) else f"call_{fingerprint(text)}"


def _clean(value: T, mask: Mask) -> T:
    return _encodable(mask(value))  # type: ignore[no-any-return]


def _encodable(value: Any) -> Any:
    if isinstance(value, dict):
        return {_encodable(key): _encodable(item) for key, item in value.items()}
    if isinstance(value, list):
        return [_encodable(item) for item in value]
    return printable(value) if isinstance(value, str) else value


def _clean_turn(turn: Turn, mask: Mask) -> Turn:
    clean: Turn = {"role": turn["role"], "text": _clean(turn["text"], mask)}
    if turn["role"] == "assistant":
        clean["calls"] = [_clean_call(call, mask) for call in turn.get("calls") or ()]
        # Signed thinking cannot be edited, so any that holds a secret is left out.
        if (opaque := turn.get("opaque")) and _clean(opaque, mask) == opaque:
            clean["opaque"] = opaque
        return clean
    clean["images"] = turn.get("images") or []
    if turn["role"] == "tool":
        clean["call_id"] = call_id(turn.get("call_id", ""))
    return clean


def _clean_call(call: ToolCall, mask: Mask) -> ToolCall:
    try:
        arguments = loads(call["arguments"])
    except JinguError:
        arguments = None
    # Servers refuse a whole conversation over one earlier call whose arguments do not parse.
    text = json.dumps(_clean(arguments, mask) if isinstance(arguments, dict) else {}, ensure_ascii=False)
    return {"id": call_id(call["id"]), "name": _clean(call["name"], mask), "arguments": text}


def _well_formed(turns: list[Turn]) -> list[Turn]:
    """Mends a conversation that was cancelled or trimmed: each call is followed by its one result."""
    mended: list[Turn] = []
    for position, turn in enumerate(turns):
        if turn["role"] == "tool" or not (turn["text"].strip() or turn.get("calls") or turn.get("images")):
            continue
        mended.append(turn)
        if calls := turn.get("calls"):
            results: dict[str, Turn] = {}
            for later in turns[position + 1 :]:
                if later["role"] == "assistant":
                    break
                results[later.get("call_id", "")] = later
            for call in calls:
                lost: Turn = {"role": "tool", "call_id": call["id"], "text": "(no result was recorded)"}
                mended.append(results.get(call["id"], lost))
    if mended and mended[0]["role"] != "user":
        mended.insert(0, {"role": "user", "text": "(earlier turns are left out)"})
    if not mended or mended[-1]["role"] == "assistant":
        mended.append({"role": "user", "text": "Go on."})
    return mended
