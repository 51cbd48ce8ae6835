import asyncio
import logging
import subprocess
import sys
from dataclasses import replace

import httpx
import pytest

from jingu.channels.email import Email, EmailSettings
from jingu.channels.telegram import TelegramSettings, first_sender, probe
from jingu.platform.clock import HOUR
from jingu.platform.errors import Misconfigured, Unavailable
from jingu.platform.messaging.messages import plain
from jingu.platform.messaging.outbox import OUTBOX
from tests.standins.smtp import Mailbox
from tests.standins.telegram import ME, TOKEN, BotApi, spec
from tests.support import eventually

WEBHOOK = "Conflict: can't use getUpdates method while webhook is active"


@pytest.fixture
def settings(api, environment):
    return environment(**api.settings()).load(TelegramSettings)


@pytest.mark.parametrize(
    ("status", "description", "cause"),
    [
        (409, None, "Another program"),
        (409, WEBHOOK, "has a webhook"),
        (401, None, "JINGU_TELEGRAM_TOKEN"),
        (429, None, "slow down"),
        (500, None, "500"),
    ],
)
async def test_status_names_why_polling_fails_and_it_recovers(api, start, status, description, cause):
    api.fail("getUpdates", status, times=1000, description=description)
    server = await start()
    await eventually(lambda: cause in server.channel.status())
    api.say("meanwhile")
    api.fail("getUpdates", status, times=0)
    await eventually(lambda: server.heard and server.channel.status() == "ok")
    assert {method for method, _ in api.calls} == {"getMe", "getUpdates"}


async def test_loss_and_return_are_each_mailed_once_across_a_restart(api, serving, clock):
    async def lose(server):
        server.outbox.attach(Email(server.platform, server.platform.env.load(EmailSettings)))
        await eventually(lambda: "500" in server.channel.status())
        clock.advance(HOUR)
        polls = len(api.called("getUpdates"))
        await eventually(lambda: len(api.called("getUpdates")) > polls + 1)

    api.fail("getUpdates", 500, times=1000)
    with Mailbox() as mailbox:
        async with serving(**mailbox.settings()) as server:
            await lose(server)
            await eventually(lambda: server.platform.store.count(OUTBOX, {"state": "sent"}))
        async with serving(**mailbox.settings()) as server:
            await lose(server)
            api.fail("getUpdates", 500, times=0)
            await eventually(lambda: len(mailbox.messages) >= 2)
    assert [mail["Subject"] for mail in mailbox.messages] == [
        "Jingu has lost Telegram",
        "Jingu has Telegram back",
    ]
    assert api.sent == []


async def test_with_no_other_channel_the_outage_is_told_once_it_is_over(api, start, clock):
    api.fail("getUpdates", 500, times=1000)
    server = await start()
    await eventually(lambda: "500" in server.channel.status())
    clock.advance(HOUR)
    polls = len(api.called("getUpdates"))
    await eventually(lambda: len(api.called("getUpdates")) > polls + 1)
    api.fail("getUpdates", 500, times=0)
    await eventually(lambda: api.sent)
    assert [sent.text.partition(".")[0] for sent in api.sent] == ["Telegram is working again"]


async def test_the_token_reaches_no_log_or_error(api, start, caplog):
    caplog.set_level(logging.DEBUG)
    for name in ("httpx", "telegram"):
        caplog.set_level(logging.DEBUG, name)
    for method in ("getUpdates", "sendMessage"):
        api.fail(method, 500, times=1000, description=f"No route for /bot{TOKEN}/{method}")
    server = await start()
    await server.outbox.post("key", plain("hello"))
    trouble = await eventually(server.outbox.trouble)
    await eventually(lambda: "No route" in server.channel.status())
    assert "No route" in caplog.text
    assert TOKEN.partition(":")[2] not in caplog.text + trouble + server.channel.status()


async def test_the_probe_gives_the_name_or_the_cause(api, settings):
    assert await probe(replace(settings, api_url=api.url + "/")) == ME["username"]
    for change, cause in [
        ({"token": ""}, "not set"),
        ({"token": "1:wrong"}, "does not accept the token"),
        ({"token": f"token: {TOKEN}"}, "token alone"),
        ({"api_url": api.url + "/v1"}, "JINGU_TELEGRAM_API_URL"),
        ({"api_url": "127.0.0.1"}, "https://"),
    ]:
        with pytest.raises(Misconfigured, match=cause):
            await probe(replace(settings, **change))
    with BotApi() as stopped:
        pass
    with pytest.raises(Unavailable, match="Cannot reach Telegram"):
        await probe(replace(settings, api_url=stopped.url))


async def test_set_up_learns_the_sender_and_leaves_the_message_for_the_server(api, settings):
    api.say("chatter", user=7, chat=-5)
    assert await first_sender(settings, 0) is None
    waiting = asyncio.create_task(first_sender(settings, 60))
    await eventually(lambda: len(api.called("getUpdates")) > 1)
    api.say("/start", user=99)
    assert await waiting == (99, "User 99")
    assert len(api.pending) == 2


def test_importing_the_channels_loads_no_heavy_library():
    code = "import sys, jingu.channels.telegram, jingu.channels.email, jingu.channels.feishu; print(*sys.modules)"
    loaded = subprocess.run([sys.executable, "-c", code], capture_output=True, text=True, check=True).stdout
    assert not {"telegram", "aiosmtplib", "markdown_it", "lark_channel", "websockets", "pypdf", "PIL"} & set(
        loaded.split()
    )


@pytest.mark.parametrize(
    ("fields", "fault", "needs_spec"),
    [
        ({"text": "😀" * 2049}, "too long", False),
        ({"text": "😀", "entities": [{"type": "bold", "offset": 0, "length": 1}]}, "splits", False),
        ({}, "text is missing", True),
        ({"text": "a", "colour": "red"}, "colour is unknown", True),
        ({"text": "a", "reply_markup": {"inline_keyboard": [[{"text": 1}]]}}, "is not String", True),
    ],
)
def test_the_stand_in_notices_a_bad_request(api, fields, fault, needs_spec):
    if needs_spec and not spec():
        pytest.skip("the Bot API's specification is absent")
    answer = httpx.post(f"{api.url}/bot{TOKEN}/sendMessage", json={"chat_id": 42, **fields})
    assert answer.status_code == 400 and fault in api.violations.pop()


async def test_messages_held_up_by_an_outage_go_as_soon_as_it_ends(api, start, clock):
    for method in ("getUpdates", "sendMessage"):
        api.fail(method, 500, times=1000)
    server = await start()
    await server.outbox.post("key", plain("hello"))
    await eventually(server.outbox.trouble)
    await eventually(lambda: "500" in server.channel.status())
    (letter,) = await server.platform.store.find(OUTBOX)
    await server.platform.store.update(OUTBOX, letter["id"], {"not_before": clock.now() + HOUR})
    for method in ("sendMessage", "getUpdates"):
        api.fail(method, 500, times=0)
    await eventually(lambda: api.sent)
