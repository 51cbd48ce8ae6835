"""What the editor shows of one conversation: messages and tool calls, live or replayed."""

from __future__ import annotations

import json
import os
from collections.abc import Mapping
from typing import Any

from acp import Client, schema

from jingu.platform.values import backticks, clip

Record = Mapping[str, Any]

_KINDS: dict[str, schema.ToolKind] = {
    "read_file": "read",
    "read_more": "read",
    "load_playbook": "read",
    "write_file": "edit",
    "edit_file": "edit",
    "restore_file": "edit",
    "delete_file": "delete",
    "move_file": "move",
    "search_files": "search",
    "shell": "execute",
    "run_python": "execute",
    "run_preset": "execute",
    "run_script": "execute",
    "fetch": "fetch",
    "web_search": "search",
    "find_tools": "search",
    "delegate": "think",
}
_SUBJECTS = ("path", "command", "url", "query", "name", "to")
_ENDED = ("completed", "failed")


class Thread:
    def __init__(self, editor: Client, session: str) -> None:
        self._editor, self._session = editor, session
        self.folder = ""
        self._calls: dict[str, schema.ToolCallStatus] = {}
        self._speaking = False

    async def send(self, update: Any) -> None:
        await self._editor.session_update(session_id=self._session, update=update)

    def begin_turn(self) -> None:
        self._speaking = False

    async def write(self, piece: str) -> None:
        self._speaking = True
        await self.send(schema.AgentMessageChunk(content=schema.TextContentBlock(text=piece)))

    async def say(self, text: str) -> None:
        """Writes a paragraph of its own."""
        if text:
            await self.write("\n\n" * self._speaking + text)

    async def show_call(
        self, step: str, tool: str, arguments: str, status: schema.ToolCallStatus, output: str = ""
    ) -> None:
        """Announces the call or moves it on. One that has ended stays as it is."""
        if (before := self._calls.get(step)) in (status, *_ENDED):
            return
        self._calls[step] = status
        shown: dict[str, Any] = {"tool_call_id": step, "status": status}
        if output:
            shown["content"] = [code(output)]
        if before is None:
            self._speaking = False
            await self.send(schema.ToolCallStart(**shown, **self.describe(tool, arguments)))
        else:
            await self.send(schema.ToolCallProgress(**shown))

    def knows(self, step: str) -> bool:
        return step in self._calls

    async def catch_up(self, task: Record, *, only_known: bool = False) -> None:
        """Brings calls up to the stored task, for what happened while nobody listened."""
        for step in (step for move in task["moves"] for step in move["steps"]):
            if self.knows(step["id"]) or not only_known:
                await self._show_step(task, step)

    async def replay(self, task: Record) -> None:
        self.begin_turn()
        await self.send(schema.UserMessageChunk(content=schema.TextContentBlock(text=task["text"] or "…")))
        for move in (move for move in task["moves"] if move["steps"]):
            await self.say("" if move["within"] else move["text"])
            for step in move["steps"]:
                await self._show_step(task, step)
        if not task["asking"] or task["state"] != "waiting":
            await self.say(task["answer"])

    def describe(self, tool: str, arguments: str) -> dict[str, Any]:
        try:
            given = json.loads(arguments or "{}")
        except (ValueError, RecursionError):
            given = arguments
        texts = {k: v for k, v in given.items() if isinstance(v, str)} if isinstance(given, dict) else {}
        subject = next((texts[key] for key in _SUBJECTS if key in texts), "")
        described = {
            "title": clip(" ".join([tool, *subject.split()]), 120),
            "kind": _KINDS.get(tool, "other"),
            "raw_input": given,
        }
        if tool in _KINDS and "path" in texts:
            path = os.path.join(self.folder, os.path.expanduser(texts["path"]))
            if os.path.isabs(path):
                described["locations"] = [schema.ToolCallLocation(path=os.path.normpath(path))]
        return described

    async def _show_step(self, task: Record, step: Record) -> None:
        status: schema.ToolCallStatus
        if step["state"] == "done":
            status = "completed" if step["ok"] else "failed"
        elif task["state"] not in ("working", "waiting"):
            status = "failed"
        else:
            status = "pending" if step["state"] in ("new", "waiting") else "in_progress"
        await self.show_call(step["id"], step["tool"], step["arguments"], status, step.get("output", ""))


def fenced(text: str) -> str:
    """Editors render Markdown, which could hide a part of a command or an output."""
    fence = backticks(text)
    return f"{fence}\n{text}\n{fence}"


def code(text: str) -> schema.ContentToolCallContent:
    return schema.ContentToolCallContent(content=schema.TextContentBlock(text=fenced(text)))


def diff_of(tool: str, described: Record) -> list[Any]:
    """Returns an edit's arguments as a diff."""
    if tool != "edit_file" or "locations" not in described:
        return []
    given, path = described["raw_input"], described["locations"][0].path
    return [schema.FileEditToolCallContent(path=path, old_text=given["old"], new_text=given["new"])]


def as_lines(text: str) -> str:
    """Keeps plain text's line breaks in Markdown."""
    return text.replace("\n", "  \n")


def put_in_words(decision: Record) -> str:
    """Writes out a question or an approval, for the owner to answer in the next message."""
    if decision["kind"] == "approval":
        return f"This waits for your approval. Reply `approve` or `deny`.\n\n{fenced(decision['detail'])}"
    choices = [
        f"{choice['key']}. {choice['label']}" for choice in decision["choices"] if "asks" not in choice
    ]
    return "\n\n".join(filter(None, [decision["question"], "\n".join(choices)]))
