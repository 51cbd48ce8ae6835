"""Fallback, retries, the deadline, the order of waiting calls, and the checks."""

import asyncio
import threading

import pytest

from jingu.platform.context import CallContext
from jingu.platform.models import ModelError, NoModel, probe
from jingu.platform.models.lanes import Lanes
from tests.contexts import PUBLIC
from tests.standins.model_server import ModelServer, Reply
from tests.support import eventually


@pytest.fixture
def both(server, second):
    return {
        **server.settings("anthropic"),
        **second.settings("openai"),
        "JINGU_MODEL_CHEAP": "anthropic:first, openai:second",
    }


def ask(models, prompt="Hello", purpose="test", private=False, **options):
    return models.ask(CallContext("owner", purpose, private=private), "cheap", "", prompt, **options)


async def test_a_failed_model_is_passed_over_until_it_has_cooled_down(make_models, both, server, clock):
    models = await make_models(**both)
    server.script(Reply(status=529), "from the first")
    assert [(await ask(models)).model for _ in range(2)] == ["openai:second"] * 2
    assert len(server.requests) == 1
    clock.advance(61)
    assert (await ask(models)).text == "from the first"


async def test_a_hung_provider_leaves_time_for_the_next(make_models, both, server):
    models = await make_models(**both, JINGU_MODEL_DEADLINE_S=6)
    server.script(Reply(hang=True))
    assert (await ask(models, max_tokens=300)).text == "from the second"
    answered, hung = (await models.spend.calls()).items
    assert not answered["error"] and "out of time" in hung["error"]
    assert hung["output_tokens"] == 300, "the provider may have gone on, and charged"


async def test_the_deadline_ends_a_call_and_names_its_setting(make_models, server, provider):
    models = await make_models(**server.settings(provider), JINGU_MODEL_DEADLINE_S=0.3)
    server.script(Reply(hang=True))
    with pytest.raises(ModelError, match="JINGU_MODEL_DEADLINE_S"):
        await ask(models)


async def test_retries_happen_in_one_layer(models, server):
    server.script(Reply(status=503))
    with pytest.raises(ModelError, match="answered 503"):
        await ask(models)
    assert len(server.requests) == 3
    server.script(Reply(status=429), "at last")
    assert (await ask(models)).text == "at last"
    today = await models.spend.today()
    assert today["calls"] == 5 and today["tokens"] < 10


async def test_a_long_retry_after_is_not_waited_for(models, server):
    server.script(Reply(status=429, headers={"Retry-After": "3600"}))
    with pytest.raises(ModelError, match="rate limits"):
        await ask(models)
    assert len(server.requests) == 1


async def test_the_error_gives_each_models_cause_and_no_key(make_models, both):
    with ModelServer() as gone:
        both |= {"ANTHROPIC_BASE_URL": gone.url, "OPENAI_API_KEY": "sk-wrong-key"}
    with pytest.raises(ModelError) as caught:
        await ask(await make_models(**both))
    message = str(caught.value)
    assert "anthropic:first cannot be reached" in message and "ANTHROPIC_BASE_URL" in message
    assert "openai:second answered 401" in message and "OPENAI_API_KEY" in message
    assert "sk-wrong-key" not in message


async def test_private_data_never_falls_back_to_a_remote_model(make_models, both, server, second):
    models = await make_models(**both, JINGU_LOCAL_PROVIDERS="anthropic")
    server.script(Reply(status=404))
    with pytest.raises(ModelError):
        await ask(models, private=True)
    assert len(server.requests) == 1 and second.requests == []


async def test_a_local_server_beside_a_remote_one_takes_only_private_data(
    make_models, server, second, monkeypatch
):
    second.key = None
    local = {"JINGU_LOCAL_BASE_URL": f"{second.url}/v1", "JINGU_LOCAL_MODEL": "qwen3:8b"}
    models = await make_models(**server.settings(), **local, JINGU_LOCAL_PROVIDERS="local")
    assert (await ask(models)).model == "openai:cheap-model"
    monkeypatch.setenv("OPENAI_API_KEY", "sk-meant-for-openai")
    monkeypatch.setenv("http_proxy", server.url)
    monkeypatch.setenv("no_proxy", "")
    assert (await ask(models, private=True)).model == "local:qwen3:8b"
    assert "sk-" not in str(second.requests[0].headers)


async def test_with_no_model_the_error_says_what_to_set(make_models, server):
    models = await make_models()
    assert not models.available(private=False) and await models.check() == []
    with pytest.raises(NoModel, match="OPENAI_API_KEY"):
        await ask(models)
    with pytest.raises(NoModel, match="JINGU_LOCAL_BASE_URL"):
        await ask(models, private=True)


async def test_the_owner_goes_ahead_of_waiting_background_work(make_models, server):
    models, release = await make_models(**server.settings()), threading.Event()
    server.reply = lambda request: str(release.wait(60))
    calls = [asyncio.create_task(ask(models, "under way"))]
    await eventually(lambda: server.requests)
    calls.append(asyncio.create_task(ask(models, "judge")))
    calls.append(asyncio.create_task(models.chat(PUBLIC, "cheap", "", [{"role": "user", "text": "skill"}])))
    await asyncio.sleep(0.05)
    release.set()
    await asyncio.gather(*calls)
    assert [request.text for request in server.requests] == ["under way", "skill", "judge"]


async def test_background_work_leaves_a_lane_free_and_cancelling_frees_the_rest():
    lanes, inside = Lanes(3), []

    async def work(background):
        async with lanes.take(background):
            inside.append(background)
            await asyncio.Event().wait()

    for _ in range(2):
        inside.clear()
        tasks = [asyncio.create_task(work(background)) for background in [True] * 4 + [False] * 2]
        await asyncio.sleep(0)
        assert inside == [True, True, False]
        for task in tasks:
            task.cancel()
        await asyncio.wait(tasks)


async def test_check_and_probe_say_which_model_is_wrong(make_models, environment, server, provider):
    server.reply = lambda request: "OK" if "cheap" in request.model else Reply("no such model", status=404)
    server.refuses = {"max_tokens": 400} if provider == "openai" else {}
    probed = await probe(environment(**server.settings(provider)))
    for cheap, strong in (probed, await (await make_models(**server.settings(provider))).check()):
        assert (cheap["model"], cheap["tiers"], cheap["ok"]) == (f"{provider}:cheap-model", ["cheap"], True)
        assert (
            not strong["ok"]
            and "no such model" in strong["error"]
            and "JINGU_MODEL_STRONG" in strong["error"]
        )
