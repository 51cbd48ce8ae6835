import asyncio
from datetime import UTC, datetime
from zoneinfo import ZoneInfo

import pytest

from jingu.platform.background.schedule import hourly
from jingu.platform.base import open_platform
from jingu.platform.errors import Misconfigured, Unavailable
from tests.support import eventually


def recorder(platform, kind="work", result=None):
    done = []

    async def handle(key, payload):
        done.append(key)
        return await result(key) if result else None

    platform.jobs.handle(kind, handle)
    return done


async def test_a_job_survives_a_restart_and_requests_for_it_merge(environment, each_store):
    async with open_platform(environment(**each_store)) as platform:
        recorder(platform)
        for key in "aab":
            await platform.jobs.enqueue("work", key)
    async with open_platform(environment(**each_store)) as platform:
        done = recorder(platform)
        await platform.jobs.drain()
    assert done == ["a", "b"]


async def test_a_job_or_a_decision_with_no_handler_is_refused(platform):
    with pytest.raises(LookupError, match="job 'work' has no handler"):
        await platform.jobs.enqueue("work", "a")
    with pytest.raises(LookupError, match="decision 'pick' has no handler"):
        await platform.decisions.ask("pick", "a", "Which?", [])
    assert not await platform.jobs.pending("work", "a") and not (await platform.decisions.page()).items


async def test_a_request_made_while_the_job_runs_is_not_lost(platform):
    async def ask_again(key):
        if len(done) == 1:
            await platform.jobs.enqueue("work", key)

    done = recorder(platform, result=ask_again)
    await platform.jobs.enqueue("work", "a")
    await platform.jobs.drain()
    assert done == ["a", "a"]


async def test_a_failed_job_is_tried_again_later(platform, clock):
    async def fail_once(_):
        if len(done) == 1:
            raise RuntimeError("not yet")

    done = recorder(platform, result=fail_once)
    await platform.jobs.enqueue("work", "a")
    await platform.jobs.drain()
    assert done == ["a"]
    clock.advance(10)
    await platform.jobs.drain()
    assert done == ["a", "a"]
    assert not await platform.jobs.pending("work", "a")


async def test_two_servers_share_the_jobs_and_run_each_once(make_platform, mongodb, tmp_path):
    url = f"{mongodb}/shared-jobs"
    servers = [await make_platform(JINGU_HOME=tmp_path / name, JINGU_MONGODB_URL=url) for name in "ab"]
    done = [recorder(server, result=lambda _: asyncio.sleep(0.01)) for server in servers]
    await asyncio.gather(*(server.jobs.fire("work", f"slot{n}") for n in range(4) for server in servers))
    for server in servers:
        server.jobs.start()
    await eventually(lambda: len(done[0] + done[1]) >= 4)
    await asyncio.gather(*(server.jobs.drain() for server in servers))
    assert sorted(done[0] + done[1]) == [f"slot{n}" for n in range(4)]


async def test_a_slot_fires_once_across_restarts_and_a_missed_one_fires_late(environment, clock):
    done = []
    clock.set(datetime(2027, 1, 4, 9, 10, tzinfo=UTC).timestamp())
    for minutes in (0, 5, 200, 1):
        clock.advance(minutes * 60)
        async with open_platform(environment(), clock) as platform:
            fired = recorder(platform)
            platform.schedule.every("work", hourly)
            await platform.schedule.tick()
            await platform.jobs.drain()
            done += fired
    assert done == ["2027-01-04T09:00Z", "2027-01-04T12:00Z"]


def test_the_hour_that_repeats_in_autumn_is_two_slots():
    twice = datetime(2026, 11, 1, 1, 30, tzinfo=ZoneInfo("America/New_York"))
    assert [hourly(twice), hourly(twice.replace(fold=1))] == ["2026-11-01T05:00Z", "2026-11-01T06:00Z"]


async def test_a_data_folder_takes_one_server(platform, make_platform):
    with pytest.raises(Misconfigured, match="Another Jingu server"):
        await make_platform()


async def test_a_server_cut_off_from_a_shared_store_gives_up_its_lease(make_platform, mongodb, monkeypatch):
    platform = await make_platform(JINGU_MONGODB_URL=f"{mongodb}/cut-off", JINGU_LEASE_S=1)
    with pytest.raises(Unavailable, match="away too long"):
        async with platform.leases.hold("work"):
            monkeypatch.setattr(platform.store, "modify", lambda *_: asyncio.Event().wait())
            await asyncio.sleep(60)


async def test_stopping_lets_the_job_at_work_finish_and_starts_no_other(platform):
    finish = asyncio.Event()

    async def slowly(_):
        await finish.wait()

    done = recorder(platform, result=slowly)
    for key in "ab":
        await platform.jobs.enqueue("work", key)
    platform.jobs.start()
    await eventually(lambda: done)
    stopping = asyncio.create_task(platform.jobs.stop(60))
    await asyncio.sleep(0)
    finish.set()
    await stopping
    await platform.tasks.close()
    assert [await platform.jobs.pending("work", key) for key in "ab"] == [False, True]
