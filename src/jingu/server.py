"""The server process: its socket, stepping aside for a restore, and its clean exit."""

from __future__ import annotations

import asyncio
import gc
import json
import logging
import os
import signal
import socket
import sys
import tempfile
from collections.abc import Callable, Iterator
from contextlib import contextmanager, suppress
from pathlib import Path
from typing import TYPE_CHECKING, Any

from jingu import __version__
from jingu.platform.errors import Misconfigured
from jingu.platform.home import is_borrowed
from jingu.platform.monitoring.logs import event, start_logging
from jingu.platform.settings import Environment

if TYPE_CHECKING:
    from starlette.types import ASGIApp, Message, Receive, Scope, Send

    from jingu.platform.monitoring.metrics import Metrics
    from jingu.services import Services

log = logging.getLogger(__name__)

REQUEST_GRACE_S = 15
JOB_GRACE_S = 3
Ready = Callable[[str, "Services"], None]


def serve(env: Environment, host: str, port: int, ready: Ready) -> None:
    """Serves until SIGINT or SIGTERM. Calls `ready` with the address. Port 0 picks a free one."""
    import uvloop

    # JupyterLab installs this, and importing jsonschema would then hold the server up for over a second
    # and take 20 MiB, to build grammars for a format that Jingu never checks.
    sys.modules.setdefault("rfc3987_syntax", None)  # type: ignore[arg-type]
    # Uploads wait in files with no name. The system's folder may be held in memory, and Python would first try it
    # with a named file, which a kill could leave behind.
    tempfile.tempdir = str(env.home)
    with _listen(host, port) as listener:
        uvloop.run(_Process(listener).run(env, ready))


class _Process:
    def __init__(self, listener: socket.socket) -> None:
        self._listener, self._signals = listener, 0

    async def run(self, env: Environment, ready: Ready) -> None:
        for number in (signal.SIGINT, signal.SIGTERM):
            asyncio.get_running_loop().add_signal_handler(number, self._signalled)
        await self._serve(env, ready)
        while not self._signals:
            # The socket stays open meanwhile, so callers wait and are not refused.
            log.warning("Stepping aside for a restore.")
            while is_borrowed(env.home) and not self._signals:
                await asyncio.sleep(0.1)
            if not self._signals:
                gc.unfreeze()
                env = Environment.discover() if env.discovered else env
                await self._serve(env, lambda *_: log.warning("Serving again."))

    def _signalled(self) -> None:
        self._signals += 1
        event("stopping", "")
        if self._signals > 1:
            # Whoever asks twice will not wait. Nothing acknowledged depends on a clean exit.
            os._exit(1)

    async def _serve(self, env: Environment, ready: Ready) -> None:
        masks = start_logging(env)

        # Importing makes little garbage, and looking for it would slow the start by a tenth.
        gc.disable()
        import uvicorn

        from jingu.app import create_app, open_services

        gc.enable()

        def must_stop(ticks: int) -> bool:
            if self._signals:
                self._listener.close()
            return bool(self._signals) or (ticks % 10 == 0 and is_borrowed(env.home))

        class Server(uvicorn.Server):
            @contextmanager
            def capture_signals(self) -> Iterator[None]:
                # uvicorn raises the signal again when it stops, which would end the process before the services close.
                yield

            async def on_tick(self, counter: int) -> bool:
                return await super().on_tick(counter) or must_stop(counter)

        async with open_services(env) as services:
            platform = services.platform
            masks.platform = platform.mask
            if platform.store.kind != "sqlite":
                platform.tasks.keep("attendance", platform.leases.attend)
            config = uvicorn.Config(
                _counting(create_app(services), platform.metrics),
                log_config=None,
                access_log=False,
                server_header=False,
                ws="none",
                # The services are opened above.
                lifespan="off",
                timeout_graceful_shutdown=REQUEST_GRACE_S,
                timeout_keep_alive=65,
            )
            # What is loaded by now lives for good, so the collector need not walk it again.
            gc.freeze()
            with _announced(env.home, url := _url(self._listener)):
                event("started", "", url=url, version=__version__, store=platform.store.kind)
                ready(url, services)
                await Server(config).serve([self._listener.dup()])
            await platform.jobs.stop(JOB_GRACE_S)
        event("stopped", "")


def _counting(app: ASGIApp, metrics: Metrics) -> ASGIApp:
    async def counted(scope: Scope, receive: Receive, send: Send) -> None:
        def sending(message: Message) -> Any:
            if message["type"] == "http.response.start":
                metrics.add("http_responses", str(message["status"]))
            return send(message)

        await app(scope, receive, sending)

    return counted


@contextmanager
def _announced(home: Path, url: str) -> Iterator[None]:
    """Leaves the address where the command line looks for it."""
    address = home / "server.json"
    try:
        address.write_text(json.dumps({"url": url, "pid": os.getpid()}))
    except OSError as error:
        log.warning("Could not write %s: %s. Commands will need JINGU_URL.", address, error.strerror)
    try:
        yield
    finally:
        with suppress(OSError):
            address.unlink()


def _url(listener: socket.socket) -> str:
    host, port = listener.getsockname()[:2]
    host = {"0.0.0.0": "127.0.0.1", "::": "::1"}.get(host, host)
    return f"http://{f'[{host}]' if ':' in host else host}:{port}"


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
