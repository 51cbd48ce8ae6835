"""Home: health, what awaits the owner, and how things have gone."""

from __future__ import annotations

from typing import Any

from jingu.dashboard import charts
from jingu.dashboard.inputs import read_value
from jingu.dashboard.web import ACTOR, Done, Routes, View, Visit
from jingu.platform.messaging.decisions import DECISIONS, Reply, find_choice
from jingu.platform.store import In
from jingu.skills.records import CHANGES, SKILLS
from jingu.skills.stats import GRADES, counts

routes = Routes()
_SHOWN = 5


@routes.page("/")
async def overview(visit: Visit) -> View:
    services, days = visit.services, visit.days(14)
    store = services.platform.store
    by_day = await services.library.stats.by_day(days)
    failing: dict[str, Any] = {"id": In(await services.watch.health.failing()), "status": "active"}
    return View(
        "overview.html",
        days=days,
        health=await services.checkup.health(),
        skills=await store.count(SKILLS, {"status": In(("active", "disabled"))}),
        failing=[row["id"] for row in await store.outline(SKILLS, failing, limit=1000)],
        changes=await services.improver.changes.page(state="open", limit=_SHOWN),
        decisions=await services.platform.decisions.page(cursor=visit.cursor, limit=_SHOWN),
        open_changes=await store.count(CHANGES, {"state": In(("proposed", "trial"))}),
        open_decisions=await store.count(DECISIONS, {"state": "open"}),
        total=counts(sum(day[grade] for day in by_day.values()) for grade in GRADES),  # type: ignore[literal-required]
        success=charts.success(by_day),
        spend=charts.spend(await services.models.spend.days(days)),
        today=await services.models.spend.today(),
        agreement=await services.judge.agreement(),
    )


@routes.action("answer")
async def answer(visit: Visit) -> Done:
    decisions = visit.services.platform.decisions
    decision, text = await decisions.get(visit.target), visit.field("value").strip()
    choice = find_choice(decision, visit.field("choice"))
    reply = Reply(choice["key"], ACTOR)
    if "asks" in choice and text:
        schema = {"anyOf": [{"type": "string"}, {"type": "null"}]} if decision["payload"].get("text") else {}
        reply = Reply(choice["key"], ACTOR, read_value(text, schema), has_value=True)
    return Done((await decisions.answer(decision["id"], reply))["result"] or "Answered.")
