"""The tool with which a task that the owner did not start says that it has nothing to report."""

from __future__ import annotations

import json
from collections.abc import Sequence

from jingu.agent.records import Task, steps_of
from jingu.agent.tools.base import Arguments, Tool, ToolScope, parameters

STAY_SILENT = "stay_silent"
_DESCRIPTION = (
    "Send the owner no message. Call it last, and only if the task is to report when something holds and it "
    "does not. unchanged: something is wrong, but your last report said so."
)


async def silence_tools(scope: ToolScope) -> Sequence[Tool]:
    if scope.from_owner:
        return []
    return [Tool(STAY_SILENT, _DESCRIPTION, parameters(unchanged="boolean"), _stay_silent, "read")]


async def _stay_silent(arguments: Arguments, scope: ToolScope) -> str:
    return "Nothing will be sent. End with one line for the log."


def silence_of(task: Task) -> Arguments | None:
    """Returns the arguments of `stay_silent` if that was the last call of a finished task."""
    last = next(reversed(steps_of(task)), None)
    if task["state"] == "done" and last and last["tool"] == STAY_SILENT and last.get("ok"):
        return dict(json.loads(last["arguments"].strip() or "{}"))
    return None
