"""Converts tasks to the events of a trace."""

from __future__ import annotations

from typing import Any

from jingu.agent.records import steps_of
from jingu.agent.task_store import TaskStore
from jingu.platform.store import Store
from jingu.platform.values import clip


async def task_events(store: Store, trace_id: str) -> list[dict[str, Any]]:
    events: list[dict[str, Any]] = []

    def add(at: float, kind: str, title: str, detail: str, **outcome: Any) -> None:
        events.append({"at": at, "kind": kind, "title": title, "detail": detail, **outcome})

    for task in await TaskStore(store).of_trace(trace_id):
        add(task["at"], "trigger", f"{task['source']}, in {task['conversation']}", clip(task["text"], 1000))
        for step in steps_of(task):
            detail = f"{clip(step['arguments'], 500)} → {clip(step.get('output', step['state']), 500)}"
            add(step["at"], "tool", step["tool"], detail, ok=step.get("ok"), seconds=step.get("seconds"))
        ok = {"done": True, "failed": False}.get(task["state"])
        add(task["updated"], "answer", task["state"], clip(task["answer"], 1000), ok=ok)
        verdict = task["verdict"]
        if verdict["source"] != "none":
            ok = None if verdict["score"] is None else bool(verdict["score"])
            add(task["updated"], "verdict", f"by {verdict['source']}", verdict["reason"], ok=ok)
    return events
