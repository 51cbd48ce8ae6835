"""Runs the stored tasks: in order within a conversation, on one server at a time, and again after a crash."""

from __future__ import annotations

import asyncio
import logging
from collections import defaultdict
from collections.abc import Awaitable, Callable, Iterator
from contextlib import contextmanager, nullcontext
from typing import Any

from jingu.agent.approvals import WAKE, Approvals
from jingu.agent.budget import progress_report
from jingu.agent.conversations import Conversations
from jingu.agent.history import without_warning
from jingu.agent.loop import Loop
from jingu.agent.records import FAULT, OPEN, OUTAGE, Task, files_of, is_write, steps_of
from jingu.agent.running_task import LimitReached, Listener, NeedsOwner, OutOfBudget, RunningTask, TaskGone
from jingu.agent.task_store import TaskStore
from jingu.agent.tool_runner import unknown_outcome
from jingu.platform.background.tasks import nap, report
from jingu.platform.base import Platform
from jingu.platform.clock import MINUTE
from jingu.platform.errors import JinguError, Unavailable
from jingu.platform.language import tr
from jingu.platform.messaging.messages import Message
from jingu.platform.models import ModelError
from jingu.platform.monitoring.logs import tracing
from jingu.platform.values import clip

log = logging.getLogger(__name__)

_BACKGROUND_AT_ONCE = 2
_SWEEP_S = 20
_TYPING_S = 4
_OUTAGE_PAUSES_S = (MINUTE, 5 * MINUTE, 25 * MINUTE)


class Queue:
    loop: Loop
    approvals: Approvals
    """Set once they are built, since approvals wake the queue and the queue runs the loop."""

    def __init__(self, platform: Platform, tasks: TaskStore, conversations: Conversations) -> None:
        self._platform, self.tasks, self.conversations = platform, tasks, conversations
        self.on_finished: list[Callable[[Task], Awaitable[None]]] = []
        self._workers: dict[str, asyncio.Task[None]] = {}
        self._scheduled: set[str] = set()
        self._active: dict[str, asyncio.Task[Any]] = {}
        self._listeners: dict[str, list[Listener]] = {}
        self._waiters: defaultdict[str, set[asyncio.Event]] = defaultdict(set)
        self._background = asyncio.Semaphore(_BACKGROUND_AT_ONCE)

    def schedule(self, conversation: str) -> None:
        """Starts a worker for the conversation's due tasks, or tells the running one to look again."""
        self._scheduled.add(conversation)
        if conversation not in self._workers:
            self._workers[conversation] = self._platform.tasks.spawn(
                "conversation", self._run_conversation(conversation)
            )

    async def keep_resuming(self) -> None:
        """Resumes the tasks that a stopped server left, for as long as this one runs."""
        while True:
            await self._schedule_due()
            await asyncio.sleep(_SWEEP_S)

    async def drain(self) -> bool:
        """Works until no task is due. False if none was."""
        await self._schedule_due()
        busy = bool(self._workers)
        while self._workers:
            await asyncio.wait(list(self._workers.values()))
        return busy

    @contextmanager
    def listening(self, task_id: str, listener: Listener | None) -> Iterator[None]:
        if listener is None:
            yield
            return
        listeners = self._listeners.setdefault(task_id, [])
        listeners.append(listener)
        try:
            yield
        finally:
            listeners.remove(listener)
            if not listeners and task_id not in self._active:
                self._listeners.pop(task_id, None)

    async def wait(self, task_id: str) -> Task:
        """Returns the task once it has ended, or has put its question to the owner.

        For a message that steered another task, that task is returned.
        """
        wake = asyncio.Event()
        self._waiters[task_id].add(wake)
        try:
            while True:
                task = await self.tasks.get(task_id)
                if "joined" in task:
                    return await self.wait(task["joined"])
                if task["state"] not in OPEN or (task["state"] == "waiting" and not task["due"]):
                    return task
                # Another server may be the one at work.
                await nap(wake, 1.0)
        finally:
            self._waiters[task_id].discard(wake)
            if not self._waiters[task_id]:
                del self._waiters[task_id]

    async def cancel(self, conversation: str, *, actor: str, only_waiting: bool = False) -> list[Task]:
        """Ends the conversation's open tasks, and returns them."""

        def end(task: Task) -> Any:
            if task["state"] not in (("waiting",) if only_waiting else OPEN):
                return None
            notes = [unknown_outcome(step) for step in steps_of(task) if step["state"] == "started"]
            task["state"], task["answer"] = "cancelled", " ".join([tr("Cancelled."), *notes])
            return {**task, "due": True, "images": [], "openings": [], "updated": self._platform.clock.now()}

        cancelled = []
        for row in await self.tasks.open_in(conversation):
            if task := await self.tasks.modify(row["id"], end):
                cancelled.append(task)
                if active := self._active.get(task["id"]):
                    active.cancel()
                await self._close_question(task)
                await self._platform.audit.record(actor, "cancel", conversation, trace_id=task["trace_id"])
                self._notify(task["id"])
        if cancelled:
            self.schedule(conversation)
        return cancelled

    async def _close_question(self, task: Task) -> None:
        if asking := task["asking"]:
            await self._platform.decisions.close(asking["decision"], tr("The task was cancelled."))

    async def _schedule_due(self) -> None:
        for conversation in await self.tasks.conversations_with_due():
            self.schedule(conversation)

    async def _run_conversation(self, conversation: str) -> None:
        try:
            while conversation in self._scheduled:
                async with self._platform.leases.hold(f"conversation:{conversation}"):
                    while conversation in self._scheduled:
                        self._scheduled.discard(conversation)
                        while due := await self.tasks.next_due(conversation):
                            await self._advance(due)
        finally:
            del self._workers[conversation]

    async def _advance(self, task: Task) -> None:
        if task["state"] == "working":
            running = RunningTask(
                self._platform, self.tasks, task, self._listeners.setdefault(task["id"], [])
            )
            typing = self._platform.tasks.spawn("typing", self._show_typing(task))
            self._active[task["id"]] = active = asyncio.create_task(
                self._attempt(running), name=task["trace_id"]
            )
            try:
                await active
            except TaskGone:
                return
            except asyncio.CancelledError:
                if (worker := asyncio.current_task()) and worker.cancelling():
                    raise
                return
            finally:
                typing.cancel()
                del self._active[task["id"]]
                if not running.listeners:
                    self._listeners.pop(task["id"], None)
        for aside in task.get("asides", ()):
            self._notify(aside["task"])
        await self._report(task)

    async def _attempt(self, running: RunningTask) -> None:
        task = running.task
        ending: dict[str, Any]
        try:
            async with nullcontext() if task["from_owner"] else self._background:
                with tracing(task["trace_id"]):
                    answer = await self.loop.run(running, await self.conversations.peek(task["conversation"]))
            ending = {"state": "done", "stop": task["moves"][-1].get("stop", "end")}
        except OutOfBudget as spent:
            answer = tr("I stopped after {spent}.\n{task}", spent=spent, task=progress_report(task))
            ending = {"state": "failed", "stop": "cap"}
            if task["from_owner"]:
                asking = self.approvals.offer_to_go_on(task, answer)
                answer, ending = asking["text"], {"state": "waiting", "asking": asking}
        except NeedsOwner as parked:
            answer, ending = parked.asking["text"], {"state": "waiting", "asking": parked.asking}
        except ModelError as error:
            answer, ending = _outage(task, error)
        except (TaskGone, Unavailable):
            raise
        except LimitReached as error:
            answer, ending = str(error), {"state": "failed", "stop": "cap"}
        except JinguError as error:
            answer, ending = str(error), {"state": "failed"}
        except Exception:
            log.exception("The task in trace %s failed", task["trace_id"])
            answer, ending = tr(FAULT), {"state": "failed"}
        if ending["state"] != "waiting":
            ending |= {"images": [], "openings": []}
            for move in task["moves"]:
                move.pop("opaque", None)
        await running.save(answer=self._platform.mask("\n\n".join([*running.notes, answer])), **ending)

    async def _report(self, task: Task) -> None:
        """Sends the task's answer or question and runs the hooks. Safe to repeat after a crash."""
        if task["state"] != "waiting":
            self._notify(task["id"])
            if task["state"] == "cancelled":
                await self._close_question(task)
            else:
                await self._post(task)
            for finished in self.on_finished:
                try:
                    await finished(task)
                except Unavailable:
                    raise
                except Exception as error:  # noqa: BLE001 - the answer stands, whatever follows from it
                    report("Following up a task", error)
        elif task["asking"]:
            await self.approvals.ask_owner(task, task["asking"])
        else:
            await self._platform.jobs.enqueue(WAKE, task["id"], delay_s=_OUTAGE_PAUSES_S[task["outages"] - 1])
            await self._post(task, ":outage")
        await self.tasks.update(
            task["id"], {"due": False}, only_if={"state": task["state"], "order": task["order"]}
        )
        self._notify(task["id"])

    async def _post(self, task: Task, key_suffix: str = "") -> None:
        style: Any = "markdown" if task["state"] == "done" else "text"
        message: Message = {
            "cards": [{"blocks": [{"style": style, "text": task["answer"]}], "buttons": []}],
            "about": f"task:{task['id']}",
            "subject": clip(" ".join(task["text"].split()), 80),
        }
        if task.get("files") and task["state"] not in OPEN:
            message["files"] = files_of(task)
        key, routes = f"task:{task['id']}{key_suffix}", task["routes"] if task["deliver"] else []
        await self._platform.outbox.post(
            key, message, routes, unprompted=not task["from_owner"], asker=task["actor"]
        )

    async def _show_typing(self, task: Task) -> None:
        name, _, chat = next(iter(task["routes"]), "").partition(":")
        while task["from_owner"] and (channel := self._platform.outbox.channels.get(name)):
            await channel.typing(chat)
            await asyncio.sleep(_TYPING_S)

    def _notify(self, task_id: str) -> None:
        for wake in self._waiters.get(task_id, ()):
            wake.set()


def _outage(task: Task, error: ModelError) -> tuple[str, dict[str, Any]]:
    """Returns the answer and state after a model failure. A task that has acted or asked waits to retry."""
    done = [step for step in steps_of(task) if step["state"] == "done"]
    acted = [s for s in done if is_write(s) and not s.get("refused")]
    lines = [
        tr(
            "{tool} ran and gave: {output}",
            tool=step["tool"],
            output=clip(without_warning(step["output"]), 500),
        )
        for step in acted
    ]
    lines.append(f"{tr(OUTAGE)} {error}")
    if (acted or any("decision" in step for step in done)) and task["outages"] < len(_OUTAGE_PAUSES_S):
        task["outages"] += 1
        return "\n".join([*lines, tr("I will go on when one is back.")]), {"state": "waiting"}
    return "\n".join(lines), {"state": "failed"}
