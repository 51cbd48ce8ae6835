"""Chooses the cheap or the strong model. Whether a task is hard is the cheap model's to say, through a tool."""

from __future__ import annotations

from jingu.agent.conversations import Conversations
from jingu.agent.records import Conversation, Task, Trigger, steps_of
from jingu.agent.running_task import RunningTask
from jingu.agent.tools.base import Arguments, Tool, ToolScope, parameters
from jingu.platform.clock import MINUTE
from jingu.platform.models import Models, Tier

USE_STRONG_MODEL = "use_strong_model"
_DESCRIPTION = (
    "Hand hard reasoning, analysis, planning, programming or substantial writing to a stronger model. "
    "Call it once, at the start only."
)
_MOVES_FOR_THE_CHEAP = 4


def first_tier(trigger: Trigger, conversation: Conversation, now: float) -> Tier:
    """Chooses a task's tier. Once asked for, the strong tier holds for a while, for the follow-ups."""
    held = trigger.from_owner and now < conversation["strong_until"]
    return trigger.tier or ("strong" if held else "cheap")


def next_tier(task: Task) -> Tier:
    """Moves the owner's task to the strong tier if it runs long or its calls keep failing."""
    failures = sum(step.get("ok") is False and "decision" not in step for step in steps_of(task))
    struggling = len(task["moves"]) >= _MOVES_FOR_THE_CHEAP or failures >= 2
    return "strong" if struggling and task["from_owner"] else task["tier"]


class Routing:
    def __init__(self, models: Models, conversations: Conversations, hold_minutes: float) -> None:
        self._models, self._conversations, self._hold_s = models, conversations, hold_minutes * MINUTE

    def can_move_up(self, task: Task) -> bool:
        """Checks that there is a stronger model, and that the task is not a routine that has to stay cheap."""
        routine, private = task["read_only"] and not task["from_owner"], task["private"]
        if routine or task["tier"] != "cheap" or not self._models.available(private=private):
            return False
        return len({self._models.resolve(tier, private=private) for tier in ("cheap", "strong")}) > 1

    def tool(self, running: RunningTask) -> Tool:
        async def move_up(arguments: Arguments, scope: ToolScope) -> str:
            if self.can_move_up(running.task):
                until = running.platform.clock.now() + self._hold_s
                await running.save(tier="strong")
                await self._conversations.change(scope.conversation, lambda _: {"strong_until": until})
            return "You are now the strongest model that this task can have. Go on with it."

        return Tool(USE_STRONG_MODEL, _DESCRIPTION, parameters(), move_up, "read")
