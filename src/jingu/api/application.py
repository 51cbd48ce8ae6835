"""Puts the routes together, and describes them in OpenAPI."""

from __future__ import annotations

from typing import Any

from fastapi import FastAPI
from fastapi.exceptions import RequestValidationError
from fastapi.routing import APIRoute
from pydantic import TypeAdapter
from starlette.exceptions import HTTPException

from jingu import __version__
from jingu.api import (
    changes,
    chat,
    files,
    memory,
    operations,
    owner,
    routines,
    runs,
    skills,
    todos,
    transfer,
    triggers,
    weekly,
)
from jingu.api.front import health
from jingu.api.reference import reference
from jingu.api.routing import Problem, handle_error
from jingu.platform.errors import JinguError

# Routes are tried in order, so the busiest come first.
_ROUTERS = (
    *(skills.routes, runs.for_keys, runs.routes, chat.routes, changes.routes, owner.routes),
    *(transfer.routes, weekly.routes, memory.routes, triggers.routes, todos.routes, routines.routes),
    *(files.routes, triggers.public, operations.public),
)


class _Api(FastAPI):
    def openapi(self) -> dict[str, Any]:
        """Adds what the route classes do for every route: the bearer token, and problem documents."""
        if self.openapi_schema:
            return self.openapi_schema
        document = super().openapi()
        components = document["components"]
        components["securitySchemes"] = {"bearer": {"type": "http", "scheme": "bearer"}}
        components["schemas"]["Problem"] = TypeAdapter(Problem).json_schema()
        for name in ("HTTPValidationError", "ValidationError"):
            components["schemas"].pop(name, None)
        content = {"application/problem+json": {"schema": {"$ref": "#/components/schemas/Problem"}}}
        for path, methods in document["paths"].items():
            for operation in methods.values() if path.startswith("/v1/") else ():
                operation["security"] = [{"bearer": []}]
                operation["responses"].pop("422", None)
                operation["responses"]["default"] = {
                    "description": "A problem, with its cause",
                    "content": content,
                }
        return document


def create_api() -> FastAPI:
    app = _Api(
        title="Jingu",
        version=__version__,
        summary="Skills that improve themselves, on evidence. Times are seconds since 1970.",
        docs_url=None,
        redoc_url=None,
        generate_unique_id_function=lambda route: route.name,
    )
    # `include_router` would build every route a second time, which costs a fifth of a second.
    for route in (route for router in _ROUTERS for route in router.routes):
        if isinstance(route, APIRoute):
            route.operation_id = route.name
        app.router.routes.append(route)
    app.get("/docs", include_in_schema=False)(reference)
    app.get("/health", tags=["Installation"])(health)
    for kind in (JinguError, RequestValidationError, HTTPException, Exception):
        app.add_exception_handler(kind, handle_error)
    return app
