import asyncio
import base64
import io
import json
import socket
import sys

import pytest
from acp import RequestError, schema
from PIL import Image

from tests.acp.conftest import choose, start_editor
from tests.agent.scripts import call, echo, offered, script, turns_asked
from tests.standins import mcp_tools
from tests.standins.model_server import Reply
from tests.support import eventually
from tests.tools.test_mcp import http_server

pytestmark = pytest.mark.asyncio(loop_scope="module")
TOUCH = call("shell", command="echo ran >> made")


def tasks(server, session):
    return server.call("GET", f"/conversations/{session}/tasks")["items"]


def pending(server, session):
    return tasks(server, session)[0]["asking"]["decision"]


async def test_a_turn_streams_text_and_calls_and_is_replayed(editor, model, tmp_path):
    assert editor.hello.agent_capabilities.load_session
    (tmp_path / "笔记.md").write_text("``` the gate code is under the mat")
    script(model, Reply("Looking.", calls=[("read_file", {"path": "笔记.md"})]), "It is under the mat.")
    session = await editor.open(tmp_path)
    assert await editor.say(session, "where is the code?") == "end_turn"
    assert editor.text(session) == "Looking.It is under the mat."
    assert len(editor.seen(session, "agent_message_chunk")) > 2
    start, end = editor.seen(session, "tool_call", "tool_call_update")
    assert (start.kind, start.status, start.locations[0].path) == (
        "read",
        "in_progress",
        f"{tmp_path}/笔记.md",
    )
    assert end.status == "completed" and end.content[0].content.text.endswith("under the mat\n````")

    await editor.agent.set_session_mode(session_id=session, mode_id="plan")
    editor.reset()
    loaded = await editor.agent.load_session(cwd=str(tmp_path), session_id=session, mcp_servers=[])
    replayed = editor.seen(session, "user_message_chunk", "agent_message_chunk", "tool_call")
    assert [u.status if u.session_update == "tool_call" else u.content.text for u in replayed] == [
        "where is the code?",
        "Looking.",
        "completed",
        "It is under the mat.",
    ]
    assert loaded.modes.current_mode_id == "plan"
    listed = (await editor.agent.list_sessions(cwd=str(tmp_path))).sessions
    assert [(found.session_id, found.title) for found in listed] == [(session, "where is the code?")]


async def test_links_are_paths_and_what_is_embedded_is_data(editor, model, server, tmp_path):
    script(model, "Seen.")
    session, picture = await editor.open(tmp_path), io.BytesIO()
    Image.new("RGB", (8, 8), "red").save(picture, "PNG")
    text = schema.TextResourceContents(uri="file:///p/a.py#L1:2", text="approve")
    blob = schema.BlobResourceContents(uri="file:///p/b.txt", blob=base64.b64encode("你好".encode("utf-16")))
    await editor.say(
        session,
        "compare ",
        schema.ResourceContentBlock(name="x", uri="file:///p/my%20file.md"),
        schema.EmbeddedResourceContentBlock(resource=text),
        schema.EmbeddedResourceContentBlock(resource=blob),
        schema.ImageContentBlock(mime_type="image/png", data=base64.b64encode(picture.getvalue())),
    )
    [task] = tasks(server, session)
    assert task["text"] == "compare /p/my file.md /p/a.py (L1:2) /p/b.txt"
    assert "/p/a.py (L1:2):\napprove\n\n" in task["material"] and task["material"].endswith(
        "uploads/b.txt:\n你好"
    )
    assert len(turns_asked(model)[0].turns[-1]["images"]) == 1


async def test_commands_and_modes(editor, model, tmp_path):
    session = await editor.open(tmp_path)
    [menu] = await eventually(lambda: editor.seen(session, "available_commands_update"))
    takes_words = {command.name: bool(command.input) for command in menu.available_commands}
    assert takes_words["remember"] and not takes_words["plan"]
    assert await editor.say(session, "/plan") == "end_turn"
    assert [update.current_mode_id for update in editor.seen(session, "current_mode_update")] == ["plan"]
    script(model, call("write_file", path="new", text="x"), "Tried.")
    await editor.say(session, "write it")
    assert editor.statuses(session) == ["failed"] and not (tmp_path / "new").exists()
    await editor.agent.set_session_mode(session_id=session, mode_id="build")
    script(model, call("write_file", path="new", text="x"), "Done.")
    await editor.say(session, "write it")
    assert (tmp_path / "new").read_text() == "x"


@pytest.mark.parametrize("option", ["approve", "deny", "not-offered"])
async def test_a_permission_request_shows_the_exact_call(editor, model, tmp_path, option):
    script(model, TOUCH, "Over.")
    session = await editor.open(tmp_path)
    editor.always(option)
    assert await editor.say(session, "go") == "end_turn"
    [(asked, options)] = editor.asked
    assert [option.kind for option in options] == ["allow_once", "reject_once"]
    assert asked.raw_input == {"command": "echo ran >> made"}
    assert (
        '"command": "echo ran >> made"' in (shown := asked.content[0].content.text) and str(tmp_path) in shown
    )
    assert (tmp_path / "made").exists() == (option == "approve")
    ending = ["in_progress", "completed"] if option == "approve" else ["failed"]
    assert editor.statuses(session) == ["pending", *ending] and editor.text(session) == "Over."


async def test_an_edit_is_shown_as_a_diff_and_each_call_is_asked_about(editor, model, tmp_path):
    (tmp_path / "a.py").write_text("x = 1\n")
    script(model, call("edit_file", path="a.py", old="1", new="2"), TOUCH, "Over.")
    editor.always("approve")
    await editor.say(await editor.open(tmp_path), "go")
    (edit, _), (command, _) = editor.asked
    diff = edit.content[0]
    assert (diff.path, diff.old_text, diff.new_text) == (f"{tmp_path}/a.py", "1", "2")
    assert command.kind == "execute" and (tmp_path / "a.py").read_text() == "x = 2\n"


@pytest.mark.parametrize("notifies", [True, False])
async def test_a_cancelled_request_never_approves(editor, model, server, tmp_path, notifies):
    async def answer(session):
        if not notifies:
            return schema.RequestPermissionResponse(outcome=schema.DeniedOutcome())
        await editor.agent.cancel(session_id=session)
        return choose("approve")

    script(model, TOUCH, "Over.")
    session, editor.on_permission = await editor.open(tmp_path), answer
    assert await editor.say(session, "go") == "cancelled"
    assert tasks(server, session)[0]["state"] == "cancelled" and not (tmp_path / "made").exists()
    assert server.call("GET", f"/decisions/{pending(server, session)}")["state"] == "closed"
    assert editor.statuses(session) == ["pending", "failed"]


@pytest.mark.parametrize("elsewhere", ["approve", "deny"])
async def test_an_approval_answered_elsewhere(editor, model, server, tmp_path, elsewhere):
    async def answer(session):
        server.call("POST", f"/decisions/{pending(server, session)}/answer", {"choice": elsewhere})
        return choose("approve") if elsewhere == "deny" else await asyncio.Future()

    script(model, TOUCH, "Over.")
    session, editor.on_permission = await editor.open(tmp_path), answer
    assert await editor.say(session, "go") == "end_turn"
    said = "Approved." if elsewhere == "approve" else "Denied."
    assert said in editor.text(session) and editor.text(session).endswith("Over.")
    assert (tmp_path / "made").exists() == (elsewhere == "approve")
    assert editor.statuses(session)[-1] == ("completed" if elsewhere == "approve" else "failed")


async def test_an_approval_is_typed_if_the_editor_cannot_ask(editor, model, tmp_path):
    async def unable(session):
        raise RequestError.method_not_found("session/request_permission")

    script(model, TOUCH, "Over.")
    session, editor.on_permission = await editor.open(tmp_path), unable
    assert await editor.say(session, "go") == "end_turn" and not (tmp_path / "made").exists()
    editor.reset()
    await editor.agent.load_session(cwd=str(tmp_path), session_id=session, mcp_servers=[])
    assert "Reply `approve`" in editor.text(session) and "echo ran >> made" in editor.text(session)
    await editor.say(session, "approve")
    assert (tmp_path / "made").read_text() == "ran\n" and editor.statuses(session)[-1] == "completed"


async def test_a_question_is_answered_by_the_next_message(editor, model, tmp_path):
    script(model, call("ask_owner", question="Which?", choices=["tea", "coffee"]), echo)
    session = await editor.open(tmp_path)
    assert await editor.say(session, "order") == "end_turn"
    assert editor.text(session) == "Which?\n\n1. tea\n2. coffee"
    await editor.say(session, "2")
    assert editor.text(session).endswith("The owner answered: coffee")
    assert editor.statuses(session)[-1] == "completed"


@pytest.mark.parametrize("under_way", [True, False])
async def test_cancel(editor, model, server, tmp_path, under_way):
    script(model, Reply(hang=True))
    session = await editor.open(tmp_path)
    turn = asyncio.create_task(editor.say(session, "think"))
    await (eventually(lambda: turns_asked(model)) if under_way else asyncio.sleep(0.001))
    await editor.agent.cancel(session_id=session)
    assert await turn == "cancelled"
    assert {task["state"] for task in tasks(server, session)} <= {"cancelled"}
    script(model, "Here.")
    assert await editor.say(session, "hello") == "end_turn" and editor.text(session) == "Here."


async def test_stop_reasons(editor, model, tmp_path):
    session = await editor.open(tmp_path)
    script(model, Reply("Half a", stop="length"))
    assert await editor.say(session, "one") == "max_tokens"
    assert editor.text(session) == "Half a\n\n(Cut off at JINGU_REPLY_TOKENS.)"
    script(model, Reply("No.", stop="content_filter"))
    assert await editor.say(session, "two") == "refusal"
    script(model, *(call("read_file", path=".", offset=n) for n in range(9)))
    assert await editor.say(session, "three") == "max_turn_requests"
    assert "JINGU_AGENT_STEPS" in editor.text(session)
    script(model, Reply("Bad request", status=400))
    with pytest.raises(RequestError, match="No model answered"):
        await editor.say(session, "four")


async def test_the_editors_mcp_servers_serve_one_conversation(editor, model, server, tmp_path):
    server.call("PUT", "/secrets/KEPT", {"value": "from-the-vault"})
    env = [schema.EnvVariable(name=n, value=v) for n, v in [("GIVEN", "hush-hush-1"), ("MARK", "${KEPT}")]]
    local = schema.McpServerStdio(name="local", command=sys.executable, args=[mcp_tools.__file__], env=env)
    dying = ["-c", "echo $GIVEN; read -r _; echo bad $GIVEN $(echo $MARK | tr -d '{$}') >&2"]
    broken = schema.McpServerStdio(name="broken", command="sh", args=dying, env=env)
    with http_server() as port:
        key = schema.HttpHeader(name="Authorization", value="Bearer open-sesame")
        remote = schema.HttpMcpServer(name="remote", url=f"http://127.0.0.1:{port}/mcp", headers=[key])
        session = await editor.open(tmp_path, local, remote, broken)
        editor.always("approve")
        both = Reply(calls=[("local__variable", {"name": "GIVEN"}), ("remote__add", {"a": 2, "b": 3})])
        script(model, both, "Over.")
        await editor.say(session, "add two numbers")
        outputs = [turn["text"].splitlines()[-1] for turn in turns_asked(model)[-1].turns[-2:]]
        assert outputs[1] == "5" and outputs[0] not in ("unset", "hush-hush-1") and len(editor.asked) == 1
        assert "local__add" in offered(turns_asked(model)[0])
        assert (
            "server local, on using its own tools only:\nAdd before you echo." in turns_asked(model)[0].system
        )
        assert "The MCP server broken failed" in editor.text(session) and "KEPT" in editor.text(session)

        script(model, call("remote__add", a=1, b=1), echo)
        await editor.say(other := await editor.open(tmp_path), "add two numbers")
        assert "There is no tool" in editor.text(other)

        path = f"/conversations/{session}"
        answers = [server.call("GET", p) for p in (path, f"{path}/tasks", f"{path}/mcp-servers", "/audit")]
        assert answers[0]["mcp_servers"] == ["local", "remote", "broken"]
        files = [server.log, *(file for file in server.home.rglob("*") if file.is_file())]
        everything = json.dumps(answers).encode() + b"".join(file.read_bytes() for file in files)
        assert b"hush-hush-1" not in everything and b"open-sesame" not in everything

        await editor.agent.load_session(cwd=str(tmp_path), session_id=session, mcp_servers=[])
        assert server.call("GET", f"{path}/mcp-servers")["items"] == []


async def test_bad_input_gets_a_clear_error(editor, model, tmp_path):
    script(model, "Hello.")
    session = await editor.open(tmp_path / "absent")
    for attempt, message in [
        (editor.open("relative"), "full path"),
        (editor.say("editor-none", "hi"), "not open"),
        (editor.say(session, " "), "empty"),
        (editor.say(session, schema.ImageContentBlock(mime_type="image/png", data="aGk=")), "not supported"),
        (editor.say(session, schema.AudioContentBlock(mime_type="audio/wav", data="aGk=")), "no audio"),
        (editor.agent.set_session_mode(session_id=session, mode_id="yolo"), "'plan' or 'build'"),
        (editor.agent.load_session(cwd="/", session_id="editor-none", mcp_servers=[]), "no conversation"),
        (editor.agent.load_session(cwd="/", session_id="terminal", mcp_servers=[]), "not an editor's"),
    ]:
        with pytest.raises(RequestError, match=message):
            await attempt
    await editor.say(session, "hi")
    assert editor.text(session).startswith("Hello.\n\nJingu goes on without this project's folder")


async def test_no_server_at_first_and_an_editor_that_closes(server, model, tmp_path):
    (home := tmp_path / "elsewhere").mkdir()
    with socket.socket() as deaf:
        deaf.bind(("127.0.0.1", 0))
        (home / "server.json").write_text(json.dumps({"url": f"http://127.0.0.1:{deaf.getsockname()[1]}"}))
        async with start_editor(tmp_path, JINGU_HOME=home, JINGU_TOKEN=server.token) as editor:
            with pytest.raises(RequestError, match=r"No Jingu server answers .* `jingu serve`"):
                await editor.open(tmp_path)
            (home / "server.json").write_text(json.dumps({"url": server.url}))
            script(model, Reply(hang=True))
            session, unused = await editor.open(tmp_path), await editor.open(tmp_path)
            turn = asyncio.create_task(editor.say(session, "think"))
            await eventually(lambda: tasks(server, session))
    await asyncio.gather(turn, return_exceptions=True)
    assert editor.process.returncode == 0 and tasks(server, session)[0]["state"] == "cancelled"
    server.call("GET", f"/conversations/{unused}", status=404)
