"""One request to one model: the SDK's adapter, the model's quirks, and a tidy answer."""

from __future__ import annotations

import asyncio
import json
import os
import re
from collections.abc import Awaitable, Callable, Iterable
from contextlib import aclosing
from dataclasses import replace
from urllib.parse import urlsplit

from jingu.platform.models.adapter import Adapter, Answer, Failure, Quirk
from jingu.platform.models.replies import ThinkingFilter, read_json, without_thinking
from jingu.platform.models.request import Request, call_id
from jingu.platform.models.settings import Endpoint, Target
from jingu.platform.models.tools import with_own_names, with_portable_tools
from jingu.platform.models.types import ANY_TOOL, ToolCall
from jingu.platform.security.masking import Mask
from jingu.platform.values import clip, printable

OnText = Callable[[str], Awaitable[None]]
THINKING_TOKENS = 8192
"""Added to the output cap of a model that has been seen to think, since thinking counts against it."""
_SMALLEST_CONTEXT = 1024


class Connections:
    def __init__(self) -> None:
        self._adapters: dict[Endpoint, Adapter] = {}
        self._opening = asyncio.Lock()
        self._quirks: dict[Target, frozenset[Quirk]] = {}

    async def open(self, endpoint: Endpoint) -> Adapter:
        if endpoint not in self._adapters:
            async with self._opening:
                if endpoint not in self._adapters:
                    self._adapters[endpoint] = await asyncio.to_thread(_connect, endpoint)
        return self._adapters[endpoint]

    async def close(self) -> None:
        while self._adapters:
            await self._adapters.popitem()[1].close()

    async def send(
        self, target: Target, request: Request, quirks: frozenset[Quirk], on_text: OnText | None = None
    ) -> Answer:
        """Raises `Failure`, or whatever `on_text` raises. `quirks` are learned if the request works."""
        adapter, thinking, shown = await self.open(target.endpoint), ThinkingFilter(), False
        sent = with_portable_tools(adjust(request, quirks))
        async with aclosing(adapter.send(target, sent, quirks)) as events:
            async for event in events:
                if isinstance(event, Answer):
                    answer = _tidy(event, request)
                elif on_text and (piece := thinking.feed(event)):
                    shown = True
                    await on_text(piece)
        _check_all_was_read(target, request, answer)
        if request.stream and on_text and answer.text and not shown:
            await on_text(answer.text)
        self.learn(target, quirks)
        # An answer far past its cap means that the server reads the cap from the other field.
        overran = answer.usage and answer.usage.output > 2 * sent.max_tokens + 64
        if overran and not answer.thought and not target.endpoint.official:
            self.learn(target, {"other_cap_field"})
        return answer

    def known(self, target: Target) -> frozenset[Quirk]:
        return self._quirks.get(target, frozenset())

    def learn(self, target: Target, quirks: Iterable[Quirk]) -> None:
        self._quirks[target] = self.known(target).union(quirks)

    def suspect(
        self, target: Target, request: Request, failure: Failure, tried: frozenset[Quirk]
    ) -> Quirk | None:
        """Returns a quirk not yet allowed for that would explain the failure."""
        suspects = self._adapters[target.endpoint].suspects(request, failure)
        return next((quirk for quirk in suspects if quirk not in tried), None)


def adjust(request: Request, quirks: frozenset[Quirk]) -> Request:
    """Returns the request as a model with these quirks gets it."""
    if "thinks" in quirks:
        request = replace(request, max_tokens=request.max_tokens + THINKING_TOKENS)
    if "no_json_schema" in quirks:
        request = replace(request, schema=None)
    if "no_json_mode" in quirks:
        request = replace(request, json=False)
    if "no_thinking_back" in quirks:
        request = replace(request, turns=[{**turn, "opaque": {}} for turn in request.turns])
    if "no_forced_tool" in quirks and (name := request.force_tool):
        tools = [tool for tool in request.tools if name in (tool["name"], ANY_TOOL)]
        names = " or ".join(tool["name"] for tool in tools)
        system = f"{request.system}\n\nAnswer by calling the tool {names}.".lstrip()
        request = replace(request, system=system, tools=tools, force_tool=None)
    return request


def starved(answer: Answer, request: Request) -> bool:
    """Returns whether thinking used up the output cap. Some servers show that only by an empty answer."""
    return answer.stop == "length" and (answer.thought or not (answer.text.strip() or request.tools))


def explain(target: Target, failure: Failure, mask: Mask, request: Request | None = None) -> str:
    """Returns the cause and the remedy, for the owner."""
    endpoint, status = target.endpoint, failure.status
    detail = clip(printable(" ".join(mask(failure.detail).split())), 300).rstrip(".")
    if failure.kind == "unreachable":
        place = urlsplit(endpoint.url).netloc.rpartition("@")[2]
        remedy = "Check the network." if endpoint.official else f"Start it, or check {endpoint.url_variable}."
        return f"{target.name} cannot be reached at {place} ({detail}). {remedy}"
    if failure.kind == "late":
        return f"{target.name} {detail}. If it is only slow, raise JINGU_MODEL_DEADLINE_S."
    if failure.kind == "unreadable":
        return f"{target.name} gave an unreadable answer: {detail}. Check {endpoint.url_variable}."
    if failure.kind == "truncated":
        return f"{target.name} {detail}. Give it a larger context: for Ollama, OLLAMA_CONTEXT_LENGTH=32768."
    if failure.kind == "broken":
        return f"{target.name} broke off: {detail}. Try again."
    if status in (401, 403):
        remedy = f"Check {endpoint.key_variable}."
    elif status in (404, 405) or status < 400:
        remedy = f"Check JINGU_MODEL_CHEAP, JINGU_MODEL_STRONG and {endpoint.url_variable}."
        if endpoint.provider != "anthropic" and not urlsplit(endpoint.url).path:
            remedy += " The URL usually ends in /v1."
    elif status in (402, 429):
        remedy = "Wait, or check the account's credit and rate limits."
    elif status in (400, 415, 422, 500) and request and any(turn.get("images") for turn in request.turns):
        remedy = "The request held an image or a PDF, which this model may not take. Choose one that does."
    else:
        remedy = "Try again later." if failure.passing else "Send less, or choose another model."
    return f"{target.name} answered {status}{f': {detail}' if detail else ''}. {remedy}"


def _connect(endpoint: Endpoint) -> Adapter:
    if endpoint.provider == "anthropic":
        from jingu.platform.models.anthropic_messages import AnthropicMessages

        return AnthropicMessages(endpoint)
    from jingu.platform.models.openai_api import OpenAIApi

    return OpenAIApi(endpoint)


def _check_all_was_read(target: Target, request: Request, answer: Answer) -> None:
    """Raises `Failure` if the server cut the prompt to fit its context. Ollama shows that only in its usage."""
    read = answer.usage.input if answer.usage else 0
    if target.local and _SMALLEST_CONTEXT <= read < request.fewest_tokens:
        raise Failure(
            "truncated", f"read only {read:,} tokens of a prompt of about {request.likely_tokens:,}"
        )


def _tidy(answer: Answer, request: Request) -> Answer:
    text = without_thinking(answer.text)
    answer = replace(answer, text=text, thought=answer.thought or text != answer.text)
    if answer.stop != "end":
        return replace(answer, calls=[], opaque={})
    if not answer.calls and (written := _written_calls(text, request)):
        answer = replace(answer, text="", calls=written)
    calls: list[ToolCall] = []
    for call in answer.calls:
        fresh = call["id"] and all(other["id"] != call_id(call["id"]) for other in calls)
        id_ = call_id(call["id"]) if fresh else f"call_{os.urandom(10).hex()}"
        calls.append({"id": id_, "name": call["name"], "arguments": call["arguments"].strip() or "{}"})
    return replace(answer, calls=with_own_names(calls, request.tools), stop="tools" if calls else "end")


def _written_calls(text: str, request: Request) -> list[ToolCall]:
    """Returns the calls that a small model wrote as its whole reply, where its server did not pick them up."""
    found: list[tuple[str, object]] = []
    if request.tools and text.lstrip().startswith(("<tool_call>", "{")):
        offered = [tool["name"] for tool in request.tools]
        for part in re.split(r"</?tool_call>", text):
            data = read_json(part) or {}
            if data.get("name") in offered and data.keys() & {"arguments", "parameters"}:
                found.append((data["name"], data.get("arguments", data.get("parameters"))))
    if (
        request.force_tool
        and request.force_tool != ANY_TOOL
        and not found
        and (arguments := read_json(text)) is not None
    ):
        found.append((request.force_tool, arguments))
    return [
        {"id": "", "name": name, "arguments": given if isinstance(given, str) else json.dumps(given or {})}
        for name, given in found
    ]
