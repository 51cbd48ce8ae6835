"""Callers that work a server through REST, and write down all that it acknowledged."""

import itertools
import random
import threading
import time
from collections import Counter
from dataclasses import dataclass, field

import httpx

from tests.samples import SHIPPING, SHIPPING_CASES
from tests.support import wait_for

PATIENCE_S = 600
DOUBLE = "def run(n: int) -> int:\n    return 2 * n\n"
PICKY = 'def run(n: int) -> int:\n    if n < 0:\n        raise ValueError("negative")\n    return n\n'


@dataclass(frozen=True)
class Promise:
    """After an acknowledgement, a GET of `path` must have these members, for good."""

    kind: str
    path: str
    members: dict = field(default_factory=dict)


class _Stopped(Exception):
    pass


class Load:
    """Four callers, each of which repeats a request until it is acknowledged."""

    def __init__(self, servers, pause_s=0.02):
        self.servers, self._pause_s = servers, pause_s
        self.promises, self.problems, self.skills = [], [], []
        self.answers = Counter()
        """`acknowledged`, `refused` (429 or 503) and `cut off`."""
        self.running, self._stopping = threading.Event(), threading.Event()
        self._http = httpx.Client(timeout=120, trust_env=False)
        callers = (self._runs, self._versions, self._changes, self._decisions)
        self._threads = [threading.Thread(target=self._guarded, args=(work,)) for work in callers]

    def __enter__(self):
        self.running.set()
        for thread in self._threads:
            thread.start()
        return self

    def __exit__(self, *_):
        self.stop()
        self._http.close()

    def stop(self):
        self._stopping.set()
        self.running.set()
        for thread in self._threads:
            thread.join()

    def wait(self, number, answer="acknowledged"):
        """Returns after this many more answers."""
        goal = self.answers[answer] + number
        wait_for(lambda: self.problems or self.answers[answer] >= goal, PATIENCE_S)

    def wait_for_every_kind(self):
        """Returns once each caller has got another piece of work through."""
        start, kinds = len(self.promises), {"run", "feedback", "version", "change", "decision"}
        wait_for(lambda: self.problems or kinds <= {p.kind for p in self.promises[start:]}, PATIENCE_S)

    def _guarded(self, work):
        try:
            work()
        except _Stopped:
            pass
        except Exception as error:  # noqa: BLE001 - any surprise fails the scenario
            self.problems.append(f"{work.__name__}: {error!r}")

    def _call(self, method, path, body=None, also=()):
        while True:
            time.sleep(self._pause_s)
            self.running.wait()
            if self._stopping.is_set():
                raise _Stopped
            server = random.choice(self.servers)
            headers = {"Authorization": f"Bearer {server.token}"}
            try:
                response = self._http.request(method, f"{server.url}/v1{path}", json=body, headers=headers)
            except httpx.TransportError:
                self.answers["cut off"] += 1
                continue
            if response.status_code in (429, 503):
                assert response.json()["detail"] and response.headers["retry-after"], response.text
                self.answers["refused"] += 1
                continue
            assert response.is_success or response.status_code in also, f"{method} {path}: {response.text}"
            self.answers["acknowledged"] += 1
            return response.json()

    def _promise(self, kind, path, **members):
        self.promises.append(Promise(kind, path, members))

    def _publish(self, name, source, **members):
        version = self._call("PUT", f"/skills/{name}", {"source": source, **members})["version"]
        self._promise("version", f"/skills/{name}/versions/{version}", text=source)
        self.skills.append(name)

    def _invoke(self, name, also=(), **given):
        answer = self._call("POST", f"/skills/{name}/invoke", {"input": given}, also)
        run = answer.get("run", answer)
        kept = {member: run[member] for member in ("input", "output", "version", "status") if member in run}
        self._promise("run", f"/runs/{run['id']}", **kept)
        return run

    def _feedback(self, run, **body):
        verdict = self._call("POST", f"/runs/{run['id']}/feedback", body)["verdict"]
        self._promise("feedback", f"/runs/{run['id']}", verdict=verdict)

    def _runs(self):
        self._publish("double", DOUBLE, policy="off")
        for n in itertools.count():
            run = self._invoke("double", n=n % 50)
            assert run["output"] == 2 * (n % 50), run
            if n % 4 == 0:
                self._feedback(run, ok=True)

    def _versions(self):
        for n in itertools.count():
            self._publish(f"edited-{n // 20}", f"def run() -> int:\n    return {n}\n", policy="off")
            assert self._invoke(f"edited-{n // 20}")["output"] == n, "an old version ran after a publish"

    def _changes(self):
        for n in itertools.count():
            self._publish(name := f"shipping-{n}", SHIPPING, cases=SHIPPING_CASES)
            self._feedback(self._invoke(name, total=50), ok=False, expected=0)
            self.skills.append(name)
            self._call("POST", f"/skills/{name}/improve")
            changes = self._call("GET", f"/changes?skill={name}&state=open")["items"]
            assert len(changes) == 1, f"{name} has {len(changes)} open changes for its one fault"
            action, state, output = (("revert", "reverted", 4.9), ("adopt", "adopted", 0))[n % 2]
            self.skills.append(name)
            self._call("POST", f"/changes/{changes[0]['id']}/{action}", {})
            self._promise("change", f"/changes/{changes[0]['id']}", state=state)
            assert self._invoke(name, total=50)["output"] == output, f"the {action} of {name} did not hold"

    def _decisions(self):
        for n in itertools.count():
            self._publish(name := f"picky-{n}", PICKY)
            for given in (-1, -2, -3):
                self._invoke(name, also=(422,), n=given)
            while not (asked := self._call("GET", f"/decisions?skill={name}")["items"]):
                time.sleep(0.2)
            self._call("POST", f"/decisions/{asked[0]['id']}/answer", {"choice": "no"})
            self._promise("decision", f"/decisions/{asked[0]['id']}", state="answered", choice="no")
