"""Named leases, so that one task on one server does a thing at a time."""

from __future__ import annotations

import asyncio
import logging
from collections.abc import AsyncIterator
from contextlib import asynccontextmanager, suppress
from typing import NotRequired, TypedDict
from weakref import WeakValueDictionary

from jingu.platform.clock import SKEW_S, Clock
from jingu.platform.errors import Unavailable
from jingu.platform.store import Collection, Range, Store

log = logging.getLogger(__name__)
_FIRST_PAUSE_S = 0.01


class Lease(TypedDict):
    id: str
    holder: str
    until: float
    renewed: NotRequired[float]


LEASES = Collection[Lease]("leases", ("holder",), transient=True)


class Leases:
    """Takes and renews leases. `holder` names this server across restarts, so it never waits for itself."""

    def __init__(self, store: Store, clock: Clock, holder: str, *, seconds: float = 30.0) -> None:
        self._store, self._clock, self._holder, self.seconds = store, clock, holder, seconds
        self._locks: WeakValueDictionary[str, asyncio.Lock] = WeakValueDictionary()

    @asynccontextmanager
    async def hold(self, name: str) -> AsyncIterator[None]:
        """Waits for the lease. If another server takes it over, or could have, the body ends with `Unavailable`."""
        async with self._locks.setdefault(name, asyncio.Lock()):
            pause = _FIRST_PAUSE_S
            while not await self._take(name):
                await asyncio.sleep(pause)
                pause = min(pause * 1.2, self.seconds / 30)
            renewal = None
            try:
                async with asyncio.timeout_at(self._expiry()) as held:
                    renewal = asyncio.create_task(self._renew(name, held))
                    yield
            except TimeoutError:
                if held.expired():
                    raise Unavailable(
                        f"Another server took over {name}, or the store was away too long."
                    ) from None
                raise
            finally:
                if renewal:
                    renewal.cancel()
                with suppress(Unavailable):
                    await self._store.delete(LEASES, {"id": name, "holder": self._holder})

    async def is_held(self, name: str) -> bool:
        """Returns whether a living task holds the lease, on this server or another."""
        if (lock := self._locks.get(name)) and lock.locked():
            return True
        lease = await self._store.get(LEASES, name)
        return lease is not None and lease["holder"] != self._holder and lease["until"] > self._clock.now()

    async def is_mine(self, name: str) -> bool:
        """Asks the store. A server that was frozen or suspended cannot tell by its own timers."""
        lease = await self._store.get(LEASES, name)
        return lease is not None and lease["holder"] == self._holder

    async def attend(self) -> None:
        """Shows that this server is running, until cancelled."""
        async with self.hold(f"server:{self._holder}"):
            await asyncio.Event().wait()

    async def other_servers(self) -> int:
        found = await self._store.find(LEASES, {"id": Range(gt="server:", lt="server;")}, limit=1000)
        return sum(lease["holder"] != self._holder and lease["until"] > self._clock.now() for lease in found)

    async def rewind(self) -> None:
        """Shortens the leases that were taken by a clock that was ahead. A living holder renews in time."""
        async for lease in self._store.scan(LEASES):
            if (ahead := lease.get("renewed", 0) - self._clock.now()) > SKEW_S:
                sooner = {"until": lease["until"] - ahead, "renewed": lease["renewed"] - ahead}
                await self._store.update(LEASES, lease["id"], sooner, only_if={"until": lease["until"]})

    def _expiry(self) -> float | None:
        """Returns when the holder must stop if it cannot renew, since another server may then take over."""
        return None if self._store.kind == "sqlite" else asyncio.get_running_loop().time() + self.seconds

    async def _take(self, name: str, *, renewing: bool = False) -> bool:
        def take(lease: Lease | None) -> Lease | None:
            now, mine = self._clock.now(), lease and lease["holder"] == self._holder
            # If a lease is gone at its renewal, another server has held it meanwhile.
            if not mine and (renewing or (lease and lease["until"] > now)):
                return None
            return {"id": name, "holder": self._holder, "until": now + self.seconds, "renewed": now}

        return await self._store.modify(LEASES, name, take) is not None

    async def _renew(self, name: str, held: asyncio.Timeout) -> None:
        while True:
            await asyncio.sleep(self.seconds / 3)
            expiry = self._expiry()
            try:
                kept = await self._take(name, renewing=True)
            except Unavailable as error:
                log.warning("Could not renew the lease %s: %s", name, error)
                continue
            if not held.expired():
                held.reschedule(expiry if kept else 0)
            if not kept:
                return
