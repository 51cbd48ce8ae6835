"""Wall 3: seccomp and Landlock, through raw system calls so that no library need be installed."""

from __future__ import annotations

import contextlib
import ctypes
import os
import signal
import struct
import sys
from collections.abc import Iterable

ON = "on"

# Numbers on (x86_64, aarch64). Nothing here makes a socket, process or signal, or changes a file.
_ALLOWED: dict[str, tuple[int, int | None]] = {
    "read": (0, 63),
    "write": (1, 64),
    "setitimer": (38, 103),
    "clock_gettime": (228, 113),
    "mmap": (9, 222),
    "munmap": (11, 215),
    "brk": (12, 214),
    "mremap": (25, 216),
    "mprotect": (10, 226),
    "madvise": (28, 233),
    "close": (3, 57),
    "stat": (4, None),
    "fstat": (5, 80),
    "lstat": (6, None),
    "newfstatat": (262, 79),
    "statx": (332, 291),
    "lseek": (8, 62),
    "pread64": (17, 67),
    "readv": (19, 65),
    "getdents64": (217, 61),
    "getcwd": (79, 17),
    "rt_sigaction": (13, 134),
    "rt_sigprocmask": (14, 135),
    "rt_sigreturn": (15, 139),
    "restart_syscall": (219, 128),
    "futex": (202, 98),
    "sched_yield": (24, 124),
    "clock_getres": (229, 114),
    "gettimeofday": (96, 169),
    "clock_nanosleep": (230, 115),
    "nanosleep": (35, 101),
    "getpid": (39, 172),
    "gettid": (186, 178),
    "getrandom": (318, 278),
    "uname": (63, 160),
    "exit": (60, 93),
    "exit_group": (231, 94),
}
_WRITING = os.O_WRONLY | os.O_RDWR | os.O_CREAT | os.O_TRUNC
# Allowed unless the argument at the given position has one of the given bits.
_GUARDED: dict[str, tuple[tuple[int, int | None], int, int]] = {
    "open": ((2, None), 1, _WRITING),
    "openat": ((257, 56), 2, _WRITING),
    "fcntl": ((72, 25), 1, 0xFFFFFFFC),  # up to F_GETFL: F_SETOWN could aim SIGIO at another process
}
_MACHINES = {"x86_64": (0, 0xC000003E), "aarch64": (1, 0xC00000B7)}

_LOAD, _IF_EQUAL, _IF_ANY_BIT, _RETURN = 0x20, 0x15, 0x45, 0x06
_ALLOW, _EPERM, _KILL = 0x7FFF0000, 0x00050001, 0x80000000
_SET_PDEATHSIG, _GET_SECCOMP, _SET_SECCOMP, _SET_NO_NEW_PRIVS = 1, 21, 22, 38
_CREATE_RULESET, _ADD_RULE, _RESTRICT_SELF = 444, 445, 446
_READ_FILE, _READ_DIR = 4, 8


def seccomp_filter(machine: str) -> bytes:
    """The BPF program for a processor: listed calls pass and all others fail with EPERM."""
    column, architecture = _MACHINES[machine]
    allow, deny = (_RETURN, 0, 0, _ALLOW), (_RETURN, 0, 0, _EPERM)
    steps = [(_LOAD, 0, 0, 4), (_IF_EQUAL, 1, 0, architecture), (_RETURN, 0, 0, _KILL), (_LOAD, 0, 0, 0)]
    for numbers in _ALLOWED.values():
        if (number := numbers[column]) is not None:
            steps += [(_IF_EQUAL, 0, 1, number), allow]
    for numbers, position, bits in _GUARDED.values():
        if (number := numbers[column]) is not None:
            steps += [(_IF_EQUAL, 0, 4, number), (_LOAD, 0, 0, 16 + 8 * position)]
            steps += [(_IF_ANY_BIT, 0, 1, bits), deny, allow]
    return b"".join(struct.pack("HBBI", *step) for step in [*steps, deny])


class Kernel:
    """Prepares the walls once, in the helper, so that raising them costs each worker a few calls."""

    def __init__(self) -> None:
        self.ruleset = -1
        self.walls = dict.fromkeys(("seccomp", "landlock"), "needs Linux")
        if sys.platform != "linux":
            return
        libc = ctypes.CDLL(None, use_errno=True)
        self._prctl, self._syscall = libc.prctl, libc.syscall
        machine = os.uname().machine
        if machine not in _MACHINES or sys.maxsize < 2**32:
            self.walls = dict.fromkeys(self.walls, "needs 64-bit Python on x86_64 or aarch64")
            return
        self._filter = ctypes.create_string_buffer(seccomp_filter(machine))
        self._abi = self._call(self._syscall, _CREATE_RULESET, 0, 0, 1)
        self._note("landlock", self._abi)
        self._note("seccomp", self._call(self._prctl, _GET_SECCOMP))

    @staticmethod
    def _call(function: ctypes._NamedFuncPointer, *args: int | bytes) -> int:
        # Both functions are variadic, and the kernel insists that unused arguments be zero.
        padded = (*args, 0, 0, 0, 0)[:5]
        return int(function(*(ctypes.c_long(a) if isinstance(a, int) else a for a in padded)))

    def _note(self, wall: str, result: int) -> None:
        reason = f"the kernel or container does not offer it ({os.strerror(ctypes.get_errno())})"
        self.walls[wall] = ON if result >= 0 else reason

    def allow_reading(self, paths: Iterable[str]) -> None:
        """Builds the Landlock rules: `paths` may be read, and nothing else may be touched."""
        if self.walls["landlock"] != ON:
            return
        rights = {1: 13, 2: 14, 3: 15, 4: 15}.get(self._abi, 16)
        handled = struct.pack("QQQ", (1 << rights) - 1, 3 * (self._abi >= 4), 3 * (self._abi >= 6))
        self.ruleset = self._call(self._syscall, _CREATE_RULESET, handled, len(handled))
        self._note("landlock", self.ruleset)
        for path in paths:
            with contextlib.suppress(OSError):
                fd = os.open(path, os.O_RDONLY)
                access = _READ_FILE | (_READ_DIR if os.path.isdir(path) else 0)
                self._call(self._syscall, _ADD_RULE, self.ruleset, 1, struct.pack("=Qi", access, fd))
                os.close(fd)

    def die_with_parent(self) -> None:
        if sys.platform == "linux":
            self._call(self._prctl, _SET_PDEATHSIG, signal.SIGKILL)

    def confine(self) -> dict[str, str]:
        """Raises the walls around this process for good, and says which of them stand."""
        if ON in self.walls.values():
            self._call(self._prctl, _SET_NO_NEW_PRIVS, 1)
        if self.walls["landlock"] == ON:
            self._note("landlock", self._call(self._syscall, _RESTRICT_SELF, self.ruleset))
            os.close(self.ruleset)
        if self.walls["seccomp"] == ON:
            program = struct.pack("HP", len(self._filter) // 8, ctypes.addressof(self._filter))
            self._note("seccomp", self._call(self._prctl, _SET_SECCOMP, 2, program))
        return self.walls
