import gc
import os
import ssl
from contextlib import AsyncExitStack, ExitStack
from functools import cache

import certifi
import pytest
from hypothesis import settings
from pymongo import MongoClient

from jingu.platform.base import open_platform
from jingu.platform.settings import Environment
from tests.harness import Harness, ServerProcess
from tests.standins.model_server import ModelServer
from tests.standins.mongod import Mongod, find_mongod
from tests.standins.telegram import BotApi
from tests.standins.web import WebService
from tests.support import MovableClock, missing

settings.register_profile("seeded", derandomize=True, deadline=None, database=None, max_examples=50)
settings.load_profile("seeded")


def pytest_collection_finish():
    """Keeps the collector from walking all that was imported, over and over."""
    gc.freeze()
    gc.set_threshold(20_000)


@pytest.fixture(scope="session", autouse=True)
def public_certificates():
    """Reads them once. Each new HTTP client would take longer over them than most tests take."""
    public, create = {certifi.where(), os.environ.get("SSL_CERT_FILE")} - {None}, ssl.create_default_context
    once = cache(create)

    def context(*purpose, **given):
        return (once if given.get("cafile") in public else create)(*purpose, **given)

    with pytest.MonkeyPatch.context() as patch:
        patch.setattr(ssl, "create_default_context", context)
        yield


@pytest.fixture(autouse=True)
def isolated(tmp_path, monkeypatch):
    """No test sees the user's settings, keys or data."""
    for name in list(os.environ):
        if name.startswith(("JINGU_", "OPENAI_", "ANTHROPIC_", "TAVILY_")):
            monkeypatch.delenv(name)
    monkeypatch.setenv("JINGU_EMBEDDINGS", "off")
    monkeypatch.setenv("JINGU_HOME", str(tmp_path / "home"))
    monkeypatch.chdir(tmp_path)


@pytest.fixture(scope="session")
def mongodb(tmp_path_factory):
    if not find_mongod():
        missing("mongod is not on PATH (conda-forge's `mongodb` package has it)")
    # Left on, this takes the processor all session long, to sample the server's own statistics.
    quiet = "--setParameter", "diagnosticDataCollectionEnabled=false"
    with Mongod(tmp_path_factory.mktemp("mongod"), None, *quiet) as server:
        yield f"mongodb://{server.address}"


@pytest.fixture
def database():
    """Making collections and indexes takes seconds, so tests take turns with one MongoDB database.

    A module that tests how they are made imports `tests.support.new_database`.
    """
    return "reused"


@pytest.fixture(params=["sqlite", "mongodb"])
def each_store(request, database):
    """The settings that choose a store. A test that takes this runs on both."""
    if request.param == "sqlite":
        return {}
    url = f"{request.getfixturevalue('mongodb')}/{database}"
    with MongoClient(url) as client:
        for name in client[database].list_collection_names():
            client[database][name].delete_many({})
    return {"JINGU_MONGODB_URL": url}


@pytest.fixture(scope="session")
def shared_cache(tmp_path_factory):
    """The settings for a test that installs real libraries: one cache for the session and all its workers."""
    base = tmp_path_factory.getbasetemp()
    session = base.parent if "PYTEST_XDIST_WORKER" in os.environ else base
    return {"JINGU_CACHE_DIR": str(session / "shared-cache")}


@pytest.fixture
def clock():
    return MovableClock()


@pytest.fixture
def environment(tmp_path):
    """Makes the settings for this test's data folder."""

    def make(**values):
        values = {
            "JINGU_HOME": tmp_path / "home",
            "JINGU_TIMEZONE": "UTC",
            "JINGU_EMBEDDINGS": "off",
            **values,
        }
        return Environment({name: str(value) for name, value in values.items()})

    return make


@pytest.fixture
async def make_platform(environment, clock):
    """Opens the platform with the given settings, until the test ends."""
    async with AsyncExitStack() as stack:

        async def make(**values):
            return await stack.enter_async_context(open_platform(environment(**values), clock))

        yield make


@pytest.fixture
async def platform(make_platform):
    return await make_platform()


@pytest.fixture
async def make_jingu(environment, clock):
    """Opens Jingu in this process with the given settings, until the test ends. See `Harness`."""
    async with AsyncExitStack() as stack:

        async def make(*, background=False, **values):
            harness = Harness(lambda **more: environment(**{**values, **more}), clock, background)
            stack.push_async_callback(harness.stop)
            return await harness.start()

        yield make


@pytest.fixture
async def jingu(make_jingu):
    return await make_jingu()


@pytest.fixture
def model():
    """A loopback model server. Pass `**model.settings()` to Jingu."""
    with ModelServer() as server:
        yield server


@pytest.fixture
def bot():
    """A loopback Bot API. Pass `**bot.settings()` to Jingu."""
    with BotApi() as api:
        yield api


@pytest.fixture
def make_server(tmp_path):
    """Starts `jingu serve` as a real process with the given settings, until the test ends."""
    with ExitStack() as stack:
        yield lambda **values: stack.enter_context(ServerProcess(tmp_path / "home", **values))


@pytest.fixture
def web():
    with WebService() as service:
        yield service
