"""HTTP requests on behalf of untrusted code. Every hop is checked by name, then by address."""

from __future__ import annotations

import asyncio
import ipaddress
import socket
import ssl
import zlib
from collections.abc import AsyncIterator, Callable
from contextlib import asynccontextmanager
from dataclasses import dataclass, field, replace
from typing import Any

import httpx

from jingu import __version__
from jingu.platform.text import decode

MAX_REDIRECTS = 5
_OURS_TO_SET = {"host", "content-length", "transfer-encoding", "connection", "accept-encoding", "upgrade"}
_NAT64 = ipaddress.ip_network("64:ff9b::/96")


class WebError(Exception):
    """`kind` is the name of the matching Python exception."""

    def __init__(self, kind: str, message: str) -> None:
        super().__init__(message)
        self.kind = kind


@dataclass(frozen=True)
class Hop:
    method: str
    url: httpx.URL
    headers: dict[str, str] = field(default_factory=dict)
    body: bytes = b""
    private_ok: bool = False
    """The name may resolve to a loopback or private address."""

    @property
    def host(self) -> str:
        return self.url.raw_host.decode().rstrip(".")

    @property
    def port(self) -> int:
        return self.url.port or (443 if self.url.scheme == "https" else 80)


Admit = Callable[[Hop], Hop]
"""Raises `WebError` to refuse a hop, or returns it as it is to be sent."""


def parse_url(text: str) -> httpx.URL:
    try:
        url = httpx.URL(text)
        usable = url.scheme in ("http", "https") and url.host and 0 < (url.port or 1) < 65536
    except (httpx.InvalidURL, ValueError) as error:
        raise WebError("ValueError", f"{text[:200]!r} is not a URL: {error}") from error
    if not usable:
        raise WebError("ValueError", f"{text[:200]!r} is not an http:// or https:// URL.")
    return url


def is_public(address: str) -> bool:
    ip = ipaddress.ip_address(address.partition("%")[0])
    if isinstance(ip, ipaddress.IPv6Address):
        inner = (
            ipaddress.IPv4Address(int(ip) & 0xFFFFFFFF) if ip in _NAT64 else ip.ipv4_mapped or ip.sixtofour
        )
        ip = inner or ip
    return ip.is_global and not ip.is_multicast


class Web:
    def __init__(self) -> None:
        self._tls: ssl.SSLContext | None = None

    async def fetch(self, hop: Hop, admit: Admit, *, timeout_s: float, max_bytes: int) -> dict[str, Any]:
        """Follows redirects, and returns `{status, headers, text, url}` for any status. Raises `WebError`."""
        response, body, url = await self.follow(hop, admit, timeout_s=timeout_s, max_bytes=max_bytes)
        return {
            "status": response.status_code,
            "headers": {k: v for k, v in response.headers.items() if k != "set-cookie"},
            "text": decode(body, response.charset_encoding),
            "url": str(url),
        }

    async def follow(
        self, hop: Hop, admit: Admit, *, timeout_s: float, max_bytes: int
    ) -> tuple[httpx.Response, bytes, httpx.URL]:
        """Follows redirects, and returns the last response with its body and URL. Raises `WebError`."""
        deadline = asyncio.get_running_loop().time() + timeout_s
        for _ in range(MAX_REDIRECTS + 1):
            async with _translating_errors(hop, deadline, timeout_s):
                response, body = await self._send(admit(hop), max_bytes)
                if not response.has_redirect_location:
                    return response, body, hop.url
                hop = _redirected(hop, response)
        raise WebError("ConnectionError", f"{hop.host} redirected more than {MAX_REDIRECTS} times.")

    async def exchange(self, hop: Hop, *, timeout_s: float, max_bytes: int) -> tuple[httpx.Response, bytes]:
        """Makes exactly one request, which is admitted already. Raises `WebError`."""
        async with _translating_errors(hop, asyncio.get_running_loop().time() + timeout_s, timeout_s):
            return await self._send(hop, max_bytes)

    async def _send(self, hop: Hop, max_bytes: int) -> tuple[httpx.Response, bytes]:
        found = await asyncio.get_running_loop().getaddrinfo(hop.host, hop.port, type=socket.SOCK_STREAM)
        addresses = list(dict.fromkeys(str(entry[4][0]) for entry in found))
        private = next((address for address in addresses if not is_public(address)), None)
        if private and not hop.private_ok:
            raise WebError(
                "PermissionError",
                f"{hop.host} is the private address {private}. To allow that, list it in `private_hosts`.",
            )
        for address in addresses[:-1]:
            try:
                return await self._send_to(address, hop, max_bytes, connect_s=5)
            except (httpx.ConnectError, httpx.ConnectTimeout):
                continue
        return await self._send_to(addresses[-1], hop, max_bytes, connect_s=None)

    async def _send_to(
        self, address: str, hop: Hop, max_bytes: int, connect_s: float | None
    ) -> tuple[httpx.Response, bytes]:
        # Connect to the address that was checked, so that a second look-up cannot give another.
        headers = {"user-agent": f"Jingu/{__version__}", "accept": "*/*"}
        headers |= {k.lower(): v for k, v in hop.headers.items() if k.lower() not in _OURS_TO_SET}
        headers |= {"host": hop.url.netloc.decode(), "accept-encoding": "gzip"}
        request = httpx.Request(
            hop.method,
            hop.url.copy_with(host=address),
            headers=headers,
            content=hop.body or None,
            extensions={"sni_hostname": hop.host, "timeout": {"connect": connect_s}},
        )
        if hop.url.scheme == "https" and self._tls is None:
            self._tls = await asyncio.to_thread(httpx.create_ssl_context)
        verify = self._tls or ssl.SSLContext(ssl.PROTOCOL_TLS_CLIENT)
        async with httpx.AsyncHTTPTransport(verify=verify) as transport:
            response = await transport.handle_async_request(request)
            try:
                return response, await _read(response, hop.host, max_bytes)
            finally:
                await response.aclose()


@asynccontextmanager
async def _translating_errors(hop: Hop, deadline: float, timeout_s: float) -> AsyncIterator[None]:
    try:
        async with asyncio.timeout_at(deadline):
            yield
    except TimeoutError:
        raise WebError("TimeoutError", f"{hop.host} did not answer within {timeout_s:g} s.") from None
    except (httpx.LocalProtocolError, UnicodeError) as error:
        raise WebError("ValueError", f"The request to {hop.host} is not valid HTTP: {error}") from error
    except (httpx.HTTPError, httpx.InvalidURL, OSError, zlib.error) as error:
        reason = str(error) or type(error).__name__
        raise WebError("ConnectionError", f"Could not reach {hop.host}:{hop.port}: {reason}") from error


async def _read(response: httpx.Response, host: str, max_bytes: int) -> bytes:
    # Inflated here, with a bound: httpx would inflate each chunk whole.
    packed = response.headers.get("content-encoding", "").lower() in ("gzip", "deflate")
    inflater, body = zlib.decompressobj(zlib.MAX_WBITS | 32), bytearray()
    async for chunk in response.aiter_raw():
        body += inflater.decompress(chunk, max_bytes + 1 - len(body)) if packed else chunk
        if len(body) > max_bytes:
            raise WebError("ResponseTooLarge", f"The answer from {host} is over {max_bytes:,} bytes.")
    return bytes(body)


def _redirected(hop: Hop, response: httpx.Response) -> Hop:
    url = parse_url(str(hop.url.join(response.headers["location"])))
    headers = hop.headers
    if (url.scheme, url.netloc) != (hop.url.scheme, hop.url.netloc):
        headers = {k: v for k, v in headers.items() if k.lower() not in ("authorization", "cookie")}
    if response.status_code in (307, 308) or hop.method in ("GET", "HEAD"):
        return replace(hop, url=url, headers=headers)
    return Hop("GET", url, {k: v for k, v in headers.items() if k.lower() != "content-type"})
