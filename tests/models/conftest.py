from contextlib import AsyncExitStack

import pytest

from jingu.platform.models import Models
from tests.standins.model_server import ModelServer


@pytest.fixture
def server():
    with ModelServer() as server:
        yield server


@pytest.fixture
def second():
    with ModelServer(lambda request: "from the second") as server:
        yield server


@pytest.fixture(params=["openai", "anthropic"])
def provider(request):
    return request.param


@pytest.fixture
async def make_models(make_platform):
    """Makes `Models` with the given settings. Its platform is its `platform`."""
    async with AsyncExitStack() as stack:

        async def make(**values):
            platform = await make_platform(**values)
            models = Models(platform)
            models.platform = platform
            stack.push_async_callback(models.close)
            return models

        yield make


@pytest.fixture
async def models(make_models, server, provider):
    return await make_models(**server.settings(provider))
