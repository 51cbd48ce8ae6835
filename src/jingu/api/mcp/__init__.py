"""The MCP server at /mcp. Its SDK is large, so it is loaded at the first request with a valid token."""

from __future__ import annotations

import asyncio
import importlib
from contextlib import nullcontext

from fastapi import FastAPI, Request, Response
from starlette.types import ASGIApp, Receive, Scope, Send

from jingu.api.http import admitted, identify, json_response
from jingu.api.mcp.offers import Offers
from jingu.platform.errors import Unavailable
from jingu.platform.network.bodies import has_small_body
from jingu.services import Services


class _Endpoint:
    def __init__(self, services: Services) -> None:
        self._services, self._offers = services, Offers(services)
        self._started: asyncio.Future[ASGIApp | None] | None = None

    async def __call__(self, scope: Scope, receive: Receive, send: Send) -> None:
        scope["caller"] = await identify(Request(scope))
        if self._started is None:
            self._started = asyncio.get_running_loop().create_future()
            self._services.platform.tasks.spawn("mcp", self._keep(self._started))
        handle = await asyncio.shield(self._started)
        if handle is None:
            raise Unavailable("The MCP server could not start. The server's log has the details.")
        request = Request(scope, receive)
        async with nullcontext(request) if has_small_body(request) else admitted(request) as ready:
            await handle(scope, ready.receive, send)

    async def revision(self, request: Request) -> Response:
        """Returns a value that changes with the lists. `jingu mcp` polls it, to tell its host."""
        return json_response({"revision": await self._offers.revision(await identify(request))})

    async def _keep(self, started: asyncio.Future[ASGIApp | None]) -> None:
        """Owns the SDK's task group. If it dies, the next request starts another."""
        try:
            # The import takes about a second, in which other requests should still be served.
            await asyncio.to_thread(importlib.import_module, "jingu.api.mcp.protocol")
            from jingu.api.mcp.protocol import session_manager

            manager = session_manager(self._services, self._offers)
            async with manager.run():
                started.set_result(manager.handle_request)
                await asyncio.Event().wait()
        finally:
            self._started = None
            if not started.done():
                started.set_result(None)


def mount_mcp(app: FastAPI, services: Services) -> None:
    endpoint = _Endpoint(services)
    # Both are served, since a redirect behind a proxy may lose the scheme or the token.
    for path in ("/mcp", "/mcp/"):
        app.router.add_route(path, endpoint, include_in_schema=False)  # type: ignore[arg-type]
    app.router.add_route("/mcp/revision", endpoint.revision, ["GET"], include_in_schema=False)
