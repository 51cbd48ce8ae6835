import base64

import pytest

from jingu.platform.clock import HOUR, MINUTE
from jingu.platform.settings import Environment
from jingu.triggers.mail import parse_mail
from tests.standins.imap import PASSWORD, ImapServer
from tests.triggers.support import add, later

POLL = 5 * MINUTE


def mail(subject, more=""):
    return f"From: ann@example.test\r\nSubject: {subject}\r\n{more}\r\nHello\r\n".encode()


def subjects(phone):
    return [text.removeprefix("Mail from ann@example.test: ") for text in phone.texts]


@pytest.fixture
def imap(clock):
    with ImapServer(now=clock.now) as server:
        yield server


@pytest.mark.parametrize(("scheme", "password"), [("imaps", PASSWORD), ("imap+starttls", "密码 123456")])
async def test_new_mail_fires_once_and_stays_unread(start, phone, scheme, password):
    with ImapServer(scheme, password) as imap:
        imap.tells_next_uid = scheme == "imaps"
        imap.deliver(mail("Old"))
        jingu = await start(**imap.settings())
        await add(jingu, "mail")
        imap.deliver(mail("New"))
        await later(jingu, 0, POLL)
        await jingu.stop()
        imap.deliver(mail("While down"))
        await jingu.start()
        await later(jingu, HOUR, POLL)
    assert subjects(phone) == ["New", "While down"]
    assert not any(stored.seen for stored in imap.folders["INBOX"])
    assert not any(command.startswith("SELECT") for command in imap.commands)


async def test_a_renumbered_folder_repeats_nothing_and_loses_nothing(start, imap, phone):
    imap.next_uid = 500
    imap.deliver(mail("Before the trigger"))
    jingu = await start(**imap.settings())
    await later(jingu, MINUTE)
    await add(jingu, "mail")
    imap.deliver(mail("Seen"))
    await later(jingu, MINUTE)
    imap.deliver(mail("Unseen"))
    imap.renumber()
    await later(jingu, POLL)
    imap.deliver(mail("After"))
    await later(jingu, POLL)
    assert subjects(phone) == ["Seen", "Unseen", "After"]


async def test_a_backlog_in_another_folder_is_matched_to_its_end(start, imap, phone):
    imap.folders["&U9F5aA-"] = []
    jingu = await start(**imap.settings())
    trigger = await add(jingu, "mail 发票", match="invoice")
    for number in range(45):
        imap.deliver(mail(f"INVOICE {number}" if number % 22 == 0 else f"Other {number}"), "&U9F5aA-")
    await jingu.call("PATCH", f"/triggers/{trigger['id']}", {"when": "mail 发票 every 1h"})
    await jingu.settle()
    assert sorted(subjects(phone)) == ["INVOICE 0", "INVOICE 22", "INVOICE 44"]


async def test_a_wrong_setting_is_named_when_the_trigger_is_made(start, imap):
    jingu = await start(**imap.settings())
    assert "cannot open the folder 'Nope'" in (await add(jingu, "mail Nope", 422))["detail"]
    for settings, cause in [
        (imap.settings("wrong password"), "refused the login"),
        ({"JINGU_IMAP_CA_FILE": ""}, "JINGU_IMAP_CA_FILE"),
    ]:
        await jingu.restart(**settings)
        assert cause in (await add(jingu, "mail", 422))["detail"]
    imap.oauth_only = True
    await jingu.restart()
    assert "Outlook and Microsoft 365 accept only OAuth" in (await add(jingu, "mail", 422))["detail"]


async def test_a_server_that_stays_away_becomes_one_to_do_and_no_mail_is_lost(start, imap, phone):
    jingu = await start(**imap.settings())
    path = f"/triggers/{(await add(jingu, 'mail'))['id']}"
    imap.away = True
    imap.deliver(mail("Meanwhile"))
    await later(jingu, 0, MINUTE, 4 * MINUTE)
    assert await jingu.items("/todos") == []
    await later(jingu, 16 * MINUTE, HOUR)
    assert "maintenance" in (await jingu.get(path))["problem"]
    imap.away = False
    await later(jingu, HOUR)
    assert (subjects(phone), (await jingu.get(path))["problem"]) == (["Meanwhile"], "")
    assert ["cannot be checked" in todo["text"] for todo in await jingu.items("/todos")] == [True]


@pytest.mark.parametrize(
    ("text", "codec", "declared"),
    [
        ("朱镕基的发票", "gbk", "gb2312"),
        ("請求書です", "iso-2022-jp", "ISO-2022-JP"),
        ("Счёт готов", "koi8-r", "koi8-r"),
        ("청구서 똠", "cp949", "ks_c_5601-1987"),
        ("Café “5 €”", "cp1252", "iso-8859-1"),
        ("Grüße 😀", "utf-8", "us-ascii"),
        ("发票已开具", "gbk", "no-such-charset"),
    ],
)
def test_any_charset_is_read(text, codec, declared):
    packed = base64.b64encode(text.encode(codec)).decode()
    data = (
        f"Subject: Re: =?{declared}?B?{packed}?=\r\nContent-Type: text/plain; charset={declared}\r\n"
        f"Content-Transfer-Encoding: base64\r\n\r\n{packed}"
    )
    event = parse_mail(data.encode(), Environment({}))
    assert (event["subject"], event["text"]) == (f"Re: {text}", text)


def test_raw_headers_html_and_attachments_are_read():
    data = (
        "From: 张三 <z@example.test>\nSubject: =?utf-8?B?5Y8=?=\n =?utf-8?B?kQ==?=\n"
        "Content-Type: multipart/mixed; boundary=b\n\n"
        "--b\nContent-Type: text/html\n\n<style>x</style><p>A &amp; B</p>\n"
        "--b\nContent-Type: text/plain\nContent-Disposition: attachment; filename*=utf-8''%E7%A5%A8.txt\n\nNot this"
    )
    event = parse_mail(data.encode(), Environment({}))
    assert event["summary"] == "Mail from 张三 <z@example.test>: 发"
    assert (event["text"], event["attachments"]) == ("A & B", ["票.txt"])


def test_jingus_own_reports_and_automatic_replies_start_no_loop():
    ours = Environment({"JINGU_SMTP_URL": "smtps://ann%40example.test:password@mail.example.test"})
    generated = mail("Report", "Auto-Submitted: auto-generated\r\n")
    assert parse_mail(generated, ours) is None
    assert parse_mail(mail("Away", "Auto-Submitted: auto-replied\r\n"), Environment({})) is None
    assert parse_mail(generated, Environment({}))["subject"] == "Report"
    assert parse_mail(mail("A note to myself"), ours)["subject"] == "A note to myself"
