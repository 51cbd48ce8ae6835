"""Tells from `(input, output)` pairs when a skill is drifting. It uses no model, store or clock.

    detector = DriftDetector()
    for given, output in runs:
        if drift := detector.observe(given, output):
            print(drift["reason"])

A skill is drifting when its last ten runs share a symptom, its history has no like streak, and
inputs like these used to be answered without the symptom.
"""

from __future__ import annotations

import math
from collections import Counter
from collections.abc import Iterator
from itertools import groupby
from statistics import median, pstdev
from typing import Any, Literal, TypedDict

from jingu.judge.drift.features import EMPTY, ZERO, Features, features_of, kind_at

WINDOW = 10
_HISTORY = 240
_LEAST_HISTORY = 10
_LEAST_SHOWING = 4
"""Runs of the window that must show the symptom. The rest may have nothing to show, as an empty list has no price."""
_RECOVERY = 5
"""Ordinary runs in a row that end a drift."""
_CHANCE = 1e-4
"""The most that a streak may be likely, if runs were independent."""
_LEAST_SHIFT = 1.2
"""In powers of ten: about 16 times."""
_LEAST_GROWTH = 1.7
"""About 50 times. Lengths have heavy tails, and a longer answer is seldom a fault."""
_LEAST_STANDARD_ERRORS = 4.0


class Symptom(TypedDict):
    """A test that a run shows or does not: a field is of `kind`, or its size or amount is past `limit`."""

    path: str
    measure: Literal["kind", "size", "amount"]
    kind: str
    limit: float
    direction: int
    inputs: dict[str, int]
    """The trait of the inputs that it is confined to, if any."""


class Drift(TypedDict):
    symptom: Symptom
    reason: str
    last_good: str
    bad: list[str]
    """The refs of the latest runs that show the symptom, oldest first."""
    first_bad: str
    length: int
    ordinary: int
    """Runs in a row without the symptom."""


class Lesson(TypedDict):
    """A symptom that the owner called harmless. Only a streak of twice the length is a drift."""

    symptom: Symptom
    length: int
    ordinary: int
    """Runs without the symptom. Until there are enough, the harmless streak is still going on."""
    streak: int
    """The length of a later streak that is under way."""


class Profile(TypedDict):
    """All that a detector knows, as JSON."""

    runs: list[Features]
    drift: Drift | None
    lessons: list[Lesson]


class DriftDetector:
    def __init__(self, profile: Profile | None = None) -> None:
        self.profile: Profile = profile or {"runs": [], "drift": None, "lessons": []}

    def observe(self, given: Any, output: Any, ref: str = "") -> Drift | None:
        """Take in a successful run. Return the drift that the skill is in, if any."""
        profile, run = self.profile, features_of(given, output, ref)
        self._follow_lessons(run)
        drift = profile["drift"]
        if drift and _shows(run, drift["symptom"]):
            # Not added to the history, so that a long drift never becomes the norm.
            drift["bad"] = [*drift["bad"][-_HISTORY:], ref]
            drift["length"], drift["ordinary"] = drift["length"] + 1, 0
            return drift
        profile["runs"] = [*profile["runs"][1 - _HISTORY :], run]
        if drift is None:
            profile["drift"] = self._find(WINDOW)
        elif _shows(run, drift["symptom"]) is False:
            drift["ordinary"] += 1
            if drift["ordinary"] >= _RECOVERY:
                profile["drift"] = None
        return profile["drift"]

    def suspect(self) -> Drift | None:
        """Look for a drift without waiting for ten runs, for an owner who thinks that something is wrong."""
        self.profile["drift"] = self.profile["drift"] or self._find(1)
        return self.profile["drift"]

    def accept(self) -> None:
        """End the drift, and learn that it was harmless."""
        if drift := self.profile["drift"]:
            self.profile["drift"] = None
            lesson = Lesson(symptom=drift["symptom"], length=drift["length"], ordinary=0, streak=0)
            self.profile["lessons"].append(lesson)

    def _follow_lessons(self, run: Features) -> None:
        for lesson in self.profile["lessons"]:
            shown = _shows(run, lesson["symptom"])
            if shown and lesson["ordinary"] < _RECOVERY:
                lesson["length"], lesson["ordinary"] = lesson["length"] + 1, 0
            elif shown:
                lesson["streak"] += 1
            elif shown is False:
                lesson["ordinary"], lesson["streak"] = lesson["ordinary"] + 1, 0

    def _is_learned(self, symptom: Symptom, run: Features) -> bool:
        """Return whether a lesson covers the symptom, or another that came with it in the same streak."""
        for lesson in self.profile["lessons"]:
            known = lesson["symptom"]
            same_field = (known["path"], known["measure"]) == (symptom["path"], symptom["measure"])
            harmless = same_field and lesson["streak"] < 2 * lesson["length"]
            just_accepted = lesson["ordinary"] < _RECOVERY and lesson["length"] < _HISTORY
            if (harmless or just_accepted) and _shows(run, known):
                return True
        return False

    def _find(self, window: int) -> Drift | None:
        for inputs, runs in _groups(self.profile["runs"], window):
            for symptom, reason in _symptoms(runs, window, inputs):
                if self._is_learned(symptom, runs[-1]):
                    continue
                if streak := _unusual_streak(runs, window, symptom):
                    bad = set(map(id, streak))
                    self.profile["runs"] = [run for run in self.profile["runs"] if id(run) not in bad]
                    return {
                        "symptom": symptom,
                        "reason": reason,
                        "last_good": _last_good(runs, streak[0], symptom)["ref"],
                        "first_bad": streak[0]["ref"],
                        "bad": [run["ref"] for run in streak],
                        "length": len(streak),
                        "ordinary": 0,
                    }
        return None


def _shows(run: Features, symptom: Symptom) -> bool | None:
    """Return whether the run has the symptom, or None if it cannot tell."""
    if not symptom["inputs"].items() <= run["traits"].items():
        return None
    if symptom["measure"] == "kind":
        kind = kind_at(run, symptom["path"])
        if kind is None or (kind == EMPTY and symptom["kind"] != EMPTY):
            return None
        return kind == symptom["kind"]
    level = run[symptom["measure"]].get(symptom["path"])
    return None if level is None else (level - symptom["limit"]) * symptom["direction"] > 0


def _groups(runs: list[Features], window: int) -> Iterator[tuple[dict[str, int], list[Features]]]:
    """Yield all the runs, then those that share an input value with the last: one site of several may break."""
    least = window + (_LEAST_HISTORY if window == WINDOW else 1)
    if len(runs) < least:
        return
    yield {}, runs
    for name, trait in runs[-1]["traits"].items():
        if name.endswith((" value", " form")):
            group = [run for run in runs if run["traits"].get(name) == trait]
            if least <= len(group) < len(runs):
                yield {name: trait}, group


def _symptoms(runs: list[Features], window: int, inputs: dict[str, int]) -> Iterator[tuple[Symptom, str]]:
    """Yield the ways in which the latest runs differ from the earlier ones, each with its description."""
    before, recent = runs[:-window], runs[-window:]
    sample = before[:: len(before) // 30 + 1]
    for path in dict.fromkeys(path for run in sample for path in run["kind"]):
        kinds = {kind_at(run, path) for run in recent} - {None}
        filled = kinds - {EMPTY}
        if len(filled) <= 1 and (kind := next(iter(filled or kinds), None)):
            earlier = Counter(run["kind"].get(path, EMPTY) for run in sample)
            usual = max(earlier, key=lambda k: (k != EMPTY, earlier[k]))
            if usual not in (kind, EMPTY, ZERO):
                symptom = Symptom(path=path, measure="kind", kind=kind, limit=0, direction=0, inputs=inputs)
                yield symptom, f"{_named(path)} is now {kind}, where it used to be {usual}."
    for measure in ("amount", "size"):
        for path in dict.fromkeys(path for run in recent[-3:] for path in run[measure]):
            new, rough = _levels(recent, measure, path), _levels(sample, measure, path)
            if not rough or abs(median(new) - median(rough)) < _LEAST_SHIFT / 2:
                continue
            old = _levels(before, measure, path)
            shift = _shift(old, new)
            if shift and not (measure == "size" and 0 < shift < _LEAST_GROWTH):
                limit, direction = median(old) + 0.4 * shift, 1 if shift > 0 else -1
                symptom = Symptom(
                    path=path, measure=measure, kind="", limit=limit, direction=direction, inputs=inputs
                )
                words = ("larger", "smaller") if measure == "amount" else ("longer", "shorter")
                times = f"{float(f'{10 ** min(abs(shift), 12):.1g}'):,.0f}"
                yield symptom, f"{_named(path)} is now about {times} times {words[shift < 0]} than before."


def _named(path: str) -> str:
    return "The answer" if path == "output" else f"`{path.removeprefix('output').lstrip('.')}`"


def _levels(runs: list[Features], measure: Literal["size", "amount"], path: str) -> list[float]:
    return [run[measure][path] for run in runs if path in run[measure]]


def _shift(old: list[float], new: list[float]) -> float:
    """Return how far the level has jumped, or 0 if its spread or a gradual trend could explain that."""
    shift = median(new) - median(old)
    error = pstdev(old) * math.sqrt(1 / len(old) + 1 / len(new))
    jump = abs(median(new) - median(old[-2 * WINDOW :]))
    large = abs(shift) >= max(_LEAST_SHIFT, _LEAST_STANDARD_ERRORS * error)
    return shift if large and jump >= 1 else 0.0


def _unusual_streak(runs: list[Features], window: int, symptom: Symptom) -> list[Features]:
    """Return the latest runs with the symptom, if neither chance, habit nor the inputs explain them."""
    told = [(run, shown) for run in runs if (shown := _shows(run, symptom)) is not None]
    in_window = sum(_shows(run, symptom) is not None for run in runs[-window:])
    start = len(told) - in_window
    earlier = [shown for _, shown in told[:start]]
    # Where ordinary values stray past the limit, drifted ones also stray back.
    strays = in_window // 5 if symptom["measure"] != "kind" and sum(earlier) > 0.02 * len(earlier) else 0
    showing = sum(shown for _, shown in told[start:])
    if showing < max(in_window - strays, min(window, _LEAST_SHOWING)):
        return []
    while start and told[start - 1][1]:
        start -= 1
    before, streak = told[:start], [run for run, shown in told[start:] if shown]
    if len(before) < (_LEAST_HISTORY if window == WINDOW else 1):
        return []
    habits = [len(list(group)) for shown, group in groupby(shown for _, shown in before) if shown]
    if habits and (symptom["kind"] == ZERO or not _outlasts(len(streak), habits, len(before), symptom)):
        return []
    if (
        window < WINDOW
        and len(streak) < 3
        and all(run["traits"] != streak[-1]["traits"] for run, _ in before)
    ):
        return []
    latest = streak[-WINDOW:]
    explained = sum(_input_explains(run, before, latest) for run in latest)
    return streak if explained <= 0.6 * len(latest) else []


def _outlasts(length: int, habits: list[int], runs: int, symptom: Symptom) -> bool:
    """Return whether a streak is too long for chance, and well beyond the earlier streaks."""
    share, longest = sum(habits) / runs, max(habits)
    if share > 0.5 or share**length > _CHANCE:
        return False
    if symptom["measure"] != "kind":
        return length > 1.3 * longest
    return length >= longest + max(0.4 * longest, 2 * pstdev(habits))


def _input_explains(run: Features, before: list[tuple[Features, bool]], streak: list[Features]) -> bool:
    """Return whether the input is of a new kind, or the likest earlier inputs had the symptom too."""
    for name, trait in run["traits"].items():
        seen = Counter(earlier["traits"].get(name) for earlier, _ in before)
        if trait in seen:
            continue
        seldom_new = sum(times == 1 for times in seen.values()) <= 0.15 * len(before) or len(seen) == 1
        repeated = sum(other["traits"].get(name) == trait for other in streak) > max(1, len(streak) / 2)
        if seldom_new or repeated:
            return True
    likeness = [(len(run["traits"].items() & old["traits"].items()), shown) for old, shown in before]
    best = max(likeness)[0]
    nearest = [shown for score, shown in likeness if score == best]
    return sum(nearest) > len(nearest) / 2


def _last_good(runs: list[Features], first_bad: Features, symptom: Symptom) -> Features:
    """Return the last run without the symptom before the first with it, for the same input if there is one."""
    end = next(at for at, run in enumerate(runs) if run is first_bad)
    good = [run for run in runs[:end] if _shows(run, symptom) is False]
    return next((run for run in reversed(good) if run["traits"] == first_bad["traits"]), good[-1])
