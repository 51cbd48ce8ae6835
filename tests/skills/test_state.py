"""Runs that share a skill's state give the result of some order of them."""

import asyncio
import socket
import uuid

from tests.support import eventually

COUNTER = """\
def run(ctx, again: int = 0, crash: bool = False):
    count = ctx.state.get("count", 0) + 1
    if crash:
        raise KeyError("after reading")
    ctx.state.set("count", count)
    return ctx.call("counter", again=again - 1) if again else count
"""
PERMISSIONS = {"state": True, "call": ["counter"]}


async def test_two_servers_lose_no_update(make_jingu, mongodb, tmp_path):
    shared = {"JINGU_MONGODB_URL": f"{mongodb}/t{uuid.uuid4().hex}", "JINGU_VAULT_KEY": "A" * 43 + "="}
    servers = [await make_jingu(**shared, JINGU_HOME=tmp_path / name) for name in "ab"]
    await servers[0].publish("counter", COUNTER, permissions=PERMISSIONS, policy="off")
    runs = await asyncio.gather(*(server.invoke("counter") for _ in range(15) for server in servers))
    assert sorted(run["output"] for run in runs) == list(range(1, 31))


async def test_a_busy_server_lets_another_have_its_turn(make_jingu, mongodb, tmp_path):
    shared = {"JINGU_MONGODB_URL": f"{mongodb}/t{uuid.uuid4().hex}", "JINGU_VAULT_KEY": "A" * 43 + "="}
    busy, other = [await make_jingu(**shared, JINGU_HOME=tmp_path / name, JINGU_LEASE_S=6) for name in "ab"]
    await busy.publish("counter", COUNTER, permissions=PERMISSIONS, policy="off")
    other.services.platform.tasks.keep("attendance", other.services.platform.leases.attend)
    counts, done = [], asyncio.Event()

    async def keep_counting():
        while not done.is_set():
            counts.append((await busy.invoke("counter"))["output"])

    callers = asyncio.gather(*(keep_counting() for _ in range(6)))
    try:
        await eventually(lambda: len(counts) > 6)
        async with asyncio.timeout(60):
            counts.append((await other.invoke("counter"))["output"])
    finally:
        done.set()
        await callers
    assert sorted(counts) == list(range(1, len(counts) + 1))


async def test_a_server_that_slept_through_its_turn_overwrites_nothing(make_jingu, mongodb, tmp_path, clock):
    shared = {"JINGU_MONGODB_URL": f"{mongodb}/t{uuid.uuid4().hex}", "JINGU_VAULT_KEY": "A" * 43 + "="}
    asleep, other = [await make_jingu(**shared, JINGU_HOME=tmp_path / name) for name in "ab"]
    source = COUNTER.replace("crash: bool = False", "crash: str = ''").replace(
        'raise KeyError("after reading")', "ctx.http.get(crash)"
    )
    loop = asyncio.get_running_loop()
    with socket.create_server(("127.0.0.1", 0)) as api:
        api.setblocking(False)
        host = f"127.0.0.1:{api.getsockname()[1]}"
        await asleep.publish("counter", source, permissions={"state": True, "hosts": [host]}, policy="off")
        late = asyncio.create_task(asleep.invoke("counter", crash=f"http://{host}/"))
        with (await loop.sock_accept(api))[0] as connection:
            clock.advance(60)
            assert [(await other.invoke("counter"))["output"] for _ in range(2)] == [1, 2]
            await loop.sock_recv(connection, 65536)
            await loop.sock_sendall(connection, b"HTTP/1.1 200 OK\r\nContent-Length: 0\r\n\r\n")
            error = (await late)["error"]
    assert error["cause"] == "environment" and "lost its turn" in error["message"]
    assert (await other.invoke("counter"))["output"] == 3


async def test_crashes_and_calls_to_itself_keep_the_order(jingu):
    await jingu.publish("counter", COUNTER, permissions=PERMISSIONS, policy="off")
    runs = await asyncio.gather(*(jingu.invoke("counter", again=1, crash=n % 3 == 0) for n in range(12)))
    assert sorted(run["output"] for run in runs if run["status"] == "ok") == list(range(2, 17, 2))
