"""Gives libraries what look like TCP connections, in a process that can open none.

Each is one end of a socket pair. A thread at the other end reads the HTTP request and has the server make it.
This is a convenience and not a wall: code that goes around it meets seccomp.
"""

from __future__ import annotations

import _socket
import _thread
import errno
import ipaddress
import os
import socket
import ssl
from collections.abc import Callable
from dataclasses import dataclass
from typing import Any

from jingu.sandbox.context import Ask, Outside, exception_for
from jingu.sandbox.full.http_relay import NotHttp, relay
from jingu.sandbox.types import Failure

_INTERNET = (socket.AF_INET, socket.AF_INET6)
_STAND_IN_ADDRESSES = ipaddress.IPv4Address("198.18.0.1")
"""Names resolve into this reserved range, and are looked up for real by the server."""
_OTHER_PROTOCOLS = {21, 22, 25, 53, 110, 143, 389, 465, 587, 636, 993, 995, 1433, 3306, 5432, 6379, 27017}
_SILENCE_S = 3.0
"""An HTTP client speaks first. One that stays silent this long is waiting for another protocol's greeting."""
_TLS_HANDSHAKE = b"\x16"


@dataclass
class _Connection:
    host: str
    port: int
    error: BaseException | None = None


class Network:
    """Installed once in the parent, before any library is imported. `ask` is set for each run."""

    def __init__(self, certificate: str) -> None:
        self.ask: Ask | None = None
        self.refusals: list[str] = []
        """What was refused in this run without the server's knowledge."""
        self._names: dict[str, str] = {}
        self._allowed: set[tuple[str, int]] = set()
        self._connections: dict[int, _Connection] = {}  # by inode, which survives dup and TLS wrapping
        self._far_tls = ssl.SSLContext(ssl.PROTOCOL_TLS_SERVER)
        self._far_tls.load_cert_chain(certificate)
        self._far_tls.num_tickets = 0
        # The peer is this process. The server checks the real host's certificate.
        self._near_tls = ssl.SSLContext(ssl.PROTOCOL_TLS_CLIENT)
        self._near_tls.check_hostname, self._near_tls.verify_mode = False, ssl.CERT_NONE

    def install(self) -> None:
        vars(socket).update(
            getaddrinfo=self._getaddrinfo,
            gethostbyname=self._no_lookups,
            gethostbyname_ex=self._no_lookups,
        )
        _wrap(socket.socket, "__init__", self._create)
        _wrap(socket.socket, "connect", self._connect)
        _wrap(socket.socket, "connect_ex", self._connect_ex)
        _wrap(socket.socket, "bind", self._bind)
        _wrap(socket.socket, "setsockopt", _set_option)
        _wrap(socket.socket, "getpeername", self._peer_name)
        _wrap(socket.socket, "getsockname", _own_name)
        for cls, name in ((socket.socket, "recv"), (socket.socket, "recv_into"), (ssl.SSLSocket, "read")):
            _wrap(cls, name, self._receive)
        for name in ("wrap_socket", "wrap_bio"):
            _wrap(ssl.SSLContext, name, self._wrap_tls)

    def _refuse(self, what: str) -> Outside:
        message = f"A skill reaches the network only by HTTP and HTTPS, so it cannot {what}."
        self.refusals.append(message)
        return exception_for(Failure("environment", "PermissionError", message))

    def _no_lookups(self, host: str) -> Any:
        raise self._refuse(f"look up the address of {host}")

    def _getaddrinfo(self, host: Any, port: Any, *options: Any, **named_options: Any) -> list[Any]:
        name = host.decode() if isinstance(host, bytes) else (host or "localhost").encode("idna").decode()
        address = self._names.setdefault(name, str(_STAND_IN_ADDRESSES + len(self._names)))
        number = {"http": 80, "https": 443}.get(port) or int(port or 0)
        return [(socket.AF_INET, socket.SOCK_STREAM, socket.IPPROTO_TCP, "", (address, number))]

    def _create(
        self, real: Any, sock: Any, family: int = -1, type: int = -1, proto: int = -1, fileno: Any = None
    ) -> None:
        if fileno is None:
            family = socket.AF_INET if family == -1 else family
            if family not in _INTERNET or (type != -1 and type & 0xF != socket.SOCK_STREAM):
                raise self._refuse("open this kind of socket")
            near, far = _socket.socketpair()
            far.close()
            type, proto, fileno = socket.SOCK_STREAM, max(proto, 0), near.detach()
        real(sock, family, type, proto, fileno)

    def _bind(self, real: Any, sock: Any, address: Any) -> None:
        raise self._refuse("listen on a port")

    def _connect(self, real: Any, sock: Any, address: Any) -> None:
        if sock.family not in _INTERNET or self.ask is None:
            raise self._refuse(f"connect to {address}")
        host = next(
            (name for name, stand_in in self._names.copy().items() if stand_in == address[0]), address[0]
        )
        connection = _Connection(host, address[1])
        if connection.port in _OTHER_PROTOCOLS:
            raise self._refuse(f"connect to {host}:{connection.port}")
        if (host, connection.port) not in self._allowed:
            self.ask("connect", {"host": host, "port": connection.port})
            self._allowed.add((host, connection.port))
        near, far = _socket.socketpair()
        os.set_blocking(near.fileno(), os.get_blocking(sock.fileno()))
        os.dup2(near.fileno(), sock.fileno(), inheritable=False)
        near.close()
        self._connections[os.fstat(sock.fileno()).st_ino] = connection
        _thread.start_new_thread(self._serve, (socket.socket(fileno=far.detach()), connection, self.ask))

    def _connect_ex(self, real: Any, sock: Any, address: Any) -> int:
        # A port checker would otherwise be told that every port is open.
        raise self._refuse(f"probe the port {address}")

    def _serve(self, far: socket.socket, connection: _Connection, ask: Ask) -> None:
        where = f"{connection.host}:{connection.port}"
        try:
            far.settimeout(_SILENCE_S)
            secure = far.recv(1, socket.MSG_PEEK) == _TLS_HANDSHAKE
            if secure:
                far = self._far_tls.wrap_socket(far, server_side=True)
            relay(far, secure, connection.host, connection.port, ask)
        except Outside as error:
            connection.error = error
        except (NotHttp, TimeoutError):
            connection.error = self._refuse(f"speak another protocol to {where}")
        except OSError:
            pass  # the client hung up
        except Exception as error:  # noqa: BLE001 - raised in the thread that made the request
            connection.error = error
        finally:
            far.close()

    def _connection(self, sock: Any) -> _Connection | None:
        if sock.family not in _INTERNET or sock.fileno() < 0:
            return None
        return self._connections.get(os.fstat(sock.fileno()).st_ino)

    def _peer_name(self, real: Any, sock: Any) -> Any:
        if sock.family not in _INTERNET:
            return real(sock)
        if connection := self._connection(sock):
            return connection.host, connection.port
        raise OSError(errno.ENOTCONN, os.strerror(errno.ENOTCONN))

    def _receive(self, real: Any, sock: Any, *args: Any, **options: Any) -> Any:
        """Reads as usual, but where the stream ends early, raises the reason."""
        received = None
        try:
            return (received := real(sock, *args, **options))
        except (BlockingIOError, ssl.SSLWantReadError):
            received = True
            raise
        finally:
            if not received and (connection := self._connection(sock)) and connection.error:
                raise connection.error

    def _wrap_tls(self, real: Any, context: ssl.SSLContext, *args: Any, **options: Any) -> Any:
        return real(context if options.get("server_side") else self._near_tls, *args, **options)


def _wrap(cls: type, name: str, wrapper: Callable[..., Any]) -> None:
    """Replaces a method with `wrapper`, which gets the real one as its first argument."""
    real = getattr(cls, name)
    setattr(cls, name, lambda *args, **options: wrapper(real, *args, **options))


def _set_option(real: Any, sock: Any, level: int, *option: Any) -> None:
    if sock.family not in _INTERNET:
        real(sock, level, *option)


def _own_name(real: Any, sock: Any) -> Any:
    return ("127.0.0.1", 0) if sock.family in _INTERNET else real(sock)
