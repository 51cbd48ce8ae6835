"""Reads a typed message as the answer to what a task is waiting for. It needs no model."""

from __future__ import annotations

import re
import unicodedata

from jingu.agent.approvals import APPROVAL, QUESTION
from jingu.agent.records import Trigger
from jingu.agent.task_store import TaskStore
from jingu.platform.base import Platform
from jingu.platform.errors import Invalid
from jingu.platform.messaging.decisions import Decision, Reply

_EXPLICIT = dict.fromkeys(("approve", "approved", "批准"), "approve")
_EXPLICIT |= dict.fromkeys(("deny", "denied", "拒绝"), "deny")
_YES = "yes|y|yep|yeah|ok|okay|sure|allow|approve|go ahead|do it|同意|是|是的|好|好的|行|可以|批准"
_NO = "no|n|nope|don't|deny|不|否|不行|不要|不同意|拒绝"
_INFORMAL = {
    choice: re.compile(rf"(?:(?:{words})(?: it| please| thanks|吧)?[\s,.!。]*)+")
    for choice, words in (("approve", _YES), ("deny", _NO))
}
_SHORT = 32
_INFORMAL_S = 300
"""After this long, a bare yes may be about something else."""
_WORD_AND_ID = re.compile(r"/?([^\W\d_]+?)(?:\s*(q[0-9a-f]{11}))?[\s.!。]*")


class TypedAnswers:
    def __init__(self, platform: Platform, tasks: TaskStore) -> None:
        self._decisions, self._clock, self._tasks = platform.decisions, platform.clock, tasks

    async def read(self, trigger: Trigger, about: str) -> tuple[Decision, Reply] | None:
        """Matches a message, which may reply to `about`, to an open decision. Raises `Invalid` if ambiguous."""
        text = unicodedata.normalize("NFKC", trigger.text).strip().casefold()
        typed = _WORD_AND_ID.fullmatch(text) if len(text) < _SHORT else None
        word, named = (typed[1], typed[2]) if typed else ("", None)
        if named and word in _EXPLICIT:
            return await self._decisions.get(named), Reply(_EXPLICIT[word], trigger.actor)
        decision = await self._latest_question(trigger.conversation, about)
        if decision and decision["kind"] == QUESTION and trigger.text.strip():
            return decision, _reply_to(decision, trigger)
        if decision and decision["kind"] == APPROVAL:
            recent = about or self._clock.now() - decision["at"] < _INFORMAL_S
            if word in _EXPLICIT:
                return decision, Reply(_EXPLICIT[word], trigger.actor)
            for choice, pattern in _INFORMAL.items():
                if recent and len(text) < _SHORT and pattern.fullmatch(text):
                    return decision, Reply(choice, trigger.actor)
        if word in _EXPLICIT:
            return await self._only_approval(trigger), Reply(_EXPLICIT[word], trigger.actor)
        return None

    async def _latest_question(self, conversation: str, about: str) -> Decision | None:
        if about:
            kind, _, id_ = about.partition(":")
            return await self._decisions.get(id_) if kind == "decision" else None
        for task in await self._tasks.latest_asked(conversation, 1):
            if task["state"] == "waiting" and task["asking"] and not task["due"]:
                return await self._decisions.get(task["asking"]["decision"])
        return None

    async def _only_approval(self, trigger: Trigger) -> Decision:
        """Returns the one approval that this conversation or chat has been shown."""

        asked = []
        for task in await self._tasks.waiting():
            shown = task["conversation"] == trigger.conversation or set(task["routes"]) & set(trigger.routes)
            if shown and task["asking"] and task["asking"]["kind"] == APPROVAL:
                asked.append(task["asking"])
        if not asked:
            raise Invalid("Nothing here waits for approval.")
        if len(asked) > 1:
            lines = [f"{asking['decision']}: {asking['text']}" for asking in asked]
            raise Invalid(
                "\n".join([f"Which one? Add its id, as in: approve {asked[0]['decision']}", *lines])
            )
        return await self._decisions.get(asked[0]["decision"])


def _reply_to(decision: Decision, trigger: Trigger) -> Reply:
    said = trigger.text.strip()
    # A label comes before a number, since the labels may themselves be numbers.
    for field in ("label", "key"):
        for choice in decision["choices"]:
            if "asks" not in choice and said.casefold() == str(choice.get(field)).casefold():
                return Reply(choice["key"], trigger.actor)
    return Reply("other", trigger.actor, said, has_value=True)
