import base64
import json
import subprocess
import sys
from contextlib import asynccontextmanager

import httpx2
import pytest
from jsonschema import Draft202012Validator
from mcp import Client, MCPError, StdioServerParameters
from mcp.client.streamable_http import streamable_http_client

from tests.skills.test_run_files import SHOUT
from tests.skills.test_scripts import PLAYBOOK
from tests.support import ROOT, eventually, free_port
from tests.transfer.conftest import shared_server

DIVIDE = 'def run(a: int, b: int = 1) -> float:\n    """Divides."""\n    print("noise")\n    return a / b\n'
GUIDE = "---\nname: guide\ndescription: How to file forms.\n---\nRead references/表 1.md.\n"
PNG = b"\x89PNG\r\n\x1a\n\0\0"
RELAY = [sys.executable, "-m", "jingu", "mcp"]
HEADERS = {"Accept": "application/json, text/event-stream"}
LIST = {"jsonrpc": "2.0", "id": 1, "method": "tools/list"}


@pytest.fixture(scope="module")
def server(tmp_path_factory):
    with shared_server(tmp_path_factory) as server:
        for name, more in {"divide": {}, "jingu-feedback": {}, "diary": {"private": True}, "old": {}}.items():
            server.call("PUT", f"/skills/{name}", {"source": DIVIDE, "policy": "off", **more})
        server.call("PATCH", "/skills/old", {"status": "disabled"})
        server.call("PUT", "/skills/guide", {"markdown": GUIDE})
        server.call("PUT", "/skills/hidden", {"markdown": "Mine.", "private": True})
        server.http.put("/v1/skills/guide/files/references/表 1.md", content="表" * 50_001)
        server.http.put("/v1/skills/guide/files/logo.png", content=PNG)
        yield server


@asynccontextmanager
async def host(server, transport="http", *, token=None, **options):
    if transport == "stdio":
        relay = StdioServerParameters(command=RELAY[0], args=RELAY[1:], env={"JINGU_HOME": str(server.home)})
        async with Client(relay, read_timeout_seconds=60, **options) as client:
            yield client
        return
    headers = {"Authorization": f"Bearer {token or server.token}"}
    async with (
        httpx2.AsyncClient(headers=headers, timeout=60, trust_env=False) as http,
        Client(streamable_http_client(f"{server.url}/mcp", http_client=http), **options) as client,
    ):
        yield client


async def tools(client):
    return {tool.name: tool for tool in (await client.list_tools()).tools}


async def refusal(client, name, /, **arguments):
    result = await client.call_tool(name, arguments)
    assert result.is_error, result
    return result.content[0].text


@pytest.mark.parametrize("mode", ["auto", "legacy"])
@pytest.mark.parametrize("transport", ["http", "stdio"])
async def test_a_host_calls_a_skill_reports_it_and_reads_a_playbook(server, transport, mode, monkeypatch):
    # On a slow machine the client would give up its probe, and fall back to the older handshake.
    monkeypatch.setattr("mcp.client.session.DISCOVER_TIMEOUT_SECONDS", 120)
    async with host(server, transport, mode=mode) as client:
        assert (client.protocol_version >= "2026") == (mode == "auto")
        offered = await tools(client)
        assert {"divide", "jingu-feedback", "jingu_feedback"} <= offered.keys()
        assert offered["divide"].description == "Divides."
        assert offered["divide"].input_schema == server.call("GET", "/skills/divide")["input_schema"]

        result = await client.call_tool("divide", {"a": 7, "b": 2})
        assert json.loads(result.content[0].text) == result.structured_content
        assert result.structured_content["output"] == 3.5
        run_id = result.structured_content["run_id"]
        assert not (await client.call_tool("jingu_feedback", {"run_id": run_id, "expected": 3})).is_error

        assert (await client.read_resource("skill://guide/SKILL.md")).contents[0].text == GUIDE
        assert (await client.read_resource("skill://guide/references/表 1.md")).contents[0].text[0] == "表"
        prompt = (await client.get_prompt("guide", {"task": "taxes"})).messages[0].content.text
        assert prompt.startswith("Read references/") and "logo.png" in prompt and prompt.endswith("taxes")
        with pytest.raises(MCPError, match="no playbook 'hidden'"):
            await client.read_resource("skill://hidden/SKILL.md")

    verdict = server.call("GET", f"/runs/{run_id}")["verdict"]
    assert (verdict["score"], verdict["source"]) == (0, "report")
    assert [case["trusted"] for case in server.call("GET", "/skills/divide/cases")["items"]] == [False]


async def test_failures_are_tool_errors_that_name_the_cause(server):
    async with host(server) as client:
        crash = await refusal(client, "divide", a=1, b=0)
        assert "ZeroDivisionError" in crash and "line 4" in crash and "cause: skill" in crash
        assert server.call("GET", f"/runs/{crash.split()[-1]}")["caller"] == "mcp:owner"
        assert "cause: caller" in await refusal(client, "divide", a="x")
        assert "run_id" in await refusal(client, "jingu_feedback")
    raw = '{"jsonrpc":"2.0","id":1,"method":"tools/call","params":{"name":"divide","arguments":{"a":NaN}}}'
    answer = server.http.post(
        "/mcp", content=raw, headers={**HEADERS, "Content-Type": "application/json"}
    ).json()
    assert "error" in answer or answer["result"]["isError"]


async def test_private_and_inactive_skills_are_withheld(server):
    async with host(server) as client:
        offered = await tools(client)
        assert not {"diary", "old", "guide"} & offered.keys()
        assert "hidden" not in offered["jingu_read_playbook"].description
        for name in ("diary", "old", "guide", "diarx"):
            assert await refusal(client, name, a=1) == f"There is no tool '{name}'. List the tools again."
        assert [prompt.name for prompt in (await client.list_prompts()).prompts] == ["guide"]
        assert "no playbook" in await refusal(client, "jingu_read_playbook", name="hidden")


async def test_playbooks_and_files_are_readable_as_resources_and_through_a_tool(server):
    async with host(server) as client:

        async def read(**arguments):
            return (await client.call_tool("jingu_read_playbook", arguments)).content[0]

        uris = [resource.uri for resource in (await client.list_resources()).resources]
        contents = [(await client.read_resource(uri)).contents[0] for uri in uris]
        assert (contents[0].text, base64.b64decode(contents[1].blob), len(contents)) == (GUIDE, PNG, 3)
        assert (await read()).text == "- guide: How to file forms."
        assert "- references/表 1.md" in (await read(name="guide", path=None)).text
        assert (await read(name="guide", path="references/表 1.md")).text.endswith("offset 50000.]")
        assert (await read(name="guide", path="references/表 1.md", offset=50_000)).text == "表"
        assert (await read(name="guide", path="logo.png")).type == "image"
        assert "logo.png" in await refusal(client, "jingu_read_playbook", name="guide", path="../x")


async def test_a_key_has_only_its_skills_and_its_own_mcp_runs(server):
    token = server.call("POST", "/keys", {"name": "app", "skills": ["divide", "diary"]})["token"]
    over_rest = server.call("POST", "/skills/divide/invoke", {"input": {"a": 1}})["id"]
    async with host(server) as owner, host(server, token=token) as key:
        assert (await tools(key)).keys() == {"divide", "jingu_feedback", "jingu_read_playbook"}
        assert (await key.list_resources()).resources == []
        assert "no tool" in await refusal(key, "jingu-feedback", a=1)
        assert "no playbook" in await refusal(key, "jingu_read_playbook", name="guide")
        keys, owners = [
            (await c.call_tool("divide", {"a": 1})).structured_content["run_id"] for c in (key, owner)
        ]
        for client, run_id in ((key, owners), (owner, keys), (owner, over_rest)):
            assert "You made no run" in await refusal(client, "jingu_feedback", run_id=run_id)
        assert not (await key.call_tool("jingu_feedback", {"run_id": keys})).is_error
    server.call("DELETE", "/keys/app")
    assert (
        server.http.post("/mcp", json=LIST, headers={"Authorization": f"Bearer {token}"}).status_code == 401
    )


async def test_the_list_follows_publishing_and_odd_outputs_arrive(server):
    async with host(server) as client:
        assert "fresh" not in await tools(client)
        server.call(
            "PUT", "/skills/fresh", {"source": "def run() -> int:\n    return ['\\ud800', 7**6000]\n"}
        )
        assert "fresh" in await tools(client)
        odd, huge = (await client.call_tool("fresh")).structured_content["output"]
        assert (odd, len(huge)) == ("\\ud800", 5071)
        server.call("PATCH", "/skills/fresh", {"private": True})
        assert "fresh" not in await tools(client)


async def test_a_stdio_host_is_told_when_the_list_changes(server):
    heard = []

    async def hear(message):
        heard.append(getattr(message, "method", None))

    async with host(server, "stdio", mode="legacy", message_handler=hear) as client:
        assert client.server_capabilities.tools.list_changed
        server.call("PUT", "/skills/later", {"source": DIVIDE})
        await eventually(lambda: "notifications/tools/list_changed" in heard)
        assert "later" in await tools(client)


@pytest.mark.parametrize("path", ["/mcp", "/mcp/"])
async def test_the_mount_is_guarded_and_works_behind_a_proxy(jingu, path):
    for method, where in (("POST", path), ("GET", path), ("DELETE", path), ("GET", "/mcp/revision")):
        for authorization in ("", "Bearer wrong"):
            response = await jingu.http.request(method, where, headers={"Authorization": authorization})
            assert (response.status_code, response.headers["www-authenticate"]) == (401, "Bearer")
    proxied = {**HEADERS, "Host": "jingu.example.com", "Origin": "https://jingu.example.com"}
    assert (await jingu.http.post(path, json=LIST, headers=proxied)).json()["result"]["tools"]


def test_the_sdk_is_loaded_by_the_first_authorised_request():
    script = f"""
import asyncio, sys
from jingu.platform.settings import Environment
from tests.harness import Harness

async def main():
    jingu = await Harness(lambda: Environment({{"JINGU_HOME": sys.argv[1]}}), None, False).start()
    for headers in ({{"Authorization": "Bearer wrong"}}, {HEADERS}):
        await jingu.http.post("/mcp", json={LIST}, headers=headers)
        print("mcp" in sys.modules)
    await jingu.stop()

asyncio.run(main())
"""
    command = [sys.executable, "-c", f"import sys; sys.path.append({str(ROOT)!r})\n{script}", "home"]
    done = subprocess.run(command, capture_output=True, text=True, timeout=120)
    assert done.stdout.split() == ["False", "True"], done.stderr


def test_the_relay_writes_only_protocol_and_says_what_is_wrong(server):
    def relay(**env):
        lines = f"not json\n\n{json.dumps(LIST)}\n"
        done = subprocess.run(
            RELAY, input=lines, env=server.env | env, capture_output=True, text=True, timeout=60
        )
        unparsed, answer = map(json.loads, done.stdout.splitlines())
        assert (unparsed["error"]["code"], answer["id"]) == (-32700, 1)
        return answer, done.stderr

    assert relay()[0]["result"]["tools"]
    assert "refused the token" in relay(JINGU_TOKEN="wrong")[0]["error"]["message"]
    answer, log = relay(JINGU_URL=f"http://127.0.0.1:{free_port()}")
    assert "jingu serve" in answer["error"]["message"] and "jingu serve" in log


async def test_results_match_their_schemas_with_gaps_files_and_scripts(server):
    means = "def run() -> list[float]:\n    return [1.5, float('nan')]\n"
    server.call("PUT", "/skills/means", {"source": means})
    server.call("PUT", "/skills/shout", {"source": SHOUT})
    server.call("PUT", "/skills/tally", PLAYBOOK)
    async with host(server) as client:
        offered = await tools(client)
        result = (await client.call_tool("means")).structured_content
        assert (result["output"], len(result["notes"]), "mismatch" in result) == ([1.5, None], 1, False)
        assert not Draft202012Validator(offered["means"].output_schema).is_valid({**result, "output": ["x"]})

        arguments = {"file": {"name": "表 1.txt", "text": "a b"}}
        Draft202012Validator(offered["shout"].input_schema).validate(arguments)
        loud = await client.call_tool("shout", arguments)
        assert (await client.read_resource(loud.content[1].uri)).contents[0].text == "A B"

        file = loud.structured_content["output"]
        given = {"name": "tally", "script": "scripts/count.py", "args": [file["name"]], "files": [file]}
        result = (await client.call_tool("jingu_run_script", given)).structured_content
        assert (result["output"]["stdout"], "mismatch" in result) == ("2\n", False)
        assert not (await client.call_tool("jingu_feedback", {"run_id": result["run_id"]})).is_error
    server.call("DELETE", "/skills/tally")
