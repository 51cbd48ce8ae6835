import json

from click.testing import CliRunner

from jingu.cli.todos import todos
from jingu.cli.triggers import triggers
from tests.dashboard.visitor import Visitor
from tests.triggers.support import at


def test_the_command_line(make_server):
    def run(group, *args, status=0):
        result = CliRunner().invoke(group, args, catch_exceptions=False)
        assert result.exit_code == status, result.output
        return result.output

    server = make_server()
    server.call(
        "PUT",
        "/skills/share",
        {"source": "def run(code: str, n: int) -> str:\n    return f'{code} {6 // n}'"},
    )
    assert "Next" in run(
        triggers, "add", "every 1000d", "--name", "share", "--skill", "share", "code=007", "n=2"
    )
    assert run(triggers, "run", "share") == "007 3\n"
    assert "007 3" in run(triggers, "show", "share")
    run(triggers, "edit", "share", "code=42", "n=0")
    assert "will be tried again: ZeroDivisionError" in run(triggers, "run", "share", status=1)
    run(triggers, "pause", "share")
    assert "paused" in run(triggers)
    assert "active" in run(triggers, "resume", "share")
    assert "put WHEN in quotes" in run(triggers, "add", "every", "day", status=2)
    run(triggers, "delete", "share")
    made = run(triggers, "add", "webhook")
    assert f"{server.url}/hooks/" in made and "whsec_" in made

    todo = json.loads(run(todos, "add", "Renew", "the", "domain", "--due", "friday", "--json"))
    assert "rank 1" in run(todos, "edit", todo["id"], "--rank", "1")
    assert "Renew the domain" in run(todos)
    run(todos, "done", todo["id"])
    assert (run(todos), todo["id"] in run(todos, "list", "--closed")) == ("Nothing to do.\n", True)


async def test_the_dashboard(jingu):
    owner = await Visitor(jingu).logged_in()
    typed = {"when": "whenever", "action": "say", "text": "<b>Tea</b>"}
    assert "not a time" in (await owner.submit("/schedules", "add-trigger", typed, status=422)).text
    await owner.submit("/schedules", "add-trigger", {"when": "github"}, status=422)
    page = (await owner.submit("/schedules", "add-trigger", {**typed, "when": "every day at 16"})).url.path
    await owner.submit("/schedules", "run-trigger")
    await jingu.settle()
    assert "Done <b>Tea</b>" in " ".join((await owner.open(page)).text.split())
    await owner.submit(page, "edit-trigger", {"when": "every day at 17"})
    await owner.submit(page, "pause-trigger")
    await owner.submit("/schedules", "resume-trigger")
    assert [(t["say"], t["next"]) for t in await jingu.items("/triggers")] == [
        ("<b>Tea</b>", at("2027-01-04 17:00"))
    ]
    assert "No triggers yet" in (await owner.submit(page, "delete-trigger")).text

    await owner.submit("/schedules?show=todos", "add-todo", {"text": "Buy milk", "due": "friday"})
    await owner.submit("/schedules?show=todos", "raise-todo")
    await owner.submit("/schedules?show=todos", "close-todo")
    await owner.submit("/schedules?show=closed", "reopen-todo")
    assert [(t["rank"], t["due"]) for t in await jingu.items("/todos")] == [(2, at("2027-01-08 09:00"))]


async def test_to_dos_over_rest(jingu):
    for body, status in [
        ({"text": " "}, 422),
        ({"text": "x", "due": "soon"}, 422),
        ({"text": "x" * 1001}, 413),
    ]:
        await jingu.post("/todos", body, status=status)
    for rank in (5, 1, 3, 1):
        await jingu.post(
            "/todos", {"text": f"Rank {rank}", "rank": rank, "key": str(rank), "due": 1_900_000_000}
        )
    first = await jingu.get("/todos?limit=2")
    rest = await jingu.items(f"/todos?cursor={first['next']}")
    assert [todo["rank"] for todo in first["items"] + rest] == [1, 3, 5]
    assert (await jingu.call("PATCH", f"/todos/{rest[0]['id']}", {"due": None}))["due"] is None
    await jingu.call("DELETE", f"/todos/{rest[0]['id']}", status=204)
    await jingu.get(f"/todos/{rest[0]['id']}", status=404)
