"""Text with formatting kept beside it, as Telegram takes it, so that nothing needs escaping."""

from __future__ import annotations

import re
import unicodedata
from collections.abc import Iterable
from dataclasses import dataclass, field
from typing import NamedTuple

from jingu.platform.values import printable


class Span(NamedTuple):
    start: int
    end: int
    """In code points."""
    kind: str
    """One of the Bot API's entity types."""
    detail: str = ""
    """A link's URL, or a code block's language."""


@dataclass
class RichText:
    text: str = ""
    spans: list[Span] = field(default_factory=list)

    def cut(self, start: int, end: int) -> RichText:
        spans = [
            span._replace(start=max(span.start, start) - start, end=min(span.end, end) - start)
            for span in self.spans
            if max(span.start, start) < min(span.end, end)
        ]
        return RichText(self.text[start:end], spans)

    def trimmed(self) -> RichText:
        """Without blank space at the end or empty lines at the start. Indentation stays."""
        end = len(self.text.rstrip())
        first = len(self.text) - len(self.text.lstrip())
        return self.cut(self.text.rfind("\n", 0, first) + 1, end) if end else RichText()


def join(pieces: Iterable[RichText], separator: str) -> RichText:
    texts: list[str] = []
    spans: list[Span] = []
    at = 0
    for piece in pieces:
        if piece.text:
            texts.append(piece.text)
            spans += [span._replace(start=span.start + at, end=span.end + at) for span in piece.spans]
            at += len(piece.text) + len(separator)
    return RichText(separator.join(texts), spans)


def clean(text: str) -> str:
    """Spells out what Telegram would refuse or drop: lone surrogates and control characters."""
    text = re.sub(r"\r\n?", "\n", printable(text))
    return re.sub(r"[\x01-\x08\x0b-\x1f]", lambda found: f"\\x{ord(found[0]):02x}", text)


def units(text: str) -> int:
    """Length in UTF-16 units, in which Telegram counts."""
    return len(text.encode("utf-16-le")) // 2


def width(text: str) -> int:
    """Columns on a screen."""
    return sum(2 if unicodedata.east_asian_width(character) in "WF" else 1 for character in text)
