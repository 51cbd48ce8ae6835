"""The dashboard as an ASGI application: login, CSRF, headers, and the way from a request to a page."""

from __future__ import annotations

import json
import logging
import re
import secrets
from collections.abc import Awaitable, Callable, Sequence
from functools import partial
from http import HTTPStatus
from importlib import import_module
from typing import Any
from urllib.parse import urlencode

from starlette.requests import Request
from starlette.responses import HTMLResponse, RedirectResponse, Response
from starlette.routing import Route, Router, request_response
from starlette.types import Receive, Scope, Send

from jingu import __version__
from jingu.dashboard.assets import Assets
from jingu.dashboard.case_results import CaseChecks
from jingu.dashboard.display import make_templates
from jingu.dashboard.forms import read_form
from jingu.dashboard.pages import SECTIONS
from jingu.dashboard.presses import Presses
from jingu.dashboard.sessions import LIFE_S, Handover, Sessions
from jingu.dashboard.web import Act, Show, View, Visit
from jingu.dashboard.wording import reword
from jingu.platform.errors import Forbidden, JinguError, Malformed, NotFound, Unauthorized
from jingu.platform.values import clip, loads, printable
from jingu.services import Services

log = logging.getLogger(__name__)

_HEADERS = {
    "Content-Security-Policy": "default-src 'none'; style-src 'self'; script-src 'self'; img-src 'self'; "
    "connect-src 'self'; frame-src 'self'; form-action 'self'; base-uri 'none'; frame-ancestors 'none'",
    "Cache-Control": "no-store",
    "Referrer-Policy": "same-origin",
    "X-Content-Type-Options": "nosniff",
}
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
        self._assets, self._checks, self._presses = Assets(), CaseChecks(services), Presses()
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
            visit = Visit(request, self._services, self._checks)
            try:
                visit.session = await self._sessions.find(self._cookie(visit, "session"))
                response = await handle(visit)
            except JinguError as error:
                response = self._failure(visit, error)
            except Exception:  # noqa: BLE001 - it is logged
                response = self._failure(visit, _own_fault(visit))
            for name, value in _HEADERS.items():
                response.headers.setdefault(name, value)
            return response

        return endpoint

    async def _asset(self, request: Request) -> Response:
        if not (asset := self._assets.find(request.path_params["name"])):
            return await self._endpoint(_nowhere)(request)
        headers = {**_HEADERS, "Cache-Control": "public, max-age=31536000, immutable"}
        return Response(asset.data, headers=headers, media_type=asset.media_type)

    async def _page(self, show: Show, visit: Visit) -> Response:
        if not visit.session:
            return await self._ask_to_log_in(visit)
        refusal, handover, view = None, Handover(), None
        if visit.request.method == "POST":
            try:
                view = await self._act(visit)
            except JinguError as error:
                refusal = error
            except Exception:  # noqa: BLE001 - it is logged
                refusal = _own_fault(visit)
        elif self._cookie(visit, "said"):
            handover = await self._sessions.take_handover(visit.session)
            visit.form = handover.get("form", {})
        try:
            view = view or await show(visit)
        except JinguError as error:
            raise refusal or error from None
        if isinstance(view, Response):
            return view
        visit.unread = await self._services.agent.tasks.count_unread()
        return self._render(visit, view, refusal, handover.get("notes", ()))

    async def _act(self, visit: Visit) -> View | Response:
        await self._read_form(visit, visit.session, *self._form_limits)
        if (act := self._actions.get(visit.field("_action"))) is None:
            raise Malformed("The form names no action that this dashboard has. Reload the page.")
        done = await self._presses.once(visit, act)
        if isinstance(done, View):
            return done
        # A script's fetch would follow a redirect, and use up the message.
        fetched = visit.request.headers.get("x-requested-with") == "fetch"
        response = RedirectResponse(done.to or visit.url(), 204 if fetched else 303)
        if done.notes:
            notes = [self._services.platform.mask(reword(note)) for note in done.notes]
            await self._sessions.hand_over(visit.session, Handover(notes=notes))
        if done.message:
            self._say(visit, response, done.message)
        return response

    @property
    def _form_limits(self) -> tuple[int, int]:
        limits = self._services.platform.limits
        return limits.request_bytes, _LARGEST_UPLOADS * limits.attachment_bytes

    def _say(self, visit: Visit, response: Response, message: str) -> None:
        said = clip(printable(self._services.platform.mask(message)), 450).encode().hex()
        self._set_cookie(visit, response, "said", self._sessions.seal("said", said), 60)

    async def _ask_to_log_in(self, visit: Visit) -> Response:
        """A form that was posted from one of our own pages travels through the login, and is shown again."""
        address = f"/login?{urlencode({'next': visit.url()})}"
        if visit.request.method != "POST" or not _is_from_here(visit.request):
            return RedirectResponse(address, 303)
        form, _ = await read_form(visit.request, self._form_limits[0], 0)
        lapsed = Unauthorized("Your login has ended, so nothing was done. What you typed is kept.")
        return self._login_page(visit, address, json.dumps(form, ensure_ascii=False), lapsed)

    def _login_nonce(self, visit: Visit) -> str:
        return self._sessions.unseal("login", self._cookie(visit, "login")) or secrets.token_hex(16)

    def _login_page(self, visit: Visit, address: str, kept: str, refusal: JinguError | None) -> Response:
        nonce = self._login_nonce(visit)
        view = View("login.html", csrf=self._sessions.sign("csrf", nonce), address=address, kept=kept)
        response = self._render(visit, view, refusal)
        self._set_cookie(visit, response, "login", self._sessions.seal("login", nonce), None)
        return response

    async def _login(self, visit: Visit) -> Response:
        onward = visit.query("next") if _LOCAL_PATH.fullmatch(visit.query("next")) else "/"
        entered = RedirectResponse(onward, 303)
        if visit.request.method != "POST":
            return entered if visit.session else self._login_page(visit, visit.url(), "", None)
        session, visit.session = visit.session, ""
        try:
            await self._read_form(visit, self._login_nonce(visit), _LOGIN_BYTES + self._form_limits[0])
            if not session:
                address = visit.request.client.host if visit.request.client else ""
                cookie = await self._sessions.log_in(visit.field("token"), address)
                self._set_cookie(visit, entered, "session", cookie, LIFE_S)
                session = self._sessions.unseal("session", cookie)
        except JinguError as error:
            return self._login_page(visit, visit.url(), visit.field("kept"), error)
        if visit.field("kept") and isinstance(form := loads(visit.field("kept"), what="The form"), dict):
            await self._sessions.hand_over(session, Handover(form={k: str(v) for k, v in form.items()}))
            self._say(
                visit, entered, "You are logged in again. Nothing was done yet, so send the form once more."
            )
        return entered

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
        if _is_from_here(visit.request):
            visit.form = form  # To be shown again if the token is that of an earlier login.
        if foreign or not self._sessions.verify("csrf", holder, form.get("_csrf", "")):
            raise Forbidden(f"{_STALE_FORM} Try again.")
        visit.form, visit.uploads = form, uploads

    def _failure(self, visit: Visit, error: JinguError) -> Response:
        return self._render(visit, View("error.html", phrase=HTTPStatus(error.status).phrase), error)

    def _render(
        self, visit: Visit, view: View, error: JinguError | None, notes: Sequence[str] = ()
    ) -> Response:
        said = self._sessions.unseal("said", self._cookie(visit, "said"))
        values: dict[str, Any] = {
            "visit": visit,
            "sections": SECTIONS,
            "stamp": self._assets.stamp,
            "press": secrets.token_hex(8),
            "release": __version__,
            "csrf": self._sessions.sign("csrf", visit.session) if visit.session else "",
            "said": bytes.fromhex(said).decode(),
            "error": clip(self._services.platform.mask(reword(str(error))), 2000) if error else "",
            "asking": bool(error and error.extra.get("confirm")),
            "notes": notes,
            **view.values,
        }
        html = printable(self._templates.get_template(view.template).render(values))
        response = HTMLResponse(html, error.status if error else view.status)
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


def _is_from_here(request: Request) -> bool:
    """Returns whether the browser says that one of the dashboard's own pages sent the request."""
    if site := request.headers.get("sec-fetch-site"):
        return site == "same-origin"
    return request.headers.get("origin", "").partition("://")[2] == request.headers.get("host")


def _own_fault(visit: Visit) -> JinguError:
    log.exception("The dashboard failed on %s", clip(visit.path, 200))
    return JinguError("Jingu hit a fault of its own. The server's log has the details.")


async def _nowhere(visit: Visit) -> Response:
    raise NotFound("There is no page at this address.")
