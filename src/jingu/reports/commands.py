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
_NEXT = re.compile(
    r"(?:[\s,;.。、&]|and\b|then\b|but\b|和|并|然后|但)*+(?=adopt|revert|采纳|採納|撤回)", re.IGNORECASE
)
_ALL = ("all", "全部", "所有")
_FILLERS = ("it", "this", "that", "please", "吧", "它", "")
_LONGEST_CHAIN = 1000
_PUNCTUATION = " \t\n:,;.!。-–—、\"'”"


@dataclass(frozen=True)
class Command:
    verb: str
    targets: tuple[str, ...]
    """Numbers, names, change ids or `all`."""
    rest: str
    set_apart: bool
    """A colon or "because" marks `rest` as a reason."""
    anyway: bool = False
    """It confirms a revert that touches later changes."""

    @property
    def is_exact(self) -> bool:
        """It is a command and no more. Only `revert` takes a reason, after the changes that it names or a colon."""
        if not self.rest:
            return True
        names_changes = bool(self.targets) and "all" not in self.targets
        return (
            self.verb == "revert"
            and not self.rest.endswith(("?", "吗"))
            and (names_changes or self.set_apart)
        )


def read_commands(text: str, names: Collection[str]) -> list[Command]:
    """One command, or several that each name their changes, as in "adopt 1, revert 2"."""
    text, commands = unicodedata.normalize("NFKC", text), []
    start = 0
    for found in _NEXT.finditer(text[:_LONGEST_CHAIN]):
        before, after = (
            read_command(text[start : found.start()], names),
            read_command(text[found.end() :], names),
        )
        # A verb inside a reason belongs to the reason.
        if before and after and after.targets and (not before.rest or re.search("[\n;。]", found[0])):
            commands.append(before)
            start = found.end()
    last = read_command(text[start:], names)
    return [*commands, last] if last else []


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
    if anyway := targets and re.match(r"anyway\b", rest, re.IGNORECASE):
        rest = rest[anyway.end() :].strip()
    marked = re.match(r":|because\b|因为", rest, re.IGNORECASE)
    rest = re.sub(r"^(because\b|因为)", "", rest.strip(_PUNCTUATION), flags=re.IGNORECASE).strip()
    return Command(
        _VERBS[verb[1].lower()],
        tuple(targets),
        "" if rest.lower() in _FILLERS else rest,
        bool(marked),
        bool(anyway),
    )
