from datetime import datetime
from zoneinfo import ZoneInfo

import pytest

from jingu.platform.messaging.messages import plain
from jingu.reports.digest import DIGEST
from tests.agent.scripts import add_tool, call
from tests.routines.home import ROUTE
from tests.standins.model_server import Reply


async def test_unprompted_letters_wait_in_order_across_a_restart_and_replies_pass(make_home, each_store):
    home = await make_home(**each_store)
    await home.set(quiet_hours="22:00-07:00")
    await home.platform.outbox.post("a", plain("first"))
    await home.platform.outbox.post("b", plain("second"), [ROUTE], unprompted=True)
    await home.say("hello")
    assert home.texts() == ["OK"]
    assert (await home.jingu.get("/routines"))["held"] == 2
    await home.restart()
    await home.live(0.9)
    assert home.texts() == ["OK"]
    await home.restart(down_s=900)
    await home.platform.outbox.post("c", plain("third"))
    await home.jingu.settle()
    assert home.texts() == ["OK", "first", "second", "third"]


async def test_a_digest_that_is_asked_for_goes_and_ending_quiet_hours_releases_the_rest(home):
    await home.set(quiet_hours="5-9")
    await home.platform.outbox.post("a", plain("held"))
    await home.platform.notices.tell("n", "Some news")
    assert (await home.jingu.post("/reports/digest/send"))["sent"]
    assert home.texts("Some news") and not home.texts("held")
    await home.say("/routines quiet off")
    assert home.texts("held")


async def test_no_digest_is_made_in_quiet_hours(home):
    await home.set(quiet_hours="5-9")
    for news in ("Early news", "Late news"):
        await home.platform.notices.tell(news, news)
        await home.platform.jobs.fire(DIGEST, news)
        await home.jingu.settle()
    assert await home.jingu.services.digests.latest(with_changes=False) is None
    assert {"Early news", "Late news"} <= set((await home.jingu.digest()).splitlines())


async def test_what_an_outage_kept_until_the_night_waits_for_the_morning(home):
    await home.set(quiet_hours="7-9")
    home.chat.down = True
    await home.platform.outbox.post("a", plain("news"))
    await home.live(1.5)
    home.chat.down = False
    assert await home.say("hello") == "OK"
    await home.live(2)
    assert home.times("news") == ["Mon 09:00"]


@pytest.mark.parametrize(("night", "hours"), [((2027, 3, 13), 7), ((2027, 11, 6), 9)])
async def test_they_end_by_the_owners_clock_when_it_changes(make_home, night, hours):
    start = datetime(*night, 23, tzinfo=ZoneInfo("America/New_York")).timestamp()
    home = await make_home(start, JINGU_TIMEZONE="America/New_York")
    await home.set(quiet_hours="22-7")
    await home.platform.outbox.post("a", plain("news"))
    await home.live(12)
    assert round((home.chat.sent[0][0] - start) / 3600) == hours


async def test_the_owners_approval_comes_at_once_and_a_triggers_can_be_answered_in_the_morning(home, mind):
    calls = add_tool(home.jingu, "launch")
    mind.replies["chat"] = lambda r: "Launched" if r.turns[-1]["role"] == "tool" else call("launch", text="x")
    await home.set(quiet_hours="5-12")
    assert "Approve this?" in await home.say("launch it")
    await home.say("deny")
    trigger = await home.jingu.post("/triggers", {"when": "every day at 6:30", "prompt": "launch it"})
    await home.live(0.6)
    await home.live(6)
    assert home.times("Approve this?") == ["Mon 06:00", "Mon 12:00"], trigger
    (decision,) = await home.jingu.items("/decisions")
    await home.jingu.decide(decision, "approve")
    await home.jingu.settle()
    assert len(calls) == 1


async def test_a_one_off_reminder_comes_at_its_time_and_a_recurring_one_is_held(home):
    await home.set(quiet_hours="5-9")
    await home.jingu.post("/triggers", {"when": "in 30m", "say": "oven"})
    await home.jingu.post("/triggers", {"when": "every day at 7:00", "say": "plants"})
    await home.live(4)
    assert (home.times("oven"), home.times("plants")) == (["Mon 06:30"], ["Mon 09:00"])


async def test_a_failed_triggers_to_do_reaches_the_owner_with_every_routine_off(home, mind):
    mind.replies["chat"] = Reply("no", status=400)
    await home.set(quiet_hours="22-9")
    await home.jingu.post("/triggers", {"when": "in 1m", "prompt": "check the boiler", "name": "boiler"})
    for _ in range(8):
        await home.live(0.5)
        await home.platform.schedule.tick()
    assert home.times("The trigger “boiler”") == ["Mon 09:00"]
