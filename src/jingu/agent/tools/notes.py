"""The agent's own reach into memory."""

from __future__ import annotations

from collections.abc import Sequence

from jingu.agent.tools.base import Arguments, Scene, Source, Tool, parameters
from jingu.memory import Memory, findings
from jingu.memory.service import CHAT

_NOTE_CHARACTERS = 3000


def note_tools(memory: Memory) -> Source:
    async def search(arguments: Arguments, scene: Scene) -> str:
        query = arguments["query"]
        found = [f for f in await memory.find(scene.context, query, limit=8) if f["text"] != scene.text]
        # The best note is given at length, since no other tool reads one.
        if best := next((finding for finding in found if finding["type"] == "note"), None):
            note = await memory.notes.get(best["id"])
            best["text"] = f"{note['title']}: {findings.excerpt(note['body'], query, _NOTE_CHARACTERS)}"
        return "\n".join(map(memory.line, found)) or "Nothing found."

    async def save(arguments: Arguments, scene: Scene) -> str:
        note = await memory.notes.save(
            scene.project,
            arguments["title"],
            arguments["body"],
            source=CHAT if scene.from_owner and not scene.tainted else "agent",
            key=f"{scene.task}:{scene.call_id}" if scene.call_id else None,
            private=scene.private,
        )
        return f"Saved the note {note['title']!r}."

    tools = (
        # A note may hold text that came from a web page.
        Tool(
            "search_memory",
            "Search past chats and notes.",
            parameters("query", query="string"),
            search,
            "read",
            outside=True,
        ),
        Tool(
            "save_note",
            "Save a note.",
            parameters("title", "body", title="string", body="string"),
            save,
            "reversible",
        ),
    )

    async def offer(scene: Scene) -> Sequence[Tool]:
        return () if scene.shared else tools

    return offer
