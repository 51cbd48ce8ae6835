"""The two servers that a job has beside its assistant: the owner's site, and a meter in front of the model."""

import json
import os
import re
import threading
import time
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer

import httpx

WAIT_S = 1800
_PICTURE_BYTES = 4000


def tokens(value):
    """A quarter of the UTF-8 bytes of the compact JSON, and 1,000 for a picture."""
    text = json.dumps(value, ensure_ascii=False, separators=(",", ":"))
    return len(re.sub(r"data:image/\w+;base64,[\w+/=]+", "x" * _PICTURE_BYTES, text).encode()) // 4


class _Handler(BaseHTTPRequestHandler):
    def answer(self):
        body = self.rfile.read(int(self.headers.get("Content-Length", 0)))
        status, kind, text = self.server.respond(self.path, body)
        self.send_response(status)
        self.send_header("Content-Type", f"{kind}; charset=utf-8")
        self.send_header("Content-Length", str(len(text.encode())))
        self.end_headers()
        self.wfile.write(text.encode())

    do_GET = do_POST = answer

    def log_message(self, *_):
        pass


class _Loopback(ThreadingHTTPServer):
    def __init__(self):
        super().__init__(("127.0.0.1", 0), _Handler)
        self.address = f"127.0.0.1:{self.server_port}"
        self.url = f"http://{self.address}"
        threading.Thread(target=self.serve_forever, daemon=True).start()

    def __exit__(self, *_):
        self.shutdown()
        self.server_close()


class Site(_Loopback):
    def __init__(self):
        self.pages = {}
        super().__init__()

    def respond(self, path, _):
        if page := self.pages.get(path.partition("?")[0]):
            return 200, "text/html", f"<!doctype html><html><body>{page}</body></html>"
        return 404, "text/plain", "Not found"


class Meter(_Loopback):
    """Sends every request to the one model, whichever was asked for, and counts what goes each way."""

    def __init__(self, base_url, model):
        self.base_url, self.model = base_url.rstrip("/"), model
        self.calls, self.outages, self._waiting, self._last = [], [], [], 0.0
        super().__init__()

    def respond(self, path, body):
        if not path.endswith("/chat/completions"):
            return 404, "text/plain", "Not found"
        request = json.loads(body)
        streamed, _ = request.pop("stream", False), request.pop("stream_options", None)
        self._waiting.append(request)
        try:
            reply = self._ask(request)
        except httpx.HTTPError as error:
            self.outages.append(repr(error))
            return 400, "application/json", json.dumps({"error": {"message": repr(error)}})
        finally:
            self._last = time.monotonic()
            self._waiting.remove(request)
        if not streamed:
            return 200, "application/json", json.dumps(reply)
        choice = reply["choices"][0]
        choice["delta"] = choice.pop("message")
        for index, call in enumerate(choice["delta"].get("tool_calls") or ()):
            call["index"] = index
        return 200, "text/event-stream", f"data: {json.dumps(reply)}\n\ndata: [DONE]\n\n"

    def _ask(self, request):
        answer = httpx.post(
            f"{self.base_url}/chat/completions",
            json={**request, "model": self.model},
            headers={"Authorization": f"Bearer {os.environ.get('OPENAI_API_KEY', 'none')}"},
            timeout=WAIT_S,
        )
        reply = answer.raise_for_status().json()
        sent = [request["messages"], request.get("tools"), request.get("response_format")]
        self.calls.append((tokens(sent), tokens(reply["choices"][0]["message"])))
        return reply

    def settle(self, quiet_s):
        """Waits until nothing has been asked of the model for so long."""
        started = time.monotonic()
        while self._waiting or time.monotonic() - max(started, self._last) < quiet_s:
            time.sleep(0.25)
