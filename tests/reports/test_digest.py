import base64
import random

import pytest

from jingu.platform.clock import HOUR
from jingu.platform.messaging.messages import Incoming, as_text
from jingu.platform.messaging.outbox import Outbox
from jingu.reports.commands import read_command, read_commands
from tests.improver.scripts import Script
from tests.samples import PRICE, shipping_on_trial
from tests.support import eventually


@pytest.fixture
async def jingu(make_jingu, bot):
    jingu = await make_jingu(background=True, **bot.settings())
    await eventually(lambda: bot.called("getUpdates"))
    await jingu.settle()
    return jingu


async def answer_to(bot, act, *args, **options):
    before = len(bot.sent)
    act(*args, **options)
    return (await eventually(lambda: bot.sent[before:]))[0]


async def live(jingu, *names):
    return [(await jingu.get(f"/skills/{name}"))["version"] for name in names]


async def on_the_hour(jingu):
    await jingu.services.platform.schedule.tick()
    await jingu.settle()


async def test_the_digest_is_silent_with_nothing_to_say_and_comes_once_a_slot(
    make_jingu, each_store, bot, clock
):
    clock.set(1_800_000_000)
    jingu = await make_jingu(**each_store, **bot.settings())
    await on_the_hour(jingu)
    await shipping_on_trial(jingu, "one")
    await jingu.restart()
    await on_the_hour(jingu)
    assert bot.sent == []
    for _ in range(2):
        clock.advance(HOUR)
        await on_the_hour(jingu)
        await jingu.restart()
        await on_the_hour(jingu)
    assert [message.text.count("one: rewritten") for message in bot.sent] == [1]


async def test_a_digest_cut_off_before_it_was_posted_still_arrives_once(make_jingu, bot, monkeypatch):
    jingu = await make_jingu(**bot.settings())
    await shipping_on_trial(jingu)
    with monkeypatch.context() as patch:
        patch.setattr(Outbox, "post", None)
        with pytest.raises(TypeError):
            await jingu.digest()
    await jingu.restart()
    await on_the_hour(jingu)
    await jingu.digest()
    assert ["shipping" in message.text for message in bot.sent] == [True]


async def test_with_no_channel_the_news_waits_for_one(make_jingu, bot):
    jingu = await make_jingu()
    await shipping_on_trial(jingu)
    assert "jingu init" in (await jingu.post("/reports/digest/send"))["reason"]
    await jingu.restart(**bot.settings())
    assert (await jingu.post("/reports/digest/send"))["sent"]


async def test_a_refused_send_is_explained_and_arrives_later(jingu, bot):
    await shipping_on_trial(jingu)
    bot.fail("sendMessage", 429, retry_after=1)
    await jingu.digest()
    assert "shipping" in (await eventually(lambda: bot.sent))[0].text


async def test_buttons_work_for_the_owner_alone(jingu, bot):
    await shipping_on_trial(jingu)
    await jingu.digest()
    bot.press(bot.sent[0], "Revert 1", user=666)
    bot.say("revert", user=666)
    assert "Adopted" in (await answer_to(bot, bot.press, bot.sent[0], "Adopt 1")).text
    assert "Reverted" in (await answer_to(bot, bot.press, bot.sent[0], "Revert 1")).text
    assert "no longer applies" in (await answer_to(bot, bot.press, bot.sent[0], "Adopt 1")).text
    assert await live(jingu, "shipping") == [1]


async def test_an_ambiguous_reply_gets_a_question_and_numbers_and_names_pick_one(jingu, bot):
    for name in ("one", "two", "three"):
        await shipping_on_trial(jingu, name)
    await jingu.digest()
    for unclear in ("revert", "revert 7", "revert tow", "撤回 不对"):
        assert "Which do you want to revert?" in (await answer_to(bot, bot.say, unclear)).text
    assert await live(jingu, "one", "two", "three") == [2, 2, 2]
    await answer_to(bot, bot.say, "撤回２")
    await answer_to(bot, bot.say, "REVERT Three: it gives away shipping")
    assert await live(jingu, "one", "two", "three") == [2, 1, 1]
    assert (await jingu.changes("three"))[-1]["reason"] == "Reverted by the owner: it gives away shipping"
    assert (await answer_to(bot, bot.say, "采纳全部")).text.count("no longer applies") == 2
    assert (await jingu.changes("one"))[0]["state"] == "adopted"


async def test_a_reply_to_an_older_digest_means_that_digest(jingu, bot):
    for name in ("old", "new"):
        await shipping_on_trial(jingu, name)
        await jingu.digest()
    await answer_to(bot, bot.say, "revert 1", reply_to=bot.sent[0])
    assert await live(jingu, "old", "new") == [1, 2]


async def test_wrong_asks_for_the_answer(make_jingu, bot, model):
    Script(model, judge=lambda prompt: 0)
    jingu = await make_jingu(background=True, **bot.settings(), **model.settings())
    await jingu.publish("code", "def run(n):\n    return str(n)\n", policy="off")
    await jingu.invoke("code", n=7)
    await jingu.settle()
    await jingu.digest()
    assert [label for label, _ in bot.sent[0].buttons] == ["1. Right", "1. Wrong"]
    assert (await answer_to(bot, bot.press, bot.sent[0], "1. Wrong")).force_reply
    await answer_to(bot, bot.say, "700")
    assert [case["expected"] for case in await jingu.items("/skills/code/cases")] == ["700"]


async def test_failing_and_recovering_are_each_said_once_and_only_when_true(make_jingu, bot, web):
    jingu = await make_jingu(**bot.settings())
    source = "def run(ctx, url):\n    return ctx.http.get(url).json()['price']\n"
    await jingu.publish("price", source, policy="off", permissions={"private_hosts": [web.host]})

    async def said(*steps):
        for path, page in steps:
            web.routes[path] = page
            await jingu.invoke("price", url=web.url + path)
            await jingu.settle()
        digest = await jingu.digest()
        return [news for news in ("begun to fail", "policy is off", "recovered") if news in digest]

    bad, good, empty, other = (
        ("/a", "{}"),
        ("/a", '{"price": 2}'),
        ("/a", '{"price": null}'),
        ("/b", '{"price": 1}'),
    )
    begun = ["begun to fail", "policy is off"]
    assert [await said(bad), await said(bad), await said(bad)] == [[], begun, []]
    assert [await said(good), await said(good)] == [["recovered"], []]
    for unproven in ([other], [empty], [good, bad]):
        jingu.clock.advance(1)
        assert "recovered" not in await said(bad, bad, *unproven)


async def test_a_change_is_a_few_lines_with_its_diff_a_tap_away(jingu, bot):
    change = await shipping_on_trial(jingu)
    assert (await jingu.digest()).splitlines()[2:] == [
        "1. shipping: rewritten, live on trial (v1 → v2)",
        'Wrong: For {"total": 50} it gives 4.9, and should give 0.',
        f"Fix: {change['summary']}",
        'input:  {"total": 50}',
        "before: 4.9",
        "after:  0.0",
        "Evidence: passes 4 of 4 trusted cases (was 3); changes 1 of 1 past answer.",
        "",
        "You can also reply adopt, revert or details. Silence leaves a trial live.",
        f"Details of 1: jingu changes {change['id']}",
    ]
    for tap in ((bot.press, bot.sent[0], "Details 1"), (bot.say, "Diff"), (bot.say, "details １")):
        assert "+    if total >= 50:" in (await answer_to(bot, *tap)).text
    await jingu.call("PATCH", "/skills/shipping", {"private": True})
    assert "total" not in (await answer_to(bot, bot.say, "details")).text


async def test_without_a_chat_a_change_has_commands_and_a_link(make_jingu):
    jingu = await make_jingu(JINGU_PUBLIC_URL="https://jingu.example/")
    await shipping_on_trial(jingu)
    id_ = (await shipping_on_trial(jingu, "asks", policy="ask"))["id"]
    digest = await jingu.digest()
    assert digest.index("1. asks: a fix awaits") < digest.index("2. shipping: rewritten")
    assert f"jingu changes {id_}" in digest and f"https://jingu.example/changes/{id_}" in digest


async def test_a_long_digest_is_cut_hides_encoded_data_and_loses_nothing(make_jingu, bot):
    jingu = await make_jingu(**bot.settings())
    blob = base64.b64encode(random.Random(0).randbytes(3000)).decode()
    for number in range(12):
        await jingu.services.platform.notices.tell(f"n{number}", f"News {number}.", f"It read {blob}\n" * 3)
    await shipping_on_trial(jingu)
    digests = [await jingu.digest() for _ in range(4)]
    assert "shipping" in digests[0] and "more in the next digest" in digests[0] and digests[-1] == ""
    assert all(len(digest.splitlines()) <= 40 and blob[:20] not in digest for digest in digests)
    assert [" ".join(digests).count(f"News {number}.") for number in range(12)] == [1] * 12


async def test_with_no_channel_nothing_waits_for_a_next_digest(make_jingu):
    jingu = await make_jingu()
    for number in range(12):
        await jingu.services.platform.notices.tell(f"n{number}", f"News {number}.", "A line.\n" * 3)
    assert "News 11." in await jingu.digest()


async def test_a_failure_not_yet_told_is_told_with_its_present_cause(jingu):
    await jingu.publish("price", PRICE, policy="off")
    for texts in (["first", "first"], ["2"], ["3"], ["later", "later"]):
        for text in texts:
            await jingu.invoke("price", text=text)
        await jingu.settle()
    digest = await jingu.digest()
    assert "later" in digest and "first" not in digest and "recovered" not in digest


async def test_the_spending_cap_is_said_once(make_jingu, bot, model):
    jingu = await make_jingu(**bot.settings(), **model.settings(), JINGU_DAILY_CAP_TOKENS=1)
    await jingu.publish("ask", "def run(ctx):\n    return ctx.llm('hello')\n", permissions={"llm": True})
    said = []
    for _ in range(2):
        assert (await jingu.invoke("ask"))["error"]["cause"] == "environment"
        said.append("JINGU_DAILY_CAP_TOKENS" in (await jingu.digest()).partition("begun to fail")[0])
    assert (said, model.requests) == ([True, False], [])


@pytest.mark.parametrize(
    ("text", "meaning"),
    [
        ("Adopt!", ("adopt", (), "")),
        ("/revert #2", ("revert", ("2",), "")),
        ("revert it", ("revert", (), "")),
        ("revert 1, 2 and tax", ("revert", ("1", "2", "tax"), "")),
        ("revert 1 because it is slow", ("revert", ("1",), "it is slow")),
        ("revert 1, 2 cents are lost", ("revert", ("1",), "2 cents are lost")),
        ("revert, all totals are wrong", ("revert", (), "all totals are wrong")),
        ("revert all because of the audit", ("revert", ("all",), "of the audit")),
        ("撤回第1个，金额不对", ("revert", ("1",), "金额不对")),
        ("采纳 所有", ("adopt", ("all",), "")),
        ("reverted already?", None),
        ("do not revert", None),
    ],
)
def test_typed_replies_are_read_as_meant(text, meaning):
    command = read_command(text, {"tax"})
    assert (command and (command.verb, command.targets, command.rest)) == meaning


@pytest.mark.parametrize(
    ("text", "meaning"),
    [
        ("adopt 1, revert 2", [("adopt", ("1",), ""), ("revert", ("2",), "")]),
        ("Revert 1 and 3 and adopt tax", [("revert", ("1", "3"), ""), ("adopt", ("tax",), "")]),
        ("revert 1 too slow\nadopt 2", [("revert", ("1",), "too slow"), ("adopt", ("2",), "")]),
        ("采纳1撤回2，金额不对", [("adopt", ("1",), ""), ("revert", ("2",), "金额不对")]),
        ("revert 1: I would rather adopt 2", [("revert", ("1",), "I would rather adopt 2")]),
        ("please adopt 1", []),
    ],
)
def test_one_message_may_hold_several_commands(text, meaning):
    assert [(c.verb, c.targets, c.rest) for c in read_commands(text, {"tax"})] == meaning


async def test_a_question_or_an_exception_changes_nothing_and_two_commands_both_count(jingu, bot):
    for name in ("one", "two"):
        await shipping_on_trial(jingu, name)
    await jingu.digest()
    for unclear in (
        "revert 1?",
        "撤回全部除了2",
        "revert all, but not 2",
        "revert all, adopt 2",
        "adopt 1, revert 9",
    ):
        assert "Which do you want to" in (await answer_to(bot, bot.say, unclear)).text
    assert [(await jingu.changes(name))[0]["state"] for name in ("one", "two")] == ["trial", "trial"]
    await answer_to(bot, bot.say, "adopt 1 and revert 2, not worth it")
    assert [(await jingu.changes(name))[-1]["state"] for name in ("one", "two")] == ["adopted", "reverted"]


async def test_a_sentence_that_merely_starts_with_revert_undoes_nothing(jingu, bot):
    def handle(text):
        return jingu.services.replies.handle(Incoming("1", "telegram", "42", "42", text))

    assert await handle("Adopt a cat: what do I need?") is None
    await shipping_on_trial(jingu)
    await jingu.digest()
    assert "Which do you want to revert?" in as_text(await handle("Revert my last commit"))
    assert await live(jingu, "shipping") == [2]
    assert "Reverted" in as_text(await handle("revert: it gives away shipping"))


async def test_a_value_of_the_wrong_type_is_asked_for_again_and_may_be_cancelled(make_jingu, bot, model):
    Script(model, judge=lambda prompt: 0)
    jingu = await make_jingu(background=True, **bot.settings(), **model.settings())
    await jingu.publish("half", "def run(n: int) -> float:\n    return n\n", policy="off")
    await jingu.invoke("half", n=7)
    await jingu.settle()
    await jingu.digest()
    await answer_to(bot, bot.press, bot.sent[0], "1. Wrong")
    assert "not a number" in (await answer_to(bot, bot.say, "three and a half")).text
    assert "Cancelled" in (await answer_to(bot, bot.say, "Cancel")).text
    assert await jingu.services.replies.handle(Incoming("1", "telegram", "42", "42", "9")) is None
    await answer_to(bot, bot.press, bot.sent[0], "1. Wrong")
    await answer_to(bot, bot.say, "3.5")
    assert [case["expected"] for case in await jingu.items("/skills/half/cases")] == [3.5]


@pytest.mark.parametrize("kind", ["verdict", "answer", "label"])
async def test_an_answer_over_rest_is_read_in_the_return_type_or_refused(make_jingu, model, kind):
    Script(model, judge=lambda prompt: 0)
    jingu = await make_jingu(**(model.settings() if kind == "verdict" else {}))
    for type_, refused, kept in (("int", "banana", 0), ("str", [1], "0")):
        name, improver = f"as-{type_}", jingu.services.improver
        await jingu.publish(name, f"def run(n: int) -> {type_}:\n    return {type_}(n)\n", policy="off")
        run = await jingu.invoke(name, n=7)
        await jingu.settle()
        if kind == "answer":
            payload = {"options": {}, "scene": None, "run_id": run["id"]}
            choices = [{"key": "other", "label": "Something else", "asks": "What?"}]
            await jingu.services.platform.decisions.ask(kind, name, "?", choices, skill=name, payload=payload)
        elif kind == "label":
            await jingu.feedback(run, ok=True)
            (case,) = await jingu.items(f"/skills/{name}/cases")
            skill = await jingu.services.library.ledger.get(name)
            await improver.clarifications.ask_about_label(skill, "", "Is it?", case, {})
        (question,) = await jingu.items(f"/decisions?skill={name}")
        choice = "wrong" if kind == "verdict" else "other"
        assert "cannot return that" in str(await jingu.decide(question, choice, value=refused, status=422))
        await jingu.decide(question, choice, value="0")
        assert [case["expected"] for case in await jingu.items(f"/skills/{name}/cases")] == [kept]


async def test_a_full_digest_gives_its_last_lines_to_questions_before_live_changes(jingu, bot):
    await shipping_on_trial(jingu)
    choices = [{"key": "fine", "label": "This is fine"}]
    for number in range(11):
        await jingu.services.platform.decisions.ask(
            "drift", str(number), f"Is s{number} broken?", choices, detail="was: 1\n" * 6
        )
    first = await jingu.digest()
    assert "shipping" not in first and "Is s8 broken? Reply: details 9" in first
    assert [label for label, _ in (await answer_to(bot, bot.say, "details 9")).buttons] == ["This is fine"]
    second = await jingu.digest()
    assert "shipping" in second and (first + second).count("broken?") == 11


async def test_an_offer_says_what_it_changes_and_encoded_data_is_closed(make_jingu):
    jingu = await make_jingu()
    source = "def run(data: str) -> int:\n    return len(data) + 1\n"
    case = {"input": {"data": base64.b64encode(random.Random(0).randbytes(900)).decode()}, "expected": 1200}
    await jingu.publish("size", source, cases=[case], force=True, policy="ask")
    await jingu.offer("size", source.replace(" + 1", ""))
    digest = await jingu.digest()
    assert "Fix: Line 2: `return len(data) + 1` becomes `return len(data)`. Offered by owner." in digest
    assert digest.count('{"data": "(data)"…}') == digest.count('"(data)') > 0
