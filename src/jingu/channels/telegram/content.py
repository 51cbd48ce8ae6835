"""Reads the text of a Telegram message, plain or rich, and sets its block quotations apart."""

from __future__ import annotations

from dataclasses import dataclass, field
from typing import Any

_FILES = {"photo": "photo", "audio": "audio", "voice_note": "voice"}
"""For each rich block whose file can be read, the field that an ordinary message would hold it in."""


@dataclass
class Content:
    text: str = ""
    quotations: list[str] = field(default_factory=list)
    files: list[dict[str, Any]] = field(default_factory=list)
    """The files inside a rich message, each in the shape of an ordinary message."""


def read_content(message: dict[str, Any], *, split_quotations: bool) -> Content:
    """Returns a message's text, with the address after each link. Quotations stay in it unless split off."""
    content = Content()
    if rich := message.get("rich_message"):
        content.text = _blocks(rich.get("blocks", []), content, split_quotations)
        return content
    # Entities count UTF-16 units, so each unit is one item here.
    data = (message.get("text") or message.get("caption") or "").encode("utf-16-le", "surrogatepass")
    units = [data[at : at + 2] for at in range(0, len(data), 2)]
    spans = [(entity, entity["offset"], entity["offset"] + entity["length"]) for entity in entities(message)]
    for entity, _, end in spans:
        if entity.get("url") and 0 < end <= len(units):
            units[end - 1] += f" ({entity['url']})".encode("utf-16-le", "replace")
    for entity, start, end in spans:
        if split_quotations and entity.get("type") in ("blockquote", "expandable_blockquote"):
            content.quotations.append(b"".join(units[start:end]).decode("utf-16-le", "replace"))
            units[start:end] = [b""] * len(units[start:end])
    content.text = b"".join(units).decode("utf-16-le", "replace")
    return content


def entities(message: dict[str, Any]) -> list[dict[str, Any]]:
    return message.get("entities") or message.get("caption_entities") or []


def _blocks(blocks: list[dict[str, Any]], content: Content, split_quotations: bool) -> str:
    return "\n".join(filter(None, [_block(block, content, split_quotations) for block in blocks]))


def _block(block: dict[str, Any], content: Content, split_quotations: bool) -> str:
    """Returns the text of a block or list item. One of an unknown type gives the members that others have."""
    kind = block.get("type", "")
    is_quotation = kind in ("blockquote", "pullquote")
    split_inside = split_quotations and not is_quotation
    if kind in _FILES and kind in block:
        content.files.append({_FILES[kind]: block[kind]})
    place = block.get("location")
    lines = [
        f"[{kind}]" if kind in ("video", "animation") else "",
        f"Location: {place['latitude']}, {place['longitude']}" if place else "",
        _inline(block.get("summary")),
        _inline(block),
        _blocks(block.get("blocks") or block.get("items") or [], content, split_inside),
        *(" | ".join(map(_inline, row)) for row in block.get("cells", [])),
        _inline(block.get("caption")),
    ]
    text = "\n".join(filter(None, lines))
    if "label" in block:
        checkbox = ("[x] " if block.get("is_checked") else "[ ] ") if block.get("has_checkbox") else ""
        return f"{block['label']} {checkbox}{text}"
    if is_quotation and split_quotations:
        content.quotations.append(text)
        return ""
    return "> " + text.replace("\n", "\n> ") if is_quotation else text


def _inline(text: Any) -> str:
    """Flattens rich text, which is a string, a list of rich text, or an object around some."""
    if isinstance(text, list):
        return "".join(map(_inline, text))
    if not isinstance(text, dict):
        return text or ""
    words = _inline(text.get("text") or text.get("expression") or text.get("alternative_text"))
    note = text.get("url") or text.get("email_address") or _inline(text.get("credit"))
    return f"{words} ({note})".lstrip() if note and note != words else words
