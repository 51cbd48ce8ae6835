"""Writes Chat Completions requests for OpenAI-compatible servers, and reads their answers."""

from __future__ import annotations

import json
from collections.abc import Iterator
from typing import Any

from jingu.platform.models.adapter import Answer, Failure, Quirk, data_url, number, own_thinking
from jingu.platform.models.request import Request
from jingu.platform.models.schemas import is_strict
from jingu.platform.models.settings import Target
from jingu.platform.models.types import ANY_TOOL, PDF, Image, Stop, ToolCall, Turn, Usage

PATH = "/chat/completions"
_STANDARD_MEMBERS = {"role", "content", "tool_calls", "function_call", "refusal", "annotations", "index"}
_UNSIGNED = {"google": {"thought_signature": "skip_thought_signature_validator"}}
"""What Gemini takes for the signature of a call that it did not make itself."""
_STOPS: dict[str, Stop] = {
    "stop": "end",
    "eos": "end",
    "eos_token": "end",
    "tool_calls": "end",
    "function_call": "end",
    "length": "length",
    "model_length": "length",
    "content_filter": "refusal",
}


def body(target: Target, request: Request, quirks: frozenset[Quirk]) -> dict[str, Any]:
    sent: dict[str, Any] = {
        "model": target.model,
        "messages": list(_messages(request, target, quirks)),
        # Many servers silently ignore the newer name.
        "max_completion_tokens" if "other_cap_field" in quirks else "max_tokens": request.max_tokens,
    }
    if request.tools:
        sent["tools"] = [{"type": "function", "function": tool} for tool in request.tools]
        if "no_reasoning_with_tools" in quirks:
            sent["reasoning_effort"] = "none"
    if name := request.force_tool:
        sent["tool_choice"] = (
            "required" if name == ANY_TOOL else {"type": "function", "function": {"name": name}}
        )
    if schema := request.schema:
        shape = {"name": "answer", "schema": schema, "strict": is_strict(schema)}
        sent["response_format"] = {"type": "json_schema", "json_schema": shape}
    elif request.json:
        sent["response_format"] = {"type": "json_object"}
    if request.stream:
        sent["stream"] = True
        if "no_stream_usage" not in quirks:
            sent["stream_options"] = {"include_usage": True}
    return sent


def _messages(request: Request, target: Target, quirks: frozenset[Quirk]) -> Iterator[dict[str, Any]]:
    if request.system.strip():
        yield {"role": "system", "content": request.system}
    # Many chat templates want the roles to alternate, and only a user's message can hold an image.
    texts, images = list[str](), list[Image]()
    for turn in request.turns:
        if turn["role"] == "assistant":
            yield from _user(texts, images)
            yield _assistant(turn, target, quirks)
            texts, images = [], []
            continue
        images += turn.get("images", ())
        if turn["role"] == "tool":
            yield {"role": "tool", "tool_call_id": turn["call_id"], "content": turn["text"]}
        elif turn["text"]:
            texts.append(turn["text"])
    yield from _user(texts, images)


def _user(texts: list[str], images: list[Image]) -> Iterator[dict[str, Any]]:
    if images:
        parts: list[Any] = [{"type": "text", "text": text} for text in texts]
        yield {
            "role": "user",
            "content": parts + [_attachment(image) for image in images],
        }
    elif texts:
        yield {"role": "user", "content": "\n\n".join(texts)}


def _attachment(image: Image) -> dict[str, Any]:
    if image["media_type"] == PDF:
        return {"type": "file", "file": {"filename": "attachment.pdf", "file_data": data_url(image)}}
    return {"type": "image_url", "image_url": {"url": data_url(image)}}


def _assistant(turn: Turn, target: Target, quirks: frozenset[Quirk]) -> dict[str, Any]:
    message: dict[str, Any] = {"role": "assistant", "content": turn["text"]}
    if calls := turn.get("calls"):
        message["tool_calls"] = [
            {"id": c["id"], "type": "function", "function": {"name": c["name"], "arguments": c["arguments"]}}
            for c in calls
        ]
        opaque = own_thinking(turn, target)
        message.update(opaque.get("message", {}))
        for call, extra in zip(message["tool_calls"], opaque.get("calls", ()), strict=False):
            call.update(extra)
        if "needs_signature" in quirks:
            message["tool_calls"][0].setdefault("extra_content", _UNSIGNED)
    # The turn may be another model's, or from an earlier task, whose reasoning is not kept.
    if "needs_reasoning" in quirks:
        message.setdefault("reasoning_content", " ")
    return message


class Reader:
    """Gathers a whole answer, or the chunks of a streamed one."""

    def __init__(self) -> None:
        self.finish = self._text = ""
        self._refused = False
        self._members: dict[str, Any] = {}
        """The server's own members of the message, such as `reasoning_content`."""
        self._calls: list[ToolCall] = []
        self._extras: list[dict[str, Any]] = []
        self._positions: dict[object, int] = {}
        self._usage: dict[str, Any] = {}

    def take_whole(self, response: dict[str, Any]) -> None:
        self._take(response, "message")

    def take_event(self, event: dict[str, Any]) -> str:
        """Returns the text that the event adds."""
        return self._take(event, "delta")

    def _take(self, data: dict[str, Any], part: str) -> str:
        if data.get("error"):
            raise Failure.refusal(200, data, {})
        self._usage = data.get("usage") or self._usage
        if part == "delta" and not data.get("choices"):
            return ""
        choice = data["choices"][0]
        message = choice.get(part) or {}
        self.finish = choice.get("finish_reason") or self.finish
        for name, value in message.items():
            if value and name not in _STANDARD_MEMBERS:
                continued = name in self._members and isinstance(value, str | list)
                self._members[name] = self._members[name] + value if continued else value
        self._refused |= bool(message.get("refusal"))
        for call in message.get("tool_calls") or ():
            self._take_call(call, whole=part == "message")
        content = message.get("content") or message.get("refusal") or ""
        if isinstance(content, list):
            content = "".join(block["text"] for block in content if block.get("type") == "text")
        self._text += content
        return str(content)

    def answer(self) -> Answer:
        if (stop := _STOPS.get(self.finish or "stop")) is None:
            raise Failure("broken", f"it stopped for the reason {self.finish!r}")
        cached = self._usage.get("prompt_tokens_details") or {}
        usage = Usage(
            number(self._usage, "prompt_tokens"),
            number(self._usage, "completion_tokens"),
            number(cached, "cached_tokens"),
            number(cached, "cache_write_tokens"),
        )
        hidden = number(self._usage.get("completion_tokens_details") or {}, "reasoning_tokens")
        opaque: dict[str, Any] = {}
        # Within a tool loop, some servers want the reasoning or its signature back.
        if self._calls and self._members:
            opaque["message"] = self._members
        if any(self._extras):
            opaque["calls"] = self._extras
        return Answer(
            self._text,
            self._calls,
            "refusal" if self._refused else stop,
            usage if usage.input else None,
            hidden > 0 or any(name.startswith("reasoning") for name in self._members),
            opaque,
        )

    def _take_call(self, data: dict[str, Any], *, whole: bool) -> None:
        function = data.get("function") or {}
        index = data.get("index")
        # Some servers leave out the index, and some repeat the id and name in every chunk.
        if whole or index not in self._positions or (index is None and function.get("name")):
            self._positions[index] = len(self._calls)
            self._calls.append({"id": "", "name": "", "arguments": ""})
            self._extras.append({})
        call, arguments = self._calls[self._positions[index]], function.get("arguments") or ""
        call["id"] = call["id"] or str(data.get("id") or "")
        call["name"] = call["name"] or str(function.get("name") or "")
        call["arguments"] += arguments if isinstance(arguments, str) else json.dumps(arguments)
        if extra := data.get("extra_content"):
            self._extras[self._positions[index]]["extra_content"] = extra
