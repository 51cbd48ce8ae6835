"""What a kind of skill supplies to the improver: its evidence, its gate, its proposers and its trial."""

from __future__ import annotations

from collections.abc import Awaitable, Callable, Sequence
from typing import Any, Protocol, TypeVar

from jingu.improver.attempt_log import AttemptLogs
from jingu.improver.spending import Spending
from jingu.skills.records import Change, Folder, Skill, Version
from jingu.skills.store.ledger import Draft

UNCONFIRMED = "One unconfirmed failure starts no rewrite. Mark it wrong, or run `jingu improve`."


class Diagnosis(Protocol):
    """The evidence on a skill's live version."""

    skill: Skill
    trace_id: str
    versions: set[int]
    """The versions that are the same as the live one in this part."""
    unfixable: dict[str, str]
    """What no rewrite can mend, under a key that stays the same."""
    obstacle: str
    """Why some evidence could not be replayed just now, or ''."""

    @property
    def faults(self) -> Sequence[object]: ...

    @property
    def weak(self) -> bool:
        """Whether the faults justify an attempt that nobody asked for."""

    @property
    def key(self) -> str:
        """Returns a hash of the evidence, which tells whether anything has changed since the last attempt."""

    @property
    def owner_key(self) -> str:
        """The same until the owner says something new, which ends any wait between attempts."""

    def reflection(self) -> str:
        """Says what happened against what should have."""


Found = TypeVar("Found", bound=Diagnosis)
ProposerFound = TypeVar("ProposerFound", contravariant=True)
ProposedCandidate = TypeVar("ProposedCandidate", covariant=True)
AnyCandidate = TypeVar("AnyCandidate")
AnyReport = TypeVar("AnyReport")


class Proposer(Protocol[ProposerFound, ProposedCandidate, AnyReport]):
    async def propose(
        self,
        found: ProposerFound,
        history: list[Change],
        so_far: list[AnyReport],
        submit: Callable[[ProposedCandidate], Awaitable[AnyReport]],
    ) -> str:
        """Submits candidates, unless a report in `so_far` is `complete` already. It may take its own out again.

        Returns a sentence on what it tried in vain, or ''.
        """


class Round(Protocol[AnyCandidate, AnyReport]):
    """The candidates that are tried against one revision of a skill."""

    history: list[Change]
    """The changes that were rejected or undone."""
    reports: list[AnyReport]

    async def submit(self, candidate: AnyCandidate) -> AnyReport:
        """Puts a candidate through the gate."""

    def candidates(self) -> list[AnyCandidate]:
        """Returns the candidates to test again if the skill changes before the round is stored."""

    async def conclude(self, draft: Draft) -> Change | None:
        """Places the best candidate, writes the round into the draft, and returns the change that ended it."""


class SkillKind(Protocol[Found, AnyCandidate, AnyReport]):
    """One improvable part of a skill. A playbook with scripts has two, and so has code with prompts."""

    log: AttemptLogs
    pause_s: float
    """The least time from a successful attempt to the next."""
    proposers: Sequence[Proposer[Found, AnyCandidate, AnyReport]]
    """In the order in which they are asked."""

    def part(self, skill: Skill) -> str:
        """Names it to the owner when a skill has several."""

    async def covers(self, skill: Skill) -> bool: ...

    async def why_paused(self, skill: Skill) -> str:
        """Returns why this part cannot be worked on now, or ''."""

    async def failure_summary(self, skill: Skill) -> Any:
        """Returns a cheap JSON value that changes when the failures do. It replays nothing."""

    async def examine(self, skill: Skill, trace_id: str, *, asked: bool = False) -> Found:
        """Gathers the evidence. `asked` says that the owner suspects a fault."""

    async def start_round(
        self, found: Found, spending: Spending, *, offered: bool
    ) -> Round[AnyCandidate, AnyReport]: ...

    async def read_offer(
        self, skill: Skill, live: Version, text: str, folder: Folder, summary: str
    ) -> AnyCandidate | None:
        """Returns an outside edit as a candidate, or None if it is to another part."""

    async def check_trial(self, skill: Skill) -> bool:
        """Rolls back a trial that does worse than the version before. Returns whether the skill has changed."""

    async def describe_health(self, found: Found) -> str:
        """Says how a skill with no fault stands."""

    def why_not_yet(self, found: Found) -> str:
        """Says why faults that are not `weak` start no attempt."""

    async def describe_limits(self, found: Found) -> list[str]:
        """Says what else keeps the skill from being improved."""

    def what_would_help(self, found: Found) -> str:
        """Says what the owner could give after an attempt that found no fix."""
