import threading
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer

import pytest

from jingu.starters import find_starter


class Site(ThreadingHTTPServer):
    """Serves one page on loopback."""

    status, body, kind = 200, "", "text/html; charset=utf-8"

    @property
    def host(self):
        return f"127.0.0.1:{self.server_port}"

    @property
    def url(self):
        return f"http://{self.host}/page"


class _Page(BaseHTTPRequestHandler):
    def do_GET(self):
        self.send_response(self.server.status)
        self.send_header("Content-Type", self.server.kind)
        self.end_headers()
        self.wfile.write(self.server.body.encode())

    def log_message(self, *_):
        pass


@pytest.fixture
def site():
    with Site(("127.0.0.1", 0), _Page) as server:
        threading.Thread(target=server.serve_forever, args=(0.02,), daemon=True).start()
        yield server
        server.shutdown()


async def publish(jingu, name, *hosts):
    starter = find_starter(name)
    permissions = {**starter.permissions, "hosts": [*starter.permissions.get("hosts", []), *hosts]}
    await jingu.publish(
        name, starter.source, cases=starter.cases, permissions=permissions, private=starter.private
    )
