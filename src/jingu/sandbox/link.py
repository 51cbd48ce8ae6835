"""The server's hold on the helper and on each worker."""

from __future__ import annotations

import asyncio
import contextlib
import dataclasses
import decimal
import json
import os
import socket
import subprocess
import sys
from collections import deque
from collections.abc import Awaitable, Callable
from contextvars import ContextVar
from pathlib import Path
from typing import Any, NoReturn, cast

from jingu.sandbox.types import Limits
from jingu.sandbox.wire import HEADER, frame, pack

LOAD_JINGU = (
    "import sys, importlib.util as util\n"
    f"spec = util.spec_from_file_location('jingu', {str(Path(__file__).parents[1] / '__init__.py')!r})\n"
    "sys.modules['jingu'] = util.module_from_spec(spec)\n"
)
"""Python source that makes this very copy of Jingu importable, and nothing that is installed beside it."""
_EXIT_S = 5.0


class Lost(Exception):
    """The worker is gone, or broke the protocol. `status` is its exit code, or minus a signal, if known."""

    def __init__(self, status: object = None) -> None:
        self.status = status


class Overdue(Exception):
    """The worker did not answer in time."""


def _reject(constant: str) -> NoReturn:
    raise ValueError(f"{constant} is not JSON")


_decode = json.JSONDecoder(parse_constant=_reject).decode
# Decimal is not bound by the interpreter's limit on the digits of an integer.
_decode_long = json.JSONDecoder(parse_constant=_reject, parse_int=lambda s: int(decimal.Decimal(s))).decode

_LARGE_BYTES = 64 << 10
before_parsing: ContextVar[Callable[[bytearray], Awaitable[None]] | None] = ContextVar(
    "before_parsing", default=None
)
"""Awaited by the task that receives a large result, so that its caller can bound how many are parsed at once."""


def _parse(body: bytearray) -> list[Any] | None:
    try:
        text = body.decode("utf-8", "surrogatepass")
        try:
            message = _decode(text)
        except ValueError:
            message = _decode_long(text)
    except (ValueError, RecursionError):
        return None
    return message if isinstance(message, list) else None


class Link(asyncio.BufferedProtocol):
    """The connection to one worker. Closing it makes the helper kill the worker."""

    def __init__(self, limits: Limits) -> None:
        self._loop = asyncio.get_running_loop()
        # JSON spends up to six bytes on a printed character, and files travel as base64.
        self._most = limits.output_bytes + 2 * limits.file_bytes + 6 * limits.printed_bytes + (64 << 10)
        self._inbox = memoryview(bytearray(32 << 10))
        self._buffer = bytearray()
        self._messages: deque[list[Any] | bytearray] = deque()
        self._waiter: asyncio.Future[None] | None = None
        self._status: object = None
        self.open = True
        self.idle_since = 0.0
        self.pid = 0

    @property
    def transferring(self) -> bool:
        """Whether a message to or from the worker is still on its way."""
        return bool(self._buffer) or (self.open and self._transport.get_write_buffer_size() > 0)

    def connection_made(self, transport: asyncio.BaseTransport) -> None:
        self._transport = cast(asyncio.Transport, transport)

    def connection_lost(self, exc: Exception | None) -> None:
        self.open = False
        self._wake()

    def get_buffer(self, sizehint: int) -> memoryview:
        return self._inbox

    def buffer_updated(self, nbytes: int) -> None:
        buffer = self._buffer
        buffer += self._inbox[:nbytes]
        while len(buffer) >= HEADER and self.open:
            end = HEADER + int.from_bytes(buffer[:HEADER])
            if end > self._most:
                self.close()
            elif len(buffer) < end:
                return
            else:
                self._accept(buffer[HEADER:end])
                del buffer[:end]

    def _accept(self, body: bytearray) -> None:
        message = body if len(body) > _LARGE_BYTES else _parse(body)
        if not message:
            self.close()
        elif message[0] == "died":
            self._status = message[-1]
            self.close()
        else:
            self._messages.append(message)
            self._wake()
            if len(self._messages) > 64:  # a worker must not be able to fill the server's memory
                self._transport.pause_reading()

    def _wake(self) -> None:
        if self._waiter and not self._waiter.done():
            self._waiter.set_result(None)

    def send(self, message: object) -> None:
        if self.open:
            self._transport.write(frame(pack(message)))

    async def receive(self, within_s: float) -> list[Any]:
        """The next message. Raises `Lost` or `Overdue`."""
        # The second wait lets an answer be read that came while the server itself was held up.
        for seconds in (within_s, 0.02):
            if self._messages or not self.open:
                break
            self._transport.resume_reading()
            self._waiter = self._loop.create_future()
            timer = self._loop.call_later(seconds, self._wake)
            try:
                await self._waiter
            finally:
                timer.cancel()
        if self._messages:
            if isinstance(message := self._messages.popleft(), list):
                return message
            if (wait := before_parsing.get()) and not message.startswith(b'["ask"'):
                await wait(message)
            if parsed := _parse(message):
                return parsed
            self.close()
        raise Overdue if self.open else Lost(self._status)

    def close(self) -> None:
        if self.open:
            self.open = False
            self._transport.abort()
            self._wake()


class Helper:
    """The process that forks workers."""

    def __init__(self, limits: Limits) -> None:
        self._limits = limits
        path = [entry for entry in sys.path if os.path.isabs(entry) and entry != os.getcwd()]
        boot = (
            f"{LOAD_JINGU}sys.path[:] = {path!r}\n"
            f"from jingu.sandbox.helper import main; main({dataclasses.asdict(limits)!r})"
        )
        self._control, theirs = socket.socketpair()
        with theirs:
            try:
                self._process = subprocess.Popen(
                    [sys.executable, "-S", "-P", "-X", "utf8", "-c", boot],
                    stdin=theirs.fileno(),
                    stdout=subprocess.DEVNULL,
                    env={"PYTHONHASHSEED": "0"},
                    cwd="/",
                    start_new_session=True,  # Ctrl-C is for the server, which then winds its runs down
                )
            except OSError:
                self._control.close()
                raise
        self._control.setblocking(False)

    @property
    def alive(self) -> bool:
        return self._process.poll() is None

    async def fork(self) -> Link:
        """A new worker. Raises OSError."""
        ours, theirs = socket.socketpair()
        try:
            with theirs:
                socket.send_fds(self._control, [b"w"], [theirs.fileno()])
        except OSError:
            ours.close()
            raise
        loop = asyncio.get_running_loop()
        return (await loop.create_unix_connection(lambda: Link(self._limits), sock=ours))[1]

    async def stop(self) -> None:
        """Returns once the helper and its workers have gone."""
        self._control.close()
        try:
            with contextlib.suppress(TimeoutError):
                async with asyncio.timeout(_EXIT_S):
                    while self.alive:
                        await asyncio.sleep(0.005)
        finally:
            self._process.kill()
            self._process.wait()
