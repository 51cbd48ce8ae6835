"""The services that every surface calls. `app.py` builds them."""

from __future__ import annotations

from dataclasses import dataclass

from jingu.agent.service import Agent
from jingu.agent.tools.standard import StandardTools
from jingu.evaluation.evaluator import Evaluator
from jingu.evaluation.rechecks import Rechecks
from jingu.evaluation.service import Evaluations
from jingu.improver.service import Improver
from jingu.improver.watch import Watch
from jingu.judge.judge import Judge
from jingu.learning.service import Learning
from jingu.memory import Memory
from jingu.platform.base import Platform
from jingu.platform.models import Models
from jingu.platform.search import Search
from jingu.reports.checkup import Checkup
from jingu.reports.digest import Digests
from jingu.reports.replies import Replies
from jingu.reports.traces import Traces
from jingu.reports.upkeep import Upkeep
from jingu.reports.weekly.service import Weekly
from jingu.routines.chat import RoutineChat
from jingu.routines.service import Routines
from jingu.skills.library import Library
from jingu.skills.matching import Matcher
from jingu.thinking.service import Thinking
from jingu.triggers.chat import TriggerChat
from jingu.triggers.service import Triggers
from jingu.triggers.todos import Todos


@dataclass(frozen=True)
class Services:
    platform: Platform
    models: Models
    library: Library
    judge: Judge
    evaluator: Evaluator
    evaluations: Evaluations
    rechecks: Rechecks
    improver: Improver
    watch: Watch
    digests: Digests
    replies: Replies
    weekly: Weekly
    traces: Traces
    checkup: Checkup
    upkeep: Upkeep
    search: Search
    matcher: Matcher
    memory: Memory
    tools: StandardTools
    agent: Agent
    todos: Todos
    triggers: Triggers
    trigger_chat: TriggerChat
    routines: Routines
    routine_chat: RoutineChat
    thinking: Thinking
    learning: Learning

    async def settle(self) -> None:
        """Does the background work that is due, and returns when there is none left."""
        await self.platform.clock_watch.look()
        await self.rechecks.notice_change()
        await self.watch.sweep()
        await self.agent.drain()
        # A task that ends while the jobs are being looked through may leave another job.
        while await self.platform.jobs.drain() | await self.agent.drain():
            pass
