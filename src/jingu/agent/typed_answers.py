"""Reads a typed message as the answer to what a task is waiting for. It needs no model.

Only a message that is nothing but a yes, a no or a command settles an approval. Any other goes to the model.
"""

from __future__ import annotations

import re
import unicodedata

from jingu.agent.approval_cards import ALWAYS, APPROVAL, EXCEPT, FOR_TASK, QUESTION
from jingu.agent.approvals import call_numbers
from jingu.agent.records import Trigger
from jingu.agent.task_store import TaskStore
from jingu.platform.base import Platform
from jingu.platform.errors import Invalid
from jingu.platform.language import tr
from jingu.platform.messaging.decisions import Decision, Reply

_EXPLICIT = dict.fromkeys(("approve", "approved", "批准"), "approve")
_EXPLICIT |= dict.fromkeys(("deny", "denied", "拒绝"), "deny")
_YES = "yes|y|yep|yeah|ok|okay|sure|allow|approve|go ahead|do it|同意|是|是的|好|好的|行|可以|批准|确认|允许|没问题"
_NO = "no|n|nope|don't|deny|不|否|不行|不要|不同意|拒绝|不用|不可以|算了"
_INFORMAL = {
    choice: re.compile(rf"(?:(?:{words})(?: it| please| thanks|吧)?[\s,.!。]*)+")
    for choice, words in (("approve", _YES), ("deny", _NO))
}
_SHORT = 32
_GRANTS = {"task": FOR_TASK, "for this task": FOR_TASK, "本任务": FOR_TASK, "always": ALWAYS, "始终": ALWAYS}
_INFORMAL_S = 300
"""After this long, a bare yes may be about something else."""
_COMMAND = re.compile(
    rf"/?({'|'.join(_EXPLICIT)})\s*(q[0-9a-f]{{11}})?\s*({'|'.join(_GRANTS)}|\d[\d\s,、]*)?[\s.!。]*"
)
_LONGEST_COMMAND = 200


class TypedAnswers:
    def __init__(self, platform: Platform, tasks: TaskStore) -> None:
        self._decisions, self._clock, self._tasks = platform.decisions, platform.clock, tasks

    async def read(self, trigger: Trigger, about: str) -> tuple[Decision, Reply] | None:
        """Matches a message, which may reply to `about`, to an open decision. Raises `Invalid` if ambiguous."""
        text = unicodedata.normalize("NFKC", trigger.text).strip().casefold()
        typed = _COMMAND.fullmatch(text) if len(text) < _LONGEST_COMMAND else None
        if typed and typed[2]:
            return _command(await self._decisions.get(typed[2]), typed, trigger.actor)
        decision = await self._latest_question(trigger.conversation, about)
        if decision and decision["kind"] == QUESTION and trigger.text.strip():
            return decision, _reply_to(decision, trigger)
        if decision and decision["kind"] == APPROVAL:
            recent = about or self._clock.now() - decision["at"] < _INFORMAL_S
            if typed:
                return _command(decision, typed, trigger.actor)
            for button in decision["choices"]:
                if "asks" not in button and text.rstrip(".!。") == button["label"].casefold():
                    return decision, Reply(button["key"], trigger.actor)
            for choice, pattern in _INFORMAL.items():
                if recent and len(text) < _SHORT and pattern.fullmatch(text):
                    return decision, Reply(choice, trigger.actor)
        return _command(await self._only_approval(trigger), typed, trigger.actor) if typed else None

    async def _latest_question(self, conversation: str, about: str) -> Decision | None:
        if about:
            kind, _, id_ = about.partition(":")
            return await self._decisions.get(id_) if kind == "decision" else None
        for latest in await self._tasks.latest_asked(conversation, 1):
            task = await self._tasks.get(latest["joined"]) if "joined" in latest else latest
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
            raise Invalid(tr("Nothing here waits for approval."))
        if len(asked) > 1:
            lines = [f"{asking['decision']}: {asking['text']}" for asking in asked]
            raise Invalid(
                "\n".join(
                    [
                        tr("Which one? Add its id, as in: approve {decision}", decision=asked[0]["decision"]),
                        *lines,
                    ]
                )
            )
        return await self._decisions.get(asked[0]["decision"])


def _command(decision: Decision, typed: re.Match[str], actor: str) -> tuple[Decision, Reply]:
    """Reads `approve` or `deny`, with any grant or numbers of calls after it."""
    choice, rest = _EXPLICIT[typed[1]], typed[3]
    if not rest or (choice == "deny" and rest in _GRANTS):
        return decision, Reply(choice, actor)
    if rest in _GRANTS:
        return decision, Reply(_GRANTS[rest], actor)
    calls = len(decision["payload"].get("steps", [""]))
    named, every = call_numbers(rest, calls), set(range(1, calls + 1))
    if named == every:
        return decision, Reply(choice, actor)
    denied = named if choice == "deny" else every - named
    return decision, Reply(EXCEPT, actor, " ".join(map(str, sorted(denied))), has_value=True)


def _reply_to(decision: Decision, trigger: Trigger) -> Reply:
    said = trigger.text.strip()
    # A label comes before a number, since the labels may themselves be numbers.
    for field in ("label", "key"):
        for choice in decision["choices"]:
            if "asks" not in choice and said.casefold() == str(choice.get(field)).casefold():
                return Reply(choice["key"], trigger.actor)
    return Reply("other", trigger.actor, said, has_value=True)
