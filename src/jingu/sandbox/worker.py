"""A worker's life behind the walls: load one program, then run it for as long as the server asks."""

from __future__ import annotations

import base64
import os
import signal
import sys
from dataclasses import astuple, replace
from signal import ITIMER_REAL, setitimer
from time import thread_time
from typing import Any, NoReturn

from jingu.sandbox.context import exception_for
from jingu.sandbox.output import Arguments, Output
from jingu.sandbox.runtime import Runtime, current_line
from jingu.sandbox.screening import Screening
from jingu.sandbox.types import Failure, Refused, timed_out
from jingu.sandbox.wire import Line, encode


class Worker:
    def __init__(self, runtime: Runtime, fd: int) -> None:
        self._runtime = runtime
        self._line = Line(fd)
        self._timeout_s = self._started = 0.0
        self._running = False

    def serve(self, walls: dict[str, str]) -> NoReturn:
        signal.signal(signal.SIGALRM, lambda *_: self._check_time())
        self._runtime.capture_printing(self._flooded)
        source, entry = self._line.receive()
        self._source = source
        try:
            if source is not None:
                self._code, self._entry = self._runtime.compile(source, entry)
        except Refused as refused:
            self._line.send(encode(["refused", str(refused), refused.line]))
            os._exit(0)
        self._line.send(encode(["ready", walls, os.getpid()]))
        while True:
            kind, *details = self._line.receive()
            if kind == "screen":
                Screening(self._runtime, self._line, source, self._entry).serve(*details)
            else:
                self._run(kind == "run", *details)

    def _run(self, calls: bool, given: Any, now: float, seed: int, timeout_s: float, waits: bool) -> None:
        runtime = self._runtime
        output, failure, result = b"null", None, Output(runtime.limits)
        runtime.begin(now, seed, waits=waits)
        self._timeout_s, self._started, self._running = timeout_s, thread_time(), True
        setitimer(ITIMER_REAL, timeout_s)
        try:
            if not calls:
                runtime.check_fit(self._source)
            runtime.define(self._code)
            if calls:
                output = result.encode(runtime.call(self._entry, given, self._ask))
        except BaseException as error:  # noqa: BLE001 - whatever the skill raises is its result
            failure = runtime.explain(error, with_locals=calls and not waits)
        runtime.end()
        setitimer(ITIMER_REAL, 0)
        self._report(output, failure, None if failure else result)

    def _report(self, output: bytes, failure: Failure | None, result: Output | None = None) -> None:
        runtime = self._runtime
        self._running = False
        facts = [
            failure and astuple(failure),
            runtime.take_printed(),
            thread_time() - self._started,
            runtime.clock.used,
            runtime.chance.used,
            result.notes if result else [],
            [(name, base64.b64encode(data).decode()) for name, data in result.files] if result else [],
            runtime.guards.spent,
        ]
        self._line.send(b'["done",%b,%b]' % (output, encode(facts)))

    def _check_time(self) -> None:
        """Ends a run that has used up its time. Waiting for a processor on a busy machine does not count."""
        left = self._timeout_s - (thread_time() - self._started) - self._runtime.clock.slept
        if left < 0.001:
            self._abort(timed_out(self._timeout_s))
        elif self._running:
            setitimer(ITIMER_REAL, left)

    def _abort(self, failure: Failure) -> None:
        """Ends the run from wherever it is. An exception could be caught; an exit cannot."""
        if not self._running:
            return
        try:
            setitimer(ITIMER_REAL, 0)
            sys.setrecursionlimit(sys.getrecursionlimit() + 50)
            self._runtime.guards.spent = True
            self._report(b"null", replace(failure, line=current_line()))
        finally:
            os._exit(0)

    def _flooded(self) -> None:
        most = self._runtime.limits.output_bytes
        self._abort(Failure("skill", "OutputTooLarge", f"the run printed more than {most:,} bytes"))

    def _ask(self, capability: str, args: dict[str, Any]) -> tuple[Any, float]:
        if not self._running:
            raise RuntimeError("the run has ended")
        question = b'["ask","%b",%b]' % (
            capability.encode(),
            Arguments(self._runtime.limits, capability).encode(args),
        )
        left, _ = setitimer(ITIMER_REAL, 0)
        try:
            self._line.send(question)
            value, fault, seconds, fatal = self._line.receive()
        finally:
            setitimer(ITIMER_REAL, max(left, 1e-6))
        self._runtime.clock.advance(seconds)
        if fault and fatal:
            self._abort(Failure(*fault))
        if fault:
            raise exception_for(Failure(*fault))
        return value, seconds
