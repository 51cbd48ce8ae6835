"""Drops what has outlived its use. Versions, cases and changes are kept for good."""

from __future__ import annotations

from collections.abc import Awaitable, Callable
from typing import Any

from jingu.judge.judge import Judge
from jingu.platform.backups.drafts import remove_abandoned_drafts
from jingu.platform.base import Platform
from jingu.platform.clock import DAY
from jingu.reports.digest import Digests
from jingu.skills.library import Library

UPKEEP = "upkeep"


class Upkeep:
    def __init__(self, platform: Platform, library: Library, judge: Judge, digests: Digests) -> None:
        self._platform, self._library, self._judge, self._digests = platform, library, judge, digests
        self.pruners: list[Callable[[float], Awaitable[Any]]] = []
        """Each drops its own records from before a moment: as far back as the audit log goes."""

    async def prune_all(self, slot: str, _: dict[str, Any]) -> None:
        platform, library = self._platform, self._library
        settings, (now, is_present) = platform.settings, await platform.clock_watch.trusted_time()
        oldest_run = now - settings.run_days * DAY
        remove_abandoned_drafts(platform.home / "backups")
        await library.remove_abandoned()
        await platform.outbox.resume()
        await library.runs.prune(now)
        if not is_present:
            return
        await library.invoker.idempotency.prune(now - DAY)
        await library.replayer.prune(oldest_run)
        await self._judge.prune(oldest_run)
        await self._digests.prune(now - 90 * DAY)
        await platform.audit.prune(now - settings.audit_days * DAY)
        await platform.outbox.prune()
        await platform.jobs.prune_slots(now - 90 * DAY)
        await platform.notices.prune(now - 365 * DAY)
        # A question about a run cannot be answered once the run is gone.
        await platform.decisions.close_stale(
            ("verdict", "refusals"), oldest_run + DAY / 2, "The run is no longer kept."
        )
        for prune in self.pruners:
            await prune(now - settings.audit_days * DAY)
