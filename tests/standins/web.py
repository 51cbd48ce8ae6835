"""A loopback web service for skills to call."""

import json
import threading
from dataclasses import dataclass
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer

from tests.standins.tls import tls_context


@dataclass
class Seen:
    method: str
    path: str
    headers: dict
    body: str


class WebService:
    """`routes` maps a path to a body, a `(status, body, headers)` tuple, or a function of the request.

    With `ca_file` it speaks HTTPS, and writes there the certificate of the private CA that signed its own.
    """

    def __init__(self, ca_file=None):
        self.routes, self.requests = {}, []
        service = self

        class Handler(BaseHTTPRequestHandler):
            def answer(self):
                body = self.rfile.read(int(self.headers.get("content-length", 0))).decode()
                seen = Seen(self.command, self.path, {k.lower(): v for k, v in self.headers.items()}, body)
                service.requests.append(seen)
                route = service.routes.get(self.path.partition("?")[0], (404, "no such page", {}))
                route = route(seen) if callable(route) else route
                status, body, headers = route if isinstance(route, tuple) else (200, route, {})
                if not isinstance(body, bytes):
                    body = (body if isinstance(body, str) else json.dumps(body)).encode()
                self.send_response(status)
                for name, value in {**headers, "Content-Length": len(body)}.items():
                    self.send_header(name, str(value))
                self.end_headers()
                self.wfile.write(body)

            do_GET = do_POST = do_PUT = do_DELETE = answer

            def log_message(self, *_):
                pass

        self._server = ThreadingHTTPServer(("127.0.0.1", 0), Handler)
        self._server.handle_error = lambda *_: None
        self.port = self._server.server_port
        self.host = f"127.0.0.1:{self.port}"
        self.url = f"{'https' if ca_file else 'http'}://{self.host}"
        if ca_file:
            self._server.socket = tls_context(ca_file).wrap_socket(self._server.socket, server_side=True)

    def __enter__(self):
        threading.Thread(target=self._server.serve_forever, args=(0.02,), daemon=True).start()
        return self

    def __exit__(self, *_):
        self.stop()

    def stop(self):
        self._server.shutdown()
        self._server.server_close()
