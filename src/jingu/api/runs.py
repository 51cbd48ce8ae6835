"""Routes for invoking skills, and for runs and what is said of them."""

from typing import Annotated, Literal

from fastapi import Header, Request, Response

from jingu.api import bodies
from jingu.api.front import answer_run, for_key, invocation, prefers_async
from jingu.api.http import answer, caller_of, services_of
from jingu.api.routing import Cursor, KeyRoute, Limit, Listing, router
from jingu.platform.context import CallContext
from jingu.platform.errors import Forbidden
from jingu.reports.traces import Trace
from jingu.skills.records import Grade, Run

for_keys = router("Runs", KeyRoute)
routes = router("Runs")

Prefer = Annotated[str | None, Header(description="`respond-async` gives 202 and a run to poll.")]


@for_keys.post("/skills/{name}/invoke", response_model=Run)
async def invoke(
    request: Request,
    name: str,
    body: bodies.Invoke,
    idempotency_key: Annotated[str | None, Header()] = None,
    prefer: Prefer = None,
) -> Response:
    """422 if the caller is at fault, 424 if the skill or its environment is. The problem's `run` is the run."""
    return await invocation(request, name, body.given())


@for_keys.post("/skills/{name}/scripts/{path:path}", response_model=Run)
async def run_script(
    request: Request,
    name: str,
    path: str,
    body: bodies.RunScript,
    idempotency_key: Annotated[str, Header()] = "",
    prefer: Prefer = None,
) -> Response:
    """Runs a playbook's script. 200 whatever its exit code, with the output `{exit_code, stdout, stderr, files}`."""
    caller, invoker = caller_of(request), services_of(request).library.invoker
    caller.require(name)
    run = await invoker.run_script(
        CallContext(caller.name, "skill", private=False),
        name,
        path,
        body.given(),
        idempotency_key=idempotency_key,
        wait=not prefers_async(request),
    )
    return answer_run(request, run)


async def _own_run(request: Request, run_id: str) -> Run:
    caller, run = caller_of(request), await services_of(request).library.runs.poll(run_id)
    if not caller.is_owner and run["caller"] != caller.name:
        raise Forbidden("A key may see and report on only its own runs.")
    return run


@for_keys.get("/runs/{run_id}", response_model=Run)
async def get_run(request: Request, run_id: str) -> Response:
    run = await _own_run(request, run_id)
    return answer(run if caller_of(request).is_owner else for_key(run))


@for_keys.post("/runs/{run_id}/feedback")
async def give_feedback(request: Request, run_id: str, body: bodies.Feedback) -> Response:
    """Answers with the run, its new `verdict`, and the `case` that came of it. Only the owner's is trusted."""
    caller, run = caller_of(request), await _own_run(request, run_id)
    feedback = services_of(request).library.feedback
    run, case = await feedback.give(run["id"], body.given(), actor=caller.name, trusted=caller.is_owner)
    return answer({**run, "case": case} if caller.is_owner else for_key(run))


@routes.get("/runs", response_model=Listing[Run])
async def list_runs(
    request: Request,
    skill: str = "",
    grade: Grade | None = None,
    status: Literal["ok", "error", "running"] | None = None,
    version: int | None = None,
    cursor: Cursor = None,
    limit: Limit = 50,
) -> Response:
    """Newest first. Runs under way are listed only with `status=running`."""
    library = services_of(request).library
    name = (await library.ledger.get(skill))["name"] if skill else ""
    return answer(
        await library.runs.page(
            skill=name, grade=grade or "", status=status or "", version=version, cursor=cursor, limit=limit
        )
    )


@routes.get("/traces/{trace_id}", response_model=Trace)
async def get_trace(request: Request, trace_id: str) -> Response:
    """Everything that one trigger caused. The id of a run or change leads to its trace."""
    return answer(await services_of(request).traces.get(trace_id))
