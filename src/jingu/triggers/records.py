"""The types of triggers and their firings.

A stored trigger is a `Rule` here, since `agent.records.Trigger` is the one waking that a firing hands the agent.
"""

from dataclasses import dataclass, field
from typing import Any, Literal, NamedTuple, NotRequired

from typing_extensions import TypedDict

from jingu.platform.values import clip

Kind = Literal[
    "once", "interval", "cron", "webhook", "github", "mail", "calendar", "threshold", "stuck", "after"
]
TIMED: tuple[Kind, ...] = ("once", "interval", "cron")
WEBHOOKS: tuple[Kind, ...] = ("webhook", "github")

FiringState = Literal["waiting", "running", "retrying", "done", "failed", "skipped", "cancelled"]
PENDING: tuple[FiringState, ...] = ("waiting", "running", "retrying")


class Upcoming(TypedDict):
    at: float
    trigger: str
    title: str
    outside: bool
    """The title is a calendar entry's, which anyone may have written."""


class RuleFields(TypedDict):
    """The fields of a trigger that the owner is shown."""

    id: str
    name: str
    kind: Kind
    when: str
    """The condition as text. Parsed again, it means the same."""
    match: str
    prompt: str
    skill: str
    input: dict[str, Any]
    say: str
    approved: list[str]
    """The irreversible effects of its skill that the owner approved."""
    route: str
    """The chat or conversation that made it, or '' for the owner's."""
    private: bool
    author: str
    state: Literal["active", "paused", "finished"]
    problem: str
    created: float
    next: float | None
    """Its next firing, if that is known."""


class Rule(RuleFields):
    condition: dict[str, Any]
    note: NotRequired[str]
    """What was assumed in reading `when`."""
    shared: bool
    project: str
    updated: float
    order: str
    follows: str
    """The trigger or the task that it waits on, or ''."""
    arming: str
    """An id that is renewed when it is resumed or gets another condition, to void any check under way."""
    checked: float
    """When its condition was last checked without a failure."""
    memory: dict[str, Any]
    """The state that one check leaves for the next."""
    failures: int
    """How many checks have failed in a row."""


class Firing(TypedDict):
    id: str
    """Follows from the trigger and the slot, so storing it is the claim."""
    trigger: str
    slot: str
    order: str
    at: float
    due: float
    state: FiringState
    attempts: int
    not_before: float
    event: dict[str, Any] | None
    result: str
    trace_id: str
    task: str
    """The agent's task for the latest attempt, or ''."""


class Occurrence(NamedTuple):
    """A time or event that fires a trigger."""

    slot: str
    """Occurrences with the same slot make one firing."""
    event: dict[str, Any] | None = None
    """What happened, with a `summary` in words."""
    due: float | None = None


@dataclass
class CheckResult:
    """What a check of a trigger's condition found."""

    wait: float | None
    """Seconds until the next check, or None if something else will schedule it."""
    occurrences: list[Occurrence] = field(default_factory=list)
    memory: dict[str, Any] = field(default_factory=dict)
    next: float | None = None
    finished: bool = False


def title_of(rule: Rule) -> str:
    if rule["name"] or rule["private"]:
        return rule["name"] or rule["id"]
    return clip(" ".join((rule["prompt"] or rule["skill"] or rule["say"] or rule["when"]).split()), 60)
