"""Which workers exist: starting them, keeping them warm under the cap, and retiring them."""

from __future__ import annotations

import asyncio
import time

from jingu.sandbox.link import Helper, Link, Lost, Overdue
from jingu.sandbox.types import Limits, Program, Refused

START_S = 60.0


class Roster:
    """Whoever asks for a worker hands it to `keep` or `drop` afterwards."""

    def __init__(self, limits: Limits) -> None:
        self._limits = limits
        self._helper: Helper | None = None
        self._links: set[Link] = set()
        self._starting = 0
        self._idle: dict[Program, list[Link]] = {}
        self._for_callers: dict[Link, Program] = {}
        self._for_background: dict[Link, Program] = {}
        """The idle workers by their last use, oldest first. The gate's many candidates must not evict live skills."""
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
        self._stop_helper()
        await asyncio.gather(*self._stopping)

    async def worker(self, program: Program) -> Link:
        """A warm worker if there is one, else a new one. Raises `Refused` or `Lost`."""
        while program in self._idle:
            self._wake(link := self._idle[program][-1])
            if link.open:
                return link
            self.drop(link)
        return await self.start(program)

    async def start(self, program: Program | None) -> Link:
        """A new worker with the program compiled. Raises `Refused` or `Lost`."""
        if self.closed:
            raise Lost
        self._starting += 1
        try:
            link = await self._living_helper().fork()
        except OSError:
            raise Lost from None
        finally:
            self._starting -= 1
        self._links.add(link)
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

    def keep(self, program: Program, link: Link, *, background: bool) -> None:
        link.idle_since = time.monotonic()
        self._idle.setdefault(program, []).append(link)
        kept = self._for_background if background else self._for_callers
        kept[link] = program
        if len(kept) > (self._limits.workers if background else self._limits.warm_workers):
            self.drop(next(iter(kept)))

    def drop(self, link: Link) -> None:
        self._wake(link)
        self._links.discard(link)
        link.close()

    def _wake(self, link: Link) -> None:
        """Takes a worker off the idle lists, if it is on them."""
        if program := self._for_callers.pop(link, None) or self._for_background.pop(link, None):
            self._idle[program].remove(link)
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
        for link in [*self._for_callers, *self._for_background]:
            if link.idle_since <= stale:
                self.drop(link)
        if self._links or self._starting:
            self._sweep_later()
        else:
            self._sweeper = None
            self._stop_helper()
