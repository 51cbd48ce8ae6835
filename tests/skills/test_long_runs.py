import asyncio
import socket

import pytest

from jingu.platform.clock import HOUR
from tests.harness import Harness
from tests.skills.test_run_files import key_for
from tests.support import eventually

ASYNC = {"Prefer": "wait=0, respond-async"}
FETCH = "def run(url: str, ctx) -> str:\n    return ctx.http.get(url).text if url else 'quick'\n"


@pytest.fixture
def gate():
    """A listener that answers only when the test does."""
    with socket.create_server(("127.0.0.1", 0)) as listener:
        listener.setblocking(False)
        yield listener


async def publish(jingu, gate):
    host = f"127.0.0.1:{gate.getsockname()[1]}"
    await jingu.publish("fetch", FETCH, permissions={"hosts": [host]}, timeout_s=900, policy="off")
    return {"input": {"url": f"http://{host}/"}}


async def test_a_long_run_is_polled_and_counted_only_once_it_has_ended(jingu, gate, clock):
    body = await publish(jingu, gate)
    key = {**await key_for(jingu, "app", "fetch"), "Idempotency-Key": "once"}
    run = await jingu.post("/skills/fetch/invoke", body, headers=key | ASYNC, status=202)
    assert (await jingu.post("/skills/fetch/invoke", body, headers=key | ASYNC, status=202)) == run
    assert (await jingu.get(f"/runs/{run['id']}", headers=key))["status"] == "running"
    assert [each["id"] for each in await jingu.items("/runs?status=running")] == [run["id"]]
    await jingu.post(f"/runs/{run['id']}/feedback", {"ok": True}, status=409)
    await jingu.post("/skills/fetch/invoke", {"input": {"url": 1}}, headers=ASYNC, status=422)

    async def counted():
        await jingu.settle()
        return (await jingu.services.library.stats.by_version("fetch"))[1]["unknown"]

    clock.advance(HOUR)
    await jingu.invoke("fetch", url="")
    clock.advance(10)
    assert await counted() == 1

    loop = asyncio.get_running_loop()
    with (await loop.sock_accept(gate))[0] as connection:
        await loop.sock_recv(connection, 65536)
        await loop.sock_sendall(connection, b"HTTP/1.1 200 OK\r\nContent-Length: 4\r\n\r\ndone")
        ended = await jingu.post("/skills/fetch/invoke", body, headers=key, status=200)
    assert (ended["id"], ended["status"], ended["output"]) == (run["id"], "ok", "done")

    async def none_running():
        return not await jingu.items("/runs?status=running")

    await eventually(none_running)
    assert await counted() == 2


async def test_a_full_queue_fails_no_accepted_run_and_shuts_out_no_other_skill(make_jingu, gate):
    jingu = await make_jingu(JINGU_WORKERS=2, JINGU_OPEN_RUNS=2, JINGU_MAX_WAITING_RUNS=2)
    body = await publish(jingu, gate)
    await jingu.publish("quick", "def run():\n    return 1\n")
    calls = [jingu.http.post("/v1/skills/fetch/invoke", json=body) for _ in range(4)]
    calls = [asyncio.create_task(call) for call in calls]
    assert (await next(asyncio.as_completed(calls))).headers["retry-after"]

    answers = await asyncio.gather(
        *(jingu.http.post("/v1/skills/fetch/invoke", json=body, headers=ASYNC) for _ in range(6))
    )
    assert sorted(answer.status_code for answer in answers) == [202] * 4 + [429] * 2
    accepted = [answer.json() for answer in answers if answer.status_code == 202]
    accepted.append(await jingu.post("/skills/quick/invoke", {}, headers=ASYNC, status=202))

    async def answer(reader, writer):
        await reader.read(65536)
        writer.write(b"HTTP/1.1 200 OK\r\nContent-Length: 0\r\n\r\n")
        writer.close()

    async with await asyncio.start_server(answer, sock=gate):
        ended = [await jingu.services.library.runs.wait(run["id"]) for run in accepted]
        await asyncio.wait(calls)
    assert [run["status"] for run in ended] == ["ok"] * 5


async def test_large_inputs_that_wait_for_an_api_hold_up_no_other_skill_and_no_upload(jingu, gate):
    source = FETCH.replace("ctx)", "ctx, text: str = '')")
    url = (await publish(jingu, gate))["input"]["url"]
    for name in ("fetch", "other"):
        await jingu.publish(name, source)
    slow = [asyncio.create_task(jingu.invoke("fetch", url=url, text="x" * 3_900_000)) for _ in range(3)]
    with (await asyncio.get_running_loop().sock_accept(gate))[0]:
        async with asyncio.timeout(20):
            assert (await jingu.invoke("other", url="", text="x" * 1_000_000))["output"] == "quick"
            upload = await jingu.http.post("/v1/files", files={"file": ("a.bin", bytes(9_000_000))})
        assert upload.status_code == 201
        for call in slow:
            call.cancel()
        await asyncio.wait(slow)


async def test_a_run_whose_server_was_killed_ends_as_an_environment_error(
    make_server, each_store, environment, clock, gate, tmp_path
):
    server = make_server(**each_store)
    host = f"127.0.0.1:{gate.getsockname()[1]}"
    server.call("PUT", "/skills/fetch", {"source": FETCH, "permissions": {"hosts": [host]}})
    body = {"input": {"url": f"http://{host}/"}}
    path = server.http.post("/v1/skills/fetch/invoke", json=body, headers=ASYNC).headers["location"]

    # With MongoDB it is a second server that finds out, and with SQLite the same one after a restart.
    second = {"JINGU_HOME": tmp_path / "second", "JINGU_VAULT_KEY": vault_key(server)} if each_store else {}
    other = Harness(lambda: environment(**each_store, **second), clock, False)
    try:
        if each_store:
            await other.start()
            await other.settle()
            assert (await other.http.get(path)).json()["status"] == "running"
        server.kill()
        if each_store:
            clock.advance(60)
        else:
            await other.start()
        await other.settle()
        (run,) = await other.items("/runs")
        assert (run["error"]["type"], run["grade"]) == ("Interrupted", "environment")
        assert (await other.http.get(path)).json() == run
    finally:
        await other.stop()


def vault_key(server):
    file = server.home / "vault.key"
    return file.read_text().strip() if file.exists() else ""
