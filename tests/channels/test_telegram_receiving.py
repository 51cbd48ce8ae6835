import asyncio

import pytest

from jingu.channels.inbox import INBOX
from jingu.platform.clock import DAY, HOUR
from jingu.platform.errors import Unavailable
from jingu.platform.messaging.messages import plain
from tests.standins.telegram import ME
from tests.support import eventually

ASK = {"cards": [{"blocks": [{"style": "text", "text": "?"}], "buttons": [{"label": "Yes", "action": "y"}]}]}
PHOTO = [{"file_id": "f", "file_unique_id": "u", "width": 1, "height": 1}]


async def said(api, server):
    """The texts heard, once everything said so far is through."""
    api.say("end")
    await eventually(lambda: server.heard and any(each.text == "end" for each in server.heard))
    await eventually(lambda: settled(server))
    return [each.text for each in server.heard if each.text != "end"]


async def settled(server):
    return not await server.platform.store.count(INBOX, {"state": "waiting"})


async def test_replies_and_presses_say_which_message_they_mean(api, start, each_store):
    server = await start(**each_store)
    await server.outbox.post("old", {**ASK, "about": "digest:1"})
    await server.outbox.post("new", {**ASK, "about": "digest:2"})
    await eventually(lambda: len(api.sent) == 2)
    press = api.press(api.sent[1], "Yes")
    api.say("撤回 1", reply_to=api.sent[0])
    api.say("hello")
    await eventually(lambda: len(server.heard) == 3 and api.answered)
    assert [(each.text, each.action, each.about) for each in server.heard] == [
        ("", "y", "digest:2"),
        ("撤回 1", "", "digest:1"),
        ("hello", "", ""),
    ]
    assert {(e.channel, e.chat, e.user, e.group) for e in server.heard} == {("telegram", "42", "42", False)}
    assert api.answered == [press["callback_query"]["id"]]


async def test_strangers_get_silence_and_leave_nothing_stored(api, start):
    server = await start()
    await server.outbox.post("ask", ASK)
    await eventually(lambda: api.sent)
    api.say("adopt all", user=7)
    api.press(api.sent[0], "Yes", user=7)
    assert await said(api, server) == []
    assert (len(api.sent), api.answered, await server.platform.store.count(INBOX)) == (1, [], 1)


async def test_an_empty_list_admits_nobody_and_tells_a_sender_their_id_now_and_then(api, start, clock):
    server = await start(allowed=())
    api.say("/start", user=2**51)
    api.say("anyone?", user=2**51)
    api.say("/start", user=8, chat=-5)
    await eventually(lambda: api.sent and not api.pending)
    assert len(api.sent) == 1
    assert f"JINGU_TELEGRAM_ALLOWED_USER_IDS={2**51}" in api.sent[0].text
    clock.advance(HOUR)
    api.say("again", user=2**51)
    await eventually(lambda: len(api.sent) == 2)
    assert "JINGU_TELEGRAM_ALLOWED_USER_IDS" in server.channel.status()
    assert server.heard == server.outbox.owner_routes() == []


async def test_in_a_group_only_what_is_meant_for_the_bot_is_heard(api, start):
    server, name = await start(), ME["username"]
    await server.outbox.post("ask", ASK, ["telegram:-5"])
    await eventually(lambda: api.sent)
    for text in ("chatter", "/help@other_bot", f"@{name}2 hi", f"me@{name}", "/usr/bin is full"):
        api.say(text, chat=-5)
    api.say(f"@{name} revert", user=7, chat=-5)
    api.say(None, chat=-5, photo=PHOTO)
    for text in (f"/why@{name.upper()} add", "/help", f"@{name}, revert 2", f"撤回@{name}"):
        api.say(text, chat=-5)
    api.say("yes", reply_to=api.sent[0])
    assert await said(api, server) == ["/why add", "/help", "revert 2", "撤回", "yes"]
    assert {(each.chat, each.group) for each in server.heard if each.text != "end"} == {("-5", True)}
    assert len(api.sent) == 1


async def test_edits_and_service_messages_are_passed_over(api, start):
    api.push({"edited_message": {**api.say("first")["message"], "text": "edited"}})
    api.say(None, voice={"a_shape": "that the library does not know"})
    api.say(None, message_auto_delete_timer_changed={"message_auto_delete_time": 60})
    assert await said(api, await start()) == ["first"]
    await eventually(lambda: api.sent)
    assert ["I cannot read “voice clip”" in sent.text for sent in api.sent] == [True]


async def test_a_repeat_is_handled_once_and_ids_may_jump_back(api, serving):
    async with serving() as server:
        first = api.say("one")
        assert await said(api, server) == ["one"]
    api.pending.clear()
    async with serving() as server:
        api.push(first)
        await eventually(lambda: not api.pending)
        api.next_update_id = first["update_id"]
        api.say("two")
        assert await said(api, server) == ["two"]


async def test_an_update_is_not_confirmed_until_it_is_stored(api, start, monkeypatch):
    server = await start()
    insert, refused = server.platform.store.insert, []

    async def flaky(collection, document):
        if collection is INBOX and not refused:
            refused.append(document)
            raise Unavailable("The disk is full.")
        return await insert(collection, document)

    monkeypatch.setattr(server.platform.store, "insert", flaky)
    api.say("keep me")
    assert await said(api, server) == ["keep me"]
    assert refused


@pytest.mark.parametrize("still_allowed", [True, False])
async def test_confirmed_updates_outlive_a_stop_in_the_middle(api, serving, still_allowed):
    begun = []

    async def hang(incoming):
        begun.append(incoming)
        await asyncio.Event().wait()

    async with serving(hang, allowed=(42, 43)):
        api.say("one", user=43)
        api.say("two", user=43)
        await eventually(lambda: begun and not api.pending)
    async with serving(allowed=(42, 43) if still_allowed else (42,)) as server:
        assert await said(api, server) == (["one", "two"] if still_allowed else [])
        assert (begun[0] in server.heard) == still_allowed


async def test_a_slow_chat_keeps_its_order_and_holds_up_nothing_else(api, start):
    release, done = asyncio.Event(), []

    async def receive(incoming):
        if incoming.text == "slow":
            await release.wait()
        done.append(incoming.text or incoming.action)

    server = await start(receive, allowed=(42, 43))
    await server.outbox.post("ask", ASK, ["telegram:42"])
    await eventually(lambda: api.sent)
    api.say("slow")
    api.press(api.sent[0], "Yes")
    api.say("other", user=43)
    await eventually(lambda: done and api.answered and not api.pending)
    release.set()
    await eventually(lambda: len(done) == 3)
    assert done == ["other", "slow", "y"]


async def test_an_update_that_keeps_failing_is_reported_and_passed_over(api, start):
    tried = []

    async def receive(incoming):
        tried.append(incoming.text)
        if incoming.text == "bad":
            raise Unavailable("The model is away.")

    await start(receive)
    api.say("bad")
    api.say("good")
    await eventually(lambda: "good" in tried and api.sent)
    assert tried == ["bad", "bad", "bad", "good"]
    assert "“bad” in 3 tries: The model is away." in api.sent[0].text


async def test_pruning_keeps_what_telegram_could_still_repeat(api, start, clock):
    server = await start()
    await said(api, server)
    assert await server.channel.prune(clock.now()) == 0
    clock.advance(3 * DAY)
    assert await server.channel.prune(clock.now()) == 1


async def test_a_second_server_sends_but_polls_only_when_the_first_stops(api, serving, mongodb, tmp_path):
    shared = {"JINGU_MONGODB_URL": f"{mongodb}/telegram_pair", "JINGU_VAULT_KEY": "A" * 43 + "="}
    async with serving(**shared) as first:
        await said(api, first)
        async with serving(**shared, JINGU_HOME=tmp_path / "second") as second:
            await eventually(lambda: second.channel.status() == "ok")
            assert await second.channel.send("42", plain("hi"), 0)
            polls = len(api.called("getUpdates"))
            await eventually(lambda: len(api.called("getUpdates")) >= polls + 2)
            assert api.conflicts == 0
            await first.channel.close()
            api.say("later")
            await eventually(lambda: "later" in [each.text for each in first.heard + second.heard])
