import asyncio
from datetime import datetime

import pytest
from hypothesis import given
from hypothesis import strategies as st

from jingu.platform.background.jobs import JOBS
from jingu.platform.clock import DAY, HOUR, MINUTE
from jingu.platform.errors import Invalid
from jingu.triggers.conditions import parse_condition
from tests.support import eventually
from tests.triggers.support import NEW_YORK, add, at, firings, later

MONDAY = at("2027-01-04 08:00")


WORDS = (
    "每 周一 点 月 1st last monday weeks year feb 31st starting except night to UTC+2 Europe/Oslo 9pm "
    "every in at day 9 25 0 1m 0s 99999w * */0 5L 1#9 @daily cpu disk skill preset mail calendar before for > == "
    '{ } {"a":1} nan 1e999 -1 tomorrow 2027-02-30 9999-12-31T23:59 0001-01-01t00:00 github stuck after ² ٣ , . \ud800'
)


@given(st.lists(st.sampled_from(WORDS.split()) | st.text(max_size=4), max_size=6))
def test_any_condition_is_refused_clearly_or_reads_back_the_same(words):
    try:
        condition = parse_condition(" ".join(words), MONDAY, NEW_YORK)
    except Invalid:
        return
    assert parse_condition(condition.text, MONDAY, NEW_YORK)[:3] == condition[:3]


async def test_what_cannot_work_is_refused_with_its_cause(jingu):
    await jingu.publish("double", "def run(n: int) -> int:\n    return 2 * n")
    await add(jingu, "in 1h", say="x", name="taken")
    for status, cause, when, members in [
        (422, "every weekday at 9:30", "whenever", {"say": "x"}),
        (422, "not valid cron", "61 9 * * *", {"say": "x"}),
        (422, "five fields", "0 0 9 * * *", {"say": "x"}),
        (422, "shortest interval", "every 5s", {"say": "x"}),
        (422, "has passed", "2026-01-01 09:00", {"say": "x"}),
        (422, "what it is to do", "every 1h", {}),
        (422, "only one of", "every 1h", {"say": "x", "prompt": "y"}),
        (422, "does not fit double", "every 1h", {"skill": "double", "input": {"n": "two"}}),
        (404, "Did you mean 'double'", "every 1h", {"skill": "doubel"}),
        (409, "named taken", "every 1h", {"say": "x", "name": "Taken"}),
        (422, "JINGU_IMAP_URL", "mail", {}),
        (404, "no preset", "preset load > 1", {}),
        (422, "not a number", "disk > 1,5", {}),
        (404, "no trigger or task", "after nothing", {}),
    ]:
        assert cause in (await add(jingu, when, status, **members))["detail"]
    assert len(await jingu.items("/triggers")) == 1


async def test_a_skill_runs_on_time_and_its_result_reaches_the_owner(start, each_store, phone):
    jingu = await start(**each_store)
    await jingu.publish("double", "def run(n: int) -> int:\n    return 2 * n")
    trigger = await add(jingu, "every day at 9", skill="double", input={"n": 21})
    assert trigger["next"] == at("2027-01-04 09:00")
    await later(jingu, "2027-01-04 08:59:59")
    assert phone.sent == []
    await later(jingu, 1, MINUTE)
    assert phone.sent == [("owner", "double\n42")]
    shown = await jingu.get(f"/triggers/{trigger['id']}")
    assert (shown["next"], shown["last_state"]) == (at("2027-01-05 09:00"), "done")
    coming = await jingu.services.triggers.upcoming(at("2027-01-06"))
    assert coming == [{"at": shown["next"], "trigger": trigger["id"], "title": "double", "outside": False}]


async def test_firings_missed_while_down_run_once_late(jingu, phone):
    hourly, once = await add(jingu, "every 1h", say="Drink"), await add(jingu, "in 2h", say="Leave")
    await jingu.settle()
    await jingu.stop()
    jingu.clock.advance(3 * DAY + 10 * MINUTE)
    await jingu.start()
    await later(jingu, 0, MINUTE)
    assert sorted(phone.texts) == [
        "Drink\n(Late: this was due Mon 2027-01-04 09:00.)",
        "Leave\n(Late: this was due Mon 2027-01-04 10:00.)",
    ]
    assert [(t["id"], t["next"]) for t in await jingu.items("/triggers")] == [
        (hourly["id"], at("2027-01-07 09:00"))
    ]
    assert (await jingu.get(f"/triggers/{once['id']}"))["state"] == "finished"


@pytest.mark.parametrize(
    ("night", "when", "times"),
    [
        ("2027-03-14", "30 2 * * *", ["03:00 EDT"]),
        ("2027-03-14", "daily at 2am and 2:30am", ["03:00 EDT"]),
        ("2027-11-07", "sundays 1:30am", ["01:30 EDT"]),
        ("2027-03-14", "0,30 2 * * *", ["03:00 EDT"]),
        ("2027-11-07", "30 1 * * *", ["01:30 EDT"]),
        ("2027-11-07", "30 * * * *", ["00:30 EDT", "01:30 EDT", "01:30 EST", "02:30 EST"]),
    ],
)
async def test_daylight_saving_neither_drops_nor_doubles_a_firing(jingu, night, when, times):
    jingu.clock.set(night)
    trigger = await add(jingu, when, say="x")
    await later(jingu, *[30 * MINUTE] * 8)
    fired = [datetime.fromtimestamp(firing["at"], NEW_YORK) for firing in await firings(jingu, trigger)]
    assert [f"{moment:%H:%M %Z}" for moment in fired] == times


async def test_a_clock_set_back_repeats_nothing(jingu, phone):
    trigger = await add(jingu, "0 9 * * *", say="Good morning")
    await later(jingu, "2027-01-04 09:00", "2027-01-04 08:30", "2027-01-04 09:00")
    jingu.clock.set("2027-01-04 08:30")
    for paused in (True, False):
        await jingu.call("PATCH", f"/triggers/{trigger['id']}", {"paused": paused})
    await later(jingu, "2027-01-04 09:00", HOUR)
    assert phone.texts == ["Good morning"]


async def test_upkeep_mends_a_wrong_clock_another_zone_and_a_lost_job(jingu):
    async def next_after_upkeep():
        await jingu.services.triggers.prune(0)
        await jingu.settle()
        return (await jingu.get("/triggers/daily"))["next"]

    trigger = await add(jingu, "0 9 * * *", say="x", name="daily")
    await later(jingu, "2037-01-04 10:00", "2027-01-04 10:00")
    assert await next_after_upkeep() == at("2027-01-05 09:00")
    await jingu.restart(JINGU_TIMEZONE="Asia/Shanghai")
    assert await next_after_upkeep() == at("2027-01-05 09:00+08:00")
    await jingu.services.platform.store.delete(JOBS, {})
    await later(jingu, "2027-01-05 09:00+08:00")
    assert await next_after_upkeep() == at("2027-01-06 09:00+08:00")
    assert len(await firings(jingu, trigger)) == 2


async def test_pause_edit_run_now_and_delete(jingu, phone):
    await add(jingu, "every 1h", say="one", name="Tick")
    assert (await jingu.call("PATCH", "/triggers/tick", {"paused": True}))["next"] is None
    await later(jingu, 3 * HOUR)
    for _ in range(2):
        await jingu.post("/triggers/tick/run", headers={"Idempotency-Key": "k"}, status=202)
    await jingu.settle()
    assert (await jingu.call("PATCH", "/triggers/tick", {"paused": False}))["next"] == at("2027-01-04 12:00")
    await later(jingu, 20 * MINUTE)
    assert (await jingu.call("PATCH", "/triggers/tick", {"say": "two"}))["next"] == at("2027-01-04 12:00")
    await later(jingu, 40 * MINUTE)
    await jingu.call("PATCH", "/triggers/tick", {"when": "every 5m"})
    await later(jingu, 5 * MINUTE)
    await jingu.call("DELETE", "/triggers/tick", status=204)
    await later(jingu, DAY)
    assert phone.texts == ["tick\none", "tick\ntwo", "tick\ntwo"]


async def test_two_servers_fire_each_slot_once(start, mongodb, tmp_path, phone):
    shared = {"JINGU_MONGODB_URL": f"{mongodb}/two{tmp_path.name[-12:]}", "JINGU_LEASE_S": 3}
    servers = [await start(**shared, JINGU_HOME=tmp_path / name) for name in "ab"]
    trigger = await add(servers[0], "every 1h", say="x")
    for _ in range(4):
        servers[0].clock.advance(HOUR)
        await asyncio.gather(*(server.settle() for server in servers))
    assert [firing["state"] for firing in await firings(servers[1], trigger)] == ["done"] * 4
    assert phone.texts == ["x"] * 4


async def test_a_running_server_fires_by_itself(start, phone):
    jingu = await start(background=True, JINGU_LEASE_S=1)
    await add(jingu, "in 20m", say="The bread is done")
    jingu.clock.advance(20 * MINUTE)
    await eventually(lambda: phone.texts == ["The bread is done"])
