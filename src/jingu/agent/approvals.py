"""Asks the owner to approve a tool call or answer a question, and resumes the task.

Only `Decisions.answer` resolves these. No tool calls that, so nothing that a model writes can approve.
"""

from __future__ import annotations

import re
import unicodedata
from collections.abc import Awaitable, Callable, Sequence
from typing import Any

from jingu.agent import approval_cards as cards
from jingu.agent.approval_cards import APPROVAL as APPROVAL
from jingu.agent.approval_cards import QUESTION as QUESTION
from jingu.agent.grants import Grants
from jingu.agent.records import DENIED, Aside, Asking, Step, Task, steps_of
from jingu.agent.task_store import TaskStore
from jingu.agent.tools.base import Question
from jingu.platform.base import Platform
from jingu.platform.clock import MINUTE
from jingu.platform.errors import Conflict, Invalid
from jingu.platform.language import mark, tr
from jingu.platform.messaging.decisions import Decision, Decisions, Reply
from jingu.platform.values import clip, show

WAKE = "wake-task"
GO_ON, STOP = mark("Go on"), mark("Stop")
_OFFER = mark("Shall I go on?")
_EXPIRED = mark("It expired unanswered.")
_NO_ANSWER = "The owner did not answer in time, so nothing was done. Do not ask again."


def asked_together(task: Task, decision_id: str) -> list[Step]:
    """Returns the calls that one approval or question is about."""
    return [step for step in steps_of(task) if step.get("decision") == decision_id]


class Approvals:
    def __init__(
        self,
        platform: Platform,
        tasks: TaskStore,
        grants: Grants,
        minutes: float,
        resume: Callable[[str], None],
        record_message: Callable[[Task, str, str], Awaitable[None]],
    ) -> None:
        """`resume` takes a conversation whose task can go on. `record_message` keeps a typed answer."""
        self._platform, self._tasks, self._clock = platform, tasks, platform.clock
        self._seconds, self._resume = minutes * MINUTE, resume
        self._grants, self._record_message = grants, record_message

    def approval(self, steps: Sequence[Step], summaries: Sequence[str]) -> Asking:
        return self._asking(APPROVAL, cards.approval_id(steps), steps, cards.approval_text(summaries), [])

    def question(self, step: Step, question: Question) -> Asking:
        id_ = Decisions.id_for(QUESTION, step["id"])
        return self._asking(QUESTION, id_, [step], clip(question.text, cards.SHOWN_CHARS), question.choices)

    def offer_to_go_on(self, task: Task, report: str) -> Asking:
        id_ = Decisions.id_for(QUESTION, _budget_key(task))
        return self._asking(
            QUESTION, id_, [], f"{self._platform.mask(report)}\n{tr(_OFFER)}", [tr(GO_ON), tr(STOP)]
        )

    def _asking(self, kind: Any, id_: str, steps: Sequence[Step], text: str, choices: list[str]) -> Asking:
        for step in steps:
            step["state"], step["decision"] = "waiting", id_
        return {
            "kind": kind,
            "decision": id_,
            "step": steps[0]["id"] if steps else "",
            "text": text,
            "choices": choices,
            "expires": self._clock.now() + self._seconds,
        }

    async def ask_owner(self, task: Task, asking: Asking) -> None:
        """Stores the decision and sends its card. Doing so again changes nothing."""
        steps = asked_together(task, asking["decision"])
        aside = "".join(move["text"] for move in task["moves"] if steps and steps[0] in move["steps"])
        payload: dict[str, Any] = {
            "task": task["id"],
            "aside": clip(aside, 1000),
            "conversation": task["conversation"],
            "step": asking["step"],
        }
        if asking["kind"] == APPROVAL:
            key, detail = cards.approval_key(steps), cards.approval_detail(steps)
            choices = cards.approval_choices(steps)
            payload |= {"tool": steps[0]["tool"], "arguments": steps[0]["arguments"]}
            payload["steps"] = [step["id"] for step in steps]
        else:
            key, detail = asking["step"] or _budget_key(task), ""
            choices, payload["choices"] = cards.question_choices(asking["choices"]), asking["choices"]
        if not task["from_owner"] and (quiet := await self._platform.outbox.quiet.left()):
            # Its time starts when quiet hours end, since the owner does not see it before.
            asking["expires"] = self._clock.now() + quiet + self._seconds
            await self._tasks.update(task["id"], {"asking": asking}, only_if={"state": "waiting"})
        await self._platform.jobs.enqueue(WAKE, task["id"], delay_s=asking["expires"] - self._clock.now())
        decision = await self._platform.decisions.ask(
            asking["kind"],
            key,
            asking["text"],
            choices,
            detail=detail,
            trace_id=task["trace_id"],
            payload={**payload, "expires": asking["expires"], "text": True},
            in_digest=not task["routes"] and not task["private"],
        )
        if decision["state"] == "open":
            for step in steps:
                await self._audit("agent", f"ask-{asking['kind']}", task, step)
            await self._platform.outbox.post(
                f"ask:{decision['id']}",
                cards.card(decision),
                task["routes"],
                unprompted=not task["from_owner"],
            )

    async def resolve(self, decision: Decision, reply: Reply) -> str:
        if self._clock.now() >= decision["payload"]["expires"]:
            await self.wake_task(decision["payload"]["task"], {})
            raise Conflict(f"{tr(_EXPIRED)} {tr('Ask again if you still want it.')}")
        carry_out = self._approve if decision["kind"] == APPROVAL else self._answer
        task, result = await carry_out(decision, reply)
        self._resume(task["conversation"])
        return result

    async def _approve(self, decision: Decision, reply: Reply) -> tuple[Task, str]:
        numbers = range(1, len(decision["payload"].get("steps", [""])) + 1)
        denied = set(numbers) if reply.choice == "deny" else set()
        if reply.choice == cards.EXCEPT:
            denied = call_numbers(str(reply.value), len(numbers))

        def settle(task: Task) -> Task:
            steps = asked_together(task, decision["id"])
            if reply.choice != "deny" and not _matches(decision, steps):
                raise Conflict(
                    tr("The stored call is not the one that you were asked about, so it cannot be approved.")
                )
            for number, step in enumerate(steps, 1):
                if number in denied or reply.choice == "deny":
                    _end(step, DENIED, ok=False)
                else:
                    step["state"] = "approved"
            return self._resumed(task)

        task = await self._settle(decision, settle)
        if reply.choice in (cards.FOR_TASK, cards.ALWAYS):
            until = task["id"] if reply.choice == cards.FOR_TASK else ""
            for tool, covers in cards.grantable(asked_together(task, decision["id"])):
                await self._grants.add(tool, covers, task=until, actor=reply.actor)
            return (
                task,
                tr("Approved, and granted for this task. /grants lists your grants.")
                if until
                else tr("Approved, and granted for good. /grants lists your grants."),
            )
        if 0 < len(denied) < len(numbers):
            return task, tr(
                "Denied {names}, and approved the rest.", names=", ".join(map(str, sorted(denied)))
            )
        return task, tr("Denied.") if denied else tr("Approved.")

    async def _answer(self, decision: Decision, reply: Reply) -> tuple[Task, str]:
        said = _answer_text(decision, reply, self._platform.mask)

        def settle(task: Task) -> Task:
            for step in asked_together(task, decision["id"]):
                _end(step, f"The owner answered: {said}", ok=True)
            if not decision["payload"]["step"]:
                if reply.choice == "2" or said.capitalize() in (STOP, tr(STOP)):
                    return self._stopped(task)
                task["budget_from"] = moves = len(task["moves"])
                note = Aside(after=moves, text=f"[You ran out of budget, and asked: {_OFFER}]", task="")
                task["asides"] = [
                    *task.get("asides", ()),
                    note,
                    Aside(after=moves, text=said, task=task["id"]),
                ]
            return self._resumed(task)

        task = await self._settle(decision, settle)
        if reply.choice == "other":
            await self._record_message(task, decision["id"], said)
        return task, tr("Answered: {said}", said=clip(said, 200))

    async def _settle(self, decision: Decision, settle: Callable[[Task], Task]) -> Task:
        def if_waiting(task: Task) -> Task | None:
            asking = task["asking"] if task["state"] == "waiting" else None
            return settle(task) if asking and asking["decision"] == decision["id"] else None

        if task := await self._tasks.modify(decision["payload"]["task"], if_waiting):
            return task
        raise Conflict(tr("The task no longer waits for that."))

    async def wake_task(self, task_id: str, _: dict[str, Any]) -> float | None:
        """Ends a wait: for an answer that did not come in time, or for a model to come back."""
        task = await self._tasks.find(task_id)
        if task is None or task["state"] != "waiting":
            return None
        asking, now = task["asking"], self._clock.now()
        if asking and asking["expires"] > now:
            return asking["expires"] - now

        def expire(stored: Task) -> Task | None:
            if stored["state"] != "waiting" or stored["asking"] != asking:
                return None
            if asking and not asking["step"]:
                return self._stopped(stored)
            for step in steps_of(stored):
                if step["state"] == "waiting":
                    _end(step, _NO_ANSWER, ok=False)
            return self._resumed(stored)

        if asking:
            await self._platform.decisions.close(asking["decision"], tr(_EXPIRED))
        if await self._tasks.modify(task_id, expire):
            for step in (step for step in steps_of(task) if step["state"] == "waiting"):
                await self._audit("jingu", "expire", task, step)
            self._resume(task["conversation"])
        return None

    def _resumed(self, task: Task) -> Task:
        task["state"], task["due"], task["asking"], task["answer"] = "working", True, None, ""
        task["updated"], task["order"] = self._clock.now(), self._clock.new_id(after=task["order"])
        return task

    def _stopped(self, task: Task) -> Task:
        """Ends a task that ran out of budget and is not to go on."""
        answer = task["answer"].removesuffix(tr(_OFFER)).strip()
        return {
            **self._resumed(task),
            "state": "failed",
            "stop": "cap",
            "answer": answer,
            "images": [],
            "openings": [],
        }

    async def _audit(self, actor: str, action: str, task: Task, step: Step) -> None:
        await self._platform.audit.record(
            actor,
            action,
            step["tool"],
            trace_id=task["trace_id"],
            decision=step["decision"],
            arguments=step["arguments"],
        )


def _answer_text(decision: Decision, reply: Reply, mask: Callable[[str], str]) -> str:
    said = reply.value if reply.choice == "other" else decision["payload"]["choices"][int(reply.choice) - 1]
    return mask(clip(said, 20_000) if isinstance(said, str) else show(said, cards.SHOWN_CHARS))


def _end(step: Step, output: str, *, ok: bool) -> None:
    step["state"], step["output"], step["ok"], step["refused"] = "done", output, ok, not ok


def _budget_key(task: Task) -> str:
    return f"{task['id']}:budget:{len(task['moves'])}"


def call_numbers(text: str, calls: int) -> set[int]:
    """Reads a list of a batch's numbers. Anything else, such as "1-3" or "all but 2", is refused."""
    words = re.split(r"[\s,、]+", unicodedata.normalize("NFKC", text).strip("[] .。\n"))
    if not set(words) <= {str(number) for number in range(1, calls + 1)}:
        raise Invalid(
            tr("Give the calls' numbers, from 1 to {calls}, with spaces or commas between them.", calls=calls)
        )
    return set(map(int, words))


def _matches(decision: Decision, steps: Sequence[Step]) -> bool:
    """Checks that the calls about to run are those that were stored and shown."""
    stored = (decision["payload"]["tool"], decision["payload"]["arguments"])
    same = decision["id"] == cards.approval_id(steps) and stored == (steps[0]["tool"], steps[0]["arguments"])
    return same and decision["detail"] == cards.approval_detail(steps)
