from jingu.platform.clock import HOUR, MINUTE
from tests.agent.scripts import add_tool, call, echo, script
from tests.triggers.support import add, firings, later


def gauge(jingu):
    """A preset that prints what is written to the file that this returns."""
    folder = jingu.services.platform.home / "presets"
    folder.mkdir(exist_ok=True)
    (folder / "gauge.sh").write_text("echo Measuring\ncat value.txt\n")
    return folder / "value.txt"


async def readings(jingu, value, *texts):
    for text in texts:
        value.write_text(text)
        await later(jingu, MINUTE)


async def test_a_threshold_fires_on_each_crossing_and_not_on_each_look(jingu, phone):
    value = gauge(jingu)
    await add(jingu, "preset gauge>=90 every 1m", say="Too full")
    await readings(jingu, value, "80", "91.5\r\n", "95 %")
    await jingu.restart()
    await readings(jingu, value, "99", "oops", "97", "10", "1,200.5")
    assert phone.texts == [f"Too full\n\npreset gauge is {shown} (>= 90)." for shown in ("91.5", '"1,200.5"')]


async def test_a_threshold_may_have_to_last_and_may_compare_text(jingu, phone):
    value = gauge(jingu)
    await add(jingu, "preset gauge != ok for 2m every 1m")
    await readings(jingu, value, "down", "down", "OK", "down", "down")
    assert phone.sent == []
    await readings(jingu, value, "down", "down")
    assert phone.texts == ['preset gauge is "down" (!= "ok").']


async def test_a_skills_value_is_watched(jingu, web, phone):
    source = "def run(url: str, ctx) -> dict:\n    return ctx.http.get(url).json()"
    await jingu.publish("price", source, permissions={"hosts": [web.host]})
    await add(jingu, f'skill price.rates.0 {{"url": "{web.url}/p?a=1"}} < 10', name="cheap")
    for answer in ({"rates": [12]}, {"rates": [9.5]}, {"rates": [9]}, {}):
        web.routes["/p"] = answer
        await later(jingu, 5 * MINUTE)
    assert phone.texts == ["cheap\nskill price.rates.0 is 9.5 (< 10)."]
    assert (await jingu.get("/triggers/cheap"))["problem"] == "The output of price has no rates.0."


async def test_the_host_is_measured(jingu, tmp_path):
    over = [await add(jingu, when) for when in ("cpu >= 0", "Memory > 0%", f"disk {tmp_path} > 0")]
    under = await add(jingu, "memory > 100")
    await jingu.settle()
    values = [firing["event"]["value"] for trigger in over for firing in await firings(jingu, trigger)]
    assert ([0 <= value <= 100 for value in values], await firings(jingu, under)) == ([True] * 3, [])


async def test_a_stuck_task_is_reported_once_and_another_may_wait_on_it(start, model, phone):
    jingu = await start(**model.settings())
    add_tool(jingu, "deploy")
    script(model, call("deploy", text="site"), "Deployed", echo)
    await add(jingu, "stuck 30m")
    await later(jingu, 0, 10 * MINUTE)
    asked = await jingu.chat("Deploy the site")
    follower = await add(jingu, f"after {asked['trace_id']}", prompt="Check the site")
    await later(jingu, 20 * MINUTE, 9 * MINUTE)
    assert phone.sent == []
    await later(jingu, MINUTE, HOUR)
    assert phone.texts == [
        f"The task “Deploy the site” (trace {asked['trace_id']}) has waited for you for 30m."
    ]
    await jingu.decide(asked["pending"][0], "approve")
    await jingu.settle()
    assert phone.texts[1].startswith("Check the site") and "result: Deployed" in phone.texts[1]
    assert (await jingu.get(f"/triggers/{follower['id']}"))["state"] == "finished"


async def test_what_waits_on_a_cancelled_task_becomes_a_to_do(start, model):
    jingu = await start(**model.settings())
    add_tool(jingu, "deploy")
    script(model, call("deploy", text="site"))
    follower = await add(jingu, f"after {(await jingu.chat('Deploy'))['task']}", say="Live")
    await jingu.chat("/cancel")
    await jingu.settle()
    assert "ended as cancelled" in (await jingu.items("/todos"))[0]["text"]
    assert await firings(jingu, follower) == []


async def test_a_trigger_may_follow_another_and_take_its_result(jingu, phone):
    await jingu.publish("double", "def run(n: int) -> int:\n    return 2 * n")
    await add(jingu, "every 1h", skill="double", input={"n": 1}, name="first")
    await add(jingu, "after first", skill="double", input={"n": "{event.result}"}, name="second")
    circle = await jingu.call("PATCH", "/triggers/first", {"when": "after second"}, status=422)
    assert "wait on itself" in circle["detail"]
    await jingu.call("DELETE", "/triggers/first", status=409)
    await later(jingu, HOUR)
    assert phone.texts == ["first\n2", "second\n4"]
