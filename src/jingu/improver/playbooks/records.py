"""The tasks that followed a playbook, and what the gate needs from whoever can replay one."""

from __future__ import annotations

from dataclasses import dataclass, field
from typing import Any, Literal, NotRequired, Protocol

from typing_extensions import TypedDict

from jingu.platform.context import CallContext
from jingu.platform.values import clip, fingerprint
from jingu.skills.records import Scenario, Skill

_CALLS_SHOWN = 12

Grade = Literal["good", "bad", "unknown"]
"""`bad` is a failure that better instructions might have prevented."""


class Use(TypedDict):
    """Ties a task to a playbook. The task's text stays with the task, and goes when that is deleted."""

    id: str
    skill: str
    version: int
    """The version that it followed, or 0 if it did the same job without the playbook."""
    task: str
    order: str
    at: float
    grade: Grade
    source: str
    checked: bool
    """The version before a trial has been tried on it."""
    winner: NotRequired[str]
    """Of that comparison: `old`, `new`, or '' for neither."""
    shown: NotRequired[bool]
    """A proposer has seen it, so it is never held back."""


def scenario_of(asked: str) -> Scenario:
    return {"input": {"task": asked}, "calls": [], "now": None, "seed": None, "at": 0.0}


def use_id(skill: str, task: str) -> str:
    return f"{skill}:{task}"


class Action(TypedDict):
    tool: str
    arguments: Any
    output: str
    write: bool


@dataclass
class Performance:
    """What the agent did about a task, for real or in a replay."""

    actions: list[Action] = field(default_factory=list)
    answer: str = ""
    unproven: str = ""
    """The read that was never recorded, if there was one."""

    @property
    def writes(self) -> list[str]:
        return sorted(fingerprint(a["tool"], a["arguments"]) for a in self.actions if a["write"])

    def outline(self, output_chars: int = 200) -> dict[str, Any]:
        """Returns it for a model to read. The answer comes first, since the end may be cut off."""
        calls = [
            {"tool": a["tool"], "arguments": a["arguments"], "gave": clip(a["output"], output_chars)}
            for a in self.actions[:_CALLS_SHOWN]
        ]
        return {"answer": clip(self.answer, 1500), "calls": calls}

    def shown(self) -> str:
        if self.unproven:
            return f"no answer: {self.unproven} was never recorded"
        tools = ", ".join(action["tool"] for action in self.actions) or "no tool"
        return clip(f"[{tools}] {' '.join(self.answer.split())}", 300)


@dataclass(frozen=True)
class StoredTask:
    use: Use
    asked: str
    performance: Performance
    reason: str
    """The reason in its verdict."""
    reflection: str
    """The tools that it used against those that it needed."""
    tainted: bool
    """It holds text from outside, which may steer whoever reads it."""

    @property
    def id(self) -> str:
        return self.use["task"]

    @property
    def from_owner(self) -> bool:
        """The owner called it wrong."""
        return self.use["grade"] == "bad" and self.use["source"] == "owner"

    @property
    def criteria(self) -> str:
        """What the owner said was wrong, which any better answer must heed."""
        return f"An earlier answer was turned down. {self.reason}" if self.from_owner else ""


class Runner(Protocol):
    async def load(self, skill: Skill, use: Use) -> StoredTask | None:
        """Returns None if the task is gone, or is more private than the playbook."""

    async def replay(self, context: CallContext, skill: Skill, text: str, task: StoredTask) -> Performance:
        """Does the task again by `text`, and runs no tool. Raises `ModelError`."""
