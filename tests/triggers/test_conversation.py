"""What Jingu says unasked is part of the conversation that it reaches."""

import pytest

from jingu.platform.clock import HOUR
from jingu.platform.messaging.outbox import OUTBOX
from tests.agent.scripts import call, script, turns_asked
from tests.dashboard.visitor import Visitor
from tests.triggers.support import add, later


def seen(model):
    return "\n".join(turn["text"] for turn in turns_asked(model)[-1].turns)


async def test_an_alert_can_be_asked_about_once_it_has_arrived_and_is_recorded_once(start, model, phone):
    model.reply = lambda request: "OK"
    jingu = await start(**model.settings())
    await jingu.call("PATCH", "/routines", {"quiet_hours": "08:00-10:00"})
    await add(jingu, "every 1h", say="Stretch")
    await later(jingu, HOUR)
    assert await jingu.items("/inbox") == []
    await jingu.call("PATCH", "/routines", {"quiet_hours": ""})
    await add(jingu, "webhook", name="door")
    await jingu.post("/triggers/door/run", {"event": {"summary": "The door is open", "who": "a fox"}})
    await jingu.settle()
    # As after a crash between recording a message and noting that it was sent.
    store = jingu.services.platform.store
    for letter in await store.find(OUTBOX):
        await store.update(OUTBOX, letter["id"], {"state": "waiting"})
    await jingu.services.platform.outbox.resume()
    await phone.say(jingu, "What was that about?")
    assert [seen(model).count(text) for text in ("Stretch", "every 1h", "a fox")] == [1, 1, 1]
    tasks = (await jingu.items("/conversations/phone:owner/tasks"))[:0:-1]
    assert [(task["answer"], task["tainted"]) for task in tasks] == [
        ("Stretch", False),
        ("door\nThe door is open", True),
    ]
    assert await jingu.items("/inbox?unread=true") == []


async def test_with_no_channel_whole_answers_and_alerts_wait_in_the_dashboard(make_jingu, model, each_store):
    answer = "A long answer. " * 2000 + "The end."
    model.reply = lambda request: answer
    jingu = await make_jingu(**model.settings(), **each_store)
    trigger = await add(jingu, "in 1h", prompt="Write at length")
    await jingu.services.platform.notices.tell("cap", "The daily spending cap is reached")
    await later(jingu, HOUR)
    for slot in "ab":
        await jingu.services.digests.send_hourly(slot, {})
    alert, scheduled = await jingu.items("/inbox?unread=true")
    assert (alert["text"], alert["conversation"]) == ("The daily spending cap is reached", "dashboard")
    assert (
        scheduled["text"] == (await jingu.items(f"/triggers/{trigger['id']}/firings"))[0]["result"] == answer
    )
    await jingu.post("/inbox/read", {"ids": [alert["id"]]})
    assert await jingu.items("/inbox?unread=true") == [scheduled]
    owner = await Visitor(jingu).logged_in()
    assert "1 message in dashboard" in (await owner.open("/schedules")).text
    page = (await owner.open("/chat")).text
    assert "The end." in page and "Unread:" not in page
    assert [message["unread"] for message in await jingu.items("/inbox")] == [False, False]


@pytest.mark.parametrize("private", [False, True])
async def test_a_reminder_returns_to_the_conversation_that_made_it(start, model, phone, private):
    jingu = await start(**model.settings("local"))
    await jingu.call("PATCH", "/conversations/desk", {"private": private})
    script(model, call("schedule", do="set", when="in 1h", say="Take the pills"), "Set.")
    await jingu.chat("Remind me in an hour", "desk")
    await later(jingu, HOUR)
    assert [
        (m["conversation"], m["text"], m["private"]) for m in await jingu.items("/inbox?unread=true")
    ] == [("desk", "Take the pills", private)]
    model.reply = lambda request: "OK"
    await phone.say(jingu, "What was that about?")
    assert ("pills" in phone.texts[0]) == ("pills" in seen(model)) == (not private)
