"""The client's methods for the agent: conversations, memory, to-dos, triggers, routines and thoughts.

`members` are those of the route's body, which the server's /docs page lists.
"""

from __future__ import annotations

from typing import Any

from jingu.client.connection import Connection, Json, route


class AgentMethods(Connection):
    def chat(self, text: str, conversation: str = "default", **members: Any) -> Json:
        """Send a message, and wait until the agent is done or needs you.

        `files` takes local paths too. `save(answer["files"])` saves the files that come back.
        """
        if files := members.get("files"):
            members["files"] = [file if isinstance(file, dict) else self.upload(file) for file in files]
        return self._json("POST", "/chat", {"conversation": conversation, "text": text, **members})

    def conversations(self, *, background: bool = False, limit: int | None = 50) -> list[Json]:
        return self._list("/conversations", limit, background=background)

    def configure_conversation(self, name: str, **members: Any) -> Json:
        return self._json("PATCH", route("conversations", name), members)

    def export_conversation(self, name: str) -> bytes:
        """Return the transcript as JSON Lines."""
        return self.send("GET", route("conversations", name, "export")).content

    def delete_conversation(self, name: str) -> None:
        self.request("DELETE", route("conversations", name))

    def tasks(self, conversation: str, *, limit: int | None = 50) -> list[Json]:
        return self._list(route("conversations", conversation, "tasks"), limit)

    def task(self, task_id: str) -> Json:
        return self._json("GET", route("tasks", task_id))

    def cancel_tasks(self, conversation: str) -> list[Json]:
        return list(self.request("POST", route("conversations", conversation, "cancel"))["items"])

    def inbox(self, *, unread: bool = False, limit: int | None = 50) -> list[Json]:
        """List what Jingu has said unasked, latest first."""
        return self._list("/inbox", limit, unread=unread)

    def mark_read(self, ids: list[str] | None = None) -> None:
        """Mark these messages of the inbox as read, or all."""
        self.request("POST", "/inbox/read", {"ids": ids})

    def grants(self, *, limit: int | None = 50) -> list[Json]:
        """List the agent's calls that need no approval."""
        return self._list("/grants", limit)

    def revoke_grant(self, grant_id: str) -> None:
        self.request("DELETE", route("grants", grant_id))

    def persona(self) -> Json:
        return self._json("GET", "/persona")

    def set_persona(self, text: str) -> Json:
        return self._json("PUT", "/persona", {"text": text})

    def memories(self, *, kind: str | None = None, limit: int | None = 50) -> list[Json]:
        return self._list("/memory", limit, kind=kind)

    def search_memory(self, query: str, *, limit: int = 10) -> list[Json]:
        return self._list("/memory/search", limit, q=query)

    def add_memory(self, text: str, **members: Any) -> Json:
        return self._json("POST", "/memory", {"text": text, **members})

    def correct_memory(self, memory_id: str, **members: Any) -> Json:
        return self._json("PATCH", route("memory", memory_id), members)

    def memory(self, memory_id: str) -> Json:
        return self._json("GET", route("memory", memory_id))

    def memory_profile(self) -> Json:
        return self._json("GET", "/memory/profile")

    def restore_memory(self, memory_id: str, number: int = 1) -> Json:
        return self._json("POST", route("memory", memory_id, "restore"), {"number": number})

    def forget_memory(self, memory_id: str) -> None:
        self.request("DELETE", route("memory", memory_id))

    def notes(self, *, project: str | None = None, limit: int | None = 50) -> list[Json]:
        return self._list("/notes", limit, project=project)

    def note(self, note_id: str) -> Json:
        return self._json("GET", route("notes", note_id))

    def todos(self, *, state: str = "open", limit: int | None = 50) -> list[Json]:
        return self._list("/todos", limit, state=state)

    def add_todo(self, **members: Any) -> Json:
        return self._json("POST", "/todos", members)

    def edit_todo(self, todo_id: str, **members: Any) -> Json:
        return self._json("PATCH", route("todos", todo_id), members)

    def triggers(self, *, state: str | None = None) -> list[Json]:
        return self._list("/triggers", state=state)

    def trigger(self, trigger: str) -> Json:
        """Return a trigger, by its id or its name."""
        return self._json("GET", route("triggers", trigger))

    def add_trigger(self, **members: Any) -> Json:
        return self._json("POST", "/triggers", members)

    def edit_trigger(self, trigger: str, **members: Any) -> Json:
        return self._json("PATCH", route("triggers", trigger), members)

    def delete_trigger(self, trigger: str) -> None:
        self.request("DELETE", route("triggers", trigger))

    def run_trigger(self, trigger: str, event: Json | None = None) -> Json:
        """Fire a trigger now, and return its firing without waiting for it."""
        return self._json("POST", route("triggers", trigger, "run"), {"event": event})

    def firings(self, trigger: str, *, limit: int | None = 50) -> list[Json]:
        return self._list(route("triggers", trigger, "firings"), limit)

    def routines(self) -> Json:
        return self._json("GET", "/routines")

    def configure_routines(self, **members: Any) -> Json:
        return self._json("PATCH", "/routines", members)

    def run_routine(self, name: str) -> Json:
        return self._json("POST", route("routines", name, "run"))

    def write_draft(self, request: str) -> Json:
        return self._json("POST", "/drafts", {"request": request})

    def thoughts(self, *, state: str | None = None, limit: int | None = 50) -> list[Json]:
        return self._list("/thoughts", limit, state=state)

    def thought(self, thought_id: str) -> Json:
        return self._json("GET", route("thoughts", thought_id))

    def open_questions(self) -> list[Json]:
        """List the questions that wait to be thought about."""
        return self._list("/thoughts/questions")

    def add_open_question(self, text: str) -> Json:
        return self._json("POST", "/thoughts/questions", {"text": text})

    def drop_open_question(self, question_id: str) -> None:
        self.request("DELETE", route("thoughts", "questions", question_id))
