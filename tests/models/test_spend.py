import asyncio
from datetime import UTC, datetime

import pytest

from jingu.platform.base import open_platform
from jingu.platform.context import CallContext
from jingu.platform.messaging.notices import NOTICES
from jingu.platform.models import CapReached, Models
from tests.standins.model_server import Reply
from tests.support import eventually

# At these prices a call of `ask` below costs, and reserves, $1 on the cheap model and $10 on the strong.
PRICES = "openai:cheap-model=0/10000, openai:strong-model=0/100000"


@pytest.fixture
def settings(server, each_store, clock):
    clock.set(datetime(2027, 3, 1, 12, tzinfo=UTC).timestamp())
    server.script(Reply("OK", usage=(20, 100)))
    return {**server.settings(), **each_store, "JINGU_MODEL_PRICES": PRICES, "JINGU_DAILY_CAP_USD": 4}


def ask(models, tier="cheap", purpose="chat", max_tokens=100, trace_id="", skill="", **options):
    return models.ask(
        CallContext("owner", purpose, private=False, trace_id=trace_id, skill=skill),
        tier,
        "",
        "Hello",
        max_tokens=max_tokens,
        **options,
    )


async def test_the_cap_holds_across_servers_calling_at_once(make_models, settings, server):
    first = await make_models(**settings, JINGU_LOCAL_CONCURRENCY=8)
    other = Models(first.platform)
    outcomes = await asyncio.gather(*(ask(m) for m in [first, other] * 8), return_exceptions=True)
    await other.close()
    refusals = [outcome for outcome in outcomes if isinstance(outcome, CapReached)]
    assert len(server.requests) == 4 and len(refusals) == 12
    assert "JINGU_DAILY_CAP_USD" in str(refusals[0])
    today = await first.spend.today()
    assert (today["cost"], today["calls"], today["reserved_usd"], today["reached"]) == (4, 4, 0, True)
    assert len(await first.platform.store.find(NOTICES)) == 1


async def test_a_call_waits_for_room_that_reservations_only_seem_to_take(make_models, settings):
    models = await make_models(**settings, JINGU_LOCAL_CONCURRENCY=8)
    await asyncio.gather(*(ask(models, max_tokens=200) for _ in range(3)))
    assert not (await models.spend.today())["reached"]
    assert await models.platform.store.find(NOTICES) == []


async def test_a_reservation_lost_in_a_crash_stays_spent(environment, clock, make_models, settings):
    async with open_platform(environment(**settings), clock) as platform:
        await Models(platform).spend.reserve("chat", 100, 2.5)
    models = await make_models(**settings)
    await ask(models)
    with pytest.raises(CapReached):
        await ask(models)
    assert (await models.spend.today())["reserved_usd"] == 2.5


async def test_raising_the_cap_lets_calls_go_on(environment, clock, make_models, settings):
    async with open_platform(environment(**settings | {"JINGU_DAILY_CAP_USD": 0}), clock) as platform:
        models = Models(platform)
        with pytest.raises(CapReached):
            await ask(models)
        await models.close()
        assert (await models.spend.today())["reached"]
    models = await make_models(**settings)
    assert not (await models.spend.today())["reached"]
    assert (await ask(models)).cost == 1


async def test_the_day_turns_at_the_owners_midnight(make_models, settings, clock):
    models = await make_models(**settings | {"JINGU_DAILY_CAP_USD": 1, "JINGU_TIMEZONE": "Asia/Shanghai"})
    for _ in range(2):
        await ask(models)
        with pytest.raises(CapReached):
            await ask(models)
        clock.advance(5 * 3600)
    days = [(day["day"], day["cost"]) for day in await models.spend.days(3)]
    assert days == [("2027-02-28", 0), ("2027-03-01", 1), ("2027-03-02", 1)]
    assert len(await models.platform.store.find(NOTICES)) == 2


async def test_the_judge_gets_a_quarter_and_the_owner_is_not_alarmed(make_models, settings):
    models = await make_models(**settings)
    await ask(models, purpose="judge")
    with pytest.raises(CapReached, match="quarter"):
        await ask(models, purpose="judge")
    assert not (await models.spend.today())["reached"]
    assert await models.platform.store.find(NOTICES) == []
    await ask(models)


async def test_a_model_of_unknown_price_is_capped_in_tokens(make_models, settings):
    unpriced = {
        "JINGU_MODEL_PRICES": "",
        "JINGU_MODEL_CHEAP": "openai:gpt-5.4",
        "JINGU_LOCAL_PROVIDERS": "none",
    }
    models = await make_models(**settings | unpriced, JINGU_DAILY_CAP_TOKENS=300)
    assert [(await ask(models)).cost for _ in range(2)] == [None, None]
    with pytest.raises(CapReached, match="JINGU_DAILY_CAP_TOKENS"):
        await ask(models)
    assert (await models.spend.today())["unpriced_tokens"] == 240


async def test_a_cancelled_call_is_recorded_and_charged(make_models, settings, server):
    models = await make_models(**settings)
    server.script(Reply(hang=True), "OK")
    call = asyncio.create_task(ask(models))
    await eventually(lambda: server.requests)
    call.cancel()
    await asyncio.wait([call])
    [record] = (await models.spend.calls()).items
    assert call.cancelled() and "cancelled" in record["error"] and record["cost"] == 1
    assert (await ask(models)).text == "OK"


async def test_calls_are_recorded_rolled_up_and_pruned(make_models, settings, clock):
    models = await make_models(**settings | {"JINGU_DAILY_CAP_USD": 100})
    await ask(models, purpose="judge", trace_id="t1", skill="a")
    await ask(models, "strong", purpose="improve", trace_id="t1", skill="b")
    clock.advance(60)
    await ask(models, purpose="judge", trace_id="t2", skill="a")

    [day] = await models.spend.days(1)
    assert (day["cost"], day["tokens"], day["saving"]) == (12, 360, 18)
    assert {name: part["cost"] for name, part in day["by_purpose"].items()} == {"judge": 2, "improve": 10}
    assert day["by_model"]["openai:cheap-model"]["calls"] == 2
    page = await models.spend.calls(trace_id="t1", limit=1)
    [older] = (await models.spend.calls(trace_id="t1", cursor=page.next)).items
    assert (page.items[0]["tier"], page.items[0]["strong_cost"]) == ("strong", None)
    assert (older["skill"], older["cost"], older["strong_cost"]) == ("a", 1, 10)

    assert await models.spend.prune(clock.now() - 30) == 2
    assert [call["trace_id"] for call in (await models.spend.calls(skill="a")).items] == ["t2"]
    assert await models.spend.days(1) == [day]
