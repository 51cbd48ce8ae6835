import json
import re

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from markdown_it import MarkdownIt

from jingu.channels.feishu.cards import as_json, lay_out
from jingu.platform.messaging.messages import as_text
from tests.channels.test_telegram_sending import TEXTS, card
from tests.standins.feishu import Sent, card_faults


def shown(*cards):
    contents = [as_json(part) for part in lay_out({"cards": list(cards)})]
    assert not [fault for content in contents for fault in card_faults(content)]
    return [Sent("", "", json.loads(content)) for content in contents]


@pytest.mark.parametrize(
    ("source", "html"),
    [
        (
            "# Top\nsome *it* `a<b`",
            "<p><strong>Top</strong></p>\n<p>some <em>it</em> <code>a&lt;b</code></p>",
        ),
        ("<at id=all></at> 2 * 3", "<p>&lt;at id=all&gt;&lt;/at&gt; 2 * 3</p>"),
        ("\\![cat](https://example.test/c.png)", '<p>!<a href="https://example.test/c.png">cat</a></p>'),
        ("![cat](https://example.test/c.png)", '<p><a href="https://example.test/c.png">cat</a></p>'),
        (
            "!https://example.test/a_b_.c",
            '<p>!<a href="https://example.test/a_b_.c">https://example.test/a_b_.c</a></p>',
        ),
        (
            "````md\n```\n<at id=all>\n````",
            '<pre><code class="language-md">```\n&lt;at id=all&gt;\n</code></pre>',
        ),
        ("> **a**\n> b", "<blockquote>\n<p><strong>a</strong>\nb</p>\n</blockquote>"),
    ],
)
def test_a_models_markdown_keeps_its_styles_and_can_mention_or_embed_nothing(source, html):
    (sent,) = shown(card(markdown=source))
    assert MarkdownIt().render(sent.text).strip() == html


def test_other_text_is_shown_as_it_is():
    (sent,) = shown(card(["Yes"], title="a*b*", text="<at id=all> *x*", diff="-a\r\n+b"))
    assert sent.text == "**a&#42;b&#42;**\n<at id=all> *x*\n```diff\n-a\n+b\n```"
    assert [element["tag"] for element in sent.card["body"]["elements"]] == [
        "markdown",
        "div",
        "markdown",
        "column_set",
    ]


def test_a_long_digest_is_cut_between_cards_and_each_keeps_its_buttons():
    parts = shown(*(card([f"Adopt {n}", f"Revert {n}"], text=f"({n}) " + "字" * 300) for n in range(60)))
    assert len(parts) > 2
    for sent in parts:
        assert [*sent.buttons] == [
            f"{verb} {n}" for n in re.findall(r"\d+", sent.text) for verb in ("Adopt", "Revert")
        ]
    assert sum(len(sent.buttons) for sent in parts) == 120
    assert [sent.text for sent in shown()] == ["…"]


@settings(max_examples=25)
@given(st.lists(st.tuples(st.sampled_from(["title", "text", "diff", "markdown"]), TEXTS), max_size=3))
def test_every_part_is_within_the_limits_and_no_text_is_lost(blocks):
    cards = [card(**{style: text}) for style, text in blocks]
    text = "".join(sent.text for sent in shown(*cards))
    if all(style != "markdown" for style, _ in blocks):
        assert re.findall("[😀字]", text) == re.findall("[😀字]", as_text({"cards": cards}))
