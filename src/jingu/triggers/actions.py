"""Finds the irreversible effects of a trigger's skill, and fills its input from the event."""

from __future__ import annotations

import re
from typing import Any

from jingu.platform.errors import Invalid
from jingu.skills.outside_calls.permissions import irreversible
from jingu.skills.store.ledger import Ledger

_PLACEHOLDER = re.compile(r"\{event((?:\.[^.{}]+)*)\}")


async def irreversible_effects(ledger: Ledger, name: str) -> list[str]:
    """Returns the irreversible effects of the skill and of every skill that it may call."""
    effects, names = set(), [name]
    for each in names:
        if skill := await ledger.find(each):
            effects.update(irreversible(skill["permissions"]))
            names += [called for called in skill["permissions"].get("call", ()) if called not in names]
    return sorted(effects)


def uses_event(value: Any) -> bool:
    if isinstance(value, dict | list):
        return any(map(uses_event, value.values() if isinstance(value, dict) else value))
    return isinstance(value, str) and bool(_PLACEHOLDER.fullmatch(value))


def fill_placeholders(value: Any, event: dict[str, Any] | None) -> Any:
    """Replaces each value that is `{event}` or `{event.a.b}` with that part of the event."""
    if isinstance(value, dict):
        return {name: fill_placeholders(item, event) for name, item in value.items()}
    if isinstance(value, list):
        return [fill_placeholders(item, event) for item in value]
    if isinstance(value, str) and (found := _PLACEHOLDER.fullmatch(value)):
        return value_at(event or {}, found[1], "The event")
    return value


def value_at(value: Any, path: str, what: str) -> Any:
    """Follows `a.0.b` through objects and lists."""
    for step in filter(None, path.split(".")):
        if isinstance(value, dict) and step in value:
            value = value[step]
        elif (
            isinstance(value, list)
            and re.fullmatch(r"-?\d{1,9}", step)
            and -len(value) <= int(step) < len(value)
        ):
            value = value[int(step)]
        else:
            raise Invalid(f"{what} has no {path.strip('.')}.")
    return value
