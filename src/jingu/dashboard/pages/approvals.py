"""What the agent waits for, what it may do unasked, and what was decided lately."""

from __future__ import annotations

from jingu.agent.approvals import APPROVAL, QUESTION
from jingu.dashboard.web import ACTOR, Done, Routes, View, Visit

routes = Routes()


@routes.page("/approvals")
async def approvals(visit: Visit) -> View:
    decisions, kinds = visit.services.platform.decisions, (APPROVAL, QUESTION)
    settled = await decisions.settled_of(kinds, cursor=visit.cursor, limit=25)
    grants = await visit.services.agent.grants.page(limit=200)
    return View("approvals.html", waiting=await decisions.open_of(kinds), grants=grants, page=settled)


@routes.action("revoke-grant")
async def revoke_grant(visit: Visit) -> Done:
    await visit.services.agent.grants.revoke(visit.target, actor=ACTOR)
    return Done("Taken back.")
