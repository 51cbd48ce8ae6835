"""Stored background work. A job runs at least once, on one server at a time, so handlers are idempotent."""

from __future__ import annotations

import asyncio
from collections.abc import Awaitable, Callable
from contextlib import suppress
from dataclasses import dataclass, field
from typing import Any, NotRequired, TypedDict

from jingu.platform.background.leases import Leases
from jingu.platform.background.tasks import Tasks, nap, report
from jingu.platform.clock import HOUR, Clock
from jingu.platform.store import Collection, Range, Store

Handler = Callable[[str, dict[str, Any]], Awaitable[float | None]]
"""Takes the job's key and payload. It returns None when done, or the seconds after which to run again.

If it raises, the job is tried again with back-off.
"""


class Job(TypedDict):
    id: str
    kind: str
    key: str
    payload: dict[str, Any]
    due: float
    ticket: str
    """New with each `enqueue`, so that a request made while the job runs is not lost."""
    failures: int
    timed: NotRequired[float]
    """When `due` was worked out."""
    delay_s: NotRequired[float]
    """The wait that was asked for. A handler that sets its own next time can run early, so that counts as 0."""


class Slot(TypedDict):
    id: str
    at: float


JOBS = Collection[Job]("jobs", ("kind", "due", "ticket"), (("kind", "due"),))
SLOTS = Collection[Slot]("slots", ("at",), (("at",),))


@dataclass
class _Lane:
    handler: Handler
    width: int
    wake: asyncio.Event = field(default_factory=asyncio.Event)
    running: set[str] = field(default_factory=set)


class Jobs:
    def __init__(self, store: Store, clock: Clock, leases: Leases, tasks: Tasks) -> None:
        self._store, self._clock, self._leases, self._tasks = store, clock, leases, tasks
        self._lanes: dict[str, _Lane] = {}
        self._stopping, self._at_work = False, 0

    def handle(self, kind: str, handler: Handler, *, at_once: int = 1) -> None:
        self._lanes[kind] = _Lane(handler, at_once)

    def start(self) -> None:
        for kind in self._lanes:
            self._tasks.keep(f"jobs:{kind}", lambda kind=kind: self._work(kind))  # type: ignore[misc]

    async def stop(self, grace_s: float) -> None:
        """Starts no more jobs, and gives those at work a moment: to record a message just sent, for one."""
        self._stopping = True
        with suppress(TimeoutError):
            async with asyncio.timeout(grace_s):
                while self._at_work:
                    await asyncio.sleep(0.02)

    async def enqueue(
        self, kind: str, key: str, payload: dict[str, Any] | None = None, *, delay_s: float = 0.0
    ) -> None:
        """Asks for a job. Requests with the same kind and key merge into the earliest."""
        if kind not in self._lanes:
            raise LookupError(f"The job {kind!r} has no handler. Add it to the jobs in app.py.")
        id_, now = f"{kind}:{key}", self._clock.now()

        def merge(old: Job | None) -> Job:
            return {
                "id": id_,
                "kind": kind,
                "key": key,
                "payload": payload or {},
                "due": min(now + delay_s, old["due"]) if old else now + delay_s,
                "timed": now,
                "delay_s": delay_s,
                "ticket": self._clock.new_id(),
                "failures": 0,
            }

        await self._store.modify(JOBS, id_, merge)
        self._lanes[kind].wake.set()

    async def fire(self, kind: str, slot: str, payload: dict[str, Any] | None = None) -> bool:
        """Enqueues the job with `slot` as its key, unless that firing was claimed before, on any server."""
        id_ = f"{kind}:{slot}"
        async with self._leases.hold(f"job:{id_}"):
            if await self._store.get(SLOTS, id_):
                return False
            # The job comes first: if the claim below is lost in a crash, running the job makes it.
            await self.enqueue(kind, slot, {**(payload or {}), "slot": slot})
            await self._claim(id_)
        return True

    async def _claim(self, id_: str) -> None:
        await self._store.insert(SLOTS, Slot(id=id_, at=self._clock.now()))

    async def prune_slots(self, before: float) -> None:
        await self._store.delete(SLOTS, {"at": Range(lt=before)})

    async def rewind(self) -> None:
        """Times again the jobs that were timed by a clock that was ahead, and frees the slots that it claimed."""
        now, horizon = self._clock.now(), self._clock.horizon()
        await self._store.delete(SLOTS, {"at": Range(gt=horizon)})
        async for job in self._store.scan(JOBS, {"due": Range(gt=horizon)}):
            if job.get("timed", 0) > horizon:
                again = {"due": min(job["due"], now + job["delay_s"]), "timed": now}
                await self._store.update(JOBS, job["id"], again, only_if={"due": job["due"]})
        for lane in self._lanes.values():
            lane.wake.set()

    async def pending(self, kind: str, key: str) -> bool:
        return await self._store.get(JOBS, f"{kind}:{key}") is not None

    async def count_due(self) -> dict[str, int]:
        """Returns how many jobs of each kind are running or due."""
        groups = await self._store.tally(JOBS, {"due": Range(lte=self._clock.now())}, by=["kind"])
        return {group.key[0]: group.size for group in groups}

    async def drain(self) -> bool:
        """Runs every job that is due, and those that they ask for. Returns whether there was any."""
        ran = False
        while not self._stopping and (
            due := [
                job
                for kind in self._lanes
                for job in await self._store.find(JOBS, {"kind": kind}, order="due", limit=1)
                if job["due"] <= self._clock.now()
            ]
        ):
            ran = True
            for job in due:
                await self._run(job["id"])
        return ran

    async def _work(self, kind: str) -> None:
        lane = self._lanes[kind]
        while not self._stopping:
            # Other servers add jobs too, so look again now and then.
            pause = self._leases.seconds / 2
            for job in await self._store.find(JOBS, {"kind": kind}, order="due", limit=lane.width + 1):
                if job["id"] in lane.running or len(lane.running) >= lane.width:
                    continue
                if (wait := job["due"] - self._clock.now()) > 0:
                    pause = min(pause, wait)
                else:
                    lane.running.add(job["id"])
                    self._tasks.spawn(job["id"], self._occupy(lane, job["id"]))
            await nap(lane.wake, pause)

    async def _occupy(self, lane: _Lane, id_: str) -> None:
        try:
            await self._run(id_)
        except Exception as error:  # noqa: BLE001 - the store is away; do not spin on it
            report(id_, error)
            await asyncio.sleep(5)
        finally:
            lane.running.discard(id_)
            lane.wake.set()

    async def _run(self, id_: str) -> None:
        async with self._leases.hold(f"job:{id_}"):
            job = await self._store.get(JOBS, id_)
            if job is None or job["due"] > self._clock.now() or self._stopping:
                return
            self._at_work += 1
            try:
                await self._perform(job)
            finally:
                self._at_work -= 1

    async def _perform(self, job: Job) -> None:
        id_ = job["id"]
        if "slot" in job["payload"]:
            await self._claim(id_)
        failures = 0
        try:
            again = await self._lanes[job["kind"]].handler(job["key"], job["payload"])
        except Exception as error:  # noqa: BLE001 - a task boundary
            report(id_, error)
            again, failures = min(HOUR, 5 * 2 ** min(job["failures"], 10)), job["failures"] + 1
        unasked = {"ticket": job["ticket"]}
        if again is None:
            settled = bool(await self._store.delete(JOBS, {"id": id_, **unasked}))
        else:
            now = self._clock.now()
            later = {"due": now + again, "timed": now, "delay_s": 0.0, "failures": failures}
            settled = bool(await self._store.update(JOBS, id_, later, only_if=unasked))
        if not settled:
            # Asked for again meanwhile: it goes behind the others that are waiting.
            await self._store.update(JOBS, id_, {"due": self._clock.now(), "timed": self._clock.now()})
