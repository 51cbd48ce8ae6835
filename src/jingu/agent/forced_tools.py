"""Gets tool calls from a model server that makes one only when `tool_choice` forces it."""

from __future__ import annotations

from collections.abc import Awaitable, Callable, Sequence

from jingu.platform.models import Completion, Tool, Turn, read_json

Ask = Callable[..., Awaitable[Completion]]
"""`Models.chat` with the tier and the call's labels filled in."""
_ANSWER = "answer"


def calls_as_text(turns: Sequence[Turn]) -> list[Turn]:
    """Rewrites tool results as user messages, because such a server's chat template drops them."""
    plain: list[Turn] = []
    names = {call["id"]: call["name"] for turn in turns for call in turn.get("calls", ())}
    for turn in turns:
        if turn["role"] == "tool":
            text = f"The tool {names.get(turn['call_id'])} gave:\n{turn['text']}\nUse this to answer me."
            plain.append({"role": "user", "text": text})
        elif turn["text"]:
            plain.append({"role": turn["role"], "text": turn["text"], "images": turn.get("images", [])})
    return plain


async def forced_call(ask: Ask, system: str, turns: list[Turn], tools: Sequence[Tool]) -> Completion | None:
    """Has the model pick a tool, then forces the call. Returns None if it chooses to answer."""
    by_name = {tool["name"]: tool for tool in tools}
    menu = "".join(f"\n{name}: {tool['description']}" for name, tool in by_name.items())
    choice = {"type": "string", "enum": [_ANSWER, *by_name]}
    chooser: Tool = {
        "name": "choose",
        "description": "Choose the next step.",
        "parameters": {"type": "object", "properties": {"next": choice}, "required": ["next"]},
    }
    question = f"{system}\n\nChoose the next step:\n{_ANSWER}: Reply now, since no tool is needed.{menu}"
    picked = await ask(question, turns, tools=[chooser], force_tool="choose", max_tokens=64)
    said = read_json(picked.calls[0]["arguments"] if picked.calls else picked.text) or {}
    if (tool := by_name.get(str(said.get("next")))) is None:
        return None
    order = f"{system}\n\nGive the arguments for {tool['name']}: {tool['description']}"
    called = await ask(order, turns, tools=[tool], force_tool=tool["name"])
    return called if called.calls else None
