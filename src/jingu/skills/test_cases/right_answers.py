"""Checks what an owner says that a skill should have answered, before it becomes a trusted case."""

from __future__ import annotations

from typing import Any

from jingu.platform.errors import Invalid
from jingu.platform.values import read_typed, show
from jingu.sandbox.schema import Schema, mismatch
from jingu.skills.store.ledger import Ledger


async def output_schema(ledger: Ledger, name: str) -> Schema:
    """Returns the schema of what the live version returns. It is empty if any value will do."""
    skill = await ledger.find(name)
    signature = (await ledger.version(skill))["signature"] if skill else None
    return signature["output"] if signature else {}


def refuse_text_for_number(schema: Schema, expected: Any) -> None:
    """Raises `Invalid` for text, such as `0,00`, where the skill returns a number and never text."""
    if isinstance(expected, str) and mismatch(schema, expected) and not mismatch(schema, 0):
        raise Invalid(
            f"The skill returns a number, and {show(expected, 80)} is text. Write a number like 1234.5."
        )


def refuse_unlisted_label(schema: Schema, expected: Any) -> None:
    """Raises `Invalid` for a label that a prompt's `enum` lacks, since no edit of its text could give it."""
    if "enum" in schema and expected not in schema["enum"]:
        raise Invalid(
            f"The prompt answers only one of {show(schema['enum'], 400)}, and not {show(expected, 80)}. "
            "To add a label, publish it in `output` first."
        )


async def read_right_answer(ledger: Ledger, name: str, value: Any) -> Any:
    """Returns the value in the skill's return type, parsing text that does not fit it.

    Raises `Invalid` for another type, since no rewrite could pass such a case.
    """
    schema = await output_schema(ledger, name)
    if isinstance(value, str) and mismatch(schema, value):
        value = read_typed(value)
    if problem := mismatch(schema, value, "value"):
        raise Invalid(f"{name} cannot return that: {problem.rstrip('.')}. The question is still open.")
    return value
