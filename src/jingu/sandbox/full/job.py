"""What the server tells a `full` worker to do."""

from __future__ import annotations

import signal
from dataclasses import dataclass
from typing import Any

STOP = signal.SIGXCPU
"""Asks a worker to say where it is, and exit."""


@dataclass(frozen=True)
class Job:
    folder: str
    """The skill's files, read-only."""
    scratch: str
    """All that the run may write. It holds `work`, the working directory, with `home` and `tmp`."""
    main: str
    """The path, in the folder, of the module or script."""
    entry: str
    """The function to call, or '' to run a script."""
    helpers: list[str]
    """The paths of the folder's modules that `main` imports."""
    input: dict[str, Any] | None
    """None only to run a module's top level."""
    files: dict[tuple[str, str], str]
    """Where each file of the input lies in the working directory, by its hash and name."""
    environ: dict[str, str]
    now: float
    seed: int
    waits: bool
