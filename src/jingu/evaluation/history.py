"""Keeps each version's latest score, and says when one no longer holds."""

from __future__ import annotations

from typing import TypedDict

from jingu.evaluation.records import CaseRow, Score
from jingu.platform.errors import JinguError
from jingu.platform.models import Models
from jingu.platform.store import Collection, Store
from jingu.skills.records import Skill, version_id

_VERSIONS_SHOWN = 30
_LATER = "A later try was cut short, so this score was kept."


class StoredScore(TypedDict):
    id: str
    skill: str
    score: Score


class StoredRows(TypedDict):
    id: str
    rows: list[CaseRow]


SCORES = Collection[StoredScore]("scores", ("skill",), (("skill",),))
SCORE_ROWS = Collection[StoredRows]("score_rows")


class History:
    def __init__(self, store: Store, models: Models) -> None:
        self._store, self._models = store, models

    async def keep(self, skill: Skill, score: Score, rows: list[CaseRow]) -> None:
        """Stores a score. One that an outage cut short does not replace a fuller one that still holds."""
        id_ = version_id(skill["name"], score["version"])
        old = await self.find(skill, score["version"], score["cases_key"])
        if old and (score["score"] is None or (not old["stale"] and old["untold"] < score["untold"])):
            own = [problem for problem in old["problems"] if not problem.startswith(_LATER)]
            score = {**old, "problems": [*own, *(f"{_LATER} {why}" for why in score["problems"][:1])]}
        else:
            await self._store.put(SCORE_ROWS, StoredRows(id=id_, rows=rows))
        await self._store.put(SCORES, StoredScore(id=id_, skill=skill["name"], score=score))

    async def find(self, skill: Skill, version: int, cases_key: str) -> Score | None:
        """Returns a version's score. `cases_key` is that of the skill's present cases."""
        stored = await self._store.get(SCORES, version_id(skill["name"], version))
        return self._checked(skill, stored["score"], cases_key) if stored else None

    async def rows(self, skill: Skill, version: int) -> list[CaseRow]:
        stored = await self._store.get(SCORE_ROWS, version_id(skill["name"], version))
        return stored["rows"] if stored else []

    async def recent(self, skill: Skill, cases_key: str) -> list[Score]:
        """Returns the scores of the latest versions that have one, oldest first."""
        found = await self._store.find(
            SCORES, {"skill": skill["name"]}, descending=True, limit=_VERSIONS_SHOWN
        )
        return [self._checked(skill, stored["score"], cases_key) for stored in reversed(found)]

    def _checked(self, skill: Skill, score: Score, cases_key: str) -> Score:
        reasons = [] if score["cases_key"] == cases_key else ["The cases have changed since."]
        for asked, model in score["models"].items():
            try:
                now = self._models.resolve(asked, private=skill["private"])
            except JinguError:
                now = "none"
            if now != model:
                reasons.append(f"It was scored on {model}, and the model is now {now}.")
        return {**score, "stale": " ".join(reasons)}
