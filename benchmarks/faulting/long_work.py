"""Requests that last long enough for a kill to be aimed at them: installs, `full` runs, uploads and evaluations."""

import hashlib
import os
import time
from collections import Counter
from concurrent.futures import ThreadPoolExecutor
from contextlib import contextmanager

import httpx

from benchmarks.faulting.load import Promise
from tests.harness import cases, checked
from tests.improver.scripts import Script
from tests.samples import SORT

FORKING = """import os, time
from pathlib import Path

def run(text: str) -> Path:
    Path("out.txt").write_text(text)
    os.fork() or time.sleep(600)
    time.sleep(0.3)
    return Path("out.txt")
"""
KINDS = ("install", "full run", "upload", "evaluation")


def settings(folder, index, model):
    """Points a server at these stand-ins alone, and gives it a TMPDIR of its own."""
    Script(model, other=lambda request: '"bug"')
    (folder / "tmp").mkdir()
    given = {"TMPDIR": folder / "tmp", "UV_DEFAULT_INDEX": index.simple, "UV_NO_CONFIG": 1}
    return {**given, **model.settings(), "JINGU_DAILY_CAP_TOKENS": 10**12}


class LongWork:
    """Each kind's method prepares a request and returns a function that makes it, and returns its promises."""

    def __init__(self, server, index, promises):
        self._server, self._index, self._promises = server, index, promises
        self._seconds, self._unanswered = {}, None
        self.cut_off = Counter()

    @contextmanager
    def under_way(self, kind, number, chance):
        """Yields at a random moment of such a request, or just after it. The first of a kind is timed."""
        prepare = getattr(self, f"_{kind.replace(' ', '_')}")
        if kind not in self._seconds:
            self._make(kind, prepare("first"))
        request = prepare(number)
        with ThreadPoolExecutor(1) as caller:
            call = caller.submit(self._make, kind, request)
            time.sleep(chance.uniform(0, 1.1 * self._seconds[kind]))
            yield
        if isinstance(call.exception(), httpx.TransportError):
            self.cut_off[kind] += 1
            self._unanswered = kind, request
        else:
            call.result()

    def repeat(self):
        """Makes again the request that the kill cut off. It must now succeed."""
        if self._unanswered:
            self._make(*self._unanswered)
            self._unanswered = None

    def _make(self, kind, request):
        server, started = self._server, time.monotonic()
        options = {"headers": server.http.headers, "timeout": 120, "trust_env": False, "verify": False}
        with httpx.Client(base_url=f"{server.url}/v1", **options) as http:
            self._promises += request(http)
        self._seconds[kind] = time.monotonic() - started

    def _install(self, number):
        name, path = f"library{number}", f"/skills/library-{number}"
        self._index.add(
            name, "1.0", files={f"{name}/{part}.py": "N = 7\n" for part in ("__init__", *"abcdef")}
        )
        source = f"import {name}\n\ndef run() -> int:\n    return {name}.N\n"

        def request(http):
            body = {"source": source, "dependencies": [name], "cases": cases(({}, 7)), "policy": "off"}
            checked(http.put(path, json=body), None)
            return [Promise("install", path, {"source": source, "version": 1})]

        return request

    def _full_run(self, number):
        self._server.call("PUT", "/skills/forking", {"source": FORKING, "policy": "off"})
        text = f"Run {number}"

        def request(http):
            run = checked(http.post("/skills/forking/invoke", json={"input": {"text": text}}), 200)
            return [
                Promise("full run", f"/runs/{run['id']}", {"output": run["output"]}),
                _file("output file", "out.txt", text.encode()),
            ]

        return request

    def _upload(self, _):
        data = os.urandom(3 << 20)

        def request(http):
            checked(http.post("/files", files={"file": ("noise.bin", data)}), None)
            return [_file("upload", "noise.bin", data)]

        return request

    def _evaluation(self, number):
        path = f"/skills/sort-{number}"
        self._server.call("PUT", path, {"prompt": SORT, "policy": "off"})
        tickets = cases(*(({"text": f"Ticket {number}.{n}"}, "bug") for n in range(8)))
        self._server.call("POST", f"{path}/cases", {"cases": tickets})

        def request(http):
            score = checked(http.post(f"{path}/evaluate", json={}), 200)
            assert (score["passed"], score["total"]) == (8, 8), score
            return [Promise("evaluation", f"{path}/evaluation", http.get(f"{path}/evaluation").json())]

        return request


def _file(kind, name, data):
    sha256 = hashlib.sha256(data).hexdigest()
    return Promise(kind, f"/files/{sha256}/{name}", {"sha256": sha256})
