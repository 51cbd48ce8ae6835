"""Wires the agent together, and turns messages and events into tasks."""

from __future__ import annotations

from collections.abc import Awaitable, Callable
from dataclasses import replace
from typing import Any

from typing_extensions import TypedDict

from jingu.agent.approvals import APPROVAL, QUESTION, Approvals
from jingu.agent.commands import Commands
from jingu.agent.conversations import Conversations, check_name
from jingu.agent.dispatcher import DigestReplies, Dispatcher
from jingu.agent.forgetting import ConversationEraser
from jingu.agent.grants import Grants
from jingu.agent.history import History
from jingu.agent.loop import Loop
from jingu.agent.openings import Openings
from jingu.agent.outputs import Outputs
from jingu.agent.personas import Personas
from jingu.agent.queue import Queue
from jingu.agent.records import (
    OPEN,
    QUOTED,
    Conversation,
    State,
    Task,
    Trigger,
    context_of,
    steps_of,
    thread_of,
)
from jingu.agent.routing import Routing, first_tier
from jingu.agent.running_task import Listener
from jingu.agent.settings import AgentSettings
from jingu.agent.task_store import TaskStore
from jingu.agent.tool_runner import ToolRunner
from jingu.agent.tools.base import Arguments, Tool, ToolScope, parameters
from jingu.agent.tools.saved_files import SavedFiles
from jingu.agent.tools.skills import SkillTools
from jingu.agent.tools.toolbox import Toolbox
from jingu.agent.typed_answers import TypedAnswers
from jingu.agent.unasked import Unasked
from jingu.agent.uploads import Uploads
from jingu.memory import Memory
from jingu.memory.scrub import scrub
from jingu.platform.background.tasks import report
from jingu.platform.base import Platform
from jingu.platform.clock import short_id
from jingu.platform.errors import Invalid, JinguError, Overloaded, TooLarge
from jingu.platform.language import tr
from jingu.platform.messaging.decisions import Decision
from jingu.platform.messaging.messages import Incoming, Message, as_text, plain
from jingu.platform.models import Models
from jingu.platform.values import clip, count, fingerprint
from jingu.skills.library import Library
from jingu.skills.matching import Matcher
from jingu.skills.records import RunFile

MAX_MESSAGE_CHARS = 100_000
_MOST_QUEUED = 50


class Answer(TypedDict):
    text: str
    trace_id: str
    pending: list[Decision]
    """What the task waits for. Once that is answered, it goes on by itself."""
    conversation: str
    task: str | None
    """None for a command."""
    state: State
    files: list[RunFile]
    """What the agent sends with its answer. Each `url` is a path under /v1."""


class Agent:
    def __init__(
        self,
        platform: Platform,
        models: Models,
        library: Library,
        matcher: Matcher,
        memory: Memory,
        digest_replies: DigestReplies,
    ) -> None:
        self._platform, self._store, self._clock = platform, platform.store, platform.clock
        self._memory = memory
        self.settings = settings = platform.env.load(AgentSettings)
        self.tasks = tasks = TaskStore(platform.store)
        self._outputs = Outputs(platform, settings.output_chars)
        self._saved, self._run_files = SavedFiles(platform), library.run_files
        self._uploads = Uploads(platform, self._saved, settings.output_chars)
        self.conversations = Conversations(platform, tasks, self._outputs, settings.conversation_days)
        self.history = History(tasks, self.conversations, models, settings.context_tokens)
        self.personas = Personas(platform, models)
        skills = SkillTools(platform, library, matcher)
        self.eraser = ConversationEraser(tasks, self.conversations, self._outputs, memory)
        self.toolbox = Toolbox(skills, self._outputs)
        self._queue = queue = Queue(platform, tasks, self.conversations)
        self.commands = Commands(platform, models, memory, skills, queue)
        self._dispatcher = Dispatcher(platform, TypedAnswers(platform, tasks), self.commands, digest_replies)
        self.grants = grants = Grants(platform)
        self.approvals = queue.approvals = Approvals(
            platform, tasks, grants, settings.approval_minutes, queue.schedule, self._record_message
        )
        self.conversations.on_privacy_change = queue.cancel
        queue.loop = Loop(
            platform,
            models,
            settings,
            openings=Openings(platform, memory, self.history, self.personas, self.toolbox),
            routing=Routing(models, self.conversations, settings.route_minutes),
            outputs=self._outputs,
            personas=self.personas,
            toolbox=self.toolbox,
            tool_runner=ToolRunner(platform, queue.approvals, grants, self.toolbox, self._outputs),
        )
        self.on_finished = queue.on_finished
        """Each is given a task that is done, failed or cancelled; again after a crash. They must be quick."""
        self.on_message: list[Callable[[Task], Awaitable[None]]] = []
        """Each is given the stored task for a message of the owner's, before work on it begins."""
        self.on_owner_active: list[Callable[[], None]] = []
        """Each is called first whenever the owner writes or presses a button, commands included."""
        self.unasked = Unasked(platform, tasks, self.conversations, self._new_task)
        self.record_message = self.unasked.record
        self.task, self.wait, self.cancel = tasks.get, queue.wait, queue.cancel
        self.keep_resuming, self.drain = queue.keep_resuming, queue.drain
        self.is_private, self.context_for = self.conversations.is_private, self.conversations.context_for

    async def submit(self, trigger: Trigger) -> Task:
        """Stores a task for the trigger, and returns while it is worked on."""
        task = await self._store_task(trigger)
        self._queue.schedule(task["conversation"])
        return task

    async def handle(self, trigger: Trigger) -> tuple[str, str | None]:
        """Handles the owner's message. Returns the immediate reply, and the id of the task to wait for."""
        check_name(trigger.conversation)
        incoming = Incoming(
            self._clock.new_id(), trigger.source, trigger.conversation, trigger.actor, trigger.text
        )
        said, task_id = await self._dispatch(trigger, incoming)
        return self._platform.mask(as_text(said) if said else ""), task_id

    async def chat(self, trigger: Trigger, listener: Listener | None = None) -> Answer:
        """Handles a message, and waits until there is an answer or a question back."""
        text, task_id = await self.handle(trigger)
        if task_id:
            return await self.answer_of(task_id, listener)
        name = trigger.conversation
        return Answer(
            text=text, trace_id=short_id(), pending=[], conversation=name, task=None, state="done", files=[]
        )

    async def answer_of(self, task_id: str, listener: Listener | None = None) -> Answer:
        """Waits until the task has ended or asks something."""
        with self._queue.listening(task_id, listener):
            task = await self.wait(task_id)
        asking = task["asking"] if task["state"] == "waiting" else None
        return {
            "text": task["answer"],
            "trace_id": task["trace_id"],
            "pending": [await self._platform.decisions.get(asking["decision"])] if asking else [],
            "conversation": task["conversation"],
            "task": task["id"],
            "state": task["state"],
            "files": [] if task["state"] in OPEN else task.get("files", []),
        }

    async def receive(self, incoming: Incoming) -> None:
        """Handles a message from a chat channel. Replies go through the outbox."""
        route = f"{incoming.channel}:{incoming.chat}"
        trigger = Trigger(
            route,
            incoming.text,
            source=incoming.channel,
            key=f"{incoming.channel}:{incoming.id}",
            actor=f"{incoming.channel}:{incoming.user}",
            material=incoming.material,
            files=incoming.files,
            routes=(route,),
            shared=incoming.group,
            spoken=incoming.spoken,
        )
        try:
            said, _ = await self._dispatch(await self._with_quote(trigger, incoming.about), incoming)
        except (Invalid, TooLarge, Overloaded) as error:
            said = plain(str(error))
        if said:
            await self._platform.outbox.post(f"reply:{incoming.id}", said, [route])

    async def delete(self, conversation: str, *, actor: str) -> None:
        await self.cancel(conversation, actor=actor)
        async for task in self.tasks.scan(conversation):
            await self.grants.task_ended(task)
            answers = [step["decision"] for step in steps_of(task) if "decision" in step]
            await self._run_files.release(task["id"])
            await self._memory.drop([task["id"], *answers])
            for answered in answers:
                await self._platform.decisions.redact(answered, {"task": task["id"]})
        await self.conversations.delete(conversation, actor=actor)
        await self._saved.delete_private(conversation)

    async def withdrawal_tools(self, scope: ToolScope) -> list[Tool]:
        """Offers `withdraw_request` while another task of the conversation waits for the owner."""

        async def withdraw(arguments: Arguments, scope: ToolScope) -> str:
            ended = await self._queue.cancel(scope.conversation, actor="agent", only_waiting=True)
            return f"Withdrew {count(len(ended), 'request')}."

        open_ = await self.tasks.open_in(scope.conversation) if scope.from_owner else []
        about = "Cancel the earlier requests here that wait for approval, if the owner now wants otherwise."
        tool = Tool("withdraw_request", about, parameters(), withdraw, "read")
        return [tool] if any(task["state"] == "waiting" for task in open_) else []

    async def prune(self, before: float) -> None:
        await self._platform.decisions.prune((APPROVAL, QUESTION), before)
        await self.conversations.prune()
        await self._outputs.prune()
        await self._saved.prune()
        await self._dispatcher.prune()

    async def _dispatch(self, trigger: Trigger, incoming: Incoming) -> tuple[Message | None, str | None]:
        """Returns the immediate reply, and the id of the task that the message starts or resumes."""
        for hook in self.on_owner_active:
            hook()
        await self._platform.language.observe(trigger.text)
        if trigger.key and (known := await self.tasks.find(_task_id(trigger.key))):
            self._queue.schedule(known["conversation"])
            return None, known["id"]
        if trigger.files:
            trigger = await self._uploads.open(trigger, await self.conversations.peek(trigger.conversation))
        return await self._dispatcher.handle(trigger, incoming) or (None, (await self.submit(trigger))["id"])

    async def _with_quote(self, trigger: Trigger, about: str) -> Trigger:
        """Attaches the background report that the message replies to, if any."""
        quoted = await self.tasks.find(about.removeprefix("task:")) if about.startswith("task:") else None
        if quoted is None or quoted["conversation"] == trigger.conversation or quoted["private"]:
            return trigger
        quote = f"{QUOTED}\n{quoted['answer']}"
        return replace(trigger, material=f"{quote}\n\n{trigger.material}".strip())

    async def _store_task(self, trigger: Trigger) -> Task:
        name, id_ = check_name(trigger.conversation), _task_id(trigger.key or self._clock.new_id())
        if not (trigger.text.strip() or trigger.material or trigger.images):
            raise Invalid(tr("The message is empty."))
        if len(trigger.text) > MAX_MESSAGE_CHARS:
            raise TooLarge(
                tr(
                    "A message has at most {max_message_chars:,} characters. Send a longer text as a file.",
                    max_message_chars=MAX_MESSAGE_CHARS,
                )
            )
        if trigger.key and (known := await self.tasks.find(id_)):
            return known
        if await self.tasks.count_due(name) >= _MOST_QUEUED:
            raise Overloaded(
                tr(
                    "{most_queued} messages are waiting in this conversation. Wait, or send /cancel.",
                    most_queued=_MOST_QUEUED,
                )
            )
        trigger = replace(trigger, text=self._platform.mask(trigger.text))
        # Storing the task takes this write to the disk too.
        conversation = await self.conversations.change(
            name, lambda before: self._conversation_changes(before, trigger), synced=False
        )
        material = await self._outputs.cut(id_, name, self._platform.mask(trigger.material))
        task = self._new_task(id_, trigger, conversation, material)
        if not await self.tasks.insert(task):
            return await self.task(id_)
        await self._run_files.hold(id_, [file["sha256"] for file in trigger.files])
        if trigger.from_owner:
            await self._record_message(task, id_, task["text"])
            for hook in self.on_message:
                try:
                    await hook(task)
                except JinguError as error:
                    report("Following up a message", error)
        return task

    async def _record_message(self, task: Task, key: str, text: str) -> None:
        await self._memory.record_message(
            context_of(task),
            key,
            text,
            conversation=thread_of(await self.conversations.peek(task["conversation"])),
            shared=task["shared"],
        )

    def _conversation_changes(self, conversation: Conversation, trigger: Trigger) -> dict[str, Any]:
        order = self._clock.new_id(after=max(conversation["order"], conversation["since"]))
        values: dict[str, Any] = {"order": order, "background": not trigger.from_owner}
        if not conversation["title"]:
            about = trigger.text[:400] or ", ".join(file["name"] for file in trigger.files)
            values["title"] = clip(" ".join(scrub(about).split()), 80)
        return values

    def _new_task(self, id_: str, trigger: Trigger, conversation: Conversation, material: str) -> Task:
        now = self._clock.now()
        return {
            "id": id_,
            "conversation": conversation["id"],
            "order": conversation["order"],
            "at": now,
            "updated": now,
            "trace_id": short_id(),
            "key": trigger.key,
            "source": trigger.source,
            "actor": trigger.actor,
            "from_owner": trigger.from_owner,
            "text": trigger.text,
            "material": material,
            "images": list(trigger.images),
            "uploads": list(trigger.files),
            "facts": [],
            "routes": list(trigger.routes),
            "deliver": trigger.deliver,
            "shared": trigger.shared,
            "spoken": trigger.spoken,
            "read_only": trigger.read_only,
            "private": conversation["private"],
            "project": conversation["project"],
            "tier": first_tier(trigger, conversation, now),
            "purpose": trigger.purpose,
            "most_moves": min(trigger.steps or self.settings.steps, self.settings.steps),
            "state": "working",
            "due": True,
            "moves": [],
            "unlocked": [],
            "tainted": bool(trigger.material or trigger.images),
            "asking": None,
            "outages": 0,
            "answer": "",
            "verdict": {"score": None, "source": "none", "reason": ""},
        }


def _task_id(key: str) -> str:
    return "t" + fingerprint(key)[:15]
