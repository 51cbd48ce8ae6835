"""A month on an injected clock, with outages, a clock that slips back, and crashes between any two writes."""

import random
from collections import Counter
from contextlib import suppress
from datetime import datetime, timedelta

import pytest

from jingu.platform.clock import DAY, HOUR, MINUTE
from jingu.platform.errors import Unavailable
from jingu.platform.messaging.outbox import OUTBOX
from tests.agent.scripts import script
from tests.triggers.support import NEW_YORK, add, at, firings, later

CAP_USD = 0.5


def crash_after(store, writes):
    """From then on the store takes and gives nothing, which is all that it would see of a killed server."""
    left = [writes]

    def mortal(method, cost):
        async def call(*arguments):
            left[0] -= cost
            if left[0] < 0:
                raise Unavailable("The server was killed.")
            return await method(*arguments)

        return call

    for name, cost in {"_insert": 1, "_swap": 1, "_delete": 1, "_read": 0, "_select": 0, "_tally": 0}.items():
        setattr(store, name, mortal(getattr(store, name), cost))
    return lambda: left[0] < 0


def slots_by_the_calendar(begin):
    """What each trigger should fire at, worked out without cron."""
    days = [datetime.fromtimestamp(begin, NEW_YORK) + timedelta(n) for n in range(31)]

    def daily(hour, minute, days=days):
        wanted = [day.replace(hour=hour, minute=minute) for day in days]
        # 02:30 does not exist on the night that the clocks go forward, and 03:00 stands in for it.
        exists = [datetime.fromtimestamp(moment.timestamp(), NEW_YORK).hour == hour for moment in wanted]
        return [
            (m if real else m.replace(hour=3, minute=0)).timestamp()
            for m, real in zip(wanted, exists, strict=True)
        ]

    return {
        "30 1 * * *": daily(1, 30),
        "30 2 * * *": daily(2, 30),
        "every 36h": [begin + n * 36 * HOUR for n in range(1, 21)],
        "in 12d": [begin + 12 * DAY],
        "0 9,17 * * mon": sorted(
            s for hour in (9, 17) for s in daily(hour, 0, [d for d in days if d.weekday() == 0])
        ),
    }


@pytest.mark.parametrize(("first", "change"), [("2027-03-01", "2027-03-14"), ("2027-10-25", "2027-11-07")])
async def test_a_month_claims_every_firing_once_and_keeps_under_the_cap(start, model, clock, first, change):
    dice, begin = random.Random(first), at(first)
    clock.set(begin)
    prices = "openai:cheap-model=0/100,openai:strong-model=0/100"
    jingu = await start(
        **model.settings(), JINGU_DAILY_CAP_USD=CAP_USD, JINGU_MODEL_PRICES=prices, JINGU_REPLY_TOKENS=3000
    )
    # Each answer costs 0.30, so the cap has room for only one of a Monday's two.
    script(model, "word " * 2400)
    slots = slots_by_the_calendar(begin)
    triggers = {
        when: await add(jingu, when, **{"prompt" if "mon" in when else "say": when}) for when in slots
    }
    night = [at(change) + n * 30 * MINUTE for n in range(10)]
    outages = [
        (moment, moment + dice.uniform(0.2, 2.5) * DAY)
        for moment in (begin + DAY * n for n in (1.5, 15.5, 23))
    ]
    moments = {*night, begin + 31 * DAY, *(slot for each in slots.values() for slot in each)}
    awake = [m for m in sorted(moments) if not any(down < m < up for down, up in outages)]

    expected, previous, crashes = {when: [] for when in slots}, begin, 0
    for moment in awake:
        # Of the slots that have come due since the server last ran, the first is claimed for all.
        for when, each in slots.items():
            expected[when] += [slot for slot in each if previous < slot <= moment][:1]
        clock.set(previous := moment)
        if dice.random() < (0.5 if moment in night else 0.15):
            crashed = crash_after(jingu.services.platform.store, dice.randrange(16))
            with suppress(Unavailable):
                await jingu.settle()
            crashes += crashed()
            await jingu.stop()
            await jingu.start()
        await jingu.settle()
        if dice.random() < 0.1:
            await later(jingu, -2 * HOUR, 2 * HOUR)

    letters = [letter async for letter in jingu.services.platform.store.scan(OUTBOX)]
    said = Counter(letter["message"]["cards"][0]["blocks"][0]["text"] for letter in letters)
    for when, trigger in triggers.items():
        assert sorted(firing["due"] for firing in await firings(jingu, trigger)) == expected[when], when
        assert "mon" in when or said[when] == len(expected[when]), when
    costs = [day["cost"] for day in await jingu.services.models.spend.days(32)]
    assert 0 < max(costs) <= CAP_USD
    assert any(firing["attempts"] > 1 for firing in await firings(jingu, triggers["0 9,17 * * mon"]))
    assert crashes >= 5 and len(expected["30 1 * * *"]) < 31


async def test_with_nothing_due_a_day_polls_nothing_and_calls_no_model(start, model):
    jingu = await start(**model.settings())
    for when in ("in 3d", "0 9 1 * *", "webhook"):
        await add(jingu, when, prompt="Hello")
    await jingu.settle()
    before = [await jingu.services.triggers.get(trigger["id"]) for trigger in await jingu.items("/triggers")]
    for _ in range(12):
        await jingu.services.platform.schedule.tick()
        await later(jingu, 2 * HOUR)
    assert [await jingu.services.triggers.get(rule["id"]) for rule in before] == before
    assert model.requests == []
