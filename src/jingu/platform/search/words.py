"""Splits text into search terms, in any script."""

from __future__ import annotations

import re
import unicodedata
from functools import cache, lru_cache
from importlib import import_module
from typing import Any, NamedTuple

from jingu.platform.search.vocabulary import CHINESE_STOP_WORDS, STOP_WORDS, TOPICS

MOST_CHARACTERS = 20_000

# Thai, Lao, Burmese, Khmer, kana, Han and Hangul, where spaces do not mark off the words to look for.
UNSPACED = "\u0e00-\u0eff\u1000-\u109f\u1780-\u17ff\u3041-\u30fa\u30fc\u3400-\u9fff\uac00-\ud7af\U00020000-\U0003134f"
# The vowel signs of Indic scripts are part of a word, though not letters to `\w`.
_RUN = re.compile(rf"([{UNSPACED}]+)|((?:[^\W_{UNSPACED}]|[\u0900-\u0963\u0966-\u0dff])+)")
_ACCENTS = re.compile("[\u0300-\u036f\u0591-\u05c7\u064b-\u0652]")
_HUMP = re.compile(r"(?<=[a-z]{2})(?=[A-Z][a-z])|(?<=\d)(?=[A-Za-z]{2})")
_GREETING = re.compile(r"\bgood (?:morning|afternoon|evening|night)\b|[早晚]上好|[早晚]安", re.IGNORECASE)
_STOP = frozenset(STOP_WORDS.split())
_CHINESE_STOP = re.compile("|".join(CHINESE_STOP_WORDS.split()))


class Word(NamedTuple):
    term: str
    weight: float = 1.0
    """How much of a word it is: less for a number or a single Chinese character."""
    topic: str = ""


def words(text: str) -> list[Word]:
    """Returns the distinct words that say what the text is about, in order."""
    text = _GREETING.sub(" ", text[:MOST_CHARACTERS])
    if not text.isascii():
        text = unicodedata.normalize("NFC", _ACCENTS.sub("", unicodedata.normalize("NFKD", text)))
    found: dict[str, Word] = {}
    for unspaced, spaced in _RUN.findall(text):
        for word in _pieces(unspaced) if unspaced else _spaced(spaced[:40]):
            found.setdefault(word.term, word)
    return list(found.values())


def terms(text: str) -> set[str]:
    return {word.term for word in words(text)}


@lru_cache(4096)
def _spaced(run: str) -> tuple[Word, ...]:
    # "GitHub" is found as "github", and "getWeather" as "weather".
    parts = dict.fromkeys(part.casefold() for part in (run, *_HUMP.split(run)))
    stems = (_stem(part) for part in parts if part not in _STOP)
    return tuple(Word(stem, 0.4 if stem.isdigit() else 1.0, _topics().get(stem, "")) for stem in stems)


def _pieces(run: str) -> list[Word]:
    """Pairs of characters stand in for words. Single Han characters count a little, as many are words."""
    topics, found = _topics(), []
    for part in _CHINESE_STOP.split(run):
        for start, sign in enumerate(part):
            if len(pair := part[start : start + 2]) == 2:
                found.append(Word(pair, 0.8, topics.get(pair) or topics.get(part[start : start + 3], "")))
            if len(part) == 1 or sign in topics:
                found.append(Word(sign, 0.8, topics.get(sign, "")))
            elif "\u3400" <= sign <= "\u9fff":
                found.append(Word(sign, 0.15))
    return found


def _stem(word: str) -> str:
    if not word.isalpha():
        return word
    if word.isascii():
        # British and American spellings meet.
        return str(_stemmer("english").stemWord(re.sub(r"(?<=\w{4})is(?=e[sdr]?$|ing$|ation)", "iz", word)))
    return str(_stemmer("russian").stemWord(word)) if "а" <= word[0] <= "я" else word


@cache
def _stemmer(language: str) -> Any:
    return import_module("snowballstemmer").stemmer(language)


@cache
def _topics() -> dict[str, str]:
    lines = (line.split() for line in TOPICS.strip().splitlines())
    return {_stem(word): f"~{line[0]}" for line in lines for word in line}
