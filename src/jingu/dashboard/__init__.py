"""The owner's web pages. Nothing else in this package is loaded until the first of them is asked for."""

from __future__ import annotations

from functools import cache

from fastapi import FastAPI
from starlette.types import ASGIApp, Receive, Scope, Send

from jingu.services import Services

_FOR_PROGRAMS = ("v1", "mcp", ".well-known")


def mount_dashboard(app: FastAPI, services: Services) -> None:
    """Takes the requests that match no route, except under the paths where a program expects JSON."""
    not_found = app.router.default

    @cache
    def site() -> ASGIApp:
        from jingu.dashboard.site import Site

        return Site(services)

    async def unmatched(scope: Scope, receive: Receive, send: Send) -> None:
        ours = scope["type"] == "http" and scope["path"].lstrip("/").partition("/")[0] not in _FOR_PROGRAMS
        await (site() if ours else not_found)(scope, receive, send)

    app.router.default = unmatched
