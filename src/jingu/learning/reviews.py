"""Gives each task a verdict in the background, and passes it on to memory and playbooks."""

from __future__ import annotations

from typing import Any

from jingu.agent.loop import scope_of
from jingu.agent.records import OUTAGE, Task, TaskVerdict, context_of, steps_of
from jingu.agent.service import Agent
from jingu.agent.tools.memory import FORGET, MEMORY_TOOLS
from jingu.improver.playbooks.uses import PlaybookUses
from jingu.judge.judge import UNKNOWN, Judge, Opinion
from jingu.learning.new_playbooks import NewPlaybooks
from jingu.learning.records import Blame, LearningSettings, Review, review_of
from jingu.learning.task_judge import TaskJudge
from jingu.learning.tasks import (
    FEEDBACK_TOOLS,
    answers_before,
    describe_tool_choice,
    earlier_than,
    is_tainted,
    load_task,
    playbooks_of,
    tools_used,
    use_of,
)
from jingu.memory import Memory
from jingu.memory.erasure import FORGOTTEN
from jingu.memory.records import UNJUDGED
from jingu.platform.base import Platform
from jingu.platform.clock import DAY, HOUR, MINUTE
from jingu.platform.language import tr
from jingu.platform.models import CapReached, ModelError, Models
from jingu.platform.values import clip, dumps
from jingu.skills.library import Library

REVIEW_TASK, HEAR_VERDICT = "review-task", "hear-verdict"
_PATIENCE_S = 2 * DAY
"""How long a review waits for a model."""
_RANKS = ("none", "judge", "execution", "owner")


class Reviews:
    def __init__(
        self,
        platform: Platform,
        models: Models,
        settings: LearningSettings,
        *,
        library: Library,
        memory: Memory,
        judge: Judge,
        agent: Agent,
        uses: PlaybookUses,
        new_playbooks: NewPlaybooks,
    ) -> None:
        self._platform, self._store, self._models, self._settings = platform, platform.store, models, settings
        self._library, self._memory, self._judge, self._agent = library, memory, judge, agent
        self._uses, self._new_playbooks = uses, new_playbooks
        self._task_judge = TaskJudge(models, agent.settings.context_tokens)

    async def on_finished(self, task: Task) -> None:
        if _is_work(task):
            await self._platform.jobs.enqueue(REVIEW_TASK, task["id"])

    async def record_owner_verdict(
        self, task: Task, message: Task, *, right: bool, blame: Blame = ""
    ) -> None:
        """Stores the verdict that the owner's `message` gives on a task. With `blame`, reflection is not needed."""
        # Words typed in private must not reach a remote judge along with an open task.
        is_shown = message["private"] <= task["private"]
        words = f"The owner said: {clip(message['text'], 1000)}" if is_shown else "The owner said so."
        found: Review = {"correction": message["id"]}
        if blame:
            found.update({"blame": blame, "lesson": "", "reflected": message["id"]})
        await self._save(task["id"], found, {"score": 1 if right else 0, "source": "owner", "reason": words})
        await self._platform.audit.record(
            message["actor"], "task-verdict", task["id"], trace_id=task["trace_id"], ok=right
        )
        await self._platform.jobs.enqueue(REVIEW_TASK, task["id"])

    async def hear_verdict(self, id_: str, _: dict[str, Any]) -> float | None:
        """Finishes a job that an earlier release queued for a message which looked like a verdict."""
        message, answers = await load_task(self._store, id_), await answers_before(self._store, id_)
        if message is None or not answers or not self._models.available(private=message["private"]):
            return None
        try:
            right = await self._task_judge.read_verdict(message)
        except ModelError as error:
            return self._retry_after(message, error)
        if right is not None:
            await self.record_owner_verdict(answers[0], message, right=right)
        return None

    def _retry_after(self, task: Task, error: ModelError) -> float | None:
        """Returns the seconds to wait for a model, or None once the task is too old."""
        if self._platform.clock.now() - task["updated"] >= _PATIENCE_S:
            return None
        return HOUR if isinstance(error, CapReached) else 10 * MINUTE

    async def review_task(self, id_: str, _: dict[str, Any]) -> float | None:
        """Brings all that follows from a task up to date with its verdict. Each question is paid for once."""
        if (task := await load_task(self._store, id_)) is None or task.get("forgotten"):
            return None
        earlier, again = await earlier_than(self._store, task), None
        if task["state"] == "failed":
            await self._save(
                id_, {}, {"score": 0, "source": "execution", "reason": clip(task["answer"], 400)}
            )
        try:
            if not await self._ask_judge(id_, [t for t in reversed(earlier) if not t.get("forgotten")]):
                return 0
        except ModelError as error:
            again = self._retry_after(task, error)
        if task := await load_task(self._store, id_):
            await self._follow_up(task, await earlier_than(self._store, task))
        return again

    async def _ask_judge(self, id_: str, before: list[Task]) -> bool:
        """Returns False, and drops the answer, if something was forgotten while the judge read it."""
        task = await load_task(self._store, id_)
        if not (task and self._models.available(private=task["private"])):
            return True
        scope = scope_of(task, await self._agent.conversations.peek(task["conversation"]))
        offered = [tool.name for tool in await self._agent.toolbox.offer(scope, task["unlocked"])]
        if self._settings.judge_tasks and "score" not in review_of(task):
            found = await self._task_judge.score(task, before, offered)
            if await self._edited_since([*before, task]):
                return False
            score: Any = None if found["score"] == UNKNOWN else found["score"]
            await self._save(id_, found, {"score": score, "source": "judge", "reason": found["reason"]})
        task = await load_task(self._store, id_)
        if task and task["verdict"]["source"] == "owner" and task["verdict"]["score"] == 0:
            correction = review_of(task)["correction"]
            if review_of(task).get("reflected") != correction:
                found = await self._task_judge.reflect(task, before, offered)
                if await self._edited_since([*before, task]):
                    return False
                await self._save(id_, {**found, "reflected": correction})
        return True

    async def _edited_since(self, read: list[Task]) -> bool:
        for task in read:
            stored = await load_task(self._store, task["id"])
            if stored and dumps(stored).count(FORGOTTEN) > dumps(task).count(FORGOTTEN):
                return True
        return False

    async def _save(self, id_: str, found: Review, verdict: TaskVerdict | None = None) -> None:
        """Stores findings, and the verdict unless the task has one from a stronger source."""
        found, verdict = self._platform.mask(found), self._platform.mask(verdict)

        def merge(task: Task) -> Task:
            kept = task["verdict"]
            if verdict and _RANKS.index(verdict["source"]) >= _RANKS.index(kept["source"]):
                kept = verdict
            return {**task, "verdict": kept, "review": {**review_of(task), **found}}

        await self._agent.tasks.modify(id_, merge)

    async def _follow_up(self, task: Task, earlier: list[Task]) -> None:
        verdict, review, tainted = task["verdict"], review_of(task), is_tainted(task, earlier)
        if verdict["source"] == "owner" and "score" in review:
            opinion = Opinion(id=task["id"], at=task["at"], score=review["score"], reason="")
            await self._judge.compare_with_truth(opinion, verdict["score"] or 0)
        recallable = not task["shared"] and FORGET not in tools_used(task)
        if recallable and (steps_of(task) or verdict["score"] == 0):
            await self._memory.record_episode(
                context_of(task),
                task["id"],
                asked=task["text"],
                outcome=_outcome(verdict, tainted),
                tools=tools_used(task),
                lesson=_lesson(task, tainted),
            )
        if any(review_of(other).get("correction") == task["id"] for other in earlier):
            # A verdict makes sense only after the turn before, so it is no example of a kind of task.
            return
        for name, version in playbooks_of(task).items():
            if skill := await self._library.ledger.find(name):
                await self._uses.note(skill, use_of(task, name, version))
        await self._new_playbooks.consider(task)


def _is_work(task: Task) -> bool:
    """Returns whether there is anything to judge. Plain chat and tasks that no model took up have nothing."""
    if task["purpose"] in ("routine", "thinking"):
        return False
    if task["state"] == "failed":
        return not any(outage in task["answer"] for outage in (OUTAGE, tr(OUTAGE))) and bool(task["moves"])
    listening = (*FEEDBACK_TOOLS, *MEMORY_TOOLS)
    return task["state"] == "done" and any(step["tool"] not in listening for step in steps_of(task))


def _outcome(verdict: TaskVerdict, tainted: bool) -> str:
    word = {1: "Done.", 0: "Failed.", None: UNJUDGED}[verdict["score"]]
    return word if tainted and verdict["source"] != "owner" else f"{word} {verdict['reason']}".strip()


def _lesson(task: Task, tainted: bool) -> str:
    """Returns the lesson for later prompts. A model that has read text from outside does not write it."""
    verdict, review = task["verdict"], review_of(task)
    if verdict["score"] != 0:
        return describe_tool_choice(task) if verdict["source"] == "judge" and verdict["score"] else ""
    from_owner = verdict["source"] == "owner"
    current = not from_owner or review.get("reflected") == review["correction"]
    worded = review.get("lesson", "") if current and not tainted else ""
    said = verdict["reason"] if from_owner and not worded else ""
    return " ".join(filter(None, [worded, describe_tool_choice(task) if current else "", said]))
