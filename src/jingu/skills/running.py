"""Runs that were answered before they ended, and are polled.

They wait in a collection of their own, so nothing that reads `RUNS` meets an unfinished run.
Each holds a lease. A run whose lease has lapsed has lost its server, and ends as an environment error.
"""

from __future__ import annotations

import asyncio
from collections.abc import Awaitable, Callable

from jingu.platform.background.tasks import report
from jingu.platform.base import Platform
from jingu.platform.errors import JinguError, Overloaded
from jingu.platform.store import MARKS, Collection, Mark
from jingu.skills.records import RUNS, Run

RUNNING = Collection[Run]("running", RUNS.fields)
SWEPT = "swept"
"""The mark below which the watch has seen every run's id."""
SWEEP_LEASE = "sweep"

_INTERRUPTED = "The server stopped before the run ended. Check what it did before you start it again."


class Running:
    def __init__(self, platform: Platform) -> None:
        self._platform, self._store, self._leases = platform, platform.store, platform.leases

    async def start(self, run: Run, finish: Callable[[], Awaitable[Run]]) -> None:
        """Returns once the run is stored. `finish` goes on in the background, and must store it in `RUNS`."""
        limits = self._platform.limits
        if await self._store.count(RUNNING) >= limits.workers + limits.queue:
            raise Overloaded("Too many runs are waiting (JINGU_MAX_WAITING_RUNS). Try again shortly.")
        stored: asyncio.Future[None] = asyncio.get_running_loop().create_future()

        async def work() -> None:
            async with self._leases.hold(_lease(run["id"])):
                await self._store.insert(RUNNING, run)
                stored.set_result(None)
                try:
                    await finish()
                except Exception as error:  # noqa: BLE001 - a task boundary
                    report(f"The run {run['id']}", error)
                    fault = "Jingu hit a fault of its own. The server's log has the details."
                    await self._fail(
                        run, type(error).__name__, str(error) if isinstance(error, JinguError) else fault
                    )
                await self._retire(run["id"])

        task = self._platform.tasks.spawn(f"run {run['id']}", work())
        await asyncio.wait([stored, task], return_when=asyncio.FIRST_COMPLETED)
        if not stored.done():
            await task

    async def find(self, id_: str) -> Run | None:
        """Returns a run, ended or not."""
        if run := await self._store.get(RUNS, id_):
            return run
        if (run := await self._store.get(RUNNING, id_)) and not await self._end_if_orphaned(id_):
            return run
        # It may have ended since the first look.
        return await self._store.get(RUNS, id_)

    async def wait(self, id_: str) -> Run | None:
        """Returns a run once it has ended."""
        while (run := await self.find(id_)) and run["status"] == "running":
            await asyncio.sleep(0.2)
        return run

    async def end_orphans(self) -> None:
        """Ends the runs whose server has died."""
        for row in await self._store.outline(RUNNING, limit=1000):
            await self._end_if_orphaned(row["id"])

    async def _end_if_orphaned(self, id_: str) -> bool:
        if await self._leases.is_held(_lease(id_)):
            return False
        if run := await self._store.get(RUNNING, id_):
            await self._fail(run, "Interrupted", _INTERRUPTED)
            await self._retire(id_)
        return True

    async def _fail(self, run: Run, kind: str, message: str) -> None:
        """Stores the run as an environment error, unless it is stored already."""
        message = self._platform.mask(message)
        failed: Run = {
            **run,
            "status": "error",
            "error": {"cause": "environment", "type": kind, "message": message, "line": None},
            "verdict": {
                "score": 0,
                "source": "execution",
                "cause": "environment",
                "reason": f"{kind}: {message}",
            },
            "grade": "environment",
            "source": "execution",
        }
        await self._store.insert(RUNS, failed)

    async def _retire(self, id_: str) -> None:
        """Makes the watch look again from this run's id, which dates from its start."""
        async with self._leases.hold(SWEEP_LEASE):
            await self._store.modify(
                MARKS, SWEPT, lambda mark: Mark(id=SWEPT, value=id_) if mark and mark["value"] > id_ else None
            )
        await self._store.delete(RUNNING, {"id": id_})


def _lease(run_id: str) -> str:
    return f"run:{run_id}"
