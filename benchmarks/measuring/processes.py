"""What a process and its descendants use, as Linux tells it."""

import threading
import time
from contextlib import contextmanager, suppress
from pathlib import Path

MIB = 1 << 20


def read(pid, name):
    """Empty once the process has gone."""
    with suppress(OSError):
        return Path(f"/proc/{pid}/{name}").read_text(errors="replace")
    return ""


def entries(pid, name):
    with suppress(OSError):
        return [path.name for path in Path(f"/proc/{pid}/{name}").iterdir()]
    return []


def children(pid):
    return [
        int(child) for task in entries(pid, "task") for child in read(pid, f"task/{task}/children").split()
    ]


def family(pid):
    return [pid, *(member for child in children(pid) for member in family(child))]


def tree(pid):
    # Until a server's child has started its own program, it is the server's memory under another id.
    command = read(pid, "cmdline")
    return [pid, *(m for child in children(pid) if read(child, "cmdline") != command for m in family(child))]


def memory(pid, kind="Pss"):
    """MiB over the tree."""
    found = (read(member, "smaps_rollup").partition(f"\n{kind}:")[2].split() for member in tree(pid))
    return sum(int(words[0]) for words in found if words) / 1024


def processor_seconds(pid):
    """Used so far by the tree's living processes, and by the children that they have waited for."""
    total = 0.0
    for member in family(pid):
        with suppress(OSError, ValueError):
            # The process's own clock counts nanoseconds, where /proc counts hundredths of a second.
            total += time.clock_gettime((~member << 3) | 2)
            total += sum(map(int, read(member, "stat").rpartition(")")[2].split()[13:15])) / 100
    return total


def settle(pid, quiet_s=1.0, most_s=120):
    """Waits until the tree has used next to no processor time for `quiet_s`, and none of it wants any."""
    deadline, before = time.monotonic() + most_s, processor_seconds(pid)
    while time.monotonic() < deadline:
        time.sleep(quiet_s)
        states = (read(m, f"task/{task}/stat") for m in family(pid) for task in entries(m, "task"))
        running = any(state.rpartition(")")[2].startswith(" R") for state in states)
        if (now := processor_seconds(pid)) - before < 0.02 * quiet_s and not running:
            return
        before = now
    raise TimeoutError(f"Process {pid} was still busy after {most_s} s.")


@contextmanager
def watching(pid_of, every_s=0.02):
    """Yields a list whose one item is the highest memory so far. `pid_of` follows a server through restarts."""
    peak, done = [memory(pid_of())], threading.Event()

    def watch():
        while not done.wait(every_s):
            peak[0] = max(peak[0], memory(pid_of()))

    thread = threading.Thread(target=watch)
    thread.start()
    try:
        yield peak
    finally:
        done.set()
        thread.join()
        peak[0] = max(peak[0], memory(pid_of()))


def folder_size(folder, *, blocks=False, leave_out=()):
    """MiB in the folder's files, or in the disk blocks that they take."""
    total = 0
    for path in Path(folder).rglob("*"):
        with suppress(FileNotFoundError):
            if path.suffix not in leave_out and (blocks or not path.is_dir()):
                total += path.lstat().st_blocks * 512 if blocks else path.lstat().st_size
    return total / MIB


def scratch_left(home, temporary):
    """The files and folders that work under way makes, in a data folder and in its server's TMPDIR."""
    patterns = ("tmp*", "**/*.tmp", "cache/runs/*", "cache/installs/*", "cache/uv/.tmp*")
    return [*temporary.iterdir(), *(path for pattern in patterns for path in home.glob(pattern))]
