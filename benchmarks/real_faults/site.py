"""The outside world of one task: a loopback server whose pages are set before each run."""

from __future__ import annotations

import json
import socket
import threading
from http.server import BaseHTTPRequestHandler, HTTPServer
from typing import Any
from urllib.parse import parse_qsl, unquote, urlsplit

from benchmarks.real_faults.kit import SITE, Reply


class Site:
    def __init__(self) -> None:
        self.pages: dict[str, Any] = {}
        self._server = _Server(("127.0.0.1", 0), _Handler)
        self._server.site = self
        self.host = f"127.0.0.1:{self._server.server_port}"
        self._open = True
        self._thread = threading.Thread(target=self._serve, daemon=True)

    def __enter__(self) -> Site:
        self._thread.start()
        return self

    def __exit__(self, *_: object) -> None:
        self._open = False
        socket.create_connection(("127.0.0.1", self._server.server_port)).close()
        self._thread.join()
        self._server.server_close()

    def _serve(self) -> None:
        while self._open:
            self._server.handle_request()

    def placed(self, value: Any) -> Any:
        """Put this server's address wherever the value's text has the placeholder."""
        if isinstance(value, dict):
            return {key: self.placed(item) for key, item in value.items()}
        if isinstance(value, list):
            return [self.placed(item) for item in value]
        return value.replace(SITE, f"http://{self.host}") if isinstance(value, str) else value

    def reply_to(self, target: str) -> Reply:
        """Find the page with this path whose query parameters were all sent; the more of them the better."""
        path, query = _parts(target)
        fitting = [key for key in self.pages if _parts(key)[0] == path and _parts(key)[1] <= query]
        if not fitting:
            return Reply(404, "Not found")
        page = self.pages[max(fitting, key=lambda key: len(_parts(key)[1]))]
        return page if isinstance(page, Reply) else Reply(200, page)


def _parts(target: str) -> tuple[str, set[tuple[str, str]]]:
    url = urlsplit(target)
    return unquote(url.path), set(parse_qsl(url.query))


class _Server(HTTPServer):
    site: Site


class _Handler(BaseHTTPRequestHandler):
    server: _Server

    def do_GET(self) -> None:
        site = self.server.site
        reply = site.reply_to(self.path)
        body, kind = site.placed(reply.body), "application/octet-stream"
        if isinstance(body, str):
            body, kind = body.encode(), "text/html; charset=utf-8"
        elif not isinstance(body, bytes):
            body, kind = json.dumps(body).encode(), "application/json"
        self.send_response(reply.status)
        headers = {"content-type": kind} | {name.lower(): text for name, text in reply.headers.items()}
        for name, text in (headers | {"content-length": str(len(body))}).items():
            self.send_header(name, site.placed(text))
        self.end_headers()
        self.wfile.write(body)

    def log_message(self, *_: Any) -> None:
        pass
