"""Chooses the memories that are in every prompt."""

from __future__ import annotations

from collections.abc import Iterable
from typing import NamedTuple

from jingu.memory.records import Fact, Kind
from jingu.platform.language import mark
from jingu.platform.models import estimate_tokens

PROFILE_KINDS: tuple[Kind, ...] = ("constraint", "instruction", "identity", "preference")
"""In the order in which they get a place."""
OVERFLOW_RULE = mark(
    "Pinned memories go first, then constraints, instructions, identity and preferences, each newest first. "
    "What does not fit is found by search."
)


class Profile(NamedTuple):
    facts: list[Fact]
    overflow: list[Fact]
    """They belong in the profile, but it is full."""
    tokens: int
    limit: int

    def holds(self, fact: Fact) -> bool:
        return any(held["id"] == fact["id"] for held in self.facts)


def build_profile(facts: Iterable[Fact], limit: int) -> Profile:
    """Fills the profile by `OVERFLOW_RULE`. What the agent only inferred has no place unless it is pinned."""
    wanted = [f for f in facts if f.get("pinned") or (f["told"] and f["kind"] in PROFILE_KINDS)]
    held, overflow, tokens = [], [], 0
    for fact in sorted(wanted, key=_rank):
        size = line_tokens(fact["text"])
        if tokens + size <= limit:
            held.append(fact)
            tokens += size
        else:
            overflow.append(fact)
    return Profile(held, overflow, tokens, limit)


def line_tokens(text: str) -> int:
    """Returns what a text costs as an item of a list in a prompt."""
    return estimate_tokens(text) + 1


def _rank(fact: Fact) -> tuple[int, float, str]:
    return -1 if fact.get("pinned") else PROFILE_KINDS.index(fact["kind"]), -fact["at"], fact["id"]
