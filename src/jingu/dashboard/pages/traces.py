"""Runs, each with the timeline of its trace, and the owner's verdict on them."""

from __future__ import annotations

from typing import Any, get_args
from urllib.parse import quote

from starlette.responses import RedirectResponse, Response

from jingu.dashboard.inputs import read_value
from jingu.dashboard.web import ACTOR, Done, Routes, View, Visit, version_number
from jingu.platform.errors import Invalid
from jingu.skills.records import Grade

routes = Routes()


@routes.page("/traces")
async def runs(visit: Visit) -> View | Response:
    if wanted := visit.query("id"):
        return RedirectResponse(f"/traces/{quote(wanted, safe='')}", 303)
    skill, version = visit.query("skill"), visit.query("version")
    page = await visit.services.library.runs.page(
        skill=skill,
        grade=visit.choice("grade", get_args(Grade)),
        version=version_number(version) if skill and version else None,
        cursor=visit.cursor,
    )
    return View("traces.html", page=page)


@routes.page("/traces/{id}")
async def one_trace(visit: Visit) -> View:
    """Takes the id of a trace, or of a run or change in it."""
    services, id_ = visit.services, visit.part("id").lower()
    trace = await services.traces.get(id_)
    events = trace["events"]
    refs = [event["ref"] for event in events if event["kind"] == "run"]
    run = await services.library.runs.get(id_ if id_ in refs else refs[0]) if refs else None
    return View(
        "trace.html",
        trace=trace,
        run=run,
        start=events[0]["at"],
        longest=max(event["seconds"] or 0 for event in events),
    )


@routes.action("feedback")
async def feedback(visit: Visit) -> Done:
    library = visit.services.library
    if visit.field("verdict") not in ("right", "wrong"):
        raise Invalid("Say whether the answer is right or wrong.")
    run = await library.runs.get(visit.target)
    given: dict[str, Any] = {"ok": visit.field("verdict") == "right", "note": visit.field("note")}
    if text := visit.field("expected").strip():
        skill = await library.catalog.get(run["skill"])
        given["expected"] = read_value(text, skill.get("output_schema", {}))
    _, case = await library.feedback.give(run["id"], given, actor=ACTOR, trusted=True)
    return Done(f"Marked {visit.field('verdict')}{', and kept as a trusted case' if case else ''}.")
