"""Routes for invoking skills, and for runs and what is said of them."""

import re
from typing import Any, ClassVar, Literal

from fastapi import Request, Response
from pydantic import Field, model_validator

from jingu.api.http import caller_of, json_response, problem, services_of
from jingu.api.routing import Body, Cursor, KeyRoute, Limit, router
from jingu.platform.context import CallContext
from jingu.platform.errors import Forbidden, Invalid
from jingu.platform.store import Page
from jingu.platform.values import clip
from jingu.reports.traces import Trace
from jingu.skills.records import Error, Grade, Run

for_keys = router("Runs", KeyRoute)
routes = router("Runs")

_TEXT_HEADER = {"in": "header", "schema": {"type": "string"}}
_RUN_HEADERS = {
    "parameters": [
        {**_TEXT_HEADER, "name": "idempotency-key"},
        {**_TEXT_HEADER, "name": "prefer", "description": "`respond-async` gives 202 and a run to poll."},
    ]
}


class Invoke(Body):
    input: dict[str, Any] = Field(default_factory=dict, description="Parameter names and their values.")
    version: int | None = Field(
        None, description="Run this version and not the live one. For the owner only."
    )
    value_depth: ClassVar[int] = 2
    size_advice: ClassVar[str] = "Upload a large file to POST /v1/files, and send its `id`."

    @model_validator(mode="before")
    @classmethod
    def _refuse_loose_parameters(cls, members: dict[str, Any]) -> dict[str, Any]:
        for name in members:
            if name not in ("input", "version"):
                raise Invalid(
                    f"{clip(name, 60)} is not a member that this route takes. The skill's parameters go in `input`."
                )
        return members


class RunScript(Body):
    args: list[str] | None = None
    stdin: str | None = None
    files: list[Any] | None = Field(
        None, description="Put in its working directory. Each is `{name, base64}` or `{id}`."
    )


class Feedback(Body):
    ok: bool
    expected: Any = Field(None, description="What it should have answered. `null` counts as an answer.")
    note: str | None = Field(None, description="With no `expected`, this becomes the case's criteria.")
    replace: bool | None = Field(
        None, description="Whether to replace a trusted case for this input, after a 409."
    )


@for_keys.post("/skills/{name}/invoke", response_model=Run, openapi_extra=_RUN_HEADERS)
async def invoke(request: Request, name: str, body: Invoke) -> Response:
    """Runs a skill.

    Answers 422 if the caller is at fault, 424 if the skill or its environment is. The problem's `run` is the run.
    """
    caller = caller_of(request)
    caller.require(name)
    if body.version is not None and not caller.is_owner:
        raise Forbidden("A key may invoke only the live version.")
    run = await services_of(request).library.invoker.invoke(
        CallContext(caller.name, "skill", private=False),
        name,
        body.input,
        version=body.version,
        idempotency_key=request.headers.get("idempotency-key", ""),
        wait=not _prefers_async(request),
        for_program=True,
    )
    return _run_response(request, run)


@for_keys.post("/skills/{name}/scripts/{path:path}", response_model=Run, openapi_extra=_RUN_HEADERS)
async def run_script(request: Request, name: str, path: str, body: RunScript) -> Response:
    """Runs a playbook's script. 200 whatever its exit code, with the output `{exit_code, stdout, stderr, files}`."""
    caller, invoker = caller_of(request), services_of(request).library.invoker
    caller.require(name)
    run = await invoker.run_script(
        CallContext(caller.name, "skill", private=False),
        name,
        path,
        body.given(),
        idempotency_key=request.headers.get("idempotency-key", ""),
        wait=not _prefers_async(request),
        for_program=True,
    )
    return _run_response(request, run)


async def _own_run(request: Request, run_id: str) -> Run:
    caller, run = caller_of(request), await services_of(request).library.runs.poll(run_id)
    if not caller.is_owner and run["caller"] != caller.name:
        raise Forbidden("A key may see and report on only its own runs.")
    return run


@for_keys.get("/runs/{run_id}", response_model=Run)
async def get_run(request: Request, run_id: str) -> Response:
    run = await _own_run(request, run_id)
    return json_response(run if caller_of(request).is_owner else for_key(run))


@for_keys.post("/runs/{run_id}/feedback")
async def give_feedback(request: Request, run_id: str, body: Feedback) -> Response:
    """Answers with the run, its new `verdict`, and the `case` that came of it. Only the owner's is trusted."""
    caller, run = caller_of(request), await _own_run(request, run_id)
    feedback = services_of(request).library.feedback
    run, case, replaced = await feedback.give_and_report(
        run["id"], body.given(), actor=caller.name, trusted=caller.is_owner
    )
    return json_response({**run, "case": case, "replaced": replaced} if caller.is_owner else for_key(run))


@routes.get("/runs")
async def list_runs(
    request: Request,
    skill: str = "",
    grade: Grade | None = None,
    status: Literal["ok", "error", "running"] | None = None,
    version: int | None = None,
    cursor: Cursor = None,
    limit: Limit = 50,
) -> Page[Run]:
    """Lists runs, newest first. Runs under way are listed only with `status=running`."""
    library = services_of(request).library
    name = (await library.ledger.get(skill))["name"] if skill else ""
    return await library.runs.page(
        skill=name, grade=grade or "", status=status or "", version=version, cursor=cursor, limit=limit
    )


@routes.get("/traces/{trace_id}")
async def get_trace(request: Request, trace_id: str) -> Trace:
    """Returns everything that one trigger caused. The id of a run or change leads to its trace."""
    return await services_of(request).traces.get(trace_id)


def _prefers_async(request: Request) -> bool:
    preferences = re.split("[,;]", ",".join(request.headers.getlist("prefer")).lower())
    return "respond-async" in map(str.strip, preferences)


def _run_response(request: Request, run: Run) -> Response:
    """Answer 202 while it runs, 200 if it has an output, and otherwise with a problem that holds the run."""
    shown = run if caller_of(request).is_owner else for_key(run)
    if run["status"] == "running":
        response = json_response(shown, 202)
        response.headers.update({"Location": f"/v1/runs/{run['id']}", "Preference-Applied": "respond-async"})
        return response
    if "output" not in run:
        error = run["error"]
        detail = error["message"] if error["type"] == "InvalidInput" else describe_error(error)
        return problem(422 if error["cause"] == "caller" else 424, detail, {"run": shown})
    return json_response(shown)


def describe_error(error: Error) -> str:
    """Returns an error's type, message and place in one line."""
    file = f"{error['file']}, " if "file" in error else ""
    where = f" ({file}line {error['line']})" if error["line"] else ""
    return f"{error['type']}: {error['message']}{where}"


def for_key(run: Run) -> dict[str, Any]:
    """Return what a key may see: the answer, but not what the skill read, printed or was expected to say."""
    names = ("id", "trace_id", "skill", "version", "status", "input", "output", "notes", "at", "seconds")
    shown = {name: value for name, value in run.items() if name in names}
    if "error" in run:
        # A traceback quotes the skill's source.
        shown["error"] = {name: value for name, value in run["error"].items() if name != "traceback"}
    return shown
