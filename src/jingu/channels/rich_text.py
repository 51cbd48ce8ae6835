"""Text with formatting kept beside it, so that it can be cut anywhere and no markup is mistaken for text."""

from __future__ import annotations

import re
import unicodedata
from collections.abc import Callable, Iterable, Iterator
from dataclasses import dataclass, field
from typing import NamedTuple

from jingu.platform.values import printable


class Span(NamedTuple):
    start: int
    end: int
    """In code points."""
    kind: str
    """Named like Telegram's entity types."""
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
        """Removes blank space at the end and empty lines at the start. Indentation stays."""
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


def split(rich: RichText, longest: int, fits: Callable[[RichText], bool]) -> Iterator[RichText]:
    """Yields pieces of up to `longest` characters that fit, cut between paragraphs, lines or words if possible."""
    start = 0
    while start < len(rich.text):
        window = rich.cut(start, start + longest)
        size = len(window.text) if fits(window) else _longest_fit(window, fits)
        if start + size < len(rich.text):
            size = _natural_end(window.text[:size])
        if (piece := window.cut(0, size).trimmed()).text:
            yield piece
        start += size


def _longest_fit(rich: RichText, fits: Callable[[RichText], bool]) -> int:
    low, high = 1, len(rich.text)
    while low < high:
        middle = (low + high + 1) // 2
        low, high = (middle, high) if fits(rich.cut(0, middle)) else (low, middle - 1)
    return low


def _natural_end(text: str) -> int:
    for separator in ("\n\n", "\n", "。", ". ", " "):
        if (at := text.rfind(separator, len(text) // 2)) >= 0:
            return at + len(separator)
    return len(text)


def clean(text: str) -> str:
    """Spells out what a chat service would refuse or drop: lone surrogates and control characters."""
    text = re.sub(r"\r\n?", "\n", printable(text))
    return re.sub(r"[\x01-\x08\x0b-\x1f]", lambda found: f"\\x{ord(found[0]):02x}", text)


def units(text: str) -> int:
    """Returns the length in UTF-16 units, in which Telegram counts."""
    return len(text.encode("utf-16-le")) // 2


def width(text: str) -> int:
    """Returns the width in screen columns."""
    return sum(2 if unicodedata.east_asian_width(character) in "WF" else 1 for character in text)
