"""Measures a run's own time from outside: the processor time that it got, and its sleeping.

Time that it stood ready on a busy machine, or waited for the server, is not its own.
"""

from __future__ import annotations

import contextlib
import os
import time
from collections.abc import Iterable
from pathlib import Path

_HAS_PROC = os.path.isdir("/proc/self")
_TICKS_A_SECOND = os.sysconf("SC_CLK_TCK")


class Starved(Exception):
    """The run has had too little of the processor to end in time."""


class OwnTime:
    """Call `sample` every `interval_s`. Where there is no /proc, all time counts as sleeping."""

    def __init__(self, limit_s: float, *, processor_s: float | None = None) -> None:
        """`processor_s` is what the processes had used before the run. If unknown, the first sample finds it."""
        self.interval_s = min(0.25, max(0.02, limit_s / 20))
        self.seconds = 0.0
        self.asleep = False
        """Whether the last sample found it using no processor, and not wanting one."""
        self._processor_s, self._sampled = processor_s, time.monotonic()

    def sample(self, pids: Iterable[int], *, waits_for_server: bool) -> float:
        """Add the run's share of the time since the last sample, and return the total."""
        processor_s, ready = _usage(pids)
        now = time.monotonic()
        elapsed, used = (
            now - self._sampled,
            0.0 if self._processor_s is None else processor_s - self._processor_s,
        )
        self._processor_s, self._sampled = processor_s, now
        self.asleep = _HAS_PROC and not ready and used <= 0
        # A late sample means that the server was held up, and the run may have been waiting for it.
        slept = 0.0 if ready or waits_for_server else 2 * self.interval_s
        self.seconds += min(max(used, slept), elapsed + (1 / _TICKS_A_SECOND if ready else 0))
        return self.seconds


def _usage(pids: Iterable[int]) -> tuple[float, bool]:
    """Return the processes' processor time with their ended children's, and whether any thread is ready to run."""
    ticks, ready = 0, False
    for pid in pids:
        with contextlib.suppress(OSError):
            ticks += sum(map(int, _stat(f"/proc/{pid}")[11:15]))
            threads = os.listdir(f"/proc/{pid}/task")
            ready = ready or any(_stat(f"/proc/{pid}/task/{thread}")[:1] == [b"R"] for thread in threads)
    return ticks / _TICKS_A_SECOND, ready


def _stat(directory: str) -> list[bytes]:
    return Path(directory, "stat").read_bytes().rpartition(b")")[2].split()
