"""Handles the owner's messages that start no task: answers, replies to the digest, and commands."""

from __future__ import annotations

from collections.abc import Awaitable, Callable
from typing import Any, NotRequired, TypedDict

from jingu.agent.approval_cards import APPROVAL, EXCEPT, QUESTION
from jingu.agent.commands import Commands
from jingu.agent.records import Trigger
from jingu.agent.typed_answers import TypedAnswers
from jingu.platform.base import Platform
from jingu.platform.clock import DAY
from jingu.platform.errors import Conflict, Invalid, NotFound
from jingu.platform.language import mark, tr
from jingu.platform.messaging.decisions import Reply
from jingu.platform.messaging.messages import Incoming, Message, plain
from jingu.platform.store import Collection, Range
from jingu.platform.values import fingerprint

DigestReplies = Callable[[Incoming], Awaitable[Message | None]]
"""Answers a button, `adopt` or `revert`. None if the message is about none of them."""


class HandledMessage(TypedDict):
    """Records how a message was handled, so that a second delivery does not answer a newer question."""

    id: str
    at: float
    decision: NotRequired[str]
    choice: NotRequired[str]
    value: NotRequired[str]


HANDLED_MESSAGES = Collection[HandledMessage]("messages_heard", ("at",), (("at",),))
_DONE_BEFORE = mark("That was done already.")
_UNREPEATABLE = ("new", "cancel", "private")


class Dispatcher:
    def __init__(
        self, platform: Platform, answers: TypedAnswers, commands: Commands, digest: DigestReplies
    ) -> None:
        self._store, self._clock, self._decisions = platform.store, platform.clock, platform.decisions
        self._answers, self._commands, self._digest = answers, commands, digest

    async def handle(self, trigger: Trigger, incoming: Incoming) -> tuple[Message, str | None] | None:
        """Returns the immediate reply and the id of any resumed task, or None if the message is a new task."""
        if trigger.material or trigger.images:
            return None
        id_ = fingerprint(trigger.key)
        earlier = await self._store.get(HANDLED_MESSAGES, id_) if trigger.key else None
        try:
            if earlier and "decision" in earlier:
                reply = Reply(earlier["choice"], trigger.actor, earlier.get("value") or trigger.text, True)
                return await self._answer(earlier["decision"], reply)
            if earlier:
                return plain(tr(_DONE_BEFORE)), None
            command = self._commands.named_in(trigger.text)
            found = None if command else await self._answers.read(trigger, incoming.about)
            # Free words after a question may still be meant for the digest. One of its choices is not.
            if (not found or found[1].choice == "other") and (said := await self._digest(incoming)):
                return said, None
            if found:
                decision, reply = found
                numbers = reply.value if reply.choice == EXCEPT else ""
                await self._record(trigger, decision=decision["id"], choice=reply.choice, value=numbers)
                return await self._answer(decision["id"], reply)
            if (text := await self._commands.run(trigger)) is None:
                return None
            if command in _UNREPEATABLE:
                await self._record(trigger)
            return plain(text), None
        except (Invalid, Conflict, NotFound) as error:
            return plain(str(error)), None

    async def prune(self) -> None:
        await self._store.delete(HANDLED_MESSAGES, {"at": Range(lt=self._clock.now() - 7 * DAY)})

    async def _answer(self, decision_id: str, reply: Reply) -> tuple[Message, str | None]:
        decision = await self._decisions.answer(decision_id, reply)
        ours = decision["kind"] in (APPROVAL, QUESTION)
        return plain(decision["result"]), decision["payload"]["task"] if ours else None

    async def _record(self, trigger: Trigger, **taken: str) -> None:
        if trigger.key:
            handled: Any = {"id": fingerprint(trigger.key), "at": self._clock.now(), **taken}
            await self._store.insert(HANDLED_MESSAGES, handled)
