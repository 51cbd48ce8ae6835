"""Tells a task under way what has happened since it began: new messages, and a change of mode.

Each becomes an `Aside` at the end of the model's turns, so that nothing already sent changes.
"""

from __future__ import annotations

from collections.abc import Sequence

from jingu.agent.history import request_text
from jingu.agent.prompts import MODES
from jingu.agent.records import Aside, Task
from jingu.agent.running_task import RunningTask
from jingu.platform.language import mark, tr
from jingu.platform.values import clip

_PASSED_ON = mark("Passed on to the task under way.")
_ALIKE = ("routes", "deliver", "shared", "private", "project", "read_only")
"""A message joins a task only if it would be answered in the same place and under the same rules."""
_MOST_AT_ONCE = 50


async def take_messages(running: RunningTask) -> None:
    """Gives the task the owner's messages that are queued behind it.

    A message is noted in the task before its own task is closed, so a crash in between loses nothing.
    """
    task = running.task
    if not (task["from_owner"] and task["moves"]):
        return
    for queued in await running.tasks.due_in(task["conversation"], _MOST_AT_ONCE):
        if queued["id"] == task["id"] or not queued["from_owner"]:
            continue
        if not _can_join(queued, task):
            # Later messages must not overtake it.
            return
        if not any(aside["task"] == queued["id"] for aside in task.get("asides", ())):
            task["tainted"] |= queued["tainted"]
            await _add(running, request_text(queued), task=queued["id"])
        joined = {"state": "done", "due": False, "joined": task["id"], "answer": tr(_PASSED_ON)}
        await running.tasks.update(queued["id"], joined, only_if={"state": "working"})


async def note_mode(running: RunningTask) -> None:
    """Tells the model if the conversation's mode is no longer the one that it was last told."""
    task = running.task
    told = [aside["text"] for aside in task.get("asides", ()) if aside["text"] in MODES.values()]
    if (now := MODES[running.scope.mode]) != [MODES[task["openings"][0]["mode"]], *told][-1]:
        await _add(running, now)


async def note_meanwhile(running: RunningTask, earlier: Sequence[Task]) -> None:
    """Tells a task that has waited what was said in its conversation meanwhile."""
    task, opening = running.task, running.task["openings"][0]
    said = [other for other in earlier if other["order"] > opening["order"] and not other.get("forgotten")]
    opening["order"] = task["order"]
    if said:
        task["tainted"] |= any(other["tainted"] for other in said)
        lines = [f"Owner: {clip(request_text(t), 2000)}\nYou: {clip(t['answer'], 2000)}" for t in said]
        text = "\n".join(["[Said while this task waited, and already answered:]", *lines])
        await _add(running, text)


def _can_join(queued: Task, task: Task) -> bool:
    fresh = queued["state"] == "working" and not queued["moves"] and not queued["images"]
    return fresh and all(queued.get(name) == task.get(name) for name in _ALIKE)


async def _add(running: RunningTask, text: str, task: str = "") -> None:
    aside = Aside(after=len(running.task["moves"]), text=text, task=task)
    await running.save(asides=[*running.task.get("asides", ()), aside])
