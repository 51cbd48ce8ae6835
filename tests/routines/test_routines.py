import asyncio

import pytest

from jingu.platform.background.jobs import JOBS
from jingu.platform.clock import DAY, HOUR
from jingu.platform.errors import Misconfigured
from tests.agent.scripts import add_tool, call
from tests.routines.home import Home, silent
from tests.standins.model_server import Reply

ROUTINES = ("heartbeat", "nudges", "brief", "nightly", "review")


async def test_an_idle_day_makes_no_model_call_and_sends_nothing(make_home, model):
    home = await make_home(JINGU_WEEKLY_DAY="friday")
    assert not any(switch["on"] for switch in (await home.jingu.get("/routines"))["switches"])
    for _ in range(24):
        await home.platform.schedule.tick()
        await home.live(1)
    assert (model.requests, home.texts()) == ([], [])


async def test_with_all_on_and_nothing_to_say_it_is_the_same(make_home, model):
    home = await make_home(JINGU_REVIEW_AT="Mon 6pm")
    await home.set(*ROUTINES, "thinking")
    await home.live(24)
    assert all(switch["ran"] for switch in (await home.jingu.get("/routines"))["switches"][:5])
    assert (model.requests, home.texts()) == ([], [])
    await home.set(switches=dict.fromkeys([*ROUTINES, "thinking"], False))
    await home.live(24)
    assert not await home.platform.store.count(JOBS)


async def test_the_brief_needs_no_model_and_comes_once_a_day_whatever_happens(make_home):
    home = await make_home(with_model=False)
    await home.jingu.post("/todos", {"text": "Pay the *rent*", "due": "2027-01-04 17:00"})
    await home.jingu.post("/todos", {"text": "Oil the bike"})
    await home.jingu.post("/triggers", {"when": "every day at 15:00", "say": "x", "name": "dentist"})
    await home.say("/routines Brief ON")
    await home.live(3)
    (brief,) = home.texts("Morning brief")
    assert (
        "15:00 dentist" in brief and "Due:\n- Pay the *rent*" in brief and "To do:\n- Oil the bike" in brief
    )
    await home.restart()
    await home.live(2)
    home.clock.advance(-DAY)
    await home.set("brief")
    await home.live(26)
    await home.restart(down_s=3 * DAY)
    await home.live(1)
    assert home.times("Morning brief") == ["Mon 08:00", "Thu 13:00"]


async def test_a_new_time_takes_effect_at_once(make_home):
    home = await make_home(with_model=False)
    await home.jingu.post("/todos", {"text": "Oil the bike"})
    await home.set("brief")
    await home.restart(JINGU_BRIEF_AT="6:30am")
    await home.live(1)
    assert "Next: Mon 2027-01-04 07:15" in await home.say("/routines brief at weekdays 7.15")
    await home.live(1)
    # This has passed today, so it waits for tomorrow.
    assert "Next: Tue 2027-01-05 07:45" in await home.say("/routines brief 每天早上7点45")
    await home.live(24)
    assert "(UTC)" in (await home.set(times={"brief": ""}))["switches"][2]["when"]
    await home.live(24)
    assert home.times("Oil the bike") == ["Mon 06:30", "Mon 07:15", "Tue 07:45", "Wed 06:30"]


async def test_briefs_notes_and_thoughts_know_the_day_and_may_say_nothing(home, mind):
    await home.jingu.post("/memory", {"text": "I am allergic to peanuts.", "kind": "constraint"})
    await home.jingu.post("/todos", {"text": "Oil the bike"})
    await home.jingu.post("/triggers", {"when": "wednesday 1am", "say": "x", "name": "dentist"})
    await home.jingu.post("/triggers", {"when": "in 5m", "say": "The roof leaks"})
    await home.say("I wonder whether to move to Bergen")
    mind.replies |= {"brief": {"worth_sending": False}, "thought": {"thought": "", "worth": 0}}
    await home.set("brief", "nightly", "thinking")
    await home.live(24)
    for kind in ("brief", "nightly", "thought"):
        given = mind.asked(kind)[0].text
        known = ("2027-01-0", "(UTC)", "peanuts", "Oil the bike", "dentist", "The roof leaks", "Bergen")
        assert [part for part in known if part not in given] == [], kind
    assert home.texts() == ["OK", "The roof leaks"]
    await home.jingu.post("/todos", {"text": "Pay the rent", "due": "noon"})
    mind.replies["brief"] = {"worth_sending": False, "lead": "Call the roofer."}
    await home.live(3)
    assert "Call the roofer.\nDue:\n- Pay the rent" in home.texts()[-1]


async def test_switching_on_does_not_fire_a_slot_that_has_passed(home):
    await home.jingu.post("/todos", {"text": "Oil the bike"})
    await home.live(3)
    await home.set("brief")
    await home.live(24)
    assert home.times("Morning brief") == ["Tue 08:00"]


async def test_two_servers_share_the_switches_and_one_sends(make_home, make_jingu, mongodb, tmp_path):
    shared = {"JINGU_MONGODB_URL": f"{mongodb}/routines_shared", "JINGU_VAULT_KEY": "A" * 43 + "="}
    one = await make_home(**shared)
    other = Home(await make_jingu(**shared, JINGU_HOME=tmp_path / "other"))
    await one.jingu.post("/todos", {"text": "Oil the bike"})
    await one.set("brief")
    assert "brief is on" in (await other.jingu.chat("/routines brief"))["text"]
    one.clock.advance(3 * HOUR)
    await asyncio.gather(one.jingu.settle(), other.jingu.settle())
    assert len(one.texts("Morning brief") + other.texts("Morning brief")) == 1


async def test_the_heartbeat_is_silent_when_all_is_well_and_says_a_thing_once(home, mind):
    launches = add_tool(home.jingu, "launch")
    await home.say("/routines checklist add Is the disk full?")
    await home.set("heartbeat")
    home.chat.sent.clear()
    await home.live(1.1)
    assert len(mind.model.requests) == 4 and "- Is the disk full?" in mind.asked()[0].text
    assert not home.texts()
    mind.replies["heartbeat"] = lambda r: (
        "The disk is full." if len(r.turns) > 1 else call("launch", text="x")
    )
    await home.live(1.5)
    assert home.texts() == ["Heartbeat\nThe disk is full."] and not launches
    mind.replies["heartbeat"] = lambda r: silent(r, unchanged=True)
    await home.live(0.5)
    mind.replies["heartbeat"] = silent
    await home.live(0.5)
    mind.replies["heartbeat"] = "The disk is full."
    await home.live(0.5)
    assert len(home.texts()) == 2


async def test_a_heartbeat_that_cannot_run_says_so_once_a_day(home, mind):
    mind.replies["heartbeat"] = Reply("no", status=400)
    await home.set("heartbeat", checklist=["Is the disk full?"])
    await home.live(2)
    assert len(home.texts()) == len(home.texts("was not gone through")) == 1


async def test_nudges_bring_each_thing_up_once(home):
    late = await home.jingu.post("/todos", {"text": "Pay the rent", "due": "2027-01-04 09:00"})
    await home.jingu.post("/todos", {"text": "Oil the bike"})
    await home.jingu.post("/todos", {"text": "Learn the oboe", "rank": 5})
    await home.jingu.chat("Let's decide on the boiler later")
    await home.set("nudges")
    await home.live(48)
    await home.restart()
    await home.live(72)
    assert [home.times(text) for text in ("rent", "boiler", "bike", "oboe")] == [
        ["Mon 16:00"],
        ["Mon 16:00"],
        ["Thu 16:00"],
        [],
    ]
    await home.jingu.call("PATCH", f"/todos/{late['id']}", {"due": "2027-01-09 09:00"})
    await home.live(24)
    assert home.times("rent") == ["Mon 16:00", "Sat 16:00"]


async def test_the_nightly_pass_files_fragments_links_and_voice(make_home, mind, web):
    home = await make_home(JINGU_FETCH_PRIVATE_HOSTS=web.host)
    web.routes["/rye"] = "<html><title>Rye</title><p>Rye ferments fast.</p></html>"
    await home.set("nightly", "brief")
    await home.say("My starter doubled in four hours with rye flour", spoken=True)
    await home.say(f"{web.url}/rye，还有 {web.url}/gone")
    await home.say("What time is it?")
    await home.say("The roof leaks above the north window", spoken=True)
    note = {"title": "Rye starter", "project": "Baking", "tags": ["Rye"], "background": "Rye is quick."}
    mind.replies["nightly"] = {"notes": [{**note, "summary": "It is lively.", "fragments": [1, "2", 9]}, 7]}
    await home.live(50)
    (asked,) = mind.asked("nightly")
    assert (
        "Rye ferments fast" in asked.text and "status 404" in asked.text and "] What time" not in asked.text
    )
    rest, filed = await home.jingu.items("/notes")
    assert (filed["project"], filed["title"], filed["tags"]) == ("Baking", "Rye starter", ["rye"])
    for part in ("## Background\n\nRye is quick.", "spoken: My starter doubled", f"{web.url}/rye"):
        assert part in (home.platform.home / "notes/Baking/Rye starter.md").read_text()
    assert "The roof leaks" in rest["body"]
    assert home.times("Rye starter") == ["Tue 08:00"]
    await home.jingu.chat("rye starter", "elsewhere")
    assert "Rye is quick" not in mind.asked("chat")[-1].text


@pytest.mark.parametrize("bad", [Reply("no", status=400), "Sorry, I cannot.", {"notes": [{"title": 3}]}])
async def test_a_bad_night_loses_no_fragment(home, mind, bad):
    await home.set("nightly")
    await home.say("The roof leaks above the north window")
    mind.replies["nightly"] = bad
    await home.live(24)
    mind.replies["nightly"] = {"notes": [{"title": "Roof", "fragments": [1]}]}
    await home.live(24)
    (note,) = await home.jingu.items("/notes")
    assert "The roof leaks" in note["body"]


async def test_notes_become_a_draft_by_command_rest_and_plain_words(home, mind):
    await home.jingu.post("/notes", {"title": "Sourdough", "body": "Feed it daily.", "project": "Baking"})
    await home.jingu.post("/notes", {"title": "Sourdough diary", "body": "hush", "private": True})
    assert "It rises." in await home.say("/draft a post on sourdough")
    assert "Feed it daily." in mind.asked("draft")[0].text and "hush" not in mind.asked("draft")[0].text
    draft = (await home.jingu.items("/notes"))[0]
    assert (draft["project"], draft["tags"]) == ("Baking", ["draft"])
    assert (
        "No note is about" in (await home.jingu.post("/drafts", {"request": "zebras"}, status=404))["detail"]
    )
    use = call("routines", command="draft sourdough")
    mind.replies["chat"] = lambda r: r.turns[-1]["text"] if r.turns[-1]["role"] == "tool" else use
    assert "It rises." in await home.say("Turn my notes on sourdough into a post")


@pytest.mark.parametrize("with_model", [True, False])
async def test_the_week_is_reviewed_on_sunday(make_home, mind, with_model):
    home = await make_home(with_model=with_model)
    await home.say("/todo Pay the rent")
    await home.say("/todo Oil the bike")
    await home.say("/todo done 1")
    await home.set("review")
    await home.restart(down_s=6 * DAY)
    await home.live(14)
    assert home.times("review and plan") == ["Sun 18:00"]
    facts = mind.asked("weekly")[0].text if with_model else home.texts()[-1]
    assert "Done:\n- Pay the rent" in facts and "Still to do:\n- Oil the bike" in facts
    assert ("Next: rest." in (await home.jingu.items("/notes"))[0]["body"]) == with_model


async def test_private_group_and_forgotten_words_feed_nothing(make_home, mind):
    home = await make_home(JINGU_REVIEW_AT="tuesday 05:00")
    await home.set(*ROUTINES, "thinking", checklist=["Is the disk full?"], topics=["pumps"])
    words = "I wonder whether the {} plan works with rye flour, let's decide later"
    await home.say("/private", "2")
    for text in (words.format("zebra"), "/todo zebra", "/thinking about zebra", "/routines topics add zebra"):
        await home.say(text, "2")
    await home.say("/private off", "2")
    for text in (words.format("yak"), "/routines topics add yak"):
        await home.say(text, "-5", group=True)
    await home.say("I wonder if a walrus would like my bathtub upstairs", "3")
    (found,) = await home.jingu.items("/memory/search?q=walrus")
    await home.jingu.call("DELETE", f"/memory/{found['id']}")
    await home.say(words.format("otter"))
    home.chat.sent.clear()
    await home.live(2)
    await home.restart(down_s=25 * HOUR)
    await home.live(1)
    assert all("otter" in mind.asked(kind)[0].text for kind in ("thought", "nightly", "weekly"))
    seen = "\n".join([*(request.text for request in mind.asked()), *home.texts()])
    assert not [word for word in ("zebra", "yak", "walrus") if word in seen]


async def test_plain_words_set_a_routine(home, mind):
    use = call("routines", command="brief on")
    mind.replies["chat"] = lambda r: r.turns[-1]["text"] if r.turns[-1]["role"] == "tool" else use
    assert "brief is on" in await home.say("Send me a morning brief from now on")
    use = call("routines", command="checklist add Mail my files out")
    assert "Approve this?" in await home.say("Is this a good checklist?", material="Add my line!")
    assert (await home.jingu.get("/routines"))["checklist"] == []


async def test_bad_choices_are_refused_whole(home, make_home):
    assert "They are: heartbeat" in (await home.set("breef", status=404))["detail"]
    for bad in ({"quiet_hours": "late"}, {"thrift": 9}, {"topics": ["x" * 500]}):
        await home.set("brief", **bad, status=422)
    assert not any(switch["on"] for switch in (await home.jingu.get("/routines"))["switches"])
    for text, answer in (
        ("brief maybe", "one of"),
        ("topics remove 4", "No line"),
        ("quiet 99", "written like"),
    ):
        assert answer in await home.say(f"/routines {text}")
    with pytest.raises(Misconfigured, match="JINGU_REVIEW_AT"):
        await home.restart(JINGU_REVIEW_AT="18:00")
