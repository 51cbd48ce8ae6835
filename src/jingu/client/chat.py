"""Reads the agent's answer as it is written."""

from __future__ import annotations

import json
from collections.abc import Iterator
from typing import Any

import httpx

from jingu.client.connection import Connection
from jingu.client.errors import ClientError, Unreachable

# The server sends a sign of life every 15 seconds.
_TIMEOUT = httpx.Timeout(120, connect=10)


def stream_chat(
    connection: Connection, conversation: str, text: str, **members: Any
) -> Iterator[dict[str, Any]]:
    """Events of the types `text`, `call` and `result`, and last the `answer`."""
    body = json.dumps({"conversation": conversation, "text": text, "stream": True, **members})
    try:
        with connection.http.stream("POST", "/v1/chat", content=body, timeout=_TIMEOUT) as response:
            if not response.is_success:
                response.read()
                raise connection._refusal(response)
            for line in _lines(response.iter_bytes()):
                event = json.loads(line.removeprefix(b"data:")) if line.startswith(b"data:") else None
                if event and event["type"] == "error":
                    raise ClientError(event["text"])
                if event:
                    yield event
                    if event["type"] == "answer":
                        return
    except (httpx.ConnectError, httpx.ConnectTimeout):
        raise Unreachable(
            f"No Jingu server answers at {connection.url}. Start one with `jingu serve`."
        ) from None
    except httpx.HTTPError:
        pass
    raise Unreachable(
        "The server stopped answering. It finishes the task when it is back; see `jingu conversations`."
    )


def _lines(chunks: Iterator[bytes]) -> Iterator[bytes]:
    # httpx's own reader also breaks lines at U+2028 and its like, which JSON text may hold.
    rest = b""
    for chunk in chunks:
        *lines, rest = (rest + chunk).split(b"\n")
        yield from lines
