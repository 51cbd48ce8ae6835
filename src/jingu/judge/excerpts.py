"""Chooses the passages of a long text, such as a web page, that a model needs to see."""

from __future__ import annotations

import re
from collections import Counter
from collections.abc import Iterable, Iterator
from dataclasses import dataclass
from itertools import islice
from typing import Any

_CHUNK = re.compile(r".{1,500}(?=[<\n{]|\Z)|.{1,500}", re.DOTALL)
"""A few hundred characters, ending before a tag, a line or an object if there is one."""
_WORD = re.compile(r"(?<![^\W_])[^\W\d_]{3,}(?![^\W_])")
_MARKUP = re.compile(
    r"""<([a-z][\w-]*)|\b(?:class|id|itemprop)=["']([^"']*)|\s([\w-]+)=["']|"([\w-]+)"\s*:"""
)
_DECORATION = re.compile(r"(<style\b[^<>]*>)[^<]+|(<path\b)[^<>]{80,}|(;base64,)[\w+/=]{80,}", re.IGNORECASE)
"""Style sheets, drawings and inline pictures, which hold no data."""
_BOILERPLATE = re.compile(r"<(script|nav|footer|noscript|svg|select)\b(?![^<>]{0,200}json)", re.IGNORECASE)
"""Opens an element that seldom holds a page's data. Scripts of JSON often do."""
_MOST_CHARACTERS = 4 << 20
_MOST_VALUES = 60
_CLUES_PER_CHUNK = 6
"""A chunk is worth only its best clues, so that one full of generated class names cannot win."""
_REPEAT = 0.3
"""What is left of a clue's weight each time that it is shown."""


@dataclass(frozen=True)
class Clues:
    """What makes a passage worth showing."""

    values: tuple[str, ...] = ()
    """Text to find as it is, such as parts of an answer or of an error message."""
    terms: str = ""
    """Words that the code looks for, such as its selectors and keys."""
    earlier: str = ""
    """The same page when the code still worked. Markup that it lacks is new."""
    surroundings: str = ""
    """The passages of the earlier page that held the answer."""


def values_in(*values: Any) -> tuple[str, ...]:
    """Returns the first strings and numbers of each JSON value, as a page would spell them."""
    share = _MOST_VALUES // max(1, len(values))
    found = (text for value in values for text in islice(_scalars(value), share))
    return tuple(dict.fromkeys(found))


def _scalars(value: Any) -> Iterator[str]:
    if isinstance(value, dict | list):
        for item in value.values() if isinstance(value, dict) else value:
            yield from _scalars(item)
    elif value is not None and not isinstance(value, bool):
        text = " ".join(str(value).split())[:60].removesuffix(".0")
        if len(text) >= 3:
            yield text


def excerpt(text: str, clues: Clues, limit: int) -> str:
    """Returns about `limit` characters: the whole text, or its most telling passages with the gaps marked."""
    if len(text) <= limit:
        return text
    text = _condensed(_without_boilerplate(text, clues))
    if len(text) <= limit:
        return text
    chunks = _CHUNK.findall(text[:_MOST_CHARACTERS])
    found, weights = _weigh(chunks, clues)
    chosen: set[int] = set()
    room = limit

    def worth(at: int) -> float:
        return sum(sorted((weights[clue] for clue in found[at]), reverse=True)[:_CLUES_PER_CHUNK])

    while room > min(limit // 2, 1000) and len(chosen) < len(chunks):
        best = max((at for at in range(len(chunks)) if at not in chosen), key=worth)
        if chosen and not worth(best) and any(found):
            break
        # The neighbours hold the rest of the element, and what contains it.
        for at in (best, best + 1, best - 1):
            if room > 0 and 0 <= at < len(chunks) and at not in chosen:
                chosen.add(at)
                room -= len(chunks[at])
                for clue in found[at]:
                    weights[clue] *= _REPEAT
    return _join(chunks, chosen, len(text))


def _without_boilerplate(text: str, clues: Clues) -> str:
    """Empties the scripts and menus that hold no value of the clues, unless the code looks for such elements."""
    parts, done, terms = [], 0, _words(clues.terms)
    while opening := _BOILERPLATE.search(text, done):
        if (end := text.find(f"</{opening[1]}", opening.end())) < 0:
            break
        element = text[opening.start() : end]
        needed = opening[1].lower() in terms or any(value in element for value in clues.values)
        parts += [text[done : opening.start()], element if needed else f"<{opening[1]}>…"]
        done = end
    return "".join([*parts, text[done:]])


def _condensed(text: str) -> str:
    """Returns the text without its decoration and indentation."""
    return re.sub(r"\n\s+", "\n", _DECORATION.sub(r"\1\2\3…", text))


def _words(text: str) -> set[str]:
    return set(_WORD.findall(text.lower()))


def _markup(text: str) -> set[str]:
    """Returns the names of tags, attributes, classes, ids and JSON keys."""
    names = " ".join(name for match in _MARKUP.findall(text) for name in match if name)
    return set(names.split())


def _weigh(
    chunks: list[str], clues: Clues
) -> tuple[list[set[tuple[str, str]]], dict[tuple[str, str], float]]:
    """Returns the clues that each chunk holds, and the weight of each clue."""
    earlier = clues.earlier[:_MOST_CHARACTERS]
    terms, near = _words(clues.terms), _words(clues.surroundings)
    old_words, old_markup = _words(earlier), _markup(earlier)
    found = []
    for chunk in chunks:
        words = _words(chunk)
        kinds: dict[str, Iterable[str]] = {
            "value": (value for value in clues.values if value in chunk),
            "term": words & terms,
            "near": words & near,
            "new markup": _markup(chunk) - old_markup if earlier else (),
            "new word": words - old_words if earlier else (),
        }
        found.append({(kind, name) for kind, names in kinds.items() for name in names})
    base = {"value": 4.0, "term": 3.0, "new markup": 2.0, "near": 1.0, "new word": 0.3}
    weights = {}
    for (kind, name), times in Counter(clue for held in found for clue in held).items():
        weight = base[kind]
        if kind == "new markup":
            # Markup that repeats is likely to hold the rows of data.
            weight *= 1 if times > 2 else 0.15
        else:
            weight *= 1 - 0.9 * times / len(chunks)
        weights[kind, name] = weight
    return found, weights


def _join(chunks: list[str], chosen: set[int], length: int) -> str:
    parts, offset, shown_to = [], 0, 0
    for at, chunk in enumerate(chunks):
        if at in chosen:
            parts += [_gap(offset - shown_to), chunk]
            shown_to = offset + len(chunk)
        offset += len(chunk)
    return "".join([*parts, _gap(length - shown_to)])


def _gap(size: int) -> str:
    return f" [… {size:,} characters left out …] " if size else ""
