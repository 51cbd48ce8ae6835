"""Switches routines on and off, and runs them on schedule or on request."""

from __future__ import annotations

from collections.abc import Awaitable, Callable, Mapping
from typing import Any, NamedTuple

from typing_extensions import TypedDict

from jingu.agent.service import Agent
from jingu.agent.tools.fetch import Pages
from jingu.memory import Memory
from jingu.memory.sentences import one_line
from jingu.platform.base import Platform
from jingu.platform.clock import DAY, HOUR, MINUTE, iso
from jingu.platform.errors import Invalid, NotFound
from jingu.platform.language import mark, tr
from jingu.platform.messaging.messages import Message, Origin
from jingu.platform.models import ModelError, Models, NoModel
from jingu.platform.schedules import format_time, read_hours
from jingu.platform.values import clip, fingerprint, printable
from jingu.proactive.choices import MAX_THRIFT, THINKING, Choices, Progress, load_choices, update_choices
from jingu.proactive.day import Day
from jingu.proactive.settings import RoutineSettings
from jingu.proactive.timetable import RoutineTime, read_routine_time, read_setting
from jingu.routines.agenda import Agenda
from jingu.routines.heartbeat import Heartbeat
from jingu.routines.notes import Notebook
from jingu.routines.records import Run
from jingu.thinking.service import Allowance, Thinking

ROUTINE = "routine"
_RETRY_S = (10 * MINUTE, HOUR)
_ABOUT_THINKING = mark("Thinks and explores your topics, within its own cap")
_LISTS = {"checklist": (20, 300), "topics": (20, 120)}
"""How many lines each may have, and how long."""


class _Routine(NamedTuple):
    about: str
    time: RoutineTime
    """From the settings."""
    run: Callable[[Run], Awaitable[str]]


class Switch(TypedDict):
    name: str
    about: str
    when: str
    """How its schedule was understood."""
    time: str
    """The schedule that was set in place of the setting's, or ''."""
    on: bool
    next: float | None
    summary: str
    """Its switch, schedule and next run, in a line."""
    ran: float | None
    result: str
    """What came of its last run."""


class Overview(TypedDict):
    switches: list[Switch]
    quiet_hours: str
    held: int
    """Messages that wait for quiet hours to end."""
    checklist: list[str]
    topics: list[str]
    thrift: int
    thinking_today: Allowance


class Routines:
    """A routine that is on has one stored job, which sleeps until its next slot. One that is off has none."""

    def __init__(
        self,
        platform: Platform,
        models: Models,
        memory: Memory,
        agent: Agent,
        day: Day,
        pages: Pages,
        thinking: Thinking,
    ) -> None:
        self._platform, self._store, self._clock = platform, platform.store, platform.clock
        self._thinking, settings = thinking, platform.env.load(RoutineSettings)
        agenda = Agenda(platform, models, memory, day)
        notebook = Notebook(platform, models, memory, pages, day)
        self.draft = notebook.draft
        self._routines = {
            "heartbeat": _Routine(
                mark("Goes through your checklist, and writes only if something is wrong"),
                read_setting(platform, "JINGU_HEARTBEAT_MINUTES", f"every {settings.heartbeat_minutes}m"),
                Heartbeat(platform, models, agent).run,
            ),
            "nudges": _Routine(
                mark("Brings up, once, what you left open"),
                read_setting(platform, "JINGU_NUDGES_AT", settings.nudges_at),
                agenda.nudges,
            ),
            "brief": _Routine(
                mark("Sends your to-dos and what is coming today"),
                read_setting(platform, "JINGU_BRIEF_AT", settings.brief_at),
                agenda.brief,
            ),
            "nightly": _Routine(
                mark("Turns the day's fragments, links and voice clips into notes"),
                read_setting(platform, "JINGU_NIGHTLY_AT", settings.nightly_at),
                notebook.nightly,
            ),
            "review": _Routine(
                mark("Reviews the week and plans the next"),
                read_setting(platform, "JINGU_REVIEW_AT", settings.review_at, weekly=True),
                agenda.review,
            ),
        }
        self.names = (*self._routines, THINKING)

    async def overview(self) -> Overview:
        choices = await load_choices(self._store)
        return {
            "switches": [await self._switch(name, choices) for name in self.names],
            "quiet_hours": await self._platform.outbox.quiet.get(),
            "held": await self._platform.outbox.count_held(),
            "checklist": choices["checklist"],
            "topics": choices["topics"],
            "thrift": choices["thrift"],
            "thinking_today": await self._thinking.allowance(),
        }

    async def _switch(self, name: str, choices: Choices) -> Switch:
        stored, on = await Progress(self._store, name).get(), name in choices["on"]
        time = self._time_of(name, choices)
        when, due = time.describe(), time.next_after(self._clock.now()) if on else None
        about = self._routines[name].about if name in self._routines else _ABOUT_THINKING
        if name == THINKING:
            when = tr("after 30 idle minutes, with a summary {when}", when=when)
        if on:
            state = tr("{name} is on, {when}.", name=name, when=when)
        else:
            state = tr("{name} is off. Its time: {when}.", name=name, when=when)
        following = tr("Next: {time}.", time=format_time(due, self._platform.zone)) if due else ""
        return Switch(
            name=name,
            about=tr(about),
            when=when,
            time=choices.get("times", {}).get(name, ""),
            on=on,
            next=due,
            summary=" ".join(filter(None, [state, time.reading.note, following])),
            ran=stored.get("ran"),
            result=stored.get("result", ""),
        )

    def _time_of(self, name: str, choices: Choices) -> RoutineTime:
        if name == THINKING:
            return self._thinking.summary_time(choices)
        chosen = choices.get("times", {}).get(name)
        return read_routine_time(self._platform, chosen) if chosen else self._routines[name].time

    def _checked_time(self, name: str, text: str) -> str:
        """Returns a schedule in words that will keep their meaning, or '' to go back to the setting."""
        if text.lower() in ("", "default"):
            return ""
        return read_routine_time(self._platform, text, weekly=name == "review").reading.text

    async def configure(self, given: Mapping[str, Any], *, actor: str) -> Overview:
        """Sets `switches` (names to true or false), `times` (names to schedules), and the other choices.

        What is left out is kept, and nothing changes if any of it is refused.
        """
        switches = {self.resolve_name(name): on for name, on in given.get("switches", {}).items()}
        values: Any = {name: self._lines(name, given[name]) for name in _LISTS if name in given}
        if "thrift" in given:
            if given["thrift"] not in range(MAX_THRIFT + 1):
                raise Invalid(f"thrift is 0 (the whole cap) to {MAX_THRIFT}.")
            values["thrift"] = given["thrift"]
        times = {self.resolve_name(name): text.strip() for name, text in given.get("times", {}).items()}
        times = {name: self._checked_time(name, text) for name, text in times.items()}
        if "quiet_hours" in given:
            await self._platform.outbox.quiet.set(read_hours(given["quiet_hours"]))
            await self._platform.outbox.resume()

        def change(old: Choices) -> Any:
            on = {name: self._clock.now() for name in switches} | old["on"]
            on = {name: at for name, at in on.items() if switches.get(name, True)}
            chosen = {name: text for name, text in (old.get("times", {}) | times).items() if text}
            return {**old, **values, "on": on, "times": chosen}

        await update_choices(self._store, change)
        await self._platform.audit.record(
            actor, "configure-routines", "routines", changed=sorted(given), **switches
        )
        for name in self._routines.keys() & switches.keys():
            await self._platform.jobs.enqueue(ROUTINE, name)
        await self.reschedule()
        return await self.overview()

    async def run(self, name: str) -> str:
        """Runs a routine now, even if it is off, and returns its result. No message is sent."""

        async def discard(message: Message, outside: bool) -> None:
            """The caller shows the result."""

        name = self.resolve_name(name)
        if name == THINKING:
            return await self._thinking.think_now()
        run = Run(f"{name}:{self._clock.new_id()}", True, Progress(self._store, name), discard)
        return await self._perform(name, run)

    def resolve_name(self, name: str) -> str:
        if (found := name.strip().lower()) not in self.names:
            raise NotFound(
                tr(
                    "There is no routine {name!r}. They are: {names}.",
                    name=clip(name, 40),
                    names=", ".join(self.names),
                )
            )
        return found

    async def reschedule(self) -> None:
        """Queues the jobs of all that is on again, so that a new time takes effect at once."""
        choices = await load_choices(self._store)
        for name in self._routines.keys() & choices["on"].keys():
            await self._last_run(name, choices)
            await self._platform.jobs.enqueue(ROUTINE, name)
        await self._thinking.reschedule()

    async def prune(self, before: float) -> None:
        """Queues the jobs again, in case a crash lost one. Deletes nothing."""
        await self.reschedule()

    async def _last_run(self, name: str, choices: Choices) -> float:
        """Returns the moment from which the next run is counted. A new schedule counts from now."""
        progress, now, time = Progress(self._store, name), self._clock.now(), self._time_of(name, choices)
        stored, schedule = await progress.get(), fingerprint(repr(time.reading.timetable), time.zone.key)
        # Before schedules could be changed, only the time of the last run was kept.
        done: float = stored.get("done", stored.get("ran", 0))
        # A clock that was far ahead must not silence the routine for as long.
        if stored.get("schedule", schedule) != schedule or done > now + 2 * DAY:
            done = now
        if (stored.get("schedule"), stored.get("done")) != (schedule, done):
            await progress.set(schedule=schedule, done=done)
        return max(choices["on"][name], done)

    async def run_when_due(self, name: str, _: dict[str, Any]) -> float | None:
        choices = await load_choices(self._store)
        if name not in choices["on"]:
            return None
        progress, time = Progress(self._store, name), self._time_of(name, choices)
        due, now = time.next_after(await self._last_run(name, choices)), self._clock.now()
        if due > now:
            return due - now
        key = f"{name}:{iso(due)}"

        async def send(message: Message, outside: bool) -> None:
            origin = Origin(source=name, private=False, outside=outside)
            await self._platform.outbox.post(f"routine:{key}", message, quotable=True, origin=origin)

        try:
            await self._perform(name, Run(key, False, progress, send))
        except ModelError as error:
            tries = (await progress.get()).get("tries", 0)
            if tries < len(_RETRY_S) and not isinstance(error, NoModel):
                await progress.set(tries=tries + 1)
                return float(_RETRY_S[tries])
        await progress.set(done=now, tries=0)
        return max(0.0, time.next_after(now) - self._clock.now())

    async def _perform(self, name: str, run: Run) -> str:
        async with self._platform.leases.hold(f"routine:{name}"):
            try:
                result = self._platform.mask(await self._routines[name].run(run))
            except ModelError as error:
                await run.progress.set(ran=self._clock.now(), result=str(error))
                raise
            await run.progress.set(ran=self._clock.now(), result=clip(result, 4000))
        return result

    def _lines(self, name: str, given: list[str]) -> list[str]:
        most, longest = _LISTS[name]
        lines = [one_line(printable(self._platform.mask(line))).strip("\ufeff") for line in given]
        lines = list({line.casefold(): line for line in lines if line}.values())
        if len(lines) > most or any(len(line) > longest for line in lines):
            raise Invalid(f"`{name}` takes at most {most} lines of {longest} characters.")
        return lines
