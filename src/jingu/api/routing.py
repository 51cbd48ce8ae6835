"""The route class behind every REST route: it checks the token, reads the arguments and writes the result.

Users' values may hold long integers and lone surrogates, which FastAPI's own JSON handling refuses. So bodies
and results go through `platform.values`, and FastAPI supplies the routing, the validators and OpenAPI.
"""

from __future__ import annotations

from collections.abc import Callable, Coroutine
from typing import Annotated, Any, ClassVar

from fastapi import APIRouter, Query, Request, Response
from fastapi.dependencies.utils import request_params_to_args
from fastapi.exceptions import RequestValidationError
from fastapi.routing import APIRoute
from pydantic import BaseModel, ConfigDict, ValidationError
from starlette.routing import request_response

from jingu.api.http import admitted, identify, json_response, read_bytes, services_of
from jingu.platform.errors import Forbidden, Invalid
from jingu.platform.network.bodies import has_small_body
from jingu.platform.values import loads

Cursor = Annotated[str | None, Query(description="The `next` of the page before.")]
Limit = Annotated[int, Query(ge=1, le=1000)]


class Body(BaseModel):
    """A request body. Types are strict, and unknown members are refused."""

    model_config = ConfigDict(strict=True, extra="forbid")
    value_depth: ClassVar[int] = 6
    """How deep users' values lie in the body. Those in a case's recording lie deepest."""
    size_advice: ClassVar[str] = ""
    """Added to the error for a body that is too large."""

    def given(self) -> dict[str, Any]:
        """Return the members that were sent."""
        return {name: getattr(self, name) for name in self.model_fields_set}


class PublicRoute(APIRoute):
    """A route that needs no token.

    Its function takes `request`, path, query and header parameters, and a `Body` named `body`; not `Depends`.
    It returns its resource, None for no content, or a ready `Response`.
    """

    def __init__(self, *args: Any, **options: Any) -> None:
        super().__init__(*args, **options)
        # Starlette's wrapper is lighter than FastAPI's, which prepares for `Depends`.
        self.app = request_response(self.get_route_handler())

    async def authorize(self, request: Request) -> None:
        """Refuse a caller who may not use this route. None of the body has been read yet."""

    def get_route_handler(self) -> Callable[[Request], Coroutine[Any, Any, Response]]:
        declared = self.dependant
        if declared.dependencies:
            raise TypeError(f"{self.name} uses Depends. Call services_of(request) or caller_of(request).")
        sources = {
            # Text needs no check, and checking it would cost an invocation a tenth of its time.
            "path_params": [
                field for field in declared.path_params if field.field_info.annotation is not str
            ],
            "query_params": declared.query_params,
            "headers": declared.header_params,
        }
        parameters = [(source, fields) for source, fields in sources.items() if fields]
        body_type: Any = declared.body_params[0].field_info.annotation if declared.body_params else None

        async def handle(request: Request) -> Response:
            await self.authorize(request)
            if not body_type or has_small_body(request):
                return await answer(request)
            async with admitted(
                request, body_type.size_advice, for_owner=isinstance(self, OwnerRoute)
            ) as ready:
                return await answer(ready)

        async def answer(request: Request) -> Response:
            arguments = dict(request.path_params)
            if body_type:
                arguments["body"] = await _read_body(request, body_type)
            for source, fields in parameters:
                values, errors = request_params_to_args(fields, getattr(request, source))
                if errors:
                    raise RequestValidationError([{**error, "loc": error["loc"][1:]} for error in errors])
                arguments |= values
            result = await self.endpoint(request=request, **arguments)
            if isinstance(result, Response):
                return result
            return (
                Response(status_code=204)
                if result is None
                else json_response(result, self.status_code or 200)
            )

        return handle


class KeyRoute(PublicRoute):
    """A route for the owner or a key."""

    async def authorize(self, request: Request) -> None:
        request.scope["caller"] = await identify(request)


class OwnerRoute(PublicRoute):
    """A route for the owner alone."""

    async def authorize(self, request: Request) -> None:
        caller = request.scope["caller"] = await identify(request)
        if not caller.is_owner:
            raise Forbidden("This route needs the owner's token. A key may only invoke its skills.")


def router(tag: str, route_class: type[PublicRoute] = OwnerRoute, prefix: str = "/v1") -> APIRouter:
    return APIRouter(
        prefix=prefix,
        tags=[tag],
        route_class=route_class,
        generate_unique_id_function=lambda route: route.name,
    )


async def _read_body(request: Request, body_type: type[Body]) -> Body:
    """Read and check a JSON body, whatever its content type says. No body counts as an empty object."""
    limits = services_of(request).platform.limits
    data = await read_bytes(request, limits.request_bytes, "JINGU_MAX_REQUEST_BYTES", body_type.size_advice)
    members = loads(data, max_depth=limits.json_depth + body_type.value_depth) if data.strip() else {}
    if not isinstance(members, dict):
        raise Invalid("The body must be a JSON object.")
    try:
        return body_type.model_validate(members)
    except ValidationError as error:
        raise RequestValidationError(error.errors()) from None
