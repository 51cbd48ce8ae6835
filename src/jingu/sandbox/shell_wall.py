"""Starts a program that may use every file but Jingu's own, and cannot look into the server's process.

Landlock can only allow. So each folder above a hidden path is listed, and all else in it is allowed. Nothing can be
made or removed directly in those folders, or a hidden file could be moved out for the next command to read.
"""

from __future__ import annotations

import json
import os
import signal
import sys
from collections.abc import Iterator, Sequence
from contextlib import suppress
from pathlib import Path
from typing import NoReturn

from jingu.sandbox.kernel import EVERYTHING, ON, READ_DIR, Kernel

# Root's ways to another process's memory: modules, raw I/O, ptrace, administration, perf and BPF.
_PRYING_CAPABILITIES = (16, 17, 19, 21, 38, 39)


def walled(argv: Sequence[str], hidden: Sequence[Path], allowed: Sequence[Path]) -> list[str]:
    """Returns the command that runs `argv` behind the wall. `allowed` are folders inside hidden ones."""
    from jingu.sandbox.link import LOAD_JINGU

    paths = json.dumps([[os.path.realpath(path) for path in group] for group in (hidden, allowed)])
    boot = f"{LOAD_JINGU}from jingu.sandbox.shell_wall import main; main()"
    return [sys.executable, "-I", "-S", "-c", boot, paths, *argv]


def main() -> NoReturn:
    (hidden, allowed), argv = json.loads(sys.argv[1]), sys.argv[2:]
    kernel = Kernel()
    paths = [*_all_but(Path("/"), {Path(path) for path in hidden}), *allowed]
    ruleset = kernel.ruleset([("/", READ_DIR), *((str(path), EVERYTHING) for path in paths)], files_only=True)
    kernel.drop_some_capabilities(_PRYING_CAPABILITIES)
    if (state := kernel.confine(ruleset, b"")["landlock"]) != ON:
        sys.exit(f"The command was not run, since its wall could not be raised: {state}.")
    # Python ignores these, and a program would inherit that.
    for number in (signal.SIGPIPE, signal.SIGXFSZ):
        signal.signal(number, signal.SIG_DFL)
    try:
        os.execvp(argv[0], argv)
    except OSError as error:
        sys.exit(f"Cannot run {argv[0]}: {error.strerror}")


def _all_but(path: Path, hidden: set[Path]) -> Iterator[Path]:
    """Yields paths that together cover `path`, except for those hidden."""
    if path in hidden:
        return
    entries = {step for secret in hidden for step in (secret, *secret.parents[:-1]) if step.parent == path}
    if not entries:
        yield path
        return
    with suppress(OSError):
        entries |= set(path.iterdir())
    for entry in entries:
        if not os.path.islink(entry):
            yield from _all_but(entry, hidden)
