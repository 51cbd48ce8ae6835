"""Makes `multiprocessing` work behind the walls, where there is no /dev/shm."""

from __future__ import annotations

import _multiprocessing  # type: ignore[import-not-found]
import ctypes
import mmap
import multiprocessing
import multiprocessing.heap
import os
import tempfile
from typing import Any

_SEMAPHORE_BYTES = 64
_RealLock: Any = vars(_multiprocessing)["SemLock"]


class _ScratchLock:
    """Stands in for `_multiprocessing.SemLock`: the same semaphore, in a mapped file of the scratch folder."""

    SEM_VALUE_MAX = _RealLock.SEM_VALUE_MAX

    def __new__(cls, kind: int, value: int, most: int, name: str, unlink: bool) -> Any:
        libc = ctypes.CDLL(None)
        libc.mmap.restype = ctypes.c_void_p
        with tempfile.TemporaryFile() as file:
            file.truncate(_SEMAPHORE_BYTES)
            rights, size = mmap.PROT_READ | mmap.PROT_WRITE, ctypes.c_size_t(_SEMAPHORE_BYTES)
            address = libc.mmap(None, size, rights, mmap.MAP_SHARED, file.fileno(), ctypes.c_long(0))
        libc.sem_init(ctypes.c_void_p(address), 1, value)
        return _RealLock._rebuild(address, kind, most, None)


def install(most_processes: int) -> None:
    vars(_multiprocessing)["SemLock"] = _ScratchLock
    vars(multiprocessing.heap)["Arena"]._dir_candidates = []
    # The other methods start a server that listens on a socket.
    vars(multiprocessing.context)["_default_context"]._default_context = multiprocessing.get_context("fork")
    # A pool as large as a big machine would pass the cap on processes.
    processors = max(1, min(os.cpu_count() or 1, most_processes // 4))
    vars(os).update(
        {name: lambda: processors for name in ("cpu_count", "process_cpu_count") if hasattr(os, name)}
    )
