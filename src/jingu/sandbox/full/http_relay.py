"""Reads one HTTP request from a library, asks the server to make it, and writes the response back."""

from __future__ import annotations

import base64
import http.client
import re
import socket
from typing import Any, BinaryIO

from jingu.sandbox.context import Ask

_REQUEST_LINE = re.compile(rb"([A-Z]+) (\S+) HTTP/1\.[01]\r?\n")
_OF_THE_CONNECTION = {"connection", "keep-alive", "transfer-encoding", "content-length", "host", "expect"}
_BOUNDARY = "jingu-multipart-boundary-5f0c1e"


class NotHttp(Exception):
    """The client speaks another protocol."""


def relay(far: socket.socket, secure: bool, host: str, port: int, ask: Ask) -> None:
    with far.makefile("rb") as stream:
        if not (line := stream.readline(65536)):
            return
        if not (start := _REQUEST_LINE.fullmatch(line)) or start[1] == b"CONNECT":
            raise NotHttp
        far.settimeout(None)
        sent = http.client.parse_headers(stream)
        if "upgrade" in sent:
            raise NotHttp
        if "expect" in sent:
            far.sendall(b"HTTP/1.1 100 Continue\r\n\r\n")
        chunked = "chunked" in sent.get("transfer-encoding", "").lower()
        body = _read_chunks(stream) if chunked else stream.read(int(sent.get("content-length", 0)))
    method, url = start[1].decode(), start[2].decode("utf-8", "replace")
    if url.startswith("/"):
        address = f"[{host}]" if ":" in host else host
        url = f"{'https' if secure else 'http'}://{address}:{port}{url}"
    headers = {name.lower(): ", ".join(sent.get_all(name, [])) for name in sent}
    headers = {name: value for name, value in headers.items() if name not in _OF_THE_CONNECTION}
    headers.pop("accept-encoding", None)  # the server chooses, and inflates
    if boundary := sent.get_boundary():
        # Libraries draw it at random, and a replay must send what was recorded.
        headers["content-type"] = headers["content-type"].replace(boundary, _BOUNDARY)
        body = body.replace(f"--{boundary}".encode(), f"--{_BOUNDARY}".encode())
    args = {"method": method, "url": url, "headers": headers, "raw": True, **_as_arguments(body)}
    far.sendall(_response(method, ask("http", args)[0]))


def _read_chunks(stream: BinaryIO) -> bytes:
    body = bytearray()
    while size := int(stream.readline().partition(b";")[0], 16):
        body += stream.read(size)
        stream.readline()
    http.client.parse_headers(stream)
    return bytes(body)


def _as_arguments(body: bytes) -> dict[str, str]:
    try:
        return {"data": body.decode()} if body else {}
    except UnicodeDecodeError:
        return {"base64": base64.b64encode(body).decode()}


def _response(method: str, value: dict[str, Any]) -> bytes:
    status, headers = value["status"], dict(value["headers"])
    body = (
        base64.b64decode(value["base64"]) if "base64" in value else value["text"].encode("utf-8", "replace")
    )
    length = headers.get("content-length", 0) if method == "HEAD" else len(body)
    lines = [f"HTTP/1.1 {status} {http.client.responses.get(status, 'Unknown')}"]
    for name, values in headers.items():
        if name not in _OF_THE_CONNECTION and name != "content-encoding":
            lines += [f"{name.title()}: {each}" for each in values.split("\n")]
    lines += [f"Content-Length: {length}", "Connection: close", "", ""]
    return "\r\n".join(lines).encode("utf-8", "replace") + (b"" if method == "HEAD" else body)
