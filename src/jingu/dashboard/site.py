"""The dashboard as an ASGI application: login, CSRF, headers, and the way from a request to a page."""

from __future__ import annotations

import hashlib
import logging
import re
import secrets
from collections.abc import Awaitable, Callable
from functools import partial
from http import HTTPStatus
from importlib import import_module, resources
from pathlib import PurePosixPath
from typing import Any
from urllib.parse import urlencode

from starlette.requests import Request
from starlette.responses import HTMLResponse, RedirectResponse, Response
from starlette.routing import Route, Router, request_response
from starlette.types import Receive, Scope, Send

from jingu import __version__
from jingu.dashboard.display import make_templates
from jingu.dashboard.forms import read_form
from jingu.dashboard.pages import SECTIONS
from jingu.dashboard.sessions import LIFE_S, Sessions
from jingu.dashboard.web import Act, Show, View, Visit
from jingu.platform.errors import Forbidden, JinguError, Malformed, NotFound
from jingu.platform.values import clip, printable
from jingu.services import Services

log = logging.getLogger(__name__)

_HEADERS = {
    "Content-Security-Policy": "default-src 'none'; style-src 'self'; script-src 'self'; img-src 'self'; "
    "connect-src 'self'; frame-src 'self'; form-action 'self'; base-uri 'none'; frame-ancestors 'none'",
    "Cache-Control": "no-store",
    "Referrer-Policy": "same-origin",
    "X-Content-Type-Options": "nosniff",
}
_ASSET_TYPES = {".css": "text/css", ".js": "text/javascript", ".svg": "image/svg+xml"}
_LOGIN_BYTES = 16 << 10
_LARGEST_UPLOADS = 5
"""How many files of the largest size fit in one form."""
_LOCAL_PATH = re.compile(r"/(?![/\\])[!-~]{0,2000}")
_STALE_FORM = "This form is out of date or came from another site, so nothing was done."

Handler = Callable[[Visit], Awaitable[Response]]


class Site:
    def __init__(self, services: Services) -> None:
        self._services, self._sessions = services, Sessions(services)
        self._templates = make_templates(services.platform)
        folder = resources.files("jingu.dashboard") / "static"
        files = sorted(folder.iterdir(), key=lambda file: file.name)
        self._assets = {file.name: file.read_bytes() for file in files if _media_type(file.name)}
        self._stamp = hashlib.sha256(b"".join(self._assets.values())).hexdigest()[:10]
        self._actions: dict[str, Act] = {}
        routes = [
            Route("/static/{name}", self._asset),
            Route("/login", self._endpoint(self._login), methods=["GET", "POST"]),
            Route("/logout", self._endpoint(self._logout), methods=["GET", "POST"]),
        ]
        for section in SECTIONS:
            declared = import_module(f"jingu.dashboard.pages.{section.module}").routes
            self._actions |= declared.actions
            for path, show in declared.pages.items():
                routes.append(Route(path, self._endpoint(partial(self._page, show)), methods=["GET", "POST"]))
        self._router = Router(routes, default=request_response(self._endpoint(_nowhere)))

    async def __call__(self, scope: Scope, receive: Receive, send: Send) -> None:
        await self._router(scope, receive, send)

    def _endpoint(self, handle: Handler) -> Callable[[Request], Awaitable[Response]]:
        async def endpoint(request: Request) -> Response:
            visit = Visit(request, self._services)
            try:
                visit.session = await self._sessions.find(self._cookie(visit, "session"))
                response = await handle(visit)
            except JinguError as error:
                response = self._failure(visit, error)
            except Exception:
                log.exception("The dashboard failed on %s", clip(visit.path, 200))
                fault = JinguError("Jingu hit a fault of its own. The server's log has the details.")
                response = self._failure(visit, fault)
            for name, value in _HEADERS.items():
                response.headers.setdefault(name, value)
            return response

        return endpoint

    async def _asset(self, request: Request) -> Response:
        if (name := request.path_params["name"]) not in self._assets:
            return await self._endpoint(_nowhere)(request)
        headers = {**_HEADERS, "Cache-Control": "public, max-age=31536000, immutable"}
        return Response(self._assets[name], headers=headers, media_type=_media_type(name))

    async def _page(self, show: Show, visit: Visit) -> Response:
        if not visit.session:
            return RedirectResponse(f"/login?{urlencode({'next': visit.url()})}", 303)
        refusal = None
        if visit.request.method == "POST":
            try:
                return await self._act(visit)
            except JinguError as error:
                refusal = error
        try:
            view = await show(visit)
        except JinguError as error:
            raise refusal or error from None
        visit.unread = await self._services.agent.tasks.count_unread()
        return view if isinstance(view, Response) else self._render(visit, view, refusal)

    async def _act(self, visit: Visit) -> Response:
        limits = self._services.platform.limits
        await self._read_form(
            visit, visit.session, limits.request_bytes, _LARGEST_UPLOADS * limits.attachment_bytes
        )
        if (act := self._actions.get(visit.field("_action"))) is None:
            raise Malformed("The form names no action that this dashboard has. Reload the page.")
        done = await act(visit)
        response = RedirectResponse(done.to or visit.url(), 303)
        if done.message:
            said = clip(printable(self._services.platform.mask(done.message)), 450).encode().hex()
            self._set_cookie(visit, response, "said", self._sessions.seal("said", said), 60)
        return response

    async def _login(self, visit: Visit) -> Response:
        onward = visit.query("next") if _LOCAL_PATH.fullmatch(visit.query("next")) else "/"
        if visit.session:
            return RedirectResponse(onward, 303)
        nonce = self._sessions.unseal("login", self._cookie(visit, "login")) or secrets.token_hex(16)
        refusal = None
        if visit.request.method == "POST":
            try:
                await self._read_form(visit, nonce, _LOGIN_BYTES)
                address = visit.request.client.host if visit.request.client else ""
                cookie = await self._sessions.log_in(visit.field("token"), address)
            except JinguError as error:
                refusal = error
            else:
                entered = RedirectResponse(onward, 303)
                self._set_cookie(visit, entered, "session", cookie, LIFE_S)
                return entered
        response = self._render(visit, View("login.html", csrf=self._sessions.sign("csrf", nonce)), refusal)
        self._set_cookie(visit, response, "login", self._sessions.seal("login", nonce), None)
        return response

    async def _logout(self, visit: Visit) -> Response:
        response = RedirectResponse("/login", 303)
        if visit.session and visit.request.method == "POST":
            await self._read_form(visit, visit.session, _LOGIN_BYTES)
            await self._sessions.log_out(visit.session)
            self._set_cookie(visit, response, "session", "", 0)
        return response

    async def _read_form(self, visit: Visit, holder: str, limit: int, upload_limit: int = 0) -> None:
        """Fills `visit.form`, if it carries the CSRF token that was made for `holder`."""
        form, uploads = await read_form(visit.request, limit, upload_limit)
        # Another port of this host can plant a login cookie, but it cannot hide where its form came from.
        foreign = visit.request.headers.get("sec-fetch-site") in ("cross-site", "same-site")
        if foreign or not self._sessions.verify("csrf", holder, form.get("_csrf", "")):
            raise Forbidden(f"{_STALE_FORM} Try again.")
        visit.form, visit.uploads = form, uploads

    def _failure(self, visit: Visit, error: JinguError) -> Response:
        return self._render(visit, View("error.html", phrase=HTTPStatus(error.status).phrase), error)

    def _render(self, visit: Visit, view: View, error: JinguError | None) -> Response:
        said = self._sessions.unseal("said", self._cookie(visit, "said"))
        values: dict[str, Any] = {
            "visit": visit,
            "sections": SECTIONS,
            "stamp": self._stamp,
            "release": __version__,
            "csrf": self._sessions.sign("csrf", visit.session) if visit.session else "",
            "said": bytes.fromhex(said).decode(),
            "error": clip(self._services.platform.mask(str(error)), 2000) if error else "",
            **view.values,
        }
        html = printable(self._templates.get_template(view.template).render(values))
        response = HTMLResponse(html, error.status if error else 200)
        if said:
            self._set_cookie(visit, response, "said", "", 0)
        return response

    def _cookie(self, visit: Visit, purpose: str) -> str:
        return visit.request.cookies.get(self._sessions.cookie(purpose), "")

    def _set_cookie(
        self, visit: Visit, response: Response, purpose: str, value: str, age: int | None
    ) -> None:
        request = visit.request
        secure = "https" in (request.scope["scheme"], request.headers.get("x-forwarded-proto"))
        # Lax, since Strict would turn the owner away from a link in an email.
        response.set_cookie(
            self._sessions.cookie(purpose), value, age, httponly=True, samesite="lax", secure=secure
        )


def _media_type(name: str) -> str | None:
    return _ASSET_TYPES.get(PurePosixPath(name).suffix)


async def _nowhere(visit: Visit) -> Response:
    raise NotFound("There is no page at this address.")
