"""Small things that many tests need."""

import asyncio
import inspect
import os
import socket
import time
import uuid
from pathlib import Path

import pytest

from jingu.platform.clock import Clock

ROOT = Path(__file__).resolve().parent.parent
SHARED = ROOT.parent / "shared"


class MovableClock(Clock):
    """Runs with real time, from wherever it is put."""

    offset = 0.0

    def now(self):
        return time.time() + self.offset

    def advance(self, seconds):
        self.offset += seconds

    def set(self, moment):
        self.offset = moment - time.time()


@pytest.fixture(name="database")
def new_database():
    """Import this into a module whose tests need a MongoDB database that has no collections yet."""
    return f"t{uuid.uuid4().hex}"


def free_port():
    with socket.socket() as probe:
        probe.bind(("127.0.0.1", 0))
        return probe.getsockname()[1]


def missing(reason):
    """For a server or program that is not installed: a skip on a user's machine, a failure in CI."""
    if os.environ.get("CI") == "true":
        pytest.fail(reason)
    pytest.skip(reason)


def wait_for(condition, seconds=60):
    """Polls until `condition()` is true, and returns its value."""
    deadline = time.monotonic() + seconds
    while not (value := condition()):
        assert time.monotonic() < deadline, "the condition never came true"
        time.sleep(0.05)
    return value


async def eventually(condition, seconds=60):
    """`wait_for` without blocking the event loop. `condition` may be async."""
    deadline = time.monotonic() + seconds
    while True:
        value = condition()
        if value := await value if inspect.isawaitable(value) else value:
            return value
        assert time.monotonic() < deadline, "the condition never came true"
        await asyncio.sleep(0.02)
