"""Checks a call's arguments against its tool's schema."""

from __future__ import annotations

from typing import Any

from jingu.agent.tools.base import Arguments, Tool
from jingu.platform.errors import Invalid
from jingu.platform.values import clip, loads


def read_arguments(text: str, tool: Tool) -> Arguments:
    """Parses and validates the arguments. Raises `Invalid` or `Malformed` with what the model should fix."""
    arguments = loads(text, what="The arguments' text") if text.strip() else {}
    if not isinstance(arguments, dict):
        raise Invalid("The arguments must be a JSON object.")
    schema = tool.parameters
    if problem := _problem(schema, arguments):
        # Models often write null for an argument that they mean to leave out.
        given = {name: value for name, value in arguments.items() if value is not None}
        if given == arguments or _problem(schema, given):
            raise Invalid(f"The arguments do not fit {tool.name}: {problem}")
        return given
    return arguments


def _problem(schema: dict[str, Any], arguments: Arguments) -> str:
    from jsonschema import Draft202012Validator, exceptions, validators
    from referencing import Registry
    from referencing.exceptions import Unresolvable

    allows_others = schema.keys() & {"additionalProperties", "patternProperties", "allOf"}
    if schema.get("properties") and not allows_others:
        # A misspelt optional argument would otherwise be ignored without a word.
        schema = {**schema, "additionalProperties": False}
    checker = validators.validator_for(schema, Draft202012Validator)
    try:
        checker.check_schema(schema)
        # With a registry of its own, the validator fetches no schema that another refers to.
        error = exceptions.best_match(checker(schema, registry=Registry()).iter_errors(arguments))
    except (exceptions.SchemaError, Unresolvable, RecursionError) as broken:
        reason = clip(str(broken).partition("\n")[0], 200)
        raise Invalid(f"The tool's own schema cannot be used: {reason}") from broken
    if error is None:
        return ""
    where = ".".join(map(str, error.absolute_path))
    return f"{where}{': ' if where else ''}{clip(error.message, 300)}."
