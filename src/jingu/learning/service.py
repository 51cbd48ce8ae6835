"""Learning, wired to the agent: its tool, its hooks, its jobs and its commands."""

from __future__ import annotations

from jingu.agent.records import Trigger
from jingu.agent.service import Agent
from jingu.agent.tools.skills import about
from jingu.improver.playbooks.service import Playbooks
from jingu.judge.judge import Judge
from jingu.learning.new_skills import NewSkills
from jingu.learning.records import GAPS, WRITE_UPS, WRITTEN, Gap, LearningSettings
from jingu.learning.reviews import Reviews
from jingu.learning.shelf import RETIRED, Shelf
from jingu.learning.tasks import work_of
from jingu.learning.write_ups import KEEP, WriteUps
from jingu.memory import Memory
from jingu.platform.base import Platform
from jingu.platform.clock import DAY, MINUTE
from jingu.platform.models import Models
from jingu.platform.store import Range
from jingu.platform.values import count
from jingu.skills.library import Library
from jingu.skills.matching import Matcher

_LISTED = 20


class Learning:
    def __init__(
        self,
        platform: Platform,
        models: Models,
        library: Library,
        matcher: Matcher,
        memory: Memory,
        judge: Judge,
        playbooks: Playbooks,
        agent: Agent,
    ) -> None:
        self._platform, self._store, self._agent = platform, platform.store, agent
        self.settings = settings = platform.env.load(LearningSettings)
        self.playbooks = playbooks
        self.shelf = shelf = Shelf(platform, library, matcher, playbooks)
        self.write_ups = WriteUps(
            platform, models, settings, library=library, judge=judge, shelf=shelf, playbooks=playbooks
        )
        self.new_skills = NewSkills(platform, models, library, shelf, settings)
        self.reviews = Reviews(
            platform,
            models,
            settings,
            library=library,
            memory=memory,
            judge=judge,
            agent=agent,
            playbooks=playbooks,
            write_ups=self.write_ups,
        )

    async def gaps(self, *, private: bool) -> list[Gap]:
        """What no skill does yet, latest first. Those of private conversations only if `private`."""
        found = await self._store.find(GAPS, {"skill": ""}, order="at", descending=True)
        return [gap for gap in found if gap["private"] <= private]

    async def prune(self, before: float) -> None:
        """Retires the learned skills that go unused, and drops records from before a moment."""
        now, days = self._platform.clock.now(), self.settings.retire_days
        if days:
            await self.shelf.retire_unused(days)
        await self.playbooks.prune(min(before, now - days * DAY))
        await self._store.delete(GAPS, {"at": Range(lt=before)})
        await self._store.delete(WRITE_UPS, {"at": Range(lt=min(before, now - DAY))})
        unclaimed = now - DAY - self._agent.settings.approval_minutes * MINUTE
        await self._store.delete(WRITTEN, {"at": Range(lt=unclaimed)})
        await self._platform.decisions.close_stale((RETIRED, KEEP), before, "It went unanswered.")

    async def learn_command(self, _: str, trigger: Trigger) -> str:
        for task in (await self._agent.tasks.page(trigger.conversation, limit=5)).items:
            if task["state"] == "done" and len(work_of(task)) > 1:
                return await self.write_ups.request(task)
        return "None of the last tasks here took two or more tool calls, so there is no playbook to write."

    async def learned_command(self, _: str, trigger: Trigger) -> str:
        private = await self._agent.is_private(trigger.conversation) and not trigger.shared
        skills = [s for s in await self.shelf.learned() if s["private"] <= (private and not trigger.routes)]
        skills.sort(key=lambda skill: -skill["created"])
        lines = [f"I have learned {count(len(skills), 'skill')}."]
        lines += [f"{skill['name']} ({skill['kind']}): {about(skill)}" for skill in skills[:_LISTED]]
        if gaps := [] if trigger.shared else await self.gaps(private=private):
            lines.append("\nI still lack:")
            lines += [
                f"{gap['name']} (needed {count(gap['times'], 'time')}): {gap['does']} {gap['trouble']}".strip()
                for gap in gaps[:_LISTED]
            ]
        return "\n".join(lines)
