"""A skill's score on its cases: running an evaluation, its progress, and versions side by side."""

from __future__ import annotations

from urllib.parse import urlencode

from jingu.dashboard import charts
from jingu.dashboard.pages.skills import skill_of
from jingu.dashboard.web import Done, Routes, View, Visit, version_number
from jingu.platform.errors import Invalid, NotFound

routes = Routes()
_VERSIONS_OFFERED = 50


def _optional_version(text: str) -> int | None:
    return version_number(text) if text else None


@routes.page("/skills/{name}/evaluation")
async def evaluation(visit: Visit) -> View:
    evaluations, skill = visit.services.evaluations, await skill_of(visit)
    version, against = _optional_version(visit.query("version")), _optional_version(visit.query("against"))
    running = evaluations.running(skill["name"])
    try:
        result = await evaluations.latest(skill["name"], version=version, against=against)
    except NotFound:
        result = None
    scores = result["versions"] if result else []
    numbers = [str(n) for n in range(skill["last_version"], 0, -1)[:_VERSIONS_OFFERED]]
    return View(
        "evaluation.html",
        skill=skill,
        result=result,
        running=running,
        options=[(n, f"Version {n}") for n in dict.fromkeys([*numbers, str(version or skill["version"])])],
        plots=[charts.scores(scores), charts.costs(scores)] if scores else [],
    )


@routes.action("evaluate")
async def evaluate(visit: Visit) -> Done:
    """Starts an evaluation. If it would spend, the page first says how much, and asks."""
    evaluations = visit.services.evaluations
    chosen = {name: visit.field(name) for name in ("version", "against") if visit.field(name)}
    plan = await evaluations.plan(
        visit.target,
        version=_optional_version(visit.field("version")),
        against=_optional_version(visit.field("against")),
        fresh=bool(visit.field("fresh")),
    )
    if not plan.total:
        raise Invalid("There are no cases to run. Add one, or mark a run right or wrong.")
    page = f"/skills/{plan.skill['name']}/evaluation"
    if not visit.field("agreed") and (quote := await evaluations.quote(plan))["calls"]:
        asking = {**chosen, "fresh": visit.field("fresh"), "ask": "1"}
        return Done(quote["summary"], f"{page}?{urlencode(asking)}")
    await evaluations.start(plan)
    return Done(to=f"{page}?{urlencode(chosen)}")


@routes.action("stop-evaluating")
async def stop(visit: Visit) -> Done:
    if plan := visit.services.evaluations.running(visit.target):
        plan.budget.stopped = True
    return Done("No further model call is made. Evaluate again to resume.")
