"""A possible rewrite, and what the gate found out about it."""

from __future__ import annotations

from collections.abc import Awaitable, Callable
from dataclasses import dataclass, field

from jingu.improver.kinds import Proposer
from jingu.improver.needs import describe_needs, no_needs
from jingu.judge.reflection import Fault, Findings
from jingu.skills.execution.comparison import Pair
from jingu.skills.execution.replay import Replay, Result
from jingu.skills.outside_calls.permissions import with_permissions
from jingu.skills.records import Case, Change, Folder, GateCheck, Needs, Skill
from jingu.skills.sources.code import Code


@dataclass
class Candidate:
    source: str
    """The main file."""
    folder: Folder
    proposer: str
    summary: str
    plausibility: float = 1.0
    """From 0 to 1: how likely it is to be the real fix, before any evidence. A guess should give less than 1."""
    doubt: str = ""
    """Why it should not go live unasked even if it passes."""
    seen: frozenset[str] | None = None
    """The cases that its proposer was shown; None for all."""
    change: Change | None = None
    """The open proposal, if this is it."""
    guess: bool = False
    """It is one of many that a search turned up. If it fails the gate, it is not stored."""

    def same_as(self, other: Candidate) -> bool:
        return (self.source, self.folder["files"]) == (other.source, other.folder["files"])


@dataclass(eq=False)
class Report:
    candidate: Candidate
    digest: str = ""
    code: Code | None = None
    sources: dict[str, str] = field(default_factory=dict)
    """Its text files by path, the main one included."""
    needs: Needs = field(default_factory=no_needs)
    untested: str = ""
    """Why it cannot be tried on a failure until the owner grants what it needs."""
    checks: list[GateCheck] = field(default_factory=list)
    results: dict[str, tuple[Replay, Result]] = field(default_factory=dict)
    tried: dict[str, Replay] = field(default_factory=dict)
    """What it gives for each fault."""
    fixed: list[tuple[Fault, Replay]] = field(default_factory=list)
    accepted: list[Fault] = field(default_factory=list)
    """Fixed faults whose new output the judge accepts."""
    by_chance: set[str] = field(default_factory=set)
    """The cases that it fails, or that cannot be told, through a model's answer."""
    pairs: list[Pair] = field(default_factory=list)
    outdated: list[Case] = field(default_factory=list)
    breaks_old_runs: bool = False
    """It fails on runs recorded before an outside service changed."""
    outdated_before: float = 0.0
    """When the outside service that it follows had changed, if it fails on recordings from before."""

    @property
    def passed(self) -> bool:
        return all(check["passed"] for check in self.checks)

    @property
    def objection(self) -> str:
        return next((check["detail"] for check in self.checks if not check["passed"]), "")

    @property
    def drawback(self) -> str:
        """What in the code itself would keep it from going live unasked, or ''."""
        if needs := describe_needs(self.needs):
            return f"It needs {needs}, which only the owner can grant."
        if self.outdated or self.breaks_old_runs:
            return "It fails on answers recorded before the outside service changed."
        return ""

    def as_granted(self, skill: Skill) -> Skill:
        """Returns the skill with the permissions that the candidate needs. It is only for replays."""
        return {**skill, "permissions": with_permissions(skill["permissions"], self.needs["permissions"])}

    def complete(self, found: Findings) -> bool:
        """It passed, and no trusted case is known to fail."""
        failing = {id_ for id_, (_, result) in self.results.items() if result == "failed"} - self.by_chance
        return self.passed and not failing & {c["id"] for c in found.trusted} - {
            c["id"] for c in self.outdated
        }


Submit = Callable[[Candidate], Awaitable[Report]]
"""Puts a candidate through the gate."""


CodeProposer = Proposer[Findings, Candidate, Report]
