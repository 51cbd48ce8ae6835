"""Which workers exist: starting them, keeping them warm under the cap, and retiring them."""

from __future__ import annotations

import asyncio
import time
from collections import deque
from collections.abc import Sequence

from jingu.sandbox.link import Helper, Link, Lost, Overdue
from jingu.sandbox.turns import Turns
from jingu.sandbox.types import Limits, Program, Refused

START_S = 60.0
_PATIENCE_S = 0.02
"""About what it costs to end one skill's worker, start another's, and change back."""


class Roster:
    """Whoever asks for a worker holds a place in one of `turns`, and hands the worker to `keep` or `drop`."""

    def __init__(self, limits: Limits, turns: Sequence[Turns]) -> None:
        self._limits, self._turns = limits, turns
        self._helper: Helper | None = None
        self._links: dict[Link, Program | None] = {}
        self._idle: dict[Program, list[Link]] = {}
        self._waiting: dict[Program, deque[asyncio.Future[None]]] = {}
        self._sweeper: asyncio.TimerHandle | None = None
        self._stopping: set[asyncio.Task[None]] = set()
        self.walls: dict[str, str] | None = None
        """As the last worker found them."""
        self.closed = False

    @property
    def size(self) -> int:
        return sum(link.open for link in self._links)

    async def close(self) -> None:
        self.closed = True
        if self._sweeper:
            self._sweeper.cancel()
        for link in list(self._links):
            self.drop(link)
        self._idle.clear()
        self._stop_helper()
        await asyncio.gather(*self._stopping)

    async def worker(self, program: Program) -> Link:
        """A warm worker if there is one, or soon will be, else a new one. Raises `Refused` or `Lost`."""
        link = self._warm(program)
        if not link and len(self._links) >= self._limits.workers and program in self._links.values():
            # Busy skills would otherwise take each other's workers in turn, and fork for every few runs.
            link = await self._next_free(program)
        return link or await self.start(program)

    async def start(self, program: Program | None) -> Link:
        """A new worker with the program compiled. Raises `Refused` or `Lost`."""
        if self.closed:
            raise Lost
        self._make_room()
        try:
            link = await self._living_helper().fork()
        except OSError:
            raise Lost from None
        self._links[link] = program
        try:
            link.send((program.source, program.entry) if program else (None, None))
            match await link.receive(START_S):
                case ["ready", dict(walls), int(pid)] if not self.closed:
                    self.walls, link.pid = walls, pid
                    return link
                case ["refused", str(reason), line]:
                    raise Refused(reason, line)
            raise Lost
        except BaseException as error:
            self.drop(link)
            if isinstance(error, Overdue):
                raise Lost from None
            raise

    def keep(self, program: Program, link: Link) -> None:
        link.idle_since = time.monotonic()
        self._idle.setdefault(program, []).append(link)
        if woken := next((each for each in self._waiting.get(program, ()) if not each.done()), None):
            woken.set_result(None)

    def drop(self, link: Link) -> None:
        self._links.pop(link, None)
        link.close()

    def _warm(self, program: Program) -> Link | None:
        links = self._idle.pop(program, None)
        while links:
            link = links.pop()
            if link.open:
                if links:
                    self._idle[program] = links
                return link
            self.drop(link)
        return None

    async def _next_free(self, program: Program) -> Link | None:
        loop = asyncio.get_running_loop()
        deadline, link = loop.time() + _PATIENCE_S, None
        while not link and loop.time() < deadline:
            line = self._waiting.setdefault(program, deque())
            line.append(woken := loop.create_future())
            try:
                await asyncio.wait([woken], timeout=deadline - loop.time())
            finally:
                line.remove(woken)
                if not line:
                    del self._waiting[program]
            link = self._warm(program)
        return link

    def _make_room(self) -> None:
        busy = [turns.busy for turns in self._turns]
        idle, waiting = (sum(map(len, lines.values())) for lines in (self._idle, self._waiting))
        starting = max(1, sum(busy) - waiting - (len(self._links) - idle))
        while self._idle and len(self._links) + starting > self._limits.workers + sum(busy[1:]):
            self._retire_oldest(min(self._idle, key=lambda each: self._idle[each][0].idle_since))

    def _retire_oldest(self, program: Program) -> None:
        self.drop(self._idle[program].pop(0))
        if not self._idle[program]:
            del self._idle[program]

    def _living_helper(self) -> Helper:
        if self._helper and not self._helper.alive:
            self._stop_helper()
        if self._helper is None:
            self._helper = Helper(self._limits)
        if self._sweeper is None:
            self._sweep_later()
        return self._helper

    def _stop_helper(self) -> None:
        if self._helper:
            task = asyncio.create_task(self._helper.stop())
            self._helper = None
            self._stopping.add(task)
            task.add_done_callback(self._stopping.discard)

    def _sweep_later(self) -> None:
        self._sweeper = asyncio.get_running_loop().call_later(max(0.01, self._limits.idle_s / 2), self._sweep)

    def _sweep(self) -> None:
        stale = time.monotonic() - self._limits.idle_s
        for program in list(self._idle):
            while program in self._idle and self._idle[program][0].idle_since <= stale:
                self._retire_oldest(program)
        if self._links or any(turns.busy for turns in self._turns):
            self._sweep_later()
        else:
            self._sweeper = None
            self._stop_helper()
