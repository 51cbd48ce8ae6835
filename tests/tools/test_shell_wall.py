import os

import pytest

from jingu.agent.tools.base import ToolScope
from jingu.sandbox.kernel import ON, Kernel
from tests.contexts import PRIVATE

needs_landlock = pytest.mark.skipif(Kernel().walls["landlock"] != ON, reason="needs Landlock")


async def shell_finding(tools):
    return next(found for found in await tools.jingu.services.checkup.thorough() if found["name"] == "shell")


@needs_landlock
async def test_a_command_cannot_read_jingus_own_files_or_process(make_tools, make_server, tmp_path):
    server = make_server()
    tools = await make_tools(JINGU_HOME=tmp_path / "own")
    await tools.secret("SHOP", "made-up-for-tests")
    (tmp_path / "mounted").mkdir()
    (tools.home / "vault.key").rename(tmp_path / "mounted/key")
    (tools.home / "vault.key").symlink_to(tmp_path / "mounted/key")
    for folder in (tools.home, tmp_path):
        (folder / ".env").write_text("JINGU_TOKEN=made-up\n")
    await tools.call("shell", ToolScope(PRIVATE, "diary"), command="echo mine > note")
    (note,) = tools.home.glob("private/*/note")

    files = [f"../{name}" for name in ("vault.key", "token", ".env", "jingu.db", "jingu.db-wal")]
    files += [tmp_path / "mounted/key", tmp_path / ".env", note]
    files += [f"/proc/{server.process.pid}/{name}" for name in ("environ", "mem")]
    for command in (*(f"head -c 1 {file}" for file in files), "mv ../token .", "echo x >> ../.env"):
        assert "Permission denied" in await tools.call("shell", command=command), command
    assert "Exit code 1" in await tools.call("shell", command="ln ../token copy")
    assert (await shell_finding(tools))["state"] == "ok"


@needs_landlock
async def test_a_command_still_does_ordinary_work(tools, web, tmp_path):
    (tmp_path / "project").mkdir()
    script = f"""
        set -e
        mkdir -p a/b && yes | head -2 > a/b/f && tar cf t.tar a && mv t.tar {tmp_path}/project/
        cd {tmp_path}/project && tar xf t.tar && cat a/b/f && ls / > /dev/null
        file=$(mktemp) && printf '#!/bin/sh\\necho ran' > $file && chmod +x $file && $file && rm $file
        exec 3<> /dev/tcp/{web.host.replace(":", "/")} && kill -0 {os.getpid()}
    """
    assert await tools.call("shell", command=script) == "y\ny\nran\n"


async def test_without_the_wall_doctor_says_what_a_command_can_read(make_tools):
    tools = await make_tools(JINGU_SHELL_WALL="false")
    assert (await tools.call("shell", command="cat ../token")).strip() == tools.jingu.token
    found = await shell_finding(tools)
    assert found["state"] == "off" and "can read the vault's key" in found["detail"]
