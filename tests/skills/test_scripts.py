import json

from tests.agent.scripts import call, echo, script
from tests.skills.test_run_files import SHOUT, key_for, sent

MARKDOWN = "---\nname: tally\ndescription: Count the words of a report.\n---\nRun scripts/count.py.\n"
COUNT = """import sys
from pathlib import Path

words = (Path(sys.argv[1]).read_text() + sys.stdin.read()).split()
print(len(words))
Path("out").mkdir()
Path("out/words.txt").write_text(",".join(words))
sys.exit(0 if words else 3)
"""
PLAYBOOK = {"markdown": MARKDOWN, "files": {"scripts/count.py": COUNT, "go.sh": "true"}, "policy": "off"}
ROUTE = "/skills/tally/scripts/scripts/count.py"


async def test_a_script_is_a_run_that_takes_feedback_and_becomes_a_case(jingu):
    task = {"input": {"task": "Count.", "script": "Act one."}, "criteria": "It counts."}
    await jingu.call("PUT", "/skills/tally", {**PLAYBOOK, "cases": [task]})
    body = {"args": ["a.txt"], "stdin": " c", "files": [sent("a.txt", b"a b")]}
    run = await jingu.post(ROUTE, body, headers=await key_for(jingu, "app", "tally"))
    (file,) = run["output"]["files"]
    assert (run["output"]["stdout"], file["name"]) == ("3\n", "out/words.txt")
    assert (await jingu.http.get(file["url"])).text == "a,b,c"

    empty = await jingu.post(ROUTE, {"args": ["a"], "files": [sent("a", b"")]})
    crash = await jingu.post(ROUTE)
    assert (empty["status"], empty["output"]["exit_code"]) == ("ok", 3)
    assert (crash["grade"], crash["output"]["exit_code"], crash["error"]["type"]) == ("bad", 1, "IndexError")

    for path, given, status, reason in [
        ("/skills/tally/scripts/count.py", {}, 404, "Its scripts: scripts/count.py."),
        ("/skills/tally/scripts/go.sh", {}, 422, "not a Python script"),
        (ROUTE, {"files": [sent("a", b"1"), sent("a", b"2")]}, 422, "two files named 'a'"),
        (ROUTE, {"args": ["\0"]}, 422, "NUL"),
        (f"/runs/{run['id']}/feedback", {"ok": False, "expected": 4}, 422, "For a script"),
    ]:
        assert reason in (await jingu.post(path, given, status=status))["detail"]
    await jingu.publish("add", "def run():\n    return 1\n")
    await jingu.post(ROUTE, headers=await key_for(jingu, "other", "add"), status=403)

    assert (await jingu.feedback(run, ok=False, expected="4\n"))["case"]["expected"] == {"stdout": "4\n"}
    assert (await jingu.post(ROUTE, body))["verdict"]["score"] == 0
    for name, score in (("out/words.txt", 1), ("words.txt", 0)):
        case = {
            "input": {"script": "scripts/count.py", **body},
            "expected": {"files": [sent(name, b"a,b,c")]},
        }
        await jingu.post("/skills/tally/cases", {"cases": [case], "replace": True})
        assert (await jingu.post(ROUTE, body))["verdict"]["score"] == score
    wrong = {"input": {"script": "scripts/count.py", "args": "a"}, "expected": ""}
    assert (
        "must be a list"
        in (await jingu.post("/skills/tally/cases", {"cases": [wrong]}, status=422))["detail"]
    )


async def test_the_agent_runs_scripts_and_skills_on_its_workspaces_files(make_jingu, model):
    jingu = await make_jingu(**model.settings())
    await jingu.call("PUT", "/skills/tally", PLAYBOOK)
    await jingu.publish("shout", SHOUT)
    workspace = jingu.services.tools.paths.workspace
    (workspace / "a.txt").write_text("a b")

    async def answer(reply):
        script(model, reply, echo)
        return (await jingu.chat("Go on."))["text"]

    assert "with run_script, not the shell: scripts/count.py" in await answer(
        call("load_playbook", name="tally")
    )
    count = call("run_script", playbook="tally", script="scripts/count.py", args=["a.txt"], files=["a.txt"])
    output = json.loads((await answer(count)).splitlines()[-1])
    assert (output["stdout"], (workspace / output["files"][0]["path"]).read_text()) == ("2\n", "a,b")
    output = json.loads((await answer(call("skill_shout", file="a.txt"))).splitlines()[-1])
    assert (workspace / output["path"]).read_text() == "A B"
    assert "Jingu's own files" in await answer(call("skill_shout", file="../token"))

    await jingu.call("PATCH", "/skills/tally", {"permissions": {"hosts": ["a.test"], "methods": ["POST"]}})
    script(model, count, echo)
    assert (await jingu.chat("Once more."))["pending"]
