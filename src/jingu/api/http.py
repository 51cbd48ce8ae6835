"""What every route shares: who is calling, how bodies are read, and how answers and problems are written."""

from __future__ import annotations

from collections.abc import Mapping
from http import HTTPStatus
from typing import Any

from starlette.requests import Request
from starlette.responses import Response

from jingu.platform.errors import Invalid, JinguError, TooLarge, Unauthorized
from jingu.platform.network.bodies import read_body
from jingu.platform.store import Page
from jingu.platform.values import dumps, loads
from jingu.services import Services
from jingu.skills.keys import Caller

_ENVELOPE_DEPTH = 6
"""A value in a case's recording lies this deep in a body."""


def answer(value: Any, status: int = 200) -> Response:
    if isinstance(value, Page):
        value = {"items": value.items, "next": value.next}
    return Response(dumps(value), status, media_type="application/json")


def problem(status: int, detail: str, extra: Mapping[str, Any] | None = None) -> Response:
    body = {"type": "about:blank", "title": HTTPStatus(status).phrase, "status": status, "detail": detail}
    headers = {401: {"WWW-Authenticate": "Bearer"}, 429: {"Retry-After": "1"}, 503: {"Retry-After": "5"}}.get(
        status
    )
    return Response(dumps({**body, **(extra or {})}), status, headers, "application/problem+json")


def explain(request: Request, error: Exception) -> Response:
    if isinstance(error, JinguError):
        return problem(error.status, services_of(request).platform.mask(str(error)), error.extra)
    return problem(500, "Jingu hit a fault of its own. The server's log has the details.")


def services_of(request: Request) -> Services:
    services: Services = request.scope["services"]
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


async def read_bytes(request: Request, limit: int, setting: str) -> bytes:
    if (body := await read_body(request, limit)) is None:
        raise TooLarge(f"The request is over {limit:,} bytes ({setting}).")
    return body


async def read_object(request: Request, envelope: int = _ENVELOPE_DEPTH) -> dict[str, Any]:
    """The JSON body, whatever its content type says. No body is an empty object."""
    limits = services_of(request).platform.limits
    data = await read_bytes(request, limits.request_bytes, "JINGU_MAX_REQUEST_BYTES")
    body = loads(data, max_depth=limits.json_depth + envelope) if data.strip() else {}
    if not isinstance(body, dict):
        raise Invalid("The body must be a JSON object.")
    return body
