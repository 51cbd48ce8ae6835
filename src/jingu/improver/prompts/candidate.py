"""An edited prompt, and how it did on the visible cases."""

from __future__ import annotations

from collections.abc import Awaitable, Callable
from dataclasses import dataclass, field

from jingu.improver.kinds import Proposer
from jingu.improver.prompts.findings import Findings, Results
from jingu.improver.spending import Price
from jingu.skills.records import Change
from jingu.skills.sources.code import Code


@dataclass(frozen=True)
class Candidate:
    edits: dict[str, str]
    """The text of each file that differs from the live version's."""
    proposer: str
    summary: str
    texts: tuple[str, ...] = ()
    """Of each passage, if a search made it."""
    cheaper: bool = False
    """It moves to the cheap model, and need only do as well."""
    change: Change | None = None
    """The open proposal, if this is it."""


@dataclass(eq=False)
class Report:
    """It holds nothing about a held-back case, so any proposer may read it. A round's first is the live version's."""

    candidate: Candidate
    code: Code
    objection: str = ""
    results: Results = field(default_factory=dict)
    price: Price = field(default_factory=Price)
    won: int = 0
    lost: int = 0
    """Against the best before it, on the cases that neither quotes."""
    best: bool = False
    last: bool = False
    """The budget has no room for another."""


Submit = Callable[[Candidate], Awaitable[Report]]
PromptProposer = Proposer[Findings, Candidate, Report]
