"""Asks the cheap model about a task: its score, the owner's verdict on it, and why it failed."""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Literal, TypeVar

from jingu.agent.records import Task, context_of
from jingu.judge.judge import UNKNOWN
from jingu.judge.prompts import DATA_RULE, quote
from jingu.learning.records import Review
from jingu.learning.tasks import HELPER_TOOLS, performance_of, playbooks_of, tools_used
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
    "You are a judge. Check if an assistant did the task that it was given. A claim that no tool's output bears "
    f"out counts against it. {DATA_RULE} Reply with one JSON object only, with these members: "
    '"reason": one sentence; "score": 1 if it did the task, 0 if not, null if you cannot tell; '
    f'{_FINDINGS}; "reusable": true if the same steps would serve other requests of this kind.'
)
_REFLECT = (
    "You review a task that an assistant got wrong, as its owner has said. Compare the tools that it used with "
    f"those that it needed. {DATA_RULE} Reply with one JSON object only, with these members: {_FINDINGS}; "
    '"expected": if the verdict states the exact value that the skill_ tool should have returned, that value, '
    'copied exactly and without quotation marks, else ""; '
    '"note": the words of the verdict that say what a right answer must be like, copied exactly, or "".'
)
_READ_VERDICT = (
    "You read a message that an owner sent to their assistant, in any language. Say whether it gives a verdict on "
    'the assistant\'s last answer: "wrong" if it says that the answer was wrong or not what was asked for, "right" '
    'if it plainly confirms that the answer was correct, and otherwise "none". Thanks, a new request, a follow-up, '
    f'a doubt and a reply to the assistant\'s question are all "none". {DATA_RULE} '
    'Reply with JSON only: {"verdict": "none"}.'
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
class _Correction(_Reflection):
    expected: str | float = ""
    note: str = ""


@dataclass(kw_only=True)
class _Score(_Reflection):
    reason: str = ""
    score: int | None
    reusable: bool = False


Answer = TypeVar("Answer", bound=_Reflection)


class TaskJudge:
    """Its methods raise `ModelError`. All of a task's text is quoted to the model as data."""

    def __init__(self, models: Models) -> None:
        self._models = models

    async def score(self, task: Task, before: Task | None, offered: Sequence[str]) -> Review:
        reply = await self._ask(task, _Score, _SCORE, _describe_task(task, before, offered))
        reply = reply or _Score(score=None, reason="The judge's answer was unreadable.")
        score = reply.score if reply.score in (0, 1) else UNKNOWN
        no_reason = "The judge could not tell." if score == UNKNOWN else "No reason given."
        return {
            **_findings(reply, task, offered),
            "score": score,
            "reason": _sentence(reply.reason) or no_reason,
            "reusable": reply.reusable,
        }

    async def reflect(self, task: Task, before: Task | None, offered: Sequence[str]) -> Review:
        """Finds out why a task that the owner has called wrong failed."""
        lines = [
            *_describe_task(task, before, offered),
            quote("The verdict", task["verdict"]["reason"], 1000),
        ]
        reply = await self._ask(task, _Correction, _REFLECT, lines) or _Correction()
        expected = (
            reply.expected if isinstance(reply.expected, str) else str(reply.expected).removesuffix(".0")
        )
        return {**_findings(reply, task, offered), "expected": expected.strip(), "note": reply.note.strip()}

    async def read_verdict(self, message: Task, task: Task, *, tainted: bool) -> Literal[0, 1] | None:
        """Returns the score that the owner's message gives to an earlier task, or None if it gives none.

        An answer that holds text from outside is left out, so that a page cannot speak for the owner.
        """
        lines = [] if tainted else [quote("The assistant's last answer", task["answer"], 1500)]
        lines.append(quote("The owner's message", message["text"], 2000))
        context = context_of(message).for_purpose("learn").including(private=task["private"])
        try:
            reply = await self._models.ask_for(
                context, _Verdict, "cheap", _READ_VERDICT, "\n".join(lines), max_tokens=50
            )
        except BadAnswer:
            return None
        return None if reply.verdict == "none" else 1 if reply.verdict == "right" else 0

    async def _ask(self, task: Task, form: type[Answer], system: str, lines: list[str]) -> Answer | None:
        context = context_of(task).for_purpose("judge")
        try:
            return await self._models.ask_for(
                context, form, "cheap", system, "\n".join(lines), max_tokens=300
            )
        except BadAnswer:
            return None


def _describe_task(task: Task, before: Task | None, offered: Sequence[str]) -> list[str]:
    done = performance_of(task).outline(output_chars=600)
    lines = [
        f"The time was {iso(task['at'])}.",
        quote("Tools on offer", [t for t in offered if t not in HELPER_TOOLS]),
    ]
    if before:
        lines.append(quote("The turn before", [clip(before["text"], 400), clip(before["answer"], 600)]))
    lines.append(quote("The task", task["text"], 2000))
    if task["material"]:
        lines.append(quote("Attached to it", task["material"], 1500))
    if followed := playbooks_of(task):
        lines.append(quote("Playbooks loaded", list(followed)))
    return [*lines, quote("Calls made", done["calls"], 6000), quote("The answer", task["answer"], 3000)]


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
