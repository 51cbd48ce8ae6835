import asyncio
import sys

import pytest

from jingu.platform.errors import NotFound
from tests.support import eventually
from tests.tools.conftest import running

LINGER = "sleep 300 & echo $! > pid; wait"
SERVER = f"""
import uvloop
from jingu.agent.tools.base import ToolScope
from jingu.app import open_services
from jingu.platform.context import CallContext
from jingu.platform.settings import Environment
import sys

async def main():
    scenario = ToolScope(CallContext("agent", "chat", private=False), "c")
    async with open_services(Environment.discover(), background=False) as services:
        shell = next(t for t in await services.tools.offer(scenario) if t.name == "shell")
        print(await shell.run({{"command": "cat; echo hi >&2"}}, scenario), "mcp" in sys.modules, flush=True)
        await shell.run({{"command": {LINGER!r}}}, scenario)

uvloop.run(main())
"""


async def child(workspace):
    file = workspace / "pid"
    return int(await eventually(lambda: file.exists() and file.read_text().strip()))


async def test_a_command_runs_in_the_workspace_without_secrets(make_tools, monkeypatch):
    monkeypatch.setenv("OPENAI_API_KEY", "sk-not-for-commands")
    tools = await make_tools(JINGU_SHELL_VARIABLES="COLOUR", COLOUR="red")
    assert await tools.rate("shell", command="ls") == "irreversible"
    answer = await tools.call("shell", command='cat; pwd; echo "你好 $COLOUR [$OPENAI_API_KEY]" >&2; exit 3')
    assert answer == f"[Exit code 3.]\n{tools.workspace.resolve()}\n你好 red []\n"


async def test_long_output_keeps_its_start_and_end(tools):
    answer = await tools.call("shell", command="seq 500000")
    assert answer.startswith("1\n2\n") and answer.endswith("\n500000\n")
    assert "bytes left out" in answer and len(answer) < 70_000


async def test_the_time_limit_ends_a_command(make_tools):
    tools = await make_tools(JINGU_SHELL_TIMEOUT_S=0.2)
    assert "time limit" in await tools.call("shell", command="trap '' TERM; sleep 300")


async def test_nothing_outlives_a_command_that_ends_or_is_cancelled(tools):
    pid = int(await tools.call("shell", command="sleep 300 & echo $!"))
    await eventually(lambda: not running(pid))

    call = asyncio.create_task(tools.call("shell", command=LINGER))
    pid = await child(tools.workspace)
    assert running(pid)
    call.cancel()
    await asyncio.wait([call])
    await eventually(lambda: not running(pid))


async def test_nothing_outlives_a_killed_server(tmp_path):
    server = await asyncio.create_subprocess_exec(
        sys.executable, "-c", SERVER, stdout=asyncio.subprocess.PIPE
    )
    try:
        pid = await child(tmp_path / "home/workspace")
        assert running(pid)
    finally:
        server.kill()
        printed, _ = await server.communicate()
    assert printed.split() == [b"hi", b"False"], "and the MCP SDK is not imported without a server"
    await eventually(lambda: not running(pid))


async def test_presets_run_freely_and_take_their_arguments_as_they_are(tools):
    (folder := tools.home / "presets").mkdir()
    (folder / "README.md").write_text("notes")
    assert "run_preset" not in await tools.offered()
    (folder / "echo").write_text('#!/bin/sh\n# Repeats its arguments\nprintf "<%s>" "$@"\n')
    (folder / "echo").chmod(0o755)
    (folder / "磁盘.py").write_text('"""Free space"""\nprint("full")\nexit(2)\n', "utf-8-sig", newline="\r\n")

    tool = (await tools.offered())["run_preset"]
    assert tool.effect == "read" and "echo (Repeats its arguments); 磁盘 (Free space)" in tool.description
    args = ["a b", "$(touch x)", "; touch x", "*", ""]
    assert await tools.call("run_preset", name="Echo", args=args) == "".join(f"<{a}>" for a in args)
    assert tools.standard.presets.names() == ["echo", "磁盘"]
    finished = await tools.standard.presets.run("磁盘", [])
    assert (finished.exit_code, finished.output) == (2, "full\n")
    with pytest.raises(NotFound, match="echo, 磁盘"):
        await tools.call("run_preset", name="../presets/echo")
