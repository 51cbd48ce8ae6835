"""Stores the owner's standing permissions, under which a call needs no approval.

Only the owner's answer to an approval makes one, from what that approval showed. No tool can.
"""

from __future__ import annotations

from typing_extensions import TypedDict

from jingu.agent.records import Step, Task, Trigger
from jingu.agent.tools.base import Risk, Tool, ToolScope
from jingu.platform.base import Platform
from jingu.platform.errors import NotFound
from jingu.platform.language import tr, tr_count
from jingu.platform.store import Collection, Page
from jingu.platform.values import clip, fingerprint

ANY_ARGUMENTS = "with any arguments, until outside text is read"


class Grant(TypedDict):
    id: str
    at: float
    tool: str
    covers: str
    """Which of the tool's calls: those in a folder, one exact command, or those to one webhook."""
    task: str
    """The task that it ends with, or '' if it is for good."""


GRANTS = Collection[Grant]("grants", ("at", "task"), (("at",), ("task",)))


def coverage(tool: Tool, risk: Risk, scope: ToolScope, step: Step) -> str:
    """Returns what a grant for this call would cover, or '' if the owner must approve it each time."""
    if tool.owner_only or risk.owner_only:
        return ""
    if risk.covers:
        return risk.covers
    # A milder tool that asks has a reason of this call's own, such as an address that could carry data out.
    # With free arguments, outside text could choose what is sent and to whom.
    free = tool.effect == "irreversible" and step.get("trusted") and not (scope.private or scope.shared)
    return ANY_ARGUMENTS if free else ""


class Grants:
    def __init__(self, platform: Platform) -> None:
        self._store, self._clock, self._audit = platform.store, platform.clock, platform.audit

    async def add(self, tool: str, covers: str, *, task: str, actor: str) -> None:
        grant = Grant(id=_id(tool, covers, task), at=self._clock.now(), tool=tool, covers=covers, task=task)
        if await self._store.insert(GRANTS, grant):
            await self._audit.record(actor, "grant", tool, grant=grant["id"], covers=covers, task=task)

    async def find(self, tool: str, covers: str, scope: ToolScope) -> Grant | None:
        """Returns the grant for a call. In a private or group conversation, only the task's own count."""
        for task in [scope.task] if scope.private or scope.shared else [scope.task, ""]:
            if grant := await self._store.get(GRANTS, _id(tool, covers, task)):
                return grant
        return None

    async def page(self, *, cursor: str | None = None, limit: int = 50) -> Page[Grant]:
        """Lists the grants, latest first."""
        return await self._store.page(GRANTS, {}, cursor=cursor, order="at", descending=True, limit=limit)

    async def revoke(self, id_: str, *, actor: str) -> Grant:
        grant = await self._store.get(GRANTS, id_.strip().lower())
        if grant is None:
            raise NotFound(tr("There is no grant {id!r}.", id=clip(id_, 40)))
        await self._store.delete(GRANTS, {"id": grant["id"]})
        await self._audit.record(
            actor, "revoke-grant", grant["tool"], grant=grant["id"], covers=grant["covers"]
        )
        return grant

    async def task_ended(self, task: Task) -> None:
        if any("covers" in step for move in task["moves"] for step in move["steps"]):
            await self._store.delete(GRANTS, {"task": task["id"]})

    async def list_command(self, argument: str, trigger: Trigger) -> str:
        page = await self.page()
        once = tr(" (one task)")
        lines = [f"{g['id']}: {g['tool']} {g['covers']}{once if g['task'] else ''}" for g in page.items]
        if not lines:
            return tr("No grants. To make one, answer an approval with: approve always")
        more = [tr("There are more: jingu grants lists them all.")] if page.next else []
        return "\n".join([*lines, *more, tr("To take one back: /revoke ID, or /revoke all")])

    async def revoke_command(self, argument: str, trigger: Trigger) -> str:
        if not argument:
            return await self.list_command("", trigger)
        ids = argument.split()
        if argument.lower() == "all":
            ids = [grant["id"] async for grant in self._store.scan(GRANTS)]
        for id_ in ids:
            await self.revoke(id_, actor=trigger.actor)
        return tr_count(len(ids), "Took back {n} grant.", "Took back {n} grants.")


def _id(tool: str, covers: str, task: str) -> str:
    return "g" + fingerprint(tool, covers, task)[:15]
