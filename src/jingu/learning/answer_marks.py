"""The tool `mark_answer`: stores what the owner says of the agent's last answer as that task's verdict."""

from __future__ import annotations

from collections.abc import Sequence

from jingu.agent.records import Task
from jingu.agent.tools.base import Arguments, Risk, Tool, ToolScope, parameters
from jingu.learning.reviews import Reviews
from jingu.learning.tasks import MARK_ANSWER, answers_before, load_task, playbooks_of
from jingu.platform.base import Platform
from jingu.platform.errors import NotFound
from jingu.platform.language import tr
from jingu.platform.values import show

_DESCRIPTION = (
    "Record that the owner says your last answer, or how you followed a playbook, was wrong or right, so that you "
    "learn from it. Not for thanks, a changed request or a skill's own output. `back`: 2 for the answer before."
)


class AnswerMarks:
    def __init__(self, platform: Platform, reviews: Reviews) -> None:
        self._store, self._reviews = platform.store, reviews
        schema = parameters("right", right="boolean", back={"type": "integer", "minimum": 1})
        self._tool = Tool(
            MARK_ANSWER, _DESCRIPTION, schema, self._mark, "reversible", self._rate, owner_only=True
        )

    async def offer(self, scope: ToolScope) -> Sequence[Tool]:
        return [self._tool] if await answers_before(self._store, scope.task) else []

    async def _answered(self, arguments: Arguments, scope: ToolScope) -> Task:
        tasks, back = await answers_before(self._store, scope.task), int(arguments.get("back", 1))
        if back > len(tasks):
            raise NotFound(f"Only the last {len(tasks)} answers can be marked.")
        return tasks[back - 1]

    async def _rate(self, arguments: Arguments, scope: ToolScope) -> Risk:
        asked = show((await self._answered(arguments, scope))["text"], 120)
        if arguments["right"]:
            summary = tr("Mark the answer to {asked} right.", asked=asked)
        else:
            summary = tr("Mark the answer to {asked} wrong.", asked=asked)
        return Risk("reversible", summary, f"You asked: {asked}")

    async def _mark(self, arguments: Arguments, scope: ToolScope) -> str:
        task, message = await self._answered(arguments, scope), await load_task(self._store, scope.task)
        assert message is not None
        await self._reviews.record_owner_verdict(task, message, right=arguments["right"])
        said = (
            f"Marked your answer to {show(task['text'], 120)} {'right' if arguments['right'] else 'wrong'}."
        )
        if followed := playbooks_of(task):
            said += f" That counts as evidence on the playbook {', '.join(followed)}, which has not changed."
        return said
