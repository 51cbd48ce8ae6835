"""Watches each `full` run's totals of memory, processes and disk. The kernel limits only single ones."""

from __future__ import annotations

import contextlib
import os
import stat
import threading
import time
from collections import defaultdict
from collections.abc import Callable, Iterator
from dataclasses import dataclass
from pathlib import Path

from jingu.sandbox.failures import out_of_disk, out_of_memory
from jingu.sandbox.types import Failure, Limits

_INTERVAL_S = 0.02
_THREADS_PER_PROCESS = 8
_MOST_FILES = 20_000


@dataclass(frozen=True)
class Watched:
    parent: int
    scratch: Path
    printed_bytes: Callable[[], int]
    on_excess: Callable[[Failure], None]
    """Called in the watchdog's thread."""


_Check = Callable[[list[int], Watched], Failure | None]


class Watchdog:
    """Has threads of its own while there are runs, so that a busy event loop does not delay it.

    Processes are counted apart from the rest: reading a process's memory can block while it forks.
    """

    def __init__(self, limits: Limits) -> None:
        self._limits = limits
        self._groups: dict[int, Watched] = {}
        self._lock = threading.Lock()
        self._patrolling: set[_Check] = set()

    @contextlib.contextmanager
    def watching(self, group: int, watched: Watched) -> Iterator[None]:
        with self._lock:
            self._groups[group] = watched
            for check in {self._check_processes, self._check_usage} - self._patrolling:
                threading.Thread(target=self._patrol, args=[check], name="watchdog", daemon=True).start()
                self._patrolling.add(check)
        try:
            yield
        finally:
            with self._lock:
                del self._groups[group]

    def _patrol(self, check: _Check) -> None:
        while True:
            time.sleep(_INTERVAL_S)
            with self._lock:
                groups = dict(self._groups)
                if not groups:
                    self._patrolling.remove(check)
                    return
            members = processes_by(os.getpgid)
            for group, watched in groups.items():
                try:
                    failure = check(members[group], watched)
                except Exception as error:  # noqa: BLE001 - a run that cannot be watched must not go on
                    failure = Failure("environment", "WorkerLost", f"the run could not be watched: {error!r}")
                with self._lock:
                    if failure and group in self._groups:
                        watched.on_excess(failure)

    def _check_processes(self, pids: list[int], watched: Watched) -> Failure | None:
        if len(pids) <= self._limits.processes:
            return None
        reason = f"the run had more than {self._limits.processes} processes (JINGU_RUN_PROCESSES)"
        return Failure("skill", "TooManyProcesses", reason)

    def _check_usage(self, pids: list[int], watched: Watched) -> Failure | None:
        limits = self._limits
        if failure := self._check_processes(pids, watched):
            return failure
        threads, resident = _totals(pids, "status", (b"Threads:",), (b"RssAnon:", b"RssShmem:"))
        if threads > (most := limits.processes * _THREADS_PER_PROCESS):
            return Failure("skill", "TooManyProcesses", f"the run had more than {most} threads")
        # The first figure is cheap, but counts what a fork shares with its parent. The second is slow.
        if resident << 10 > limits.memory_bytes and _own_memory(pids, watched.parent) > limits.memory_bytes:
            return Failure("skill", "MemoryError", out_of_memory(limits))
        with contextlib.suppress(OSError, ValueError):  # the run has just ended
            if watched.printed_bytes() > limits.output_bytes:
                return printed_too_much(limits)
        return disk_excess(watched.scratch, pids, limits)


def printed_too_much(limits: Limits) -> Failure:
    return Failure("skill", "OutputTooLarge", f"the run printed more than {limits.output_bytes:,} bytes")


def processes_by(key: Callable[[int], int]) -> defaultdict[int, list[int]]:
    """Sorts the machine's processes by group or session. Empty where there is no /proc."""
    found = defaultdict(list)
    with contextlib.suppress(FileNotFoundError):
        for name in filter(str.isdigit, os.listdir("/proc")):
            with contextlib.suppress(OSError):
                found[key(int(name))].append(int(name))
    return found


def _own_memory(pids: list[int], parent: int) -> int:
    """Returns the bytes that a run holds, without its share of the libraries that its parent imported."""
    (held,) = _totals(pids, "smaps_rollup", (b"Pss_Anon:", b"Pss_Shmem:", b"SwapPss:"))
    whole, parents_share = _totals([parent], "smaps_rollup", (b"Anonymous:",), (b"Pss_Anon:",))
    return (held - (whole - parents_share)) << 10


def _totals(pids: list[int], file: str, *fields: tuple[bytes, ...]) -> list[int]:
    """Sums each group of fields over the processes."""
    totals = [0] * len(fields)
    for pid in pids:
        for line in _read_proc(pid, file).splitlines():
            for index, names in enumerate(fields):
                if line.startswith(names):
                    totals[index] += int(line.split()[1])
    return totals


def _read_proc(pid: int, file: str) -> bytes:
    with contextlib.suppress(OSError):
        text = Path(f"/proc/{pid}/{file}").read_bytes()
        if b"RssAnon:" in text or b"Pss_Anon:" in text:
            return text
    # A process whose first thread has exited shows its memory only under the others.
    with contextlib.suppress(OSError, IndexError):
        return Path(f"/proc/{pid}/task/{os.listdir(f'/proc/{pid}/task')[-1]}/{file}").read_bytes()
    return b""


def disk_excess(scratch: Path, pids: list[int], limits: Limits) -> Failure | None:
    """Counts the scratch folder, and the files that have been deleted from it but are still open."""
    sizes: dict[int, int] = {}
    try:
        for count, found in enumerate(_walk(str(scratch))):
            sizes[found.st_ino] = found.st_blocks * 512
            if count > _MOST_FILES:
                return Failure("skill", "DiskFull", f"the run made more than {_MOST_FILES:,} files")
    except OSError:  # so deep, or so locked, that it cannot be counted
        return out_of_disk(limits)
    for pid in pids:
        with contextlib.suppress(OSError), os.scandir(f"/proc/{pid}/fd") as fds:
            for fd in fds:
                with contextlib.suppress(OSError):
                    if (found := fd.stat()).st_nlink == 0:
                        sizes[found.st_ino] = found.st_blocks * 512
    return out_of_disk(limits) if sum(sizes.values()) >= limits.disk_bytes else None


def _walk(top: str) -> Iterator[os.stat_result]:
    pending = [top]
    while pending:
        with contextlib.suppress(FileNotFoundError, NotADirectoryError), os.scandir(pending.pop()) as entries:
            for entry in entries:
                with contextlib.suppress(FileNotFoundError):
                    found = entry.stat(follow_symlinks=False)
                    yield found
                    if stat.S_ISDIR(found.st_mode):
                        pending.append(entry.path)
