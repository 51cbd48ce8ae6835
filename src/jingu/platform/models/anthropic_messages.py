"""Anthropic's Messages API."""

from __future__ import annotations

import json
from collections.abc import AsyncGenerator
from contextlib import suppress
from typing import Any

import anthropic

from jingu.platform.models.adapter import (
    NO_KEY,
    UNREADABLE,
    Answer,
    Failure,
    Quirk,
    number,
    own_thinking,
    says_the_same,
)
from jingu.platform.models.request import Request
from jingu.platform.models.schemas import is_strict
from jingu.platform.models.settings import Endpoint, Target
from jingu.platform.models.transport import TIMEOUT, TransportError, http_client, lost
from jingu.platform.models.types import ANY_TOOL, PDF, Stop, ToolCall, Turn, Usage
from jingu.platform.values import fingerprint

Block = dict[str, Any]
_STOPS: dict[str, Stop] = {
    "end_turn": "end",
    "stop_sequence": "end",
    "tool_use": "end",
    "max_tokens": "length",
    "model_context_window_exceeded": "length",
    "refusal": "refusal",
}


class AnthropicMessages:
    def __init__(self, endpoint: Endpoint) -> None:
        self._client = anthropic.AsyncAnthropic(
            api_key=endpoint.key or NO_KEY,
            base_url=endpoint.url,
            max_retries=0,
            timeout=TIMEOUT,
            http_client=http_client(endpoint),
        )

    async def close(self) -> None:
        await self._client.close()

    async def send(
        self, target: Target, request: Request, quirks: frozenset[Quirk]
    ) -> AsyncGenerator[str | Answer, None]:
        body = _body(target, request, quirks)
        try:
            # `messages.create` sends the same, but its typed copies cost megabytes and milliseconds.
            response: Any = await self._client.post(
                "/v1/messages",
                body=body,
                cast_to=object,
                stream=request.stream,
                stream_cls=anthropic.AsyncStream[object],
            )
            if request.stream:
                message: dict[str, Any] = {"content": [], "usage": {}}
                async with response:
                    async for event in response:
                        if piece := _apply(message, event):
                            yield piece
                if not message.get("stop_reason"):
                    raise Failure("broken", "the stream ended before the answer did")
            else:
                message = response
            yield _answer(message, _prefix(body))
        except anthropic.APIStatusError as error:
            raise Failure.refusal(error.status_code, error.body, error.response.headers) from error
        except (anthropic.APIError, TransportError) as error:
            raise lost(error) from error
        except UNREADABLE as error:
            raise Failure("unreadable", "it is not a message") from error

    def suspects(self, request: Request, failure: Failure) -> list[Quirk]:
        signs: dict[Quirk, object] = {
            "no_forced_tool": request.force_tool and failure.blames("tool_choice"),
            "no_json_schema": request.schema and failure.blames("output_config", "output format", "schema"),
            "no_thinking_back": failure.blames("signature", "thinking"),
            "no_caching": request.tools and failure.blames("cache_control"),
        }
        return [quirk for quirk, seen in signs.items() if seen]


def _body(target: Target, request: Request, quirks: frozenset[Quirk]) -> dict[str, Any]:
    messages: list[dict[str, Any]] = []
    body: dict[str, Any] = {"model": target.model, "max_tokens": request.max_tokens, "messages": messages}
    if request.system.strip():
        body["system"] = request.system
    if request.tools:
        body["tools"] = [
            {"name": tool["name"], "description": tool["description"], "input_schema": tool["parameters"]}
            for tool in request.tools
        ]
        if request.force_tool == ANY_TOOL:
            body["tool_choice"] = {"type": "any"}
        elif request.force_tool:
            body["tool_choice"] = {"type": "tool", "name": request.force_tool}
        # Writing to the cache costs extra, which pays only in a tool loop, where the prefix comes again.
        elif "no_caching" not in quirks:
            body["cache_control"] = {"type": "ephemeral"}
    if request.schema and is_strict(request.schema):
        body["output_config"] = {"format": {"type": "json_schema", "schema": request.schema}}
    if request.stream:
        body["stream"] = True
    for turn in request.turns:
        role = "assistant" if turn["role"] == "assistant" else "user"
        blocks = _signed_blocks(turn, target, body) or _blocks(turn)
        if not messages or messages[-1]["role"] != role:
            messages.append({"role": role, "content": []})
        messages[-1]["content"] += blocks
    return body


def _prefix(body: dict[str, Any]) -> str:
    """Fingerprints all that the next thinking block's signature is bound to."""
    return fingerprint(body.get("system"), body.get("tools"), body["messages"])


def _signed_blocks(turn: Turn, target: Target, body: dict[str, Any]) -> list[Block]:
    """Returns the turn with its thinking, if neither the turn nor the `body` before it has changed since."""
    opaque = own_thinking(turn, target)
    if (
        "after" in opaque
        and opaque["after"] == _prefix(body)
        and says_the_same(turn, *_visible(opaque["blocks"]))
    ):
        return [block for block in opaque["blocks"] if block["type"] != "text" or block["text"].strip()]
    return []


def _blocks(turn: Turn) -> list[Block]:
    blocks: list[Block] = [
        {
            "type": "document" if i["media_type"] == PDF else "image",
            "source": {"type": "base64", "media_type": i["media_type"], "data": i["data"]},
        }
        for i in turn.get("images", ())
    ]
    if turn["text"].strip():
        blocks.append({"type": "text", "text": turn["text"]})
    if turn["role"] == "tool":
        return [{"type": "tool_result", "tool_use_id": turn["call_id"], "content": blocks or "(nothing)"}]
    return blocks + [
        {"type": "tool_use", "id": call["id"], "name": call["name"], "input": json.loads(call["arguments"])}
        for call in turn.get("calls", ())
    ]


def _visible(blocks: list[Block]) -> tuple[str, list[ToolCall]]:
    calls: list[ToolCall] = [
        {
            "id": block["id"],
            "name": block["name"],
            "arguments": block.get("partial_json") or json.dumps(block["input"], ensure_ascii=False),
        }
        for block in blocks
        if block["type"] == "tool_use"
    ]
    return "".join(block["text"] for block in blocks if block["type"] == "text"), calls


def _apply(message: dict[str, Any], event: dict[str, Any]) -> str:
    """Adds a stream's event to the message, and returns the text that it brings."""
    match event["type"]:
        case "message_start":
            message["usage"] = event["message"].get("usage") or {}
        case "content_block_start":
            message["content"].append(event["content_block"])
            return str(event["content_block"].get("text") or "")
        case "content_block_delta":
            block, delta = message["content"][event["index"]], event["delta"]
            for name in delta.keys() & {"text", "thinking", "signature", "partial_json"}:
                block[name] = (block.get(name) or "") + delta[name]
            return str(delta.get("text") or "")
        case "content_block_stop":
            block = message["content"][event["index"]]
            # Arguments that do not parse stay as they were written.
            with suppress(KeyError, ValueError):
                block["input"] = json.loads(block["partial_json"] or "{}")
                del block["partial_json"]
        case "message_delta":
            message["stop_reason"] = event["delta"].get("stop_reason")
            message["usage"] |= {name: count for name, count in (event.get("usage") or {}).items() if count}
    return ""


def _answer(message: dict[str, Any], prefix: str) -> Answer:
    blocks, counts = message["content"], message.get("usage") or {}
    if (stop := _STOPS.get(reason := message.get("stop_reason") or "end_turn")) is None:
        raise Failure("broken", f"it stopped for the reason {reason!r}")
    read, written = number(counts, "cache_read_input_tokens"), number(counts, "cache_creation_input_tokens")
    usage = Usage(
        number(counts, "input_tokens") + read + written, number(counts, "output_tokens"), read, written
    )
    text, calls = _visible(blocks)
    thought = any(block["type"] in ("thinking", "redacted_thinking") for block in blocks)
    opaque = (
        {"blocks": blocks, "after": prefix}
        if thought and calls and not any("partial_json" in b for b in blocks)
        else {}
    )
    return Answer(text, calls, stop, usage if usage.input else None, thought, opaque)
