"""Messages between the server and a worker: a four-byte length, then the body.

The server sends `marshal` data, which is quick. It reads only JSON, because a worker is not trusted.
"""

from __future__ import annotations

import json
import marshal
import os
from typing import Any

HEADER = 4
INT_DIGITS = 50_000

to_json = json.JSONEncoder(
    ensure_ascii=False, allow_nan=False, check_circular=False, separators=(",", ":")
).encode


def frame(body: bytes) -> bytes:
    return len(body).to_bytes(HEADER) + body


def encode(value: Any) -> bytes:
    return to_json(value).encode("utf-8", "surrogatepass")


def pack(value: Any) -> bytes:
    """A JSON value as `marshal` data. Raises ValueError or TypeError if it is not one."""
    try:
        # Version 2 keeps no shared references, so two equal lists never arrive as one.
        return marshal.dumps(value, 2)
    except ValueError:  # subclasses of dict, str and so on
        return marshal.dumps(json.loads(json.dumps(value)), 2)


class Line:
    """The worker's end. It blocks, and ends the process when the server has gone."""

    def __init__(self, fd: int) -> None:
        self._fd = fd
        self._unread = bytearray()

    def send(self, body: bytes) -> None:
        data = memoryview(frame(body))
        try:
            while data:
                data = data[os.write(self._fd, data) :]
        except OSError:
            os._exit(0)

    def receive(self) -> Any:
        data = self._unread
        while len(data) < HEADER or len(data) < (end := HEADER + int.from_bytes(data[:HEADER])):
            chunk = os.read(self._fd, 65536)
            if not chunk:
                os._exit(0)
            data += chunk
        self._unread = data[end:]
        return marshal.loads(memoryview(data)[HEADER:end])
