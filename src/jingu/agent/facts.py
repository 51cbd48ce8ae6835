"""Extracts what a summary must keep exactly: the owner's corrections, names, decisions and values.

It uses no model, so that they are stored before any reply.
"""

from __future__ import annotations

import re
from collections.abc import Iterable

from jingu.agent.records import Fact
from jingu.memory.scrub import scrub
from jingu.platform.models import estimate_tokens
from jingu.platform.values import clip

_LONGEST = 300
_MOST_IN_A_MESSAGE = 12
_READ_CHARS = 20_000
_SENTENCE_END = re.compile(r"(?<=[.!?])\s+|(?<=[。！？；])|\n+")
_CUES = {
    "correction": r"(?i)^(no|nope|wait|sorry)\b[,.!: ]|\b(actually|i meant?|instead|correction|rather than|"
    r"should (be|have been|read)|not \S+( \S+){0,3},? but|, not \w|no longer|make (it|that))\b|"
    r"不对|不是|错了|应该是|改成|改为|更正|纠正|其实|换成",
    "decision": r"(?i)\b(let['’]?s|we['’]ll|we will|i['’]ll|decided?|decision|go(ing)? with|settled on|"
    r"it is then|agreed?|from now on|always|never|i (prefer|choose|chose|pick|want)|"
    r"remember|deadline|must)\b|^(use|don['’]?t|do not)\b|"
    r"决定|就用|就选|定了|以后|从现在|总是|不要|记住|必须|截止",
    "name": r"(?i:\b(names? (is|are)|named|called|call (me|it|him|her|them))\b)|"
    r"^(?!(It|This|That|There|He|She|They|We|You|What|Who|Where|When|How|Why|Which|Here)\b)[A-Z][a-z]+ (is|will|has)\b|"
    r"(?<=[a-z,] )[A-ZÀ-ÞА-Я][a-zà-ÿа-я]+|叫|名字|名为|姓",
    "value": r"\d|https?://|\w@\w|`[^`]+`|\"[^\"]+\"|[“「][^”」]+[”」]|\w[/_]\w|\w\.[a-z]{2,4}\b|"
    r"[一二两三四五六七八九十][十百千万点号月元块]",
}


def find_facts(text: str) -> list[Fact]:
    facts: list[Fact] = []
    for sentence in map(str.strip, _SENTENCE_END.split(text[:_READ_CHARS])):
        kind = next((kind for kind, cue in _CUES.items() if re.search(cue, sentence)), None)
        if kind:
            facts.append({"kind": kind, "text": clip(scrub(sentence), _LONGEST)})  # type: ignore[typeddict-item]
    while len(facts) > _MOST_IN_A_MESSAGE:
        facts.remove(max(reversed(facts), key=_rank))
    return facts


def fit_facts(facts: Iterable[Fact], tokens: int) -> list[Fact]:
    """Returns the distinct facts that fit in `tokens`. Questions are dropped first, then the oldest values."""
    kept = list(reversed({fact["text"]: fact for fact in reversed(list(facts))}.values()))
    size = sum(estimate_tokens(fact["text"]) for fact in kept)
    while size > tokens:
        dropped = max(kept, key=_rank)
        kept.remove(dropped)
        size -= estimate_tokens(dropped["text"])
    return kept


def _rank(fact: Fact) -> int:
    if fact["text"].endswith(("?", "？")):
        return 2
    return int(fact["kind"] == "value")
