"""A server that starts with Jingu's modules already imported, so that the time goes into kills."""

import json
import multiprocessing
import os
import tempfile

import httpx

from benchmarks.faulting.load import PATIENCE_S
from tests.harness import ServerProcess, checked
from tests.support import wait_for

_FORKS = multiprocessing.get_context("forkserver")
_FORKS.set_forkserver_preload(
    ["jingu.app", "jingu.cli.serve", "jingu.channels.telegram.bot", "openai", "uvicorn", __name__]
)


def _serve(environment, log, port):
    from jingu.cli import main

    os.environ.clear()
    os.environ.update(environment)
    tempfile.tempdir = None
    with open(log, "ab") as file:
        for descriptor in (1, 2):
            os.dup2(file.fileno(), descriptor)
    main(["serve", "--port", str(port)])


class ForkedServer(ServerProcess):
    def launch(self):
        (self.home / "server.json").unlink(missing_ok=True)
        self.process = _FORKS.Process(target=_serve, args=(self.env, self.log, self.port))
        self.process.start()

    def start(self):
        self.launch()

        def announced():
            assert self.process.is_alive(), self.log.read_text()
            return (address := self.home / "server.json").exists() and address.read_text()

        self.url = json.loads(wait_for(announced, PATIENCE_S))["url"]
        self.port = int(self.url.rpartition(":")[2])
        self.token = self.env.get("JINGU_TOKEN") or (self.home / "token").read_text().strip()
        headers = {"Authorization": f"Bearer {self.token}"}
        self.http = httpx.Client(base_url=self.url, headers=headers, timeout=120, verify=False)
        checked(self.http.get("/health"), 200)
        return self

    def kill(self):
        self.process.kill()
        self.process.join()
        self.http.close()
