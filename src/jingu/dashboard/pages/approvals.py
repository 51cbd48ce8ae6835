"""What the agent waits for, and what was decided lately."""

from __future__ import annotations

from jingu.agent.approvals import APPROVAL, QUESTION
from jingu.dashboard.web import Routes, View, Visit

routes = Routes()


@routes.page("/approvals")
async def approvals(visit: Visit) -> View:
    decisions, kinds = visit.services.platform.decisions, (APPROVAL, QUESTION)
    settled = await decisions.settled_of(kinds, cursor=visit.cursor, limit=25)
    return View("approvals.html", waiting=await decisions.open_of(kinds), page=settled)
