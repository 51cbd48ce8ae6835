"""The server process: its socket, its log and its clean exit."""

from __future__ import annotations

import asyncio
import gc
import json
import logging
import os
import signal
import socket
import sys
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from typing import TYPE_CHECKING

from jingu.platform.errors import Misconfigured
from jingu.platform.masking import Mask
from jingu.platform.settings import Environment, Settings

if TYPE_CHECKING:
    from jingu.services import Services


def serve(env: Environment, host: str, port: int, ready: Callable[[str, Services], None]) -> None:
    """Serves until SIGINT or SIGTERM. Calls `ready` with the address. Port 0 picks a free one."""
    # httpx would load its own command line, and rich and pygments with it: 5 MiB that a server never uses.
    sys.modules.setdefault("httpx._main", None)  # type: ignore[arg-type]
    import uvloop

    formatter = _start_logging(env.load(Settings).log_level)
    with _listen(host, port) as listener:
        uvloop.run(_serve(env, listener, formatter, ready))


async def _serve(
    env: Environment, listener: socket.socket, formatter: _Masking, ready: Callable[[str, Services], None]
) -> None:
    import uvicorn

    from jingu.app import create_app, open_services

    class Server(uvicorn.Server):
        @contextmanager
        def capture_signals(self) -> Iterator[None]:
            # uvicorn raises the signal again when it stops, which would end the process before the services close.
            for number in (signal.SIGINT, signal.SIGTERM):
                asyncio.get_running_loop().add_signal_handler(number, self.handle_exit, number, None)
            yield

    async with open_services(env) as services:
        formatter.mask = services.platform.mask
        config = uvicorn.Config(
            create_app(services),
            log_config=None,
            access_log=False,
            server_header=False,
            ws="none",
            timeout_graceful_shutdown=15,
            timeout_keep_alive=65,
        )
        host, port = listener.getsockname()[:2]
        host = {"0.0.0.0": "127.0.0.1", "::": "::1"}.get(host, host)
        url = f"http://{f'[{host}]' if ':' in host else host}:{port}"
        # What is loaded by now lives for good, so the collector need not walk it again.
        gc.freeze()
        address = env.home / "server.json"
        address.write_text(json.dumps({"url": url, "pid": os.getpid()}))
        ready(url, services)
        try:
            await Server(config).serve([listener])
        finally:
            address.unlink(missing_ok=True)


def _listen(host: str, port: int) -> socket.socket:
    try:
        return socket.create_server(
            (host, port), family=socket.AF_INET6 if ":" in host else socket.AF_INET, backlog=2048
        )
    except (OSError, OverflowError) as error:
        raise Misconfigured(
            f"Cannot listen on {host}:{port}: {getattr(error, 'strerror', None) or error}. "
            "Stop what is using it, or choose another with --port."
        ) from error


class _Masking(logging.Formatter):
    def __init__(self) -> None:
        super().__init__("%(asctime)s %(levelname)s %(name)s: %(message)s")
        self.mask = Mask()

    def format(self, record: logging.LogRecord) -> str:
        return self.mask(super().format(record))


def _start_logging(level: str) -> _Masking:
    if level.lower() not in ("debug", "info", "warning", "error"):
        raise Misconfigured(f"JINGU_LOG_LEVEL must be debug, info, warning or error, not {level!r}.")
    handler, formatter = logging.StreamHandler(), _Masking()
    handler.setFormatter(formatter)
    logging.basicConfig(level=logging.WARNING, handlers=[handler], force=True)
    logging.getLogger("jingu").setLevel(level.upper())
    return formatter
