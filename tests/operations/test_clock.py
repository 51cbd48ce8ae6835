"""The clock jumps a year ahead, and is corrected."""

import asyncio
from datetime import UTC, datetime, timedelta

import pytest

from jingu.platform.background.jobs import JOBS
from jingu.platform.background.leases import LEASES, Leases
from jingu.platform.clock import DAY, HOUR, time_of
from tests.support import eventually

YEAR = 365 * DAY
ECHO = "def run(value):\n    return value\n"


async def hour_passes(jingu, hours=1):
    jingu.clock.advance(hours * HOUR)
    await jingu.services.platform.schedule.tick()
    await jingu.settle()


@pytest.mark.parametrize("restart", [False, True])
async def test_new_runs_are_counted_and_old_ones_kept(jingu, clock, restart):
    async def counted():
        return (await jingu.get("/skills/echo/stats"))["versions"]["1"]["runs"]

    await jingu.publish("echo", ECHO)
    before = await jingu.invoke("echo", value=1)
    await hour_passes(jingu)
    clock.advance(YEAR)
    await jingu.invoke("echo", value=2)
    await hour_passes(jingu)
    clock.advance(-YEAR)
    earlier = await counted()
    if restart:
        await jingu.restart()
    after = await jingu.invoke("echo", value=3)
    await hour_passes(jingu)
    assert abs(time_of(after["id"]) - after["at"]) < 60
    assert await counted() == earlier + 1
    latest = await jingu.services.library.runs.outline("echo", 5)
    assert [row["id"] for row in latest] == [after["id"], before["id"]]


async def test_after_a_long_stop_old_runs_go_a_day_later(jingu, clock):
    await jingu.publish("echo", ECHO)
    await jingu.invoke("echo", value=1)
    for hours, kept in ((1, 1), (40 * 24, 1), (23, 1), (2, 0)):
        await hour_passes(jingu, hours)
        assert len(await jingu.items("/runs")) == kept


async def test_jobs_timers_and_a_dead_servers_lease_come_back(jingu, clock):
    platform, done = jingu.services.platform, []

    async def note(key, _):
        done.append(key)

    platform.jobs.handle("note", note)
    await platform.jobs.enqueue("note", "really far", delay_s=2 * YEAR)
    rule = await jingu.post("/triggers", {"when": "every day at 15:00", "say": "Tea", "name": "tea"})
    clock.advance(YEAR)
    await jingu.settle()
    await platform.jobs.enqueue("note", "soon", delay_s=600)
    dead = Leases(platform.store, clock, "dead")
    async with dead.hold("work"):
        lease = await platform.store.get(LEASES, "work")
    await platform.store.put(LEASES, lease)

    clock.advance(-YEAR)
    await jingu.settle()
    assert (done, await platform.leases.is_held("work")) == ([], True)
    clock.advance(601)
    await jingu.settle()
    assert (done, await platform.leases.is_held("work")) == (["soon"], False)
    assert (await jingu.get(f"/triggers/{rule['id']}"))["next"] < clock.now() + DAY
    jobs = await platform.store.find(JOBS)
    assert [job["key"] for job in jobs if job["due"] > clock.now() + 8 * DAY] == ["really far"]


async def test_the_schedule_ticks_again(make_jingu, clock):
    platform = (await make_jingu(background=True)).services.platform
    (tick,) = platform.schedule._scheduler.get_jobs()
    await asyncio.sleep(0)
    # APScheduler reads the machine's clock, so this stands for a tick made a year ahead.
    tick.modify(next_run_time=datetime.now(UTC) + timedelta(365))
    for seconds in (YEAR, -YEAR):
        clock.advance(seconds)
        await platform.clock_watch.look()
    await eventually(lambda: tick.next_run_time < datetime.now(UTC) + timedelta(minutes=2), 5)


async def test_a_conversation_keeps_its_order(make_jingu, model, clock):
    jingu = await make_jingu(**model.settings())
    for text, seconds in (("first", YEAR), ("second", -YEAR), ("third", 0), ("fourth", 0)):
        model.script("Noted.")
        await jingu.chat(text)
        clock.advance(seconds)
    said = [turn async for turn in jingu.services.agent.conversations.transcript("main")]
    assert [turn["text"] for turn in said if turn["text"] != "Noted."] == [
        "first",
        "second",
        "third",
        "fourth",
    ]
