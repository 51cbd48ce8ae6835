"""Jingu as tests drive it: through REST, in this process or as a real server."""

import json
import os
import subprocess
import sys
import textwrap
from contextlib import AsyncExitStack

import httpx

from jingu.app import create_app, open_services
from tests.support import wait_for


def cases(*rows):
    """`cases(({"n": 1}, 2), ...)` in the form that the API takes."""
    return [{"input": given, "expected": expected} for given, expected in rows]


def checked(response, status):
    assert response.status_code == status if status else response.is_success, response.text
    return response.json() if response.content else None


class Harness:
    """The whole product in this process. Unless started with `background`, it works only in `settle()`."""

    def __init__(self, environment, clock, background):
        self._environment, self.clock, self._background = environment, clock, background
        self._stack = AsyncExitStack()

    async def start(self, **settings):
        opening = open_services(self._environment(**settings), clock=self.clock, background=self._background)
        self.services = await self._stack.enter_async_context(opening)
        self.token = self.services.library.keys.owner_token
        self.app = create_app(self.services)
        client = httpx.AsyncClient(
            transport=httpx.ASGITransport(self.app),
            base_url="http://127.0.0.1",
            headers={"Authorization": f"Bearer {self.token}"},
        )
        self.http = await self._stack.enter_async_context(client)
        return self

    async def stop(self):
        await self._stack.aclose()

    async def restart(self, **settings):
        await self.stop()
        await self.start(**settings)

    async def settle(self):
        await self.services.settle()

    async def call(self, method, path, body=None, *, status=None, **options):
        """The JSON answer of a /v1 route. Fails unless it has `status`, or any 2xx by default."""
        content = None if body is None else json.dumps(body)
        return checked(await self.http.request(method, f"/v1{path}", content=content, **options), status)

    async def get(self, path, **options):
        return await self.call("GET", path, **options)

    async def items(self, path):
        return (await self.get(path))["items"]

    async def post(self, path, body=None, **options):
        return await self.call("POST", path, body, **options)

    async def publish(self, name, source, *, status=None, **members):
        body = {"source": textwrap.dedent(source).lstrip("\n"), **members}
        return await self.call("PUT", f"/skills/{name}", body, status=status)

    async def invoke(self, name, /, **given):
        """The run, failed or not."""
        response = await self.http.post(f"/v1/skills/{name}/invoke", content=json.dumps({"input": given}))
        return response.json()["run"] if response.status_code in (422, 424) else checked(response, 200)

    async def feedback(self, run, **body):
        return await self.post(f"/runs/{run['id']}/feedback", body)

    async def offer(self, name, source):
        return await self.post(f"/skills/{name}/changes", {"source": textwrap.dedent(source).lstrip("\n")})

    async def changes(self, name):
        return await self.items(f"/changes?skill={name}")

    async def chat(self, text, conversation="main", **options):
        return await self.post("/chat", {"conversation": conversation, "text": text}, **options)

    async def decide(self, decision, choice, *, status=None, **body):
        return await self.post(
            f"/decisions/{decision['id']}/answer", {"choice": choice, **body}, status=status
        )

    async def digest(self):
        """The text of a digest sent now."""
        return (await self.post("/reports/digest/send"))["text"]


class ServerProcess:
    """`jingu serve` on a free port. `http` is a client with the owner's token."""

    def __init__(self, home, **settings):
        self.home, self.log = home, home.with_name(f"{home.name}.log")
        given = {"JINGU_HOME": home, "JINGU_TIMEZONE": "UTC", "JINGU_SWEEP_S": 0.2, **settings}
        self.env = {**os.environ, **{name: str(value) for name, value in given.items()}}
        self.port = 0

    def __enter__(self):
        return self.start()

    def __exit__(self, *_):
        self.kill()

    def start(self):
        address = self.home / "server.json"
        address.unlink(missing_ok=True)
        command = [sys.executable, "-m", "jingu", "serve", "--port", str(self.port)]
        with self.log.open("ab") as log:
            self.process = subprocess.Popen(command, env=self.env, stdout=log, stderr=log)

        def announced():
            assert self.process.poll() is None, self.log.read_text()
            return address.exists() and address.read_text()

        self.url = json.loads(wait_for(announced))["url"]
        self.port = int(self.url.rpartition(":")[2])
        self.token = self.env.get("JINGU_TOKEN") or (self.home / "token").read_text().strip()
        self.http = httpx.Client(
            base_url=self.url, headers={"Authorization": f"Bearer {self.token}"}, timeout=120
        )
        checked(self.http.get("/health"), 200)
        return self

    def kill(self):
        self.process.kill()
        self.process.wait()
        self.http.close()

    def call(self, method, path, body=None, *, status=None):
        content = None if body is None else json.dumps(body)
        return checked(self.http.request(method, f"/v1{path}", content=content), status)
