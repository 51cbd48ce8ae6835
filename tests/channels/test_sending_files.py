from jingu.platform.messaging.messages import plain
from tests.agent.scripts import call, script
from tests.media.files import picture
from tests.standins.feishu import GROUP, OWNER
from tests.standins.telegram import ME
from tests.support import eventually

FAKE_PICTURE = b"\x89PNG but broken"


async def message_with(platform, files):
    stored = [
        {"name": n, "size": len(data), "sha256": await platform.blobs.put(data)} for n, data in files.items()
    ]
    gone = {"name": "gone.txt", "size": 1, "sha256": "0" * 64}
    return {**plain("Here."), "files": [*stored, {**gone, "name": "huge.zip", "size": 10**8}, gone]}


async def test_telegram_gets_photos_and_documents_once_each_and_a_notice_for_the_rest(api, start):
    server, files = await start(), {"a.png": picture(), "wide.png": picture((500, 2)), "报告.csv": b"1,2"}
    api.fail("sendDocument", 429, retry_after=0.01)
    await server.outbox.post("k", await message_with(server.platform, files))
    await eventually(lambda: len(api.sent) == 6)
    text, photo, wide, table, huge, gone = api.sent
    assert (text.text, [photo.photo, wide.document, table.document]) == ("Here.", list(files.items()))
    assert "too large" in huge.text and "no longer stored" in gone.text


async def test_feishu_gets_images_and_files_but_never_in_a_group(feishu, start_feishu):
    server, files = await start_feishu(), {"a.png": picture(), "b.png": FAKE_PICTURE, "报告.csv": b"1,2"}
    await server.outbox.post("k", await message_with(server.platform, files), [f"feishu:{GROUP}"])
    await eventually(lambda: len(feishu.sent) == 7)
    assert [sent.text for sent in feishu.sent if sent.chat == GROUP] == ["Here."]
    _, *sent, huge, _ = [sent for sent in feishu.sent if sent.chat == OWNER]
    assert [(each.kind, *feishu.uploads[each.card[f"{each.kind}_key"]]) for each in sent] == [
        ("image", "", picture()),
        ("file", "b.png", FAKE_PICTURE),
        ("file", "报告.csv", b"1,2"),
    ]
    assert "too large" in huge.text


async def test_a_file_asked_for_in_a_group_goes_to_the_chat_of_whoever_asked(api, make_jingu, model):
    script(model, call("send_file", path="uploads/a.bin"), "Sent.")
    await make_jingu(background=True, **model.settings(), **api.settings((7, 42)))
    document = api.file(b"\0\1\2" * 9, file_name="../../a.bin")
    api.say(None, chat=-5, document=document, caption=f"@{ME['username']} send it back")
    await eventually(lambda: len(api.sent) == 3)
    assert [(sent.chat, sent.document) for sent in api.sent if sent.document] == [
        (42, ("a.bin", b"\0\1\2" * 9))
    ]
    assert [sent.text for sent in api.sent if sent.chat == -5] == ["Sent."]
