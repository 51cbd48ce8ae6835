import asyncio
import socket
import sqlite3
import subprocess
import sys
import uuid
from contextlib import closing
from importlib.util import find_spec
from pathlib import Path
from statistics import correlation

import pytest

from jingu.platform.errors import Misconfigured
from jingu.platform.search import SearchSettings
from jingu.platform.search.embedders import Multilingual
from jingu.platform.search.keywords import Keywords, best
from jingu.starters import every_starter
from tests.contexts import PUBLIC
from tests.memory.conftest import command, matched, playbook, recalled, tell
from tests.standins.model_server import Reply
from tests.support import eventually, free_port

semantic = pytest.mark.skipif(not find_spec("chromadb"), reason="the `semantic` extra is not installed")


async def with_starters(jingu):
    await asyncio.gather(*(playbook(jingu, s.name, "A starter.") for s in every_starter()))
    for starter in every_starter():
        await jingu.services.library.catalog.configure(
            starter.name, {"description": starter.summary}, actor="owner"
        )


async def indexed(jingu):
    await matched(jingu, "anything")
    await jingu.services.memory.find(PUBLIC, "anything")
    await jingu.services.search.settle()


async def test_keywords_find_the_weather_and_nothing_for_a_greeting(jingu):
    await with_starters(jingu)
    assert await matched(jingu, "Say hello.") == []
    for text in ("will it rain today?", "明天会下雨吗", "FORECASTS for Oslo"):
        assert (await matched(jingu, text))[0] == "weather"
    assert (await matched(jingu, "use page_watch on the weather"))[0] == "page-watch"
    [(skill, likeness), *_] = await jingu.services.matcher.similar(
        PUBLIC, "get-weather", "Get a town's weather forecast."
    )
    assert skill["name"] == "weather" and 0.6 < likeness < 1


async def test_project_privacy_and_status_decide_what_is_offered(make_jingu, each_store):
    jingu = await make_jingu(**each_store)
    await playbook(jingu, "a", "Water the plants.")
    assert await matched(jingu, "plants") == ["a"]
    await playbook(jingu, "b", "Water the plants.", project="garden")
    await playbook(jingu, "c", "Water the plants.", private=True)
    assert await matched(jingu, "use b or use c on the plants") == ["a"]
    assert sorted(await matched(jingu, "plants", project="Garden", private=True)) == ["a", "b", "c"]
    await jingu.services.library.catalog.configure("a", {"status": "archived"}, actor="owner")
    assert await matched(jingu, "plants") == []
    assert len(await jingu.services.matcher.similar(PUBLIC, "d", "Water plants.")) == 3


async def test_a_skill_published_on_another_server_is_matched(make_jingu, mongodb, tmp_path):
    shared = {"JINGU_MONGODB_URL": f"{mongodb}/t{uuid.uuid4().hex}"}
    one, two = await make_jingu(**shared), await make_jingu(**shared, JINGU_HOME=tmp_path / "two")
    assert await matched(two, "plants") == []
    await playbook(one, "a", "Water the plants.")
    assert await matched(two, "plants") == ["a"]


def test_an_old_text_is_found_among_many_and_a_removed_one_is_not():
    index = Keywords()
    index.put("other", "zebra")
    index.put("old", "zebra report")
    index.put("later", "zebra")
    for number in range(1000):
        index.put(str(number), "report")
    assert next(iter(index.search("zebra report", 1))) == "old"
    for key in ("old", *map(str, range(900))):
        index.remove(key)
    assert list(index.search("zebra", 5)) == ["later", "other"]
    assert best("list issues", {"a": "createPage", "b": "github listIssues"}, 5) == ["b"]


@pytest.mark.parametrize("value", ["sometimes", "anthropic:x", "local:x"])
async def test_a_bad_setting_is_named(make_jingu, value):
    with pytest.raises(Misconfigured, match="JINGU_EMBEDDINGS"):
        await make_jingu(JINGU_EMBEDDINGS=value)


@pytest.fixture
def served(model):
    """A remote embedder to which a feline is a cat."""
    model.embed = lambda text: [float("feline" in text or "moggy" in text), float("tax" in text), 0.01]
    return {**model.settings(), "JINGU_EMBEDDINGS": "openai:embedder", "JINGU_LOCAL_PROVIDERS": "none"}


@semantic
async def test_a_providers_embeddings_are_metered_cached_and_never_private(make_jingu, model, served):
    jingu = await make_jingu(**served)
    await playbook(jingu, "feed", "Feed the feline.")
    await playbook(jingu, "levy", "Work out tax.")
    await playbook(jingu, "pills", "Count the lithium.", private=True)
    await command(jingu, "remember", "My feline is Tom")
    await command(jingu, "remember", "I take lithium", private=True)
    await tell(jingu, "More lithium", private=True)
    await indexed(jingu)
    assert await matched(jingu, "the moggy") == ["feed"]
    assert "Tom" in await recalled(jingu, "the moggy")
    assert await matched(jingu, "lithium", private=True) == ["pills"]
    assert "lithium" in await recalled(jingu, "lithium", private=True)
    assert model.embedded.count("the moggy") == 1 and "lithium" not in "".join(model.embedded)
    assert {call["purpose"] for call in await jingu.items("/spend/calls")} == {"embedding", "memory"}

    await jingu.restart()
    await indexed(jingu)
    assert await matched(jingu, "the moggy") == ["feed"]
    assert model.embedded.count("My feline is Tom") == 1
    await command(jingu, "forget", "My feline is Tom")
    await indexed(jingu)
    with closing(sqlite3.connect(jingu.services.platform.home / "cache/index/vectors.db")) as vectors:
        assert vectors.execute("SELECT key FROM vectors WHERE name = 'memories'").fetchall() == []


@semantic
async def test_two_servers_share_the_vectors_in_a_chroma_server(
    make_jingu, model, served, mongodb, tmp_path, monkeypatch
):
    # Chroma's client never closes the connections that it keeps.
    monkeypatch.setenv("CHROMA_HTTP_MAX_KEEPALIVE_CONNECTIONS", "0")
    port = free_port()
    command = [Path(sys.executable).with_name("chroma"), "run", "--path", "chroma", "--host", "127.0.0.1"]
    with subprocess.Popen([*command, "--port", str(port)], stdout=subprocess.DEVNULL) as chroma:
        try:
            await eventually(lambda: listens(port))
            shared = {
                **served,
                "JINGU_CHROMA_URL": f"http://127.0.0.1:{port}",
                "JINGU_MONGODB_URL": f"{mongodb}/t{uuid.uuid4().hex}",
            }
            await playbook(first := await make_jingu(**shared), "feed", "Feed the feline.")
            await indexed(first)
            await indexed(second := await make_jingu(**shared, JINGU_HOME=tmp_path / "second"))
            assert await matched(second, "the moggy") == ["feed"], second.services.search.describe()
            assert sum("Feed the feline" in text for text in model.embedded) == 1
        finally:
            chroma.kill()


def listens(port):
    with socket.socket() as probe:
        return probe.connect_ex(("127.0.0.1", port)) == 0


@semantic
async def test_keywords_serve_while_the_embedder_is_down_or_capped(make_jingu, model, served):
    jingu, working = await make_jingu(**served), model.embed
    await playbook(jingu, "feed", "Feed the feline.")
    model.embed = lambda _: Reply(status=500)
    await indexed(jingu)
    assert await matched(jingu, "feline") == ["feed"]
    assert "500" in jingu.services.search.describe()
    model.embed = working
    jingu.clock.advance(61)
    await indexed(jingu)
    assert await matched(jingu, "moggy") == ["feed"]

    await jingu.restart(JINGU_DAILY_CAP_TOKENS=1)
    await indexed(jingu)
    assert await matched(jingu, "my feline") == ["feed"]
    assert "my feline" not in model.embedded


@semantic
async def test_the_builtin_model_matches_by_meaning(make_jingu):
    from huggingface_hub import try_to_load_from_cache

    if not try_to_load_from_cache("Xenova/all-MiniLM-L6-v2", "onnx/model.onnx"):
        pytest.skip("the model is not downloaded; benchmarks/matching does that")
    jingu = await make_jingu(JINGU_EMBEDDINGS="builtin")
    await with_starters(jingu)
    await playbook(jingu, "play-music", "Play a song on the speakers.")
    await indexed(jingu)
    assert await matched(jingu, "put on some jazz") == ["play-music"]
    assert await matched(jingu, "Say hello.") == await matched(jingu, "讲个笑话") == []
    for text in ("will it rain today?", "明天会下雨吗"):
        assert (await matched(jingu, text))[:1] == ["weather"], jingu.services.search.describe()


async def test_the_multilingual_model_matches_across_languages():
    hub = pytest.importorskip("huggingface_hub")
    if not hub.try_to_load_from_cache(SearchSettings.multilingual_model, "model.safetensors"):
        pytest.skip("the model is not downloaded; benchmarks/recall does that")
    await (embedder := Multilingual(SearchSettings.multilingual_model)).load()
    tooth, chinese, rent = await embedder.embed(PUBLIC, ["My tooth hurts.", "我牙疼。", "The rent is due."])
    assert correlation(tooth, chinese) > 0.8 and correlation(tooth, rent) < 0.3
