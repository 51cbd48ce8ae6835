"""Builds the timeline of everything that happened in one trace."""

from __future__ import annotations

from collections.abc import Awaitable, Callable
from typing import Any

from typing_extensions import TypedDict

from jingu.client.records import error_place
from jingu.platform.base import Platform
from jingu.platform.errors import NotFound
from jingu.platform.models import Models
from jingu.platform.values import clip, show
from jingu.skills.execution.replay import as_recorded, brief_answer
from jingu.skills.files.run_files import brief
from jingu.skills.library import Library
from jingu.skills.records import Run

_MAX_RECORDS = 200
TaskEvents = Callable[[str], Awaitable[list[dict[str, Any]]]]
"""What the agent did in a trace, as arguments for `event`."""


class Event(TypedDict):
    at: float
    kind: str
    """`run`, `call`, `verdict`, `model`, `change` or `audit`; and the agent's `trigger`, `tool` and `answer`."""
    title: str
    detail: str
    seconds: float | None
    ok: bool | None
    ref: str
    """The id of the run or change that it belongs to, or ''."""


class Trace(TypedDict):
    id: str
    events: list[Event]
    cost: float


def event(at: float, kind: str, title: str, detail: str = "", **values: Any) -> Event:
    blank = Event(at=at, kind=kind, title=title, detail=detail, seconds=None, ok=None, ref="")
    return {**blank, **values}  # type: ignore[typeddict-item]


class Traces:
    def __init__(self, platform: Platform, library: Library, models: Models, tasks: TaskEvents) -> None:
        self._audit, self._library, self._models, self._tasks = platform.audit, library, models, tasks

    async def get(self, id_: str) -> Trace:
        """Returns a trace by its id, or by the id of a run or change in it."""
        id_ = id_.lower()
        if member := await self._library.runs.find_ended(id_) or await self._library.changes.find(id_):
            id_ = member["trace_id"]
        runs = await self._library.runs.in_trace(id_, _MAX_RECORDS)
        events = [event(**values) for values in await self._tasks(id_)]
        events += [item for run in runs for item in _run_events(run)]
        calls = (await self._models.spend.calls(trace_id=id_, limit=_MAX_RECORDS)).items if id_ else []
        for call in calls:
            used = call["error"] or f"{call['input_tokens']:,} tokens in, {call['output_tokens']:,} out"
            title = f"{call['purpose']}: {call['model']}"
            events.append(
                event(call["at"], "model", title, used, seconds=call["seconds"], ok=not call["error"])
            )
        changes = await self._library.changes.in_trace(id_)
        for skill in {run["skill"] for run in runs}:
            later = await self._library.changes.latest(skill, limit=20)
            changes += [
                c
                for c in later
                if {f.get("run_id") for f in c["evidence"]["fixed"]} & {r["id"] for r in runs}
            ]
        for change in changes:
            title = f"change {change['id']} to {change['skill']}: {change['state'].replace('_', ' ')}"
            detail = f"{change['summary']} {change['reason']}"
            events.append(event(change["at"], "change", title, detail, ref=change["id"]))
        for entry in await self._audit.in_trace(id_) if id_ else []:
            events.append(
                event(entry["at"], "audit", f"{entry['actor']}: {entry['action']}", show(entry["detail"]))
            )
        if not events:
            raise NotFound(f"There is no trace {clip(id_, 40)!r}.")
        events.sort(key=lambda item: item["at"])
        return {"id": id_, "events": events, "cost": sum(call["cost"] or 0.0 for call in calls)}


def _run_events(run: Run) -> list[Event]:
    detail = f"{brief(run['input'], 500)} → {brief_answer(as_recorded(run), 500)}"
    if error := run.get("error"):
        detail += error_place(error)
    if run["printed"]:
        detail += f"\nprinted: {show(run['printed'], 500)}"
    title, ref = f"{run['skill']} v{run['version']}, called by {run['caller']}", run["id"]
    events = [
        event(run["at"], "run", title, detail, seconds=run["seconds"], ok=run["status"] == "ok", ref=ref)
    ]
    at = run["at"]
    for call in run["calls"]:
        exchange = f"{brief(call['args'], 300)} → {brief(call.get('error') or call.get('value'), 300)}"
        title, seconds = f"ctx.{call['capability']}", call.get("seconds", 0.0)
        events.append(event(at, "call", title, exchange, seconds=seconds, ok="error" not in call, ref=ref))
        at += seconds
    if (verdict := run["verdict"])["source"] != "none":
        ok = None if verdict["score"] is None else bool(verdict["score"])
        title = f"{run['grade']}, by {verdict['source']}"
        events.append(event(run["at"] + run["seconds"], "verdict", title, verdict["reason"], ok=ok, ref=ref))
    return events
