"""The answers that the owner has labelled. The judge is shown the nearest, and never overrules one."""

from __future__ import annotations

import re
from collections.abc import Iterable

from jingu.judge.shapes import shape
from jingu.platform.values import fingerprint, show
from jingu.skills.records import Case, Scenario

_COMPARED_CHARACTERS = 2000


class Labels:
    """A skill's trusted cases that name a value or an error."""

    def __init__(self, cases: Iterable[Case]) -> None:
        self._cases = [case for case in cases if case["trusted"] and "criteria" not in case]

    def case_for(self, scenario: Scenario) -> Case | None:
        """Returns the case with the same input and surroundings, whatever a model told the skill that time."""
        alike = (case for case in self._cases if case["input"] == scenario["input"])
        return next((case for case in alike if _surroundings(case) == _surroundings(scenario)), None)

    def nearest(self, scenario: Scenario, limit: int) -> list[Case]:
        """Returns the cases whose inputs are most like the scenario's. Its own input is left out."""
        words, form = _words(scenario), shape(scenario["input"])

        def likeness(case: Case) -> float:
            theirs = _words(case)
            return len(words & theirs) / (len(words | theirs) or 1) + (shape(case["input"]) == form) / 2

        others = [case for case in self._cases if case["input"] != scenario["input"]]
        return sorted(others, key=likeness, reverse=True)[:limit]


def _surroundings(scenario: Scenario) -> str:
    calls = [(call["args"], call.get("value")) for call in scenario["calls"] if call["capability"] != "llm"]
    return fingerprint(calls, scenario["now"], scenario["seed"])


def _words(scenario: Scenario) -> set[str]:
    """Returns the words of the input. Each character of a script without spaces counts as one."""
    text = show(list(scenario["input"].values()), _COMPARED_CHARACTERS).casefold()
    return set(re.findall(r"[a-z0-9]+|\w", text))
