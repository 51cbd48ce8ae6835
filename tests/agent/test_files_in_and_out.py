"""Jobs with files, through the chat route: uploads in, Python on them, and files back."""

import base64
import json
import time

import pytest

from jingu.platform.clock import DAY, HOUR
from jingu.sandbox.pool import Sandbox
from tests.agent.scripts import call, echo, script, turns_asked
from tests.media.files import pdf, picture
from tests.standins.model_server import Reply
from tests.triggers.support import add, later

needs_walls = pytest.mark.skipif(bool(Sandbox().full_problem()), reason="the sandbox's walls are down")


async def send(jingu, files, text="see", conversation="main", **options):
    encoded = [{"name": name, "base64": base64.b64encode(data).decode()} for name, data in files.items()]
    return await jingu.post(
        "/chat", {"conversation": conversation, "text": text, "files": encoded}, **options
    )


async def outputs(jingu, model, *calls, conversation="main"):
    """Makes the calls at once, and returns what each gave."""
    script(model, Reply(calls=list(calls)), "Done.")
    task = await jingu.get(f"/tasks/{(await jingu.chat('go', conversation))['task']}")
    return [step.get("output", step["state"]) for step in task["moves"][0]["steps"]]


async def test_uploads_of_any_type_are_saved_under_safe_names_and_overwrite_nothing(jingu, model):
    script(model, echo)
    uploads = jingu.services.platform.home / "workspace/uploads"
    files = {"long.txt": b"word " * 9000, "scan.pdf": pdf(""), "-a:$b.bin": b"\0\1" * 99, "photo": picture()}
    told = (await send(jingu, {**files, ".env": "季度".encode("utf-16")}))["text"]
    assert {p.name for p in uploads.iterdir()} == {"long.txt", "scan.pdf", "a__b.bin", "photo.png", "env"}
    assert "- uploads/scan.pdf" in told and "probably scanned" in told and "uploads/env:\n季度" in told
    assert "only its start" in told and len(turns_asked(model)[-1].turns[-1]["images"]) == 1
    assert "uploads/long-2.txt:\nnew" in (await send(jingu, {"long.txt": b"new"}, ""))["text"]
    assert "uploads/long-2.txt" in (await send(jingu, {"long.txt": b"new"}))["text"]
    assert (uploads / "long.txt").read_bytes() == files["long.txt"]
    assert "no folder" in json.dumps(await send(jingu, {"../x": b"x"}, status=422))


@needs_walls
async def test_python_works_on_copies_and_its_files_come_back_with_no_approval(jingu, model):
    code = (
        "total = sum(map(int, open('uploads/n.csv')))\nprint(total)\n"
        "open('uploads/n.csv', 'w').write('spoilt')\nopen('合计.txt', 'w').write(str(total))"
    )

    def send_it(request):
        return call("send_file", path=request.turns[-1]["text"].split("Saved ")[2].split()[0])

    script(model, call("run_python", code=code, files=["uploads"]), send_it, "Here.")
    answer = await send(jingu, {"n.csv": b"1\n2\n"})
    [file] = answer["files"]
    assert (answer["state"], file["name"]) == ("done", "合计.txt")
    assert (await jingu.http.get(file["url"])).content == b"3"
    workspace = jingu.services.platform.home / "workspace"
    assert (workspace / "uploads/n.csv").read_bytes() == b"1\n2\n"
    failures = {
        "open('uploads/n.csv')": "sees only what `files` names",
        f"open({str(workspace / 'uploads/n.csv')!r})": "PermissionError",
        f"import urllib.request as r\nr.urlopen('{model.url}')": "no network",
        "import left_pad": "not left_pad",
        "# /// script\n# dependencies = ['left-pad']\n# ///\nimport numpy": "not left-pad",
        "x = (": "SyntaxError",
    }
    asked = len(model.requests)
    said = await outputs(jingu, model, *(("run_python", {"code": code}) for code in failures))
    assert [text for text, part in zip(said, failures.values(), strict=True) if part not in text] == []
    assert all(text.startswith("Error") for text in said) and len(model.requests) == asked + 2


async def test_a_scheduled_answer_brings_its_file_to_the_dashboard(jingu, model):
    await outputs(jingu, model, ("write_file", {"path": "week.csv", "text": "1,2"}))
    script(model, call("send_file", path="week.csv"), "Your week.")
    await add(jingu, "in 1h", prompt="Send my week")
    await later(jingu, HOUR)
    [task] = await jingu.items("/conversations/dashboard/tasks")
    assert (await jingu.http.get(task["files"][0]["url"])).content == b"1,2"


async def test_without_walls_python_is_refused_or_needs_approval(jingu, model, monkeypatch):
    monkeypatch.setattr(Sandbox, "full_problem", lambda _: "no Landlock")
    [said] = await outputs(jingu, model, ("run_python", {"code": "print(1)"}))
    assert "no Landlock" in said and "JINGU_UNWALLED_RUNS" in said
    await jingu.restart(**model.settings(), JINGU_UNWALLED_RUNS="true")
    assert await outputs(jingu, model, ("run_python", {"code": "print(1)"})) == ["waiting"]


async def test_a_private_conversations_files_reach_no_other_and_go_with_it(jingu, model):
    home = jingu.services.platform.home
    await jingu.call("PATCH", "/conversations/doctor", {"private": True})
    await outputs(jingu, model, ("write_file", {"path": "list.txt", "text": "milk"}))
    script(model, "Seen.")
    await send(jingu, {"labs.txt": b"ferritin 9"}, conversation="doctor")
    reads = [("read_file", {"path": "uploads/labs.txt"}), ("read_file", {"path": "list.txt"})]
    write = ("write_file", {"path": "notes.txt", "text": "ferritin is low"})
    own, shared, _ = await outputs(jingu, model, *reads, write, conversation="doctor")
    assert own.endswith("ferritin 9") and shared.endswith("milk")
    [saved] = home.glob("private/*/uploads/labs.txt")
    tries = [reads[0], ("send_file", {"path": str(saved)}), ("search_files", {"query": "ferritin"})]
    for other in ("main", "lawyer"):
        await jingu.call("PATCH", "/conversations/lawyer", {"private": True})
        missing, refused, found = await outputs(jingu, model, *tries, conversation=other)
        assert "no file" in missing and "own files" in refused and "Nothing matches" in found
    move = ("move_file", {"path": "notes.txt", "to": str(home / "workspace")})
    assert await outputs(jingu, model, move, conversation="doctor") == ["waiting"]
    await jingu.call("DELETE", "/conversations/doctor")
    assert not saved.exists() and [p.name for p in (home / "workspace").iterdir()] == ["list.txt"]


async def test_saved_files_expire_by_age_and_size_and_the_owners_own_stay(make_jingu, clock):
    jingu = await make_jingu(JINGU_KEEP_FILES_MB=0.001)
    workspace = jingu.services.platform.home / "workspace"
    for name in ("uploads/old", "outputs/run/new", "kept/mine"):
        (workspace / name).parent.mkdir(parents=True)
        (workspace / name).write_bytes(b"x" * 600)
        time.sleep(0.01)
    for days, left in ((0, "mine new old"), (2, "mine new"), (90, "mine")):
        clock.advance(days * DAY)
        await jingu.services.agent.prune(0)
        assert sorted(path.name for path in workspace.rglob("*") if path.is_file()) == left.split()
    assert not (workspace / "outputs/run").exists()
