"""Asks the cheap model about a task: its score, and why it failed."""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Literal, TypeVar

from jingu.agent.records import Task, context_of
from jingu.judge.judge import UNKNOWN
from jingu.judge.prompts import DATA_RULE, quote
from jingu.learning.records import Review
from jingu.learning.tasks import HELPER_TOOLS, tools_used
from jingu.learning.transcript import transcript
from jingu.platform.clock import iso
from jingu.platform.models import BadAnswer, Models
from jingu.platform.values import clip

_FINDINGS = (
    '"needed": the names of the tools that the task called for, from those on offer; '
    '"blame": for a failure, "skill" if a skill_ tool was called rightly and gave a wrong result, "environment" if '
    'a service was down or the owner denied a call, else "agent"; '
    '"lesson": one sentence on what to do differently in such tasks, or ""'
)
_SCORE = (
    "You are a judge. Check if an assistant did the task that it was given. A claim that nothing shown here bears "
    "out counts against it, unless it may rest on a part that is marked as left out, or on what it "
    f"remembers of its owner. {DATA_RULE} Reply with one JSON object only, with these members: "
    '"reason": one sentence; "score": 1 if it did the task, 0 if not, null if you cannot tell; '
    f'{_FINDINGS}; "reusable": true if the same steps would serve other requests of this kind.'
)
_REFLECT = (
    "You review a task that an assistant got wrong, as its owner has said. Compare the tools that it used with "
    f"those that it needed. {DATA_RULE} Reply with one JSON object only, with these members: {_FINDINGS}."
)
_READ_VERDICT = (
    "You read a message that an owner sent to their assistant. Say whether it calls the assistant's last answer "
    f'"wrong" or "right", or is "none" of these. {DATA_RULE} Reply with JSON only: {{"verdict": "none"}}.'
)


@dataclass
class _Verdict:
    verdict: Literal["wrong", "right", "none"] = "none"


@dataclass(kw_only=True)
class _Reflection:
    needed: list[str] | None = None
    blame: Literal["agent", "skill", "environment", ""] = ""
    lesson: str = ""


@dataclass(kw_only=True)
class _Score(_Reflection):
    reason: str = ""
    score: int | None
    reusable: bool = False


Answer = TypeVar("Answer")


class TaskJudge:
    """Its methods raise `ModelError`. All of a task's text is quoted to the model as data."""

    def __init__(self, models: Models, context_tokens: int) -> None:
        """The judge reads as much as the agent may: its earlier turns and its own steps, each twice the budget."""
        self._models, self._tokens = models, 4 * context_tokens

    async def score(self, task: Task, before: Sequence[Task], offered: Sequence[str]) -> Review:
        reply = await self._ask(task, _Score, _SCORE, self._describe(task, before, offered))
        reply = reply or _Score(score=None, reason="The judge's answer was unreadable.")
        score = reply.score if reply.score in (0, 1) else UNKNOWN
        no_reason = "The judge could not tell." if score == UNKNOWN else "No reason given."
        return {
            **_findings(reply, task, offered),
            "score": score,
            "reason": _sentence(reply.reason) or no_reason,
            "reusable": reply.reusable,
        }

    async def reflect(self, task: Task, before: Sequence[Task], offered: Sequence[str]) -> Review:
        """Finds out why a task that the owner has called wrong failed."""
        lines = [
            *self._describe(task, before, offered),
            quote("The verdict", task["verdict"]["reason"], 1100),
        ]
        return _findings(await self._ask(task, _Reflection, _REFLECT, lines) or _Reflection(), task, offered)

    async def read_verdict(self, message: Task) -> bool | None:
        """Returns whether the owner's message calls the last answer right, or None if it gives no verdict."""
        reply = await self._ask(
            message, _Verdict, _READ_VERDICT, [quote("The message", message["text"], 2000)]
        )
        return None if reply is None or reply.verdict == "none" else reply.verdict == "right"

    def _describe(self, task: Task, before: Sequence[Task], offered: Sequence[str]) -> list[str]:
        tools = quote("Tools on offer", [name for name in offered if name not in HELPER_TOOLS])
        return [f"The time was {iso(task['at'])}.", tools, *transcript(task, before, self._tokens)]

    async def _ask(self, task: Task, form: type[Answer], system: str, lines: list[str]) -> Answer | None:
        context = context_of(task).for_purpose("judge")
        try:
            return await self._models.ask_for(
                context, form, "cheap", system, "\n".join(lines), max_tokens=300
            )
        except BadAnswer:
            return None


def _findings(reply: _Reflection, task: Task, offered: Sequence[str]) -> Review:
    found: Review = {"blame": reply.blame, "lesson": _sentence(reply.lesson)}
    if reply.needed is not None:
        # Only real tools' names are kept, so nothing that a page said can ride along in them.
        known = {*offered, *tools_used(task)} - set(HELPER_TOOLS)
        found["needed"] = list(dict.fromkeys(name for name in reply.needed if name in known))
    return found


def _sentence(value: str) -> str:
    text = " ".join(value.split())
    # A small model may copy the prompt's words.
    return "" if text.lower().startswith("one sentence") else clip(text, 400)
