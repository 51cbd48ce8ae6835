"""Reads the agent's answer as it is written."""

from __future__ import annotations

import json
from collections.abc import AsyncGenerator, Iterator
from typing import Any, NamedTuple

import httpx

from jingu.client.connection import Connection, api_error, is_loopback
from jingu.client.errors import ClientError, Unreachable

# The server sends a sign of life every 15 seconds.
_TIMEOUT = httpx.Timeout(120, connect=10)
_LOST = "The server stopped answering. It finishes the task when it is back; see `jingu conversations`."


def stream_chat(
    connection: Connection, conversation: str, text: str, **members: Any
) -> Iterator[dict[str, Any]]:
    """Events of the types `text`, `call` and `result`, and last the `answer`."""
    body = json.dumps({"conversation": conversation, "text": text, "stream": True, **members})
    try:
        with connection.http.stream("POST", "/v1/chat", content=body, timeout=_TIMEOUT) as response:
            if not response.is_success:
                response.read()
                raise api_error(connection, response)
            for line in _lines(response.iter_bytes()):
                if event := _event(line):
                    yield event
                    if event["type"] == "answer":
                        return
    except (httpx.ConnectError, httpx.ConnectTimeout):
        raise _unreachable(connection) from None
    except httpx.HTTPError:
        pass
    raise Unreachable(_LOST)


class _Upload(NamedTuple):
    name: str
    data: bytes


class AsyncConnection:
    """For a long-lived caller. After a failure it looks for the server and the token afresh."""

    def __init__(self) -> None:
        self._found: Connection | None = None
        self._clients: dict[tuple[str, str], httpx.AsyncClient] = {}

    async def close(self) -> None:
        for http in self._clients.values():
            await http.aclose()

    async def request(self, method: str, path: str, body: Any = None, **params: Any) -> Any:
        """Returns the JSON answer of a route under /v1, or None if it has none."""
        response = await self._open(method, path, body, params)
        try:
            return json.loads(await response.aread() or b"null")
        except httpx.HTTPError:
            raise Unreachable(_LOST) from None
        except ValueError:
            raise ClientError("The server did not answer with JSON. Is JINGU_URL a Jingu server?") from None
        finally:
            await response.aclose()

    async def upload(self, name: str, data: bytes) -> dict[str, str]:
        """Stores a file, and returns the `{id}` by which a message refers to it."""
        return {"id": (await self.request("POST", "/files", _Upload(name, data)))["id"]}

    async def events(
        self, method: str, path: str, body: Any = None, **params: Any
    ) -> AsyncGenerator[dict[str, Any], None]:
        """Yields the events of any route that streams a task, as `stream_chat` does."""
        response, rest = await self._open(method, path, body, params), b""
        try:
            async for chunk in response.aiter_bytes():
                *lines, rest = (rest + chunk).split(b"\n")
                for event in filter(None, map(_event, lines)):
                    yield event
                    if event["type"] == "answer":
                        return
        except httpx.HTTPError:
            pass
        finally:
            await response.aclose()
        raise Unreachable(_LOST)

    async def _open(self, method: str, path: str, body: Any, params: dict[str, Any]) -> httpx.Response:
        known, self._found = self._found, self._found or Connection()
        found, http = self._found, self._client(self._found)
        request = http.build_request(
            method,
            f"/v1{path}",
            content=None if body is None or isinstance(body, _Upload) else json.dumps(body),
            files={"file": body} if isinstance(body, _Upload) else None,
            params={name: value for name, value in params.items() if value is not None},
        )
        try:
            response = await http.send(request, stream=True)
            if response.is_success:
                return response
            await response.aread()
            if response.status_code != 401:
                raise api_error(found, response)
            error: ClientError = api_error(found, response)
        except (httpx.ConnectError, httpx.ConnectTimeout):
            error = _unreachable(found)
        except httpx.HTTPError:
            raise Unreachable(_LOST) from None
        # Nothing took effect, and the server may have come back at another address.
        self._found = None
        if known is None:
            raise error
        return await self._open(method, path, body, params)

    def _client(self, found: Connection) -> httpx.AsyncClient:
        key = (found.url, found.http.headers.get("authorization", ""))
        if key not in self._clients:
            self._clients[key] = httpx.AsyncClient(
                base_url=found.url,
                headers=found.http.headers,
                timeout=_TIMEOUT,
                transport=httpx.AsyncHTTPTransport() if is_loopback(found.http.base_url.host) else None,
                auth=httpx.Auth(),
            )
        return self._clients[key]


def _event(line: bytes) -> dict[str, Any] | None:
    event: dict[str, Any] | None = json.loads(line[5:]) if line.startswith(b"data:") else None
    if event and event["type"] == "error":
        raise ClientError(event["text"])
    return event


def _unreachable(connection: Connection) -> Unreachable:
    return Unreachable(
        f"No Jingu server answers at {connection.url}. Start one with `jingu serve`, or set JINGU_URL to where it runs."
    )


def _lines(chunks: Iterator[bytes]) -> Iterator[bytes]:
    # httpx's own reader also breaks lines at U+2028 and its like, which JSON text may hold.
    rest = b""
    for chunk in chunks:
        *lines, rest = (rest + chunk).split(b"\n")
        yield from lines
