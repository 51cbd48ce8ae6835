from tests.cli.conftest import Cli
from tests.dashboard.visitor import Visitor
from tests.routines.home import thought


async def test_the_page_sets_everything_and_shows_text_as_text(home, mind):
    owner = await Visitor(home.jingu).logged_in()
    assert "Brief is on" in (await owner.submit("/routines", "switch-routine", _target="brief")).text
    timed = await owner.submit("/routines", "time-routine", {"when": "every monday"}, _target="brief")
    assert "so I took 09:00. Next: Mon 2027-01-04 09:00" in timed.text
    typed = {"quiet_hours": "10pm-7am", "topics": "\ufeffpumps\r\n\r\n黑麦\r\nPUMPS", "thrift": "2"}
    refused = await owner.submit("/routines", "save-routines", {**typed, "quiet_hours": "late"}, status=422)
    assert "written like" in refused.text and "黑麦" in refused.text
    await owner.submit("/routines", "save-routines", typed)
    now = await home.jingu.get("/routines")
    assert (now["quiet_hours"], now["topics"], now["thrift"]) == ("22:00-07:00", ["PUMPS", "黑麦"], 2)
    assert [switch["name"] for switch in now["switches"] if switch["on"]] == ["brief"]
    for text in ("Do <b>pumps</b> pay?", "Is rye hardy?"):
        await owner.submit("/routines", "add-open-question", {"text": text})
    mind.replies["thought"] = thought(thought="<marquee>Yes</marquee>")
    page = await owner.submit("/routines", "run-routine", _target="thinking")
    assert "<marquee>Yes</marquee>" in page.text and "marquee" not in dict(page.tags)
    assert "Is rye hardy?" in page.text
    assert "Is rye hardy?" not in (await owner.submit("/routines", "drop-open-question")).text


def test_the_command_line(make_server, monkeypatch, mind):
    cli, server = Cli(), make_server(**mind.model.settings(), JINGU_EMBEDDINGS="off")
    monkeypatch.setenv("JINGU_HOME", str(server.home))
    cli("routines", "on", "Brief", "nudges")
    assert "Mon to Fri at 07:30" in cli("routines", "at", "brief", "weekdays", "7:30am").output
    assert "Nothing is unread" in cli("inbox").output
    cli("routines", "off", "nudges")
    assert [switch["name"] for switch in cli.json("routines")["switches"] if switch["on"]] == ["brief"]
    assert "22:00-07:00" in cli("routines", "quiet", "10pm", "to", "7am").output
    assert "Quiet hours: 22:00-07:00" in cli("routines").output
    assert cli.json("routines", "checklist", "Is", "it", "up?") == ["Is it up?"]
    assert "All is well" in cli("routines", "run", "heartbeat").output
    assert cli.json("routines", "checklist", "--remove", 1) == []
    assert cli.json("thoughts", "topics", "heat", "pumps") == ["heat pumps"]
    assert "$0.25" in cli("thoughts", "pace", "half").output
    cli("thoughts", "drop", cli.json("thoughts", "ask", "Is rye hardy?")["id"])
    cli("thoughts", "ask", "Do pumps pay?")
    assert "Do pumps pay?" in (queue := cli("thoughts", "queue").output) and "rye" not in queue
    cli("routines", "run", "thinking")
    assert "Get a quote." in cli("thoughts").output
    assert "Heat pumps pay off." in cli("thoughts", "show", cli.json("thoughts")[0]["id"]).output
    server.call("POST", "/notes", {"title": "Sourdough", "body": "Feed it."})
    assert "It rises." in cli("routines", "draft", "sourdough").output
