"""Routes for invoking skills, and for runs and what is said of them."""

from collections.abc import Callable, Coroutine
from typing import Annotated, Any, Literal

from fastapi import Header, Request, Response
from fastapi.exceptions import RequestValidationError
from pydantic import ValidationError

from jingu.api import bodies
from jingu.api.http import (
    Cursor,
    KeyRoute,
    LazyRoute,
    Limit,
    Listing,
    answer,
    caller_of,
    identify,
    problem,
    read_object,
    router,
    services_of,
)
from jingu.platform.errors import Forbidden
from jingu.reports.traces import Trace
from jingu.skills.records import Grade, Run


class _InvokeRoute(LazyRoute):
    """Calls the endpoint directly: FastAPI's own resolving of parameters costs more than a whole sandboxed run."""

    def get_route_handler(self) -> Callable[[Request], Coroutine[Any, Any, Response]]:
        async def handle(request: Request) -> Response:
            request.scope["caller"] = await identify(request)
            try:
                body = bodies.Invoke.model_validate(await read_object(request, envelope=2))
            except ValidationError as error:
                raise RequestValidationError(
                    [{**e, "loc": ("body", *e["loc"])} for e in error.errors()]
                ) from error
            return await invoke(
                request, request.path_params["name"], body, request.headers.get("idempotency-key")
            )

        return handle


invoking = router("Runs", _InvokeRoute)
for_keys = router("Runs", KeyRoute)
routes = router("Runs")


@invoking.post("/skills/{name}/invoke", response_model=Run)
async def invoke(
    request: Request, name: str, body: bodies.Invoke, idempotency_key: Annotated[str | None, Header()] = None
) -> Response:
    """422 if the caller is at fault, 424 if the skill or its environment is. The problem's `run` is the run."""
    caller = caller_of(request)
    caller.require(name)
    if body.version is not None and not caller.is_owner:
        raise Forbidden("A key may invoke only the live version.")
    run = await services_of(request).library.invoker.invoke(
        name, body.input, caller=caller.name, version=body.version, idempotency_key=idempotency_key or ""
    )
    shown = run if caller.is_owner else for_key(run)
    if error := run.get("error"):
        where = f" (line {error['line']})" if error["line"] else ""
        detail = (
            error["message"]
            if error["type"] == "InvalidInput"
            else f"{error['type']}: {error['message']}{where}"
        )
        return problem(422 if error["cause"] == "caller" else 424, detail, {"run": shown})
    return answer(shown)


def for_key(run: Run) -> dict[str, Any]:
    """A key sees the answer, but not what the skill read, printed or was expected to say."""
    shown = ("id", "trace_id", "skill", "version", "status", "input", "output", "error", "at", "seconds")
    return {name: value for name, value in run.items() if name in shown}


async def _own_run(request: Request, run_id: str) -> Run:
    caller, run = caller_of(request), await services_of(request).library.runs.get(run_id)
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
    status: Literal["ok", "error"] | None = None,
    version: int | None = None,
    cursor: Cursor = None,
    limit: Limit = 50,
) -> Response:
    """Newest first."""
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
