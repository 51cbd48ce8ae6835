"""Reads a typed `adopt` or `revert`."""

from __future__ import annotations

import re
import unicodedata
from collections.abc import Collection
from dataclasses import dataclass

_VERBS = {"adopt": "adopt", "采纳": "adopt", "採納": "adopt", "revert": "revert", "撤回": "revert"}
_VERB = re.compile(r"\W*(adopt(?![a-z-])|revert(?![a-z-])|采纳|採納|撤回)", re.IGNORECASE)
_TARGET = re.compile(
    r"(?:[\s,、&]|and\s|和)*(?:#|第|no\.\s*)?(全部|所有|[a-z0-9][a-z0-9-]*)[个条项]?", re.IGNORECASE
)
_ALL = ("all", "全部", "所有")
_FILLERS = ("it", "this", "that", "please", "吧", "它", "")
_PUNCTUATION = " \t\n:,;.!。-–—、\"'”"


@dataclass(frozen=True)
class Command:
    verb: str
    targets: tuple[str, ...]
    """Numbers, names, change ids or `all`."""
    rest: str
    set_apart: bool
    """Punctuation or "because" marks `rest` as a reason, and not a mistyped name."""


def read_command(text: str, names: Collection[str]) -> Command | None:
    """`names` are the skills and changes that a word may stand for."""
    text = unicodedata.normalize("NFKC", text)
    if not (verb := _VERB.match(text)):
        return None
    at, targets = verb.end(), []
    while found := _TARGET.match(text, at):
        word, tail = found[1].lower(), text[found.end() :]
        # In "revert, all totals are wrong" and "revert 1, 2 cents are lost", the word starts the reason.
        starts_sentence = bool(re.match(r"\s+(?!and\b|because\b)[^\W\d]|\.\d", tail))
        if starts_sentence and (found[0].lstrip().startswith(",") or word in _ALL):
            break
        if not (word.isdigit() or word in _ALL or word in names):
            break
        targets.append("all" if word in _ALL else word)
        at = found.end()
    rest = text[at:].strip()
    marked = re.match(r"[:,;.。\-–—]|because\b|因为", rest, re.IGNORECASE)
    rest = re.sub(r"^(because\b|因为)", "", rest.strip(_PUNCTUATION), flags=re.IGNORECASE).strip()
    return Command(
        _VERBS[verb[1].lower()], tuple(targets), "" if rest.lower() in _FILLERS else rest, bool(marked)
    )
