"""Settles whether `12345` typed as an answer is a number or text, for a skill with no return type."""

from __future__ import annotations

from collections.abc import Mapping, Sequence
from typing import Any

from jingu.platform.errors import Invalid
from jingu.platform.values import read_typed
from jingu.skills.test_cases.case_files import Options, Reading

_TRIED = 20


def unclear_cases(reading: Reading) -> list[dict[str, Any]]:
    """Returns the first cases that expect a number. The caller runs the skill on them."""
    return [case for case in reading.cases if _is_number(case.get("expected"))][:_TRIED]


def choose_reading(reading: Reading, as_text: Reading, answers: Sequence[str], options: Options) -> Reading:
    """Returns the reading that fits the skill's `answers`, as JSON, to the unclear cases. Raises `Invalid`."""
    texts, numbers = _kinds(answers)
    if texts and not numbers:
        as_text.notes.append("The skill answers with text, so `expected` was read as text.")
        return as_text
    if options.decimal or (numbers and not texts):
        return reading
    raise Invalid(
        f"{unclear_cases(reading)[0]['expected']} could be a number or text, and the skill's answers do not settle it. "
        "Give the function a return type, or pass --text expected for text or --decimal . for numbers."
    )


def is_unclear(skill: Mapping[str, Any], expected: Any) -> bool:
    """Returns whether a typed answer was read as a number for a code skill with no return type."""
    return skill["kind"] == "code" and not skill.get("output_schema") and _is_number(expected)


def answers_with_text(answers: Sequence[str]) -> bool:
    """Returns whether a skill's answers and its cases' expected values, as JSON, hold text and no number."""
    return _kinds(answers) == (True, False)


def preview_answers(results: Sequence[Mapping[str, Any]]) -> list[str]:
    """Returns, from a preview of one new case, the answer to it and what the stored cases expect."""
    return [results[0]["got"], *(result["expected"] for result in results[1:])]


def _kinds(answers: Sequence[str]) -> tuple[bool, bool]:
    texts = any(answer.startswith('"') for answer in answers)
    return texts, any(_is_number(read_typed(answer)) for answer in answers)


def _is_number(value: Any) -> bool:
    return type(value) in (int, float)
