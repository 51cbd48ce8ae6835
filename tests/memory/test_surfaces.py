from jingu.platform.context import CallContext
from tests.cli.conftest import Cli
from tests.dashboard.visitor import Visitor
from tests.memory.conftest import command, recalled, texts


async def test_rest_adds_corrects_and_refuses(jingu):
    memory = await jingu.post("/memory", {"text": "I prefer tea \ud83d\0"})
    assert (memory["kind"], memory["withheld"]) == ("fact", "")
    assert "not kept" in (await jingu.post("/memory", {"text": "Ann is on +44 20 7946 0958"}))["withheld"]
    await jingu.call("PATCH", f"/memory/{memory['id']}", {"text": "I prefer cocoa"})
    assert "cocoa" in await recalled(jingu, "what do I prefer?")
    for body, cause in (
        ({"text": "x", "kind": "mood"}, "kind is one of"),
        ({"text": " "}, "what to remember"),
        ({"text": "+44 20 7946 0958"}, "never kept"),
        ({"text": "x" * 501}, "500 characters"),
    ):
        assert cause in (await jingu.post("/memory", body, status=422))["detail"]
    await jingu.call("DELETE", "/memory/nothing", status=404)
    await jingu.publish("one", "def run() -> int:\n    return 1\n")
    await jingu.invoke("one")
    jingu.clock.advance(30)
    await jingu.settle()
    assert [(row["skill"], row["runs"]) for row in await jingu.items("/memory/skills")] == [("one", 1)]
    assert "1 run" in (await (await Visitor(jingu).logged_in()).open("/memory?show=skills")).text


async def test_commands_explain_themselves(jingu):
    for name in ("remember", "forget", "search"):
        assert (await command(jingu, name)).startswith("Say what")
    assert "(lesson," in await command(jingu, "remember", "Lesson: book early")
    assert "book early" in await command(jingu, "memory", "lessons")
    assert "book early" in await command(jingu, "search", "booking")


async def test_the_dashboard_edits_memories_and_notes(jingu):
    owner = await Visitor(jingu).logged_in()
    page = await owner.submit("/memory", "add-memory", {"text": "I like <script>tea</script>"})
    assert "I like <script>tea</script>" in page.text
    [memory] = await jingu.items("/memory")
    await owner.submit(f"/memory/{memory['id']}", "edit-memory", {"text": "I like tea", "pinned": "on"})
    assert "I like tea" in (await owner.open("/memory?show=profile")).text
    await owner.submit(f"/memory/{memory['id']}", "restore-memory")
    assert await texts(jingu) == ["I like <script>tea</script>"]
    await owner.submit(f"/memory/{memory['id']}", "edit-memory", {"text": "I like cocoa"})
    await owner.submit("/memory?q=cocoa", "forget-memory")
    assert await texts(jingu) == []

    await owner.submit("/memory?show=notes", "add-note", {"title": "Roses", "body": "Prune.", "tags": "a, b"})
    [note] = await jingu.items("/notes")
    path = f"/memory/notes/{note['id']}"
    address, stale = (await owner.open(path)).form("edit-note")
    await owner.submit(path, "edit-note", {"body": "Water."})
    assert (await owner.request("POST", address, data=stale)).status == 409
    assert (await jingu.get(f"/notes/{note['id']}"))["body"] == "Water."
    await owner.submit(path, "delete-note")
    assert await jingu.items("/notes") == []

    await jingu.services.memory.record_episode(
        CallContext("owner", "chat", private=False, trace_id="t"),
        "e",
        asked="a train",
        outcome="missed",
        tools=[],
        lesson="Book early.",
    )
    assert "Book early." in (await owner.open("/memory?show=episodes")).text


def test_the_command_line(make_server):
    server, cli = make_server(JINGU_EMBEDDINGS="off"), Cli()
    kept = cli.json("memory", "add", "I", "like", "tea")
    cli("memory", "edit", kept["id"], "I like cocoa", "--pin")
    assert "1. I like tea" in cli("memory", "history", kept["id"]).output
    assert "cocoa" in cli("memory", "profile").output and "cocoa" in cli("memory", "search", "cocoa").output
    cli("memory", "forget", kept["id"])
    assert cli.json("memory", "list") == []
    note = server.call("POST", "/notes", {"title": "Roses", "body": "Prune."})
    assert "Roses" in cli("memory", "notes").output and "Prune." in cli("memory", "notes", note["id"]).output
