"""What the judge is asked about a task. All of the task's text is quoted as data."""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Literal, TypeVar

from jingu.agent.records import Task, context_of
from jingu.judge.judge import UNKNOWN
from jingu.judge.prompts import DATA_RULE, quote
from jingu.learning.records import Review
from jingu.learning.tasks import PLUMBING, performance_of, playbooks_of, tools_used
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
    f"those that it needed. {DATA_RULE} Reply with one JSON object only, with these members: {_FINDINGS}."
)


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


Answer = TypeVar("Answer", bound=_Reflection)


class TaskJudge:
    """Its calls count against the judge's share of the cap, and raise `ModelError`."""

    def __init__(self, models: Models) -> None:
        self._models = models

    async def score(self, task: Task, before: Task | None, offered: Sequence[str]) -> Review:
        reply = await self._ask(task, _Score, _SCORE, _account(task, before, offered))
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
        """For a task that the owner has called wrong."""
        lines = [*_account(task, before, offered), quote("The verdict", task["verdict"]["reason"], 1000)]
        return _findings(await self._ask(task, _Reflection, _REFLECT, lines) or _Reflection(), task, offered)

    async def _ask(self, task: Task, form: type[Answer], system: str, lines: list[str]) -> Answer | None:
        context = context_of(task).for_purpose("judge")
        try:
            return await self._models.ask_for(
                context, form, "cheap", system, "\n".join(lines), max_tokens=300
            )
        except BadAnswer:
            return None


def _account(task: Task, before: Task | None, offered: Sequence[str]) -> list[str]:
    done = performance_of(task).outline(output_chars=600)
    lines = [
        f"The time was {iso(task['at'])}.",
        quote("Tools on offer", [t for t in offered if t not in PLUMBING]),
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
        known = {*offered, *tools_used(task)} - set(PLUMBING)
        found["needed"] = list(dict.fromkeys(name for name in reply.needed if name in known))
    return found


def _sentence(value: str) -> str:
    text = " ".join(value.split())
    # A small model may copy the prompt's words.
    return "" if text.lower().startswith("one sentence") else clip(text, 400)
