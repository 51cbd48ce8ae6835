from contextlib import AsyncExitStack, asynccontextmanager
from types import SimpleNamespace

import pytest

from jingu.channels.attachments import Attachments
from jingu.channels.feishu import Feishu, FeishuSettings
from jingu.channels.telegram import Telegram, TelegramSettings
from jingu.platform.base import open_platform
from jingu.platform.media import Transcriber
from jingu.platform.messaging.outbox import DELIVER
from jingu.platform.models import ModelSettings
from jingu.platform.models.spend import Spend
from tests.standins.feishu import OpenPlatform
from tests.standins.telegram import BotApi
from tests.standins.transcription import Transcription


@pytest.fixture(autouse=True)
def short_pauses(monkeypatch):
    for name in ("telegram.channel.PACE_S", "feishu.channel.PACE_S", "inbox.FIRST_PAUSE_S"):
        monkeypatch.setattr(f"jingu.channels.{name}", 0.01)
    for name in ("health.FIRST_PAUSE_S", "feishu.long_connection.STEADY_S"):
        monkeypatch.setattr(f"jingu.channels.{name}", 0.05)


@pytest.fixture
def api():
    with BotApi(longest_poll=1) as api:
        yield api


@pytest.fixture
def feishu():
    with OpenPlatform() as service:
        yield service


@pytest.fixture
def ears():
    with Transcription() as service:
        yield service


@pytest.fixture
def running(environment, clock):
    """Runs a platform with the chat channels that are set up, for the length of an `async with`."""

    @asynccontextmanager
    async def run(receiver=None, **values):
        heard, private = [], set()

        async def note(incoming):
            heard.append(incoming)

        async def is_private(conversation):
            return conversation in private

        async with open_platform(environment(**values), clock) as platform, AsyncExitStack() as stack:
            spend = Spend(platform, platform.env.load(ModelSettings))
            attachments = Attachments(platform, Transcriber(platform, spend), is_private)
            for kind, group, needs in (
                (Telegram, TelegramSettings, "JINGU_TELEGRAM_TOKEN"),
                (Feishu, FeishuSettings, "JINGU_FEISHU_APP_ID"),
            ):
                if needs in values:
                    channel = kind(platform, platform.env.load(group), receiver or note, attachments)
                    platform.outbox.attach(channel)
                    platform.jobs.handle(channel.name, channel.handle_messages, at_once=16)
                    stack.push_async_callback(channel.close)
                    channel.start()
            platform.jobs.handle(DELIVER, platform.outbox.deliver, at_once=4)
            platform.jobs.start()
            yield SimpleNamespace(
                platform=platform, outbox=platform.outbox, channel=channel, heard=heard, private=private
            )

    return run


@pytest.fixture
def serving(api, running):
    """`running`, with Telegram."""
    return lambda receiver=None, allowed=(42,), **values: running(
        receiver, **{**api.settings(allowed), **values}
    )


@pytest.fixture
async def start(serving):
    """`serving`, until the test ends."""
    async with AsyncExitStack() as stack:
        yield lambda *args, **values: stack.enter_async_context(serving(*args, **values))


@pytest.fixture
async def start_feishu(feishu, running):
    """Feishu over the long connection, until the test ends."""
    async with AsyncExitStack() as stack:
        yield lambda **values: stack.enter_async_context(running(**{**feishu.settings(), **values}))
