"""Cuts a message into parts that Telegram accepts."""

from __future__ import annotations

from dataclasses import dataclass, field
from typing import Any

from jingu.channels.markdown import render_block
from jingu.channels.rich_text import RichText, clean, join, split, units, width
from jingu.platform.messaging.messages import Button, Message
from jingu.platform.values import clip

MAX_UNITS = 4096
MAX_ENTITIES = 90
"""About 100 take effect, and Telegram adds its own for the URLs and commands that it finds."""
MAX_LINK_BYTES = 8192
"""Text is 12,288 bytes at most, so with this a part stays well under the server's 32,768."""
MAX_BUTTONS = 48
ROW_COLUMNS = 36
"""What a phone shows of a row of buttons, which share it equally."""
NOTHING = "…"
"""Telegram refuses an empty text."""


@dataclass(frozen=True)
class Part:
    text: str
    entities: list[dict[str, Any]] = field(default_factory=list)
    rows: list[list[Button]] = field(default_factory=list)
    wants_reply: bool = False
    """Has no effect with buttons: a message carries one or the other."""


def lay_out(message: Message) -> list[Part]:
    """Splits a message into one or more parts. A card is cut only if it is too large for a part of its own."""
    packed: list[tuple[RichText, list[list[Button]]]] = []
    for card in message["cards"]:
        whole = join((render_block(block).trimmed() for block in card["blocks"]), "\n")
        rows = _rows(card["buttons"])
        if packed:
            merged = join([packed[-1][0], whole], "\n\n")
            if _fits(merged) and sum(map(len, packed[-1][1] + rows)) <= MAX_BUTTONS:
                packed[-1] = (merged, packed[-1][1] + rows)
                continue
        packed += [(piece, []) for piece in list(split(whole, MAX_UNITS, _fits)) or [whole]]
        for row in rows:
            if sum(map(len, packed[-1][1])) + len(row) > MAX_BUTTONS:
                packed.append((RichText(), []))
            packed[-1][1].append(row)
    packed = [(text, rows) for text, rows in packed if text.text or rows] or [(RichText(), [])]
    wants_reply = message.get("wants_reply", False)
    return [
        Part(text.text or NOTHING, _entities(text), rows, wants_reply and number == len(packed))
        for number, (text, rows) in enumerate(packed, 1)
    ]


def _rows(buttons: list[Button]) -> list[list[Button]]:
    rows: list[list[Button]] = []
    for button in buttons:
        label = clip(" ".join(clean(button["label"]).split()), 64) or NOTHING
        shown: Button = {"label": label, "action": button["action"]}
        row = [*rows[-1], shown] if rows else []
        if 0 < len(row) <= 4 and max(width(b["label"]) for b in row) * len(row) <= ROW_COLUMNS:
            rows[-1] = row
        else:
            rows.append([shown])
    return rows


def _fits(rich: RichText) -> bool:
    return (
        units(rich.text) <= MAX_UNITS
        and len(rich.spans) <= MAX_ENTITIES
        and sum(len(span.detail.encode()) for span in rich.spans) <= MAX_LINK_BYTES
    )


def _entities(rich: RichText) -> list[dict[str, Any]]:
    entities = []
    for start, end, kind, detail in sorted(rich.spans, key=lambda span: (span.start, -span.end)):
        entity = {"type": kind, "offset": units(rich.text[:start]), "length": units(rich.text[start:end])}
        if detail:
            entity["url" if kind == "text_link" else "language"] = detail
        entities.append(entity)
    return entities
