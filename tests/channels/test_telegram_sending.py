import re
import time

import pytest
from hypothesis import given
from hypothesis import strategies as st

from jingu.channels.telegram.layout import lay_out
from jingu.platform.clock import HOUR
from jingu.platform.messaging.messages import as_text, plain
from jingu.platform.messaging.outbox import OUTBOX
from tests.standins.telegram import Sent, message_faults
from tests.support import eventually


def card(buttons=(), **blocks):
    return {
        "blocks": [{"style": style, "text": text} for style, text in blocks.items()],
        "buttons": [{"label": label, "action": f"do:{n}"} for n, label in enumerate(buttons)],
    }


async def deliver(server, *cards, key="key", **more):
    await server.outbox.post(key, {"cards": list(cards), **more})
    await eventually(lambda: settled(server))


async def settled(server):
    return not await server.platform.store.count(OUTBOX, {"state": "waiting"})


def squeezed(text):
    return "".join(text.split())


async def test_markup_characters_stay_text_and_styles_land_after_emoji(api, start):
    text = "a_b *c* <i> [d](e) \\ `"
    await deliver(await start(), card(title="😀 add", text=text, code="  x = 1", diff="-a\r\n+b\n"))
    (sent,), (call,) = api.sent, api.called("sendMessage")
    assert sent.text == f"😀 add\n{text}\n  x = 1\n-a\n+b"
    assert sent.styled == [("bold", "😀 add"), ("pre", "  x = 1"), ("pre", "-a\n+b")]
    assert "parse_mode" not in call and call["link_preview_options"] == {"is_disabled": True}


async def test_cards_share_messages_whole_and_keep_their_buttons(api, start):
    cards = [card([f"Adopt {n}", f"Revert {n}"], title=f"<{n}", text="x" * 1300 + f"{n}>") for n in range(7)]
    await deliver(await start(), *cards)
    assert [len(sent.rows) for sent in api.sent] == [3, 3, 1]
    for n in range(7):
        sent = api.sent[n // 3]
        assert f"<{n}" in sent.text and f"{n}>" in sent.text
        assert sent.rows[n % 3] == [(f"Adopt {n}", "do:0"), (f"Revert {n}", "do:1")]


async def test_a_long_card_is_cut_between_lines_with_its_buttons_at_the_end(api, start):
    code = "\n".join(f"    line {n} 😀😀" for n in range(700))
    await deliver(await start(), card(["Yes", "No", "A label too long to share a row"], code=code))
    assert "\n".join(sent.text for sent in api.sent) == code
    assert all(sent.styled == [("pre", sent.text)] for sent in api.sent)
    assert [[len(row) for row in sent.rows] for sent in api.sent] == [[], [], [], [2, 1]]


async def test_awkward_text_and_very_many_buttons_still_go(api, start):
    server = await start()
    await deliver(server, card(text="a\ud800\0\x1bb"), key="odd", wants_reply=True)
    await deliver(server, key="none")
    await deliver(server, card([""] * 120, title=" \n"), key="many")
    assert [(sent.text, sent.force_reply) for sent in api.sent[:2]] == [
        ("a\\ud800\\x00\\x1bb", True),
        ("…", False),
    ]
    assert sum(len(sent.buttons) for sent in api.sent) == 120


PIECES = st.sampled_from(
    [*"a😀字 \n*_`#>|-[]()~\\\0\r\ud800", "**b** ", "```\n", "1. ", "&#1;", "[l](https://example.test/p) "]
)
TEXTS = st.lists(st.tuples(st.lists(PIECES, max_size=6), st.sampled_from([1, 1, 30, 400])), max_size=3).map(
    lambda runs: "".join("".join(pieces) * times for pieces, times in runs)
)


@given(st.lists(st.tuples(st.sampled_from(["title", "text", "diff", "markdown"]), TEXTS), max_size=3))
def test_every_part_is_within_the_limits_and_no_text_is_lost(blocks):
    message = {"cards": [card(**{style: text}) for style, text in blocks]}
    parts = lay_out(message)
    for part in parts:
        assert not [*message_faults({"text": part.text, "entities": part.entities})]
    # Markdown may rightly hide text, such as a link's title.
    if all(style != "markdown" for style, _ in blocks):
        assert re.findall("[😀字]", "".join(p.text for p in parts)) == re.findall("[😀字]", as_text(message))


def test_many_styles_and_long_links_make_more_parts():
    for source, kind in [
        ("**b** " * 300, "bold"),
        (f"[b](https://example.test/{'p' * 900}) " * 300, "text_link"),
    ]:
        parts = lay_out({"cards": [card(markdown=source)]})
        assert not [
            f for part in parts for f in message_faults({"text": part.text, "entities": part.entities})
        ]
        assert [entity["type"] for part in parts for entity in part.entities] == [kind] * 300
        assert squeezed("".join(part.text for part in parts)) == "b" * 300


@pytest.mark.parametrize(
    ("source", "text", "styled"),
    [
        (
            "# Top\nsome *it* ~~no~~",
            "Top\n\nsome it no",
            [("bold", "Top"), ("italic", "it"), ("strikethrough", "no")],
        ),
        ("**a `b` c**", "a b c", [("bold", "a "), ("code", "b"), ("bold", " c")]),
        ("x\n```py\n  a*b*\n```\ny", "x\n\n  a*b*\n\ny", [("pre", "  a*b*")]),
        ("```\nnever closed", "never closed", [("pre", "never closed")]),
        ("[`a`](https://example.test) [b](tg://x)", "a b (tg://x)", [("text_link", "a")]),
        ("![cat](https://example.test/c.png)", "cat", [("text_link", "cat")]),
        ("x\n\n3. a\n   - b\n4. c\n\ny", "x\n\n3. a\n   • b\n4. c\n\ny", []),
        ("x\n> a\n> > b\n\ny", "x\n\na\n\nb\n\ny", [("blockquote", "a\n\nb")]),
        (
            "|名字|n|\n|-|-|\n|**a**|10|",
            "名字 | n\n-----+---\na    | 10",
            [("pre", "名字 | n\n-----+---\na    | 10")],
        ),
        pytest.param("- " * 200 + "deep", "- " * 200 + "deep", [], id="too deep to parse"),
        ("snake_case_name <b> 2 * 3 **open", "snake_case_name <b> 2 * 3 **open", []),
    ],
)
def test_markdown_becomes_entities(source, text, styled):
    (part,) = lay_out({"cards": [card(markdown=source)]})
    assert (part.text, Sent(0, 0, part.text, part.entities).styled) == (text, styled)


async def test_a_400_is_sent_again_plain_and_a_second_drops_only_that_message(api, start):
    server = await start()
    api.fail("sendMessage", 400)
    await deliver(server, card(["Yes"], title="first"), key="1")
    api.fail("sendMessage", 400, times=2)
    await deliver(server, card(title="second"), key="2")
    api.fail("sendMessage", 400, description="Bad Request: reply markup is too long")
    await deliver(server, card(["Yes"], title="third"), key="3")
    assert [(s.text, s.entities, len(s.buttons)) for s in api.sent] == [("first", [], 1), ("third", [], 0)]
    assert await server.platform.store.count(OUTBOX, {"state": "failed"}) == 1


@pytest.mark.parametrize(("status", "description"), [(403, None), (400, "Bad Request: chat not found")])
async def test_messages_wait_for_start_and_go_the_moment_it_is_pressed(api, start, status, description):
    server = await start()
    api.fail("sendMessage", status, description=description, times=1000)
    await server.outbox.post("key", plain("hello"))
    await eventually(server.outbox.trouble)
    await eventually(lambda: "press Start" in server.channel.status())
    (letter,) = await server.platform.store.find(OUTBOX)
    await server.platform.store.update(OUTBOX, letter["id"], {"not_before": time.time() + HOUR})
    api.fail("sendMessage", status, times=0)
    api.say("/start")
    await eventually(lambda: api.sent and server.channel.status() == "ok")


async def test_a_429_is_waited_out_across_a_restart_and_no_part_repeats(api, serving, clock, monkeypatch):
    monkeypatch.setattr("jingu.channels.telegram.channel.PACE_S", 0)
    text = "".join(letter * 4096 for letter in "abc")
    async with serving() as server:
        send = server.channel.send

        async def flood(chat, message, part):
            if part == 1:
                api.fail("sendMessage", 429, retry_after=900)
            return await send(chat, message, part)

        monkeypatch.setattr(server.channel, "send", flood)
        await server.outbox.post("key", plain(text))
        assert "429" in await eventually(server.outbox.trouble)
        (letter,) = await server.platform.store.find(OUTBOX)
        assert letter["not_before"] >= letter["at"] + 900
    clock.advance(HOUR)
    async with serving() as server:
        await server.outbox.resume()
        await eventually(lambda: settled(server))
    assert "".join(sent.text for sent in api.sent) == text


async def test_typing_and_the_menu_are_shown_and_their_failure_is_harmless(api, start):
    api.fail("sendChatAction", 500)
    api.fail("setMyCommands", 500)
    server = await start()
    server.channel.commands = [("help", "What I can do")]
    await server.channel.typing("42")
    await eventually(lambda: api.commands == [("help", "What I can do")])
    assert api.called("sendChatAction") == [{"chat_id": 42, "action": "typing"}]
