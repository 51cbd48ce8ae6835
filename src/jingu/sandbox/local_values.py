"""Describes the local variables at a failure, for the repairer. Only replays do this."""

from __future__ import annotations

import reprlib
import traceback
from contextlib import suppress
from types import FunctionType, ModuleType
from typing import Any

from jingu.sandbox.failures import OwnFile

_FRAMES, _NAMES, _VALUE_CHARS, _FRAME_CHARS = 3, 16, 240, 1000
_QUICK_REPRS = ("decimal.", "datetime.", "fractions.", "re.", "pathlib.", "bs4.element.", "pandas.", "numpy.")


class _ShortRepr(reprlib.Repr):
    """Shortens values. Of most objects it gives only the class, since a `__repr__` may be slow or have effects."""

    def __init__(self) -> None:
        super().__init__()
        self.maxlevel, self.maxdict, self.maxstring, self.maxother = 3, 8, _VALUE_CHARS, _VALUE_CHARS

    def repr_instance(self, x: Any, level: int) -> str:
        kind = type(x)
        if x is None or kind in (bool, float, complex) or f"{kind.__module__}.".startswith(_QUICK_REPRS):
            return super().repr_instance(x, level)
        return repr(x[:_VALUE_CHARS]) if kind is bytes else f"<{kind.__name__}>"


def local_values(error: BaseException, own_file: OwnFile) -> str:
    """Returns the skill's innermost frames with their variables, in about 3,000 characters at most."""
    if isinstance(error, MemoryError):
        return ""
    frames = [
        (f, line)
        for f, line in traceback.walk_tb(error.__traceback__)
        if own_file(f.f_code.co_filename) is not None
    ]
    short, parts = _ShortRepr(), []
    for frame, line in frames[-_FRAMES:]:
        values = []
        for name, value in list(frame.f_locals.items()):
            if (
                isinstance(name, str)
                and name[:1].isalpha()
                and type(value) not in (ModuleType, FunctionType, type)
            ):
                values.append((name, value))
        shown = ""
        # The variables that were set last are the likeliest to matter.
        for name, value in reversed(values[-_NAMES:]):
            with suppress(Exception):
                entry = f"  {name} = {short.repr(value)[:_VALUE_CHARS]}\n"
                if len(shown) + len(entry) <= _FRAME_CHARS:
                    shown = entry + shown
        parts.append(f"In {frame.f_code.co_name[:100]}, at line {line}:\n{shown}")
    return "".join(parts)
