from contextlib import AsyncExitStack, asynccontextmanager
from types import SimpleNamespace

import pytest

from jingu.channels.telegram import Telegram, TelegramSettings
from jingu.platform.base import open_platform
from tests.standins.telegram import BotApi


@pytest.fixture
def api():
    with BotApi(longest_poll=1) as api:
        yield api


@pytest.fixture
def serving(api, environment, clock, monkeypatch):
    """Runs a platform with Telegram for the length of an `async with`, so a test can restart it."""
    monkeypatch.setattr("jingu.channels.telegram.channel.PACE_S", 0.01)

    @asynccontextmanager
    async def serve(receiver=None, allowed=(42,), **values):
        heard = []

        async def note(incoming):
            heard.append(incoming)

        async with open_platform(environment(**{**api.settings(allowed), **values}), clock) as platform:
            channel = Telegram(platform, platform.env.load(TelegramSettings), receiver or note)
            platform.outbox.attach(channel)
            platform.jobs.start()
            channel.start()
            try:
                yield SimpleNamespace(platform=platform, outbox=platform.outbox, channel=channel, heard=heard)
            finally:
                await channel.close()

    return serve


@pytest.fixture
async def start(serving):
    """`serving`, until the test ends."""
    async with AsyncExitStack() as stack:
        yield lambda *args, **values: stack.enter_async_context(serving(*args, **values))
