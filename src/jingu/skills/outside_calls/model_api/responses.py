"""OpenAI's Responses API, as a skill calls it."""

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
    unsupported,
)

_KNOWN = ("input", "instructions", "max_output_tokens", "tools", "tool_choice", "parallel_tool_calls", "text")
_INCOMPLETE = {"length": "max_output_tokens", "refusal": "content_filter"}


def read(body: Body) -> dict[str, Any]:
    check_parameters(body, _KNOWN)
    conversation = Conversation({"max_tokens": body.get("max_output_tokens")})
    conversation.add("system", _parts(body.get("instructions")))
    given = body.get("input", [])
    for item in [{"role": "user", "content": given}] if isinstance(given, str) else given:
        match item.get("type") or "message":
            case "message":
                conversation.add(item["role"], _parts(item["content"]))
            case "function_call":
                conversation.add_call(item["call_id"], item["name"], item["arguments"])
            case "function_call_output":
                conversation.add("tool", _parts(item["output"]), call_id=item["call_id"])
            case other:
                raise unsupported("the input type", other)
    for tool in body.get("tools", ()):
        if tool["type"] != "function":
            raise unsupported("the tool type", tool["type"])
        conversation.add_tool(tool, tool.get("parameters"))
    conversation.choose_tool(body.get("tool_choice"))
    conversation.choose_format(body.get("text", {}).get("format"))
    return conversation.as_call()


def _parts(content: Any) -> list[str | Image]:
    return [_part(part) for part in parts_of(content)]


def _part(part: Body) -> str | Image:
    match part:
        case {"type": "text" | "input_text" | "output_text", "text": str(text)}:
            return text
        case {"type": "input_image", "image_url": str(url)}:
            return image_at(url)
    raise unsupported("the content", part)


def write(body: Body, call: dict[str, Any], value: Any) -> Body:
    reply = read_reply(call, value, one_call=body.get("parallel_tool_calls") is False)
    reason = _INCOMPLETE.get(reply.stop)
    status = "incomplete" if reason else "completed"
    output: list[Body] = []
    if reply.text or not reply.calls:
        content = [{"type": "output_text", "text": reply.text, "annotations": []}]
        output.append({"type": "message", "id": f"msg_{reply.id}", "role": "assistant", "content": content})
    for made in reply.calls:
        output.append({"type": "function_call", **made, "id": f"fc_{made['id']}", "call_id": made["id"]})
    return {
        "id": f"resp_{reply.id}",
        "object": "response",
        "created_at": 0,
        "model": body["model"],
        "status": status,
        "error": None,
        "incomplete_details": {"reason": reason} if reason else None,
        "output": [{**item, "status": status} for item in output],
        "tools": body.get("tools", []),
        "tool_choice": body.get("tool_choice", "auto"),
        "parallel_tool_calls": body.get("parallel_tool_calls", True),
        "usage": {
            "input_tokens": reply.input_tokens,
            "input_tokens_details": {"cached_tokens": 0},
            "output_tokens": reply.output_tokens,
            "output_tokens_details": {"reasoning_tokens": 0},
            "total_tokens": reply.input_tokens + reply.output_tokens,
        },
    }


def stream(body: Body, call: dict[str, Any], value: Any) -> Iterator[str]:
    for number, (name, data) in enumerate(_events(write(body, call, value))):
        yield event({"type": f"response.{name}", "sequence_number": number, **data})


def _events(response: Body) -> Iterator[tuple[str, Body]]:
    yield "created", {"response": {**response, "status": "in_progress", "output": [], "usage": None}}
    for index, item in enumerate(response["output"]):
        at = {"output_index": index, "item_id": item["id"]}
        if item["type"] == "message":
            [part], within = item["content"], {**at, "content_index": 0}
            yield "output_item.added", {**at, "item": {**item, "content": []}}
            yield "content_part.added", {**within, "part": {**part, "text": ""}}
            yield "output_text.delta", {**within, "delta": part["text"], "logprobs": []}
            yield "output_text.done", {**within, "text": part["text"], "logprobs": []}
            yield "content_part.done", {**within, "part": part}
        else:
            yield "output_item.added", {**at, "item": {**item, "arguments": ""}}
            yield "function_call_arguments.delta", {**at, "delta": item["arguments"]}
            yield "function_call_arguments.done", {**at, "name": item["name"], "arguments": item["arguments"]}
        yield "output_item.done", {**at, "item": item}
    yield response["status"], {"response": response}
