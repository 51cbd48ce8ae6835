"""Turns an exception into a `Failure`: whose fault it is, and where in the skill it arose."""

from __future__ import annotations

import dis
from collections.abc import Callable
from typing import Any

from jingu.sandbox.context import Outside
from jingu.sandbox.entry import BadInput
from jingu.sandbox.types import Failure, Limits, Refused

_MESSAGE_CHARS = 2000
_RAISE = dis.opmap["RAISE_VARARGS"]

OwnFile = Callable[[str], str | None]
"""Maps a code object's file name to its path in the skill: '' for the main file, None if it is not the skill's."""


def failure_of(error: BaseException, limits: Limits, own_file: OwnFile) -> Failure:
    """Explains an exception, and drops its traceback."""
    file, line, written = "", None, False
    trace = error.__traceback__
    while trace:
        code = trace.tb_frame.f_code
        written = False
        if (path := own_file(code.co_filename)) is not None:
            file, line = path, trace.tb_lineno
            written = trace.tb_next is None and code.co_code[trace.tb_lasti] == _RAISE
        trace = trace.tb_next
    error.__traceback__ = None  # its frames may hold all the memory there is
    if isinstance(error, MemoryError):
        return Failure("skill", "MemoryError", out_of_memory(limits), line, file=file)
    name, message = type(error).__name__[:100], message_of(error)
    if isinstance(error, Refused):
        return Failure("skill", name, message, error.line)
    if isinstance(error, BadInput):
        return Failure("caller", "InvalidInput", message)
    if isinstance(error, Outside):
        return Failure(error._cause, name, message, line, file=file)
    refusal = written and isinstance(error, ValueError)
    return Failure("caller" if refusal else "skill", name, message, line, refusal, file)


def out_of_memory(limits: Limits) -> str:
    return f"the run needed more than its {limits.memory_bytes >> 20} MiB of memory (JINGU_RUN_MEMORY_MB)"


def out_of_disk(limits: Limits) -> Failure:
    reason = f"the run filled its scratch folder of {limits.disk_bytes >> 20} MiB (JINGU_RUN_DISK_MB)"
    return Failure("skill", "DiskFull", reason)


def message_of(error: BaseException) -> str:
    try:
        text = str(error)
    except BaseException:  # noqa: BLE001 - the skill's own __str__ may raise anything
        return "(the error's message could not be made)"
    return text if len(text) <= _MESSAGE_CHARS else text[:_MESSAGE_CHARS] + "..."


def read_failure(fields: Any) -> Failure:
    """Checks a failure that a worker reported. Raises ValueError."""
    match fields:
        case [
            "skill" | "caller" | "environment" as cause,
            str(kind),
            str(text),
            int() | None as line,
            bool(refusal),
            str(file),
            str(traceback),
        ]:
            return Failure(cause, kind, text, line, refusal, file, traceback)
    raise ValueError("not a failure")
