"""Runs `reader.py` in a child process, so that no file can take the server's memory or time."""

from __future__ import annotations

import asyncio
import json
import os
import sys
from contextlib import suppress
from pathlib import Path
from typing import Any
from weakref import WeakKeyDictionary

from jingu.platform.errors import Invalid
from jingu.platform.settings import MIB
from jingu.platform.values import clip, printable

TREE_BYTES = 230 * MIB
"""For the server and the child's data together. With the child's code, they stay under 250 MiB."""
LEAST_BYTES, MOST_BYTES = 56 * MIB, 112 * MIB
SECONDS = 90
_READER = Path(__file__).with_name("reader.py")
_INHERITED = ("HOME", "LD_LIBRARY_PATH", "PYTHONHOME", "PYTHONPATH", "PYTHONUSERBASE")
_turns: WeakKeyDictionary[asyncio.AbstractEventLoop, asyncio.Lock] = WeakKeyDictionary()


class Unreadable(Invalid):
    """A file cannot be read, and trying again would not help. The message is for whoever sent it."""

    def __init__(self, name: str, why: str) -> None:
        super().__init__(f"I cannot read {label(name)}: {why}")
        self.why = why


def label(name: str) -> str:
    """Returns a file's name on one short line."""
    return f"“{clip(' '.join(printable(name).split()), 100)}”" if name.strip() else "that file"


async def read_apart(kind: str, name: str, data: bytes, limit: int, start: str = "") -> Any:
    """Reads the bytes as `kind` in a child process. One child runs at a time, and writes no file."""
    async with _turns.setdefault(asyncio.get_running_loop(), asyncio.Lock()):
        child = await asyncio.create_subprocess_exec(
            *(sys.executable, "-P", "-B", _READER, kind),
            *map(str, (len(data), limit, _allowance(), SECONDS)),
            json.dumps(start[:200]),
            stdin=asyncio.subprocess.PIPE,
            stdout=asyncio.subprocess.PIPE,
            stderr=asyncio.subprocess.DEVNULL,
            env={variable: os.environ[variable] for variable in _INHERITED if variable in os.environ},
        )
        try:
            async with asyncio.timeout(SECONDS):
                output = await _exchange(child, data)
        except TimeoutError:
            raise Unreadable(name, f"it took over {SECONDS:g} seconds. Send a part of it.") from None
        finally:
            with suppress(ProcessLookupError):
                child.kill()
            await child.wait()
    try:
        answer = json.loads(output)
    except ValueError:
        raise Unreadable(name, "it is damaged or too complex, and stopped the reader.") from None
    if "why" in answer:
        raise Unreadable(name, answer["why"])
    return answer["result"]


def _allowance() -> int:
    with suppress(ImportError, OSError, AttributeError):
        import ctypes

        # glibc keeps the room that earlier files and this one's download took, until it is asked.
        ctypes.CDLL(None).malloc_trim(0)
    try:
        own = int(Path("/proc/self/statm").read_text().split()[1]) * os.sysconf("SC_PAGE_SIZE")
    except OSError:
        own = 0
    return max(LEAST_BYTES, min(MOST_BYTES, TREE_BYTES - own))


async def _exchange(child: asyncio.subprocess.Process, data: bytes) -> bytes:
    assert child.stdin and child.stdout
    # In pieces, or the pipe's buffer would hold a second copy. uvloop reports a closed pipe as RuntimeError.
    with suppress(ConnectionError, RuntimeError):
        for at in range(0, len(data), MIB):
            child.stdin.write(data[at : at + MIB])
            await child.stdin.drain()
    child.stdin.close()
    output = await child.stdout.read()
    await child.wait()
    return output
