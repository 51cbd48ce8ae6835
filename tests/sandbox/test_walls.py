"""Walls 2 and 3, tried with plain Python: an allowed extra module is not subject to the language policy."""

import asyncio
import os
import signal
import socket
import struct
import subprocess
import sys

import pytest

from jingu.sandbox.full import walls as full_walls
from jingu.sandbox.kernel import PLAIN_RULES
from jingu.sandbox.pool import Sandbox
from jingu.sandbox.seccomp import compile_filter
from jingu.sandbox.types import Limits
from tests.sandbox.support import failure, linux_only, output, status, until

pytestmark = linux_only

PLAIN = """
import os, socket, subprocess, sys, zoneinfo
def evaluate(text):
    return eval(text)
"""
SKILL = "import plain\ndef run(text): return plain.evaluate(text)"


@pytest.fixture
def library(tmp_path, monkeypatch):
    folder = tmp_path / "library"
    folder.mkdir()
    (folder / "plain.py").write_text(PLAIN)
    monkeypatch.syspath_prepend(folder)
    monkeypatch.setenv("JINGU_TOKEN", "secret")
    return folder


@pytest.fixture
async def sandbox(library):
    async with Sandbox(Limits(extra_modules=("plain",))) as box:
        yield box


async def denied(sandbox, wall, text):
    if (state := (await sandbox.walls())[wall]) != "on":
        assert not os.environ.get("CI"), state
        pytest.skip(f"{wall}: {state}")
    return (await failure(sandbox, SKILL, {"text": text})).type == "PermissionError"


async def worker_and_helper(sandbox):
    worker = await output(sandbox, SKILL, {"text": "os.getpid()"})
    return worker, status(worker)[1]


async def test_plain_python_cannot_read_or_change_files(sandbox, tmp_path):
    file = tmp_path / "secret"
    file.write_text("kept")
    for text in ("open(%r).read()", "os.listdir(os.path.dirname(%r))", "open(%r, 'w')", "os.remove(%r)"):
        assert await denied(sandbox, "landlock", text % str(file))
    assert await denied(sandbox, "seccomp", f"os.chmod({str(file)!r}, 0)")
    assert file.read_text() == "kept"


async def test_plain_python_cannot_reach_a_socket(sandbox):
    with socket.create_server(("127.0.0.1", 0)) as listener:
        assert await denied(sandbox, "seccomp", f"socket.socket().connect({listener.getsockname()})")
        listener.setblocking(False)
        with pytest.raises(BlockingIOError):
            listener.accept()


@pytest.mark.parametrize(
    "text", ["os.fork()", "subprocess.run(['true'])", "os.execv(sys.executable, ['python', '-V'])"]
)
async def test_plain_python_cannot_start_a_process(sandbox, text):
    assert await denied(sandbox, "seccomp", text)


async def test_plain_python_cannot_signal_the_server(sandbox):
    assert await denied(sandbox, "seccomp", f"os.kill({os.getpid()}, {signal.SIGCONT})")


async def test_time_zones_load_where_the_system_has_none(sandbox):
    text = "zoneinfo.reset_tzpath([]) or zoneinfo.ZoneInfo('Asia/Tokyo').key"
    assert await output(sandbox, SKILL, {"text": text}) == "Asia/Tokyo"


async def test_a_worker_holds_no_secret_and_no_socket_but_its_own(sandbox):
    await output(sandbox, "def run(): return 'another worker stays warm'")
    assert "secret" not in await output(sandbox, SKILL, {"text": "str(os.environ)"})
    worker, _ = await worker_and_helper(sandbox)
    held = [os.readlink(f"/proc/{worker}/fd/{fd}").split(":")[0] for fd in os.listdir(f"/proc/{worker}/fd")]
    assert sorted(held) == ["/dev/null"] * 3 + ["socket"]


@pytest.mark.parametrize("data", [b"\xff\xff\xff\xff", b"\0\0\0\1{", b'\0\0\0\x0c["done",1,2]'])
async def test_the_server_drops_a_worker_that_talks_nonsense(sandbox, data):
    worker, _ = await worker_and_helper(sandbox)
    fd = max(map(int, os.listdir(f"/proc/{worker}/fd")))
    assert (await failure(sandbox, SKILL, {"text": f"os.write({fd}, {data!r})"})).type == "WorkerLost"
    await until(lambda: status(worker) is None)


@pytest.mark.parametrize("victim", [0, 1], ids=["worker", "helper"])
async def test_a_kill_from_outside_ends_that_run_alone(sandbox, victim):
    pids = await worker_and_helper(sandbox)
    run = asyncio.create_task(failure(sandbox, SKILL, {"text": "any(iter(int, 1))"}, timeout_s=60))
    await until(lambda: status(pids[0])[0] == "R" and sandbox.stats()["busy"])
    os.kill(pids[victim], signal.SIGKILL)
    fault = await run
    assert (fault.cause, fault.type) == ("environment", "WorkerLost")
    assert await output(sandbox, SKILL, {"text": "1"}) == 1


async def test_idle_processes_exit_and_come_back(library):
    async with Sandbox(Limits(extra_modules=("plain",), idle_s=0.2)) as sandbox:
        pids = await worker_and_helper(sandbox)
        await until(lambda: not any(map(status, pids)))
        assert await output(sandbox, SKILL, {"text": "1"}) == 1


SERVER = f"""
import asyncio
from jingu.sandbox.pool import Sandbox
from jingu.sandbox.types import Limits, Program
async def main():
    sandbox, skill = Sandbox(Limits(extra_modules=("plain",), timeout_s=60)), Program({SKILL!r}, "run")
    print((await sandbox.run(skill, dict(text="os.getpid()"))).output, flush=True)
    await sandbox.run(skill, dict(text="any(iter(int, 1))"))
asyncio.run(main())
"""


async def test_no_process_outlives_a_killed_server(library):
    environment = {**os.environ, "PYTHONPATH": os.pathsep.join(filter(None, sys.path))}
    with subprocess.Popen([sys.executable, "-c", SERVER], stdout=subprocess.PIPE, env=environment) as server:
        try:
            worker = int(server.stdout.readline())
            helper = status(worker)[1]
            await until(lambda: status(worker)[0] == "R")
        finally:
            server.kill()
    await until(lambda: not status(worker) and not status(helper))


def verdict(program, architecture, number, *args):
    """Interprets a seccomp filter, so that the one for the other processor is tested too."""
    data = struct.pack("<IIQ6Q", number, architecture, 0, *args, *[0] * (6 - len(args)))
    steps, at, value = list(struct.iter_unpack("HBBI", program)), 0, 0
    while True:
        code, yes, no, operand = steps[at]
        at += 1
        if code == 0x06:
            return {0x7FFF0000: "allow", 0x00050001: "deny", 0x80000000: "kill"}[operand]
        if code == 0x20:
            value = struct.unpack_from("<I", data, operand)[0]
        else:
            at += yes if (value == operand if code == 0x15 else value & operand) else no


@pytest.mark.parametrize(
    ("machine", "architecture", "read", "openat", "others"),
    [
        ("x86_64", 0xC000003E, 0, 257, [41, 56, 59, 62, 0x40000000]),
        ("aarch64", 0xC00000B7, 63, 56, [198, 220, 221, 129]),
    ],
)
def test_each_filter_allows_reading_but_not_socket_clone_exec_or_kill(
    machine, architecture, read, openat, others
):
    program = compile_filter(machine, PLAIN_RULES)
    assert verdict(program, architecture, read) == verdict(program, architecture, openat) == "allow"
    assert verdict(program, architecture, openat, 0, 0, os.O_WRONLY) == "deny"
    assert {verdict(program, architecture, number) for number in others} == {"deny"}
    assert verdict(program, 0x40000003, read) == "kill"

    socket, clone, _, kill = others[:4]
    old, new = (compile_filter(machine, full_walls.rules(landlock_abi)) for landlock_abi in (1, 6))
    for program in (old, new):
        assert verdict(program, architecture, openat, 0, 0, os.O_WRONLY | os.O_TRUNC) == "allow"
        assert verdict(program, architecture, clone, 17) == "allow"
        assert (
            verdict(program, architecture, clone, 0x10000000)
            == verdict(program, architecture, socket)
            == "deny"
        )
    # What an older Landlock cannot guard, the filter refuses.
    for call in ((kill,), (openat, 0, 0, os.O_RDONLY | os.O_TRUNC)):
        assert [verdict(program, architecture, *call) for program in (old, new)] == ["deny", "allow"]
