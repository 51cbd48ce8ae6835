"""Bounds the time that replaying many cases may take."""

from __future__ import annotations

import time
from collections.abc import Awaitable, Callable

from jingu.skills.execution.replay import Replay

CASES_S = 90.0
"""For all the cases of one version."""


class Budget:
    """Counts only the time spent in replays, and not the waits for a judge between them."""

    def __init__(self, seconds: float) -> None:
        self._left = seconds

    async def replay(self, run: Callable[[], Awaitable[Replay]]) -> Replay:
        """Returns the replay, or an unproven one once the time is used up."""
        if self._left <= 0:
            return Replay(unproven="there was no time to try it")
        started = time.monotonic()
        try:
            return await run()
        finally:
            self._left -= time.monotonic() - started
