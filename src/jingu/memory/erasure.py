"""Takes a forgotten value out of texts and records, and leaves the rest of them."""

from __future__ import annotations

import json
import re
from collections.abc import Callable, Sequence
from typing import Any, TypeVar

from jingu.memory.sentences import repeats
from jingu.platform.search.words import UNSPACED, terms

FORGOTTEN = "[forgotten]"
_JSON = ("arguments", "wrapped")
"""The fields that hold a tool call's arguments."""
_PROSE = {
    *("text", "material", "answer", "output", "shown", "summary", "title", "system"),
    *("reason", "lesson", "asked", "outcome", "body", "tags", *_JSON),
}
"""The fields of a record that hold what someone wrote. Ids and states are never edited."""
_SENTENCE_END = re.compile(r"(?<=[.!?])(?=\s)|(?<=[。！？\n])")
_LETTER = rf"[^\W_{UNSPACED}]"

T = TypeVar("T")


class Erasure:
    """What to take out: each of the `values`, and every sentence that repeats one of the `sentences`.

    A common word or a short number ("Will", "42") is taken only from a record that shares another word
    with `about`, the forgotten memory.
    """

    def __init__(self, about: str, values: Sequence[str], sentences: Sequence[str] = ()) -> None:
        self.values = sorted({value.strip() for value in values} - {""}, key=lambda v: (-len(v), v))
        self._sentences = [part for text in sentences for part in _SENTENCE_END.split(text) if terms(part)]
        self._subject = terms(about) - terms(" ".join(self.values))
        self._every = _pattern(self.values)
        self._distinct = _pattern([value for value in self.values if not is_common(value)])

    def found_in(self, text: str) -> bool:
        return self.apply(text) != text

    def passages_in(self, text: str) -> list[str]:
        """Returns the exact passages that `apply` would take out of a text."""
        if not self.found_in(text):
            return []
        parts = (part.strip() for part in _SENTENCE_END.split(text))
        repeated = [part for part in parts if any(repeats(part, s) for s in self._sentences)]
        return list(dict.fromkeys([*repeated, *self._every.findall(text)]))

    def apply(self, record: T) -> T:
        """Returns a copy of a text, or of a record at any depth, with `FORGOTTEN` in place of the value."""
        whole = "\n".join(_texts(record))
        sentences = [sentence for sentence in self._sentences if repeats(whole, sentence)]
        if not (sentences or self._every.search(whole)):
            return record
        pattern = self._every if not self._subject or self._subject & terms(whole) else self._distinct

        def erase(text: str) -> str:
            parts = _SENTENCE_END.split(text)
            kept = (_blank(part) if any(repeats(part, s) for s in sentences) else part for part in parts)
            return pattern.sub(FORGOTTEN, "".join(kept))

        edited: T = _edit(record, erase)
        return edited


def names_in(text: str) -> list[str]:
    """Returns a sentence's names and numbers: the best guess at its value where no model has said."""
    found = re.findall(rf"{_LETTER}+(?:[-.@/]{_LETTER}+)*", text)[1:]
    return [word for word in found if len(word) > 1 and (word[0].isupper() or re.search(r"[\d@]", word))]


def is_common(value: str) -> bool:
    """Checks whether a value is a word or number that turns up everywhere."""
    return not terms(value) or len(value) < (2 if re.match(f"[{UNSPACED}]", value) else 3)


def _pattern(values: Sequence[str]) -> re.Pattern[str]:
    def whole_word(value: str) -> str:
        body = r"\s+".join(map(re.escape, value.split()))
        if is_common(value):
            body = f"(?-i:{body})"
        elif value.isalpha() and len(value) > 4:
            body = f"{body.removesuffix('s')}(?:e?s)?"
        before = f"(?<!{_LETTER})" if re.match(_LETTER, value) else ""
        return before + body + (f"(?!{_LETTER})" if re.match(_LETTER, value[-1]) else "")

    return re.compile("|".join(map(whole_word, values)) or "(?!)", re.IGNORECASE)


def _blank(sentence: str) -> str:
    return sentence.replace(sentence.strip(), FORGOTTEN)


def _texts(record: Any) -> list[str]:
    found: list[str] = []

    def note(text: str) -> str:
        found.append(text)
        return text

    _edit(record, note)
    return found


def _edit(value: Any, change: Callable[[str], str], field: str = "text", *, data: bool = False) -> Any:
    """Changes the prose in a record. Within `data`, which is a tool call's arguments, every text is prose."""
    if isinstance(value, dict):
        return {name: _edit(item, change, name, data=data) for name, item in value.items()}
    if isinstance(value, list):
        return [_edit(item, change, field, data=data) for item in value]
    if not isinstance(value, str) or not (data or field in _PROSE):
        return value
    if field not in _JSON or data:
        return change(value)
    # Arguments are JSON text, in which the value may be escaped.
    try:
        arguments = json.loads(value)
        edited = _edit(arguments, change, data=True)
    except (ValueError, RecursionError):
        return change(value)
    return value if edited == arguments else json.dumps(edited, ensure_ascii=False)
