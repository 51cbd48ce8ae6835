"""Lays a week out as a message."""

from __future__ import annotations

import base64
from collections.abc import Sequence
from functools import cache
from importlib.resources import files
from typing import TYPE_CHECKING

from jingu.platform.messaging.messages import Card, Message, card
from jingu.platform.values import count
from jingu.reports.weekly import wording
from jingu.reports.weekly.chart import stacked_bars
from jingu.reports.weekly.figures import Week

if TYPE_CHECKING:
    from jinja2 import Template

CHART = "runs"
_SERIES = (
    ("Confirmed right", "good", "#1f7a5a"),
    ("No fault known", "unknown", "#9fd0bb"),
    ("Skill failed", "bad", "#c8402f"),
    ("Outside failure", "environment", "#e8ab3c"),
    ("Bad input", "caller", "#c4c0b8"),
)


def full(week: Week) -> Message:
    """Builds the email: HTML with its chart, and the same facts as plain text."""
    bars = [[day[grade] for _, grade, _ in _SERIES] for day in week.days.values()]  # type: ignore[literal-required]
    chart = stacked_bars(bars, [colour for *_, colour in _SERIES]) if week.total["runs"] else b""
    return {
        "subject": wording.subject(week),
        "cards": _cards(week),
        "html": _html(week),
        "images": {CHART: base64.b64encode(chart).decode()} if chart else {},
    }


def short(week: Week) -> Message:
    """Builds the few lines that go to a chat."""
    lines = [wording.runs(week), f"Changes: {wording.outcomes(week)}"]
    if week.weakest:
        named = (f"{weak.skill} {wording.percent(weak.counts['success'])}" for weak in week.weakest[:3])
        lines.append(f"Weakest: {', '.join(named)}.")
    lines.append(f"Spend: {wording.spend(week)}")
    if week.waiting_total:
        lines.append(
            f"Awaiting you: {count(week.waiting_total, 'decision')}. See: jingu changes, jingu decisions"
        )
    return {"subject": wording.subject(week), "cards": [_card(_title(week), lines)]}


def _title(week: Week) -> str:
    return f"Jingu weekly report, {wording.period(week)}"


def _card(title: str, lines: Sequence[str]) -> Card:
    return card({"style": "title", "text": title}, {"style": "text", "text": "\n".join(lines)})


def _unlisted(week: Week) -> tuple[int, int]:
    """Counts the changes and the decisions that the lists leave out."""
    listable = sum(week.outcomes.values()) - week.outcomes.get("rejected", 0)
    return listable - len(week.changes), week.waiting_total - len(week.waiting)


def _cards(week: Week) -> list[Card]:
    more_changes, more_waiting = ([f"And {n:,} more."] if n > 0 else [] for n in _unlisted(week))
    days = [
        f"{day:%a} {wording.short_date(day)}: {count(counts['runs'], 'run')}, {wording.percent(counts['success'])}"
        for day, counts in week.days.items()
        if counts["runs"]
    ]
    waiting = [f"- {w.skill + ': ' if w.skill else ''}{w.text} See: {w.command}" for w in week.waiting]
    changes = [
        f"- {c.skill}, {wording.OUTCOMES[c.state]}: {c.summary} {c.reason}".rstrip() for c in week.changes
    ]
    weakest = [
        f"- {w.skill}: {wording.percent(w.counts['success'])}. {wording.failures(w)}" for w in week.weakest
    ]
    purposes = [
        f"- {purpose}: {wording.dollars(cost) + ', ' if cost else ''}{count(tokens, 'token')}"
        for purpose, cost, tokens in week.spent.by_purpose
    ]
    return [
        _card(_title(week), [wording.runs(week), *days, wording.success_means(week.total)]),
        _card("Awaiting your decision", waiting + more_waiting or ["Nothing."]),
        _card("Changes", [wording.outcomes(week), *changes, *more_changes]),
        _card("Weakest skills", weakest or ["No skill is known to have failed."]),
        _card("Spend", [wording.spend(week), *purposes]),
    ]


@cache
def _template() -> Template:
    import jinja2

    environment = jinja2.Environment(
        autoescape=True, trim_blocks=True, lstrip_blocks=True, undefined=jinja2.StrictUndefined
    )
    environment.filters["commas"] = "{:,}".format
    return environment.from_string((files("jingu.reports.weekly") / "report.html").read_text("utf-8"))


def _html(week: Week) -> str:
    more_changes, more_waiting = _unlisted(week)
    return _template().render(
        week=week,
        say=wording,
        series=_SERIES,
        chart=CHART,
        more_changes=more_changes,
        more_waiting=more_waiting,
    )
