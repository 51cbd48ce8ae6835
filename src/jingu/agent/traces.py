"""A task as the events of a trace."""

from __future__ import annotations

from typing import Any

from jingu.agent.records import steps_of
from jingu.agent.task_store import TaskStore
from jingu.platform.store import Store
from jingu.platform.values import clip


async def task_events(store: Store, trace_id: str) -> list[dict[str, Any]]:
    events: list[dict[str, Any]] = []
    for task in await TaskStore(store).of_trace(trace_id):
        title, verdict = f"{task['source']}, in {task['conversation']}", task["verdict"]
        events.append(
            {"at": task["at"], "kind": "trigger", "title": title, "detail": clip(task["text"], 1000)}
        )
        for step in steps_of(task):
            detail = f"{clip(step['arguments'], 500)} → {clip(step.get('output', step['state']), 500)}"
            outcome = {"ok": step.get("ok"), "seconds": step.get("seconds")}
            events.append(
                {"at": step["at"], "kind": "tool", "title": step["tool"], "detail": detail, **outcome}
            )
        ending = {"at": task["updated"], "ok": {"done": True, "failed": False}.get(task["state"])}
        events.append(
            {**ending, "kind": "answer", "title": task["state"], "detail": clip(task["answer"], 1000)}
        )
        if verdict["source"] != "none":
            ending["ok"] = None if verdict["score"] is None else bool(verdict["score"])
            events.append(
                {**ending, "kind": "verdict", "title": f"by {verdict['source']}", "detail": verdict["reason"]}
            )
    return events
