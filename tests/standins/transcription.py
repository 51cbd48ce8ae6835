"""An OpenAI-compatible transcription endpoint on loopback. It "hears" the words written into a clip."""

import json
import threading
from email import message_from_bytes, policy
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer

EXTENSIONS = ("flac", "mp3", "mp4", "mpeg", "mpga", "m4a", "ogg", "wav", "webm")


def clip(words):
    return b"OggS\0" + words.encode()


class Transcription:
    """`failures` holds a (status, message) for each of the next requests. `usage` goes into each answer."""

    def __init__(self):
        self.requests, self.failures, self.usage = [], [], None
        service = self

        class Handler(BaseHTTPRequestHandler):
            def do_POST(self):
                body = self.rfile.read(int(self.headers["Content-Length"]))
                status, answer = service._serve(self.path, self.headers, body)
                self.send_response(status)
                self.end_headers()
                self.wfile.write(json.dumps(answer).encode())

            def log_message(self, *_):
                pass

        self._server = ThreadingHTTPServer(("127.0.0.1", 0), Handler)
        self.url = f"http://127.0.0.1:{self._server.server_port}/v1"

    def __enter__(self):
        threading.Thread(target=self._server.serve_forever, args=(0.02,), daemon=True).start()
        return self

    def __exit__(self, *_):
        self._server.shutdown()
        self._server.server_close()

    def settings(self, *, remote=False):
        return {"JINGU_TRANSCRIPTION_URL": self.url, "JINGU_LOCAL_PROVIDERS": "none" if remote else ""}

    def _serve(self, path, headers, body):
        form = message_from_bytes(
            f"Content-Type: {headers['Content-Type']}\r\n\r\n".encode() + body, policy=policy.HTTP
        )
        fields = {part.get_param("name", header="content-disposition"): part for part in form.iter_parts()}
        self.requests.append(
            {"model": fields["model"].get_payload(), "authorization": headers["Authorization"]}
        )
        if path != "/v1/audio/transcriptions":
            return 404, {"detail": "Not Found"}
        if fields["file"].get_filename().rpartition(".")[2] not in EXTENSIONS:
            return 400, {"error": {"message": "Unsupported file format"}}
        if self.failures:
            status, message = self.failures.pop(0)
            return status, {"error": {"message": message}}
        return 200, {"text": fields["file"].get_payload(decode=True)[5:].decode(), "usage": self.usage}
