"""Builds the parts of learning, and answers the commands `/learn` and `/learned`."""

from __future__ import annotations

from jingu.agent.records import Trigger
from jingu.agent.service import Agent
from jingu.agent.tools.skills import about
from jingu.improver.changes import Changes
from jingu.improver.playbooks.uses import PlaybookUses
from jingu.judge.judge import Judge
from jingu.learning.answer_marks import AnswerMarks
from jingu.learning.digest_answers import DigestAnswers
from jingu.learning.learned_skills import RETIRED, LearnedSkills
from jingu.learning.new_playbooks import KEEP, NewPlaybooks
from jingu.learning.new_skills import NewSkills
from jingu.learning.records import LearningSettings
from jingu.learning.reviews import Reviews
from jingu.learning.run_marks import RunMarks
from jingu.learning.skill_edits import SkillEdits
from jingu.learning.tasks import work_of
from jingu.memory import Memory
from jingu.platform.base import Platform
from jingu.platform.clock import DAY, MINUTE
from jingu.platform.language import tr, tr_count
from jingu.platform.models import Models
from jingu.reports.replies import Replies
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
        agent: Agent,
        changes: Changes,
        replies: Replies,
    ) -> None:
        self._platform, self._agent = platform, agent
        self.settings = settings = platform.env.load(LearningSettings)
        self._uses = uses = PlaybookUses(platform)
        self.skills = learned = LearnedSkills(platform, library, matcher, uses)
        self.new_playbooks = NewPlaybooks(
            platform, models, settings, library=library, judge=judge, learned=learned, uses=uses
        )
        self.new_skills = NewSkills(platform, models, library, learned, settings)
        self.reviews = Reviews(
            platform,
            models,
            settings,
            library=library,
            memory=memory,
            judge=judge,
            agent=agent,
            uses=uses,
            new_playbooks=self.new_playbooks,
        )
        self.run_marks = RunMarks(platform, library, self.reviews)
        self.answer_marks = AnswerMarks(platform, self.reviews)
        self.skill_edits = SkillEdits(platform, models, library, changes, settings)
        self.digest_answers = DigestAnswers(platform, library, replies)

    async def prune(self, before: float) -> None:
        """Retires the learned skills that go unused, and drops records from before a moment."""
        now, days = self._platform.clock.now(), self.settings.retire_days
        if days:
            await self.skills.retire_unused(days)
        await self._uses.prune(min(before, now - days * DAY))
        approval_s = self._agent.settings.approval_minutes * MINUTE
        await self.new_skills.prune(before, approval_s)
        await self.skill_edits.prune(approval_s)
        await self.new_playbooks.prune(before)
        await self._platform.decisions.close_stale((RETIRED, KEEP), before, "It went unanswered.")

    async def learn_command(self, _: str, trigger: Trigger) -> str:
        for task in (await self._agent.tasks.page(trigger.conversation, limit=5)).items:
            if task["state"] == "done" and len(work_of(task)) > 1:
                return await self.new_playbooks.request(task)
        return tr(
            "None of the last tasks here took two or more tool calls, so there is no playbook to write."
        )

    async def learned_command(self, _: str, trigger: Trigger) -> str:
        private = await self._agent.is_private(trigger.conversation) and not trigger.shared
        skills = [s for s in await self.skills.learned() if s["private"] <= (private and not trigger.routes)]
        skills.sort(key=lambda skill: -skill["created"])
        lines = [tr_count(len(skills), "I have learned {n} skill.", "I have learned {n} skills.")]
        lines += [f"{skill['name']} ({skill['kind']}): {about(skill)}" for skill in skills[:_LISTED]]
        if gaps := [] if trigger.shared else await self.new_skills.gaps(private=private):
            lines.append(tr("\nI still lack:"))
            for gap in gaps[:_LISTED]:
                needed = tr_count(gap["times"], "needed {n} time", "needed {n} times")
                lines.append(f"{gap['name']} ({needed}): {gap['does']} {gap['trouble']}".strip())
        return "\n".join(lines)
