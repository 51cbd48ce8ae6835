"""The small process, with no secrets, that workers fork from.

The server hands it one end of a socket for each worker that it wants. The helper keeps a copy, kills the
worker when the server's end closes, and writes there how the worker died. When the control socket closes,
as it does however the server ends, the helper kills every worker and exits.
"""

from __future__ import annotations

import contextlib
import gc
import os
import resource
import select
import signal
import socket
import sys
import warnings
from typing import Any, NoReturn

from jingu.sandbox.kernel import PLAIN_RULES, READ, Kernel
from jingu.sandbox.modules import readable_paths
from jingu.sandbox.runtime import Runtime
from jingu.sandbox.types import Limits
from jingu.sandbox.wire import INT_DIGITS, encode, frame
from jingu.sandbox.worker import Worker

_STACK_ROOM = 32 << 20


def main(settings: dict[str, Any]) -> NoReturn:
    limits = Limits(**settings)
    warnings.simplefilter("ignore")
    sys.set_int_max_str_digits(INT_DIGITS)
    sys.dont_write_bytecode = True
    os.environ.clear()
    if limits.extra_modules:
        # Threads do not survive a fork, and a worker may not start any.
        os.environ.update(OMP_NUM_THREADS="1", OPENBLAS_NUM_THREADS="1")
    runtime = Runtime(limits)
    gc.freeze()  # or the first collection in each worker would copy every page
    _Helper(runtime).serve()


class _Helper:
    def __init__(self, runtime: Runtime) -> None:
        self._runtime, self._kernel = runtime, Kernel()
        # Prepared once, so that raising the walls costs each worker only a few calls.
        self._ruleset = self._kernel.ruleset(
            (path, READ) for path in readable_paths(runtime.limits.extra_modules)
        )
        self._filter = self._kernel.filter(PLAIN_RULES)
        self._control = socket.socket(fileno=0)
        self._workers: dict[int, int] = {}  # socket by process id
        self._poll = select.poll()
        self._wakeup = os.pipe()

    def serve(self) -> NoReturn:
        server = os.getppid()
        woken, wake = self._wakeup
        os.set_blocking(wake, False)
        signal.set_wakeup_fd(wake, warn_on_full_buffer=False)
        signal.signal(signal.SIGCHLD, lambda *_: None)
        self._poll.register(self._control, select.POLLIN)
        self._poll.register(woken, select.POLLIN)
        try:
            while os.getppid() == server:
                ready = {fd for fd, _ in self._poll.poll(1000)}
                for pid, fd in self._workers.items():
                    if fd in ready:
                        self._poll.unregister(fd)
                        os.kill(pid, signal.SIGKILL)
                if woken in ready:
                    os.read(woken, 4096)
                    self._reap()
                if self._control.fileno() in ready and not self._accept():
                    break
        finally:
            for pid in self._workers:
                os.kill(pid, signal.SIGKILL)
            for pid in self._workers:
                os.waitpid(pid, 0)
        os._exit(0)

    def _accept(self) -> bool:
        data, fds, _, _ = socket.recv_fds(self._control, 1, 1)
        for fd in fds:
            helper = os.getpid()
            try:
                pid = os.fork()
            except OSError:
                os.close(fd)
                continue
            if pid == 0:
                try:
                    self._become_worker(fd, helper)
                finally:
                    os._exit(1)
            self._workers[pid] = fd
            self._poll.register(fd, select.POLLHUP)
        return bool(data)

    def _reap(self) -> None:
        while self._workers:
            pid, status = os.waitpid(-1, os.WNOHANG)
            if pid == 0:
                return
            fd = self._workers.pop(pid)
            with contextlib.suppress(KeyError):
                self._poll.unregister(fd)
            with contextlib.suppress(OSError):
                os.set_blocking(fd, False)
                os.write(fd, frame(encode(["died", os.waitstatus_to_exitcode(status)])))
            os.close(fd)

    def _become_worker(self, fd: int, helper: int) -> None:
        kernel = self._kernel
        kernel.die_with_parent()
        if os.getppid() != helper:
            return
        signal.set_wakeup_fd(-1)
        signal.signal(signal.SIGCHLD, signal.SIG_DFL)
        os.set_blocking(fd, True)
        for inherited in (0, 2):
            os.dup2(1, inherited)  # /dev/null, in place of the control socket and the server's log
        for other in (*self._wakeup, *self._workers.values()):
            os.close(other)
        process = _limit_resources(self._runtime.limits.memory_bytes)
        Worker(self._runtime, fd).serve(
            {"language": "on", "process": process, **kernel.confine(self._ruleset, self._filter)}
        )


def _limit_resources(memory_bytes: int) -> str:
    resource.setrlimit(resource.RLIMIT_CORE, (0, 0))
    with contextlib.suppress(OSError), open("/proc/self/oom_score_adj", "wb", buffering=0) as score:
        score.write(b"1000")  # when the machine runs short, a worker goes before the server does
    try:
        with open("/proc/self/statm", "rb", buffering=0) as statm:
            sizes = [int(pages) * resource.getpagesize() + memory_bytes for pages in statm.read().split()]
        # The heap runs out first, with a MemoryError. A stack that could not grow would be a crash.
        resource.setrlimit(resource.RLIMIT_DATA, (sizes[5], sizes[5]))
        resource.setrlimit(resource.RLIMIT_AS, (sizes[0] + _STACK_ROOM, sizes[0] + _STACK_ROOM))
    except (OSError, ValueError):
        return "no memory limit on this system"
    return "on"
