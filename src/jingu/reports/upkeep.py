"""Drops what has outlived its use. Versions, cases and changes are kept for good."""

from __future__ import annotations

from collections.abc import Awaitable, Callable
from typing import Any

from jingu.judge.judge import OPINIONS
from jingu.platform.background.jobs import SLOTS
from jingu.platform.base import Platform
from jingu.platform.clock import DAY, first_id_at
from jingu.platform.messaging.decisions import DECISIONS
from jingu.platform.messaging.notices import NOTICES
from jingu.platform.messaging.outbox import LETTERS, RECEIPTS
from jingu.platform.security.audit import AUDIT
from jingu.platform.store import Collection, In, Range
from jingu.reports.digest import DIGESTS
from jingu.skills.idempotency import CLAIMS
from jingu.skills.library import Library
from jingu.skills.replay import HEARD

UPKEEP = "upkeep"


class Upkeep:
    def __init__(self, platform: Platform, library: Library) -> None:
        self._platform, self._library = platform, library
        self.pruners: list[Callable[[float], Awaitable[Any]]] = []
        """Each drops its own records from before a moment: as far back as the audit log goes."""

    async def prune_all(self, slot: str, _: dict[str, Any]) -> None:
        store, settings, now = self._platform.store, self._platform.settings, self._platform.clock.now()

        def older(days: float) -> dict[str, Any]:
            return {"at": Range(lt=now - days * DAY)}

        await self._library.runs.prune()
        await store.delete(AUDIT, {"id": Range(lt=first_id_at(now - settings.audit_days * DAY))})
        await store.delete(CLAIMS, older(1))
        await store.delete(LETTERS, older(7) | {"state": In(("sent", "failed"))})
        lifetimes: dict[Collection[Any], int] = {OPINIONS: settings.run_days, HEARD: settings.run_days}
        lifetimes.update({RECEIPTS: 90, DIGESTS: 90, SLOTS: 90, NOTICES: 365})
        for collection, days in lifetimes.items():
            await store.delete(collection, older(days))
        # A question about a run cannot be answered once the run is gone.
        about_runs: dict[str, Any] = older(settings.run_days - 0.5) | {
            "state": "open",
            "kind": In(("verdict", "refusals")),
        }
        for row in await store.outline(DECISIONS, about_runs):
            await self._platform.decisions.close(row["id"], "The run is no longer kept.")
        for prune in self.pruners:
            await prune(now - settings.audit_days * DAY)
        await self._platform.outbox.resume()
