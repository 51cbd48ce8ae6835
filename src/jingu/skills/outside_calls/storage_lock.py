"""Makes runs that use one skill's `ctx.state` or `ctx.files` take turns, on every server.

A run holds the skill's lease from its first such call until it ends. No run is ever started again, so no side
effect is repeated.
"""

from __future__ import annotations

import asyncio
import contextlib

from jingu.platform.background.leases import Leases
from jingu.platform.errors import Unavailable


class StorageLock:
    """The lease is held in a task of its own, since a run's calls may come from several."""

    def __init__(self, leases: Leases, skill: str) -> None:
        self._leases, self._name = leases, f"storage:{skill}"
        self._holder: asyncio.Task[None] | None = None
        self._settled = asyncio.Event()

    async def acquire(self) -> None:
        """Waits for the lease unless it is held already. Raises `Unavailable` if it has been lost."""
        self._holder = self._holder or asyncio.create_task(self._hold())
        await self._settled.wait()
        if self._holder.done():
            raise self._holder.exception() or Unavailable("The skill's state is no longer locked.")

    async def release(self) -> None:
        if self._holder:
            self._holder.cancel()
            await asyncio.wait([self._holder])
            with contextlib.suppress(asyncio.CancelledError, Unavailable):
                self._holder.result()

    async def _hold(self) -> None:
        try:
            async with self._leases.hold(self._name):
                self._settled.set()
                await asyncio.Event().wait()
        finally:
            self._settled.set()
