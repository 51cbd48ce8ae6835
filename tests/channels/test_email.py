import base64

import pytest

from jingu.channels.email import Email, EmailSettings, probe
from jingu.platform.base import open_platform
from jingu.platform.clock import HOUR
from jingu.platform.errors import Misconfigured, Unavailable
from jingu.platform.messaging.messages import plain
from jingu.platform.messaging.outbox import DELIVER, OUTBOX
from tests.channels.test_sending_files import message_with
from tests.standins.smtp import OWNER, PASSWORD, USER, Mailbox
from tests.support import eventually


@pytest.fixture
def mailbox():
    with Mailbox() as mailbox:
        yield mailbox


def attach(platform):
    platform.jobs.handle(DELIVER, platform.outbox.deliver)
    platform.outbox.attach(channel := Email(platform, platform.env.load(EmailSettings)))
    return channel


@pytest.fixture
def post(make_platform, mailbox):
    """Posts one message with these settings, makes one attempt, and returns the platform."""

    async def post(message, **values):
        platform = await make_platform(**{**mailbox.settings(), **values})
        attach(platform)
        await platform.outbox.post("key", message)
        await platform.jobs.drain()
        return platform

    return post


async def states(platform):
    return {letter["route"]: letter["state"] for letter in await platform.store.find(OUTBOX)}


@pytest.mark.parametrize("scheme", ["smtp+starttls", "smtps", "smtp"])
async def test_a_report_arrives_with_text_html_and_its_chart(make_platform, scheme):
    chart = b"\x89PNG" + bytes(range(256))
    report = {
        **plain("本周 " * 500 + "\n.\nend"),
        "subject": "周报: week 52",
        "html": '<img src="cid:chart">',
        "images": {"chart": base64.b64encode(chart).decode()},
    }
    with Mailbox(scheme) as mailbox:
        platform = await make_platform(**mailbox.settings())
        channel = attach(platform)
        platform.jobs.start()
        await platform.outbox.post("report", report)
        await eventually(lambda: platform.store.count(OUTBOX, {"state": "sent"}))
    (mail,) = mailbox.messages
    assert (mail["Subject"], mail["To"], mail["From"]) == ("周报: week 52", OWNER, f"Jingu <{USER}>")
    assert mail.get_body("plain").get_content().splitlines() == ["本周 " * 500, ".", "end"]
    assert mail.get_body("html").get_content().strip() == report["html"]
    assert [(p["Content-ID"], p.get_content()) for p in mail.walk() if p["Content-ID"]] == [
        ("<chart>", chart)
    ]
    assert channel.status() == "ok"


async def test_files_are_attached_and_one_that_cannot_be_is_named(make_platform, mailbox):
    platform, files = await make_platform(**mailbox.settings()), {"报告.pdf": b"%PDF-\0", "a.eml": b"\xff\n"}
    attach(platform)
    await platform.outbox.post("key", await message_with(platform, files))
    await platform.jobs.drain()
    (mail,) = mailbox.messages
    assert {part.get_filename(): part.get_content() for part in mail.iter_attachments()} == files
    assert "“huge.zip”. It is too large" in mail.get_body("plain").get_content()


@pytest.mark.parametrize(
    "subject", ["a\r\nBcc: x@example.test", "=?utf-8?q?a=0ABcc:_x?=", "a\u2028\ud800\0b"]
)
async def test_text_stays_text_in_headers_and_html(post, mailbox, subject):
    blocks = [{"style": style, "text": "+<script>\ud800"} for style in ("title", "text", "code", "diff")]
    blocks.append({"style": "markdown", "text": "**hi** <script> ![x](http://example.test/leak)"})
    await post({"cards": [{"blocks": blocks, "buttons": []}], "subject": subject})
    (mail,) = mailbox.messages
    page = mail.get_body("html").get_content()
    assert "Bcc" not in mail and len(mail["Subject"].splitlines()) == 1
    assert page.count("&lt;script&gt;") == 5 and "<strong>hi</strong>" in page and "<img" not in page


async def test_addresses_and_passwords_may_be_written_as_people_write_them(post, mailbox):
    await post(
        plain("First line\nmore"),
        JINGU_SMTP_URL=f"SMTP+STARTTLS://{USER}:{PASSWORD}@127.0.0.1:{mailbox.port}/",
        JINGU_OWNER_EMAIL="Me <me@Example.test>; me@example.test, li@例子.test",
        JINGU_SMTP_FROM="金箍 <bot@example.test>",
    )
    assert sorted(mail["To"] for mail in mailbox.messages) == ["li@xn--fsqu00a.test", "me@example.test"]
    assert {(m["From"], m["Subject"]) for m in mailbox.messages} == {
        ("金箍 <bot@example.test>", "First line")
    }


async def test_mail_waits_for_a_server_that_is_down(post, mailbox, clock):
    mailbox.stop()
    platform = await post(plain("hello"))
    assert "Cannot reach" in platform.outbox.channels["email"].status()
    mailbox.start()
    clock.advance(HOUR)
    await platform.jobs.drain()
    assert (len(mailbox.messages), platform.outbox.channels["email"].status()) == (1, "ok")


async def test_a_wrong_password_keeps_mail_until_a_restart_corrects_it(mailbox, environment, clock):
    async with open_platform(environment(**mailbox.settings(password="wrong-secret")), clock) as platform:
        channel = attach(platform)
        await platform.outbox.post("key", plain("hello"))
        await platform.jobs.drain()
        assert "password" in channel.status() and "wrong-secret" not in channel.status()
    clock.advance(HOUR)
    async with open_platform(environment(**mailbox.settings()), clock) as platform:
        attach(platform)
        await platform.outbox.post("key", plain("hello"))
        await platform.jobs.drain()
    assert len(mailbox.messages) == 1


async def test_a_retry_keeps_its_message_id_and_a_like_mail_gets_another(post, mailbox, clock):
    mailbox.replies.append("451 4.3.0 Try later")
    platform = await post(plain("same"))
    clock.advance(HOUR)
    await platform.outbox.post("another", plain("same"))
    await platform.jobs.drain()
    refused, retried, other = (mail["Message-ID"] for mail in mailbox.offered)
    assert refused == retried != other


@pytest.mark.parametrize(
    ("reply", "state"),
    [
        ("550 5.1.1 No such user", "failed"),
        ("450 4.2.0 Greylisted", "waiting"),
        ("554 5.7.1 Relay access denied", "waiting"),
        ("552 5.2.2 Mailbox full", "waiting"),
    ],
)
async def test_one_refused_recipient_costs_the_others_nothing(post, mailbox, reply, state):
    mailbox.refused["b@example.test"] = reply
    platform = await post(plain("hello"), JINGU_OWNER_EMAIL=f"b@example.test,{OWNER}")
    assert await states(platform) == {"email:b@example.test": state, f"email:{OWNER}": "sent"}
    assert reply in platform.outbox.channels["email"].status()


async def test_a_mail_that_can_never_go_does_not_block_the_next(post, mailbox):
    mailbox.replies.append("554 5.6.0 Bad content")
    platform = await post(plain("refused"))
    await platform.outbox.post("broken", {**plain("broken"), "html": "x", "images": {"chart": "a"}})
    await platform.outbox.post("next", plain("next"))
    await platform.jobs.drain()
    assert [mail["Subject"] for mail in mailbox.messages] == ["next"]


async def test_the_password_is_withheld_from_a_server_without_starttls(environment):
    with Mailbox("smtp") as mailbox:
        values = mailbox.settings()
        values["JINGU_SMTP_URL"] = values["JINGU_SMTP_URL"].replace("smtp:", "smtp+starttls:")
        with pytest.raises(Misconfigured, match="STARTTLS"):
            await probe(environment(**values).load(EmailSettings))
    assert mailbox.logins == []


@pytest.mark.parametrize(
    ("values", "cause"),
    [
        ({"JINGU_SMTP_URL": "smtp://me:hunter22@mail.invalid"}, "unencrypted"),
        ({"JINGU_SMTP_URL": "me:hunter22@mail.invalid"}, "smtps://"),
        ({"JINGU_SMTP_URL": "smtps://me:hunter22"}, "host name"),
        ({"JINGU_SMTP_URL": "smtps://me@mail.invalid"}, "no password"),
        ({"JINGU_OWNER_EMAIL": ""}, "JINGU_OWNER_EMAIL"),
        ({"JINGU_OWNER_EMAIL": "me.example.test"}, "not an email address"),
        ({"JINGU_SMTP_FROM": "Jingu"}, "JINGU_SMTP_FROM"),
    ],
)
async def test_status_names_a_bad_setting(make_platform, values, cause):
    good = {"JINGU_SMTP_URL": "smtps://mail.invalid", "JINGU_OWNER_EMAIL": OWNER}
    status = attach(await make_platform(**{**good, **values})).status()
    assert cause in status and "hunter22" not in status


async def test_the_probe_sends_nothing_and_names_what_is_wrong(mailbox, environment):
    def settings(**values):
        return environment(**{**mailbox.settings(), **values}).load(EmailSettings)

    await probe(settings())
    assert (mailbox.logins, mailbox.offered) == ([USER], [])
    mailbox.refused["b@example.test"] = "550 No such user"
    for values, cause in [
        ({"JINGU_SMTP_CA_FILE": ""}, "not trusted.*JINGU_SMTP_CA_FILE"),
        ({"JINGU_SMTP_CA_FILE": "absent.pem"}, "readable PEM"),
        ({"JINGU_SMTP_URL": f"smtp://127.0.0.1:{mailbox.port}"}, "encryption or a login"),
        ({"JINGU_OWNER_EMAIL": "b@example.test"}, "b@example.test"),
        (mailbox.settings(password="wrong"), "password"),
    ]:
        with pytest.raises(Misconfigured, match=cause):
            await probe(settings(**values))
    with pytest.raises(Unavailable, match="port 465"):
        await probe(settings(JINGU_SMTP_URL=f"smtps://127.0.0.1:{mailbox.port}"))
