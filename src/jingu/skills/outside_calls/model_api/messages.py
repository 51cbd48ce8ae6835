"""Anthropic's Messages API, as a skill calls it."""

from __future__ import annotations

import json
from collections.abc import Iterator
from typing import Any

from jingu.platform.errors import Invalid
from jingu.platform.models import Image, ToolCall, read_json
from jingu.skills.outside_calls.model_api.conversation import (
    Body,
    Conversation,
    check_parameters,
    event,
    parts_of,
    read_reply,
    stop_sequences,
    unsupported,
)

_KNOWN = (
    *("messages", "system", "max_tokens", "tools", "tool_choice", "stop_sequences"),
    *("output_config", "output_format"),
)
_STOP_REASONS = {"end": "end_turn", "tools": "tool_use", "length": "max_tokens", "refusal": "refusal"}


def read(body: Body) -> dict[str, Any]:
    check_parameters(body, _KNOWN)
    stop_sequences(body.get("stop_sequences"))
    conversation = Conversation({"max_tokens": body["max_tokens"]})
    conversation.add("system", _parts(body.get("system")))
    for message in body["messages"]:
        blocks = parts_of(message["content"])
        for result in (block for block in blocks if block["type"] == "tool_result"):
            failed = ["The tool failed."] if result.get("is_error") else []
            conversation.add("tool", [*failed, *_parts(result.get("content"))], call_id=result["tool_use_id"])
        said = [block for block in blocks if block["type"] not in ("tool_result", "tool_use")]
        if said:
            conversation.add(message["role"], _parts(said))
        for use in (block for block in blocks if block["type"] == "tool_use"):
            conversation.add_call(use["id"], use["name"], json.dumps(use["input"], ensure_ascii=False))
    for tool in body.get("tools", ()):
        if tool.get("type") not in (None, "custom"):
            raise unsupported("the tool type", tool["type"])
        conversation.add_tool(tool, tool["input_schema"])
    conversation.choose_tool(dict(body["tool_choice"]) if "tool_choice" in body else None)
    conversation.choose_format(body.get("output_config", {}).get("format", body.get("output_format")))
    return conversation.as_call()


def _parts(content: Any) -> list[str | Image]:
    return [_part(block) for block in parts_of(content)]


def _part(block: Body) -> str | Image:
    match block:
        case {"type": "text", "text": str(text)}:
            return text
        case {"type": "document", "source": {"type": "text", "data": str(text)}} if not block.get(
            "citations"
        ):
            return "\n".join(filter(None, (block.get("title"), block.get("context"), text)))
        case {"type": "image", "source": {"type": "base64", "media_type": kind, "data": data}}:
            return {"media_type": kind, "data": data}
    raise unsupported("the content", block)


def write(body: Body, call: dict[str, Any], value: Any) -> Body:
    choice = body.get("tool_choice")
    one_call = isinstance(choice, dict) and bool(choice.get("disable_parallel_tool_use"))
    reply = read_reply(call, value, stops=body.get("stop_sequences"), one_call=one_call)
    said = [{"type": "text", "text": reply.text}] if reply.text or not reply.calls else []
    return {
        "id": f"msg_{reply.id}",
        "type": "message",
        "role": "assistant",
        "model": body["model"],
        "content": [*said, *map(_tool_use, reply.calls)],
        "stop_reason": "stop_sequence" if reply.stop_sequence else _STOP_REASONS[reply.stop],
        "stop_sequence": reply.stop_sequence,
        "usage": {"input_tokens": reply.input_tokens, "output_tokens": reply.output_tokens},
    }


def _tool_use(call: ToolCall) -> Body:
    if (arguments := read_json(call["arguments"])) is None:
        raise Invalid(f"The model called {call['name']} with arguments that are not a JSON object.")
    return {"type": "tool_use", "id": call["id"], "name": call["name"], "input": arguments}


def stream(body: Body, call: dict[str, Any], value: Any) -> Iterator[str]:
    message = write(body, call, value)
    ending = {name: message[name] for name in ("stop_reason", "stop_sequence")}
    yield event({"type": "message_start", "message": {**message, **dict.fromkeys(ending), "content": []}})
    for index, block in enumerate(message["content"]):
        if block["type"] == "text":
            start, delta = {**block, "text": ""}, {"type": "text_delta", "text": block["text"]}
        else:
            start = {**block, "input": {}}
            delta = {"type": "input_json_delta", "partial_json": json.dumps(block["input"])}
        yield event({"type": "content_block_start", "index": index, "content_block": start})
        yield event({"type": "content_block_delta", "index": index, "delta": delta})
        yield event({"type": "content_block_stop", "index": index})
    yield event({"type": "message_delta", "delta": ending, "usage": message["usage"]})
    yield event({"type": "message_stop"})
