"""Where every request arrives. Invocations and health checks are answered here, and the rest by FastAPI.

FastAPI's way to a route costs more than a sandboxed run, and loading it would nearly double start-up. So it is loaded
for the first request that needs it, which a server that only chats and runs skills never gets.
"""

from __future__ import annotations

import asyncio
import re
from collections.abc import Awaitable, Callable
from typing import Any

from starlette.requests import Request
from starlette.responses import Response
from starlette.types import ASGIApp, Receive, Scope, Send

from jingu.api.http import answer, caller_of, explain, identify, problem, read_object, services_of
from jingu.platform.context import CallContext
from jingu.platform.errors import Forbidden, Invalid, JinguError, TooLarge
from jingu.platform.values import clip
from jingu.services import Services
from jingu.skills.records import Error, Run

_INVOKE = re.compile(r"/v1/skills/([^/]+)/invoke")


class Front:
    """`build` makes the application that takes every other request. It is called once, in a thread."""

    def __init__(self, services: Services, build: Callable[[], ASGIApp]) -> None:
        self._services, self._build = services, build
        self._rest: ASGIApp | None = None
        self._building = asyncio.Lock()

    async def __call__(self, scope: Scope, receive: Receive, send: Send) -> None:
        scope["services"] = self._services
        method, path = scope.get("method"), scope.get("path", "")
        if method == "POST" and (named := _INVOKE.fullmatch(path)):
            request = Request(scope, receive)
            await _reply(request, _invoke(request, named[1]), send)
        elif method == "GET" and path == "/health":
            request = Request(scope, receive)
            await _reply(request, health(request), send)
        else:
            await (self._rest or await self._built())(scope, receive, send)

    async def _built(self) -> ASGIApp:
        async with self._building:
            self._rest = self._rest or await asyncio.to_thread(self._build)
            return self._rest


async def _reply(request: Request, answering: Awaitable[Response], send: Send) -> None:
    try:
        response = await answering
    except Exception as error:
        await explain(request, error)(request.scope, request.receive, send)
        if not isinstance(error, JinguError):
            raise  # for the server to log
    else:
        await response(request.scope, request.receive, send)


async def health(request: Request) -> Response:
    """200 whenever the store answers, whatever the state of models and channels. Needs no token."""
    report = await services_of(request).checkup.health()
    return answer(report, 200 if report["status"] == "ok" else 503)


async def _invoke(request: Request, name: str) -> Response:
    request.scope["caller"] = await identify(request)
    try:
        body = await read_object(request, envelope=2)
    except TooLarge as error:
        raise TooLarge(f"{error} Upload a large file to POST /v1/files, and send its `id`.") from error
    return await invocation(request, name, body)


async def invocation(request: Request, name: str, body: dict[str, Any]) -> Response:
    """Runs a skill for a known caller. `bodies.Invoke` describes the body."""
    input_, version = body.get("input", {}), body.get("version")
    if unknown := [member for member in body if member not in ("input", "version")]:
        raise Invalid(
            f"{clip(unknown[0], 60)} is not a member that this route takes. The skill's parameters go in `input`."
        )
    if not isinstance(input_, dict):
        raise Invalid("input must be an object of parameter names and their values.")
    if version is not None and type(version) is not int:
        raise Invalid("version must be an integer.")
    caller = caller_of(request)
    caller.require(name)
    if version is not None and not caller.is_owner:
        raise Forbidden("A key may invoke only the live version.")
    once = request.headers.get("idempotency-key", "")
    run = await services_of(request).library.invoker.invoke(
        CallContext(caller.name, "skill", private=False),
        name,
        input_,
        version=version,
        idempotency_key=once,
        wait=not prefers_async(request),
    )
    return answer_run(request, run)


def prefers_async(request: Request) -> bool:
    preferences = re.split("[,;]", ",".join(request.headers.getlist("prefer")).lower())
    return "respond-async" in map(str.strip, preferences)


def answer_run(request: Request, run: Run) -> Response:
    """202 while it runs, 200 if it has an output, and otherwise a problem that holds the run."""
    shown = run if caller_of(request).is_owner else for_key(run)
    if run["status"] == "running":
        response = answer(shown, 202)
        response.headers.update({"Location": f"/v1/runs/{run['id']}", "Preference-Applied": "respond-async"})
        return response
    if "output" not in run:
        error = run["error"]
        detail = error["message"] if error["type"] == "InvalidInput" else describe_error(error)
        return problem(422 if error["cause"] == "caller" else 424, detail, {"run": shown})
    return answer(shown)


def describe_error(error: Error) -> str:
    """Returns an error's type, message and place in one line."""
    file = f"{error['file']}, " if "file" in error else ""
    where = f" ({file}line {error['line']})" if error["line"] else ""
    return f"{error['type']}: {error['message']}{where}"


def for_key(run: Run) -> dict[str, Any]:
    """A key sees the answer, but not what the skill read, printed or was expected to say."""
    names = ("id", "trace_id", "skill", "version", "status", "input", "output", "notes", "at", "seconds")
    shown = {name: value for name, value in run.items() if name in names}
    if "error" in run:
        # A traceback quotes the skill's source.
        shown["error"] = {name: value for name, value in run["error"].items() if name != "traceback"}
    return shown
