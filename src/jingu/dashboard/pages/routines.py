"""The routines' switches, quiet hours, and what thinking is doing."""

from __future__ import annotations

from jingu.dashboard.web import ACTOR, Done, Routes, View, Visit
from jingu.thinking.journal import STATES

routes = Routes()
_PACES = [("0", "Normal"), ("1", "Half"), ("2", "A quarter"), ("3", "An eighth")]


@routes.page("/routines")
async def overview(visit: Visit) -> View:
    thinking, state = visit.services.thinking, visit.choice("state", STATES)
    return View(
        "routines.html",
        routines=await visit.services.routines.overview(),
        queue=await thinking.queue(),
        thoughts=await thinking.journal.page(state, cursor=visit.cursor, limit=20),
        state=state,
        paces=_PACES,
    )


@routes.action("switch-routine")
async def switch(visit: Visit) -> Done:
    on = visit.field("to") == "on"
    return await _configure(visit, {"switches": {visit.target: on}})


@routes.action("time-routine")
async def set_time(visit: Visit) -> Done:
    return await _configure(visit, {"times": {visit.target: visit.field("when")}})


async def _configure(visit: Visit, given: dict[str, object]) -> Done:
    routines = visit.services.routines
    switches = (await routines.configure(given, actor=ACTOR))["switches"]
    said = next(
        switch["summary"] for switch in switches if switch["name"] == routines.resolve_name(visit.target)
    )
    return Done(said[0].upper() + said[1:])


@routes.action("run-routine")
async def run(visit: Visit) -> Done:
    await visit.services.routines.run(visit.target)
    return Done("Done. The result is in its row.")


@routes.action("save-routines")
async def save(visit: Visit) -> Done:
    thrift = visit.field("thrift")
    given = {
        "quiet_hours": visit.field("quiet_hours"),
        "checklist": visit.field("checklist").splitlines(),
        "topics": visit.field("topics").splitlines(),
        "thrift": int(thrift) if thrift in dict(_PACES) else -1,
    }
    saved = await visit.services.routines.configure(given, actor=ACTOR)
    return Done(f"Saved. Quiet hours: {saved['quiet_hours'] or 'none'}.")


@routes.action("add-open-question")
async def add_question(visit: Visit) -> Done:
    await visit.services.thinking.questions.add(visit.field("text"), "owner")
    return Done("Queued.")


@routes.action("drop-open-question")
async def drop_question(visit: Visit) -> Done:
    await visit.services.thinking.questions.close(visit.target)
    return Done("Dropped.")
