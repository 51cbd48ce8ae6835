"""Servers under measurement. Each has a home of its own, and none of the user's settings or keys."""

import os
import socket
import subprocess
import time
from contextlib import contextmanager, suppress

import httpx

from benchmarks.measuring import processes
from benchmarks.measuring.bench import Unmeasured
from tests.harness import checked
from tests.standins.mongod import Mongod, find_mongod
from tests.support import free_port

TOKEN = "benchmark-token-0123456789abcdef0123456789abcdef"


class Server:
    """Answers `GET /health` on `port`. A subclass gives its `arguments`."""

    def __init__(self, python, folder, **settings):
        self.python, self.folder, self.port = python, folder, free_port()
        self.settings, self.url = settings, f"http://127.0.0.1:{self.port}"
        self.temporary, self.log = folder / "tmp", folder / "log"
        self.temporary.mkdir(parents=True, exist_ok=True)

    def __enter__(self):
        # The proxy is a port of our own on which nothing listens, so that no server reaches the internet.
        self._dead_end = socket.socket()
        self._dead_end.bind(("127.0.0.1", 0))
        self.http = httpx.Client(
            base_url=self.url, headers={"Authorization": f"Bearer {TOKEN}"}, timeout=300, trust_env=False
        )
        try:
            return self.start()
        except BaseException:
            self.__exit__()
            raise

    def __exit__(self, *_):
        self.stop()
        self.http.close()
        self._dead_end.close()

    @property
    def pid(self):
        return self.process.pid

    def start(self):
        proxy = f"http://127.0.0.1:{self._dead_end.getsockname()[1]}"
        env = {"PATH": os.defpath, "HOME": self.folder, "TMPDIR": self.temporary, "LANG": "C.UTF-8"}
        env |= {"HTTP_PROXY": proxy, "HTTPS_PROXY": proxy, "NO_PROXY": "127.0.0.1,localhost", **self.settings}
        started = time.perf_counter()
        with self.log.open("ab") as log:
            self.process = subprocess.Popen(
                [self.python, *map(str, self.arguments())],
                env={name: str(value) for name, value in env.items()},
                cwd=self.folder,
                stdin=subprocess.DEVNULL,
                stdout=log,
                stderr=log,
            )
        while not self._healthy():
            if self.process.poll() is not None or time.perf_counter() - started > 300:
                raise Unmeasured(f"{type(self).__name__} did not start: {self.log.read_text()[-1500:]}")
            time.sleep(0.01)
        self.start_s = time.perf_counter() - started
        self.start_processor_s = self.processor_seconds()
        return self

    def _healthy(self):
        with suppress(httpx.TransportError):
            return self.http.get("/health").status_code == 200
        return False

    def stop(self):
        self.process.terminate()
        with suppress(subprocess.TimeoutExpired):
            self.process.wait(30)
        self.kill()

    def kill(self):
        self.process.kill()
        self.process.wait()

    def memory(self, kind="Pss"):
        return processes.memory(self.pid, kind)

    def processor_seconds(self):
        return processes.processor_seconds(self.pid)

    def settle(self, quiet_s=1.0):
        processes.settle(self.pid, quiet_s)


class Jingu(Server):
    name = "Jingu"

    def __init__(self, python, folder, **settings):
        self.home = folder / "home"
        super().__init__(python, folder, **{**settings_for(self.home), **settings})

    def arguments(self):
        return ["-P", "-m", "jingu", "serve", "--port", self.port]

    def call(self, method, path, body=None):
        return checked(self.http.request(method, f"/v1{path}", json=body), None)

    def publish(self, name, source, **members):
        return self.call("PUT", f"/skills/{name}", {"source": source, **members})

    def chat(self, text, conversation="main"):
        return self.call("POST", "/chat", {"conversation": conversation, "text": text})

    def say(self, text):
        return self.chat(text)["text"]

    def stream(self, text):
        return self.http.stream(
            "POST", "/v1/chat", json={"conversation": "main", "text": text, "stream": True}
        )


def settings_for(home):
    return {"JINGU_HOME": str(home), "JINGU_TOKEN": TOKEN, "JINGU_TIMEZONE": "UTC", "JINGU_EMBEDDINGS": "off"}


@contextmanager
def mongodb(folder):
    """Yields the mongod's process id, and the setting that points Jingu at it."""
    if not find_mongod():
        raise Unmeasured("mongod is not on PATH.")
    with Mongod(folder) as server:
        yield server.process.pid, {"JINGU_MONGODB_URL": f"mongodb://{server.address}/benchmark"}
