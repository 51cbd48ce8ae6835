"""Offers a playbook's graded tasks to evaluation, as the cases of its text."""

from __future__ import annotations

from functools import partial

from jingu.evaluation.records import Attempt, TaskCase
from jingu.improver.playbooks.gate import compare
from jingu.improver.playbooks.records import Runner, StoredTask
from jingu.improver.playbooks.uses import PlaybookUses
from jingu.judge.judge import Judge
from jingu.platform.base import Platform
from jingu.platform.context import CallContext
from jingu.skills.records import Skill

_ANSWER_AND_JUDGE = 3
"""Model calls beside those that lead to a tool call: the answer, and the judge in both orders."""


class TaskCases:
    """A task that went well passes unless the judge prefers the old answer. One that failed must beat it."""

    def __init__(self, platform: Platform, runner: Runner, judge: Judge) -> None:
        self._uses, self._runner, self._judge = PlaybookUses(platform), runner, judge

    async def load(self, skill: Skill) -> list[TaskCase]:
        cases = []
        for use in reversed(await self._uses.recent(skill)):
            if use["grade"] != "unknown" and (task := await self._runner.load(skill, use)):
                good = use["grade"] == "good"
                wanted = f"{'no worse' if good else 'better'} than {task.performance.shown()} {task.criteria}"
                calls = len(task.performance.actions) + _ANSWER_AND_JUDGE
                attempt = partial(self._attempt, skill, task)
                cases.append(TaskCase(task.id, task.asked, wanted.strip(), good, calls, attempt))
        return cases

    async def _attempt(self, skill: Skill, task: StoredTask, context: CallContext, text: str) -> Attempt:
        new = await self._runner.replay(context, skill, text, task)
        winner = await compare(context, self._judge, skill, task, task.performance, new)
        if winner is None:
            why = f"{new.unproven} was never recorded" if new.unproven else "The judge could not tell."
            return Attempt(passed=None, output=new.answer, error=why)
        passed = winner == "new" or (winner == "tie" and task.use["grade"] == "good")
        return Attempt(passed=passed, output=new.answer, error="")
