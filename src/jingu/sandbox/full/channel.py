"""A worker's line to the server, on which any of its threads may ask at any time."""

from __future__ import annotations

import _thread
import itertools
import os
import queue
import threading
from typing import Any

from jingu.sandbox.context import exception_for
from jingu.sandbox.full.clock import WallClock
from jingu.sandbox.output import Arguments
from jingu.sandbox.types import Failure, Limits
from jingu.sandbox.wire import Line

_IN_A_CHILD = Failure(
    "environment", "PermissionError", "Child processes have no network and no ctx. Use a thread for this."
)


class Channel:
    def __init__(self, line: Line, limits: Limits, clock: WallClock) -> None:
        self._line, self._limits, self._clock = line, limits, clock
        self._pid = os.getpid()
        self._sending = threading.RLock()
        self._numbers = itertools.count()
        self._waiting: dict[int, queue.SimpleQueue[Any]] = {}

    @property
    def in_child(self) -> bool:
        return os.getpid() != self._pid

    def send(self, message: bytes) -> None:
        with self._sending:
            self._line.send(message)

    def ask(self, capability: str, args: dict[str, Any]) -> tuple[Any, float]:
        """Makes an outside call. Returns its value and how long it took, or raises its failure."""
        if self.in_child:
            raise exception_for(_IN_A_CHILD)
        question, since = Arguments(self._limits, capability).encode(args), self._clock.micros
        number = next(self._numbers)
        answer = self._waiting[number] = queue.SimpleQueue()
        if number == 0:
            # Not through `threading`, so that the skill's own count of threads stays true.
            _thread.start_new_thread(self._deliver_answers, ())
        self.send(b'["ask",%d,"%b",%b]' % (number, capability.encode(), question))
        value, fault, seconds = answer.get()
        self._clock.waited(since, seconds)
        if fault:
            raise exception_for(Failure(*fault))
        return value, seconds

    def _deliver_answers(self) -> None:
        while True:
            number, *answer = self._line.receive()
            self._waiting.pop(number).put(answer)
