"""What an evaluation reports, and what it needs from whoever can replay a playbook's tasks."""

from __future__ import annotations

from collections.abc import Awaitable, Callable
from dataclasses import dataclass
from typing import Any

from typing_extensions import TypedDict

from jingu.platform.context import CallContext
from jingu.skills.records import Skill


class Confusion(TypedDict):
    field: str
    """The member of a record that differs, as a dotted path, or '' for the whole answer."""
    expected: str
    got: str
    count: int


class Score(TypedDict):
    """One version's result. The score and its interval leave out the cases that could not be told."""

    skill: str
    version: int
    at: float
    passed: int
    total: int
    untold: int
    score: float | None
    interval: list[float]
    """The 95% Wilson interval."""
    cost_per_case: float | None
    """What an answer cost when it was made, on average. None if a price is unknown."""
    models: dict[str, str]
    """The `provider:model` behind each tier or model that the skill asked for."""
    confusions: list[Confusion]
    summary: str
    problems: list[str]
    """Why cases could not be told."""
    cases_key: str
    stale: str
    """Why it no longer holds, or ''."""


class CaseRow(TypedDict):
    """What is kept of one case's result. The values are shortened for display."""

    case: str
    label: str
    """A hash of what the case wanted."""
    passed: bool | None
    input: str
    expected: str
    got: str


class ChangedCase(TypedDict):
    case: str
    won: bool
    input: str
    expected: str
    before: str
    after: str


class Comparison(TypedDict):
    """A version against another, on the cases that were told for both."""

    against: Score
    compared: int
    won: int
    lost: int
    p_value: float
    """Of the exact two-sided sign test."""
    beyond_chance: bool
    summary: str
    cases: list[ChangedCase]
    """The first that were lost, then the first that were won."""


class Result(TypedDict):
    case: str
    passed: bool | None
    output: Any
    error: str


class Report(Score):
    comparison: Comparison | None
    versions: list[Score]
    """The latest score of each version, oldest first."""


class Evaluation(Report):
    results: list[Result]
    model_calls: int
    """Those made now."""


class Quote(TypedDict):
    """About what an evaluation would spend."""

    cases: int
    calls: int
    cached: int
    dollars: float | None
    summary: str


class Attempt(TypedDict):
    passed: bool | None
    output: str
    error: str


@dataclass(frozen=True)
class TaskCase:
    """A graded task that followed a playbook, as a case for the playbook's text."""

    id: str
    asked: str
    wanted: str
    went_well: bool
    calls: int
    """About how many model calls it takes to do it again and judge the answer."""
    attempt: Callable[[CallContext, str], Awaitable[Attempt]]
    """Does it again under a playbook's text. Raises `ModelError`."""


LoadTasks = Callable[[Skill], Awaitable[list[TaskCase]]]


class DraftResult(Result):
    input: str
    expected: str
    line: int | None
    file: str
    """Where the run raised. `file` is empty for the main file."""


class DraftScore(TypedDict):
    """How a text that is not published does on the skill's cases."""

    passed: int
    total: int
    results: list[DraftResult]
