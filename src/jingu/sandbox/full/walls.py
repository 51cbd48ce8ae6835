"""The system calls and paths that the `full` runtime may use."""

from __future__ import annotations

import errno
import os
import sys
import zoneinfo
from collections.abc import Iterator, Sequence

from jingu.sandbox.kernel import EVERYTHING, EXECUTE, READ
from jingu.sandbox.seccomp import ALLOW, DENY, PRETEND, Rule, equals, fail_with, has_any

_HARMLESS = """read write readv writev pread64 pwrite64 preadv pwritev preadv2 pwritev2 lseek close close_range dup
dup2 dup3 pipe pipe2 sendfile copy_file_range splice fsync fdatasync flock fadvise64 ftruncate stat fstat lstat
newfstatat statx statfs fstatfs access faccessat faccessat2 readlink readlinkat getdents getdents64 getcwd chdir
fchdir umask creat mkdir mkdirat rmdir unlink unlinkat rename renameat renameat2 link linkat symlink symlinkat
mknod mknodat mmap munmap brk mremap mprotect madvise msync mincore membarrier get_mempolicy poll ppoll select
pselect6 epoll_create epoll_create1 epoll_ctl epoll_wait epoll_pwait epoll_pwait2 eventfd eventfd2 timerfd_create
timerfd_settime timerfd_gettime sendto recvfrom sendmsg recvmsg shutdown getsockname getpeername getsockopt
setsockopt rt_sigaction rt_sigprocmask rt_sigreturn rt_sigsuspend rt_sigpending rt_sigtimedwait sigaltstack
pause alarm getitimer setitimer restart_syscall futex set_robust_list set_tid_address rseq arch_prctl sched_yield
sched_getaffinity sched_getparam sched_getscheduler sched_get_priority_max sched_get_priority_min getcpu getpriority
time times gettimeofday clock_gettime clock_getres clock_nanosleep nanosleep getpid getppid gettid getpgrp getpgid
getsid getuid geteuid getgid getegid getresuid getresgid getgroups getrlimit setrlimit getrusage getrandom uname
sysinfo fork vfork execve execveat wait4 waitid pidfd_open exit exit_group"""
_NEW_NAMESPACE_OR_SIBLING = 0x7E028000
_F_SETOWN, _F_SETOWN_EX, _F_SETLEASE, _F_NOTIFY, _F_SETPIPE_SZ = 8, 15, 1024, 1026, 1031
_TCGETS, _TCGETS2, _TIOCGWINSZ = 0x5401, 0x802C542A, 0x5413
_FIONREAD, _FIONBIO, _FIONCLEX, _FIOCLEX = 0x541B, 0x5421, 0x5450, 0x5451
_PR_SET_PDEATHSIG, _PR_SET_NAME, _PR_GET_NAME, _PR_SET_SECCOMP, _PR_SET_NO_NEW_PRIVS = 1, 15, 16, 22, 38
_MAP_SHARED, _MAP_ANONYMOUS = 0x01, 0x20

STAY_IN_GROUP = (Rule("setpgid", PRETEND),)
"""Added once a run has its own process group, so that killing the group ends all that it started."""


def rules(landlock_abi: int) -> Iterator[Rule]:
    """Yields the seccomp rules for a parent and its runs. Landlock guards the calls that take a path."""
    # Shared memory with no file behind it could be hidden from the watchdog.
    yield Rule("mmap", DENY, has_any(3, _MAP_SHARED), has_any(3, _MAP_ANONYMOUS))
    yield Rule(_HARMLESS, ALLOW)
    if landlock_abi < 3:  # it does not guard truncating yet
        for name, flags in (("open", 1), ("openat", 2)):
            yield Rule(name, DENY, has_any(flags, os.O_WRONLY), has_any(flags, os.O_RDWR))
            yield Rule(name, ALLOW, has_any(flags, os.O_WRONLY | os.O_RDWR))
            yield Rule(name, DENY, has_any(flags, os.O_TRUNC))
    else:
        yield Rule("truncate", ALLOW)
    yield Rule("open openat", ALLOW)
    if landlock_abi >= 6:  # it keeps signals inside the run
        yield Rule("kill tkill tgkill pidfd_send_signal", ALLOW)
    # Landlock does not guard these, and copying or unpacking a file calls them.
    yield Rule("chmod fchmod fchmodat fchmodat2 chown fchown lchown fchownat utime utimes utimensat", PRETEND)
    yield Rule("setsid setpriority sched_setaffinity", PRETEND)
    yield Rule(
        "getxattr lgetxattr fgetxattr listxattr llistxattr flistxattr setxattr lsetxattr fsetxattr fallocate",
        fail_with(errno.EOPNOTSUPP),
    )
    # Their flags are out of a filter's sight. The C library falls back on the older calls.
    yield Rule("clone3 openat2", fail_with(errno.ENOSYS))
    yield Rule("clone", DENY, has_any(0, _NEW_NAMESPACE_OR_SIBLING))
    # asyncio needs a stream pair. A datagram pair could send to other addresses.
    yield Rule("socketpair", DENY, has_any(1, 0xE))
    yield Rule("socketpair", ALLOW, equals(0, 1), has_any(1, 1))
    for command in (_F_SETOWN, _F_SETOWN_EX, _F_SETLEASE, _F_NOTIFY, _F_SETPIPE_SZ):
        yield Rule("fcntl", DENY, equals(1, command))
    for request in (_TCGETS, _TCGETS2, _TIOCGWINSZ, _FIONREAD, _FIONBIO, _FIONCLEX, _FIOCLEX):
        yield Rule("ioctl", ALLOW, equals(1, request))
    yield Rule("ioctl", fail_with(errno.ENOTTY))
    for option in (_PR_SET_PDEATHSIG, _PR_SET_NAME, _PR_GET_NAME, _PR_SET_SECCOMP, _PR_SET_NO_NEW_PRIVS):
        yield Rule("prctl", ALLOW, equals(0, option))
    yield Rule("prlimit64", ALLOW, equals(0, 0))
    yield Rule("clone fcntl setpgid landlock_create_ruleset landlock_add_rule landlock_restrict_self", ALLOW)


_SYSTEM = """/bin /lib /lib64 /usr/bin /usr/lib /usr/lib64 /usr/libexec /usr/share /usr/local/bin /usr/local/lib
/usr/local/share /etc/alternatives /etc/fonts /etc/ld.so.cache /etc/localtime /etc/mime.types /etc/os-release
/etc/ssl/certs /etc/ssl/cert.pem /etc/ssl/openssl.cnf /etc/pki/tls/certs /etc/pki/ca-trust /etc/apache2/mime.types
/etc/httpd/mime.types /etc/httpd/conf/mime.types /usr/local/etc/mime.types /var/cache/fontconfig /dev/random
/dev/urandom /dev/zero /proc/cpuinfo /proc/meminfo /proc/stat /sys/devices/system/cpu"""


def shared_grants(environment: str, private: Sequence[str]) -> list[tuple[str, int]]:
    """Lists what every run may read: system programs and libraries, Python, and this environment.

    The folders in `private` are left out, even if the owner keeps them among those.
    """
    prefixes = {sys.base_prefix, sys.base_exec_prefix}
    python = [os.path.join(prefix, part) for prefix in prefixes for part in ("bin", "lib", "lib64", "ssl")]
    paths = {os.path.realpath(path) for path in (*_SYSTEM.split(), *python, *zoneinfo.TZPATH)}
    readable = [part for path in sorted(paths) if os.path.exists(path) for part in _without(path, private)]
    return [*((path, READ | EXECUTE) for path in (*readable, environment)), (os.devnull, EVERYTHING)]


def _without(path: str, private: Sequence[str]) -> Iterator[str]:
    """Yields paths that together cover `path`, except for the private folders in it."""
    if not any(f"{folder}/".startswith(f"{path}/") for folder in private):
        yield path
    elif path not in private:
        for entry in os.scandir(path):
            if not entry.is_symlink():
                yield from _without(entry.path, private)
