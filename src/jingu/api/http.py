"""What every route shares: who is calling, how bodies are read, and how answers and problems are written."""

from __future__ import annotations

from collections.abc import AsyncIterator, Mapping
from contextlib import asynccontextmanager
from http import HTTPStatus
from typing import Any

from fastapi.exceptions import RequestValidationError
from starlette.exceptions import HTTPException
from starlette.requests import Request
from starlette.responses import Response
from typing_extensions import TypedDict

from jingu.platform.errors import JinguError, TooLarge, Unauthorized
from jingu.platform.memory_budget import json_weight
from jingu.platform.network.bodies import admit_body, read_body
from jingu.platform.store import Page
from jingu.platform.values import clip, dumps
from jingu.services import Services
from jingu.skills.keys import Caller


class Problem(TypedDict):
    """An RFC 9457 problem document."""

    type: str
    title: str
    status: int
    detail: str


def json_response(value: Any, status: int = 200) -> Response:
    if isinstance(value, Page):
        value = {"items": value.items, "next": value.next}
    return Response(dumps(value), status, media_type="application/json")


def problem(status: int, detail: str, extra: Mapping[str, Any] | None = None) -> Response:
    body = {"type": "about:blank", "title": HTTPStatus(status).phrase, "status": status, "detail": detail}
    headers = {401: {"WWW-Authenticate": "Bearer"}, 429: {"Retry-After": "1"}, 503: {"Retry-After": "5"}}.get(
        status
    )
    return Response(dumps({**body, **(extra or {})}), status, headers, "application/problem+json")


async def handle_error(request: Request, error: Exception) -> Response:
    """Turn any exception into a problem document."""
    if isinstance(error, RequestValidationError):
        return problem(422, " ".join(map(_describe_invalid, error.errors()[:5])))
    if isinstance(error, HTTPException):
        response = problem(
            error.status_code, f"{error.detail}: {request.method} {clip(request.url.path, 200)}"
        )
        response.headers.update(error.headers or {})
        return response
    if isinstance(error, JinguError):
        return problem(error.status, services_of(request).platform.mask(str(error)), error.extra)
    return problem(500, "Jingu hit a fault of its own. The server's log has the details.")


def _describe_invalid(error: Mapping[str, Any]) -> str:
    where = ".".join(clip(str(part), 60) for part in error["loc"]) or "The body"
    if error["type"] == "extra_forbidden":
        return f"{where} is not a member that this route takes."
    return f"{where} is missing." if error["type"] == "missing" else f"{where}: {error['msg']}."


def services_of(request: Request) -> Services:
    services: Services = request.app.services
    return services


async def identify(request: Request) -> Caller:
    scheme, _, token = request.headers.get("authorization", "").partition(" ")
    if scheme.lower() != "bearer" or not token.strip():
        raise Unauthorized(
            "Send `Authorization: Bearer TOKEN`. The owner's token is in the file `token` in JINGU_HOME."
        )
    return await services_of(request).library.keys.identify(token.strip())


def caller_of(request: Request) -> Caller:
    caller: Caller = request.scope["caller"]
    return caller


async def read_bytes(request: Request, limit: int, setting: str, advice: str = "") -> bytes:
    if (body := await read_body(request, limit)) is None:
        raise _too_large(limit, setting, advice)
    return body


@asynccontextmanager
async def admitted(request: Request, advice: str = "", *, for_owner: bool = False) -> AsyncIterator[Request]:
    """Yields the request, whose JSON body is still to be read, once there is memory to work on it."""
    platform = services_of(request).platform
    limit, budget = (
        platform.limits.request_bytes,
        platform.owner_memory if for_owner else platform.request_memory,
    )
    async with admit_body(request, limit, platform.home, budget, json_weight) as ready:
        if ready is None:
            raise _too_large(limit, "JINGU_MAX_REQUEST_BYTES", advice)
        yield ready


def _too_large(limit: int, setting: str, advice: str) -> TooLarge:
    return TooLarge(f"The request is over {limit:,} bytes ({setting}). {advice}".rstrip())
