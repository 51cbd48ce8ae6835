"""Cleans, classifies and compares sentences, with no model."""

from __future__ import annotations

import re
import unicodedata

from jingu.memory.records import Kind
from jingu.memory.scrub import scrub
from jingu.platform.search.words import terms, words
from jingu.platform.security.masking import Mask
from jingu.platform.values import clip, printable

_CLAUSE = re.compile(r"(?:[^.!?;,\n。！？；，]|[.,](?=\w))+[?？]?")
_LASTING = re.compile(
    r"\b(?:remember|note that|keep in mind|from now on|in future|next time|always|never(?! mind)|call me"
    r"|by default|prefer|don'?t|do not|stop \w+ing)\b|记住|记得|以后|今后|下次|总是|永远|不要|别再|叫我",
    re.IGNORECASE,
)
_ASKS = re.compile(
    r"^\W*(?:(?:and|but|so|then|now|also|please|ok|hey)\W+)*"
    r"(?:what|when|where|which|who|why|how|(?:is|are|can|could|would|should|do|does|did|will) (?:i|you|it|we|there)"
    r"|show|tell|give|find|search|look|list|convert|translate|summari[sz]e|calculate|compute|explain|describe"
    r"|write|read|open|run|fetch|check|make|create|add|delete|send|say|try|continue|cancel|help|remind|fix"
    r"|edit|save|get|set|draft|play|turn|never mind)\b"
    r"|^\W*(?:请|帮|给我|查|搜|翻译|总结|打开|写|讲|介绍|提醒)|什么|怎么|多少|哪|[?？吗呢]\s*$",
    re.IGNORECASE,
)
_KINDS: tuple[tuple[Kind, str], ...] = (
    ("identity", r"\b(?:my name|call me|i(?:'m| am) called|my pronouns|i was born)\b|我叫|叫我|我的名字"),
    (
        "instruction",
        r"^(?:please )?(?:always|never|don'?t|do not|from now on|answer|reply)\b|^(?:请|以后|不要|别)",
    ),
    ("preference", r"\b(?:prefers?|likes?|loves?|hates?|dislikes?|favou?rite)\b|喜欢|讨厌|偏好|爱吃"),
    ("lesson", r"\b(?:lesson|learn(?:ed|t)|next time)\b|教训|下次"),
)
# Stop words to a search, but each changes what a sentence says.
_MEANINGFUL_STOP_WORDS = re.compile(
    r"\b(?:not|no|cannot|before|after|on|off|more|most|above|below|over|under|only|all|his|her|their|your|was)\b"
    r"|n['’]t\b|[不没别]",
    re.IGNORECASE,
)


def clean(text: str, mask: Mask, limit: int) -> str:
    """Masks secrets, removes personal numbers, and cuts the text to `limit`, ready to store."""
    return clip(scrub(printable(mask(text[: 2 * limit]))).strip(), limit)


def one_line(text: str) -> str:
    return " ".join(text.split())


def may_hold_fact(text: str) -> bool:
    """Returns False for greetings, questions and requests, which hold nothing to remember."""
    clauses = _CLAUSE.findall(text)
    return any(_LASTING.search(clause) or (words(clause) and not _ASKS.search(clause)) for clause in clauses)


def likely_kind(text: str) -> Kind:
    return next((kind for kind, cue in _KINDS if re.search(cue, text, re.IGNORECASE)), "fact")


def same(one: str, other: str) -> bool:
    """Checks whether two sentences differ only in case, punctuation, inflection and filler."""
    return _meaning(one) == _meaning(other)


def repeats(text: str, said: str) -> bool:
    """Checks whether `text` contains nearly all the terms of `said`."""
    wanted = terms(said)
    return bool(wanted) and len(wanted & terms(text)) >= 0.8 * len(wanted)


def _meaning(text: str) -> tuple[list[str], list[str]]:
    text = unicodedata.normalize("NFKC", text)
    signs = re.findall(r"\b[A-HJ-Z]\b(?<!^.)|[-+#](?=\d)|(?<=\w)[+#]+", text)
    return [word.term for word in words(text)] or [text.casefold()], _MEANINGFUL_STOP_WORDS.findall(
        text.lower()
    ) + signs
