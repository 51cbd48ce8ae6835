"""The sandbox as the server sees it: runs skills of both runtimes in a capped number of places."""

from __future__ import annotations

import asyncio
import base64
import contextlib
import signal
import tempfile
import time
from collections import deque
from collections.abc import Sequence
from dataclasses import astuple, replace
from functools import partial
from pathlib import Path
from typing import Any, Self

from jingu.sandbox.failures import read_failure
from jingu.sandbox.full.execution import Execution, Request
from jingu.sandbox.full.parents import FullProgram, Parents
from jingu.sandbox.full.watchdog import Watchdog
from jingu.sandbox.kernel import Kernel, missing_walls
from jingu.sandbox.link import Link, Lost, Overdue
from jingu.sandbox.own_time import OwnTime, Starved
from jingu.sandbox.places import Place, Places
from jingu.sandbox.roster import START_S, Roster
from jingu.sandbox.source import refusal
from jingu.sandbox.types import (
    Answer,
    Busy,
    Check,
    Failure,
    File,
    Limits,
    Outcome,
    Program,
    Refused,
    Serve,
    Splice,
    starved,
    timed_out,
)
from jingu.sandbox.wire import pack

_GRACE_S = 0.5
"""A worker times itself and can name the line. The server steps in only when it is stuck in C."""
_GLANCE_S = 0.008
"""Screening first gives each try this long, so that edits which loop cannot use up the budget of the rest."""
_CRASHES = (-signal.SIGSEGV, -signal.SIGBUS, -signal.SIGABRT)
_NO_PARENT = "no worker could be started; a library may have crashed or hung while it was being imported"
_NO_CTX = Answer(failure=Failure("environment", "PermissionError", "ctx is not available in this run"))


class Sandbox:
    """Starts no process until first used, and keeps none once idle. Use it from one event loop."""

    def __init__(
        self,
        limits: Limits = Limits(),  # noqa: B008 - Limits is frozen
        directory: Path | None = None,
        private: Sequence[Path] = (),
    ) -> None:
        """`full` runs keep their files in `directory`, and can read none of the folders in `private`."""
        self.limits = limits
        # Each depth of ctx.call has places of its own, so a caller never waits for a place that callers hold.
        self._by_depth = [Places(limits.workers, limits.open_runs, limits.queue)]
        halves = (max(1, limits.workers // 2), limits.open_runs // 2)
        self._by_depth += [Places(*halves) for _ in range(limits.call_depth)]
        self._background = Places(*halves)
        """For the gate and the owner's actions, which never queue behind callers."""
        self._roster = Roster(limits)
        self._full_limits = replace(limits, memory_bytes=limits.full_memory_bytes)
        self._parents = Parents(
            self._full_limits, directory or Path(tempfile.gettempdir(), "jingu-runs"), private
        )
        self._watchdog = Watchdog(self._full_limits)

    async def __aenter__(self) -> Self:
        return self

    async def __aexit__(self, *_: object) -> None:
        await self.close()

    async def close(self) -> None:
        """Ends every process. Runs under way, and any later ones, fail with `WorkerLost`."""
        await self._roster.close()
        await self._parents.close()

    async def remove_abandoned(self) -> None:
        """Removes the scratch folders of servers that were killed."""
        await self._parents.remove_abandoned()

    async def run(
        self,
        program: Program,
        input: dict[str, Any],
        *,
        now: float | None = None,
        seed: int = 0,
        timeout_s: float | None = None,
        serve: Serve | None = None,
        depth: int = 0,
        background: bool = False,
    ) -> Outcome:
        """Calls the program's function. Whatever the skill does is told in the outcome.

        Raises `Busy` when the queue is full; background and nested runs wait instead.
        """
        if depth > self.limits.call_depth:
            message = f"skills may call each other only {self.limits.call_depth} deep"
            return Outcome(failure=Failure("skill", "RecursionError", message))
        limit = max(1e-3, self.limits.timeout_s if timeout_s is None else timeout_s)
        try:
            async with self._place(program.skill, depth, background=background) as place:
                request = ("run", input, time.time() if now is None else now, seed, limit, not background)
                return await self._perform(program, request, limit, serve, place, background=background)
        except Refused as refused:
            return Outcome(failure=Failure("skill", "Refused", str(refused), refused.line))

    async def run_full(
        self, program: FullProgram, request: Request, *, depth: int = 0, background: bool = False
    ) -> Outcome:
        """As `run`, in a fork of the warm parent of the program's environment."""
        try:
            async with (
                self._place(program.skill, depth, background=background) as place,
                self._parents.use(program.environment) as parent,
                parent.folder(program) as folder,
            ):
                execution = Execution(program, request, self._full_limits, self._watchdog, place)
                return await execution.perform(self._parents, parent, folder)
        except (Lost, OSError) as error:
            reason = f"no worker could be started: {error}" if isinstance(error, OSError) else _NO_PARENT
            return Outcome(failure=Failure("environment", "WorkerLost", reason))

    def full_problem(self) -> str:
        """Says which walls of the `full` runtime are down on this machine, or ''."""
        return missing_walls(self.known_walls())

    def full_refusal(self) -> str:
        """Says why `full` runs are refused here, or ''."""
        if self.limits.unwalled or not (problem := self.full_problem()):
            return ""
        return (
            f"The full runtime needs seccomp and Landlock, which are down here ({problem}). "
            "To run skills that you trust without them, set JINGU_UNWALLED_RUNS=true."
        )

    async def check(self, program: Program) -> None:
        """Compiles the program and runs its top level. Raises `Refused`, or `Busy` if it cannot be tried."""
        limit = self.limits.timeout_s
        async with Place(self._background, program.skill) as place:
            request = ("define", None, time.time(), 0, limit, True)
            failure = (await self._perform(program, request, limit, None, place, background=False)).failure
        if failure and failure.cause == "environment":
            raise Busy(failure.message)
        if failure and failure.type == Refused.__name__:
            raise Refused(failure.message, failure.line)
        if failure:
            raise refusal(failure.line, f"{failure.type}: {failure.message}")

    async def screen(
        self,
        program: Program,
        edits: Sequence[Splice],
        checks: Sequence[Check],
        *,
        try_s: float = 0.25,
        budget_s: float = 20,
    ) -> list[int]:
        """The indexes of the edits that pass every check, or of those found before `budget_s` ran out.

        Each try of one edit on one check may use `try_s` of processor time.
        """
        verdicts = dict.fromkeys(range(len(edits)), "slow")
        async with Place(self._background, program.skill):
            with contextlib.suppress(TimeoutError, Refused):
                async with asyncio.timeout(budget_s):
                    for limit in sorted({min(_GLANCE_S, try_s), try_s}):
                        left = deque(index for index, verdict in verdicts.items() if verdict == "slow")
                        timing = (max(limit, 1e-4), try_s + 0.05, limit == try_s)
                        while left and not self._roster.closed:
                            await self._sift(program, edits, checks, timing, left, verdicts)
        return [index for index, verdict in verdicts.items() if verdict == "passed"]

    async def walls(self) -> dict[str, str]:
        """For each wall, "on" or why not, as a new worker finds when it raises them."""
        async with Place(self._background, ""):
            try:
                self._roster.drop(await self._roster.start(None))
            except Lost:
                return dict.fromkeys(self.known_walls(), "no worker could be started")
        return self.known_walls()

    def known_walls(self) -> dict[str, str]:
        """As `walls`, without starting a process: what the last worker found, else what the kernel offers."""
        if self._roster.walls is None:
            self._roster.walls = {"language": "on", "process": "on", **Kernel().walls}
        return dict(self._roster.walls)

    def stats(self) -> dict[str, int]:
        every = [*self._by_depth, self._background]
        return {
            "workers": self._roster.size,
            "parents": len(self._parents),
            "busy": sum(places.open.used for places in every),
            "waiting": sum(places.waiting for places in every),
        }

    def _place(self, skill: str, depth: int, *, background: bool) -> Place:
        return Place(self._background if background and not depth else self._by_depth[depth], skill)

    async def _perform(
        self,
        program: Program,
        request: tuple[Any, ...],
        limit: float,
        serve: Serve | None,
        place: Place,
        *,
        background: bool,
    ) -> Outcome:
        link, reusable = None, False
        try:
            link = await self._roster.worker(program)
            try:
                link.send(request)
            except (ValueError, TypeError, RecursionError) as error:
                return Outcome(failure=Failure("caller", "InvalidInput", f"the input is not JSON: {error}"))
            started = time.monotonic()
            message = await self._receive(link, limit, place)
            if message[0] == "ask":
                message = await self._converse(
                    link, message, limit, started, serve and partial(place.answer, serve), place
                )
            outcome, reusable = _outcome(message)
            return outcome
        except Overdue:
            return Outcome(failure=timed_out(limit), seconds=limit)
        except Starved:
            return Outcome(failure=starved(max(self.limits.wall_s, limit)))
        except Lost as lost:
            if lost.status in _CRASHES:
                reason = "the run crashed the interpreter, most likely with data or calls nested too deeply"
                return Outcome(failure=Failure("skill", "RecursionError", reason))
            reason = "the worker was stopped from outside" if link else "no worker could be started"
            return Outcome(failure=Failure("environment", "WorkerLost", reason))
        finally:
            if link and reusable:
                self._roster.keep(program, link, background=background)
            elif link:
                self._roster.drop(link)

    async def _receive(self, link: Link, limit: float, place: Place) -> list[Any]:
        """Returns a running worker's next message. Raises `Overdue` if it is stuck, `Starved` or `Lost`."""
        own = OwnTime(limit)
        deadline = time.monotonic() + max(self.limits.wall_s, limit) + 4 * _GRACE_S
        while True:
            with contextlib.suppress(Overdue):
                return await link.receive(own.interval_s)
            if own.sample([link.pid], waits_for_server=link.transferring) > limit + _GRACE_S:
                raise Overdue
            place.observe(asleep=own.asleep)
            if time.monotonic() > deadline:
                raise Overdue if own.seconds > limit else Starved

    async def _converse(
        self, link: Link, message: list[Any], limit: float, started: float, serve: Serve | None, place: Place
    ) -> list[Any]:
        """Answers `ctx` calls until the run ends."""
        wall_s = max(self.limits.wall_s, limit)
        try:
            async with asyncio.timeout(started + wall_s - time.monotonic()) as wall:
                while message[0] == "ask":
                    await _answer(link, message, serve)
                    message = await self._receive(link, limit, place)
                return message
        except TimeoutError:
            if not wall.expired():
                raise
        # A worker that is waiting for its answer can still say what it printed and where it was.
        reason = f"the run passed its limit of {wall_s:g} s, counting waits for ctx (JINGU_RUN_WALL_S)"
        failure = astuple(Failure("environment", "Timeout", reason))
        link.send((None, failure, 0.0, True))
        line, rest = None, ["", 0.0, False, False]
        with contextlib.suppress(Lost, Overdue):
            last = await link.receive(_GRACE_S)
            if last[0] == "done":
                outcome = _outcome(last)[0]
                line = outcome.failure.line if outcome.failure else None
                rest = [outcome.printed, outcome.seconds, outcome.used_clock, outcome.used_random]
        return ["done", None, [[*failure[:3], line, False, "", ""], *rest, [], [], True]]

    async def _sift(
        self,
        program: Program,
        edits: Sequence[Splice],
        checks: Sequence[Check],
        timing: tuple[float, float, bool],
        left: deque[int],
        verdicts: dict[int, str],
    ) -> None:
        """Moves edits from `left` to `verdicts` for as long as one worker lasts."""
        packed = [(pack(c.input), c.expected, c.raises, c.now, c.seed) for c in checks]
        try:
            link = await self._roster.start(program)
        except Lost:
            raise Busy("no worker could be started") from None
        try:
            link.send(("screen", [tuple(edits[index]) for index in left], packed, *timing))
            attempt, serve = None, None
            while left:
                match message := await link.receive(START_S):
                    case ["ask", _, _, number, int(index)] if 0 <= index < len(checks):
                        if number != attempt:
                            make = checks[index].serve
                            attempt, serve = number, make() if make else None
                        await _answer(link, message, serve)
                    case [str(verdict)]:
                        verdicts[left.popleft()] = verdict
                    case _:
                        raise Lost
        except (Lost, Overdue) as error:
            # An edit that would not be interrupted at a glance still gets its full time later.
            verdicts[left.popleft()] = "slow" if isinstance(error, Lost) and error.status == 0 else "failed"
        finally:
            self._roster.drop(link)


async def _answer(link: Link, question: list[Any], serve: Serve | None) -> None:
    match question:
        case ["ask", str(capability), dict(args), *_]:
            answer = await serve(capability, args) if serve else _NO_CTX
            link.send(
                (answer.value, answer.failure and astuple(answer.failure), answer.seconds, answer.fatal)
            )
        case _:
            raise Lost


def _outcome(message: list[Any]) -> tuple[Outcome, bool]:
    """A worker's report, checked since it is not trusted, and whether the worker can serve again."""
    match message:
        case [
            "done",
            output,
            [fault, str(printed), float(seconds), bool(clock), bool(chance), list(notes), list(sent), spent],
        ]:
            try:
                failure = read_failure(fault) if fault else None
                files = tuple(File(str(name), base64.b64decode(data)) for name, data in sent)
            except (ValueError, TypeError):
                raise Lost from None
            told = tuple(map(str, notes))
            return Outcome(output, failure, printed, seconds, clock, chance, told, files), not spent
    raise Lost
