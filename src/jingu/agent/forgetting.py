"""Takes a forgotten value out of stored conversations. The rest of each conversation stays."""

from __future__ import annotations

import json

from jingu.agent.conversations import Conversations
from jingu.agent.outputs import Outputs
from jingu.agent.records import Task, steps_of
from jingu.agent.task_store import TaskStore
from jingu.agent.tools.memory import FORGET
from jingu.memory import Memory
from jingu.memory.erasure import Erasure


class ConversationEraser:
    def __init__(
        self, tasks: TaskStore, conversations: Conversations, outputs: Outputs, memory: Memory
    ) -> None:
        self._tasks, self._conversations, self._outputs = tasks, conversations, outputs
        self._memory = memory

    async def erase(self, erasure: Erasure) -> None:
        """Edits every summary, title, turn, tool call and tool output."""
        async for conversation in self._conversations.redact(erasure.apply):
            async for task in self._tasks.scan(conversation["id"]):
                if erasure.apply(task) != task:
                    await self._tasks.modify(task["id"], erasure.apply)
        await self._outputs.redact(erasure.apply)

    async def task_ended(self, task: Task) -> None:
        """Edits a task that called `forget`. While it ran, its own turns held the value and were saved again.

        The request is taken out of recall, since it says what the value was about.
        """
        for step in steps_of(task):
            if step["tool"] == FORGET and step.get("ok"):
                given = json.loads(step["arguments"])
                erasure = Erasure(given.get("memory", ""), given["values"])
                await self._tasks.modify(task["id"], erasure.apply)
                steers = [aside["task"] for aside in task.get("asides", ()) if aside["task"]]
                await self._memory.drop([task["id"], *steers])
