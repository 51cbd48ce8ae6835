"""Keyword ranking."""

from __future__ import annotations

import heapq
import math
import sys
from array import array
from bisect import bisect_left
from collections.abc import Container, Mapping

from jingu.platform.search.words import Word, words

FLOOR = 0.2
"""A score below this is more likely chance than relevance."""

_TOPIC = 0.7
_BODY = 0.4
_PART = 0.7
_SHORTEST_PART = 4
_MOST_WORDS = 48
_WALKED = 300
"""Of a common word, only this many of the newest texts are walked, which bounds the time of a search."""
_LEADERS = 40


class Keywords:
    """An inverted index. It holds terms and keys, never the texts."""

    def __init__(self) -> None:
        # For each term, ascending: twice the text's number, plus one if the term is in its head.
        self._postings: dict[str, array[int]] = {}
        self._numbers: dict[str, int] = {}
        self._keys: list[str | None] = []
        self._scopes: list[str] = []
        self._damping = array("f")

    def __len__(self) -> int:
        return len(self._numbers)

    def keys(self) -> list[str]:
        return list(self._numbers)

    def put(self, key: str, head: str, body: str = "", scope: str = "") -> None:
        """Adds or replaces a text. Words in `head` count for more than those in `body`."""
        self.remove(key)
        places = {
            term: in_head
            for in_head, text in enumerate((body, head))
            for word in words(text)
            for term in (word.term, word.topic)
            if term
        }
        number = self._numbers[key] = len(self._keys)
        self._keys.append(key)
        self._scopes.append(sys.intern(scope))
        # A long text holds many words by chance.
        self._damping.append((1 + len(places) / 40) ** -0.25)
        for term, in_head in places.items():
            if (postings := self._postings.get(term)) is None:
                postings = self._postings[term] = array("I")
            postings.append(2 * number + in_head)

    def remove(self, key: str) -> None:
        if (number := self._numbers.pop(key, None)) is not None:
            self._keys[number] = None
            if len(self._keys) > 1.2 * len(self._numbers) + 20:
                self.compact()

    def compact(self) -> None:
        """Drops the terms of removed texts."""
        if len(self._keys) == len(self._numbers):
            return
        kept = [number for number, key in enumerate(self._keys) if key is not None]
        moved = {old: 2 * new for new, old in enumerate(kept)}
        self._postings = {
            term: left
            for term, postings in self._postings.items()
            if (left := array("I", [moved[p >> 1] + (p & 1) for p in postings if p >> 1 in moved]))
        }
        self._scopes = [self._scopes[number] for number in kept]
        self._damping = array("f", [self._damping[number] for number in kept])
        self._keys = [self._keys[number] for number in kept]
        self._numbers = {key: number for number, key in enumerate(self._keys) if key is not None}

    def search(self, query: str, limit: int, scopes: Container[str] | None = None) -> dict[str, float]:
        """Keys and scores, best first, and newest first among equals.

        One rare word that is the whole query scores about 1, whatever the size of the index.
        """
        asked = words(query)
        known = [word for word in asked if word.term in self._postings or word.topic in self._postings]
        known += [
            part for word in asked if word.term not in self._postings for part in self._parts(word.term)
        ]
        known.sort(key=lambda word: len(self._postings.get(word.term) or self._postings.get(word.topic, ())))
        totals: dict[int, float] = {}
        topics: set[str] = set()
        for word in known[:_MOST_WORDS]:
            for number, gain in self._gains(word, word.topic in topics, totals, scopes).items():
                totals[number] = totals.get(number, 0) + gain * word.weight
            topics.add(word.topic)
        # A long message is not about all of its words, so its length counts only so far.
        size = math.sqrt(min(12, max(1, sum(word.weight for word in asked))))
        ranked = heapq.nlargest(limit, ((total * self._damping[n], n) for n, total in totals.items()))
        return {self._keys[number] or "": score / size for score, number in ranked}

    def _parts(self, term: str) -> list[Word]:
        """Returns the longest known start and end of a compound word, as "zahn" in "zahnschmerzen"."""
        cuts = range(_SHORTEST_PART, len(term) - _SHORTEST_PART + 1)
        starts, ends = (term[:cut] for cut in reversed(cuts)), (term[cut:] for cut in cuts)
        found = (next((part for part in parts if part in self._postings), "") for parts in (starts, ends))
        return [Word(part, _PART) for part in found if part]

    def _gains(
        self, word: Word, topic_counted: bool, totals: dict[int, float], scopes: Container[str] | None
    ) -> dict[int, float]:
        gains: dict[int, float] = {}
        size = len(self._numbers) + 20
        for term, worth in ((word.topic, _TOPIC / (1 + topic_counted)), (word.term, 1.0)):
            if not (postings := self._postings.get(term)):
                continue
            worth *= math.log(1 + size / len(postings)) / math.log(1 + size)
            walked = postings[-_WALKED:]
            if len(postings) > _WALKED:
                for number in heapq.nlargest(_LEADERS, totals, key=totals.__getitem__):
                    at = bisect_left(postings, 2 * number)
                    if at < len(postings) and postings[at] >> 1 == number:
                        walked.append(postings[at])
            for posting in walked:
                number = posting >> 1
                if self._keys[number] is not None and (scopes is None or self._scopes[number] in scopes):
                    gain = worth if posting & 1 else worth * _BODY
                    if gain > gains.get(number, 0):
                        gains[number] = gain
        return gains


def best(query: str, texts: Mapping[str, str], limit: int) -> list[str]:
    """Returns the keys of the texts that suit the query, best first. For a few hundred texts held in memory."""
    if not texts or not words(query):
        return []
    index = Keywords()
    for key in reversed(list(texts)):
        index.put(key, texts[key])
    return list(index.search(query, limit))


def likeness(one: str, other: str) -> float:
    """Returns the share of their words that two texts have in common, from 0 to 1.

    Words of one topic count half.
    """
    sides = words(one), words(other)
    shared = 0.0
    for mine, theirs in (sides, sides[::-1]):
        same, topics = {word.term for word in theirs}, {word.topic for word in theirs if word.topic}
        shared += sum(w.weight * (1 if w.term in same else 0.5 * (w.topic in topics)) for w in mine)
    return shared / (sum(word.weight for side in sides for word in side) or 1)
