"""Stores conversations and their settings, exports transcripts, and deletes old ones."""

from __future__ import annotations

import os
from collections.abc import AsyncIterator, Awaitable, Callable, Mapping
from typing import Any, cast

from jingu.agent.outputs import Outputs
from jingu.agent.records import Conversation, Task, Trigger
from jingu.agent.task_store import TaskStore
from jingu.agent.tools.mcp.conversation_servers import save_servers, seal_servers
from jingu.platform.base import Platform
from jingu.platform.clock import DAY
from jingu.platform.context import CallContext
from jingu.platform.errors import Invalid, NotFound
from jingu.platform.store import Collection, Page, Range, Store
from jingu.platform.values import clip

CONVERSATIONS = Collection[Conversation](
    "conversations", ("order", "background", "updated"), (("background", "order"), ("updated",))
)
_LONGEST_NAME = 200


async def find_conversation(store: Store, name: str) -> Conversation | None:
    return await store.get(CONVERSATIONS, name)


def check_name(name: str) -> str:
    if not 0 < len(name) <= _LONGEST_NAME or "/" in name or not name.isprintable() or not name.strip(". "):
        raise Invalid(f"A conversation's name is 1 to {_LONGEST_NAME} printable characters, with no slash.")
    return name


def _check_folder(folder: str) -> str:
    if not (folder.isprintable() and os.path.isabs(folder)):
        raise Invalid(f"A conversation's folder is a full path, not {clip(folder, 200)!r}.")
    if not os.path.isdir(folder):
        raise Invalid(f"The server's machine has no folder {clip(folder, 200)}.")
    return os.path.realpath(folder)


class Conversations:
    def __init__(self, platform: Platform, tasks: TaskStore, outputs: Outputs, kept_days: int) -> None:
        self._platform, self._store, self._clock = platform, platform.store, platform.clock
        self._tasks, self._outputs, self._kept_days = tasks, outputs, kept_days
        self.on_privacy_change: Callable[..., Awaitable[Any]] | None = None
        """Cancels a conversation's open tasks, so that none carries text across the change."""

    async def get(self, name: str) -> Conversation:
        if conversation := await self._store.get(CONVERSATIONS, name):
            return conversation
        raise NotFound(f"There is no conversation {clip(name, 80)!r}.")

    async def peek(self, name: str) -> Conversation:
        """Returns the conversation, or an unsaved blank one if it does not exist."""
        return await self._store.get(CONVERSATIONS, name) or self._blank(name)

    async def is_private(self, name: str) -> bool:
        return (await self.peek(name))["private"]

    async def context_for(self, trigger: Trigger) -> CallContext:
        """Returns the context of a slash command."""
        return CallContext(trigger.source, "chat", private=await self.is_private(trigger.conversation))

    async def redact(self, edit: Callable[[Conversation], Mapping[str, Any]]) -> AsyncIterator[Conversation]:
        """Sets the values that `edit` returns in each conversation, and yields it."""

        def apply(stored: Conversation | None) -> Any:
            edited = stored and {**stored, **edit(stored)}
            return None if edited == stored else edited

        async for conversation in self._store.scan(CONVERSATIONS):
            await self._store.modify(CONVERSATIONS, conversation["id"], apply)
            yield conversation

    async def save_summary(self, before: Conversation, values: Mapping[str, Any]) -> None:
        """Stores a new summary, unless another one or a fresh start came first."""
        await self._store.update(
            CONVERSATIONS, before["id"], values, only_if={"summarised": before["summarised"]}
        )

    async def change(
        self, name: str, edit: Callable[[Conversation], Mapping[str, Any]], *, synced: bool = True
    ) -> Conversation:
        """Atomically sets the values that `edit` returns, starting the conversation if need be."""

        def apply(stored: Conversation | None) -> Any:
            conversation = stored or self._blank(check_name(name))
            return {**conversation, "updated": self._clock.now(), **edit(conversation)}

        changed = await self._store.modify(CONVERSATIONS, name, apply, synced=synced)
        assert changed is not None
        return changed

    async def configure(self, name: str, settings: Mapping[str, Any], *, actor: str) -> Conversation:
        """Sets any of `mode`, `private`, `project`, `folder` and `mcp_servers` (entries by name)."""
        keys = ("mode", "private", "project", "folder")
        values = {key: settings[key] for key in keys if settings.get(key) is not None}
        if len(values.get("project", "")) > _LONGEST_NAME:
            raise Invalid(f"A project's name has at most {_LONGEST_NAME} characters.")
        if values.get("folder"):
            values["folder"] = _check_folder(values["folder"])
        known = await self.peek(check_name(name))
        changed = {key: value for key, value in values.items() if known.get(key, "") != value}
        servers = settings.get("mcp_servers")
        sealed = seal_servers(self._platform, name, servers) if servers else ""
        if servers is not None and (servers or known.get("mcp_servers")):
            changed["mcp_servers"] = list(servers)
        if not changed:
            return known
        await self._platform.audit.record(actor, "configure-conversation", name, **changed)
        if "mcp_servers" in changed:
            await save_servers(self._store, name, sealed)
        # What was said in private must not reach a remote model as an earlier turn.
        fresh = _reset_values(self._clock.new_id(known["order"])) if changed.get("private") is False else {}
        conversation = await self.change(name, lambda _: changed | fresh)
        if "private" in changed and self.on_privacy_change:
            await self.on_privacy_change(name, actor=actor)
        return conversation

    async def reset(self, name: str) -> Conversation:
        """Hides the earlier turns from the model. They stay in the transcript."""
        return await self.change(name, lambda old: _reset_values(self._clock.new_id(old["order"])))

    async def page(
        self, *, background: bool = False, cursor: str | None = None, limit: int = 50
    ) -> Page[Conversation]:
        """Lists conversations, latest first."""
        return await self._store.page(
            CONVERSATIONS,
            {"background": background},
            cursor=cursor,
            order="order",
            descending=True,
            limit=limit,
        )

    async def transcript(self, name: str) -> AsyncIterator[dict[str, Any]]:
        """Yields every turn, oldest first."""
        async for task in self._tasks.scan(name):
            for turn in _turns(task):
                yield {"conversation": name, "task": task["id"], "trace_id": task["trace_id"], **turn}

    async def delete(self, name: str, *, actor: str) -> None:
        conversation = await self.get(name)
        await self._tasks.delete_in(name)
        await self._outputs.delete_in(name)
        await save_servers(self._store, name, "")
        if conversation["private"] or conversation["mode"] == "plan":
            # The same chat may go on, and must not lose its guards without a sign.
            guards: Any = {"private": conversation["private"], "mode": conversation["mode"]}
            await self._store.put(CONVERSATIONS, self._blank(name) | guards)
        else:
            await self._store.delete(CONVERSATIONS, {"id": name})
        await self._platform.audit.record(actor, "delete-conversation", name)

    async def prune(self) -> None:
        now = self._clock.now()
        before = now - self._kept_days * DAY
        background_before = max(before, now - self._platform.settings.run_days * DAY)
        await self._tasks.prune(before, background_before)
        await self._store.delete(CONVERSATIONS, {"updated": Range(lt=background_before), "background": True})
        for row in await self._store.outline(CONVERSATIONS, {"updated": Range(lt=before)}, limit=1000):
            # Its settings stay, so that a private conversation is still private when the owner returns.
            emptied = {**_reset_values(self._clock.new_id()), "title": "", "updated": now}
            await self._store.update(CONVERSATIONS, row["id"], emptied, only_if={"order": row["order"]})

    def _blank(self, name: str) -> Conversation:
        now = self._clock.now()
        blank = {
            "id": name,
            "created": now,
            "updated": now,
            "order": self._clock.new_id(),
            "title": "",
            "background": False,
            "mode": "build",
            "private": False,
            "project": "",
            **_reset_values(""),
        }
        return cast(Conversation, blank)


def _reset_values(mark: str) -> dict[str, Any]:
    """Returns the values that hide every task up to the order `mark` from the model."""
    return {
        "since": mark,
        "summarised": mark,
        "summary": "",
        "facts": [],
        "tainted": False,
        "strong_until": 0.0,
    }


def _turns(task: Task) -> list[dict[str, Any]]:
    asked = {"role": "user" if task["from_owner"] else "event", "at": task["at"], "text": task["text"]}
    turns: list[dict[str, Any]] = [asked | ({"material": task["material"]} if task["material"] else {})]
    for move in (move for move in task["moves"] if move["steps"]):
        within = {"within": move["within"]} if move["within"] else {}
        calls = [{"id": s["id"], "name": s["tool"], "arguments": s["arguments"]} for s in move["steps"]]
        turns.append({"role": "assistant", "at": move["at"], "text": move["text"], "calls": calls, **within})
        turns += [
            {"role": "tool", "at": s["at"], "text": s["output"], "call_id": s["id"], "ok": s["ok"], **within}
            for s in move["steps"]
            if s["state"] == "done"
        ]
    if task["answer"]:
        turns.append(
            {"role": "assistant", "at": task["updated"], "text": task["answer"], "state": task["state"]}
        )
    return turns
