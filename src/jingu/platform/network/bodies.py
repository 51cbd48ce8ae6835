"""Reads the body of an HTTP request, up to a limit."""

from __future__ import annotations

from starlette.requests import ClientDisconnect, Request

from jingu.platform.errors import Malformed


async def read_body(request: Request, limit: int) -> bytes | None:
    """Reads a body. Returns None if it is over `limit` bytes."""
    # A body only somewhat too large is read to its end, or the client would see a broken pipe and not the reason.
    most = 16 * limit
    declared, body, size = request.headers.get("content-length", ""), bytearray(), 0
    if declared.isdigit() and int(declared) > most:
        return None
    try:
        async for chunk in request.stream():
            if (size := size + len(chunk)) <= limit:
                body += chunk
            elif size > most:
                break
    except ClientDisconnect:
        raise Malformed("The connection closed before the body arrived.") from None
    return bytes(body) if size <= limit else None
