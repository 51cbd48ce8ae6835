"""What the models cost."""

from __future__ import annotations

from collections import Counter
from collections.abc import Iterable, Mapping
from typing import Any

from jingu.dashboard import charts
from jingu.dashboard.web import Routes, View, Visit

routes = Routes()


@routes.page("/spend")
async def spend(visit: Visit) -> View:
    ledger, days = visit.services.models.spend, visit.days(30)
    each = await ledger.days(days)
    return View(
        "spend.html",
        days=days,
        today=await ledger.today(),
        total={name: sum(day[name] for day in each) for name in ("cost", "saving", "calls", "tokens")},
        chart=charts.spend(each),
        by_purpose=_add_up(day["by_purpose"] for day in each),
        by_model=_add_up(day["by_model"] for day in each),
        page=await ledger.calls(skill=visit.query("skill").lower(), cursor=visit.cursor, limit=25),
    )


def _add_up(days: Iterable[Mapping[str, Any]]) -> list[tuple[str, Counter[str]]]:
    """Adds up the costs, the highest first."""
    totals: dict[str, Counter[str]] = {}
    for day in days:
        for name, spent in day.items():
            totals.setdefault(name, Counter()).update(spent)
    return sorted(totals.items(), key=lambda pair: (-pair[1]["cost"], -pair[1]["tokens"]))
