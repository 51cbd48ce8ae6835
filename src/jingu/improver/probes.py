"""New inputs of the kind that a skill really gets, derived from the stored ones."""

from __future__ import annotations

import json
from collections.abc import Callable, Sequence
from difflib import SequenceMatcher
from fractions import Fraction
from itertools import permutations
from random import Random
from typing import Any

from jingu.improver.shapes import Shape, spelled
from jingu.platform.values import dumps
from jingu.skills.records import Scenario

_MOST_INPUTS = 200
_MOST_CHARACTERS = 2 << 20
"""Bounds both the samples that are studied and the drafts that are made."""

Relation = Callable[[Any, Any], bool]


def _is_number(value: Any) -> bool:
    return type(value) in (int, float)


def _is_sized(value: Any) -> bool:
    return isinstance(value, str | list)


def _same_length(a: Any, b: Any) -> bool:
    return _is_sized(a) and _is_sized(b) and len(a) == len(b)


_RELATIONS: tuple[Relation, ...] = (
    _same_length,
    lambda a, b: _is_number(a) and _is_number(b) and a <= b,
    lambda a, b: type(a) is int and _is_sized(b) and a <= len(b),
    lambda a, b: type(a) is int and _is_sized(b) and a < len(b),
    lambda a, b: type(a) is int and _is_sized(b) and a == len(b),
    lambda a, b: (isinstance(b, list) or (isinstance(a, str) and isinstance(b, dict))) and a in b,
)


def derive_inputs(
    inputs: Sequence[dict[str, Any]], *, limit: int = 120, seed: int = 0
) -> list[dict[str, Any]]:
    """Up to `limit` distinct inputs that are not among `inputs`, smallest first; the same for the same seed.

    Whatever all the samples share is kept: types, signs, rough ranges, order, uniqueness, alphabets, the
    outline of texts, and relations between parameters such as equal lengths.
    """
    stored = {spelled(given): given for given in inputs}
    samples: list[dict[str, Any]] = []
    room = _MOST_CHARACTERS
    for text in sorted(stored, key=lambda text: (len(text), text))[:_MOST_INPUTS]:
        if stored[text] and (room := room - len(text)) >= 0:
            samples.append(stored[text])
    if not samples or limit <= 0:
        return []
    names = list(dict.fromkeys(name for sample in samples for name in sample))
    shapes = {name: Shape([sample[name] for sample in samples if name in sample]) for name in names}
    relations = [
        (a, b, relation)
        for a, b in permutations(names[:12], 2)
        for relation in _RELATIONS
        if (both := [s for s in samples if a in s and b in s]) and all(relation(s[a], s[b]) for s in both)
    ]
    rng = Random(seed)
    found: dict[str, dict[str, Any]] = {}
    parents = list(samples)
    room = _MOST_CHARACTERS
    for _ in range(limit * 15):
        draft = _vary(rng.choice(parents if rng.random() < 0.5 else samples), shapes, relations, rng)
        text = spelled(draft)
        related = all(holds(draft[a], draft[b]) for a, b, holds in relations if a in draft and b in draft)
        if related and text not in stored and text not in found:
            found[text] = draft
            parents.append(draft)
        if len(found) >= 2 * limit or (room := room - len(text)) < 0:
            break
    # The smallest are the easiest to ask about, but some faults only show on larger ones.
    smallest = sorted(found, key=len)[: limit // 3]
    chosen = list(dict.fromkeys([*smallest, *found]))[:limit]
    return [json.loads(json.dumps(found[text])) for text in sorted(chosen, key=len)]


def _vary(
    given: dict[str, Any], shapes: dict[str, Shape], relations: list[tuple[str, str, Relation]], rng: Random
) -> dict[str, Any]:
    draft = dict(given)
    for _ in range(rng.choice((1, 1, 2, 3))):
        name = rng.choice(list(draft))
        twins = [b for a, b, relation in relations if a == name and b in draft and relation is _same_length]
        # The same random choices cut or grow parallel lists in the same way.
        seed = rng.getrandbits(32)
        for each in (name, *twins) if rng.random() < 0.6 else (name,):
            draft[each] = shapes[each].vary(draft[each], Random(seed))
    return draft


def distance(scenario: Scenario, others: Sequence[Scenario]) -> float:
    """Returns how unlike the nearest of `others` a scenario's input is: up to 1 for each parameter."""
    given = scenario["input"]
    return min(
        (
            sum(_difference(value, other["input"].get(name)) for name, value in given.items())
            for other in others
        ),
        default=0.0,
    )


def _difference(one: Any, other: Any) -> float:
    if one == other:
        return 0.0
    if type(one) in (int, float) and type(other) in (int, float):
        one, other = Fraction(one), Fraction(other)  # an integer may be too large for a float
        return float(abs(one - other) / (abs(one) + abs(other)))
    return 1 - SequenceMatcher(None, dumps(one)[:200], dumps(other)[:200]).ratio()
