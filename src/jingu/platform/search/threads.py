"""Runs blocking work that may hang in a daemon thread."""

from __future__ import annotations

import asyncio
import threading
from collections.abc import Callable
from concurrent.futures import Future
from typing import TypeVar

T = TypeVar("T")


async def in_background(work: Callable[[], T]) -> T:
    """Runs `work` in a daemon thread, so that a stalled download cannot keep the process from exiting."""
    result: Future[T] = Future()

    def run() -> None:
        if result.set_running_or_notify_cancel():
            try:
                result.set_result(work())
            except Exception as error:  # noqa: BLE001 - raised again in the caller
                result.set_exception(error)

    threading.Thread(target=run, name="search", daemon=True).start()
    return await asyncio.wrap_future(result)
