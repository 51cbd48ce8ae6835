"""OpenAI's Chat Completions, and the servers that imitate it."""

from __future__ import annotations

import json
from collections.abc import AsyncGenerator, Iterator
from typing import Any

import openai

from jingu.platform.models.adapter import NO_KEY, UNREADABLE, Answer, Failure, Quirk, number
from jingu.platform.models.request import Request
from jingu.platform.models.schemas import is_strict
from jingu.platform.models.settings import Endpoint, Target
from jingu.platform.models.transport import TIMEOUT, TransportError, http_client, lost
from jingu.platform.models.types import ANY_TOOL, Image, Stop, ToolCall, Turn, Usage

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


class OpenAIChat:
    def __init__(self, endpoint: Endpoint) -> None:
        self._official = endpoint.official
        self._client = openai.AsyncOpenAI(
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
        body, reading = self._body(target, request, quirks), _Reading()
        try:
            # `chat.completions.create` sends the same, but its typed copies cost megabytes and milliseconds.
            response: Any = await self._client.post(
                "/chat/completions",
                body=body,
                options={"security": {"bearer_auth": True}},
                cast_to=object,
                stream=request.stream,
                stream_cls=openai.AsyncStream[object],
            )
            if request.stream:
                async with response:
                    async for chunk in response:
                        if piece := reading.take(chunk, "delta"):
                            yield piece
                if not reading.finish:
                    raise Failure("broken", "the stream ended before the answer did")
            else:
                reading.take(response, "message")
            yield reading.answer()
        except openai.APIStatusError as error:
            raise Failure.refusal(error.status_code, error.body, error.response.headers) from error
        except (openai.APIError, TransportError) as error:
            raise lost(error) from error
        except UNREADABLE as error:
            raise Failure("unreadable", "it is not a chat completion") from error

    def suspects(self, request: Request, failure: Failure) -> list[Quirk]:
        # Some servers refuse a response format without saying what it is that they refuse.
        unexplained = not self._official and failure.status in (400, 422, 500)
        signs: dict[Quirk, object] = {
            "other_cap_field": failure.blames("max_completion_tokens")
            or (failure.blames("max_tokens") and failure.blames("unsupported", "not supported")),
            "no_stream_usage": request.stream and failure.blames("stream_options"),
            "no_forced_tool": request.force_tool and failure.blames("tool_choice"),
            "no_reasoning_with_tools": request.tools and failure.blames("reasoning_effort"),
            "no_json_schema": request.schema and (unexplained or failure.blames("response_format", "schema")),
            "no_json_mode": request.json
            and (unexplained or failure.blames("response_format", "json_object")),
        }
        return [quirk for quirk, seen in signs.items() if seen]

    def _body(self, target: Target, request: Request, quirks: frozenset[Quirk]) -> dict[str, Any]:
        # OpenAI refuses the old name, while many imitators silently ignore the new one.
        cap = "max_completion_tokens" if self._official != ("other_cap_field" in quirks) else "max_tokens"
        body: dict[str, Any] = {
            "model": target.model,
            "messages": list(_messages(request, target)),
            cap: request.max_tokens,
        }
        if request.tools:
            body["tools"] = [{"type": "function", "function": tool} for tool in request.tools]
            if request.force_tool == ANY_TOOL:
                body["tool_choice"] = "required"
            elif request.force_tool:
                body["tool_choice"] = {"type": "function", "function": {"name": request.force_tool}}
            if "no_reasoning_with_tools" in quirks:
                body["reasoning_effort"] = "none"
        if schema := request.schema:
            shape = {"name": "answer", "schema": schema, "strict": is_strict(schema)}
            body["response_format"] = {"type": "json_schema", "json_schema": shape}
        elif request.json and "no_json_mode" not in quirks:
            body["response_format"] = {"type": "json_object"}
        if request.stream:
            body["stream"] = True
            if "no_stream_usage" not in quirks:
                body["stream_options"] = {"include_usage": True}
        return body


def _messages(request: Request, target: Target) -> Iterator[dict[str, Any]]:
    if request.system.strip():
        yield {"role": "system", "content": request.system}
    # Many chat templates want the roles to alternate, and only a user's message can hold an image.
    texts, images = list[str](), list[Image]()
    for turn in request.turns:
        if turn["role"] == "assistant":
            yield from _user(texts, images)
            yield _assistant(turn, target)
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
        urls = [f"data:{image['media_type']};base64,{image['data']}" for image in images]
        parts: list[Any] = [{"type": "text", "text": text} for text in texts]
        yield {
            "role": "user",
            "content": parts + [{"type": "image_url", "image_url": {"url": u}} for u in urls],
        }
    elif texts:
        yield {"role": "user", "content": "\n\n".join(texts)}


def _assistant(turn: Turn, target: Target) -> dict[str, Any]:
    message: dict[str, Any] = {"role": "assistant", "content": turn["text"]}
    if calls := turn.get("calls"):
        message["tool_calls"] = [
            {"id": c["id"], "type": "function", "function": {"name": c["name"], "arguments": c["arguments"]}}
            for c in calls
        ]
        if (opaque := turn.get("opaque", {})).get("model") == target.name:
            message.update(opaque.get("message", {}))
            for call, extra in zip(message["tool_calls"], opaque.get("calls", ()), strict=False):
                call.update(extra)
    return message


class _Reading:
    """Gathers a whole answer, or the chunks of a streamed one."""

    def __init__(self) -> None:
        self.finish = ""
        self._text = self._reasoning = ""
        self._thought = self._refused = False
        self._calls: list[ToolCall] = []
        self._extras: list[dict[str, Any]] = []
        self._positions: dict[object, int] = {}
        self._usage: dict[str, Any] = {}

    def take(self, data: dict[str, Any], part: str) -> str:
        """Returns the text that `data` adds."""
        if data.get("error"):
            raise Failure.refusal(200, data, {})
        self._usage = data.get("usage") or self._usage
        if part == "delta" and not data.get("choices"):
            return ""
        choice = data["choices"][0]
        message = choice.get(part) or {}
        self.finish = choice.get("finish_reason") or self.finish
        self._reasoning += message.get("reasoning_content") or ""
        self._thought |= bool(self._reasoning or message.get("reasoning"))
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
        if self._calls and self._reasoning:
            opaque["message"] = {"reasoning_content": self._reasoning}
        if any(self._extras):
            opaque["calls"] = self._extras
        return Answer(
            self._text,
            self._calls,
            "refusal" if self._refused else stop,
            usage if usage.input else None,
            self._thought or hidden > 0,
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
