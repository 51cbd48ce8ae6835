"""What the agent waits for, and what was decided lately."""

from __future__ import annotations

from jingu.agent.approvals import APPROVAL, QUESTION
from jingu.dashboard.web import Routes, View, Visit
from jingu.platform.messaging.decisions import DECISIONS
from jingu.platform.store import In

routes = Routes()


@routes.page("/approvals")
async def approvals(visit: Visit) -> View:
    store, kinds = visit.services.platform.store, In((APPROVAL, QUESTION))
    return View(
        "approvals.html",
        waiting=await store.find(DECISIONS, {"state": "open", "kind": kinds}, order="order"),
        page=await store.page(
            DECISIONS,
            {"state": In(("answered", "closed")), "kind": kinds},
            cursor=visit.cursor,
            order="order",
            descending=True,
            limit=25,
        ),
    )
