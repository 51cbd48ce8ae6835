"""Puts the routes together, and describes them in OpenAPI."""

from __future__ import annotations

from typing import Any

from fastapi import FastAPI
from fastapi.exceptions import RequestValidationError
from pydantic import TypeAdapter
from starlette.exceptions import HTTPException

from jingu import __version__
from jingu.api import (
    changes,
    chat,
    evaluation,
    files,
    grants,
    inbox,
    memory,
    operations,
    owner,
    routines,
    runs,
    skills,
    todos,
    transfer,
    triggers,
)
from jingu.api.http import Problem, handle_error
from jingu.api.mcp import mount_mcp
from jingu.api.reference import reference
from jingu.platform.errors import JinguError
from jingu.services import Services

# Routes are tried in order, so the busiest come first.
_ROUTERS = (
    *(
        runs.for_keys,
        operations.public,
        skills.routes,
        runs.routes,
        chat.routes,
        changes.routes,
        owner.routes,
    ),
    *(transfer.routes, memory.routes, triggers.routes, todos.routes, routines.routes, inbox.routes),
    *(evaluation.routes, files.routes, grants.routes, triggers.public),
)


class _Api(FastAPI):
    services: Services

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


def create_api(services: Services) -> FastAPI:
    app = _Api(
        title="Jingu",
        version=__version__,
        summary="Skills that improve themselves, on evidence. Times are seconds since 1970.",
        docs_url=None,
        redoc_url=None,
        telemetry={"tracing": False, "metrics": False, "logs": False},
    )
    app.services = services
    # The routers have their prefixes and tags already, and `include_router` would slow every request.
    app.router.routes[:0] = [route for router in _ROUTERS for route in router.routes]
    app.get("/docs", include_in_schema=False)(reference)
    mount_mcp(app, services)
    for kind in (JinguError, RequestValidationError, HTTPException, Exception):
        app.add_exception_handler(kind, handle_error)
    return app
