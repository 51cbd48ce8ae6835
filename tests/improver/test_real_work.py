"""Skills that read services, call models and parse messages."""

import pytest

from tests.improver.scripts import Script


def weather(web):
    return f'''\
def run(city: str, ctx) -> float:
    """The temperature in a city."""
    reply = ctx.http.get("{web.url}/now", params={{"city": city}}).json()
    return reply["temp"]
'''


async def rename_the_field(jingu, web):
    web.routes["/now"] = {"temp": 20, "wind": 3}
    await jingu.publish("weather", weather(web), permissions={"hosts": [web.host]})
    await jingu.feedback(await jingu.invoke("weather", city="Oslo"), ok=True)
    web.routes["/now"] = {"temperature": 21, "wind": 3}
    for city in ("Oslo", "Lima"):
        assert (await jingu.invoke("weather", city=city))["error"]["type"] == "KeyError"
    await jingu.settle()
    assert len(web.requests) == 3
    return (await jingu.changes("weather"))[0]


async def test_a_renamed_field_is_followed_without_a_request_from_the_gate(make_jingu, web, model):
    jingu = await make_jingu(**model.settings())
    script = Script(
        model,
        [weather(web).replace('reply["temp"]', 'reply["temperature" if "temperature" in reply else "temp"]')],
    )
    assert (await rename_the_field(jingu, web))["state"] == "trial"
    assert "temperature" in script.asked[0]
    assert (await jingu.invoke("weather", city="Rome"))["output"] == 21


async def test_with_no_model_the_rename_is_proposed_and_old_recordings_are_not_held_against_it(jingu, web):
    change = await rename_the_field(jingu, web)
    assert (change["state"], len(change["evidence"]["outdated_cases"])) == ("proposed", 1)
    assert "before the outside service changed" in change["reason"]
    assert "where the live version does not" not in " ".join(change["evidence"]["lacks"])
    assert [run["after"] for run in await jingu.items(f"/changes/{change['id']}/affected")] == [21, 21]
    await jingu.post(f"/changes/{change['id']}/adopt")
    await jingu.settle()
    assert (await jingu.invoke("weather", city="Rome"))["output"] == 21
    assert not (await jingu.get("/skills/weather/why"))["weak"]


@pytest.mark.parametrize("outage", [(503, "<h1>Down</h1>", {}), (429, {"error": "slow down"}, {}), None])
async def test_an_outage_causes_no_rewrite(make_jingu, web, model, outage):
    jingu, script = await make_jingu(**model.settings()), Script(model)
    await jingu.publish("weather", weather(web), permissions={"hosts": [web.host]})
    web.routes["/now"] = outage
    if outage is None:
        web.stop()
    runs = [await jingu.invoke("weather", city=f"city {n}") for n in range(4)]
    assert {run["error"]["cause"] for run in runs} == {"environment"}
    await jingu.feedback(runs[0], ok=False, expected=20)
    await jingu.settle()
    assert (await jingu.post("/skills/weather/improve"))["change"] is None
    assert (script.asked, await jingu.changes("weather")) == ([], [])
    assert "it is not rewritten" in await jingu.digest()


PARSER = '''\
import re


def run(message: str) -> float:
    """The amount in a bank's text message."""
    found = re.search(r"paid ([0-9.]+)", message)
    if not found:
        raise ValueError("not a payment")
    return float(found[1])
'''


@pytest.mark.parametrize("choice", ["yes", "no"])
async def test_a_parser_learns_a_new_format_after_one_question(make_jingu, model, choice):
    jingu, script = (
        await make_jingu(**model.settings()),
        Script(model, [PARSER.replace("paid", "(?:paid|debited)")]),
    )
    await jingu.publish("sms", PARSER)
    await jingu.invoke("sms", message="You paid 12.50")
    for amount in (5, 6, 7):
        assert (await jingu.invoke("sms", message=f"We debited {amount}"))["error"]["cause"] == "caller"
    await jingu.settle()
    assert script.asked == []
    assert "Should these work?" in await jingu.digest()
    (question,) = await jingu.items("/decisions")
    await jingu.post(f"/decisions/{question['id']}/answer", {"choice": choice})
    await jingu.settle()
    assert (await jingu.invoke("sms", message="We debited 80")).get("output") == (
        80 if choice == "yes" else None
    )
    jingu.clock.advance(2 * 86400)
    await jingu.invoke("sms", message="We debited 9")
    await jingu.settle()
    assert await jingu.items("/decisions") == []
