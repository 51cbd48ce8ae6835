"""Describes the owner's day, for the prompts of briefs, nightly notes and thoughts. Nothing private is in it."""

from __future__ import annotations

from typing import NamedTuple

from jingu.agent.service import Agent
from jingu.memory import Memory
from jingu.platform.base import Platform
from jingu.platform.clock import DAY
from jingu.platform.context import CallContext
from jingu.platform.schedules import format_time
from jingu.proactive.owner_messages import recent_messages
from jingu.proactive.text import clip_line, section
from jingu.triggers.service import Triggers
from jingu.triggers.todos import Todos

_LISTED = 8
_REPORTS = ("brief", "nudges", "review", "thinking", "weekly report")
"""Messages that only sum up what the other sections hold."""


class DayContext(NamedTuple):
    text: str
    outside: bool
    """It holds text from outside, such as a calendar entry or an alert about a mail."""
    eventful: bool
    """The owner wrote, or was sent something, in the last 24 hours."""


class Day:
    def __init__(
        self, platform: Platform, memory: Memory, agent: Agent, todos: Todos, triggers: Triggers
    ) -> None:
        self._platform, self._memory, self._agent = platform, memory, agent
        self.todos, self.upcoming = todos, triggers.upcoming

    async def introduce(self) -> str:
        """Returns the date, the zone and the owner's profile."""
        now = self._platform.local_time(self._platform.clock.now())
        profile = await self._memory.profile(CallContext("routine", "routine", private=False))
        return f"Now: {now:%A %Y-%m-%d %H:%M} ({now.tzinfo})\n\n{section('About the owner', profile)}".strip()

    async def describe(self) -> DayContext:
        """Returns a fixed number of clipped lines, so that it does not grow with the installation's age."""
        platform, now = self._platform, self._platform.clock.now()
        todos = await self.todos.open(_LISTED, private=False)
        coming = (await self.upcoming(now + 2 * DAY))[:_LISTED]
        said = [m for m in await recent_messages(platform.store, now - DAY, 3 * _LISTED) if m.text][:_LISTED]
        alerts = {
            task["answer"]: task
            for task in (await self._agent.tasks.unasked(unread=False)).items
            if task["at"] > now - DAY and not task["private"] and task["source"] not in _REPORTS
        }
        sent = list(alerts.values())[:_LISTED]
        parts = [
            await self.introduce(),
            section("Open to-dos", [clip_line(self.todos.line(todo), 200) for todo in todos]),
            section("Coming up", [self._line(item["at"], item["title"], 120) for item in coming]),
            section("The owner wrote lately", [self._line(m.at, m.text, 200) for m in reversed(said)]),
            section(
                "The owner was sent lately", [self._line(t["at"], t["answer"], 200) for t in reversed(sent)]
            ),
        ]
        outside = [
            *(todo["tainted"] for todo in todos),
            *(item["outside"] for item in coming),
            *(t["tainted"] for t in sent),
        ]
        return DayContext("\n\n".join(filter(None, parts)), any(outside), bool(said or sent))

    def _line(self, at: float, text: str, limit: int) -> str:
        return f"{format_time(at, self._platform.zone)}: {clip_line(text, limit)}"
