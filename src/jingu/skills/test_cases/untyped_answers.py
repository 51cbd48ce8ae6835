"""Settles whether `12345` in a file of cases is a number or text, for a skill with no return type."""

from __future__ import annotations

from collections.abc import Sequence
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
    texts = [answer for answer in answers if answer.startswith('"')]
    numbers = [answer for answer in answers if _is_number(read_typed(answer))]
    if texts and not numbers:
        as_text.notes.append("The skill answers with text, so `expected` was read as text.")
        return as_text
    if options.decimal or (numbers and not texts):
        return reading
    raise Invalid(
        f"{unclear_cases(reading)[0]['expected']} could be a number or text, and the skill's answers do not settle it. "
        "Give the function a return type, or pass --text expected for text or --decimal . for numbers."
    )


def _is_number(value: Any) -> bool:
    return type(value) in (int, float)
