"""The replayable clock and randomness of a `full` run, where libraries and threads use them too."""

from __future__ import annotations

import asyncio
import os
import random
import sys
import threading
import time
from types import FrameType
from typing import Any

from jingu.sandbox.clock import Chance, Clock

# These read the clock or draw a number for their own bookkeeping, which does not make an answer depend on it.
_BOOKKEEPERS = frozenset(
    """_strptime aiohttp anthropic anyio asyncio concurrent docx fpdf gzip http httpcore httpx logging matplotlib
    multiprocessing openai openpyxl pptx pypdf reportlab requests rich tarfile tempfile tqdm urllib xlsxwriter
    zipfile""".split()  # noqa: SIM905
)
_GO_BETWEENS = ("jingu", "random", "uuid")
_real_sleep = time.sleep


def _calling_package() -> str:
    frame: FrameType | None = sys._getframe()
    while frame:
        package = str(frame.f_globals.get("__name__")).partition(".")[0]
        if package not in _GO_BETWEENS:
            return package.rstrip("0123456789")
        frame = frame.f_back
    return ""


def _alone() -> bool:
    """Whether the run has no other thread and no child process, which a sleep may be waiting for."""
    try:
        os.waitid(os.P_ALL, 0, os.WEXITED | os.WNOHANG | os.WNOWAIT)
    except ChildProcessError:
        return threading.active_count() == 1
    return False


class WallClock(Clock):
    """Leaves the monotonic clock real, as event loops need, and never falls a second behind it."""

    _replaced = ("time",)

    def start(self, now: float, *, waits: bool) -> None:
        super().start(now, waits=waits)
        self._offset = self._micros - round(time.monotonic() * 1e6)

    @property
    def micros(self) -> int:
        return self._micros

    def waited(self, since: int, seconds: float) -> None:
        """Moves on by a wait that began at `since`. Waits that overlap are not added up."""
        self._micros = max(self._micros, since + round(seconds * 1e6))

    def _nanoseconds(self) -> int:
        if (behind := round(time.monotonic() * 1e6) + self._offset - self._micros) > 10**6:
            self._micros += behind
        return self._micros * 1000 if _calling_package() in _BOOKKEEPERS else super()._nanoseconds()

    def _sleep(self, seconds: float, /) -> None:
        since = self._micros
        _real_sleep(seconds if self._waits or not _alone() else min(seconds, 0))
        self.waited(since, seconds)

    def install(self) -> None:
        super().install()
        real_sleep = asyncio.sleep

        async def sleep(delay: float, result: Any = None) -> Any:
            since = self._micros
            await real_sleep(delay)
            self.waited(since, delay)
            return result

        asyncio.sleep = sleep


class LibraryChance(Chance):
    """Also seeds numpy, whose state a fork would otherwise share with every other run."""

    def start(self, seed: int) -> None:
        super().start(seed)
        self._names = random.Random(0)
        self._numpy: Any = sys.modules.get("numpy.random")
        if self._numpy:
            self._numpy.seed(seed % 2**32)
            self._numpy.bit_generator.randbits = lambda _: self._bits()
        self._numpy_untouched = self._numpy_state()

    def _numpy_state(self) -> Any:
        state = self._numpy and self._numpy.get_state()
        return state and (state[1].tobytes(), *state[2:])

    @property
    def used(self) -> bool:
        return super().used or self._numpy_state() != self._numpy_untouched

    def _bits(self) -> int:
        package = _calling_package()
        if package == "tempfile":  # the same names in each run, since they turn up in outputs
            return self._names.getrandbits(128)
        return int.from_bytes(os.urandom(16)) if package in _BOOKKEEPERS else super()._bits()
