"""Home: health, what awaits the owner, and how things have gone."""

from __future__ import annotations

from jingu.dashboard import charts
from jingu.dashboard.inputs import read_value
from jingu.dashboard.web import ACTOR, Done, Routes, View, Visit
from jingu.platform.messaging.decisions import Reply, find_choice
from jingu.skills.store.stats import GRADES, counts

routes = Routes()
_SHOWN = 5


@routes.page("/")
async def overview(visit: Visit) -> View:
    services, days = visit.services, visit.days(14)
    ledger = services.library.ledger
    by_day = await services.library.stats.by_day(days)
    by_status = await ledger.count_by_status()
    failing = set(await services.watch.health.failing())
    active = {row["id"] for row in await ledger.outline("active")} if failing else set()
    return View(
        "overview.html",
        days=days,
        health=await services.checkup.health(),
        skills=by_status.get("active", 0) + by_status.get("disabled", 0),
        failing=sorted(failing & active),
        changes=await services.improver.changes.page(state="open", limit=_SHOWN),
        decisions=await services.platform.decisions.page(cursor=visit.cursor, limit=_SHOWN),
        open_changes=sum((await services.improver.changes.count_open()).values()),
        open_decisions=await services.platform.decisions.count_open(),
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
