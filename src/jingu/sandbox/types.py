"""What goes into the sandbox and what comes out."""

from __future__ import annotations

from collections.abc import Awaitable, Callable
from dataclasses import dataclass
from typing import Any, Literal, NamedTuple

Cause = Literal["skill", "caller", "environment"]

FILE_MARK = "\0file"
"""In an outcome's output, `{FILE_MARK: index}` stands for one of its `files`."""
GAP_NOTE = "Missing or infinite values were returned as null"
"""How the note about them starts."""


@dataclass(frozen=True, slots=True)
class Limits:
    """Bounds on the sandbox as a whole and on each run in it."""

    timeout_s: float = 10.0
    """Time a run may spend in its own code. Waiting for `ctx` does not count."""
    wall_s: float = 120.0
    """Time a run may take in all."""
    memory_bytes: int = 256 << 20
    full_memory_bytes: int = 512 << 20
    """Takes the place of `memory_bytes` in the `full` runtime, where one chart can need 300 MiB."""
    output_bytes: int = 4 << 20
    printed_bytes: int = 64 << 10
    """Printed text kept. More is cut; more than `output_bytes` ends the run."""
    json_depth: int = 64
    workers: int = 8
    """Callers' runs that compute at once."""
    open_runs: int = 64
    """Callers' runs that have begun, whether they compute or wait."""
    warm_workers: int = 128
    call_depth: int = 4
    queue: int = 256
    """Runs that may wait for a worker before `Busy` is raised."""
    idle_s: float = 30.0
    extra_modules: tuple[str, ...] = ()
    file_bytes: int = 20 << 20
    """The files that a run returns, in all."""
    disk_bytes: int = 256 << 20
    processes: int = 32
    parents: int = 4
    """Idle parents of the `full` runtime that stay warm."""
    unwalled: bool = False
    """Allow the `full` runtime where seccomp or Landlock is missing."""


class File(NamedTuple):
    name: str
    data: bytes


@dataclass(frozen=True, slots=True)
class Program:
    """One version of one skill."""

    source: str
    entry: str
    skill: str = ""
    """Workers are never shared between skills, and waiting runs take turns by skill."""


@dataclass(frozen=True, slots=True)
class Failure:
    cause: Cause
    type: str
    message: str
    line: int | None = None
    refusal: bool = False
    """The skill's own text raised ValueError (or a subclass) to turn its input down."""
    file: str = ""
    """The file of the skill's folder that `line` is in, unless it is the main one."""
    traceback: str = ""


@dataclass(frozen=True, slots=True)
class Outcome:
    output: Any = None
    failure: Failure | None = None
    printed: str = ""
    seconds: float = 0.0
    """Processor time spent in the skill's own code."""
    used_clock: bool = False
    used_random: bool = False
    notes: tuple[str, ...] = ()
    files: tuple[File, ...] = ()


@dataclass(frozen=True, slots=True)
class Answer:
    """The server's reply to one `ctx` call: a JSON value, or a failure to raise in the skill."""

    value: Any = None
    failure: Failure | None = None
    seconds: float = 0.0
    """How far the run's clock moves on."""
    fatal: bool = False
    """End the run with `failure` at once, so that the skill cannot catch it."""


Serve = Callable[[str, dict[str, Any]], Awaitable[Answer]]
"""Answers a `ctx` call, given its capability and arguments."""


class Splice(NamedTuple):
    """Replaces `source[start:end]` with `text`."""

    start: int
    end: int
    text: str

    def apply(self, source: str) -> str:
        return source[: self.start] + self.text + source[self.end :]


@dataclass(frozen=True, slots=True)
class Check:
    """An input and what must come of it, for screening many edits at once."""

    input: dict[str, Any]
    expected: Any = None
    raises: str | None = None
    now: float = 0.0
    seed: int = 0
    serve: Callable[[], Serve] | None = None
    """Makes a fresh answerer of `ctx` calls for each try."""


class Refused(Exception):
    """The source cannot be a skill. The message names the line and what to write instead."""

    def __init__(self, message: str, line: int | None = None) -> None:
        super().__init__(message)
        self.line = line


class Busy(Exception):
    """Too many runs are waiting for a worker."""


def starved(wall_s: float) -> Failure:
    reason = f"the machine was too busy to finish the run within {wall_s:g} s (JINGU_RUN_WALL_S)"
    return Failure("environment", "Timeout", reason)


def timed_out(seconds: float) -> Failure:
    return Failure(
        "skill",
        "Timeout",
        f"the run passed its time limit of {seconds:g} s (the skill's timeout_s, or JINGU_RUN_TIMEOUT_S)",
    )
