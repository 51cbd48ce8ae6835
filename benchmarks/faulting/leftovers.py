"""Finds the processes and scratch folders that a killed server leaves behind. Linux only."""

import ctypes
import os
import signal
import time

from benchmarks.measuring import processes

GRACE_S = 30
_SET_CHILD_SUBREAPER = 36


class Leftovers:
    """While it is open, orphans become this process's children, so that none can go unseen."""

    def __init__(self, home, temporary, grace_s=GRACE_S):
        self._home, self._temporary, self._grace_s = home, temporary, grace_s
        self._scratch, self.orphans, self.folders = [], 0, 0

    def __enter__(self):
        self._own = set(processes.children(os.getpid()))
        ctypes.CDLL(None).prctl(_SET_CHILD_SUBREAPER, 1, 0, 0, 0)
        return self

    def __exit__(self, *_):
        self.after_kill()
        ctypes.CDLL(None).prctl(_SET_CHILD_SUBREAPER, 0, 0, 0, 0)

    def after_kill(self):
        """Returns a problem for each process that does not end by itself, and ends it."""
        self._wait(self._living)
        problems = []
        while living := self._living():
            for pid in living:
                problems.append(f"a process was left behind: {processes.read(pid, 'cmdline')[:200]!r}")
                os.kill(pid, signal.SIGKILL)
                os.waitpid(pid, 0)
        self._scratch = processes.scratch_left(self._home, self._temporary)
        self.folders += len(self._scratch)
        return problems

    def after_restart(self):
        """Returns a problem for each of the killed server's scratch files that the new one does not remove."""
        left = self._wait(lambda: [path for path in self._scratch if path.exists()])
        return [f"scratch was left behind: {path}" for path in left]

    def _living(self):
        while True:
            orphans = set(processes.children(os.getpid())) - self._own
            ended = [pid for pid in orphans if os.waitpid(pid, os.WNOHANG)[0]]
            self.orphans += len(ended)
            if not ended:  # Or their children may have been adopted meanwhile.
                return orphans

    def _wait(self, remaining):
        deadline = time.monotonic() + self._grace_s
        while (left := remaining()) and time.monotonic() < deadline:
            time.sleep(0.02)
        return left
