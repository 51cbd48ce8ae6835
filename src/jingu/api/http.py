"""What every route shares: who is calling, how bodies are read, and how answers and problems are written."""

from __future__ import annotations

from collections.abc import Callable, Coroutine, Mapping
from http import HTTPStatus
from typing import Annotated, Any, Generic, TypeVar

from fastapi import APIRouter, Query, Request, Response
from fastapi.exceptions import RequestValidationError
from fastapi.routing import APIRoute
from starlette.exceptions import HTTPException
from starlette.requests import ClientDisconnect
from starlette.routing import compile_path
from typing_extensions import TypedDict

from jingu.platform.errors import Forbidden, Invalid, JinguError, Malformed, TooLarge, Unauthorized
from jingu.platform.store import Page
from jingu.platform.values import clip, dumps, loads
from jingu.services import Services
from jingu.skills.keys import Caller

T = TypeVar("T")

Cursor = Annotated[str | None, Query(description="The `next` of the page before.")]
Limit = Annotated[int, Query(ge=1, le=1000)]
_ENVELOPE_DEPTH = 6
"""A value in a case's recording lies this deep in a body."""


class Listing(TypedDict, Generic[T]):
    items: list[T]
    next: str | None


class Problem(TypedDict):
    """An RFC 9457 problem document."""

    type: str
    title: str
    status: int
    detail: str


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


async def explain(request: Request, error: Exception) -> Response:
    """Turns any exception into a problem document."""
    if isinstance(error, JinguError):
        return problem(error.status, services_of(request).platform.mask(str(error)), error.extra)
    if isinstance(error, RequestValidationError):
        return problem(422, " ".join(map(_sentence, error.errors()[:5])))
    if isinstance(error, HTTPException):
        response = problem(
            error.status_code, f"{error.detail}: {request.method} {clip(request.url.path, 200)}"
        )
        response.headers.update(error.headers or {})
        return response
    return problem(500, "Jingu hit a fault of its own. The server's log has the details.")


def _sentence(error: Mapping[str, Any]) -> str:
    where = ".".join(clip(str(part), 60) for part in error["loc"][1:]) or "The body"
    if error["type"] == "extra_forbidden":
        return f"{where} is not a member that this route takes."
    return f"{where} is missing." if error["type"] == "missing" else f"{where}: {error['msg']}."


def services_of(request: Request) -> Services:
    services: Services = request.app.state.services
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
    declared, body = request.headers.get("content-length", ""), bytearray()
    # A body only somewhat too large is read to its end, or the client would see a broken pipe and not the reason.
    if not (declared.isdigit() and int(declared) > 16 * limit):
        size = 0
        try:
            async for chunk in request.stream():
                if (size := size + len(chunk)) <= limit:
                    body += chunk
                elif size > 16 * limit:
                    break
        except ClientDisconnect:
            raise Malformed("The connection closed before the body arrived.") from None
        if size <= limit:
            return bytes(body)
    raise TooLarge(f"The request is over {limit:,} bytes ({setting}).")


async def read_object(request: Request, envelope: int = _ENVELOPE_DEPTH) -> dict[str, Any]:
    """The JSON body, whatever its content type says. No body is an empty object."""
    limits = services_of(request).platform.limits
    data = await read_bytes(request, limits.request_bytes, "JINGU_MAX_REQUEST_BYTES")
    body = loads(data, max_depth=limits.json_depth + envelope) if data.strip() else {}
    if not isinstance(body, dict):
        raise Invalid("The body must be a JSON object.")
    return body


class _Parsed(Request):
    """A request whose body has been read and checked already."""

    def __init__(self, request: Request, body: dict[str, Any]) -> None:
        headers = [header for header in request.scope["headers"] if header[0] != b"content-type"]
        request.scope["headers"] = [*headers, (b"content-type", b"application/json")]
        super().__init__(request.scope, request.receive)
        self._parsed = body

    async def body(self) -> bytes:
        return b"{}"

    async def json(self) -> Any:
        return self._parsed


class LazyRoute(APIRoute):
    """Builds its validators at its first request. Building every route's would take a fifth of start-up."""

    def __init__(self, path: str, endpoint: Callable[..., Any], **options: Any) -> None:
        self.path, self.endpoint, self.name = path, endpoint, options["name"] or endpoint.__name__
        self.methods = set(options["methods"])
        self.path_regex, self.path_format, self.param_convertors = compile_path(path)
        self._options = {**options, "operation_id": self.name}

    def __getattr__(self, name: str) -> Any:
        if name.startswith("__") or (options := vars(self).pop("_options", None)) is None:
            raise AttributeError(name)
        super().__init__(self.path, self.endpoint, **options)
        return getattr(self, name)


class KeyRoute(LazyRoute):
    """A route for the owner or a key. The caller is known before any of the body is read."""

    owner_only = False

    def get_route_handler(self) -> Callable[[Request], Coroutine[Any, Any, Response]]:
        handle = super().get_route_handler()

        async def guarded(request: Request) -> Response:
            caller = request.scope["caller"] = await identify(request)
            if self.owner_only and not caller.is_owner:
                raise Forbidden("This route needs the owner's token. A key may only invoke its skills.")
            return await handle(_Parsed(request, await read_object(request)) if self.body_field else request)

        return guarded


class OwnerRoute(KeyRoute):
    owner_only = True


def router(tag: str, route_class: type[APIRoute] = OwnerRoute) -> APIRouter:
    return APIRouter(prefix="/v1", tags=[tag], route_class=route_class)
