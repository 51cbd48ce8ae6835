"""Learns what sample values have in common, and varies a value within that."""

from __future__ import annotations

import json
import math
import re
import string
from collections.abc import Callable, Sequence
from datetime import date
from itertools import pairwise
from random import Random
from typing import Any

from jingu.sandbox.compare import is_file

_MOST_SAMPLES = 2000
_DEEPEST = 8
_TOKEN = re.compile(r"[0-9]+|[^\W\d_]+|.", re.DOTALL)


def spelled(value: Any) -> str:
    """A value's JSON text, which tells `1` from `true`."""
    return json.dumps(value, ensure_ascii=False, sort_keys=True)


class Shape:
    """The values seen in one place. Files, and values of an unknown sort, are only ever swapped for one another."""

    def __init__(self, samples: Sequence[Any], depth: int = 0) -> None:
        self.samples = samples = samples[:_MOST_SAMPLES]
        self._sorts: dict[type, _Numbers | _Texts | _Lists | _Mappings] = {}
        for sort in {type(sample) for sample in samples}:
            alike: list[Any] = [sample for sample in samples if type(sample) is sort]
            if sort in (int, float):
                self._sorts[sort] = _Numbers([s for s in samples if type(s) in (int, float)])
            elif sort is str:
                self._sorts[sort] = _Texts(alike)
            elif sort is list and depth < _DEEPEST:
                self._sorts[sort] = _Lists(alike, depth + 1)
            elif sort is dict and depth < _DEEPEST and not any(map(is_file, alike)):
                self._sorts[sort] = _Mappings(alike, depth + 1)

    def vary(self, value: Any, rng: Random) -> Any:
        """A value near this one that keeps what the samples share; the same value if none was found."""
        sort = self._sorts.get(type(value))
        if sort is None or rng.random() < 0.1:
            return not value if isinstance(value, bool) else rng.choice(self.samples)
        for _ in range(3):
            if sort.allows(new := sort.vary(value, rng)):
                return new
        return value

    def draw(self, rng: Random) -> Any:
        sample = rng.choice(self.samples)
        return self.vary(sample, rng) if rng.random() < 0.5 else sample


def _shared(rules: Sequence[Callable[[Any], bool]], samples: Sequence[Any]) -> list[Callable[[Any], bool]]:
    return [rule for rule in rules if all(map(rule, samples))]


class _Numbers:
    def __init__(self, samples: list[Any]) -> None:
        self.samples = [s for s in samples if abs(s) < 1e18] or [0]
        low, high = min(self.samples), max(self.samples)
        slack = max(3, (high - low) / 4)
        rules: list[Callable[[Any], bool]] = [
            lambda n: low - slack <= n <= high + slack,
            lambda n: n >= 0,
            lambda n: n > 0,
            lambda n: n <= 0,
            lambda n: n < 0,
        ]
        if len(samples) >= 6 or low != math.floor(low) or high != math.floor(high):
            rules.append(lambda n: abs(n) <= 1)
        self.rules = [rules[0], *_shared(rules[1:], self.samples)]

    def allows(self, value: Any) -> bool:
        return all(rule(value) for rule in self.rules)

    def vary(self, value: Any, rng: Random) -> Any:
        if not abs(value) < 1e18:
            return value
        other = rng.choice(self.samples)
        options = [value + 1, value - 1, value + rng.randint(-5, 5), -value, value * 2, value / 2]
        options += [other, rng.uniform(value, other), rng.uniform(value, other), rng.randint(-2, 12)]
        if isinstance(value, int):
            return int(rng.choice([*options, 0, round(value, -1)]))
        places = min(6, max(1, len(repr(value).partition(".")[2])))
        options += [value + 0.5, value + rng.randint(-9, 9) / 10**places, round(value)]
        return round(float(rng.choice(options)), places) + 0.0


def _balanced(text: str) -> bool:
    stack: list[str] = []
    for char in re.findall(r"[][(){}]", text):
        if char in "([{":
            stack.append(char)
        elif not stack or stack.pop() + char not in ("()", "[]", "{}"):
            return False
    return not stack


def _real_dates(text: str) -> bool:
    try:
        for year, month, day in re.findall(r"(?<!\d)(\d{4})[-/.年](\d{1,4})[-/.月](\d{1,4})", text):
            if not 1900 <= date(int(year), int(month), int(day)).year <= 2100:
                return False
    except ValueError:
        return False
    return True


def _real_local_dates(order: str) -> Callable[[str], bool]:
    pattern = re.compile(r"(?<!\d)(\d{1,4})[-/.](\d{1,4})[-/.](\d{4})(?!\d)")
    return lambda text: all(_real_dates(found.expand(order)) for found in pattern.finditer(text))


def _real_times(text: str) -> bool:
    times = re.findall(r"(?<![\d:])(\d{1,2}):(\d\d)(?::(\d\d))?", text)
    return all(int(h) < 24 and int(m) < 60 and int(s or 0) < 60 for h, m, s in times)


def _is_json(text: str) -> bool:
    try:
        json.loads(text)
    except (ValueError, RecursionError):
        return False
    return True


def _outline(text: str) -> str:
    """The text with every number as `9` and every word as `a`, but for the units of a Chinese date."""
    return re.sub(r"[^\W\d_年月日]+", "a", re.sub(r"\d+", "9", text))


def _figures_fit(text: str, widths: list[tuple[int, int]]) -> bool:
    figures = zip(re.findall(r"[0-9]+", text), widths, strict=False)
    return all(low <= len(figure) <= high for figure, (low, high) in figures)


_TEXT_RULES: tuple[Callable[[str], bool], ...] = (
    bool,
    _balanced,
    _real_dates,
    _real_local_dates(r"\3-\2-\1"),
    _real_local_dates(r"\3-\1-\2"),
    _real_times,
    _is_json,
    lambda text: text == text.strip(),
    lambda text: "  " not in text,
    lambda text: len(text) <= 1,
    lambda text: re.search(r"(?<![\d.])0\d", text) is None,
    lambda text: len({line.count(",") for line in text.splitlines()}) <= 1,
)


class _Texts:
    def __init__(self, samples: list[str]) -> None:
        self.samples = samples
        distinct = list(dict.fromkeys(samples))
        joined = "".join(text[:2000] for text in distinct)
        self.alphabet = set("".join(distinct))
        # A few letters used over and over are a code, such as binary digits; otherwise any letter will do.
        for family in (string.digits, string.ascii_lowercase, string.ascii_uppercase):
            seen = self.alphabet & set(family)
            few = 2 if family is string.digits else 4
            if len(seen) > few or (len(seen) > 2 and sum(map(joined.count, seen)) < 2 * len(seen)):
                self.alphabet |= set(family)
        self.letters = sorted(self.alphabet)
        self.tokens = [token for text in distinct[:200] for token in _TOKEN.findall(text[:2000])]
        words = [token for text in samples[:200] for token in _TOKEN.findall(text[:2000]) if token.isalpha()]
        self.rules = _shared(_TEXT_RULES, distinct)
        vocabulary, outline, size = set(words), _outline(distinct[0]), len(distinct[0])
        longest = max(map(len, distinct))
        columns = zip(*(re.findall(r"[0-9]+", text)[:50] for text in distinct), strict=False)
        figures = [(min(map(len, column)), max(map(len, column))) for column in columns]
        rules: list[Callable[[str], bool]] = [
            lambda text: set(text) <= self.alphabet and len(text) <= 2 * longest + 2,
        ]
        if outline != "a" and (len(distinct) > 1 or "9" in outline):
            rules.append(lambda text: _outline(text) == outline and _figures_fit(text, figures))
        if len(distinct) >= 3:
            rules.append(lambda text: len(text) == size)
        if len(words) >= 2 * len(vocabulary):
            rules.append(lambda text: all(t in vocabulary for t in _TOKEN.findall(text) if t.isalpha()))
        if any("://" in text for text in distinct):
            rules.append(set(distinct).__contains__)
        self.rules += _shared(rules, distinct)

    def allows(self, value: Any) -> bool:
        return all(rule(value) for rule in self.rules)

    def vary(self, value: Any, rng: Random) -> Any:
        if not self.letters:
            return value
        how = rng.randrange(5)
        if how == 0:
            separator = next((s for s in ("\n", ", ", " ", ",") if s in value), "")
            split: Callable[[str], list[str]] = (lambda t: t.split(separator)) if separator else list
            pieces = split(rng.choice(self.samples)) or [""]
            return separator.join(_rearrange(split(value), pieces, lambda: rng.choice(pieces), rng))
        if how == 1:
            other = list(rng.choice(self.samples))
            return "".join(_rearrange(list(value), other, lambda: rng.choice(self.letters), rng))
        tokens = _TOKEN.findall(value) if how < 4 else list(value)
        places = [i for i, token in enumerate(tokens) if token.isalnum()] or list(range(len(tokens)))
        if places:
            at = rng.choice(places)
            tokens[at] = self._vary_token(tokens[at], rng)
        return "".join(tokens)

    def _vary_token(self, token: str, rng: Random) -> str:
        def alike(other: str) -> bool:
            return (other.isdigit(), other.isalpha()) == (token.isdigit(), token.isalpha())

        how = rng.random()
        if how < 0.35:
            return next(filter(alike, rng.choices(self.tokens, k=8)), token)
        if how < 0.5 and token.isalpha():
            return rng.choice([token.lower(), token.upper(), token.capitalize()])
        at = rng.randrange(len(token))
        return token[:at] + next(filter(alike, rng.choices(self.letters, k=12)), token[at]) + token[at + 1 :]


def _rearrange(items: list[Any], other: list[Any], draw: Callable[[], Any], rng: Random) -> list[Any]:
    """Drops, repeats, adds or reorders items, or crosses them with another sample's."""
    at, to = rng.randrange(len(items) or 1), rng.randrange(len(items) + 1)
    match rng.randrange(8) if len(items) <= 30 else 0:
        case 0:
            return items[at : at + rng.randint(1, 6)]
        case 1:
            return items[:at] + items[at + 1 :]
        case 2:
            return items[:to] + items[at : at + 1] + items[to:]
        case 3:
            return rng.sample(items, len(items))
        case 4:
            return items[::-1]
        case 5:
            return items[:to] + other[rng.randrange(len(other) or 1) :][:8]
        case 6:
            return [draw() for _ in range(len(items) or 1)]
    return [*items[:to], draw(), *items[to:]]


def _ordered(items: list[Any]) -> bool:
    sorts = {type(item) for item in items}
    return (sorts <= {int, float} or sorts == {str}) and all(a <= b for a, b in pairwise(items))


def _widths(items: list[Any]) -> set[int]:
    return {len(item) for item in items if isinstance(item, list)}


_LIST_RULES: tuple[Callable[[list[Any]], bool], ...] = (
    bool,
    lambda items: len(set(map(spelled, items))) == len(items),
    lambda items: len(_widths(items)) <= 1,
    lambda items: _widths(items) <= {len(items)},
)


class _Lists:
    def __init__(self, samples: list[list[Any]], depth: int) -> None:
        self.samples = samples
        self.rules = _shared(_LIST_RULES, samples)
        self.rising = all(map(_ordered, samples))
        self.falling = not self.rising and all(_ordered(sample[::-1]) for sample in samples)
        size = len(samples[0])
        self.longest = max(map(len, samples))
        same_size = all(len(sample) == size for sample in samples)
        self.columns: list[Shape] = []
        sorts = {tuple(type(item) is str for item in sample) for sample in samples}
        if same_size and len(sorts) == 1 and len(set(*sorts)) > 1 and size <= 12:
            # Rows such as ["tea", 3], where each position has a meaning of its own.
            self.columns = [Shape(column, depth) for column in zip(*samples, strict=True)]
        elif same_size and len(samples) >= 3:
            self.rules.append(lambda items: len(items) == size)
        self.items = Shape([] if self.columns else [item for s in samples for item in s[:200]], depth)

    def allows(self, value: Any) -> bool:
        return len(value) <= self.longest + 4 and all(rule(value) for rule in self.rules)

    def vary(self, value: Any, rng: Random) -> Any:
        items = list(value)
        if self.columns or (0 < len(items) <= 30 and rng.random() < 0.4):
            at = rng.randrange(len(items))
            items[at] = (self.columns[at] if self.columns else self.items).vary(items[at], rng)
        elif self.items.samples:
            items = _rearrange(items, rng.choice(self.samples), lambda: self.items.draw(rng), rng)
        if self.rising or self.falling:
            try:
                items.sort(reverse=self.falling)
            except TypeError:
                return value
        return items


class _Mappings:
    def __init__(self, samples: list[dict[str, Any]], depth: int) -> None:
        self.required = set(samples[0]).intersection(*samples)
        self.filled = all(samples)
        columns: dict[str, list[Any]] = {}
        for sample in samples:
            for key, value in sample.items():
                if key in columns or len(columns) < 200:
                    columns.setdefault(key, []).append(value)
        self.fields = {key: Shape(values, depth) for key, values in columns.items()}

    def allows(self, value: Any) -> bool:
        return bool(value) or not self.filled

    def vary(self, value: Any, rng: Random) -> Any:
        if not self.fields:
            return value
        new, key = dict(value), rng.choice(list(self.fields))
        if key not in new:
            new[key] = self.fields[key].draw(rng)
        elif key not in self.required and rng.random() < 0.4:
            del new[key]
        else:
            new[key] = self.fields[key].vary(new[key], rng)
        return new
