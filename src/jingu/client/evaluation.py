"""The client's methods for scoring a skill, and how a notebook shows a score."""

from __future__ import annotations

import threading
from collections.abc import Callable, Mapping
from contextlib import suppress
from typing import Any, TypedDict, Unpack

from jingu.client.connection import UNTIL_DONE, Connection, Json, route
from jingu.client.errors import ClientError
from jingu.client.markup import Html, badge, dim, div, join, mono, note, table, tag
from jingu.client.records import Record, Skill, _record
from jingu.client.values import printable

_PROGRESS_EVERY_S = 0.5


class Evaluating(TypedDict, total=False):
    version: int | None
    """By default, the live version."""
    against: int | None
    """Another version to run, and to compare with."""
    model: str | None
    """`cheap`, `strong` or `provider:name`, to try in place of the skill's own. No score is kept."""
    fresh: bool
    """Delete the skill's stored answers first."""


@_record
class Evaluation(Record):
    skill: str
    version: int
    passed: int
    total: int
    untold: int
    """The cases that could not be told. `score` and `interval` leave them out."""
    score: float | None
    interval: list[float]
    summary: str
    stale: str
    confusions: list[Json]
    comparison: Json | None
    versions: list[Json]
    results: list[Json] | None
    """Each is `{case, passed, output, error}`. None for a score that was kept earlier."""

    def __repr__(self) -> str:
        return printable(f"<{self.skill}: {self.summary}>")

    def html(self) -> Html:
        parts = [div("title", f"Evaluation of {self.skill}"), _score(self)]
        if self.versions:
            parts.append(_plot(self.versions))
        if self.confusions:
            rows = ([c["count"], c["field"], mono(c["expected"]), mono(c["got"])] for c in self.confusions)
            parts += [div("head", "Commonest confusions"), table(("Cases", "Field", "Expected", "Got"), rows)]
        if self.comparison:
            parts.append(self._side_by_side(self.comparison))
        return join(*parts)

    def _side_by_side(self, comparison: Json) -> Html:
        heads = (
            "",
            "Input",
            "Expected",
            f"Version {comparison['against']['version']}",
            f"Version {self.version}",
        )
        rows = [
            [badge("won" if case["won"] else "lost")]
            + [mono(case[part]) for part in ("input", "expected", "before", "after")]
            for case in comparison["cases"]
        ]
        return join(
            div("head", "Side by side"),
            _score(comparison["against"]),
            div("", comparison["summary"]),
            table(heads, rows) if rows else "",
        )


def cost_of(score: Mapping[str, Any]) -> str:
    """Returns what a thousand cases cost a version. One alone is too little to read."""
    return "unknown" if score["cost_per_case"] is None else f"${1000 * score['cost_per_case']:,.2f}"


def _score(score: Mapping[str, Any]) -> Html:
    warnings = [*score["problems"], *([f"Stale. {score['stale']}"] if score["stale"] else [])]
    return join(div("", score["summary"]), *(note("warn", text) for text in warnings))


def _plot(versions: list[Json]) -> Html:
    scored = [each for each in versions if each["score"] is not None]
    dearest = max((each["cost_per_case"] or 0 for each in scored), default=0)
    scores, costs = [], []
    for each in scored:
        name = div("", f"Version {each['version']} ", badge("stale") if each["stale"] else "")
        told, (low, high) = each["total"] - each["untold"], each["interval"]
        figure = join(tag("b", "", f"{each['passed']} of {told}"), dim(f" ({low:.0%} to {high:.0%})"))
        scores.append(join(name, _bar("good", each["score"]), div("", figure)))
        costs.append(
            join(name, _bar("warn", (each["cost_per_case"] or 0) / (dearest or 1)), div("", cost_of(each)))
        )
    cost = join(div("head", "Cost of 1,000 cases"), div("chart", *costs)) if dearest else ""
    return join(div("head", "Score by version"), div("chart", *scores), cost)


def _bar(tone: str, share: float) -> Html:
    return div("bar", tag("div", tone, style=f"width:{share:.1%}"))


class EvaluationMethods(Connection):
    def evaluate(
        self,
        skill: Skill | str,
        *,
        progress: Callable[[int, int], None] | None = None,
        **options: Unpack[Evaluating],
    ) -> Evaluation:
        """Runs the skill's cases, and waits. It may spend: see `estimate`. An interrupted one resumes.

        `progress` is told, from a thread, how many cases are done and how many there are.
        """
        path, finished = f"{_route(skill)}/evaluate", threading.Event()

        def follow() -> None:
            while progress and not finished.wait(_PROGRESS_EVERY_S):
                # The request that evaluates will say what is wrong.
                with suppress(ClientError):
                    if (now := self.request("GET", f"{path}/progress"))["total"]:
                        progress(now["done"], now["total"])

        thread = threading.Thread(target=follow, daemon=True)
        thread.start()
        try:
            return Evaluation.of(self.request("POST", path, options, timeout=UNTIL_DONE))
        finally:
            finished.set()
            thread.join(1)

    def estimate(self, skill: Skill | str, **options: Unpack[Evaluating]) -> Json:
        """Returns about what `evaluate` would spend: `{cases, calls, cached, dollars, summary}`."""
        return dict(self.request("POST", f"{_route(skill)}/evaluate/estimate", options, timeout=UNTIL_DONE))

    def evaluation(
        self, skill: Skill | str, *, version: int | None = None, against: int | None = None
    ) -> Evaluation:
        """Returns the score that was kept last. Nothing is run."""
        return Evaluation.of(
            self._json("GET", f"{_route(skill)}/evaluation", version=version, against=against)
        )


def _route(skill: Skill | str) -> str:
    return route("skills", skill.name if isinstance(skill, Skill) else skill)
