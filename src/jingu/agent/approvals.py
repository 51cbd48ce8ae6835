"""Asks the owner to approve a tool call or answer a question, and resumes the task.

Only `Decisions.answer` resolves these. No tool calls that, so nothing that a model writes can approve.
"""

from __future__ import annotations

import json
from collections.abc import Awaitable, Callable
from typing import Any

from jingu.agent.records import DENIED, Asking, Step, Task, steps_of
from jingu.agent.task_store import TaskStore
from jingu.agent.tools.base import Question, Risk
from jingu.memory.scrub import scrub
from jingu.platform.base import Platform
from jingu.platform.clock import MINUTE
from jingu.platform.errors import Conflict
from jingu.platform.messaging.decisions import Choice, Decision, Decisions, Reply
from jingu.platform.messaging.messages import Block, Message
from jingu.platform.values import clip, fingerprint, show

APPROVAL, QUESTION, WAKE = "approval", "question", "wake-task"
_SHOWN_CHARS = 3000
_EXPIRED = "It expired unanswered."
_NO_ANSWER = "The owner did not answer in time, so nothing was done. Do not ask again."


def approval_id(step: Step) -> str:
    """Derives the id from the call, so that an approval is void for any other tool or arguments."""
    return Decisions.id_for(APPROVAL, _key(step))


class Approvals:
    def __init__(
        self,
        platform: Platform,
        tasks: TaskStore,
        minutes: float,
        resume: Callable[[str], None],
        record_message: Callable[[Task, str, str], Awaitable[None]],
    ) -> None:
        """`resume` takes a conversation whose task can go on. `record_message` keeps a typed answer."""
        self._platform, self._tasks, self._clock = platform, tasks, platform.clock
        self._seconds, self._resume = minutes * MINUTE, resume
        self._record_message = record_message

    def approval(self, step: Step, risk: Risk) -> Asking:
        text = _escape_invisible(clip(risk.summary, 300)) or f"Run {step['tool']}."
        if risk.detail:
            step["shown"] = risk.detail
        return self._asking("approval", approval_id(step), step, f"Approve this? {text}", [])

    def question(self, step: Step, question: Question) -> Asking:
        id_ = Decisions.id_for(QUESTION, step["id"])
        return self._asking("question", id_, step, clip(question.text, _SHOWN_CHARS), question.choices)

    def _asking(self, kind: Any, id_: str, step: Step, text: str, choices: list[str]) -> Asking:
        step["state"], step["decision"] = "waiting", id_
        expires = self._clock.now() + self._seconds
        return {
            "kind": kind,
            "decision": id_,
            "step": step["id"],
            "text": text,
            "choices": choices,
            "expires": expires,
        }

    async def ask_owner(self, task: Task, asking: Asking) -> None:
        """Stores the decision and sends its card. Doing so again changes nothing."""
        step = next(step for step in steps_of(task) if step["id"] == asking["step"])
        aside = next(move["text"] for move in task["moves"] if step in move["steps"])
        payload: dict[str, Any] = {
            "task": task["id"],
            "aside": clip(aside, 1000),
            "conversation": task["conversation"],
            "step": step["id"],
        }
        if asking["kind"] == APPROVAL:
            key, detail = _key(step), _detail(step)
            choices: list[Choice] = [{"key": "approve", "label": "Approve"}, {"key": "deny", "label": "Deny"}]
            payload |= {"tool": step["tool"], "arguments": step["arguments"]}
        else:
            key, detail = step["id"], ""
            payload["choices"] = asking["choices"]
            choices = [
                {"key": str(n), "label": clip(text, 60)} for n, text in enumerate(asking["choices"], 1)
            ]
            choices.append(
                {"key": "other", "label": "Something else" if choices else "Answer", "asks": "Your answer?"}
            )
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
            await self._audit("agent", f"ask-{asking['kind']}", task, step)
            await self._platform.outbox.post(
                f"ask:{decision['id']}", _card(decision), task["routes"], unprompted=not task["from_owner"]
            )

    async def resolve(self, decision: Decision, reply: Reply) -> str:
        payload, approving = decision["payload"], decision["kind"] == APPROVAL
        if self._clock.now() >= payload["expires"]:
            await self.wake_task(payload["task"], {})
            raise Conflict(f"{_EXPIRED} Ask again if you still want it.")

        said = "" if approving else _answer_text(decision, reply, self._platform.mask)

        def settle(task: Task) -> Task | None:
            step = next((s for s in steps_of(task) if s.get("decision") == decision["id"]), None)
            if not (step and task["state"] == "waiting" and step["state"] == "waiting"):
                return None
            if not approving:
                _end(step, f"The owner answered: {said}", ok=True)
                fact = scrub(f"{clip(decision['question'], 100)} {said}")
                task["facts"].append({"kind": "decision", "text": clip(fact, 400)})
            elif reply.choice == "deny":
                _end(step, DENIED, ok=False)
            elif _matches(decision, step):
                step["state"] = "approved"
            else:
                raise Conflict(
                    "The stored call is not the one that you were asked about, so it cannot be approved."
                )
            return self._resumed(task)

        task = await self._tasks.modify(payload["task"], settle)
        if task is None:
            raise Conflict("The task no longer waits for that.")
        self._resume(task["conversation"])
        if reply.choice == "other":
            await self._record_message(task, decision["id"], said)
        return {"approve": "Approved.", "deny": "Denied."}.get(reply.choice, f"Answered: {clip(said, 200)}")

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
            for step in steps_of(stored):
                if step["state"] == "waiting":
                    _end(step, _NO_ANSWER, ok=False)
            return self._resumed(stored)

        if asking:
            await self._platform.decisions.close(asking["decision"], _EXPIRED)
        if await self._tasks.modify(task_id, expire):
            for step in (step for step in steps_of(task) if step["state"] == "waiting"):
                await self._audit("jingu", "expire", task, step)
            self._resume(task["conversation"])
        return None

    def _resumed(self, task: Task) -> Task:
        task["state"], task["due"], task["asking"], task["answer"] = "working", True, None, ""
        task["updated"], task["order"] = self._clock.now(), self._clock.new_id()
        return task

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
    return mask(clip(said, 20_000) if isinstance(said, str) else show(said, _SHOWN_CHARS))


def _end(step: Step, output: str, *, ok: bool) -> None:
    step["state"], step["output"], step["ok"], step["refused"] = "done", output, ok, not ok


def _key(step: Step) -> str:
    return fingerprint(step["id"], step["tool"], step["arguments"], step.get("shown", ""))


def _matches(decision: Decision, step: Step) -> bool:
    """Checks that the call about to run is the one that was stored and shown."""
    stored = (decision["payload"]["tool"], decision["payload"]["arguments"])
    same = decision["id"] == approval_id(step) and stored == (step["tool"], step["arguments"])
    return same and decision["detail"] == _detail(step)


def _detail(step: Step) -> str:
    arguments = json.dumps(json.loads(step["arguments"].strip() or "{}"), ensure_ascii=False, indent=2)
    text = f"{step['tool']} {arguments}\n\n{step.get('shown', '')}".rstrip("\n")
    return "\n".join(map(_escape_invisible, text.split("\n")))


def _escape_invisible(text: str) -> str:
    """Spells out the characters that could hide or reorder what the owner reads."""
    return "".join(char if char.isprintable() else char.encode("unicode_escape").decode() for char in text)


def _card(decision: Decision) -> Message:
    blocks: list[Block] = [{"style": "text", "text": decision["question"]}]
    if aside := decision["payload"]["aside"]:
        blocks.append(
            {"style": "text", "text": f"The agent says: {' '.join(map(_escape_invisible, aside.split()))}"}
        )
    if detail := decision["detail"]:
        blocks.append({"style": "code", "text": detail[:_SHOWN_CHARS]})
    if len(detail) > _SHOWN_CHARS:
        rest = (
            f"{len(detail) - _SHOWN_CHARS:,} more characters are not shown. Read them in the dashboard first."
        )
        blocks.append({"style": "title", "text": rest})
    keys = "|".join(choice["key"] for choice in decision["choices"])
    blocks.append({"style": "text", "text": f"Or: jingu answer {decision['id']} {keys}"})
    buttons = [
        {"label": c["label"], "action": f"answer:{decision['id']}:{c['key']}"} for c in decision["choices"]
    ]
    card: Any = {"blocks": blocks, "buttons": buttons}
    return {"cards": [card], "about": f"decision:{decision['id']}", "subject": "Jingu waits for your answer"}
