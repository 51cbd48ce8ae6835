"""The `search_memory` and `save_note` tools."""

from __future__ import annotations

from collections.abc import Sequence

from jingu.agent.tools.base import Arguments, Result, Tool, ToolScope, ToolSource, parameters
from jingu.memory import Memory, findings
from jingu.memory.notes import for_model
from jingu.memory.sentences import withheld
from jingu.memory.service import CHAT, TRUSTED_SOURCES

_NOTE_CHARACTERS = 3000


def note_tools(memory: Memory) -> ToolSource:
    async def search(arguments: Arguments, scope: ToolScope) -> Result:
        query = arguments["query"]
        found = [f for f in await memory.find(scope.context, query, limit=8) if f["text"] != scope.text]
        notes = [(f, for_model(await memory.notes.get(f["id"]))) for f in found if f["type"] == "note"]
        # The best note is given at length, since no other tool reads one.
        for best, note in notes[:1]:
            best["text"] = f"{note['title']}: {findings.excerpt(note['body'], query, _NOTE_CHARACTERS)}"
        outside = any(note["source"] not in TRUSTED_SOURCES for _, note in notes)
        return Result("\n".join(map(memory.line, found)) or "Nothing found.", outside=outside)

    async def save(arguments: Arguments, scope: ToolScope) -> str:
        note = await memory.notes.save(
            scope.project,
            arguments["title"],
            arguments["body"],
            source=CHAT if scope.trusted else "agent",
            key=f"{scope.task}:{scope.call_id}" if scope.call_id else None,
            private=scope.private,
        )
        return f"Saved the note {note['title']!r}. {withheld(note['title'] + note['body'])}".strip()

    search_schema = parameters("query", query="string")
    save_schema = parameters("title", "body", title="string", body="string")
    tools = (
        Tool(
            "search_memory",
            "Search memories (you see only some), chats and notes.",
            search_schema,
            search,
            "read",
        ),
        Tool("save_note", "Save a note.", save_schema, save, "reversible"),
    )

    async def offer(scope: ToolScope) -> Sequence[Tool]:
        return () if scope.shared else tools

    return offer
