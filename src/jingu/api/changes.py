"""Routes for improving skills, for changes, and for the owner's decisions."""

import csv
import io
from collections.abc import AsyncIterator
from typing import Any, Literal

from fastapi import Request, Response
from fastapi.responses import StreamingResponse
from pydantic import Field
from typing_extensions import TypedDict

from jingu.api.http import json_response, services_of
from jingu.api.routing import Body, Cursor, Limit, router
from jingu.improver.changes import Affected
from jingu.improver.service import Explanation
from jingu.judge.judge import Agreement
from jingu.platform.clock import iso
from jingu.platform.errors import Invalid
from jingu.platform.messaging.decisions import Decision, Reply
from jingu.platform.store import Page
from jingu.platform.values import dumps
from jingu.skills.records import Change, ChangeState

routes = router("Changes")


class Offer(Body):
    source: str | None = Field(None, description="The new source or SKILL.md. By default, the live one.")
    prompt: str | None = Field(None, description="The new prompt, in place of `source`.")
    files: dict[str, Any] | None = Field(
        None, description="The other files, replaced as a whole, as in `PUT`."
    )


class Limits(Body):
    calls: int | None = Field(
        None, ge=1, description="The most model calls. By default, JINGU_IMPROVE_CALLS."
    )
    usd: float | None = Field(None, ge=0, description="The most US dollars. By default, JINGU_IMPROVE_USD.")


class Revert(Body):
    reason: str | None = Field(None, description="Passed on to later proposers.")
    confirm: bool | None = Field(
        None,
        description="True goes on after a 409. False asks for a 409 before a later trial is undone, too.",
    )


class Answer(Body):
    choice: str
    value: Any = Field(None, description="For a choice that `asks` for one.")


class Improved(TypedDict):
    change: Change | None
    reason: str


@routes.post("/skills/{name}/improve")
async def improve_skill(request: Request, name: str, body: Limits) -> Improved:
    """Tries now, and waits. If an attempt is under way, waits for that one."""
    outcome = await services_of(request).improver.improve(name, calls=body.calls, usd=body.usd)
    return {"change": outcome.change, "reason": outcome.reason}


@routes.get("/skills/{name}/why")
async def explain_skill(request: Request, name: str) -> Explanation:
    """Explains why the skill is or is not improving."""
    return await services_of(request).improver.why(name)


@routes.post("/skills/{name}/changes")
async def offer_change(request: Request, name: str, body: Offer) -> Change:
    """Puts an outside candidate through the same gate and policy."""
    improver = services_of(request).improver
    if None not in (body.source, body.prompt):
        raise Invalid("Give `source` or `prompt`, not both.")
    text = body.source if body.prompt is None else body.prompt
    return await improver.offer(name, text, body.files, actor="owner")


@routes.get("/changes")
async def list_changes(
    request: Request,
    skill: str = "",
    state: Literal[ChangeState, "open"] | None = None,
    cursor: Cursor = None,
    limit: Limit = 50,
) -> Page[Change]:
    """Lists changes, newest first. `open` means proposed or on trial."""
    changes = services_of(request).improver.changes
    return await changes.page(skill=skill, state=state or "", cursor=cursor, limit=limit)


@routes.get("/changes/{change_id}")
async def get_change(request: Request, change_id: str) -> Change:
    return await services_of(request).improver.changes.get(change_id)


@routes.post("/changes/{change_id}/adopt")
async def adopt_change(request: Request, change_id: str) -> Change:
    """Grants what the change `needs`. Repeating is harmless. 409 if the change no longer applies."""
    return await services_of(request).improver.changes.adopt(change_id, actor="owner")


@routes.post("/changes/{change_id}/revert")
async def revert_change(request: Request, change_id: str, body: Revert) -> Change:
    """Keeps later changes where they merge. 409 if it would undo an adopted one, or lies beneath the owner's edit."""
    changes = services_of(request).improver.changes
    return await changes.revert(change_id, body.reason or "", actor="owner", confirm=body.confirm)


@routes.get("/changes/{change_id}/affected", response_model=Page[Affected])
async def affected_runs(
    request: Request, change_id: str, format: Literal["json", "jsonl", "csv"] = "json", cursor: Cursor = None
) -> Response:
    """Lists past runs whose answers would now differ. A page may be empty and still have a `next`.

    `jsonl` and `csv` give all of them at once.
    """
    changes = services_of(request).improver.changes
    page = await changes.affected(change_id, cursor=cursor if format == "json" else None)
    if format == "json":
        return json_response(page)

    async def lines() -> AsyncIterator[str]:
        if format == "csv":
            yield "\ufeff" + _csv_row(["run_id", "at", "version", "input", "before", "after"])
        async for item in changes.all_affected(change_id):
            values = [dumps(value) for value in (item["input"], item["before"], item["after"])]
            # As JSON, text starts with a quote, so a spreadsheet cannot take it for a formula.
            row = [item["run_id"], iso(item["at"]), item["version"], *values]
            yield _csv_row(row) if format == "csv" else dumps(item) + "\n"

    return StreamingResponse(lines(), media_type="text/csv" if format == "csv" else "application/x-ndjson")


def _csv_row(values: list[Any]) -> str:
    csv.writer(line := io.StringIO()).writerow(values)
    return line.getvalue()


@routes.get("/decisions")
async def list_decisions(
    request: Request,
    state: Literal["open", "answered", "closed"] = "open",
    skill: str = "",
    cursor: Cursor = None,
    limit: Limit = 50,
) -> Page[Decision]:
    """Questions for the owner, newest first."""
    decisions = services_of(request).platform.decisions
    return await decisions.page(state=state, skill=skill.lower(), cursor=cursor, limit=limit)


@routes.get("/decisions/{decision_id}")
async def get_decision(request: Request, decision_id: str) -> Decision:
    return await services_of(request).platform.decisions.get(decision_id)


@routes.post("/decisions/{decision_id}/answer")
async def answer_decision(request: Request, decision_id: str, body: Answer) -> Decision:
    reply = Reply(body.choice, "owner", body.value, "value" in body.given())
    return await services_of(request).platform.decisions.answer(decision_id, reply)


@routes.get("/judge")
async def judge_agreement(request: Request) -> Agreement:
    """Reports how often the judge agrees with the owner's verdicts and trusted cases."""
    return await services_of(request).judge.agreement()
