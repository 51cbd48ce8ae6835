"""Runs, each with the timeline of its trace, and the owner's verdict on them."""

from __future__ import annotations

from contextlib import suppress
from typing import Any, get_args
from urllib.parse import quote

from starlette.responses import RedirectResponse, Response

from jingu.client.files import is_stored_file, map_leaves
from jingu.dashboard.error_places import place_of_run
from jingu.dashboard.inputs import read_value
from jingu.dashboard.web import ACTOR, Done, Routes, View, Visit, version_number
from jingu.platform.errors import Invalid, NotFound
from jingu.platform.store import Page
from jingu.platform.values import show
from jingu.skills.files.run_files import files_in
from jingu.skills.records import Grade, RunFile
from jingu.skills.test_cases.untyped_answers import answers_with_text, is_unclear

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
    if not (visit.cursor or version or visit.query("grade")):
        running = await visit.services.library.runs.page(skill=skill, status="running")
        ended = {run["id"] for run in page.items}
        page = Page([*(run for run in running.items if run["id"] not in ended), *page.items], page.next)
    return View("traces.html", page=page)


@routes.page("/traces/{id}")
async def one_trace(visit: Visit) -> View | Response:
    """Takes the id of a trace, or of a run or change in it."""
    services, id_ = visit.services, visit.part("id").lower()
    with suppress(NotFound):
        # A run has no timeline until it ends.
        if (started := await services.library.runs.poll(id_))["status"] == "running":
            return RedirectResponse(f"/skills/{started['skill']}?run={started['id']}#try", 303)
    trace = await services.traces.get(id_)
    events = trace["events"]
    refs = [event["ref"] for event in events if event["kind"] == "run"]
    run = await services.library.runs.poll(id_ if id_ in refs else refs[0]) if refs else None
    return View(
        "trace.html",
        trace=trace,
        run=run,
        place=await place_of_run(services.library, services.platform.blobs, run),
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
    if files := await visit.store_files("expected_files"):
        given["expected"] = _with_files(run.get("output"), files)
    elif text := visit.field("expected").strip():
        skill = await library.catalog.get(run["skill"])
        given["expected"] = read_value(text, skill.get("output_schema", {}))
        if is_unclear(skill, given["expected"]):
            known = [
                run.get("output"),
                *(c.get("expected") for c in await library.cases.active(run["skill"])),
            ]
            if answers_with_text(list(map(show, known))):
                given["expected"] = text
    if visit.confirmed is not None:
        given["replace"] = visit.confirmed
    _, case, replaced = await library.feedback.give_and_report(run["id"], given, actor=ACTOR, trusted=True)
    notes = (
        [f"The case asked for {replaced['stored']} before. That stays in its history."] if replaced else []
    )
    return Done(
        f"Marked {visit.field('verdict')}{', and kept as a trusted case' if case else ''}.", notes=notes
    )


def _with_files(output: Any, files: list[RunFile]) -> Any:
    """Returns the output with these files in place of its own: the only one, or those of the same names."""
    names, right = [file["name"] for file in files_in(output)], {file["name"]: file for file in files}
    if len(files) == 1 and len(names) <= 1:
        if not names:
            return files[0]
        right = {names[0]: files[0]}
    if unknown := right.keys() - set(names):
        raise Invalid(f"The run gave no file named {min(unknown)}. It gave: {', '.join(names) or 'none'}.")
    return map_leaves(
        output, {}, lambda leaf, _: right.get(leaf["name"], leaf) if is_stored_file(leaf) else leaf
    )
