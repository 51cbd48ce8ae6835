"""Stores what has been tried on each skill, so that no evidence is tried twice and misses are spaced out."""

from __future__ import annotations

from dataclasses import dataclass

from typing_extensions import TypedDict

from jingu.platform.base import Platform
from jingu.platform.clock import DAY, HOUR, MINUTE
from jingu.platform.store import Collection
from jingu.skills.records import Change, Skill

RETRY_S = 15 * MINUTE
"""The pause after an attempt that was interrupted."""
_KEYS_KEPT = 20


@dataclass(frozen=True)
class Outcome:
    """How an attempt ended."""

    change: Change | None
    reason: str
    interrupted: bool = False
    """A model could not be reached or an install failed, so the same evidence is worth another try."""
    tried: tuple[str, ...] | None = None
    """A sentence from each proposer, if they ran and found no fix."""

    @property
    def succeeded(self) -> bool:
        return self.change is not None and self.change["state"] != "rejected"

    @property
    def missed(self) -> bool:
        """It ran to its end, and found no fix."""
        return not self.succeeded and not self.interrupted


class AttemptLog(TypedDict):
    id: str
    tried: list[str]
    """The keys of the latest states of the evidence that had an attempt."""
    looked: str
    """A cheap fingerprint of the evidence, as it was when last examined."""
    owners_word: str
    """A fingerprint of what the owner had said at the last attempt."""
    misses: int
    not_before: float
    at: float
    change: str
    reason: str
    told: bool
    """The last attempt's result has been given to someone who asked."""


CODE_ATTEMPTS = Collection[AttemptLog]("efforts")
TEXT_ATTEMPTS = Collection[AttemptLog]("playbook_efforts")
"""For a playbook's text and for prompts. No skill has both."""


class AttemptLogs:
    """The logs of one kind of skill."""

    def __init__(self, platform: Platform, *, text: bool) -> None:
        self._store, self._clock = platform.store, platform.clock
        self._collection = TEXT_ATTEMPTS if text else CODE_ATTEMPTS

    async def get(self, skill: Skill) -> AttemptLog:
        empty: AttemptLog = {
            "id": skill["name"],
            "tried": [],
            "looked": "",
            "owners_word": "",
            "misses": 0,
            "not_before": 0.0,
            "at": 0.0,
            "change": "",
            "reason": "",
            "told": True,
        }
        return empty | (await self._store.get(self._collection, skill["name"]) or empty)

    async def put(self, log: AttemptLog) -> None:
        await self._store.put(self._collection, log)

    async def mark_tried(self, log: AttemptLog, key: str) -> None:
        log["tried"] = [*log["tried"][-_KEYS_KEPT:], key]
        await self.put(log)

    async def record(
        self, log: AttemptLog, outcome: Outcome, key: str, owner_key: str, pause_s: float
    ) -> None:
        """Stores an attempt on the evidence `key`. Each miss in a row doubles the wait, up to a week."""
        earlier = log["misses"] if owner_key == log["owners_word"] else 0
        log["misses"], log["owners_word"] = earlier + 1 if outcome.missed else 0, owner_key
        if outcome.missed:
            pause_s = min(7 * DAY, HOUR * 2 ** min(earlier, 10))
        log["at"] = self._clock.now()
        log["not_before"] = log["at"] + (RETRY_S if outcome.interrupted else pause_s)
        log["change"], log["reason"] = outcome.change["id"] if outcome.change else "", outcome.reason
        log["told"] = False
        await (self.put(log) if outcome.interrupted else self.mark_tried(log, key))

    def seconds_to_wait(self, log: AttemptLog, owner_key: str) -> float:
        return max(0.0, log["not_before"] - self._clock.now()) if owner_key == log["owners_word"] else 0.0
