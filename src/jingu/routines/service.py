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
from jingu.platform.clock import HOUR, MINUTE
from jingu.platform.errors import Invalid, NotFound
from jingu.platform.messaging.messages import Message
from jingu.platform.messaging.quiet_hours import read_hours
from jingu.platform.models import ModelError, Models, NoModel
from jingu.platform.values import clip, printable
from jingu.proactive.choices import MAX_THRIFT, THINKING, Choices, Progress, load_choices, update_choices
from jingu.proactive.settings import RoutineSettings
from jingu.proactive.timetable import At, Every
from jingu.routines.agenda import Agenda, Upcoming
from jingu.routines.heartbeat import Heartbeat
from jingu.routines.notes import Notebook
from jingu.routines.records import Run
from jingu.thinking.service import Allowance, Thinking
from jingu.triggers.todos import Todos

ROUTINE = "routine"
_RETRY_S = (10 * MINUTE, HOUR)
_LISTS = {"checklist": (20, 300), "topics": (20, 120)}
"""How many lines each may have, and how long."""


class _Routine(NamedTuple):
    about: str
    timetable: At | Every
    run: Callable[[Run], Awaitable[str]]


class Switch(TypedDict):
    name: str
    about: str
    when: str
    on: bool
    next: float | None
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
        todos: Todos,
        upcoming: Upcoming,
        pages: Pages,
        thinking: Thinking,
    ) -> None:
        self._platform, self._store, self._clock = platform, platform.store, platform.clock
        self._thinking, settings, zone = thinking, platform.env.load(RoutineSettings), platform.zone
        agenda = Agenda(platform, models, memory, todos, upcoming)
        notebook = Notebook(platform, models, memory, pages)
        self.draft = notebook.draft
        self._routines = {
            "heartbeat": _Routine(
                "Goes through your checklist, and writes only if something is wrong",
                Every(settings.heartbeat_minutes),
                Heartbeat(platform, models, agent).run,
            ),
            "nudges": _Routine(
                "Brings up, once, what you left open",
                At("JINGU_NUDGES_AT", settings.nudges_at, zone),
                agenda.nudges,
            ),
            "brief": _Routine(
                "Sends your to-dos and what is coming today",
                At("JINGU_BRIEF_AT", settings.brief_at, zone),
                agenda.brief,
            ),
            "nightly": _Routine(
                "Turns the day's fragments, links and voice clips into notes",
                At("JINGU_NIGHTLY_AT", settings.nightly_at, zone),
                notebook.nightly,
            ),
            "review": _Routine(
                "Reviews the week and plans the next",
                At("JINGU_REVIEW_AT", settings.review_at, zone, weekly=True),
                agenda.review,
            ),
        }
        self.names = (*self._routines, THINKING)

    async def overview(self) -> Overview:
        choices, now, switches = await load_choices(self._store), self._clock.now(), []
        for name in self.names:
            routine, stored = self._routines.get(name), await Progress(self._store, name).get()
            on = name in choices["on"]
            switches.append(
                Switch(
                    name=name,
                    about=routine.about if routine else "Thinks and explores your topics, within its own cap",
                    when=routine.timetable.text if routine else "after 30 idle minutes",
                    on=on,
                    next=routine.timetable.latest(now).next if routine and on else None,
                    ran=stored.get("ran"),
                    result=stored.get("result", ""),
                )
            )
        return {
            "switches": switches,
            "quiet_hours": await self._platform.outbox.quiet.get(),
            "held": await self._platform.outbox.count_held(),
            "checklist": choices["checklist"],
            "topics": choices["topics"],
            "thrift": choices["thrift"],
            "thinking_today": await self._thinking.allowance(),
        }

    async def configure(self, given: Mapping[str, Any], *, actor: str) -> Overview:
        """Sets `switches` (names to true or false), `quiet_hours`, `checklist`, `topics` and `thrift`.

        What is left out is kept, and nothing changes if any of it is refused.
        """
        switches = {self.resolve_name(name): on for name, on in given.get("switches", {}).items()}
        values: Any = {name: self._lines(name, given[name]) for name in _LISTS if name in given}
        if "thrift" in given:
            if given["thrift"] not in range(MAX_THRIFT + 1):
                raise Invalid(f"thrift is 0 (the whole cap) to {MAX_THRIFT}.")
            values["thrift"] = given["thrift"]
        if "quiet_hours" in given:
            await self._platform.outbox.quiet.set(read_hours(given["quiet_hours"]))
            await self._platform.outbox.resume()

        def change(old: Choices) -> Any:
            on = {name: self._clock.now() for name in switches} | old["on"]
            return {**old, **values, "on": {name: at for name, at in on.items() if switches.get(name, True)}}

        await update_choices(self._store, change)
        await self._platform.audit.record(
            actor, "configure-routines", "routines", changed=sorted(given), **switches
        )
        for name in self._routines.keys() & switches.keys():
            await self._platform.jobs.enqueue(ROUTINE, name)
        await self._thinking.reschedule()
        return await self.overview()

    async def run(self, name: str) -> str:
        """Runs a routine now, even if it is off, and returns its result. No message is sent."""

        async def discard(_: Message) -> None:
            """The caller shows the result."""

        name = self.resolve_name(name)
        if name == THINKING:
            return await self._thinking.think_now()
        run = Run(f"{name}:{self._clock.new_id()}", True, Progress(self._store, name), discard)
        return await self._perform(name, run)

    def resolve_name(self, name: str) -> str:
        if (found := name.strip().lower()) not in self.names:
            raise NotFound(f"There is no routine {clip(name, 40)!r}. They are: {', '.join(self.names)}.")
        return found

    async def prune(self, before: float) -> None:
        """Queues each routine's job again, in case its time changed or a crash lost it. Deletes nothing."""
        for name in self._routines.keys() & (await load_choices(self._store))["on"].keys():
            await self._platform.jobs.enqueue(ROUTINE, name)

    async def run_when_due(self, name: str, _: dict[str, Any]) -> float | None:
        if (since := (await load_choices(self._store))["on"].get(name)) is None:
            return None
        progress, slot = Progress(self._store, name), self._routines[name].timetable.latest(self._clock.now())
        stored, key = await progress.get(), f"{name}:{slot.name}"

        async def send(message: Message) -> None:
            await self._platform.outbox.post(f"routine:{key}", message, quotable=True)

        if slot.at >= since and slot.name > stored.get("slot", ""):
            try:
                await self._perform(name, Run(key, False, progress, send))
            except ModelError as error:
                tries = stored.get("tries", 0)
                if tries < len(_RETRY_S) and not isinstance(error, NoModel):
                    await progress.set(tries=tries + 1)
                    return _RETRY_S[tries]
            await progress.set(slot=slot.name, tries=0)
        return max(0.0, slot.next - self._clock.now())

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
