"""What the judge is asked about a task. All of the task's text is quoted as data."""

from __future__ import annotations

from collections.abc import Sequence
from typing import Any

from jingu.agent.records import Task, context_of
from jingu.judge.judge import UNKNOWN
from jingu.judge.prompts import DATA_RULE, quote
from jingu.learning.records import Review
from jingu.learning.tasks import PLUMBING, performance_of, playbooks_of, tools_used
from jingu.platform.clock import iso
from jingu.platform.models import Models, read_json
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
_SCORES = dict.fromkeys(("1", "1.0", "true", "yes"), 1) | dict.fromkeys(("0", "0.0", "false", "no"), 0)


class TaskJudge:
    """Its calls count against the judge's share of the cap, and raise `ModelError`."""

    def __init__(self, models: Models) -> None:
        self._models = models

    async def score(self, task: Task, before: Task | None, offered: Sequence[str]) -> Review:
        reply = await self._ask(task, _SCORE, _account(task, before, offered))
        score = _SCORES.get(str(reply.get("score")).strip().lower(), UNKNOWN)
        reason = _sentence(reply.get("reason"))
        if not reason and score == UNKNOWN:
            reason = "The judge could not tell." if "score" in reply else "The judge's answer was unreadable."
        return {
            **_findings(reply, task, offered),
            "score": score,
            "reason": reason or "No reason given.",
            "reusable": str(reply.get("reusable")).lower() == "true",
        }

    async def reflect(self, task: Task, before: Task | None, offered: Sequence[str]) -> Review:
        """For a task that the owner has called wrong."""
        lines = [*_account(task, before, offered), quote("The verdict", task["verdict"]["reason"], 1000)]
        return _findings(await self._ask(task, _REFLECT, lines), task, offered)

    async def _ask(self, task: Task, system: str, lines: list[str]) -> dict[str, Any]:
        completion = await self._models.ask(
            context_of(task).for_purpose("judge"),
            "cheap",
            system,
            "\n".join(lines),
            max_tokens=300,
            json=True,
        )
        return {str(name).lower(): value for name, value in (read_json(completion.text) or {}).items()}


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


def _findings(reply: dict[str, Any], task: Task, offered: Sequence[str]) -> Review:
    blame: Any = str(reply.get("blame")).strip().lower()
    found: Review = {
        "blame": blame if blame in ("agent", "skill", "environment") else "",
        "lesson": _sentence(reply.get("lesson")),
    }
    if isinstance(needed := reply.get("needed"), list):
        # Only real tools' names are kept, so nothing that a page said can ride along in them.
        known = {*offered, *tools_used(task)} - set(PLUMBING)
        found["needed"] = list(dict.fromkeys(name for name in map(str, needed) if name in known))
    return found


def _sentence(value: Any) -> str:
    text = " ".join(value.split()) if isinstance(value, str) else ""
    # A small model may copy the prompt's words.
    return "" if text.lower().startswith("one sentence") else clip(text, 400)
