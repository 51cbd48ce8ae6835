"""Splits a skill's cases, for good, into those that proposers may see and those that are held back.

The side follows from the input alone. So it outlasts new labels, export and import,
and a run lands where its case does.
"""

from __future__ import annotations

import re
import unicodedata
from collections.abc import Iterable, Iterator
from typing import Any

from jingu.platform.values import fingerprint
from jingu.skills.records import Scenario

_TELLING_CHARACTERS = 12
"""A shorter input may stand in a text by chance."""
_QUOTED_CHARACTERS = 200


def input_key(scenario: Scenario) -> str:
    """Returns a hash of the input that ignores letter case, spacing and punctuation.

    A skill with no arguments has what it read from outside for its input.
    """
    reads = [call.get("value") for call in scenario["calls"] if call["capability"] != "llm"]
    return fingerprint(sorted(filter(None, map(_plain, leaves(scenario["input"] or reads)))))


def is_held_back(scenario: Scenario) -> bool:
    return int(input_key(scenario)[-1], 16) % 2 == 1


class Quotes:
    """Tells which inputs stand in a text, as a prompt's examples do."""

    def __init__(self, *texts: str) -> None:
        self._text = _plain(re.sub(r"\\[nrt]", " ", " ".join(texts)))

    def __contains__(self, scenario: Scenario) -> bool:
        longest = max(map(_plain, leaves(scenario["input"])), key=len, default="")
        return len(longest.encode()) >= _TELLING_CHARACTERS and longest[:_QUOTED_CHARACTERS] in self._text

    def any_of(self, scenarios: Iterable[Scenario]) -> bool:
        return any(scenario in self for scenario in scenarios)


def leaves(value: Any) -> Iterator[str]:
    """Yields the values inside a JSON value as text, and a file as its hash."""
    if isinstance(value, dict) and "sha256" in value:
        yield str(value["sha256"])
    elif isinstance(value, dict | list):
        for item in value.values() if isinstance(value, dict) else value:
            yield from leaves(item)
    elif value is not None:
        yield str(value)


def _plain(text: str) -> str:
    return re.sub(r"[\W_]+", "", unicodedata.normalize("NFKC", text).casefold())
