import os
import uuid
from contextlib import AsyncExitStack, ExitStack

import pytest
from hypothesis import settings

from jingu.platform.base import open_platform
from jingu.platform.settings import Environment
from tests.harness import Harness, ServerProcess
from tests.standins.model_server import ModelServer
from tests.standins.mongod import find_mongod, mongod
from tests.standins.telegram import BotApi
from tests.standins.web import WebService
from tests.support import MovableClock, missing

settings.register_profile("seeded", derandomize=True, deadline=None, database=None, max_examples=50)
settings.load_profile("seeded")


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
    with mongod(tmp_path_factory.mktemp("mongod")) as url:
        yield url


@pytest.fixture(params=["sqlite", "mongodb"])
def each_store(request):
    """The settings that choose a store. A test that takes this runs on both."""
    if request.param == "sqlite":
        return {}
    return {"JINGU_MONGODB_URL": f"{request.getfixturevalue('mongodb')}/t{uuid.uuid4().hex}"}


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
