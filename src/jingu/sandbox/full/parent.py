"""The warm process that `full` runs fork from. It imports libraries, and never reads a skill or an input.

It stands behind the walls itself, since importing a library runs that library's code. For each run the server
sends it five descriptors. It kills the run's process group when the worker ends or the server's end of the link
closes, and writes there how the worker died. When the control socket closes, it kills every run and exits.
"""

from __future__ import annotations

import contextlib
import gc
import importlib
import os
import resource
import select
import signal
import site
import socket
import sys
from typing import Any

from jingu.sandbox.full import processes, walls
from jingu.sandbox.full.clock import LibraryChance, WallClock
from jingu.sandbox.full.job import Job
from jingu.sandbox.full.network import Network
from jingu.sandbox.full.worker import Worker
from jingu.sandbox.kernel import EVERYTHING, EXECUTE, READ, Kernel, missing_walls
from jingu.sandbox.seccomp import ALLOW
from jingu.sandbox.types import Limits
from jingu.sandbox.wire import Line, encode, frame

_THREAD_STACKS = 1 << 30
"""Stacks count against the limit on data, used or not. The watchdog enforces what is really used."""
_OPEN_FILES = 512
_NICENESS = 10


def main(settings: dict[str, Any], directory: str, private: list[str], preloaded: set[str]) -> None:
    """Serves forks. It returns only in a worker that has run a script, which then exits as Python does."""
    parent = _Parent(Limits(**settings), directory, private)
    fds = parent.serve()
    parent.become_worker(fds, preloaded).run()


class _Parent:
    def __init__(self, limits: Limits, directory: str, private: list[str]) -> None:
        self._limits, self._directory = limits, directory
        self._clock, self._chance = WallClock(), LibraryChance()
        self._network = Network(os.path.join(directory, "tls.pem"))
        for part in (self._clock, self._chance, self._network):
            part.install()
        self._clock.start(os.stat(directory).st_mtime, waits=True)
        processes.install(limits.processes)
        self._control = socket.socket(fileno=os.dup(0))
        os.dup2(1, 0)
        self._links: dict[int, int] = {}  # by the worker's process id
        self._poll, self._wakeup = select.poll(), os.pipe()
        self._tried: set[str] = {"this", "antigravity"}  # importing these is what they do
        self._pid = os.getpid()
        self._confine(private)
        site.main()  # only now, since it runs the environment's .pth files

    def _confine(self, private: list[str]) -> None:
        kernel = self._kernel = Kernel()
        resource.setrlimit(resource.RLIMIT_CORE, (0, 0))
        with contextlib.suppress(OSError), open("/proc/self/oom_score_adj", "w") as score:
            score.write("1000")  # when the machine runs short, runs go before the server does
        os.nice(_NICENESS)  # so that a fork loop cannot starve the watchdog
        self._grants = walls.shared_grants(os.environ["VIRTUAL_ENV"], private)
        self._stay_in_group = kernel.filter(walls.STAY_IN_GROUP, otherwise=ALLOW)
        own = [(os.path.join(self._directory, name), EVERYTHING) for name in ("home", "runs")]
        # Landlock itself keeps the memory and environment of other processes in /proc out of reach.
        own += [(os.path.join(self._directory, "folders"), READ | EXECUTE), ("/proc", READ)]
        kernel.adopt_orphans()
        kernel.drop_capabilities()
        self._raise_walls(own, kernel.filter(walls.rules(kernel.landlock_abi)))

    def _raise_walls(self, grants: list[tuple[str, int]], seccomp_filter: bytes) -> None:
        down = missing_walls(
            self._kernel.confine(self._kernel.ruleset([*self._grants, *grants]), seccomp_filter)
        )
        if down and not self._limits.unwalled:
            os._exit(1)

    def serve(self) -> list[int]:
        """Forks workers until the server goes. Returns, with its descriptors, only in a new worker."""
        woken, wake = self._wakeup
        os.set_blocking(wake, False)
        signal.set_wakeup_fd(wake, warn_on_full_buffer=False)
        signal.signal(signal.SIGCHLD, lambda *_: None)
        self._poll.register(self._control, select.POLLIN)
        self._poll.register(woken, select.POLLIN)
        while True:
            ready = {fd for fd, _ in self._poll.poll()}
            for pid, link in self._links.items():
                if link in ready:
                    self._poll.unregister(link)
                    _kill_group(pid)
            if woken in ready:
                os.read(woken, 4096)
                self._reap()
            if self._control.fileno() in ready and (fds := self._accept()):
                return fds

    def _accept(self) -> list[int]:
        data, fds, _, _ = socket.recv_fds(self._control, 1, 5)
        if not data:
            for pid in self._links:
                _kill_group(pid)
            os._exit(0)
        self._preload(fds[0])
        with contextlib.suppress(OSError):
            if (pid := os.fork()) == 0:
                return fds
            with contextlib.suppress(OSError):
                os.setpgid(pid, pid)  # the worker does the same; whichever comes first, the group exists
            self._links[pid] = fds.pop(0)
            self._poll.register(self._links[pid], select.POLLHUP)
        for fd in fds:
            os.close(fd)
        return []

    def _preload(self, link: int) -> None:
        """Imports the libraries that the server names on the link."""
        wanted = [name for name in os.read(link, 1 << 16).decode().split() if name not in self._tried]
        for name in wanted:
            self._tried.add(name)
            with contextlib.suppress(BaseException):  # the run will meet the same error, with its line
                importlib.import_module(name)
                if "numpy" in sys.modules:
                    importlib.import_module("numpy.random")  # so that it can be seeded
        if wanted or not gc.get_freeze_count():
            gc.freeze()  # or the first collection in each worker would copy every page
            sys.stdout.flush()

    def _reap(self) -> None:
        with contextlib.suppress(ChildProcessError):
            while ended := os.waitid(os.P_ALL, 0, os.WEXITED | os.WNOHANG | os.WNOWAIT):
                link = self._links.pop(ended.si_pid, None)
                if link is not None:
                    _kill_group(ended.si_pid)  # before the id is free for another process
                status = os.waitstatus_to_exitcode(os.waitpid(ended.si_pid, 0)[1])
                if link is not None:
                    with contextlib.suppress(KeyError):
                        self._poll.unregister(link)
                    with contextlib.suppress(OSError):
                        os.set_blocking(link, False)
                        os.write(link, frame(encode(["died", status])))
                    os.close(link)

    def become_worker(self, fds: list[int], preloaded: set[str]) -> Worker:
        link, *streams, outbox = fds
        os.setpgid(0, 0)
        self._kernel.die_with_parent()
        if os.getppid() != self._pid:
            os._exit(1)
        signal.set_wakeup_fd(-1)
        signal.signal(signal.SIGCHLD, signal.SIG_DFL)
        self._control.close()
        for number, fd in enumerate(streams):
            os.dup2(fd, number)
        for fd in (*streams, *self._wakeup, *self._links.values()):
            os.close(fd)
        for fd in (link, outbox):
            os.set_inheritable(fd, False)
        line = Line(link)
        line.send(encode(["started", os.getpid()]))
        job = Job(**line.receive())
        self._limit_resources()
        grants = [
            (job.scratch, EVERYTHING),
            (os.path.dirname(job.folder), READ | EXECUTE),
            ("/proc/self", READ),
        ]
        grants.append((os.path.join(self._directory, "home"), READ))  # caches that imports have left there
        self._raise_walls(grants, self._stay_in_group)
        return Worker(job, self._limits, line, outbox, self._clock, self._chance, self._network, preloaded)

    def _limit_resources(self) -> None:
        """Bounds each process and file. The watchdog bounds their totals."""
        limits = self._limits
        caps = {resource.RLIMIT_FSIZE: limits.disk_bytes, resource.RLIMIT_NOFILE: _OPEN_FILES}
        with contextlib.suppress(OSError), open("/proc/self/statm", "rb", buffering=0) as statm:
            used = int(statm.read().split()[5]) * resource.getpagesize()
            caps[resource.RLIMIT_DATA] = used + limits.memory_bytes + _THREAD_STACKS
        for kind, cap in caps.items():
            with contextlib.suppress(ValueError):  # it is lower already
                resource.setrlimit(kind, (cap, cap))


def _kill_group(pid: int) -> None:
    with contextlib.suppress(OSError):
        os.killpg(pid, signal.SIGKILL)
