"""OpenAI's Chat Completions, as a skill calls it."""

from __future__ import annotations

from collections.abc import Iterator
from typing import Any

from jingu.platform.models import Image
from jingu.skills.outside_calls.model_api.conversation import (
    Body,
    Conversation,
    check_parameters,
    event,
    image_at,
    parts_of,
    read_reply,
    stop_sequences,
    unsupported,
)

_KNOWN = (
    *("messages", "max_tokens", "max_completion_tokens", "tools", "tool_choice", "parallel_tool_calls"),
    *("response_format", "stop", "n", "modalities"),
)
_FINISH_REASONS = {"end": "stop", "tools": "tool_calls", "length": "length", "refusal": "content_filter"}


def read(body: Body) -> dict[str, Any]:
    check_parameters(body, _KNOWN)
    stop_sequences(body.get("stop"))
    for name, only in (("n", 1), ("modalities", ["text"])):
        if body.get(name, only) != only:
            raise unsupported(f"`{name}` =", body[name])
    conversation = Conversation({"max_tokens": body.get("max_completion_tokens", body.get("max_tokens"))})
    for message in body["messages"]:
        answers = {"call_id": message["tool_call_id"]} if message["role"] == "tool" else {}
        conversation.add(message["role"], [_part(p) for p in parts_of(message.get("content"))], **answers)
        for call in message.get("tool_calls") or ():
            conversation.add_call(call["id"], call["function"]["name"], call["function"]["arguments"])
    for tool in body.get("tools", ()):
        if tool["type"] != "function":
            raise unsupported("the tool type", tool["type"])
        conversation.add_tool(tool["function"], tool["function"].get("parameters"))
    conversation.choose_tool(body.get("tool_choice"))
    conversation.choose_format(body.get("response_format"))
    return conversation.as_call()


def _part(part: Body) -> str | Image:
    match part:
        case {"type": "text", "text": str(text)} | {"type": "refusal", "refusal": str(text)}:
            return text
        case {"type": "image_url", "image_url": {"url": str(url)} | str(url)}:
            return image_at(url)
    raise unsupported("the content", part)


def write(body: Body, call: dict[str, Any], value: Any) -> Body:
    reply = read_reply(call, value, stops=body.get("stop"), one_call=body.get("parallel_tool_calls") is False)
    message: Body = {"role": "assistant", "content": reply.text, "refusal": None}
    if reply.calls:
        message["content"] = reply.text or None
        message["tool_calls"] = [
            {"id": c["id"], "type": "function", "function": {"name": c["name"], "arguments": c["arguments"]}}
            for c in reply.calls
        ]
    return {
        "id": f"chatcmpl-{reply.id}",
        "object": "chat.completion",
        "created": 0,
        "model": body["model"],
        "choices": [{"index": 0, "message": message, "finish_reason": _FINISH_REASONS[reply.stop]}],
        "usage": {
            "prompt_tokens": reply.input_tokens,
            "completion_tokens": reply.output_tokens,
            "total_tokens": reply.input_tokens + reply.output_tokens,
        },
    }


def stream(body: Body, call: dict[str, Any], value: Any) -> Iterator[str]:
    head = {**write(body, call, value), "object": "chat.completion.chunk"}
    [choice], usage = head.pop("choices"), head.pop("usage")
    message = choice["message"]
    for index, tool_call in enumerate(message.get("tool_calls", ())):
        tool_call["index"] = index
    opening = {"role": message.pop("role"), "content": ""}
    for delta, finish_reason in ((opening, None), (message, None), ({}, choice["finish_reason"])):
        yield event({**head, "choices": [{"index": 0, "delta": delta, "finish_reason": finish_reason}]})
    if isinstance(options := body.get("stream_options"), dict) and options.get("include_usage"):
        yield event({**head, "choices": [], "usage": usage})
    yield "data: [DONE]\n\n"
