"""Owns the background tasks, and starts one again when it dies."""

from __future__ import annotations

import asyncio
import logging
import time
from collections.abc import Awaitable, Callable, Coroutine
from contextlib import suppress
from typing import Any

from jingu.platform.errors import JinguError

log = logging.getLogger(__name__)


class Tasks:
    def __init__(self) -> None:
        self._running: set[asyncio.Task[None]] = set()

    def keep(self, name: str, loop: Callable[[], Awaitable[None]]) -> None:
        """Runs `loop` until it returns, restarting it with back-off whenever it raises."""
        self.spawn(name, self._supervise(name, loop))

    def spawn(self, name: str, work: Coroutine[Any, Any, None]) -> asyncio.Task[None]:
        """Runs `work` once. A failure is logged."""
        task = asyncio.create_task(work, name=name)
        self._running.add(task)
        task.add_done_callback(self._ended)
        return task

    async def close(self) -> None:
        while self._running:
            for task in self._running:
                task.cancel()
            await asyncio.wait(self._running, timeout=1)

    def _ended(self, task: asyncio.Task[None]) -> None:
        self._running.discard(task)
        if not task.cancelled() and (error := task.exception()):
            report(task.get_name(), error)

    async def _supervise(self, name: str, loop: Callable[[], Awaitable[None]]) -> None:
        pause = 1.0
        while True:
            started = time.monotonic()
            try:
                return await loop()
            except Exception as error:  # noqa: BLE001 - a task boundary
                report(name, error)
            pause = 1.0 if time.monotonic() - started > 60 else min(30.0, pause * 2)
            await asyncio.sleep(pause)


def report(name: str, error: BaseException) -> None:
    """Logs a failure, with a traceback only if it is a surprise."""
    log.error("%s failed: %s", name, error, exc_info=None if isinstance(error, JinguError) else error)


async def nap(wake: asyncio.Event, seconds: float) -> None:
    """Sleeps until `wake` is set or the time is up, and clears it."""
    with suppress(TimeoutError):
        async with asyncio.timeout(max(0.0, seconds)):
            await wake.wait()
    wake.clear()
