"""The weekly report as it would be sent now."""

from __future__ import annotations

import re

from starlette.responses import HTMLResponse, Response

from jingu.dashboard.web import Done, Routes, View, Visit
from jingu.platform.errors import Conflict
from jingu.platform.messaging.messages import as_text
from jingu.platform.values import printable

routes = Routes()

# An email has inline styles and images, so it gets a policy of its own, and no origin and no script.
_FRAME_POLICY = (
    "sandbox; default-src 'none'; style-src 'unsafe-inline'; img-src data:; "
    "form-action 'none'; base-uri 'none'; frame-ancestors 'self'"
)


@routes.page("/report")
async def report(visit: Visit) -> View:
    services = visit.services
    text = as_text(await services.weekly.preview()) if visit.choice("as", ["text"]) else ""
    return View("report.html", text=text, channels=sorted(services.platform.outbox.channels))


@routes.page("/report/email")
async def email(visit: Visit) -> Response:
    message = await visit.services.weekly.preview()
    images = message.get("images", {})
    html = re.sub(
        r"""(<img\b[^<>]*?\bsrc=["'])cid:([^"']+)""",
        lambda found: f"{found[1]}data:image/png;base64,{images.get(found[2], '')}",
        message.get("html", ""),
    )
    return HTMLResponse(printable(html), headers={"Content-Security-Policy": _FRAME_POLICY})


@routes.action("send-report")
async def send(visit: Visit) -> Done:
    outcome = await visit.services.weekly.send()
    if outcome["queued"]:
        return Done(f"The report has not arrived yet. {outcome['reason']}")
    if not outcome["sent"]:
        raise Conflict(outcome["reason"])
    return Done("The report is on its way.")
