"""The `remember`, `correct_memory` and `forget` tools."""

from __future__ import annotations

from collections.abc import Sequence

from jingu.agent.tools.base import Arguments, Tool, ToolScope, ToolSource, parameters
from jingu.memory import Memory
from jingu.memory.erasure import Erasure, is_common
from jingu.memory.facts import Labels
from jingu.memory.profile import PROFILE_KINDS
from jingu.memory.records import Fact, message_id
from jingu.memory.replies import describe_kept, describe_remains
from jingu.platform.errors import Invalid, NotFound

FORGET = "forget"
MEMORY_TOOLS = ("remember", "correct_memory", FORGET)
_REMEMBER = (
    "Save a lasting fact as one sentence. Kinds other than fact join every prompt. value: its key name or "
    "number. topics: 12 words for requests where it matters, in English and the owner's languages."
)
_CORRECT = "Replace an outdated memory. old: its exact text."
_FORGET = "Erase on request, from chats too. memory: its exact text, if saved. values: words to erase."
_ERASED = (
    "Those words are erased from stored chats, and hidden from you in notes. Files, to-dos and reminders are "
    "unchanged. Tell the owner that it is forgotten, without saying the words."
)
_ALSO_KEPT = "These are kept too. Leave them, unless one cannot also be true: then call correct_memory on it."


def memory_tools(memory: Memory) -> ToolSource:
    async def named(text: str, scope: ToolScope) -> Fact:
        if fact := await memory.facts.with_text(text, private=scope.private):
            return fact
        near = _listed(await memory.facts.related(scope.context, text, 5))
        raise NotFound(f"No memory has that exact text, so nothing changed. The nearest:{near or ' none.'}")

    async def remember(arguments: Arguments, scope: ToolScope) -> str:
        old = await named(arguments["old"], scope) if "old" in arguments else None
        context = scope.context.including(private=arguments.get("private", False))
        labels = Labels(*(arguments.get(name, "") for name in ("kind", "topics", "value")))
        kept = await memory.remember(
            context, arguments["text"], labels, replaces=old["id"] if old else "", message=scope.task
        )
        said = await describe_kept(memory, kept, old, private=scope.private)
        related = [] if old else await memory.facts.related(scope.context, kept["text"], 4)
        # What one message told is true together.
        if near := [fact for fact in related if message_id(scope.task) not in fact["messages"]]:
            said += f"\n{_ALSO_KEPT}{_listed(near)}"
        return said

    async def forget(arguments: Arguments, scope: ToolScope) -> str:
        values = [value for value in arguments["values"] if value.strip()]
        if not values:
            raise Invalid("Give the words to erase, such as a name or a number.")
        if arguments.get("memory"):
            fact = await named(arguments["memory"], scope)
            forgotten = await memory.forgetting.forget(fact["id"], values, actor=scope.context.caller)
        elif any(map(is_common, values)):
            raise Invalid(
                "A value is too common to erase from every chat. Give a longer phrase, or the memory."
            )
        else:
            forgotten = await memory.forgetting.erase(Erasure("", values))
        remains = describe_remains(forgotten, private=scope.private)
        deleted = "The memory is deleted. " if arguments.get("memory") else ""
        return f"{deleted}{_ERASED}\n{remains}".strip()

    kinds = {"enum": [*PROFILE_KINDS, "fact"], "type": "string"}
    fields = {"text": "string", "value": "string", "topics": "string"}
    new = parameters("text", "kind", "topics", **fields, kind=kinds, private="boolean")
    changed = parameters("old", "text", old="string", text="string")
    erased = parameters("values", memory="string", values={"type": "array", "items": {"type": "string"}})
    tools = (
        Tool("remember", _REMEMBER, new, remember, "reversible", owner_only=True),
        Tool("correct_memory", _CORRECT, changed, remember, "reversible", owner_only=True),
        # It cannot be undone, but the owner's own request needs no second yes.
        Tool(FORGET, _FORGET, erased, forget, "reversible", owner_only=True),
    )

    async def offer(scope: ToolScope) -> Sequence[Tool]:
        return () if scope.shared else tools

    return offer


def _listed(facts: Sequence[Fact]) -> str:
    return "".join(f"\n- {fact['text']}" for fact in facts)
