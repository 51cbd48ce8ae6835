"""Jingu's kinds of FastAPI route, and the types and errors that they have in common."""

from __future__ import annotations

from collections.abc import Callable, Coroutine, Mapping
from typing import Annotated, Any, Generic, TypeVar

from fastapi import APIRouter, Query, Request, Response
from fastapi.exceptions import RequestValidationError
from fastapi.routing import APIRoute
from starlette.exceptions import HTTPException
from starlette.routing import compile_path
from typing_extensions import TypedDict

from jingu.api.http import explain, identify, problem, read_object
from jingu.platform.errors import Forbidden
from jingu.platform.values import clip

T = TypeVar("T")

Cursor = Annotated[str | None, Query(description="The `next` of the page before.")]
Limit = Annotated[int, Query(ge=1, le=1000)]


class Listing(TypedDict, Generic[T]):
    items: list[T]
    next: str | None


class Problem(TypedDict):
    """An RFC 9457 problem document."""

    type: str
    title: str
    status: int
    detail: str


async def handle_error(request: Request, error: Exception) -> Response:
    """Turns any exception into a problem document."""
    if isinstance(error, RequestValidationError):
        return problem(422, " ".join(map(_sentence, error.errors()[:5])))
    if isinstance(error, HTTPException):
        response = problem(
            error.status_code, f"{error.detail}: {request.method} {clip(request.url.path, 200)}"
        )
        response.headers.update(error.headers or {})
        return response
    return explain(request, error)


def _sentence(error: Mapping[str, Any]) -> str:
    where = ".".join(clip(str(part), 60) for part in error["loc"][1:]) or "The body"
    if error["type"] == "extra_forbidden":
        return f"{where} is not a member that this route takes."
    return f"{where} is missing." if error["type"] == "missing" else f"{where}: {error['msg']}."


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
    """Builds its validators at its first request. Building every route's at once takes a fifth of a second."""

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
