"""Sends the weekly report: on its day, and on request."""

from __future__ import annotations

from datetime import date, timedelta
from typing import Any

from typing_extensions import TypedDict

from jingu.improver.changes import Changes
from jingu.improver.watch import Watch
from jingu.platform.base import Platform
from jingu.platform.clock import DAY
from jingu.platform.messaging.messages import Message, Origin, as_text
from jingu.platform.models import Models
from jingu.reports.weekly import layout
from jingu.reports.weekly.figures import Figures, Week
from jingu.reports.weekly.settings import Timetable, WeeklySettings
from jingu.skills.library import Library

WEEKLY = "weekly"
_ASKED_FOR = "weekly-asked-for"

_WEEK_S = 7 * DAY


class WeeklySent(TypedDict):
    sent: bool
    reason: str
    """Why it was not sent, or has not arrived yet."""
    queued: bool
    """It has not arrived yet, and will be tried again."""
    text: str


class Weekly:
    def __init__(
        self, platform: Platform, library: Library, models: Models, changes: Changes, watch: Watch
    ) -> None:
        self._platform, self._outbox, self._watch = platform, platform.outbox, watch
        self._settings = platform.env.load(WeeklySettings)
        # Scheduled even when it is off, so that turning it on does not send a week that has passed.
        self.timetable = Timetable(self._settings, platform.clock.now(), platform.zone)
        self._figures = Figures(platform, library, models, changes)

    async def preview(self) -> Message:
        """Builds the mail for the last seven days, today included."""
        return layout.full(await self._week(self._platform.today()))

    async def send(self) -> WeeklySent:
        """Sends what `preview` shows, and waits for it to arrive. The scheduled report still goes out.

        While one that was asked for earlier is queued, no second one is made.
        """
        marks, outbox = self._platform.marks, self._outbox
        week, key = await self._week(self._platform.today()), await marks.get(_ASKED_FOR) or ""
        everywhere = outbox.owner_routes(interactive=False) + outbox.owner_routes(interactive=True)
        if not await outbox.is_waiting(key, everywhere):
            key = f"{WEEKLY}:{self._platform.clock.new_id()}"
            await marks.set(_ASKED_FOR, key)
        mail = layout.full(week)
        if routes := await self._post(key, week, mail):
            trouble = await self._outbox.send_now(key, routes)
        else:
            trouble = "No channel is set up. Set JINGU_SMTP_URL and JINGU_OWNER_EMAIL, or run `jingu init`."
        if queued := bool(trouble) and await outbox.is_waiting(key, routes):
            trouble = f"{trouble.rstrip('.')}. It is queued, and will be tried again."
        return {"sent": not trouble, "reason": trouble, "queued": queued, "text": as_text(mail)}

    async def send_weekly(self, slot: str, _: dict[str, Any]) -> None:
        last = await self._platform.marks.get(WEEKLY)
        latest = (
            self.timetable.slot_at(self._platform.local_time(self._platform.clock.now() + _WEEK_S)) or last
        )
        # A mark from beyond next week was left by a wrong clock.
        if last and slot <= last <= latest:
            return
        # With no mark this is the first start, and the slot is from before it.
        if last and self._settings.enabled and self._outbox.owner_routes():
            # Whole days up to the one it is due on, however late it runs, so that weeks neither overlap nor gap.
            week = await self._week(self.timetable.day_of(slot) - timedelta(1))
            await self._post(f"{WEEKLY}:{slot}", week, layout.full(week))
        await self._platform.marks.set(WEEKLY, slot)

    async def _week(self, last: date) -> Week:
        await self._watch.sweep()
        return await self._figures.week(last)

    async def _post(self, key: str, week: Week, mail: Message) -> list[str]:
        outbox = self._outbox
        mailed = await outbox.post(key, mail, outbox.owner_routes(interactive=False), unprompted=True)
        return mailed + await outbox.post(
            key,
            layout.short(week),
            outbox.owner_routes(interactive=True),
            unprompted=True,
            origin=Origin(source="weekly report", private=False, outside=True),
        )
