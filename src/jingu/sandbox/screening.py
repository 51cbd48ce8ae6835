"""The worker's side of `Sandbox.screen`: many edits, each tried against checks until one fails."""

from __future__ import annotations

import ast
import marshal
import os
import re
import signal
from signal import ITIMER_PROF, ITIMER_VIRTUAL, setitimer
from types import CodeType
from typing import Any, NoReturn

from jingu.sandbox.compare import raised, same
from jingu.sandbox.context import exception_for
from jingu.sandbox.entry import Entry
from jingu.sandbox.output import Arguments, Output
from jingu.sandbox.policy import needs_no_guards
from jingu.sandbox.runtime import Runtime
from jingu.sandbox.source import FILENAME, parse, tidy
from jingu.sandbox.types import Failure, Refused, Splice
from jingu.sandbox.wire import Line, encode

_TICK_S = 0.002
_IGNORED_TICKS = 5
"""A try that catches this many interruptions would catch them all, so the worker exits instead."""
_SLOW_CHECKS = 3
"""An edit that is slow on one check is often plainly wrong on the next, so a few more are tried."""


class _Stop(BaseException):
    """Unwinds a try that is out of time or has failed for good."""


class Screening:
    """Reports "passed", "failed" or "slow" for each edit in turn, so the server knows where a worker died."""

    def __init__(self, runtime: Runtime, line: Line, source: str, entry: Entry) -> None:
        self._runtime, self._line, self._source, self._entry = runtime, line, source, entry
        self._trying = self._asking = False
        starts = [0, *(end.end() for end in re.finditer(r"\r\n?|\n|\Z", source))]
        self._bodies = [
            (starts[node.body[0].lineno - 1], starts[node.end_lineno or node.lineno])
            for node in parse(source).body
            if isinstance(node, ast.FunctionDef)
            and not source[starts[node.body[0].lineno - 1] :][: node.body[0].col_offset].strip()
        ]
        self._verdict: str | None = None
        self._tries = self._ticks = self._check = 0

    def serve(self, edits: list[Any], checks: list[Any], try_s: float, hang_s: float, last: bool) -> NoReturn:
        self._checks, self._try_s, self._hang_s = checks, try_s, hang_s
        self._patience = 1 if last else _SLOW_CHECKS
        self._order = list(range(len(checks)))
        signal.signal(signal.SIGPROF, self._tick)
        self._runtime.capture_printing(lambda: self._stop("failed"))
        for edit in edits:
            self._line.send(b'["%b"]' % self._judge(Splice(*edit)).encode())
        os._exit(0)

    def _judge(self, edit: Splice) -> str:
        source = edit.apply(self._source)
        entry = self._entry
        try:
            code = compile(tidy(source), FILENAME, "exec", dont_inherit=True)
            if needs_no_guards(code) and self._keeps_signature(edit):
                verdict = self._try_all(code, entry)
                if verdict == "passed":
                    self._runtime.compile(source, entry.name)  # the policy has the last word
                return verdict
            return self._try_all(*self._runtime.compile(source, entry.name))
        except (Refused, SyntaxError, ValueError, RecursionError, MemoryError):
            return "failed"

    def _keeps_signature(self, edit: Splice) -> bool:
        """Whether the edit lies in the body of a function, and so leaves the parameters and their types."""
        return any(start <= edit.start and edit.end <= end for start, end in self._bodies)

    def _try_all(self, code: CodeType, entry: Entry) -> str:
        slow = 0
        for index in self._order:
            verdict = self._try(code, entry, index)
            if verdict == "failed":
                self._order.remove(index)
                self._order.insert(0, index)
                return verdict
            slow += verdict == "slow"
            if slow == self._patience:
                break
        return "slow" if slow else "passed"

    def _try(self, code: CodeType, entry: Entry, index: int) -> str:
        runtime = self._runtime
        given, expected, raises, now, seed = self._checks[index]
        given = marshal.loads(given)
        self._tries, self._check, self._ticks, self._verdict = self._tries + 1, index, 0, None
        runtime.begin(now, seed, waits=False)
        # SIGVTALRM has no handler: it kills a worker that is stuck in C, where no handler would run.
        setitimer(ITIMER_VIRTUAL, self._hang_s)
        setitimer(ITIMER_PROF, self._try_s, _TICK_S)
        try:
            try:
                self._trying = True
                runtime.define(code)
                output = Output(runtime.limits).plain(runtime.call(entry, given, self._ask))
            finally:
                self._trying = False
            passed = raises is None and same(output, expected)
        except BaseException as error:  # noqa: BLE001 - whatever the edit raises is its result
            self._trying = False
            passed = raises is not None and raised(runtime.explain(error), raises)
        runtime.end()
        setitimer(ITIMER_PROF, 0)
        setitimer(ITIMER_VIRTUAL, 0)
        runtime.take_printed()
        return self._verdict or ("passed" if passed else "failed")

    def _stop(self, verdict: str) -> None:
        if self._trying:
            self._verdict = self._verdict or verdict
            raise _Stop

    def _tick(self, *_: object) -> None:
        if self._trying and not self._asking:
            self._ticks += 1
            if self._ticks > _IGNORED_TICKS:
                os._exit(0)
            self._stop("slow")

    def _ask(self, capability: str, args: dict[str, Any]) -> tuple[Any, float]:
        if self._verdict or not self._trying:
            raise _Stop
        question = encode(
            [
                "ask",
                capability,
                Arguments(self._runtime.limits, capability).plain(args),
                self._tries,
                self._check,
            ]
        )
        self._asking = True  # an interruption now would leave half a message on the line
        try:
            self._line.send(question)
            value, fault, seconds, fatal = self._line.receive()
        finally:
            self._asking = False
        self._runtime.clock.advance(seconds)
        if fault and fatal:
            raises = self._checks[self._check][2]
            self._stop("passed" if raises and raised(Failure(*fault), raises) else "failed")
        if fault:
            raise exception_for(Failure(*fault))
        return value, seconds
