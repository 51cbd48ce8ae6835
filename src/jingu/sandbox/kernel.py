"""Raises the kernel's walls, seccomp and Landlock, through raw system calls so that no library is needed."""

from __future__ import annotations

import contextlib
import ctypes
import os
import signal
import struct
import sys
from collections.abc import Iterable

from jingu.sandbox.seccomp import ALLOW, DENY, MACHINES, Rule, compile_filter, has_any

ON = "on"

PLAIN_RULES = (
    Rule(
        """read write setitimer clock_gettime mmap munmap brk mremap mprotect madvise close stat fstat lstat
        newfstatat statx lseek pread64 readv getdents64 getcwd rt_sigaction rt_sigprocmask rt_sigreturn
        restart_syscall futex sched_yield clock_getres gettimeofday clock_nanosleep nanosleep getpid gettid
        getrandom uname exit exit_group""",
        ALLOW,
    ),
    Rule("open", DENY, has_any(1, os.O_WRONLY | os.O_RDWR | os.O_CREAT | os.O_TRUNC)),
    Rule("openat", DENY, has_any(2, os.O_WRONLY | os.O_RDWR | os.O_CREAT | os.O_TRUNC)),
    Rule("fcntl", DENY, has_any(1, 0xFFFFFFFC)),  # up to F_GETFL: F_SETOWN could aim SIGIO at another process
    Rule("open openat fcntl", ALLOW),
)
"""For the `plain` runtime. Nothing here makes a socket, process or signal, or changes a file."""

# Landlock's rights.
EXECUTE, WRITE_FILE, READ_FILE, READ_DIR = 1, 2, 4, 8
READ = READ_FILE | READ_DIR
_TRUNCATE, _DEVICES = 1 << 14, 1 << 6 | 1 << 11 | 1 << 15
EVERYTHING = 0xFFFF & ~_DEVICES
_ON_FILES = EXECUTE | WRITE_FILE | READ_FILE | _TRUNCATE

_SET_PDEATHSIG, _GET_SECCOMP, _SET_SECCOMP, _SET_CHILD_SUBREAPER, _SET_NO_NEW_PRIVS = 1, 21, 22, 36, 38
_CREATE_RULESET, _ADD_RULE, _RESTRICT_SELF = 444, 445, 446
_CAPABILITIES_V3, _CAP_DAC_READ_SEARCH = 0x20080522, 1 << 2


class Kernel:
    """What this machine's kernel offers. `walls` has "on" for each wall, or why not."""

    def __init__(self) -> None:
        self.walls = dict.fromkeys(("seccomp", "landlock"), "needs Linux")
        self.landlock_abi = 0
        if sys.platform != "linux":
            return
        self._libc = ctypes.CDLL(None, use_errno=True)
        self._prctl, self._syscall = self._libc.prctl, self._libc.syscall
        if os.uname().machine not in MACHINES or sys.maxsize < 2**32:
            self.walls = dict.fromkeys(self.walls, "needs 64-bit Python on x86_64 or aarch64")
            return
        self.landlock_abi = self._call(self._syscall, _CREATE_RULESET, 0, 0, 1)
        self._note("landlock", self.landlock_abi)
        self._note("seccomp", self._call(self._prctl, _GET_SECCOMP))

    @staticmethod
    def _call(function: ctypes._NamedFuncPointer, *args: int | bytes) -> int:
        # These functions are variadic, and the kernel insists that unused arguments be zero.
        padded = (*args, 0, 0, 0, 0)[:5]
        return int(function(*(ctypes.c_long(a) if isinstance(a, int) else a for a in padded)))

    def _note(self, wall: str, result: int) -> None:
        reason = f"the kernel or container does not offer it ({os.strerror(ctypes.get_errno())})"
        self.walls[wall] = ON if result >= 0 else reason

    def filter(self, rules: Iterable[Rule], otherwise: int = DENY) -> bytes:
        """Compiles a seccomp filter for `confine`."""
        return compile_filter(os.uname().machine, rules, otherwise) if self.walls["seccomp"] == ON else b""

    def ruleset(self, grants: Iterable[tuple[str, int]], *, files_only: bool = False) -> int:
        """Builds a Landlock ruleset for `confine`: each path has its rights, and nothing else may be touched."""
        if self.walls["landlock"] != ON:
            return -1
        abi = self.landlock_abi
        known = (1 << {1: 13, 2: 14, 3: 15, 4: 15}.get(abi, 16)) - 1
        handled = struct.pack("QQQ", known, 3 * (abi >= 4), 3 * (abi >= 6))  # files, TCP, signals
        if files_only:
            handled = struct.pack("Q", known & EVERYTHING)
        ruleset = self._call(self._syscall, _CREATE_RULESET, handled, len(handled))
        self._note("landlock", ruleset)
        for path, rights in grants:
            with contextlib.suppress(OSError):
                fd = os.open(path, os.O_PATH)
                access = rights & known & (EVERYTHING if os.path.isdir(fd) else _ON_FILES)
                self._call(self._syscall, _ADD_RULE, ruleset, 1, struct.pack("=Qi", access, fd))
                os.close(fd)
        return ruleset

    def die_with_parent(self) -> None:
        if sys.platform == "linux":
            self._call(self._prctl, _SET_PDEATHSIG, signal.SIGKILL)

    def adopt_orphans(self) -> None:
        if sys.platform == "linux":
            self._call(self._prctl, _SET_CHILD_SUBREAPER, 1)

    def drop_capabilities(self) -> None:
        """Gives up root's powers, all but reading other users' files, among which Python itself may be."""
        if sys.platform == "linux":
            header = struct.pack("Ii", _CAPABILITIES_V3, 0)
            for kept in (_CAP_DAC_READ_SEARCH, 0):  # a process that lacks it cannot keep it
                if self._libc.capset(header, struct.pack("6I", kept, kept, 0, 0, 0, 0)) == 0:
                    break

    def drop_some_capabilities(self, numbers: Iterable[int]) -> None:
        header, sets = struct.pack("Ii", _CAPABILITIES_V3, 0), ctypes.create_string_buffer(24)
        self._libc.capget(header, sets)
        kept = ~sum(1 << number for number in numbers)
        words = (word & kept >> 32 * (index // 3) for index, word in enumerate(struct.unpack("6I", sets.raw)))
        self._libc.capset(header, struct.pack("6I", *words))

    def confine(self, ruleset: int, seccomp_filter: bytes) -> dict[str, str]:
        """Raises the walls around this process for good, and says which of them stand."""
        if ON in self.walls.values():
            self._call(self._prctl, _SET_NO_NEW_PRIVS, 1)
        if self.walls["landlock"] == ON:
            self._note("landlock", self._call(self._syscall, _RESTRICT_SELF, ruleset))
            os.close(ruleset)
        if self.walls["seccomp"] == ON and seccomp_filter:
            steps = ctypes.create_string_buffer(seccomp_filter)
            program = struct.pack("HP", len(seccomp_filter) // 8, ctypes.addressof(steps))
            self._note("seccomp", self._call(self._prctl, _SET_SECCOMP, 2, program))
        return self.walls


def missing_walls(walls: dict[str, str]) -> str:
    """Says which of the kernel's walls are down and why, or ''."""
    return "; ".join(f"{name}: {walls[name]}" for name in ("seccomp", "landlock") if walls[name] != ON)
