"""What is stored of a trigger and of its firings.

A stored trigger is a `Rule` here, since `agent.records.Trigger` is the one waking that a firing hands the agent.
"""

from dataclasses import dataclass, field
from typing import Any, Literal, NamedTuple

from typing_extensions import TypedDict

from jingu.platform.store import Collection
from jingu.platform.values import clip

Kind = Literal[
    "once", "interval", "cron", "webhook", "github", "mail", "calendar", "threshold", "stuck", "after"
]
TIMED: tuple[Kind, ...] = ("once", "interval", "cron")
WEBHOOKS: tuple[Kind, ...] = ("webhook", "github")

UNFINISHED = ("active", "paused")
FiringState = Literal["waiting", "running", "retrying", "done", "failed", "skipped", "cancelled"]
PENDING: tuple[FiringState, ...] = ("waiting", "running", "retrying")


class Upcoming(TypedDict):
    at: float
    trigger: str
    title: str


class Rule(TypedDict):
    id: str
    name: str
    kind: Kind
    when: str
    """The condition as text. Given again, it means the same."""
    condition: dict[str, Any]
    match: str
    prompt: str
    skill: str
    input: dict[str, Any]
    say: str
    approved: list[str]
    """What its skill may do that cannot be undone, as the owner approved it."""
    route: str
    """The chat that made it, or '' for the owner's."""
    shared: bool
    private: bool
    project: str
    author: str
    state: Literal["active", "paused", "finished"]
    created: float
    updated: float
    order: str
    follows: str
    """The trigger or the task that it waits on, or ''."""
    arming: str
    """New when it is resumed or given another condition, so that a look begun before that counts for nothing."""
    checked: float
    """When its condition was last looked at without a failure."""
    memory: dict[str, Any]
    """What one look leaves for the next."""
    next: float | None
    """Its next firing, if that is known."""
    failures: int
    """Looks that failed in a row."""
    problem: str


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


RULES = Collection[Rule](
    "triggers", ("name", "state", "order", "follows", "updated"), (("order",), ("follows",))
)
FIRINGS = Collection[Firing](
    "firings", ("trigger", "order", "state", "at"), (("trigger", "order"), ("state", "trigger"), ("at",))
)


class Occurrence(NamedTuple):
    """A reason to fire."""

    slot: str
    """Occasions with the same slot make one firing."""
    event: dict[str, Any] | None = None
    """What happened, with a `summary` in words."""
    due: float | None = None


@dataclass
class CheckResult:
    """What a look at a trigger's condition found."""

    wait: float | None
    """Seconds until the next look. None if something else will ask for it."""
    occurrences: list[Occurrence] = field(default_factory=list)
    memory: dict[str, Any] = field(default_factory=dict)
    next: float | None = None
    finished: bool = False


def title_of(rule: Rule) -> str:
    if rule["name"] or rule["private"]:
        return rule["name"] or rule["id"]
    return clip(" ".join((rule["prompt"] or rule["skill"] or rule["say"] or rule["when"]).split()), 60)
