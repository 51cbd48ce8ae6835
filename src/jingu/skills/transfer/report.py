"""What import and export say of each skill."""

from __future__ import annotations

from dataclasses import dataclass, field
from typing import Literal, TypedDict

Result = Literal["created", "updated", "exported", "unchanged", "duplicate", "skipped", "failed"]


class Skipped(TypedDict):
    path: str
    reason: str


@dataclass
class Outcome:
    name: str
    path: str
    result: Result = "unchanged"
    notes: list[str] = field(default_factory=list)
    skipped: list[Skipped] = field(default_factory=list)
    """The skill's files that did not travel."""
    incomplete: bool = False
    """Something that belongs to the skill did not arrive."""

    def stop(self, result: Result, why: str) -> Outcome:
        self.result, self.incomplete = result, True
        self.notes.append(why)
        return self
