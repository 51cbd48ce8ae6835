import asyncio
import re
import socket
import sys
import threading
from contextlib import contextmanager

import pytest
import uvicorn
from hypothesis import given
from hypothesis import strategies as st

from jingu.agent.tools.base import ToolScope
from jingu.agent.tools.mcp.config import tool_name, tool_schema
from jingu.platform.errors import Unavailable
from tests.contexts import PRIVATE
from tests.standins import mcp_tools
from tests.support import eventually, wait_for
from tests.tools.conftest import running

STDIO = {"command": sys.executable, "args": [mcp_tools.__file__]}
SILENT = {"command": "sh", "args": ["-c", "echo $$ > silent.pid; while read -r _; do :; done"]}
PID = tool_name("s", "who.am.i")


@contextmanager
def http_server(port=0):
    app = mcp_tools.app()

    async def guarded(scope, receive, send):
        if scope["type"] == "http" and (b"authorization", b"Bearer open-sesame") not in scope["headers"]:
            await send({"type": "http.response.start", "status": 401})
            return await send({"type": "http.response.body"})
        return await app(scope, receive, send)

    config = uvicorn.Config(guarded, log_config=None, ws="none", loop="asyncio", timeout_graceful_shutdown=1)
    server = uvicorn.Server(config)
    with socket.create_server(("127.0.0.1", port)) as listener:
        thread = threading.Thread(target=server.run, args=([listener],))
        thread.start()
        try:
            wait_for(lambda: server.started)
            yield listener.getsockname()[1]
        finally:
            server.should_exit = True
            thread.join()


def remote(port, **more):
    return {"url": f"http://127.0.0.1:{port}/mcp", "headers": {"Authorization": "Bearer ${KEY}"}, **more}


async def from_servers(tools):
    offered = await tools.offered()
    assert "read_file" in offered
    return [name for name, tool in offered.items() if tool.server]


async def settled(tools, **servers):
    tools.configure("mcp.json", {"mcpServers": servers})
    await tools.offered()
    await eventually(lambda: "starting" not in tools.standard.status().values())
    return tools.standard.status()


async def test_a_stdio_server_through_calls_a_crash_and_a_restart(tools, monkeypatch):
    monkeypatch.setenv("OPENAI_API_KEY", "sk-not-for-servers")
    await tools.secret("KEY", "open-sesame")
    assert await settled(tools, s={**STDIO, "env": {"GIVEN": "${KEY}"}}) == {"s": "ok"}
    add = (await tools.offered())["s__add"]
    assert add.optional and add.outside and add.parameters["required"] == ["a", "b"]
    assert await asyncio.gather(*(tools.call("s__add", a=n, b=1) for n in range(3))) == ["1", "2", "3"]
    assert await tools.call("s__variable", name="GIVEN") == "open-sesame"
    assert await tools.call("s__variable", name="OPENAI_API_KEY") == "unset"
    assert re.fullmatch(r"\[The tool failed.\]\n.*没有库存", await tools.call("s__refuse"))
    assert await tools.call("s__picture") == "[image, not shown: image/png]"

    first = await tools.call(PID)
    with pytest.raises(Unavailable, match="may have taken effect"):
        await tools.call("s__crash")
    assert (second := await tools.call(PID)) != first

    await tools.jingu.restart()
    assert not running(second)
    assert "s__add" in await tools.offered() and tools.standard.status() == {"s": "starting"}
    assert "open-sesame" not in (tools.home / "cache/mcp-tools.json").read_text()


async def test_an_idle_server_is_stopped_and_started_on_demand(make_tools):
    tools = await make_tools(JINGU_MCP_IDLE_S=0.3)
    await settled(tools, s=STDIO)
    first = await tools.call(PID)
    await eventually(lambda: not running(first))
    assert await tools.call(PID) != first


async def test_an_http_server_with_a_secret_that_comes_and_goes(tools, clock):
    await tools.secret("KEY", "wrong-key")
    with http_server() as port:
        assert "401" in (await settled(tools, s=remote(port)))["s"]
        await tools.secret("KEY", "open-sesame")
        clock.advance(60)
        await tools.offered()
        await eventually(lambda: tools.standard.status() == {"s": "ok"})
        assert await tools.call("s__add", a=1, b=2) == "3"
    with pytest.raises(Unavailable, match="server s failed"):
        await tools.call("s__add", a=1, b=2)
    assert tools.standard.status()["s"] != "ok"
    with http_server(port):
        assert await tools.call("s__add", a=2, b=2) == "4"


async def test_a_call_that_hangs_ends_at_the_limit(make_tools):
    tools = await make_tools(JINGU_MCP_CALL_TIMEOUT_S=0.2, KEY="open-sesame")
    with http_server() as port:
        await settled(tools, s=remote(port))
        with pytest.raises(Unavailable, match="JINGU_MCP_CALL_TIMEOUT_S"):
            await tools.call("s__hang")


async def test_a_tool_is_irreversible_unless_the_owner_says_otherwise(make_tools):
    tools = await make_tools(KEY="open-sesame")
    with http_server() as port:
        for said, add, variable in [
            ({}, "irreversible", "irreversible"),
            ({"trusted": True}, "read", "irreversible"),
            ({"trusted": True, "effects": {"add": "irreversible"}}, "irreversible", "irreversible"),
            ({"effect": "Read", "effects": {"variable": "reversible", "crash": "off"}}, "read", "reversible"),
        ]:
            await settled(tools, s=remote(port, **said))
            assert (await tools.rate("s__add"), await tools.rate("s__variable")) == (add, variable)
        assert "s__crash" not in await tools.offered()
        assert await tools.rate("s__add", ToolScope(PRIVATE, "c")) == "irreversible"
        await settled(tools, s=remote(port, effect="read", local=True))
        assert await tools.rate("s__add", ToolScope(PRIVATE, "c")) == "read"


async def test_a_silent_server_holds_up_neither_start_nor_offer_nor_stop(tools):
    tools.configure("mcp.json", {"mcpServers": {"silent": SILENT}})
    await tools.jingu.restart(JINGU_MCP_START_TIMEOUT_S=3600)
    tools.standard.start()
    file = tools.home / "silent.pid"
    pid = int(await eventually(lambda: file.exists() and file.read_text()))
    assert not await from_servers(tools) and tools.standard.status() == {"silent": "starting"}
    tools.configure("mcp.json", {"mcpServers": {}})
    await tools.offered()
    await eventually(lambda: not running(pid))


async def test_each_broken_server_says_what_is_wrong(tools):
    status = await settled(
        tools,
        missing={"command": str(tools.home / "absent")},
        dies={"command": "sh", "args": ["-c", "echo 'no such module' >&2"]},
        keyless={"command": "sh", "env": {"A": "${NOT_SET}"}},
        empty={},
        typo={"command": "sh", "effect": "safe"},
        off={"command": "sh", "disabled": True},
    )
    wanted = {
        "missing": f"absent in {tools.home}: No such file",
        "dies": "no such module",
        "keyless": "NOT_SET",
        "empty": "`url`",
        "typo": "'safe'",
    }
    assert status.keys() == wanted.keys()
    for name, why in wanted.items():
        assert why in status[name]
    (tools.home / "mcp.json").write_text('{"mcpServers": {')
    assert "line 1" in tools.standard.status()["mcp.json"] and not await from_servers(tools)

    await tools.jingu.restart(JINGU_MCP_START_TIMEOUT_S=0.2)
    assert "JINGU_MCP_START_TIMEOUT_S" in (await settled(tools, silent=SILENT))["silent"]


@given(st.sets(st.tuples(*[st.text("a_.文", max_size=4) | st.text("ab", min_size=60)] * 2), max_size=30))
def test_names_are_valid_and_unique(pairs):
    names = {tool_name(*pair) for pair in pairs}
    assert len(names) == len(pairs)
    assert all(re.fullmatch(r"[A-Za-z0-9_-]{1,64}", name) for name in names)


def test_a_schema_is_a_plain_object_at_the_top():
    either = {"oneOf": [{"properties": {"a": {"type": "string"}}}, {"required": ["b"]}]}
    assert tool_schema(either) == {"type": "object", "properties": {"a": {"type": "string"}}}
