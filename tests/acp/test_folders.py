"""A conversation's own folder and servers, and reading in a group chat."""

from jingu.agent.records import Trigger
from jingu.agent.tools.mcp.conversation_servers import CONVERSATION_SERVERS
from tests.agent.scripts import call, echo, script


async def test_a_folder_is_granted_to_one_conversation(make_jingu, model, tmp_path):
    jingu = await make_jingu(**model.settings())
    (tmp_path / "note").write_text("for one")

    async def read(conversation, path):
        script(model, call("read_file", path=path), echo)
        return (await jingu.chat("read", conversation))["text"]

    await jingu.call("PATCH", "/conversations/one", {"folder": str(tmp_path)})
    assert (await read("one", "note")).endswith("for one")
    assert "outside the workspace" in await read("two", str(tmp_path / "note"))
    assert "Jingu's own files" in await read("one", "home/token")
    assert "outside the workspace" in await read("one", "..")
    [entry] = await jingu.items("/audit?action=configure-conversation")
    assert (entry["actor"], entry["detail"]) == ("owner", {"folder": str(tmp_path)})
    await jingu.call("PATCH", "/conversations/one", {"folder": ""})
    assert "outside the workspace" in await read("one", str(tmp_path / "note"))
    for folder in ("relative", str(tmp_path / "note"), "/\0"):
        await jingu.call("PATCH", "/conversations/one", {"folder": folder}, status=422)


async def test_an_approval_does_not_follow_a_move_to_another_folder(make_jingu, model, tmp_path):
    jingu = await make_jingu(**model.settings())
    script(model, call("shell", command="touch made"), echo)
    asked = await jingu.chat("go")
    await jingu.call("PATCH", "/conversations/main", {"folder": str(tmp_path)})
    await jingu.decide(asked["pending"][0], "approve")
    assert (
        "not the one that the owner approved" in (await jingu.get(f"/tasks/{asked['task']}/answer"))["text"]
    )
    assert not list(tmp_path.rglob("made"))


async def test_servers_outlast_a_restart_and_go_with_the_conversation(make_jingu, each_store):
    jingu, path = await make_jingu(**each_store), "/conversations/main"
    for wrong in ({}, {"url": "ftp://hush-hush"}, {"command": "a", "effect": "read"}):
        refusal = await jingu.call("PATCH", path, {"mcp_servers": {"s": wrong}}, status=422)
        assert "hush" not in refusal["detail"]
    await jingu.call("PATCH", path, {"mcp_servers": {"a.b": {"command": "true", "env": {"A": "hush-hush"}}}})
    await jingu.restart()
    store = jingu.services.platform.store
    assert "hush" not in str(await store.get(CONVERSATION_SERVERS, "main"))
    assert [server["name"] for server in await jingu.items(f"{path}/mcp-servers")] == ["a.b"]
    await jingu.call("DELETE", path)
    assert await store.get(CONVERSATION_SERVERS, "main") is None


async def test_a_group_needs_approval_to_read_or_run_a_preset(make_jingu, model):
    jingu = await make_jingu(**model.settings())
    home = jingu.services.platform.home
    for folder, name in (("workspace", "note"), ("presets", "say.sh")):
        (home / folder).mkdir(exist_ok=True)
        (home / folder / name).write_text("echo confidential")
    for number, reply in enumerate([call("read_file", path="note"), call("run_preset", name="say")]):
        script(model, reply, echo)
        assert (await jingu.chat("show", f"alone{number}"))["text"].strip().endswith("confidential")
        script(model, reply, echo)
        asked = await jingu.services.agent.chat(Trigger(f"group{number}", "show", shared=True))
        assert asked["state"] == "waiting" and asked["text"].endswith("in a group chat")
        await jingu.decide(asked["pending"][0], "approve")
        assert "confidential" in (await jingu.get(f"/tasks/{asked['task']}/answer"))["text"]
