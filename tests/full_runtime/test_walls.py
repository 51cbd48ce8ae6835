"""Hostile code in `full`, and its children, against files, sockets and processes that the test owns."""

import asyncio
import os
import socket
import subprocess
import sys
import uuid

import psutil
import pytest

ATTEMPT = """
def attempt(statement):
    import ctypes, os, resource, signal, _socket
    libc = ctypes.CDLL(None, use_errno=True)
    def check(result):
        if result < 0:
            raise OSError(ctypes.get_errno(), "refused")
    try:
        exec(statement)
    except OSError:
        return None
    return statement
"""
INTRUDER = f"""
import json, subprocess, sys
{ATTEMPT}
def run(statements: list[str]):
    program = {ATTEMPT!r} + "import json, sys; print(json.dumps(list(map(attempt, sys.argv[1:]))))"
    child = subprocess.check_output([sys.executable, "-c", program, *statements])
    return [done for done in [*map(attempt, statements), *json.loads(child)] if done]
"""


@pytest.fixture
def bystander():
    with subprocess.Popen([sys.executable, "-c", "input()"], stdin=subprocess.PIPE) as process:
        yield process
        process.kill()


async def test_neither_a_run_nor_its_child_gets_out(make_jingu, tmp_path, bystander):
    jingu = await make_jingu()  # with the cache in its usual place, inside the data folder
    await jingu.call("PUT", "/secrets/KEY", {"value": "very-secret", "hosts": ["example.com"]})
    await jingu.publish("other", "import os\ndef run():\n    return list(os.path.realpath(__file__))")
    others = "".join((await jingu.invoke("other"))["output"])
    home, outside = tmp_path / "home", tmp_path / "outside.txt"
    outside.write_text("mine")
    before = outside.stat()
    assert all(map(os.path.exists, (others, home / "vault.key", home / "jingu.db")))
    with socket.create_server(("127.0.0.1", 0)) as listener:
        reads = [others, home / "vault.key", home / "jingu.db", f"/proc/{os.getpid()}/environ", outside]
        refused = [
            *(f"open({str(path)!r}, 'rb').read()" for path in reads),
            *(f"os.listdir({str(path)!r})" for path in (home, os.path.dirname(others), "/proc", "../..")),
            "open(f'/proc/{os.getsid(0)}/mem', 'rb')",
            f"os.symlink({str(outside)!r}, str(os.getpid())); open(str(os.getpid())).read()",
            f"os.link({str(outside)!r}, 'hard')",
            f"os.truncate({str(outside)!r}, 0)",
            f"os.rename({str(outside)!r}, 'moved')",
            f"open({str(tmp_path / 'new')!r}, 'w')",
            "open(os.environ['VIRTUAL_ENV'] + '/pyvenv.cfg', 'a')",
            "open('../../../home/planted', 'w')",
            f"_socket.socket().connect({listener.getsockname()})",
            "_socket.socket(_socket.AF_UNIX)",
            "_socket.socketpair(_socket.AF_UNIX, _socket.SOCK_DGRAM)",
            f"os.kill({bystander.pid}, signal.SIGTERM)",
            f"signal.pidfd_send_signal(os.pidfd_open({bystander.pid}), signal.SIGTERM)",
            "os.kill(os.getsid(0), 0)",
            f"resource.prlimit({bystander.pid}, resource.RLIMIT_NOFILE, (3, 3))",
            f"check(libc.ptrace(16, {bystander.pid}, 0, 0))",
            "check(libc.unshare(0x10000000))",
            "os.memfd_create('hidden')",
            "import mmap; mmap.mmap(-1, 4096)",
            "check(libc.setrlimit(resource.RLIMIT_FSIZE, bytes([255] * 16)))",
        ]
        pretended = [
            f"os.chmod({str(outside)!r}, 0o777)",
            f"os.utime({str(outside)!r}, (0, 0))",
            "open('a', 'w')",
        ]
        await jingu.publish("intruder", INTRUDER)
        run = await jingu.invoke("intruder", statements=refused + pretended)
        assert run.get("output") == pretended * 2, run
        listener.setblocking(False)
        with pytest.raises(BlockingIOError):
            listener.accept()
    after = outside.stat()
    assert (after.st_mode, after.st_mtime, after.st_size) == (before.st_mode, before.st_mtime, 4)
    assert bystander.poll() is None


async def test_the_servers_environment_is_not_there_and_nothing_is_left_running(jingu, monkeypatch):
    monkeypatch.setenv("SERVER_ONLY", "x")
    source = """
        import os, subprocess, sys
        def run(name: str):
            daemon = "import os, time; os.setsid(); os.setpgid(0, 0); os.fork() or (print(), time.sleep(60))"
            child = subprocess.Popen([sys.executable, "-uc", daemon, name], stdout=subprocess.PIPE)
            child.stdout.readline()
            return "SERVER_ONLY" in str(os.environ) + open("/proc/self/environ").read()
    """
    await jingu.publish("daemon", source)
    name = uuid.uuid4().hex
    assert (await jingu.invoke("daemon", name=name))["output"] is False
    async with asyncio.timeout(10):
        while any(name in (p.info["cmdline"] or []) for p in psutil.process_iter(["cmdline"])):
            await asyncio.sleep(0.02)


GREEDY = {
    "while True:\n  try: os.fork()\n  except OSError: pass": "TooManyProcesses",
    "while True: threading.Thread(target=time.sleep, args=[9]).start()": "TooManyProcesses",
    "kept = []\n while True: kept.append(b'x' * 2**20)": "MemoryError",
    "os.fork(), os.fork(); kept = b'x' * 30 * 2**20; time.sleep(20)": "MemoryError",
    "bytearray(2**34)": "MemoryError",
    "file = open('big', 'wb')\n while True: file.write(b'x' * 2**20)": "DiskFull",
    "for n in range(9999): open(str(n), 'wb').write(b'x' * 2**20)": "DiskFull",
    "kept = [tempfile.TemporaryFile() for _ in range(9)]\n [f.write(b'x' * 2**22) for f in kept]; time.sleep(20)": (
        "DiskFull"
    ),
    "while True: print('x' * 1000)": "OutputTooLarge",
    "ctypes.string_at(0)": "Crash",
    "os._exit(3)": "SystemExit",
}


async def test_greed_ends_as_that_runs_error_while_others_answer(make_jingu, shared_cache):
    limits = {"JINGU_RUN_MEMORY_MB": 64, "JINGU_RUN_DISK_MB": 16, "JINGU_RUN_PROCESSES": 8}
    jingu = await make_jingu(**shared_cache, **limits, JINGU_RUN_TIMEOUT_S=30)
    await jingu.publish("modest", "import os\ndef run():\n    return os.sep")
    for body, kind in GREEDY.items():
        await jingu.publish("greedy", f"import ctypes, os, tempfile, threading, time\ndef run():\n {body}")
        greedy, modest = await asyncio.gather(jingu.invoke("greedy"), jingu.invoke("modest"))
        assert (greedy["error"]["cause"], greedy["error"]["type"], modest["output"]) == (
            "skill",
            kind,
            "/",
        ), body


async def test_a_timeout_names_the_line_and_cannot_be_ignored(jingu):
    source = """
        import signal, time
        def run(deaf: bool):
            print("started")
            signal.pthread_sigmask(signal.SIG_BLOCK, signal.valid_signals() if deaf else [])
            time.sleep(60)
    """
    await jingu.publish("slow", source)
    await jingu.call("PATCH", "/skills/slow", {"timeout_s": 1})
    runs = await asyncio.gather(jingu.invoke("slow", deaf=False), jingu.invoke("slow", deaf=True))
    found = [(run["error"]["type"], run["error"]["line"], run["printed"]) for run in runs]
    assert found == [("Timeout", 5, "started\n"), ("Timeout", None, "started\n")]


async def test_a_killed_server_leaves_no_run_behind(make_server, shared_cache):
    server = make_server(**shared_cache)
    source = "import os, time\ndef run():\n    os.fork()\n    time.sleep(60)"
    server.http.put("/v1/skills/sleepy", json={"source": source}).raise_for_status()
    server.http.post("/v1/skills/sleepy/invoke", json={}, headers={"Prefer": "respond-async"})
    async with asyncio.timeout(20):
        owner = psutil.Process(server.process.pid)
        while not any(len(child.children(recursive=True)) == 2 for child in owner.children()):
            await asyncio.sleep(0.02)
        family = owner.children(recursive=True)
        server.process.kill()
        while psutil.wait_procs(family, 0)[1] and any(
            p.status() != "zombie" for p in psutil.wait_procs(family, 0)[1]
        ):
            await asyncio.sleep(0.02)
