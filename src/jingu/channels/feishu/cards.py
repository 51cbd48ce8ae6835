"""Lays a message out as Feishu cards (schema 2.0) that stay within its limits.

A card's Markdown can mention everyone and embed pictures, so no text goes in as it is. A model's
Markdown is parsed first, and written again with every other special character escaped.
"""

from __future__ import annotations

import json
import re
from collections.abc import Iterator
from itertools import pairwise
from typing import Any, NamedTuple
from urllib.parse import quote

from jingu.channels.markdown import render_block
from jingu.channels.rich_text import RichText, clean, split
from jingu.platform.messaging.messages import Button, Message
from jingu.platform.values import backticks, clip

MAX_BYTES = 24_000
"""Of the 30 KB that a request may have."""
MAX_ELEMENTS = 160
"""Of 200, nested ones included."""
_PIECE_CHARACTERS = 8000
_MARKS = {"bold": "**", "italic": "*", "strikethrough": "~~"}
_SPECIAL = re.compile(
    r"(https?://[\w.~:/?#@!$&+,;=%-]*[\w/=])|[\\`*_~\[\]<>&#|]|^[-+=]", re.ASCII | re.MULTILINE
)

Element = dict[str, Any]


class Item(NamedTuple):
    rich: list[Element]
    plain: list[Element]
    """The plain-text form, sent if Feishu refuses the formatted one."""


def lay_out(message: Message, *, group: bool = False) -> list[list[Item]]:
    """Splits a message into one or more parts. A card is cut only if it is too large for a part of its own."""
    cards = []
    for card in message["cards"]:
        items = [
            item for block in card["blocks"] for item in _items(render_block(block), block["style"] == "text")
        ]
        rows = (_row(card["buttons"][at : at + 4], group) for at in range(0, len(card["buttons"]), 4))
        cards.append(items + [Item([row], [row]) for row in rows])
    if message.get("wants_reply"):
        cards.append(list(_items(RichText("To answer, reply to this message."), True)))
    parts: list[list[Item]] = [[]]
    for items in filter(None, cards):
        if parts[-1] and _fits(joined := [*parts[-1], Item([{"tag": "hr"}], [{"tag": "hr"}]), *items]):
            parts[-1] = joined
            continue
        for number, item in enumerate(items):
            if parts[-1] and not (number and _fits([*parts[-1], item])):
                parts.append([])
            parts[-1].append(item)
    return parts if parts[0] else [list(_items(RichText("…"), True))]


def as_json(items: list[Item], *, plain: bool = False) -> str:
    elements = [element for item in items for element in (item.plain if plain else item.rich)]
    # A forwarded card would carry its buttons to another chat.
    config = {"enable_forward": not any(element["tag"] == "column_set" for element in elements)}
    card = {"schema": "2.0", "config": config, "body": {"elements": elements}}
    return json.dumps(card, ensure_ascii=False, separators=(",", ":"))


def _fits(items: list[Item]) -> bool:
    # The card travels as a string inside JSON, so it is escaped twice.
    return all(
        len(json.dumps(card, ensure_ascii=False).encode()) <= MAX_BYTES
        and card.count('"tag":') <= MAX_ELEMENTS
        for card in (as_json(items), as_json(items, plain=True))
    )


def _items(whole: RichText, exact: bool) -> Iterator[Item]:
    def item(rich: RichText) -> Item:
        plain = [{"tag": "div", "text": {"tag": "plain_text", "content": rich.text}}]
        return Item(
            plain if exact else [{"tag": "markdown", "content": each} for each in _markdown(rich)], plain
        )

    return map(item, split(whole.trimmed(), _PIECE_CHARACTERS, lambda rich: _fits([item(rich)])))


def _row(buttons: list[Button], group: bool) -> Element:
    def column(button: Button) -> Element:
        label = clip(" ".join(clean(button["label"]).split()), 64) or "…"
        # A digit, so that a message has the same size, and so the same parts, in every chat.
        value = {"action": button["action"], "group": int(group)}
        element = {
            "tag": "button",
            "text": {"tag": "plain_text", "content": label},
            "behaviors": [{"type": "callback", "value": value}],
        }
        return {"tag": "column", "width": "auto", "elements": [element]}

    return {"tag": "column_set", "flex_mode": "flow", "columns": [column(button) for button in buttons]}


def _markdown(rich: RichText) -> Iterator[str]:
    """Yields the text of one element for each code block, quotation, and stretch between them."""
    blocks = [span for span in rich.spans if span.kind in ("pre", "blockquote")]
    for start, end in pairwise(sorted({0, len(rich.text), *(edge for span in blocks for edge in span[:2])})):
        if not (piece := rich.cut(start, end).trimmed()).text:
            continue
        around = {span.kind: span.detail for span in blocks if span.start <= start < span.end}
        if "pre" in around:
            fence = backticks(piece.text, 3)
            yield f"{fence}{re.sub(r'[^A-Za-z0-9_+#-]', '', around['pre'])}\n{piece.text}\n{fence}"
        else:
            yield re.sub("(?m)^", "> " if around else "", _inline(piece))


def _inline(rich: RichText) -> str:
    """Each stretch of a line opens and closes its own styles, so they need not nest."""
    edges = {0, len(rich.text), *(edge for span in rich.spans for edge in span[:2])}
    edges |= {edge for found in re.finditer("\n", rich.text) for edge in found.span()}
    written = []
    for start, end in pairwise(sorted(edges)):
        text = rich.text[start:end]
        styles = {span.kind: span.detail for span in rich.spans if span.start <= start < span.end}
        if not (core := text.strip()):
            written.append(text)
            continue
        before, _, after = text.partition(core)
        if "code" in styles:
            ticks, gap = backticks(core, 1), " " if "`" in core else ""
            core = f"{ticks}{gap}{core}{gap}{ticks}"
        else:
            core = _escape(core, links="text_link" not in styles)
        if "text_link" in styles:
            core = _link(core, styles["text_link"])
        for kind, mark in _MARKS.items():
            core = f"{mark}{core}{mark}" if kind in styles else core
        written.append(before + core + after)
    # Indented lines would turn into code.
    return re.sub("(?m)^[ \t]+", lambda found: "&nbsp;" * len(found[0]), "".join(written))


def _escape(text: str, *, links: bool) -> str:
    def escape(found: re.Match[str]) -> str:
        if not (url := found[1]):
            return f"&#{ord(found[0])};"
        shown = re.sub("[_~&#]", lambda sign: f"&#{ord(sign[0])};", url)
        return _link(shown, url) if links else shown

    # An exclamation mark before a link would make it a picture.
    return re.sub(r"!(?=\[|$)", "&#33;", _SPECIAL.sub(escape, text))


def _link(label: str, url: str) -> str:
    return f"[{label}]({quote(url, safe=':/?#@!$&+,;=%')})"
