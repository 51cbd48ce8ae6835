"""The figures behind each chart. `templates/chart.html` draws them as SVG."""

from __future__ import annotations

import math
from collections.abc import Callable, Mapping, Sequence
from datetime import date
from typing import NamedTuple

from jingu.evaluation.records import Score
from jingu.platform.models.spend import DaySpend
from jingu.platform.values import count
from jingu.reports.weekly.wording import percent
from jingu.skills.store.stats import Counts


class Column(NamedTuple):
    label: str
    tip: str
    height: float | None
    """From 0 to 1, or None if nothing is known."""
    span: Sequence[float] = ()
    """The heights between which the true figure probably lies."""


class Chart(NamedTuple):
    title: str
    columns: list[Column]
    ticks: list[str]
    """The labels of the bottom, the middle and the top."""
    line: bool = False

    @property
    def empty(self) -> bool:
        return all(column.height is None for column in self.columns)


def money(dollars: float | None) -> str:
    if dollars is None:
        return "–"
    if 0 < abs(dollars) < 0.0001:
        return "<$0.0001"
    return f"{'−' if dollars < 0 else ''}${abs(dollars):,.{4 if 0 < abs(dollars) < 0.1 else 2}f}"


def success(days: Mapping[str, Counts]) -> Chart:
    lowest = min((c["success"] for c in days.values() if c["success"] is not None), default=0.0)
    floor = next(floor for floor in (0.9, 0.8, 0.5, 0.0) if lowest >= floor)
    columns = [
        Column(
            _day(day),
            f"{_day(day)}: {percent(c['success'])} of {count(c['runs'], 'run')}",
            None if c["success"] is None else (c["success"] - floor) / (1 - floor),
        )
        for day, c in days.items()
    ]
    return Chart("Success by day", columns, [percent(floor), percent((1 + floor) / 2), "100%"], line=True)


def spend(days: Sequence[DaySpend]) -> Chart:
    """Charts the spend in dollars, or in tokens when no call had a known price."""
    if any(day["cost"] for day in days):
        return _bars(
            "Spend by day", {_day(d["day"]): d["cost"] for d in days}, money, lambda top: f"${top:g}"
        )
    tokens = {_day(day["day"]): float(day["tokens"]) for day in days}
    return _bars("Tokens by day", tokens, lambda n: f"{n:,.0f} tokens", _compact)


def scores(versions: Sequence[Score]) -> Chart:
    columns = [Column(_version(each), each["summary"], each["score"], each["interval"]) for each in versions]
    return Chart("Score by version", columns, ["0%", "50%", "100%"], line=True)


def costs(versions: Sequence[Score]) -> Chart:
    dollars = {_version(each): 1000 * (each["cost_per_case"] or 0) for each in versions}
    return _bars("Cost of 1,000 cases", dollars, money, lambda top: f"${top:g}")


def _version(score: Score) -> str:
    return f"v{score['version']}{'*' if score['stale'] else ''}"


def _bars(
    title: str, figures: Mapping[str, float], tip: Callable[[float], str], tick: Callable[[float], str]
) -> Chart:
    most = max(figures.values()) or 1
    unit = 10.0 ** math.floor(math.log10(most))
    top = next((unit * step for step in (1, 2, 4, 6, 8) if unit * step >= most), unit * 10)
    columns = [Column(label, f"{label}: {tip(n)}", n / top or None) for label, n in figures.items()]
    return Chart(title, columns, [tick(0), tick(top / 2), tick(top)])


def _compact(number: float) -> str:
    return f"{number / 1e6:g}M" if number >= 1e6 else f"{number / 1e3:g}k" if number >= 1e3 else f"{number:g}"


def _day(day: str) -> str:
    when = date.fromisoformat(day)
    return f"{when.day} {when:%b}"
