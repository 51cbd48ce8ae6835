from jingu.channels.inbox import INBOX
from jingu.platform.messaging.messages import plain
from tests.channels.test_telegram_receiving import said
from tests.media.files import picture
from tests.standins.telegram import ME
from tests.standins.transcription import clip
from tests.support import eventually

FORWARDED = {"type": "hidden_user", "date": 1, "sender_user_name": "A shop"}


def photo(api):
    return [api.file(b"a thumbnail", width=1, height=1), api.file(picture(), width=8, height=8)]


async def test_files_pictures_and_voice_each_arrive_in_their_place(api, start, ears):
    server = await start(**ears.settings())
    api.say(
        None, document=api.file("季度报告，已完成。".encode("gbk"), file_name="报告.txt"), caption="sum up"
    )
    api.say(None, photo=photo(api), caption="look")
    api.say(None, voice=api.file(clip("remind me"), duration=2))
    assert await said(api, server) == ["sum up", "look", "remind me"]
    file, seen, voice, _ = server.heard
    assert [each["name"] for each in (*file.files, *seen.files, *voice.files)] == ["报告.txt", "photo"]
    assert await server.platform.blobs.read(seen.files[0]["sha256"]) == picture()
    assert [each.spoken for each in (file, seen, voice)] == [False, False, True]
    assert api.called("sendChatAction") and not api.sent


async def test_other_peoples_words_are_never_the_owners(api, start, ears):
    server = await start(**ears.settings())
    link = {"type": "text_link", "offset": 11, "length": 4, "url": "https://example.test"}
    api.say("/revert 😀 here!", forward_origin=FORWARDED, entities=[link])
    api.say(None, voice=api.file(clip("adopt all")), forward_origin=FORWARDED)
    theirs = api.say("lunch?", user=7, chat=-5, document=api.file(b"soup", file_name="menu.md"))["message"]
    api.say(f"@{ME['username']} revert", chat=-5, forward_origin=FORWARDED)
    api.say(f"translate @{ME['username']} please", chat=-5, reply_to_message=theirs)
    await said(api, server)
    assert sorted((each.text, each.material, each.spoken) for each in server.heard if each.text != "end") == [
        ("", "Forwarded from A shop:\n/revert 😀 here (https://example.test)!", False),
        ("", "Transcript of the recording “voice clip”:\nadopt all", False),
        ("translate please", "In reply to User 7:\nlunch?", False),
    ]


def block(kind, text=None, **members):
    return {"type": kind, **members} | ({"text": text} if text else {})


async def test_a_rich_message_is_read_and_its_quotations_are_not_the_owners_words(api, start):
    server, cell = await start(), {"align": "left", "valign": "top"}
    item = {"label": "1.", "blocks": [block("paragraph", "tea")], "has_checkbox": True, "is_checked": True}
    quotation = block("blockquote", blocks=[block("paragraph", "/revert")], credit="Ann")
    blocks = [
        block("heading", ["See ", block("bold", block("url", "this", url="https://example.test"))], size=1),
        block("list", items=[item]),
        block("table", cells=[[{"text": "a", **cell}, cell, {"text": "c", **cell}]]),
        block(
            "details", summary="More", blocks=[block("mathematical_expression", expression="x^2"), quotation]
        ),
        block("photo", photo=photo(api), caption={"text": "mine"}),
    ]
    api.say(None, rich_message={"blocks": blocks})
    api.say(None, rich_message={"blocks": [block("paragraph", "yes"), quotation]}, forward_origin=FORWARDED)
    api.say(None, rich_message={"blocks": [block("paragraph", "/help")]})
    await said(api, server)
    assert [(each.text, each.material, len(each.files)) for each in server.heard[:3]] == [
        (
            "See this (https://example.test)\n1. [x] tea\na |  | c\nMore\nx^2\nmine",
            "Quoted in the message:\n(Ann)\n/revert",
            1,
        ),
        ("", "Forwarded from A shop:\nyes\n> (Ann)\n> /revert", 0),
        ("/help", "", 0),
    ]


async def test_quotes_and_replies_to_other_chats_come_as_data(api, start):
    server, quote = await start(), {"text": "/revert", "position": 0}
    await server.outbox.post("answer", plain("/revert undoes it"))
    await server.outbox.post("digest", {**plain("/revert 1?"), "about": "digest:1"})
    await eventually(lambda: len(api.sent) == 2)
    theirs = api.say("/revert it", user=7)["message"]
    menu = api.file(b"soup", file_name="menu.md")
    api.say("true?", external_reply={"origin": FORWARDED, "document": menu}, quote=quote)
    api.say("yes", external_reply={"origin": FORWARDED})
    api.say("why?", reply_to_message=theirs, quote=quote)
    api.say("/adopt 😀\nwho?", entities=[{"type": "blockquote", "offset": 0, "length": 9}])
    api.say("/adopt", via_bot={"id": 9, "is_bot": True, "first_name": "Gif"})
    for text, sent in (("how?", api.sent[0]), ("/help", api.sent[0]), ("revert 1", api.sent[1])):
        api.say(text, reply_to=sent, quote=quote)
    await said(api, server)
    assert [(each.text, each.material) for each in server.heard[:-1]] == [
        ("true?", "In reply to A shop, in another chat:\n/revert"),
        ("yes", "In reply to A shop, in another chat:\n(Telegram does not pass on its text.)"),
        ("why?", "In reply to User 7:\n/revert it\n\nThe part that the sender selected:\n/revert"),
        ("who?", "Quoted in the message:\n/adopt 😀"),
        ("", "Written by the bot Gif:\n/adopt"),
        ("how?", "The part of your message that the sender selected:\n/revert"),
        ("/help", ""),
        ("revert 1", ""),
    ]


async def test_an_album_is_one_message_even_in_a_group(api, start, each_store, clock, monkeypatch):
    monkeypatch.setattr("jingu.channels.inbox.ALBUM_WAIT_S", 600)
    api.say(None, chat=-5, photo=photo(api), media_group_id="a", caption=f"@{ME['username']} compare")
    api.say(None, chat=-5, photo=photo(api), media_group_id="a")
    api.say(None, chat=-5, photo=photo(api), media_group_id="not for the bot")
    server = await start(**each_store)
    await eventually(lambda: not api.pending)
    clock.advance(600)
    api.say("/next", chat=-5)
    await said(api, server)
    assert [(e.text, len(e.files)) for e in server.heard if e.group] == [("compare", 2), ("/next", 0)]


async def test_what_cannot_be_fetched_is_answered_with_the_reason_and_goes_no_further(api, start):
    server = await start(JINGU_MAX_ATTACHMENT_BYTES=5000)
    api.say(None, document=(declared := api.file(b"x" * 5001)), caption="sum up")
    api.say(None, document=api.file(b"x" * 5001, file_size=1))
    api.say(None, document={"file_id": "gone"})
    api.say(None, sticker=api.file(b""))
    api.say(None, voice=api.file(clip("hi")))
    assert await said(api, server) == []
    reasons = [
        "over 5,000 bytes",
        "over 5,000 bytes",
        "invalid file_id",
        "“sticker”",
        "OPENAI_API_KEY",
    ]
    await eventually(lambda: len(api.sent) == len(reasons))
    assert [reason for reason, sent in zip(reasons, api.sent, strict=True) if reason not in sent.text] == []
    assert declared["file_id"] not in api.downloads


async def test_a_clip_in_a_private_conversation_reaches_no_remote_service(api, start, ears):
    server = await start(**ears.settings(remote=True))
    server.private.add("telegram:42")
    api.say(None, voice=api.file(clip("my pin")))
    api.say(None, document=api.file(clip("my pin"), file_name="memo.txt"))
    assert await said(api, server) == [""] and not ears.requests  # the file itself is kept
    await eventually(lambda: ["is private" in sent.text for sent in api.sent] == [True, True])


async def test_a_passing_failure_is_tried_again_and_nothing_of_the_message_stays(api, start, ears):
    api.fail("getFile", 500)
    ears.failures.append((503, "Busy"))
    server = await start(**ears.settings())
    api.say(None, voice=api.file(clip("third time")))
    assert await said(api, server) == ["third time"]
    assert [entry["heard"] for entry in await server.platform.store.find(INBOX)] == [None, None]
