"""A clock and randomness that depend only on a run's `now` and `seed`, so that it can be replayed.

`install` changes the real modules, in the helper, so that library code sees the same clock as the skill.
"""

from __future__ import annotations

import ctypes
import datetime
import gc
import os
import random
import time
import uuid
from collections.abc import Callable
from types import MethodType
from typing import Any

_real_sleep, _real_monotonic = time.sleep, time.monotonic


def _add_classmethod(cls: type, name: str, function: Callable[..., Any]) -> None:
    # A subclass would show in repr() and type(), and values made by C code would not be instances of it.
    gc.get_referents(vars(cls))[0][name] = classmethod(function)
    ctypes.pythonapi.PyType_Modified(ctypes.py_object(cls))


class Clock:
    """Moves by a microsecond at each reading, by sleeping, and by the time that outside calls took."""

    _replaced: tuple[str, ...] = ("time", "monotonic", "perf_counter", "process_time")

    def __init__(self) -> None:
        self.start(0.0, waits=False)

    def start(self, now: float, *, waits: bool) -> None:
        self._micros = round(now * 1e6)
        self._waits = waits
        self.used = False
        self._sleep_s = self._wakes_at = 0.0

    @property
    def slept(self) -> float:
        """The seconds that the run has really slept, without any wait to be scheduled afterwards."""
        return self._sleep_s - max(0.0, self._wakes_at - _real_monotonic())

    def advance(self, seconds: float) -> None:
        self._micros += round(seconds * 1e6)

    def _nanoseconds(self) -> int:
        self.used = True
        self._micros += 1
        return (self._micros - 1) * 1000

    def _seconds(self) -> float:
        return self._nanoseconds() / 10**9

    def _sleep(self, seconds: float, /) -> None:
        if seconds < 0:
            raise ValueError("sleep length must be non-negative")
        self.advance(seconds)
        if self._waits:
            self._sleep_s, self._wakes_at = self._sleep_s + seconds, _real_monotonic() + seconds
            _real_sleep(seconds)

    def install(self) -> None:
        os.environ["TZ"] = "UTC0"
        time.tzset()
        split, ctime, asctime, strftime = time.localtime, time.ctime, time.asctime, time.strftime

        def or_now(function: Callable[[float], Any]) -> Callable[..., Any]:
            return lambda _, seconds=None, /: function(self._seconds() if seconds is None else seconds)

        functions: dict[str, Callable[..., Any]] = {
            "gmtime": or_now(time.gmtime),
            "localtime": or_now(split),
            "ctime": or_now(ctime),
            "asctime": lambda _, *when: asctime(*when or (split(self._seconds()),)),
            "strftime": lambda _, pattern, *when: strftime(pattern, *when or (split(self._seconds()),)),
        }
        # Bound already, so that like the built-ins they do not bind to a class that holds them.
        vars(time).update({name: MethodType(function, self) for name, function in functions.items()})
        vars(time).update(dict.fromkeys(self._replaced, self._seconds), sleep=self._sleep)
        vars(time).update({f"{name}_ns": self._nanoseconds for name in self._replaced})
        _add_classmethod(datetime.date, "today", lambda cls: cls.fromtimestamp(self._seconds()))
        _add_classmethod(datetime.datetime, "utcnow", lambda cls: cls.fromtimestamp(self._seconds()))
        _add_classmethod(
            datetime.datetime, "now", lambda cls, tz=None: cls.fromtimestamp(self._seconds(), tz)
        )


class Chance:
    def __init__(self) -> None:
        self._shared: random.Random = vars(random)["_inst"]
        self.start(0)

    def start(self, seed: int) -> None:
        self._seed = seed
        self._untouched: object = None
        self._entropy: random.Random | None = None

    def prepare(self) -> None:
        """Seeds the `random` module. That is slow, so it waits until a run imports it."""
        if self._untouched is None:
            self._shared.seed(self._seed)
            self._untouched = self._shared.getstate()

    @property
    def used(self) -> bool:
        drawn = self._untouched is not None and self._untouched != self._shared.getstate()
        return drawn or self._entropy is not None

    def _bits(self) -> int:
        """What stands in for the operating system's randomness."""
        if self._entropy is None:
            self._entropy = random.Random(f"entropy {self._seed}")
        return self._entropy.getrandbits(128)

    def install(self) -> None:
        real_seed = random.Random.seed

        def seed(generator: random.Random, a: Any = None, version: int = 2) -> None:
            real_seed(generator, self._bits() if a is None else a, version)

        random.Random.seed = seed  # type: ignore[method-assign, assignment]
        random.seed = self._shared.seed
        uuid.uuid4 = lambda: uuid.UUID(int=self._bits(), version=4)
