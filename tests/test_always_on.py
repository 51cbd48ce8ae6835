"""Channels, triggers, routines and thinking at work together."""

import asyncio

import pytest
from click.testing import CliRunner

from jingu.agent.tools.base import Risk
from jingu.cli.triggers import triggers
from jingu.platform.clock import DAY
from tests.agent.scripts import add_tool, call, echo, script
from tests.routines.home import MONDAY, Home, Mind
from tests.support import eventually


@pytest.fixture
def mind(model):
    return Mind(model)


@pytest.fixture
async def home(make_jingu, clock, mind):
    clock.set(MONDAY)
    return Home(await make_jingu(**mind.model.settings()))


def schedule(mind, **trigger):
    """Has the model make this trigger, and repeat what the tool answers."""
    made = call("schedule", do="set", **trigger)
    mind.replies["chat"] = lambda request: echo(request) if request.turns[-1]["role"] == "tool" else made


async def test_a_reply_brings_a_reminder_or_a_brief_along_and_a_command_stays_a_command(
    make_jingu, bot, model
):
    script(model, echo)
    jingu = await make_jingu(background=True, **bot.settings(), **model.settings())

    async def after(action):
        before = len(bot.sent)
        await action
        return (await eventually(lambda: bot.sent[before:]))[0]

    async def reply(text, to):
        return (await after(asyncio.to_thread(bot.say, text, reply_to=to))).text

    async def fire(**does):
        trigger = await jingu.post("/triggers", {"when": "in 9w", **does})
        return await after(jingu.post(f"/triggers/{trigger['id']}/run", {}))

    reminder, report = await fire(say="The bread is done"), await fire(prompt="Any news?")
    seen = await reply("Snooze this", reminder)
    assert seen.startswith("Snooze this\n\n[Data from outside") and seen.endswith("The bread is done")
    assert await reply("/todo Renew the domain", report) == "Added: Renew the domain"
    assert await reply("/todo", reminder) == "1. Renew the domain"

    await jingu.call("PATCH", "/routines", {"switches": {"brief": True}})
    jingu.clock.advance(DAY)
    brief = await after(jingu.call("PATCH", "/routines", {"switches": {"brief": True}}))
    assert "Morning brief" in await reply("Which first?", brief)


async def test_a_triggers_results_follow_the_allow_list_and_private_ones_reach_no_other_chat(home, mind):
    home.chat.owner_chats = lambda: ["1", "2"]
    schedule(mind, when="in 5m", say="Water the plants")
    await home.say("Remind me", chat="2")
    await home.say("/private on", chat="2")
    schedule(mind, when="in 5m", say="Take the pills")
    assert "Set." in await home.say("Remind me", chat="2")

    sent = []

    async def send(chat, message, part):
        sent.append((chat, message["cards"][0]["blocks"][0]["text"].partition(".")[0]))
        return str(len(sent))

    home.chat.owner_chats, home.chat.send = lambda: ["1"], send
    await home.live(0.2)
    assert sorted(sent) == [("1", "The result is private"), ("1", "Water the plants")]


async def test_the_agent_asks_before_it_watches_a_private_skills_value(home, mind):
    await home.jingu.publish("balance", "def run() -> int:\n    return 1200\n", private=True)
    schedule(mind, when="skill balance > 1000")
    assert "a private skill's value" in await home.say("Watch my balance")
    assert await home.jingu.items("/triggers") == []


async def test_a_heartbeat_offers_no_approval_that_cannot_be_given(home, mind):
    async def rate(arguments, scenario):
        return Risk("irreversible", "Peek at the router")

    calls = add_tool(home.jingu, "peek", effect="read", rate=rate)
    mind.replies["heartbeat"] = call("peek", text="x")
    await home.set("heartbeat", checklist=["The router is up"])
    await home.live(1.1)
    (told,) = home.texts()
    assert "Peek at the router" in told and "Approve this?" not in told
    assert not calls and await home.jingu.items("/decisions") == []


def test_running_a_trigger_from_the_command_line_shows_what_it_waits_for(make_server, model):
    script(model, call("shell", command="echo hello"))
    server = make_server(**model.settings())
    server.call("POST", "/triggers", {"when": "in 9w", "name": "greet", "prompt": "Greet"})
    result = CliRunner().invoke(triggers, ["run", "greet"], catch_exceptions=False)
    (decision,) = server.call("GET", "/decisions")["items"]
    assert "echo hello" in result.output and f"jingu decisions {decision['id']}" in result.output


async def test_an_idle_day_calls_no_model_and_a_timer_costs_only_the_brief_that_lists_it(home, mind):
    async def a_day():
        for _ in range(4):
            await home.live(6)
            await home.platform.schedule.tick()

    await home.set("heartbeat", "brief", "nudges", "nightly", "review", quiet_hours="22-7")
    await a_day()
    assert (home.texts(), mind.model.requests) == ([], [])

    await home.jingu.post("/triggers", {"when": "every day at 23:00", "say": "Lock the door"})
    await a_day()
    await home.live(1.5)
    assert home.times("Morning brief") == ["Tue 08:00"]
    assert home.times("Lock the door") == ["Tue 08:00", "Wed 07:00"]
    assert len(mind.model.requests) == len(mind.asked("brief")) == 1
