"""`jingu mcp`: relays MCP between a host on stdio and the running server.

The server keeps no MCP sessions, so each line is one POST. The relay needs no SDK, passes on whichever
protocol revision the host speaks, and outlives a restart of the server.
"""

from __future__ import annotations

import base64
import json
import sys
import threading
from collections.abc import Iterable
from concurrent.futures import ThreadPoolExecutor
from contextlib import suppress
from typing import Any, BinaryIO

import click
import httpx

from jingu.cli.common import say
from jingu.client import Client, ClientError

_PARSE_ERROR, _INVALID_REQUEST, _INTERNAL_ERROR = -32700, -32600, -32603
_VERSION_KEY = "io.modelcontextprotocol/protocolVersion"
_NAMED_BY = {"tools/call": "name", "prompts/get": "name", "resources/read": "uri"}
_LISTS = ("tools", "resources", "prompts")
_POLL_S = 3
_AT_ONCE = 32


@click.command(epilog="Example: jingu mcp")
def mcp() -> None:
    """Offer the running server's skills to an MCP host over stdio.

    The host starts this command. JINGU_URL and JINGU_TOKEN choose another server, or a key.

    \b
      {"mcpServers": {"jingu": {"command": "jingu", "args": ["mcp"]}}}
    """
    relay = _Relay(sys.stdout.buffer)
    # A host that gets no answer shows only "failed", so the reason also goes to each request.
    try:
        relay.revision()
    except ClientError as error:
        if sys.stdin.isatty():
            raise
        say(f"jingu mcp: {error}", err=True)
    relay.serve(sys.stdin.buffer)


class _Relay:
    def __init__(self, out: BinaryIO) -> None:
        self._out, self._lock, self._ended = out, threading.Lock(), threading.Event()
        self._client: Client | None = None
        self._version = ""
        """What a handshake settled on. Newer hosts make none, and state theirs in each request."""
        self._awaited: set[str] = set()

    def serve(self, lines: Iterable[bytes]) -> None:
        """Returns once the host has closed the input and every request is answered."""
        with ThreadPoolExecutor(_AT_ONCE) as pool:
            for line in filter(bytes.strip, lines):
                try:
                    message = json.loads(line)
                except (ValueError, RecursionError):
                    self._write(_error(_PARSE_ERROR, "The line is not JSON."))
                    continue
                if not isinstance(message, dict):
                    self._write(_error(_INVALID_REQUEST, "Send one JSON-RPC object a line."))
                elif "id" in message and "method" in message:
                    self._awaited.add(repr(message["id"]))
                    pool.submit(self._answer, message)
                elif message.get("method") == "notifications/cancelled":
                    self._awaited.discard(repr(_member(message, "params").get("requestId")))
        self._ended.set()

    def revision(self) -> str:
        return str(self._send("GET", "/mcp/revision").get("revision"))

    def _answer(self, request: dict[str, Any]) -> None:
        try:
            reply = self._send("POST", "/mcp", content=json.dumps(request), headers=self._headers(request))
            if request["method"] == "initialize" and "result" in reply:
                self._shake_hands(reply["result"])
        except Exception as error:  # noqa: BLE001 - a task boundary: the host must not be left waiting
            reply = _error(_INTERNAL_ERROR, str(error))
        with suppress(KeyError):
            self._awaited.remove(repr(request["id"]))
            self._write({**reply, "id": request["id"]})

    def _shake_hands(self, result: dict[str, Any]) -> None:
        if not self._version:
            threading.Thread(target=self._watch, args=[self.revision()], daemon=True).start()
        self._version = result["protocolVersion"]
        for name in _LISTS:
            result["capabilities"].setdefault(name, {})["listChanged"] = True

    def _watch(self, known: str) -> None:
        while not self._ended.wait(_POLL_S):
            with suppress(ClientError):
                if (now := self.revision()) != known:
                    known = now
                    for name in _LISTS:
                        self._write({"jsonrpc": "2.0", "method": f"notifications/{name}/list_changed"})

    def _headers(self, request: dict[str, Any]) -> dict[str, str]:
        params, method = _member(request, "params"), str(request["method"])
        headers = {"Content-Type": "application/json", "Accept": "application/json, text/event-stream"}
        handshake = "" if method == "initialize" else self._version
        routing = {
            "MCP-Protocol-Version": _member(params, "_meta").get(_VERSION_KEY, handshake),
            "Mcp-Method": method,
            "Mcp-Name": params.get(_NAMED_BY.get(method, "")),
        }
        return headers | {name: _header_value(str(value)) for name, value in routing.items() if value}

    def _send(self, method: str, path: str, **options: Any) -> dict[str, Any]:
        client = self._client = self._client or Client()
        try:
            response = client.http.request(method, path, **options)
        except (httpx.ConnectError, httpx.ConnectTimeout):
            # Nothing was sent, and the server may have come back at another address.
            self._client = fresh = Client()
            if fresh.url != client.url:
                return self._send(method, path, **options)
            raise ClientError(
                f"No Jingu server answers at {client.url}. Start one with `jingu serve`, or set JINGU_URL "
                "or JINGU_HOME in the host's settings for this command."
            ) from None
        except httpx.HTTPError as error:
            raise ClientError(
                f"Jingu at {client.url} stopped answering ({type(error).__name__}), so the call may or may "
                "not have taken effect."
            ) from None
        if response.status_code == 401:
            self._client = None
            raise ClientError(
                f"Jingu at {client.url} refused the token. Set JINGU_TOKEN or JINGU_HOME in the host's "
                "settings for this command."
            )
        with suppress(ValueError):
            if isinstance(body := response.json(), dict) and (response.is_success or "jsonrpc" in body):
                return body
        raise ClientError(f"{client.url} answered {response.status_code}: {response.text[:300]}")

    def _write(self, message: dict[str, Any]) -> None:
        with self._lock, suppress(BrokenPipeError):
            self._out.write(json.dumps(message, separators=(",", ":")).encode() + b"\n")
            self._out.flush()


def _member(value: dict[str, Any], name: str) -> dict[str, Any]:
    return member if isinstance(member := value.get(name), dict) else {}


def _header_value(text: str) -> str:
    if text.isascii() and text.isprintable() and text == text.strip() and not text.startswith("=?"):
        return text
    return f"=?base64?{base64.b64encode(text.encode('utf-8', 'replace')).decode()}?="


def _error(code: int, message: str) -> dict[str, Any]:
    return {"jsonrpc": "2.0", "id": None, "error": {"code": code, "message": message}}
