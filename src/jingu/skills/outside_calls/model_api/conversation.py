"""What the vendors' APIs share: building an `llm` call from a request, and reading the call's value."""

from __future__ import annotations

import json
import re
from collections.abc import Collection, Iterator
from dataclasses import dataclass, field
from typing import Any, Protocol

from jingu.platform.errors import Invalid
from jingu.platform.models import ANY_TOOL, Image, Stop, ToolCall, Turn, estimate_tokens
from jingu.platform.values import dumps, fingerprint, show
from jingu.skills.outside_calls.llm import LlmReply, validated

Body = dict[str, Any]
_HINTS = {
    *("model", "stream", "stream_options", "temperature", "top_p", "top_k", "seed", "frequency_penalty"),
    *("presence_penalty", "user", "metadata", "store", "service_tier", "safety_identifier", "prediction"),
    *("reasoning", "reasoning_effort", "verbosity", "thinking", "cache_control", "prompt_cache_key"),
    *("prompt_cache_options", "prompt_cache_retention", "truncation", "include"),
}
"""Parameters that any API may be given, and whose loss leaves the answer's meaning and shape the same."""
_DATA_URL = re.compile(r"data:(image/[\w.+-]+);base64,(.*)", re.DOTALL)


class Api(Protocol):
    """One route of a vendor's API. `call` is the arguments of the `llm` call, and `value` its value."""

    def read(self, body: Body) -> dict[str, Any]:
        """Returns the `llm` call that a request asks for."""

    def write(self, body: Body, call: dict[str, Any], value: Any) -> Body:
        """Returns the response."""

    def stream(self, body: Body, call: dict[str, Any], value: Any) -> Iterator[str]:
        """Yields the response as server-sent events."""


def unsupported(what: str, given: Any) -> Invalid:
    return Invalid(f"Jingu does not support {what} {show(given, 80)} in a skill's call to a model.")


def check_parameters(body: Body, known: Collection[str]) -> None:
    for name, value in body.items():
        if value and name not in known and name not in _HINTS:
            raise unsupported("the parameter", name)


def parts_of(content: Any) -> list[Body]:
    return [{"type": "text", "text": content}] if isinstance(content, str) else list(content or ())


def image_at(url: str) -> Image:
    if not (match := _DATA_URL.fullmatch(url)):
        raise Invalid(f"Jingu does not support an image given as {show(url, 80)}. Send its data in base64.")
    return {"media_type": match[1], "data": match[2]}


def event(data: Body) -> str:
    """Writes one server-sent event, named for its `type` if it has one."""
    name = f"event: {data['type']}\n" if "type" in data else ""
    return f"{name}data: {json.dumps(data)}\n\n"


@dataclass
class Conversation:
    """Gathers the parts of a request. `options` are further members of the `llm` call."""

    options: dict[str, Any]
    system: list[str] = field(default_factory=list)
    turns: list[Any] = field(default_factory=list)

    def add(self, role: str, parts: list[str | Image], **more: Any) -> None:
        text = "\n".join(part for part in parts if not isinstance(part, dict))
        images = [part for part in parts if isinstance(part, dict)]
        if role not in ("system", "developer", "user", "assistant", "tool"):
            raise unsupported("the role", role)
        if images and role not in ("user", "tool"):
            raise unsupported("an image in a message with the role", role)
        if role in ("system", "developer"):
            self.system.append(text)
        else:
            self.turns.append({"role": role, "text": text, **({"images": images} if images else {}), **more})

    def add_call(self, id_: str, name: str, arguments: str) -> None:
        if not self.turns or self.turns[-1]["role"] != "assistant":
            self.add("assistant", [])
        self.turns[-1].setdefault("calls", []).append({"id": id_, "name": name, "arguments": arguments})

    def add_tool(self, tool: Body, parameters: Any) -> None:
        about = {"name": tool["name"], "description": tool.get("description") or ""}
        self.options.setdefault("tools", []).append({**about, "parameters": parameters or {}})

    def choose_tool(self, choice: Any) -> None:
        """Applies a `tool_choice`, after the tools have been added."""
        match choice:
            case None | "auto" | {"type": "auto"}:
                pass
            case "none" | {"type": "none"}:
                self.options.pop("tools", None)
            case "required" | {"type": "any"}:
                self.options["force_tool"] = ANY_TOOL
            case {"type": "function" | "tool", "name": name} | {"function": {"name": name}}:
                self.options["force_tool"] = name
            case _:
                raise unsupported("the tool choice", choice)

    def choose_format(self, given: Any) -> None:
        match given:
            case None | {"type": "text"}:
                pass
            case {"type": "json_object"}:
                self.options["json"] = True
            case {"type": "json_schema", "schema": schema} | {"json_schema": {"schema": schema}}:
                self.options["schema"] = schema
            case _:
                raise unsupported("the output format", given)

    def as_call(self) -> dict[str, Any]:
        turns: list[Turn] = self.turns
        system = "\n\n".join(filter(None, self.system))
        if not turns:
            # OpenAI answers a system message that stands alone.
            turns, system = [{"role": "user", "text": system}], ""
        if turns[-1]["role"] == "assistant":
            raise Invalid(
                "Jingu does not support a conversation that ends with the assistant's turn (prefill)."
            )
        _check_tool_results(turns)
        last: Turn = turns.pop() if turns[-1]["role"] == "user" else {"role": "user", "text": ""}
        if not (last["text"].strip() or last.get("images") or turns):
            raise Invalid("The request holds no message.")
        given = {"system": system, "images": last.get("images"), "history": turns}
        return {
            "prompt": last["text"],
            **{name: part for name, part in given.items() if part},
            **self.options,
        }


def _check_tool_results(turns: list[Turn]) -> None:
    asked: list[str] = []
    for turn in turns:
        if turn["role"] == "assistant":
            asked = [call["id"] for call in turn.get("calls", ())]
        elif turn["role"] == "tool" and turn["call_id"] not in asked:
            raise Invalid(
                f"The tool result {show(turn['call_id'], 80)} answers no call of the turn before it."
            )


def stop_sequences(given: Any) -> list[str]:
    stops: list[str] = validated(list[str], [given] if isinstance(given, str) else given or [], "`stop`")
    return list(filter(None, stops))


@dataclass(frozen=True)
class Reply:
    id: str
    text: str
    calls: list[ToolCall]
    stop: Stop
    stop_sequence: str | None
    input_tokens: int
    output_tokens: int


def read_reply(call: dict[str, Any], value: Any, *, stops: Any = None, one_call: bool = False) -> Reply:
    """Reads the value of an `llm` call, which a case may give by hand. Missing usage is estimated."""
    given: LlmReply = validated(LlmReply, {"text": value} if isinstance(value, str) else value, "the answer")
    text, calls = given.get("text", ""), given.get("calls", [])
    stop: Stop = given.get("stop", "tools" if calls else "end")
    found = min((s for s in stop_sequences(stops) if s in text), key=text.index, default=None)
    if found:
        text, calls, stop = text[: text.index(found)], [], "end"
    return Reply(
        fingerprint(call, value),
        text,
        calls[:1] if one_call else calls,
        stop,
        found,
        given.get("input_tokens") or estimate_tokens(dumps(call)),
        given.get("output_tokens") or estimate_tokens(text),
    )
