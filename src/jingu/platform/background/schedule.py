"""Starts recurring jobs. APScheduler ticks, and the store records which firings were claimed."""

from __future__ import annotations

from collections.abc import Callable
from datetime import UTC, datetime
from zoneinfo import ZoneInfo

from apscheduler.schedulers.asyncio import AsyncIOScheduler

from jingu.platform.background.jobs import Jobs
from jingu.platform.background.tasks import Tasks
from jingu.platform.clock import Clock

SlotAt = Callable[[datetime], str | None]
"""Names the latest firing due at this local time, or None if there is none."""


def hourly(local: datetime) -> str:
    # The start of the local hour, in UTC: the hour that repeats in autumn is two slots.
    return local.replace(minute=0, second=0, microsecond=0).astimezone(UTC).strftime("%Y-%m-%dT%H:%MZ")


def daily(local: datetime) -> str:
    return local.date().isoformat()


class Schedule:
    """Each minute, claims the latest slot of each recurring job.

    So a firing missed while the server was down runs once, late, and none runs twice.
    """

    def __init__(self, jobs: Jobs, tasks: Tasks, clock: Clock, zone: ZoneInfo) -> None:
        self._jobs, self._tasks, self._clock, self._zone = jobs, tasks, clock, zone
        self._slots: dict[str, SlotAt] = {}
        self._claimed: dict[str, str] = {}
        self._scheduler = AsyncIOScheduler(timezone=UTC)

    def every(self, kind: str, slot_at: SlotAt) -> None:
        """Fires the job `kind`, with the slot as its key, whenever `slot_at` names a new one."""
        self._slots[kind] = slot_at

    async def tick(self) -> None:
        local = datetime.fromtimestamp(self._clock.now(), self._zone)
        for kind, slot_at in self._slots.items():
            if (slot := slot_at(local)) and slot != self._claimed.get(kind):
                await self._jobs.fire(kind, slot)
                self._claimed[kind] = slot

    def start(self) -> None:
        async def wake() -> None:
            self._tasks.spawn("schedule", self.tick())

        self._scheduler.add_job(wake, "cron", second=0, misfire_grace_time=None, coalesce=True)
        self._scheduler.start()
        self._tasks.spawn("schedule", self.tick())

    async def rewind(self) -> None:
        """Starts from the present again. APScheduler would wait for the minute after the last one that it saw."""
        for job in self._scheduler.get_jobs():
            job.reschedule(job.trigger)

    def stop(self) -> None:
        if self._scheduler.running:
            self._scheduler.shutdown(wait=False)
