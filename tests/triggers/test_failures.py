import asyncio
import threading

import pytest

from jingu.platform.clock import DAY, HOUR, MINUTE
from tests.agent.scripts import add_tool, call, script, turns_asked
from tests.standins.model_server import Reply
from tests.support import eventually
from tests.triggers.support import POSTER, add, at, firings, later

READER = """
    def run(url: str, ctx) -> str:
        response = ctx.http.get(url)
        assert response.status == 200
        return response.text
"""
RETRY_PAUSES = (MINUTE, 4 * MINUTE, 16 * MINUTE)


async def reader(jingu, web, when="in 1h", **members):
    await jingu.publish("reader", READER, permissions={"hosts": [web.host]}, policy="off")
    return await add(jingu, when, skill="reader", input={"url": f"{web.url}/page"}, **members)


async def poster(jingu, web, **members):
    await jingu.publish(
        "poster", POSTER, permissions={"hosts": [web.host], "methods": ["POST"]}, policy="off"
    )
    return await add(jingu, "in 1h", skill="poster", input={"url": f"{web.url}/pay"}, **members)


async def test_a_failure_is_tried_three_more_times_and_then_waits_for_the_morning(jingu, web, phone):
    trigger = await reader(jingu, web, "every 2h")
    await later(jingu, 2 * HOUR)
    for attempts, pause in enumerate(RETRY_PAUSES, 1):
        await later(jingu, pause - 1)
        assert len(web.requests) == attempts
        await later(jingu, 1)
    assert [(firing["state"], firing["attempts"]) for firing in await firings(jingu, trigger)] == [
        ("failed", 4)
    ]
    await later(jingu, 2 * HOUR, *RETRY_PAUSES)
    (todo,) = await jingu.items("/todos")
    assert todo["due"] == at("2027-01-05 08:00")
    assert "failed after 4 attempts" in todo["text"]
    assert phone.sent == []
    assert todo["text"] not in await jingu.digest()
    await later(jingu, "2027-01-05 08:00")
    assert todo["text"] in await jingu.digest()


async def test_a_retry_outlives_a_restart_and_no_firing_piles_up_behind_it(jingu, web, phone):
    trigger = await reader(jingu, web, "every 3m")
    await later(jingu, 3 * MINUTE, MINUTE, 2 * MINUTE)
    await jingu.restart()
    web.routes["/page"] = "Back"
    await later(jingu, 2 * MINUTE)
    assert [firing["state"] for firing in await firings(jingu, trigger)] == ["done", "skipped"]
    assert (phone.texts, await jingu.items("/todos")) == (["reader\nBack"], [])


async def test_pausing_stops_the_retries(jingu, web):
    trigger = await reader(jingu, web, "every 1h")
    await later(jingu, HOUR)
    await jingu.call("PATCH", f"/triggers/{trigger['id']}", {"paused": True})
    await later(jingu, DAY)
    assert ([firing["state"] for firing in await firings(jingu, trigger)], len(web.requests)) == (
        ["cancelled"],
        1,
    )


async def test_what_cannot_be_undone_needs_approval_and_is_not_retried(jingu, web):
    assert (await poster(jingu, web, status=409))["effects"] == ["HTTP POST"]
    await jingu.publish("outer", "def run(ctx):\n    return 1", permissions={"call": ["poster"]})
    await add(jingu, "in 1h", 409, skill="outer")
    await add(jingu, 'skill poster {"url": "x"} > 1', 409)
    trigger = await poster(jingu, web, approve=True)
    await jingu.call("PATCH", f"/triggers/{trigger['id']}", {"input": {"url": "other"}}, status=409)
    await later(jingu, HOUR, *RETRY_PAUSES)
    assert len(web.requests) == 1
    assert "failed after 1 attempt" in (await jingu.items("/todos"))[0]["text"]


async def test_a_permission_gained_later_is_not_used_until_approved(jingu, web):
    web.routes["/page"] = "Fine"
    trigger = await reader(jingu, web, "every 1h")
    await jingu.publish("reader", READER, permissions={"hosts": [web.host], "methods": ["DELETE"]})
    await later(jingu, HOUR)
    await jingu.call("PATCH", f"/triggers/{trigger['id']}", {"approve": True})
    await later(jingu, HOUR)
    refused, done = await firings(jingu, trigger)
    assert ("may now use HTTP DELETE" in refused["result"], done["result"], len(web.requests)) == (
        True,
        "Fine",
        1,
    )


@pytest.mark.parametrize(("make", "requests", "state"), [(poster, 1, "failed"), (reader, 2, "done")])
async def test_an_interrupted_skill_runs_again_only_if_that_is_harmless(jingu, web, make, requests, state):
    released = threading.Event()
    web.routes["/pay"] = web.routes["/page"] = lambda _: str(released.wait(60))
    trigger = await make(jingu, web, approve=True)
    working = asyncio.create_task(later(jingu, HOUR))
    await eventually(lambda: web.requests)
    working.cancel()
    await asyncio.wait([working])
    released.set()
    await jingu.restart()
    await later(jingu, 2 * DAY, *RETRY_PAUSES)
    (firing,) = await firings(jingu, trigger)
    assert (len(web.requests), firing["state"]) == (requests, state)
    assert ("outcome is unknown" in firing["result"]) == (state == "failed")


async def test_a_prompt_is_tried_again_when_the_model_is_back(start, model, phone):
    jingu = await start(**model.settings())
    script(model, Reply("no", status=400))
    trigger = await add(jingu, "in 1h", prompt="Tell me a joke")
    await later(jingu, HOUR)
    script(model, "A joke")
    await later(jingu, *RETRY_PAUSES)
    assert (phone.texts, (await firings(jingu, trigger))[0]["attempts"]) == (["A joke"], 2)


async def test_a_prompt_that_failed_after_an_irreversible_step_is_not_asked_again(start, model):
    jingu = await start(**model.settings(), JINGU_AGENT_STEPS=1)
    calls = add_tool(jingu, "pay")
    script(model, call("pay", text="rent"))
    trigger = await add(jingu, "in 1h", prompt="Pay the rent")
    await later(jingu, HOUR)
    await jingu.decide((await jingu.items("/decisions"))[0], "approve")
    await later(jingu, 0, *RETRY_PAUSES)
    assert (len(calls), len(turns_asked(model)), (await firings(jingu, trigger))[0]["state"]) == (
        1,
        1,
        "failed",
    )


async def test_a_private_skills_data_reaches_no_message_and_no_to_do(jingu, phone):
    source = "def run(fail: bool) -> int:\n    assert not fail, 'salary 987123'\n    return 987123"
    await jingu.publish("salary", source, private=True, policy="off")
    good = await add(jingu, "in 1h", skill="salary", input={"fail": False}, name="pay")
    await add(jingu, "in 1h", skill="salary", input={"fail": True})
    follower = await add(jingu, "after pay")
    await add(jingu, 'skill salary {"fail": false} > 5 every 1d')
    await add(jingu, 'skill salary {"fail": true} > 5 every 1d')
    await later(jingu, HOUR, *RETRY_PAUSES)
    todos = await jingu.items("/todos")
    assert (len(phone.sent), len(todos), (await firings(jingu, good))[0]["result"]) == (3, 2, "987123")
    assert "987123" not in str([phone.sent, todos, await firings(jingu, follower)])
