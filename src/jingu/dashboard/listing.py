"""A skill's text as numbered, coloured lines, and two texts side by side."""

from __future__ import annotations

import keyword
import re
from difflib import SequenceMatcher
from itertools import accumulate, groupby
from typing import NamedTuple

_COLOURED_UP_TO = 40_000
_MARKED_UP_TO = 400
_CONTEXT = 6
_TOKEN = re.compile(
    r"(?P<comment>#[^\n]*)"
    r"|(?P<string>(?P<long>'''|\"\"\")(?:\\.|.)*?(?:(?P=long)|\Z)|(?P<short>['\"])(?:\\.|[^\n])*?(?:(?P=short)|$))"
    rf"|(?P<keyword>\b(?:{'|'.join(keyword.kwlist)})\b)"
    r"|(?P<number>\b\d[\w.]*)",
    re.DOTALL | re.MULTILINE,
)
_WORD = re.compile(r"\w+|\s+|[<>=!+*/-]+|.")
_HIDDEN = re.compile("[\x00-\x08\x0b-\x1f\u200b\u202a-\u202e\u2066-\u2069]")
"""Characters that would make code read otherwise than it runs."""


class Line(NamedTuple):
    number: int
    text: str
    styles: list[str]
    """One for each character, or none at all."""

    def pieces(self) -> list[tuple[str, str]]:
        """Runs of text, each with its CSS classes."""
        pieces, at = [], 0
        for style, group in groupby(self.styles):
            end = at + len(list(group))
            pieces.append((style, self.text[at:end]))
            at = end
        return pieces or [("", self.text)]


class Block(NamedTuple):
    kind: str
    """`same`, `changed`, or `gap` for unchanged lines that are left out."""
    old: list[Line]
    new: list[Line]


class Diff(NamedTuple):
    blocks: list[Block]
    added: int
    removed: int


def coloured(text: str, python: bool = True) -> list[Line]:
    text = _HIDDEN.sub(lambda found: f"\\u{ord(found[0]):04x}", text.replace("\r\n", "\n")).removesuffix("\n")
    styles = [""] * len(text) if len(text) <= _COLOURED_UP_TO else []
    for token in _TOKEN.finditer(text) if python and styles else ():
        styles[token.start() : token.end()] = [token.lastgroup or ""] * len(token[0])
    lines, at = [], 0
    for number, line in enumerate(text.split("\n"), 1):
        lines.append(Line(number, line, styles[at : at + len(line)]))
        at += len(line) + 1
    return lines


def excerpt(text: str, line: int, python: bool) -> list[Line]:
    """Returns a line with its neighbours, or nothing if the text has no such line."""
    lines = coloured(text, python)
    return lines[max(0, line - 3) : line + 1] if 0 < line <= len(lines) else []


def compare(before: str, after: str, python: bool = True) -> Diff:
    old, new = (coloured(text, python) if text else [] for text in (before, after))
    blocks, added, removed = [], 0, 0
    steps = SequenceMatcher(None, [line.text for line in old], [line.text for line in new]).get_opcodes()
    for index, (step, i, j, k, m) in enumerate(steps):
        if step != "equal":
            for pair in zip(old[i:j], new[k:m], strict=False):
                _mark(*pair)
            blocks.append(Block("changed", old[i:j], new[k:m]))
            added, removed = added + m - k, removed + j - i
            continue
        head, tail = _CONTEXT * (index > 0), _CONTEXT * (index < len(steps) - 1)
        if j - i <= head + tail + 3:
            head, tail = j - i, 0
        parts = (("same", 0, head), ("gap", head, j - i - tail), ("same", j - i - tail, j - i))
        blocks += [Block(kind, old[i + a : i + b], new[k + a : k + b]) for kind, a, b in parts if a < b]
    return Diff(blocks, added, removed)


def _mark(old: Line, new: Line) -> None:
    """Marks the words that differ, if the lines are alike enough for that to help."""
    if not (old.styles and new.styles) or max(len(old.text), len(new.text)) > _MARKED_UP_TO:
        return
    words = _WORD.findall(old.text), _WORD.findall(new.text)
    matcher = SequenceMatcher(None, *words)
    if matcher.ratio() < 0.6:
        return
    for side, line in enumerate((old, new)):
        starts = [0, *accumulate(map(len, words[side]))]
        for step, *ends in matcher.get_opcodes():
            if step != "equal":
                for at in range(starts[ends[2 * side]], starts[ends[2 * side + 1]]):
                    line.styles[at] += " mark"
