"""Who did what, and when."""

from __future__ import annotations

from jingu.dashboard.web import Routes, View, Visit

routes = Routes()


@routes.page("/audit")
async def audit(visit: Visit) -> View:
    platform = visit.services.platform
    page = await platform.audit.page(
        subject=visit.query("subject"), action=visit.query("action").lower(), cursor=visit.cursor
    )
    return View("audit.html", page=page, kept=platform.settings.audit_days)
