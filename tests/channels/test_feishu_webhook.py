"""The whole product, with Feishu calling its webhook."""

import time

import pytest

from jingu.channels.inbox import INBOX
from jingu.platform.clock import DAY
from tests.standins.feishu import OWNER, SECRET

PATH = "/channels/feishu"


@pytest.fixture
async def hooked(make_jingu, feishu):
    jingu = await make_jingu(**feishu.settings(webhook=True), JINGU_FEISHU_VERIFICATION_TOKEN="verify-me")
    del jingu.http.headers["Authorization"]
    return jingu


async def test_a_message_is_answered_once_with_the_secret_in_the_vault(make_jingu, feishu):
    jingu = await make_jingu(**{**feishu.settings(webhook=True), "JINGU_FEISHU_APP_SECRET": ""})
    await jingu.services.platform.vault.set("JINGU_FEISHU_APP_SECRET", SECRET, [], actor="owner")
    request = feishu.signed(feishu.say("/help"))
    for _ in range(2):
        await jingu.restart()
        assert (await jingu.http.post(PATH, **request)).status_code == 200
        await jingu.settle()
    assert [(sent.chat, "revert" in sent.text) for sent in feishu.sent] == [(OWNER, True)]
    assert feishu.connections == 0


async def test_the_challenge_is_echoed_only_under_the_right_key(hooked, feishu):
    challenge = {"type": "url_verification", "challenge": "c-1", "token": "verify-me"}
    answer = await hooked.http.post(PATH, content=feishu.signed(challenge)["content"])
    assert answer.json() == {"challenge": "c-1"}
    assert (await hooked.http.post(PATH, **feishu.signed(challenge, key="other"))).status_code == 401


async def test_what_is_not_signed_fresh_and_well_formed_is_refused(hooked, feishu):
    event = feishu.say("adopt all")
    good = feishu.signed(event)
    unknown = [
        {"json": event},
        {"content": good["content"]},
        {**good, "content": feishu.signed(feishu.say("revert all"))["content"]},
        feishu.signed(event, key="another key"),
        *({**good, "content": body} for body in ("", "[]", '{"encrypt": 1}', '{"encrypt": "AAAA"}', b"\xff")),
    ]
    answers = [await hooked.http.post(PATH, **request) for request in unknown]
    assert {(answer.status_code, answer.text) for answer in answers} == {(401, answers[0].text)}
    for request, status, cause in [
        (feishu.signed(event, at=time.time() - DAY), 401, "stale"),
        (feishu.signed({**event, "header": {**event["header"], "token": "x"}}), 401, "VERIFICATION_TOKEN"),
        ({"content": b" " * 2_000_000}, 413, "at most"),
    ]:
        answer = await hooked.http.post(PATH, **request)
        assert answer.status_code == status and cause in answer.text
    assert await hooked.services.platform.store.count(INBOX) == 0


@pytest.mark.parametrize(("webhook", "statuses"), [("true", {401}), ("false", {404, 405})])
async def test_without_a_key_or_the_switch_the_route_takes_nothing(make_jingu, feishu, webhook, statuses):
    jingu = await make_jingu(**feishu.settings(), JINGU_FEISHU_WEBHOOK=webhook)
    assert (await jingu.http.post(PATH, **feishu.signed(feishu.say("hi"), key=""))).status_code in statuses
