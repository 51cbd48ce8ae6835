"""Routes that score a skill's versions on its cases."""

import asyncio

from fastapi import Request
from pydantic import Field

from jingu.api.http import services_of
from jingu.api.routing import Body, router
from jingu.api.skills import Publish
from jingu.evaluation.records import DraftScore, Evaluation, Quote, Report

routes = router("Evaluation")


class Evaluate(Body):
    version: int | None = Field(None, description="By default, the live version.")
    against: int | None = Field(None, description="Another version to run, and to compare with.")
    model: str | None = Field(None, description="Try `cheap`, `strong` or `provider:name`. No score is kept.")
    fresh: bool = Field(False, description="Delete the skill's stored answers first.")


@routes.post("/skills/{name}/evaluate")
async def evaluate_skill(request: Request, name: str, body: Evaluate) -> Evaluation:
    """Runs the active cases, with no side effect. A result's `passed` is null if it could not be told.

    If the caller hangs up, no further model call is made. Asking again resumes.
    """
    evaluations = services_of(request).evaluations
    plan = await evaluations.plan(name, **body.given())

    async def stop_on_disconnect() -> None:
        await request.receive()  # The body has been read, so only the disconnect is left.
        plan.budget.stopped = True

    watcher = asyncio.create_task(stop_on_disconnect())
    try:
        return await evaluations.run(plan)
    finally:
        watcher.cancel()


@routes.post("/skills/{name}/try")
async def try_draft(request: Request, name: str, body: Publish) -> DraftScore:
    """Runs a draft, exactly as sent, on the trusted cases and those sent. Its model calls are made."""
    return await services_of(request).evaluations.try_draft(name, body.given(), actor="owner")


@routes.post("/skills/{name}/evaluate/estimate")
async def estimate_evaluation(request: Request, name: str, body: Evaluate) -> Quote:
    """Returns about what that evaluation would spend. `dollars` is null if a price is unknown."""
    evaluations = services_of(request).evaluations
    return await evaluations.quote(await evaluations.plan(name, **body.given()))


@routes.get("/skills/{name}/evaluate/progress")
async def evaluation_progress(request: Request, name: str) -> dict[str, int]:
    """Returns `done` and `total` of the evaluation that this server is running. Both are 0 if there is none."""
    services = services_of(request)
    plan = services.evaluations.running((await services.library.ledger.get(name))["name"])
    return {"done": plan.done if plan else 0, "total": plan.total if plan else 0}


@routes.get("/skills/{name}/evaluation")
async def latest_evaluation(
    request: Request, name: str, version: int | None = None, against: int | None = None
) -> Report:
    """Returns a version's latest score, beside that of `against` or of the version scored before it."""
    return await services_of(request).evaluations.latest(name, version=version, against=against)
