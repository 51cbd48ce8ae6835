import asyncio
import json
import os
import sys
from concurrent.futures import ThreadPoolExecutor
from functools import partial
from pathlib import Path

import pytest

from tests.support import eventually

SIZE = "def run(data):\n    return len(data)\n"
HEAVY = json.dumps({"input": {"data": "{" * 400_000}}).encode()
"""Weighed as a great many objects, so that it needs the whole budget, and quick to parse."""


def peak_kib(server, name, given, times):
    with ThreadPoolExecutor(times) as pool:
        list(pool.map(lambda _: server.call("POST", f"/skills/{name}/invoke", given), range(times)))
    status = Path(f"/proc/{server.process.pid}/status").read_text()
    return int(status.partition("VmHWM:")[2].split()[0])


@pytest.mark.skipif(sys.platform != "linux", reason="reads /proc")
def test_six_large_inputs_or_outputs_take_little_more_memory_than_one(make_server):
    server = make_server(JINGU_RUN_TIMEOUT_S=60, JINGU_SWEEP_S=600)
    peak = partial(peak_kib, server)
    server.call("PUT", "/skills/size", {"source": SIZE})
    server.call("PUT", "/skills/make", {"source": "def run(n):\n    return [{}] * n\n"})
    large = {"input": {"data": [{}] * 150_000}}
    idle, one = peak("size", {"input": {"data": ""}}, 1), peak("size", large, 1)
    peak("size", large, 6)
    assert peak("make", {"input": {"n": 150_000}}, 6) - idle < 3 * (one - idle)


@pytest.mark.skipif(sys.platform != "linux", reason="reads /proc")
def test_many_runs_on_an_upload_do_not_each_hold_it_in_memory(make_server):
    server, size = make_server(JINGU_SWEEP_S=600), 8 << 20
    source = "from pathlib import Path\ndef run(file: Path):\n    return file.stat().st_size\n"
    server.call("PUT", "/skills/size", {"source": source})
    upload = server.http.post("/v1/files", files={"file": ("a.bin", b"\xff" * size)}).json()
    given = {"input": {"file": {"id": upload["id"]}}}
    one = peak_kib(server, "size", given, 1)
    assert (peak_kib(server, "size", given, 16) - one) << 10 < 10 * size


def test_a_large_upload_leaves_the_temporary_folder_untouched(make_server, tmp_path):
    """No restart would clear away what a kill left there."""
    (folder := tmp_path / "temporary").mkdir()
    os.utime(folder, (0, 0))
    server = make_server(TMPDIR=folder)
    server.http.post("/v1/files", files={"file": ("a.bin", b"\xff" * (2 << 20))}).raise_for_status()
    assert folder.stat().st_mtime == 0


async def test_only_large_requests_wait_and_never_for_a_slow_sender(jingu):
    await jingu.publish("size", SIZE)
    arrived, held = asyncio.Event(), asyncio.Event()
    runs = jingu.services.library.runs
    insert = runs.insert

    async def slow_insert(run):
        if len(run["input"]["data"]) == 400_000:
            arrived.set()
            await held.wait()
        await insert(run)

    async def trickle():
        yield HEAVY[:-10]
        await asyncio.Event().wait()

    def send(content, **headers):
        return asyncio.create_task(
            jingu.http.post("/v1/skills/size/invoke", content=content, headers=headers)
        )

    runs.insert = slow_insert
    stalled = send(trickle())
    # It is answered at once, and keeps its room until the run ends.
    assert (await send(HEAVY, prefer="respond-async")).status_code == 202
    await arrived.wait()
    arrived.clear()
    second = send(HEAVY)
    for size in (1, 200_000):
        assert (await jingu.invoke("size", data="x" * size))["output"] == size
    await jingu.publish("other", SIZE, files={"notes.txt": "{" * 400_000})
    assert not arrived.is_set()
    held.set()
    assert (await second).json()["output"] == 400_000
    stalled.cancel()
    await eventually(stalled.done)
