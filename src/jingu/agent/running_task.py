"""Holds a task while it runs, and defines the exceptions that stop it."""

from __future__ import annotations

from collections.abc import Callable
from dataclasses import dataclass, field, replace
from typing import Any, Literal, NotRequired

from typing_extensions import TypedDict

from jingu.agent.conversations import find_conversation
from jingu.agent.records import Asking, Step, Task
from jingu.agent.task_store import TaskStore
from jingu.agent.tools.base import ToolScope
from jingu.platform.base import Platform

_MOST_UNLOCKED = 12


class Progress(TypedDict):
    """An event sent to listeners while a task runs."""

    type: Literal["text", "call", "result"]
    text: str
    """A piece of the answer, a call's arguments, or its output."""
    tool: NotRequired[str]
    step: NotRequired[str]
    effect: NotRequired[str]
    ok: NotRequired[bool]


Listener = Callable[[Progress], None]


class TaskGone(Exception):
    """The task was cancelled or deleted meanwhile."""


class NeedsOwner(Exception):
    """The task cannot go on without the owner."""

    def __init__(self, asking: Asking) -> None:
        super().__init__(asking["text"])
        self.asking = asking


class LimitReached(Exception):
    """The task hit a cap. The message is for the owner."""


class OutOfBudget(LimitReached):
    """The task may go on if the owner says so. The message names the limit."""


@dataclass
class RunningTask:
    platform: Platform
    tasks: TaskStore
    task: Task
    listeners: list[Listener]
    scope: ToolScope = field(init=False)
    notes: list[str] = field(default_factory=list)
    """What the owner must be told, whatever the model says."""

    def scope_for(self, step: Step | None = None) -> ToolScope:
        tainted = self.scope.tainted or self.task["tainted"]
        steers = [aside["text"] for aside in self.task.get("asides", ()) if aside["task"]]
        text = "\n".join([self.scope.text, *steers])
        return replace(self.scope, text=text, tainted=tainted, call_id=step["id"] if step else "")

    async def reload_settings(self) -> None:
        """Applies any change to the conversation's mode or privacy since the task began."""
        if conversation := await find_conversation(self.platform.store, self.task["conversation"]):
            mode = "plan" if self.task["read_only"] else conversation["mode"]
            context = self.scope.context.including(private=conversation["private"])
            self.scope = replace(self.scope, mode=mode, context=context)

    def unlock(self, *names: str) -> None:
        kept = [name for name in self.task["unlocked"] if name not in names]
        self.task["unlocked"] = [*kept, *dict.fromkeys(names)][-_MOST_UNLOCKED:]

    def emit(self, progress: Progress) -> None:
        for listener in self.listeners:
            listener(self.platform.mask(progress))

    async def save(self, **values: Any) -> None:
        """Stores the task, with `values` set. Raises `TaskGone`."""
        task = self.task
        changes: dict[str, Any] = {name: task[name] for name in ("moves", "unlocked", "tainted", "outages")}
        changes |= {"openings": task.get("openings", []), "updated": self.platform.clock.now(), **values}
        still = {"state": "working", "order": task["order"]}
        if not await self.tasks.update(task["id"], changes, only_if=still):
            raise TaskGone
        task.update(changes)  # type: ignore[typeddict-item]
