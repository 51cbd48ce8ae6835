import base64
import json
import subprocess
import sys
from dataclasses import replace

import pytest

from jingu.channels.feishu import FeishuSettings, probe
from jingu.channels.inbox import INBOX
from jingu.platform.clock import HOUR
from jingu.platform.errors import Misconfigured, Unavailable
from jingu.platform.messaging.messages import plain
from jingu.platform.messaging.outbox import OUTBOX
from tests.channels.test_telegram_receiving import ASK, settled
from tests.media.files import docx, paragraph, picture
from tests.standins.feishu import APP_ID, GROUP, MENTION, OWNER, SECRET
from tests.standins.transcription import clip
from tests.support import eventually


async def hear(feishu, server, *events, pieces=1):
    """Sends the events down the long connection, and returns what the receiver got from them."""
    await eventually(lambda: feishu.sockets and server.channel.status() != "Connecting to Feishu.")
    acks, before = len(feishu.acks), len(server.heard)
    for event in events:
        feishu.push(event, pieces)
    await eventually(lambda: len(feishu.acks) == acks + len(events))
    await eventually(lambda: settled(server))
    return server.heard[before:]


async def post(feishu, server, message, *routes):
    await server.outbox.post(server.platform.clock.new_id(), message, routes or None)

    async def through():
        return not await server.platform.store.count(OUTBOX, {"state": "waiting"})

    await eventually(through)
    return feishu.sent[-1]


def id_of(event):
    return event["event"]["message"]["message_id"]


async def test_words_replies_and_presses_come_from_the_chat_that_the_card_went_to(
    feishu, start_feishu, each_store
):
    server = await start_feishu(**each_store)
    sent = await post(feishu, server, {**ASK, "about": "digest:1"})
    events = feishu.say("你好"), feishu.say("撤回 1", parent_id=sent.id), feishu.press(sent, "Yes")
    heard = await hear(feishu, server, *events, pieces=3)
    assert [(each.text, each.action, each.about, each.material) for each in heard] == [
        ("你好", "", "", ""),
        ("撤回 1", "", "digest:1", ""),
        ("", "y", "digest:1", ""),
    ]
    assert {(e.channel, e.chat, e.user, e.group) for e in heard} == {("feishu", sent.chat, OWNER, False)}
    assert "toast" in json.loads(base64.b64decode(feishu.acks[-1]["data"])) and feishu.pings


async def test_in_a_group_only_what_an_allowed_user_means_for_the_bot_is_heard(feishu, start_feishu):
    server = await start_feishu()
    sent = await post(feishu, server, ASK, f"feishu:{GROUP}")
    friend = {"key": "@_user_10", "id": {"open_id": "ou_friend"}, "name": "Friend"}
    chatter = feishu.say("lunch?", user="ou_friend", chat=GROUP)
    heard = await hear(
        feishu,
        server,
        chatter,
        feishu.say("sure", chat=GROUP),
        feishu.say("sure", chat=GROUP, parent_id=id_of(chatter)),
        feishu.say("@_user_1 revert", user="ou_friend", chat=GROUP, mentions=[MENTION]),
        feishu.press(sent, "Yes", user="ou_friend"),
        feishu.say(
            "@_user_1 ask @_user_10 too", chat=GROUP, mentions=[MENTION, friend], parent_id=id_of(chatter)
        ),
        feishu.say("/help", chat=GROUP),
        feishu.say("yes", chat=GROUP, parent_id=sent.id),
        feishu.press(sent, "Yes"),
    )
    assert [each.text or each.action for each in heard] == ["ask @Friend too", "/help", "yes", "y"]
    assert heard[0].material == "In reply to:\nlunch?"
    assert {(each.chat, each.group) for each in heard} == {(GROUP, True)} and feishu.sent == [sent]


async def test_an_empty_list_tells_a_sender_their_id(feishu, start_feishu):
    server = await start_feishu(JINGU_FEISHU_ALLOWED_USER_IDS="")
    assert await hear(feishu, server, feishu.say("hi"), feishu.say("anyone?")) == []
    (hint,) = await eventually(lambda: feishu.sent)
    assert f"JINGU_FEISHU_ALLOWED_USER_IDS={OWNER}" in hint.text
    assert await server.platform.store.count(INBOX) == 0


async def test_a_message_is_handled_once_under_any_event_id_across_a_restart(feishu, running):
    first = feishu.say("once")
    async with running(**feishu.settings()) as server:
        assert len(await hear(feishu, server, first, first)) == 1
    await eventually(lambda: not feishu.sockets)
    async with running(**feishu.settings()) as server:
        assert await hear(feishu, server, feishu.event("im.message.receive_v1", first["event"])) == []


async def test_an_event_that_was_not_stored_is_not_acknowledged(feishu, start_feishu, monkeypatch):
    server, event = await start_feishu(), feishu.say("keep me")

    async def full(*_):
        raise Unavailable("The disk is full.")

    with monkeypatch.context() as patch:
        patch.setattr(server.platform.store, "insert", full)
        await hear(feishu, server, event)
    assert len(await hear(feishu, server, event, feishu.event("im.chat.updated_v1", {}))) == 1
    assert [ack["code"] for ack in feishu.acks] == [500, 200, 200]


async def test_files_pictures_voice_and_forwarded_messages(feishu, start_feishu, ears):
    server = await start_feishu(**ears.settings())
    link, image = {"tag": "a", "text": "this", "href": "https://example.test"}, feishu.file(picture())
    bundle = feishu.say("Merged and Forwarded Message", "merge_forward")
    for inner in (feishu.say("revert all"), feishu.say({"image_key": image}, "image")):
        feishu.messages[id_of(bundle)].append(
            {**feishu.messages[id_of(inner)][0], "upper_message_id": id_of(bundle)}
        )
    post_, file, voice, forwarded = await hear(
        feishu,
        server,
        feishu.say({"title": "See", "content": [[link], [{"tag": "img", "image_key": image}]]}, "post"),
        feishu.say({"file_key": feishu.file(docx(paragraph("计划"))), "file_name": "a.docx"}, "file"),
        feishu.say({"file_key": feishu.file(clip("提醒我")), "duration": 2000}, "audio"),
        bundle,
        feishu.say({"file_key": "gone", "file_name": "b.pdf"}, "file"),
    )
    assert (post_.text, len(post_.files)) == ("See\nthis (https://example.test)", 1)
    assert (file.files[0]["name"], voice.text, voice.spoken) == ("a.docx", "提醒我", True)
    assert (forwarded.text, forwarded.material) == (
        "",
        "Forwarded messages:\nrevert all\n[picture, not opened]",
    )
    assert "cannot read “b.pdf”" in (await eventually(lambda: feishu.sent))[0].text


async def test_typing_is_a_reaction_that_the_answer_removes(feishu, start_feishu):
    server, event = await start_feishu(), feishu.say("hi")
    await hear(feishu, server, event)
    await server.channel.typing(OWNER)
    assert feishu.reactions == {id_of(event): "Typing"}
    await post(feishu, server, plain("hello"))
    await eventually(lambda: not feishu.reactions)


async def test_a_send_outlives_a_stale_token_a_refused_card_and_a_crash_before_it_is_recorded(
    feishu, start_feishu, monkeypatch
):
    server = await start_feishu()
    await hear(feishu, server)
    feishu.tokens += 1
    feishu.fail("/messages", 230099)
    fancy = {"cards": [{**ASK["cards"][0], "blocks": [{"style": "markdown", "text": "**hi**"}]}]}
    sent = await post(feishu, server, fancy)
    assert (sent.text, [*sent.buttons]) == ("hi", ["Yes"])
    send = server.channel.send

    async def twice(*args):
        await send(*args)
        return await send(*args)

    monkeypatch.setattr(server.channel, "send", twice)
    for _ in range(2):
        await post(feishu, server, plain("same words"))
    assert [each.text for each in feishu.sent[1:]] == ["same words"] * 2


async def test_a_message_waits_while_the_user_may_not_be_written_to(feishu, start_feishu):
    server = await start_feishu()
    feishu.fail("/messages", 230013, times=1000)
    await server.outbox.post("key", plain("hello"))
    await eventually(lambda: "Make the app available" in server.channel.status())
    await eventually(server.outbox.trouble)
    feishu.fail("/messages", 0, times=0)
    await hear(feishu, server, feishu.say("hi"))
    await eventually(lambda: feishu.sent and server.channel.status() == "ok")


async def test_a_lost_connection_is_made_again_and_told_through_telegram(feishu, api, start_feishu, clock):
    server = await start_feishu(**api.settings())
    await hear(feishu, server)
    feishu.fail("/endpoint", 1, times=1000, status=503)
    feishu.drop()
    await eventually(lambda: "answered 1" in server.channel.status())
    clock.advance(HOUR)
    await eventually(lambda: api.sent)
    feishu.fail("/endpoint", 0, times=0)
    await eventually(lambda: len(api.sent) == 2)
    assert [sent.text.partition(".")[0] for sent in api.sent] == [
        "Jingu has lost Feishu",
        "Feishu is working again",
    ]
    assert len(await hear(feishu, server, feishu.say("back"))) == 1 and not feishu.sent


async def test_without_the_extra_the_status_names_it(start_feishu, monkeypatch):
    monkeypatch.setitem(sys.modules, "lark_channel.ws", None)
    server = await start_feishu()
    await eventually(lambda: ".[feishu]" in server.channel.status())


async def test_the_probe_gives_the_name_or_the_cause(feishu, environment):
    settings = environment(**feishu.settings()).load(FeishuSettings)
    assert await probe(replace(settings, api_url=f"{feishu.url}/open-apis/")) == "Jingu"
    for change, cause in [
        ({"app_secret": ""}, "Set JINGU_FEISHU_APP_ID and"),
        ({"app_secret": "wrong"}, "Check JINGU_FEISHU_APP_ID"),
        ({"api_url": "feishu"}, "must be a URL"),
        ({"webhook": True}, "ENCRYPT_KEY"),
        ({"allowed_user_ids": ("42",)}, "not an open id"),
    ]:
        with pytest.raises(Misconfigured, match=cause):
            await probe(replace(settings, **change))


SDK_CLIENT = """
import sys
from lark_channel import EventDispatcherHandler, LogLevel
from lark_channel.ws import Client

handler = EventDispatcherHandler.builder("", "").register_p2_im_message_receive_v1(
    lambda data: print(data.event.message.content, flush=True)
)
Client(*sys.argv[1:3], LogLevel.CRITICAL, handler.build(), sys.argv[3]).start()
"""


async def test_the_vendors_own_client_agrees_with_the_stand_in(feishu):
    command = [sys.executable, "-c", SDK_CLIENT, APP_ID, SECRET, feishu.url]
    with subprocess.Popen(command, stdout=subprocess.PIPE, text=True) as client:
        try:
            await eventually(lambda: feishu.pings)
            feishu.push(feishu.say("hello"), pieces=3)
            await eventually(lambda: feishu.acks)
        finally:
            client.kill()
        assert (feishu.acks, client.stdout.read()) == ([{"code": 200}], '{"text": "hello"}\n')
