"""Writes requests for OpenAI's Responses API, and reads its answers."""

from __future__ import annotations

from collections.abc import Iterator
from typing import Any

from jingu.platform.models.adapter import (
    Answer,
    Failure,
    Quirk,
    data_url,
    number,
    own_thinking,
    says_the_same,
)
from jingu.platform.models.request import Request
from jingu.platform.models.schemas import is_strict
from jingu.platform.models.settings import Target
from jingu.platform.models.types import ANY_TOOL, PDF, Image, Stop, ToolCall, Turn, Usage

PATH = "/responses"
Item = dict[str, Any]
_LEAST_OUTPUT_TOKENS = 16
_STOPS: dict[str, Stop] = {"completed": "end", "max_output_tokens": "length", "content_filter": "refusal"}


def body(target: Target, request: Request, quirks: frozenset[Quirk]) -> dict[str, Any]:
    # Not as `instructions`, where the JSON mode does not look for the word JSON that it demands.
    system = [{"role": "developer", "content": request.system}] if request.system.strip() else []
    sent: dict[str, Any] = {
        "model": target.model,
        "input": [*system, *(item for turn in request.turns for item in _items(turn, target))],
        "max_output_tokens": max(request.max_tokens, _LEAST_OUTPUT_TOKENS),
        "store": False,
        "stream": request.stream,
    }
    if request.tools:
        # Tools are strict here by default, which would make every parameter required.
        sent["tools"] = [{"type": "function", **tool, "strict": False} for tool in request.tools]
        if "no_thinking_back" not in quirks:
            sent["include"] = ["reasoning.encrypted_content"]
    if name := request.force_tool:
        sent["tool_choice"] = "required" if name == ANY_TOOL else {"type": "function", "name": name}
    if schema := request.schema:
        shape = {"type": "json_schema", "name": "answer", "schema": schema, "strict": is_strict(schema)}
        sent["text"] = {"format": shape}
    elif request.json:
        sent["text"] = {"format": {"type": "json_object"}}
    return sent


def _attachment(image: Image) -> Item:
    if image["media_type"] == PDF:
        return {"type": "input_file", "filename": "attachment.pdf", "file_data": data_url(image)}
    return {"type": "input_image", "image_url": data_url(image)}


def _items(turn: Turn, target: Target) -> Iterator[Item]:
    text = turn["text"]
    if turn["role"] != "assistant":
        images = [_attachment(image) for image in turn.get("images", ())]
        content = [{"type": "input_text", "text": text}] * bool(text) + images if images else text
        if turn["role"] == "tool":
            yield {"type": "function_call_output", "call_id": turn["call_id"], "output": content}
        else:
            yield {"role": "user", "content": content}
    elif (items := own_thinking(turn, target).get("items")) and says_the_same(turn, *_visible(items)):
        yield from items
    else:
        if text.strip():
            yield {"role": "assistant", "content": text}
        for c in turn.get("calls", ()):
            yield {
                "type": "function_call",
                "call_id": c["id"],
                "name": c["name"],
                "arguments": c["arguments"],
            }


def _parts(items: list[Item]) -> list[Item]:
    return [part for item in items if item["type"] == "message" for part in item["content"]]


def _visible(items: list[Item]) -> tuple[str, list[ToolCall]]:
    calls: list[ToolCall] = [
        {"id": item["call_id"], "name": item["name"], "arguments": item["arguments"]}
        for item in items
        if item["type"] == "function_call"
    ]
    return "".join(part.get("text") or part.get("refusal") or "" for part in _parts(items)), calls


class Reader:
    """Gathers an answer. The last event of a stream holds the whole of it."""

    def __init__(self) -> None:
        self.finish = ""
        self._response: dict[str, Any] = {}

    def take_whole(self, response: dict[str, Any]) -> None:
        if response.get("error"):
            raise Failure.refusal(200, response, {})
        self._response = response
        self.finish = (response.get("incomplete_details") or {}).get("reason") or response["status"]

    def take_event(self, event: dict[str, Any]) -> str:
        """Returns the text that the event adds."""
        match event["type"]:
            case "response.output_text.delta":
                return str(event["delta"])
            case "response.completed" | "response.incomplete" | "response.failed":
                self.take_whole(event["response"])
            case "error":
                raise Failure.refusal(200, event, {})
        return ""

    def answer(self) -> Answer:
        if (stop := _STOPS.get(self.finish)) is None:
            raise Failure("broken", f"it stopped for the reason {self.finish!r}")
        items, counts = self._response["output"], self._response.get("usage") or {}
        cached = counts.get("input_tokens_details") or {}
        usage = Usage(
            number(counts, "input_tokens"),
            number(counts, "output_tokens"),
            number(cached, "cached_tokens"),
            number(cached, "cache_write_tokens"),
        )
        text, calls = _visible(items)
        thoughts = [item for item in items if item["type"] == "reasoning"]
        # OpenAI stores nothing for Jingu, so reasoning can go back only with its encrypted content.
        returnable = calls and thoughts and all(item.get("encrypted_content") for item in thoughts)
        return Answer(
            text,
            calls,
            "refusal" if any(part["type"] == "refusal" for part in _parts(items)) else stop,
            usage if usage.input else None,
            bool(thoughts),
            {"items": items} if returnable else {},
        )
