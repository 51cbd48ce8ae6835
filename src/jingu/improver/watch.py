"""Follows the stored runs, and wakes whatever must act on them. Invoking itself does none of this."""

from __future__ import annotations

import asyncio
import time
from typing import Any

from jingu.improver.service import Improver
from jingu.judge.health import Health
from jingu.judge.judge import Judge
from jingu.judge.parts import has_code
from jingu.judge.refusals import Refusals
from jingu.judge.scoring import Scoring
from jingu.platform.base import Platform
from jingu.platform.clock import HOUR, first_id_at, time_of
from jingu.platform.models import Models
from jingu.platform.values import fingerprint
from jingu.skills.library import Library
from jingu.skills.store.ledger import REVIEW
from jingu.skills.store.runs import SWEEP_LEASE, SWEPT
from jingu.skills.store.stats import BUCKET_S

_LAG_S = 2.0
"""A run gets its id just before it is stored, so the newest ids may not all be there yet."""
_AHEAD_S = 10.0
"""How far another server's clock may put the mark ahead of this one's."""


class Watch:
    def __init__(
        self, platform: Platform, library: Library, models: Models, judge: Judge, improver: Improver
    ) -> None:
        self._platform, self._library = platform, library
        self._models, self._improver = models, improver
        self.health = Health(platform, library, models)
        self.scoring, self.refusals = Scoring(platform, library, judge), Refusals(platform, library)

    async def follow(self) -> None:
        await self._library.ledger.finish_all()
        await self._notice_new_models()
        while True:
            started = time.monotonic()
            await self.sweep()
            # Under heavy traffic, keep the sweep to a small share of the server's time.
            pause = self._platform.settings.sweep_s
            await asyncio.sleep(max(pause, min(30.0, 10 * (time.monotonic() - started))))

    async def sweep(self) -> None:
        """Counts the runs that have come in, checks their skills for drift and failure, and queues reviews."""
        await self._library.runs.end_orphans()
        runs, marks, clock = self._library.runs, self._platform.marks, self._platform.clock
        if not await runs.first_id_from(await self._cursor()):
            return
        async with self._platform.leases.hold(SWEEP_LEASE):
            cursor, settled = await self._cursor(), first_id_at(clock.now() - _LAG_S)
            while first := await runs.first_id_from(cursor):
                moment = time_of(first)
                end = first_id_at((moment // BUCKET_S + 1) * BUCKET_S)
                for name in await runs.skills_run_between(first, end):
                    skill = await self._library.ledger.get(name)
                    await self._library.stats.recount(skill["name"], moment)
                    await self._improver.drift.check(skill)
                    await self.health.check(skill)
                    await self._platform.jobs.enqueue(REVIEW, skill["name"])
                await marks.set(SWEPT, min(end, settled))
                cursor = end

    async def _cursor(self) -> str:
        """Returns the id to sweep from. After a clock that was ahead, that is well before the latest run."""
        swept = await self._platform.marks.get(SWEPT)
        if swept <= first_id_at(self._platform.clock.now() + _AHEAD_S):
            return swept
        latest = await self._library.runs.latest_id()
        return first_id_at(time_of(latest) - HOUR) if latest else ""

    async def _notice_new_models(self) -> None:
        """A new model may mend what the last could not."""
        lineup = fingerprint(self._models.describe())
        if lineup != await self._platform.marks.get("models"):
            for row in await self._library.ledger.outline("active"):
                await self._platform.jobs.enqueue(REVIEW, row["id"])
            await self._platform.marks.set("models", lineup)

    async def review_skill(self, name: str, _: dict[str, Any]) -> float | None:
        skill = await self._library.ledger.get(name)
        if skill["status"] != "active":
            return None
        if coded := await has_code(self._library.ledger, skill):
            await self._improver.drift.check(skill)
            await self.refusals.check(skill)
            await self.health.check_fix(skill)
        if coded or skill["kind"] == "prompt":
            await self.scoring.request(skill)
            await self._improver.questions.tidy(skill)
        return await self._improver.review(skill)
