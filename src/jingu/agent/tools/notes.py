"""The `search_memory` and `save_note` tools."""

from __future__ import annotations

from collections.abc import Sequence

from jingu.agent.tools.base import Arguments, Tool, ToolScope, ToolSource, parameters
from jingu.memory import Memory, findings
from jingu.memory.service import CHAT

_NOTE_CHARACTERS = 3000


def note_tools(memory: Memory) -> ToolSource:
    async def search(arguments: Arguments, scope: ToolScope) -> str:
        query = arguments["query"]
        found = [f for f in await memory.find(scope.context, query, limit=8) if f["text"] != scope.text]
        # The best note is given at length, since no other tool reads one.
        if best := next((finding for finding in found if finding["type"] == "note"), None):
            note = await memory.notes.get(best["id"])
            best["text"] = f"{note['title']}: {findings.excerpt(note['body'], query, _NOTE_CHARACTERS)}"
        return "\n".join(map(memory.line, found)) or "Nothing found."

    async def save(arguments: Arguments, scope: ToolScope) -> str:
        note = await memory.notes.save(
            scope.project,
            arguments["title"],
            arguments["body"],
            source=CHAT if scope.from_owner and not scope.tainted else "agent",
            key=f"{scope.task}:{scope.call_id}" if scope.call_id else None,
            private=scope.private,
        )
        return f"Saved the note {note['title']!r}."

    search_schema = parameters("query", query="string")
    save_schema = parameters("title", "body", title="string", body="string")
    tools = (
        # A note may hold text that came from a web page.
        Tool("search_memory", "Search past chats and notes.", search_schema, search, "read", outside=True),
        Tool("save_note", "Save a note.", save_schema, save, "reversible"),
    )

    async def offer(scope: ToolScope) -> Sequence[Tool]:
        return () if scope.shared else tools

    return offer
