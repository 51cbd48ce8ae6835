"""One `full` run, from the server's side: starts it, answers its calls, times it, and collects what it left."""

from __future__ import annotations

import asyncio
import contextlib
import os
import signal
import time
from collections.abc import AsyncIterator, Callable, Mapping, Sequence
from dataclasses import astuple, dataclass, field, replace
from pathlib import Path
from typing import Any

from jingu.sandbox.failures import read_failure
from jingu.sandbox.full.job import STOP, Job
from jingu.sandbox.full.parents import FullProgram, Parent, Parents
from jingu.sandbox.full.scratch import Scratch, read_text
from jingu.sandbox.full.watchdog import Watchdog, Watched, disk_excess, printed_too_much, processes_by
from jingu.sandbox.link import Link, Lost, Overdue
from jingu.sandbox.output import too_many_file_bytes
from jingu.sandbox.own_time import OwnTime
from jingu.sandbox.places import Place
from jingu.sandbox.types import FILE_MARK, Failure, File, Limits, Outcome, Serve, timed_out

_START_S = 120.0
"""The parent may first have to import large libraries."""
_GRACE_S = 0.5
_MOST_PENDING = 256
_MOST_FILES = 1000
_STOPPED_FROM_OUTSIDE = (None, -signal.SIGKILL)


@dataclass(frozen=True)
class Request:
    """What one run is given."""

    input: dict[str, Any] | None
    """The function's arguments, or a script's `{args, stdin}`. None only runs the module's top level."""
    serve: Serve
    now: float
    seed: int
    timeout_s: float
    waits: bool = True
    """False in a replay, which skips sleeping."""
    files: Mapping[tuple[str, str], Callable[[], AsyncIterator[bytes]]] = field(default_factory=dict)
    """Streams each file of the input, by hash and name, so that none is held in memory."""
    environ: Mapping[str, str] = field(default_factory=dict)


class Execution:
    def __init__(
        self, program: FullProgram, request: Request, limits: Limits, watchdog: Watchdog, place: Place
    ) -> None:
        self._program, self._request, self._limits, self._watchdog = program, request, limits, watchdog
        self._place, self._loop = place, asyncio.get_running_loop()
        self._group = 0
        self._calls: set[asyncio.Task[None]] = set()
        self._timer: asyncio.TimerHandle | None = None
        self._stopped: Failure | None = None
        """Why the server ended the run, if it did."""
        self._report: list[Any] | None = None
        self._status: object = None
        self._broken: BaseException | None = None

    async def perform(self, parents: Parents, parent: Parent, folder: Path) -> Outcome:
        """Raises `Lost` if no worker could be started."""
        stdin = "" if self._program.entry else (self._request.input or {}).get("stdin", "")
        scratch = Scratch(parent.directory / "runs", stdin, one_stream=bool(self._program.entry))
        try:
            job = await self._prepare(scratch, folder)
            streams = (scratch.stdin, scratch.stdout, scratch.stderr, scratch.outbox)
            self._link: Link = await parent.fork(self._program.libraries, streams)
            try:
                await self._supervise(parent, job, scratch)
            finally:
                self._kill()
                self._link.close()
            outcome = self._reported(scratch) if self._program.entry else await self._script_outcome(scratch)
            paths = {
                f"{scratch.path}/work": ".",
                f"{folder.parent}/": "",
                f"{self._program.environment}/": "",
            }
            return _without_paths(outcome, paths)
        except Overdue:
            raise Lost from None
        finally:
            parents.in_background(self._clean_up(scratch))

    async def _prepare(self, scratch: Scratch, folder: Path) -> Job:
        program, request = self._program, self._request
        paths = _file_paths(list(request.files))
        if paths or program.named:
            inputs = {paths[key]: await scratch.receive(read()) for key, read in request.files.items()}
            await asyncio.to_thread(scratch.add_inputs, inputs, folder, program.named)
        return Job(
            folder=str(folder),
            scratch=str(scratch.path),
            main=program.main,
            entry=program.entry,
            helpers=list(program.helpers),
            input=request.input,
            files=paths,
            environ=dict(request.environ),
            now=request.now,
            seed=request.seed,
            waits=request.waits,
        )

    async def _supervise(self, parent: Parent, job: Job, scratch: Scratch) -> None:
        match await self._link.receive(_START_S):
            case ["started", int(pid)] if parent.owns(pid):
                self._group = pid
            case _:
                raise Lost
        self._link.send(vars(job))
        wall_s = max(self._limits.wall_s, self._request.timeout_s)
        own = OwnTime(self._request.timeout_s, processor_s=0.0)
        self._timer = self._loop.call_later(
            own.interval_s, self._check_time, own, time.monotonic() + wall_s, wall_s
        )
        try:
            with self._watchdog.watching(
                pid, Watched(parent.pid, scratch.path, scratch.printed_bytes, self._over_limit)
            ):
                await self._converse(wall_s + 2 * _GRACE_S)
        except Lost as lost:
            self._status = lost.status
        finally:
            self._timer.cancel()
            for call in self._calls:
                call.cancel()
            if self._calls:
                self._kill()
                await asyncio.wait(self._calls)
        if self._broken:
            raise self._broken

    async def _converse(self, patience_s: float) -> None:
        """Answers calls until a function has reported, or the worker has died."""
        while not (self._report and self._program.entry):
            match await self._link.receive(patience_s):
                case ["ask", int(number), str(capability), dict(args)] if len(self._calls) < _MOST_PENDING:
                    if not self._stopped:
                        self._calls.add(asyncio.create_task(self._answer(number, capability, args)))
                case ["done", *report]:
                    self._report = report
                case _:
                    self._stopped = self._stopped or Failure(
                        "skill", "Crash", "the run broke its line to the server"
                    )
                    return

    async def _answer(self, number: int, capability: str, args: dict[str, Any]) -> None:
        try:
            answer = await self._place.answer(self._request.serve, capability, args)
        except Exception as error:  # noqa: BLE001 - the server's own fault, raised again in `_supervise`
            self._broken = error
            self._link.close()
            return
        self._calls.discard(asyncio.current_task())
        if answer.fatal and answer.failure:
            self._stop(answer.failure)
            return
        self._link.send((number, answer.value, answer.failure and astuple(answer.failure), answer.seconds))

    def _check_time(self, own: OwnTime, wall_ends: float, wall_s: float) -> None:
        """Stops a run that has used up its own time, or the time that it may take in all."""
        pids, limit = processes_by(os.getpgid)[self._group], self._request.timeout_s
        used = own.sample(pids, waits_for_server=bool(self._calls) or self._link.transferring)
        self._place.observe(asleep=own.asleep)
        out_of_time = time.monotonic() >= wall_ends
        if used >= limit or (out_of_time and used >= 0.9 * limit):
            self._stop(timed_out(limit))
        elif out_of_time:
            waits = "counting waits for outside calls and for a processor"
            reason = f"the run passed its limit of {wall_s:g} s, {waits} (JINGU_RUN_WALL_S)"
            self._stop(Failure("environment", "Timeout", reason))
        else:
            self._timer = self._loop.call_later(own.interval_s, self._check_time, own, wall_ends, wall_s)

    def _stop(self, failure: Failure) -> None:
        """Ends the run, giving it a moment to say which line it is on."""
        if not self._stopped:
            self._stopped = failure
            if self._timer:
                self._timer.cancel()
            with contextlib.suppress(OSError):
                os.kill(self._group, STOP)
            self._timer = self._loop.call_later(_GRACE_S, self._link.close)

    def _over_limit(self, failure: Failure) -> None:
        """Ends the run at once. It is called in the watchdog's thread."""
        self._stopped = self._stopped or failure
        self._kill()
        self._loop.call_soon_threadsafe(self._link.close)

    def _kill(self) -> bool:
        """Kills all of the run's processes. Returns whether there were any."""
        try:
            if self._group:
                os.killpg(self._group, signal.SIGKILL)
        except OSError:
            self._group = 0
        return bool(self._group)

    async def _gone(self) -> bool:
        """Waits for the killed processes to end."""
        for pause in range(60):
            if not self._kill():
                return True
            await asyncio.sleep(0.001 + 0.002 * pause)
        return False

    async def _clean_up(self, scratch: Scratch) -> None:
        await self._gone()
        await asyncio.to_thread(scratch.remove)

    def _reported(self, scratch: Scratch) -> Outcome:
        """Reads the worker's report, which is not trusted, and lets the server's reason for stopping it prevail."""
        limits = self._limits
        try:
            outcome = _read_report(self._report, scratch.outbox, limits)
        except (ValueError, TypeError):
            outcome = Outcome(failure=self._death())
        stopped = self._stopped
        if not stopped and scratch.printed_bytes() > limits.output_bytes:
            stopped = printed_too_much(limits)
        if stopped:
            where = outcome.failure or stopped
            seconds = outcome.seconds or (self._request.timeout_s if stopped.type == "Timeout" else 0.0)
            failure = replace(stopped, line=where.line, file=where.file)
            outcome = replace(outcome, output=None, files=(), failure=failure, seconds=seconds)
        printed = read_text(scratch.stdout, limits.printed_bytes) if self._program.entry else ""
        return replace(outcome, printed=printed)

    def _death(self) -> Failure | None:
        status = self._status
        if not isinstance(status, int) or status in _STOPPED_FROM_OUTSIDE:
            return Failure("environment", "WorkerLost", "the worker was stopped from outside")
        if status < 0:
            return Failure("skill", "Crash", f"the run died of a signal: {signal.strsignal(-status)}")
        exited = Failure(
            "skill", "SystemExit", f"the process exited with {status} before the function returned"
        )
        return exited if self._program.entry else None

    async def _script_outcome(self, scratch: Scratch) -> Outcome:
        limits, outcome = self._limits, self._reported(scratch)
        if not await self._gone():
            raise Lost
        failure, files = outcome.failure, None
        if not self._stopped:
            failure = await asyncio.to_thread(disk_excess, scratch.path, [], limits) or failure
        if not failure or (failure is outcome.failure and failure.traceback):
            files = await asyncio.to_thread(scratch.written_files, limits.file_bytes)
            if files is None:
                failure = Failure("skill", "OutputTooLarge", too_many_file_bytes(limits))
            elif len(files) > _MOST_FILES:
                failure, files = (
                    Failure("skill", "OutputTooLarge", f"it wrote over {_MOST_FILES:,} files"),
                    None,
                )
        most = limits.printed_bytes if files is None else limits.output_bytes
        output = {
            "exit_code": self._status if isinstance(self._status, int) else -signal.SIGKILL.value,
            "stdout": read_text(scratch.stdout, most),
            "stderr": read_text(scratch.stderr, most),
            "files": [{FILE_MARK: index} for index in range(len(files or ()))],
        }
        return replace(outcome, output=output, failure=failure, files=tuple(files or ()))


def _file_paths(files: Sequence[tuple[str, str]]) -> dict[tuple[str, str], str]:
    """Gives each file its own name in the working directory. A second with that name goes in a subfolder."""
    paths: dict[tuple[str, str], str] = {}
    for key in files:
        parts = [part for part in key[1].split("/") if part not in ("", ".", "..")]
        path = "/".join(parts) or "file"
        clash = any(f"{a}/".startswith(f"{b}/") for p in paths.values() for a, b in ((p, path), (path, p)))
        paths[key] = f"{key[0][:12]}/{path}" if clash else path
    return paths


def _read_report(report: Any, outbox: int, limits: Limits) -> Outcome:
    match report:
        case [output, [fault, float(seconds), bool(clock), bool(chance), list(notes), list(sizes)]]:
            files, offset = [], 0
            for name, size in sizes:
                if not 0 <= size <= limits.file_bytes - offset:
                    raise ValueError("too large")
                files.append(File(str(name), os.pread(outbox, size, offset)))
                offset += size
            failure = read_failure(fault) if fault else None
            return Outcome(output, failure, "", seconds, clock, chance, tuple(map(str, notes)), tuple(files))
    raise ValueError("no report")


def _without_paths(outcome: Outcome, paths: Mapping[str, str]) -> Outcome:
    """Shortens the temporary paths in what a run says, or no two runs would say the same."""

    def shorten(value: Any) -> Any:
        if isinstance(value, str):
            for path, short in paths.items():
                value = value.replace(path, short)
        elif isinstance(value, list):
            return [shorten(item) for item in value]
        elif isinstance(value, dict):
            return {shorten(key): shorten(item) for key, item in value.items()}
        return value

    if failure := outcome.failure:
        failure = replace(failure, message=shorten(failure.message), traceback=shorten(failure.traceback))
    return replace(outcome, output=shorten(outcome.output), printed=shorten(outcome.printed), failure=failure)
