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


SUMMARISE = (
    'def run(text: str, ctx) -> str:\n    """A summary."""\n    return ctx.llm("Summarise: " + text)\n'
)
TERSE = SUMMARISE.replace("Summarise:", "In one line, with the numbers:")


def summariser(model, judge):
    def write(request):
        return "Sales: 12%" if "one line" in request.text else "Well, a number of things happened to sales."

    return Script(model, [TERSE], judge=judge, other=write)


def fair(prompt):
    if "Output A" in prompt:
        return "A" if "12%" in prompt.partition("Output A")[2].partition("\n")[0] else "B"
    return int("12%" in prompt.partition("Output")[2] or "Criteria" not in prompt)


@pytest.mark.parametrize(("notes", "state"), [(1, "proposed"), (3, "trial")])
async def test_a_summariser_improves_from_a_note(make_jingu, model, notes, state):
    jingu, script = await make_jingu(**model.settings()), summariser(model, fair)
    await jingu.publish("summary", SUMMARISE, permissions={"llm": True})
    for n in range(notes):
        run = await jingu.invoke("summary", text=f"In quarter {n + 1}, sales rose by 12 per cent.")
        await jingu.feedback(run, ok=False, note="too long, keep the numbers")
    await jingu.settle()
    (change,) = await jingu.changes("summary")
    assert change["state"] == state
    assert "too long, keep the numbers" in script.asked[0]
    assert sum("Output A" in prompt for prompt in script.judged) == 2 * notes
    await jingu.post(f"/changes/{change['id']}/adopt")
    calls = len(model.requests)
    await jingu.get("/skills/summary/why")
    assert len(model.requests) == calls
    assert (await jingu.invoke("summary", text="More news."))["output"] == "Sales: 12%"


async def test_a_judge_that_always_picks_the_first_output_changes_nothing(make_jingu, model):
    jingu = await make_jingu(**model.settings())
    summariser(model, lambda prompt: "A" if "Output A" in prompt else 1)
    await jingu.publish("summary", SUMMARISE, permissions={"llm": True})
    await jingu.feedback(await jingu.invoke("summary", text="News."), ok=False, note="too long")
    await jingu.settle()
    assert [change["state"] for change in await jingu.changes("summary")] == ["rejected"]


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
