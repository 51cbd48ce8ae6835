"""The tool `decide_change`: adopts or reverts a digest's change when the owner asks in their own words."""

from __future__ import annotations

from collections.abc import Sequence

from jingu.agent.tools.base import Arguments, Risk, Tool, ToolScope, parameters
from jingu.learning.tasks import DECIDE_CHANGE, load_task
from jingu.platform.base import Platform
from jingu.platform.errors import NotFound
from jingu.platform.language import tr
from jingu.platform.values import clip
from jingu.reports.cards import grants
from jingu.reports.replies import Replies
from jingu.skills.library import Library
from jingu.skills.records import Change

_DESCRIPTION = (
    "Adopt (keep) or revert (undo) a change to a skill that the digest reported, if the owner plainly asks for "
    "that. `reason` is the owner's. To read one, the owner types: details NUMBER. The digest's changes:"
)


class DigestAnswers:
    def __init__(self, platform: Platform, library: Library, replies: Replies) -> None:
        self._store, self._ledger, self._replies = platform.store, library.ledger, replies

    async def offer(self, scope: ToolScope) -> Sequence[Tool]:
        if not (listed := await self._listed(scope)):
            return []
        # A change's summary is left out, since a model that read runs' data wrote it.
        lines = [f"{number}. {change['skill']}, id {change['id']}" for number, change in listed.items()]
        action = {"type": "string", "enum": ["adopt", "revert"]}
        schema = parameters("id", "action", id="string", action=action, reason="string")
        description = "\n".join([_DESCRIPTION, *lines])
        return [
            Tool(DECIDE_CHANGE, description, schema, self._decide, "reversible", self._rate, owner_only=True)
        ]

    async def _listed(self, scope: ToolScope) -> dict[str, Change]:
        if not scope.from_owner or (task := await load_task(self._store, scope.task)) is None:
            return {}
        listed = await self._replies.changes_in_view(scope.route, task["at"])
        return {
            number: change
            for number, change in listed.items()
            if (await self._ledger.get(change["skill"]))["private"] <= scope.private
        }

    async def _change(self, arguments: Arguments, scope: ToolScope) -> Change:
        for change in (await self._listed(scope)).values():
            if change["id"] == arguments["id"].strip():
                return change
        raise NotFound(f"The digest has no change with the id {clip(arguments['id'], 40)!r}.")

    async def _rate(self, arguments: Arguments, scope: ToolScope) -> Risk:
        change = await self._change(arguments, scope)
        granted = grants(change) if arguments["action"] == "adopt" else ""
        if arguments["action"] == "adopt":
            summary = tr("Adopt change {id} to {skill}.", id=change["id"], skill=change["skill"])
        else:
            summary = tr("Revert change {id} to {skill}.", id=change["id"], skill=change["skill"])
        return Risk("irreversible" if granted else "reversible", summary, granted)

    async def _decide(self, arguments: Arguments, scope: ToolScope) -> str:
        change, task = await self._change(arguments, scope), await load_task(self._store, scope.task)
        assert task is not None
        private = (await self._ledger.get(change["skill"]))["private"]
        reason = arguments.get("reason", "") if scope.private <= private else ""
        return await self._replies.apply(arguments["action"], change, reason, task["actor"])
