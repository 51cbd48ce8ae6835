"""Reads the body of an HTTP request, up to a limit."""

from __future__ import annotations

import tempfile
from collections.abc import AsyncIterator, Callable
from contextlib import asynccontextmanager, suppress
from pathlib import Path

from starlette.requests import ClientDisconnect, Request
from starlette.types import Message

from jingu.platform.errors import Malformed, Unavailable
from jingu.platform.memory_budget import SMALL_BYTES, MemoryBudget, room_for_request


async def read_body(request: Request, limit: int) -> bytes | None:
    """Reads a body. Returns None if it is over `limit` bytes."""
    chunks: list[bytes] = []
    return b"".join(chunks) if await _receive(request, limit, chunks.append) else None


def has_small_body(request: Request) -> bool:
    declared = request.headers.get("content-length", "0")
    return "transfer-encoding" not in request.headers and declared.isdigit() and int(declared) <= SMALL_BYTES


@asynccontextmanager
async def admit_body(
    request: Request, limit: int, folder: Path, budget: MemoryBudget, weigh: Callable[[bytes], int]
) -> AsyncIterator[Request | None]:
    """Yields the request once there is memory to work on its body, or None if that is over `limit` bytes.

    The body arrives in a file with no name in `folder`, so neither a slow sender nor one that waits holds any.
    """
    weight = 0

    def take(chunk: bytes) -> None:
        nonlocal weight
        weight += weigh(chunk)
        spool.write(chunk)
        spool.flush()

    async def replay() -> Message:
        if spool.closed:
            return await request.receive()
        with spool:
            spool.seek(0)
            return {"type": "http.request", "body": spool.read(), "more_body": False}

    with tempfile.SpooledTemporaryFile(SMALL_BYTES, dir=str(folder)) as spool:
        try:
            fits = await _receive(request, limit, take)
        except OSError as error:
            with suppress(OSError):  # Closing would try the write again.
                spool.close()
            raise Unavailable(f"Could not keep the request in {folder}: {error.strerror}.") from error
        if not fits or spool.tell() <= SMALL_BYTES:
            yield Request(request.scope, replay) if fits else None
            return
        async with room_for_request(budget, request.scope["path"].lower(), weight):
            yield Request(request.scope, replay)


async def _receive(request: Request, limit: int, take: Callable[[bytes], None]) -> bool:
    """Hands over the body in pieces. Returns whether it was within the limit."""
    # A body only somewhat too large is read to its end, or the client would see a broken pipe and not the reason.
    most = 16 * limit
    declared, size = request.headers.get("content-length", ""), 0
    if declared.isdigit() and int(declared) > most:
        return False
    try:
        async for chunk in request.stream():
            if (size := size + len(chunk)) <= limit:
                take(chunk)
            elif size > most:
                break
    except ClientDisconnect:
        raise Malformed("The connection closed before the body arrived.") from None
    return size <= limit
