"""Success by version."""

from __future__ import annotations

from typing import Any

from jingu.client import Client
from jingu.client.markup import Html, badge, dim, div, join, tag
from jingu.client.values import count
from jingu.notebooks.widgets.base import Panel, row, text, write

_PARTS = (
    ("good", "good", "right"),
    ("unknown", "plain", "unjudged"),
    ("environment", "warn", "failed outside the skill"),
    ("bad", "bad", "wrong"),
)
_SPANS = [("Last 30 days", 30), ("Last 7 days", 7), ("Today", 1), ("Last year", 365)]


class SuccessChart(Panel):
    def __init__(self, client: Client, name: str) -> None:
        super().__init__(client)
        self._name, self._chart = name, text()
        self._days = self._chooser(_SPANS, self._load)
        title = text(div("title", f"Success of {name}, by version"))
        self._lay_out(row(title, self._days, self._button("Refresh", self._load)), self._chart, self._status)
        self._attempt(self._load)

    def _load(self) -> None:
        stats = self._client.stats(self._name, days=self._days.value)
        if not stats:
            write(self._chart, dim("No runs in this time."))
            return
        live = self._client.skill(self._name).version
        bars = [_bar(number, stats.get(number), number == live) for number in sorted({*stats, live})]
        keys = [join(tag("span", f"key {tone}"), f"{words}\u2003") for _, tone, words in _PARTS]
        about = "Success is the share of runs not known to have failed. Runs with bad input are left out."
        write(self._chart, div("chart", *bars), div("dim", *keys), div("dim", about))


def _bar(number: int, counts: dict[str, Any] | None, live: bool) -> Html:
    name = div("", f"Version {number} ", badge("live") if live else "")
    if not counts or counts["success"] is None:
        return join(name, div("bar"), div("dim", "no runs"))
    parts = [tag("div", tone, style=f"flex:{counts[grade]:d}") for grade, tone, _ in _PARTS if counts[grade]]
    # Rounding must not hide the last failure or the only success.
    percent = min(max(round(counts["success"] * 100), counts["success"] > 0), 100 - (counts["success"] < 1))
    served = count(counts["runs"] - counts["caller"], "run")
    return join(name, div("bar", *parts), div("", tag("b", "", f"{percent:d}%"), dim(f" of {served}")))
