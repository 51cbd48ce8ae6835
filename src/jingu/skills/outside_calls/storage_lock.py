"""Makes runs that use one skill's `ctx.state` or `ctx.files` take turns, on every server.

A run holds the skill's lease from its first such call until it ends. No run is ever started again, so no side
effect is repeated.
"""

from __future__ import annotations

import asyncio
import contextlib
import time
from collections.abc import AsyncIterator
from weakref import WeakValueDictionary

from jingu.platform.background.leases import Leases
from jingu.platform.errors import Unavailable

_LOST = "This server stalled, so the run lost its turn at the skill's state and files (JINGU_LEASE_S)."


class _Line(asyncio.Lock):
    """This server's runs that want one skill's storage. It lasts as long as there are any."""

    turn_began: float | None = None


class StorageTurns:
    """Shares each skill's lease among servers.

    A server with runs in line takes a lease again the moment that it lets go, so one that polls would never get it.
    """

    def __init__(self, leases: Leases) -> None:
        self._leases = leases
        self._lines: WeakValueDictionary[str, _Line] = WeakValueDictionary()

    @contextlib.asynccontextmanager
    async def hold(self, skill: str) -> AsyncIterator[None]:
        leases, line = self._leases, self._lines.setdefault(skill, _Line())
        async with line:
            if line.turn_began and time.monotonic() - line.turn_began > leases.seconds / 6:
                line.turn_began = None
                if await leases.other_servers():
                    await asyncio.sleep(leases.seconds / 25)  # Longer than the pause between their polls.
            async with leases.hold(f"storage:{skill}"):
                line.turn_began = line.turn_began or time.monotonic()
                yield

    async def is_mine(self, skill: str) -> bool:
        return await self._leases.is_mine(f"storage:{skill}")


class StorageLock:
    """The lease is held in a task of its own, since a run's calls may come from several."""

    def __init__(self, turns: StorageTurns, skill: str) -> None:
        self._turns, self._skill = turns, skill
        self._holder: asyncio.Task[None] | None = None
        self._settled, self._held = asyncio.Event(), False

    async def acquire(self) -> None:
        """Waits for the lease unless it is held already. Raises `Unavailable` if it has been lost."""
        self._holder = self._holder or asyncio.create_task(self._hold())
        await self._settled.wait()
        if not self._held:
            raise (self._holder.done() and self._holder.exception()) or Unavailable(_LOST)

    async def confirm(self) -> None:
        """Call it just before a write. Raises `Unavailable` if another run may have written meanwhile."""
        if not (await self._turns.is_mine(self._skill) and self._held):
            raise Unavailable(_LOST)

    async def release(self) -> None:
        if self._holder:
            self._holder.cancel()
            await asyncio.wait([self._holder])
            with contextlib.suppress(asyncio.CancelledError, Unavailable):
                self._holder.result()

    async def _hold(self) -> None:
        try:
            async with self._turns.hold(self._skill):
                self._held = True
                self._settled.set()
                try:
                    await asyncio.Event().wait()
                finally:
                    self._held = False  # At once: letting go of the lease takes a round trip.
        finally:
            self._settled.set()
