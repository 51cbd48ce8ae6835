"""A task's requests only grow; it can be steered; and it asks before it passes its budget."""

import asyncio
from itertools import pairwise

import pytest

from jingu.agent.records import Trigger
from jingu.agent.task_store import TASKS
from tests.agent.scripts import add_tool, call, echo, script, turns_asked
from tests.standins.model_server import Reply
from tests.support import eventually

WEATHER = 'def run(city: str) -> str:\n    """Weather forecast."""\n    return f"wet in {city}"\n'


def breaks(requests):
    """The requests that do not begin with the whole of the one before."""

    def grows(before, after):
        same = all(before.raw.get(part) == after.raw.get(part) for part in ("system", "tools"))
        return same and after.raw["messages"][: len(before.raw["messages"])] == before.raw["messages"]

    return [number for number, pair in enumerate(pairwise(requests), 1) if not grows(*pair)]


async def held(jingu, model, *replies):
    """Starts a task that stays in its first call until the event is set."""
    go = asyncio.Event()

    async def wait(_):
        await go.wait()
        return "looked"

    calls = add_tool(jingu, "look", wait, effect="read")
    script(model, *replies)
    first = asyncio.create_task(jingu.chat("Write the report."))
    await eventually(lambda: calls)
    return first, go


async def queued(jingu, text):
    sent = asyncio.create_task(jingu.chat(text))
    tasks = jingu.services.agent.tasks

    async def stored():
        return any(task["text"] == text for task in await tasks.due_in("main", 10))

    await eventually(stored)
    return sent


@pytest.mark.parametrize("provider", ["openai", "anthropic"])
async def test_each_request_begins_with_the_one_before_whatever_happens(make_jingu, model, clock, provider):
    # One model for both tiers, since no other can take its thinking back.
    jingu = await make_jingu(**model.settings(provider) | {"JINGU_MODEL_STRONG": f"{provider}:cheap-model"})
    await jingu.publish("weather", WEATHER)
    first, go = await held(
        jingu,
        model,
        Reply(calls=[("look", {"text": ""})], thinking="Hm."),
        call("find_tools", query="weather forecast"),
        call("use_tool", name="skill_weather", arguments={"city": "Oslo"}),
        call("shell", command="echo sent"),
        "Lovely.",
        call("read_file", path="."),
        "Done.",
    )
    steer = await queued(jingu, "In Norwegian, please.")
    go.set()
    [decision] = (await first)["pending"]
    assert (await steer)["pending"] == [decision]
    await jingu.chat("Lovely day.")
    await jingu.post("/memory", {"text": "I write every report in green ink."})
    await jingu.call("PUT", "/persona", {"text": "You are Wukong."})
    clock.advance(600)
    await jingu.restart()
    await jingu.chat("/plan")
    assert (await jingu.chat("approve"))["text"] == "Done."
    requests = turns_asked(model)
    del requests[4]
    assert len(requests) == 6 and breaks(requests) == [] and model.refused == []
    assert all(text in requests[-1].text for text in ("Norwegian", "wet in Oslo", "Lovely day.", "Plan mode"))
    assert (await jingu.services.agent.task(decision["payload"]["task"]))["openings"] == []


async def test_compaction_is_rare_and_what_it_leaves_out_can_be_read(make_jingu, model):
    jingu = await make_jingu(**model.settings(), JINGU_CONTEXT_TOKENS=2000)

    async def long(arguments):
        return f"{'word ' * 300}middle {arguments['text']}.{' word' * 300}"

    def read_the_first(request):
        assert "middle 0." not in request.text
        return call("read_more", id=request.text.split('read_more(id="')[1].split('"')[0], offset=0)

    add_tool(jingu, "look", long, effect="read")
    script(model, *(call("look", text=str(n)) for n in range(9)), read_the_first, echo)
    assert "middle 0." in (await jingu.chat("Go."))["text"]
    assert 1 <= len(breaks(turns_asked(model))) <= 2


async def test_a_message_steers_the_task_and_holds_back_its_changes_but_an_event_does_not(jingu, model):
    both = Reply(calls=[("look", {"text": ""}), ("write_file", {"path": "a", "text": "x"})])
    first, go = await held(jingu, model, both, "Stopped.", "Later.")
    await jingu.services.agent.submit(Trigger("main", "An event.", from_owner=False))
    steer = await queued(jingu, "Do not write it.")
    go.set()
    assert await first == await steer and (await steer)["text"] == "Stopped."
    await jingu.settle()
    steered = turns_asked(model)[1]
    assert echo(steered).endswith("Do not write it.") and "An event." not in steered.text
    assert not (jingu.services.platform.home / "workspace" / "a").exists()
    await jingu.chat("What did I say?")
    assert turns_asked(model)[-1].text.count("Do not write it.") == 1


async def test_a_steer_is_heard_once_after_a_crash(jingu, model):
    first, go = await held(jingu, model, call("look", text=""), Reply(hang=True), "Done.")
    steer = await queued(jingu, "In Norwegian, please.")
    go.set()
    await eventually(lambda: len(turns_asked(model)) == 2)
    first.cancel(), steer.cancel()
    # As if the server had died between noting the message and closing its task.
    [message, _] = (await jingu.services.agent.tasks.page("main")).items
    del message["joined"]
    await jingu.services.platform.store.put(TASKS, message | {"state": "working", "due": True})
    await jingu.restart()
    await jingu.settle()
    assert (await jingu.get(f"/tasks/{message['id']}/answer"))["text"] == "Done."
    assert len(turns_asked(model)) == 3 and turns_asked(model)[-1].text.count("Norwegian") == 1


@pytest.mark.parametrize(
    ("setting", "value", "words"),
    [
        ("JINGU_AGENT_STEPS", 2, "Go on"),
        ("JINGU_AGENT_REPEATS", 2, "ja, fortsett"),
        ("JINGU_TASK_TOKENS", 1500, "1"),
        ("JINGU_TASK_DOLLARS", 0.0015, "继续"),
    ],
)
async def test_a_task_out_of_budget_says_what_is_done_and_goes_on_if_told(
    make_jingu, model, setting, value, words
):
    prices = {"JINGU_LOCAL_PROVIDERS": "none", "JINGU_MODEL_PRICES": "openai:cheap-model=1/1"}
    jingu = await make_jingu(**model.settings(), **prices, **{setting: value})
    calls = add_tool(jingu, "file", effect="reversible")
    script(model, lambda _: Reply(calls=[("file", {"text": f"box {len(calls)}"})], usage=(990, 10)))
    asked = await jingu.chat("Go.")
    assert setting in asked["text"] and "box 1" in asked["text"] and len(calls) == 2
    again = await jingu.chat(words)
    assert (again["task"], again["state"], len(calls)) == (asked["task"], "waiting", 4)
    stopped = await jingu.chat("stop")
    assert stopped["state"] == "failed" and "box 3" in stopped["text"] and "go on" not in stopped["text"]
    assert len(turns_asked(model)) == 4 and breaks(turns_asked(model)) == []
