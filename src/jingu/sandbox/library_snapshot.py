"""Notices that a run has changed a library, so that its worker serves no other.

The guards refuse a skill's own assignments. They cannot see a list on a class being appended to, or library
code that writes on the skill's behalf, as in `JSONEncoder.__init__(JSONEncoder)`.
"""

from __future__ import annotations

import copy
from types import MemberDescriptorType, ModuleType
from typing import Any


class LibrarySnapshot:
    """The attributes of a module's classes, functions and objects, and the contents of their public containers."""

    def __init__(self, module: ModuleType) -> None:
        things = [thing for thing in vars(module).values() if not isinstance(thing, ModuleType)]
        things += [base for thing in things if isinstance(thing, type) for base in thing.__mro__]
        unique = {id(thing): thing for thing in things if _can_change(thing)}
        self._live: list[Any] = [vars(thing) for thing in unique.values()]
        containers = [
            value
            for attributes in self._live
            for name, value in attributes.items()
            if isinstance(value, list | dict | set | bytearray) and not name.startswith("_")
        ]
        self._saved = [*map(dict, self._live), *map(copy.copy, containers)]
        self._live += containers
        self._slots = [
            (thing, name)
            for thing in things
            if hasattr(type(thing), "__slots__") and not isinstance(thing, type)
            for name, member in vars(type(thing)).items()
            if isinstance(member, MemberDescriptorType)
        ]
        self._saved_slots = self._slot_values()

    def changed(self) -> bool:
        try:
            return self._live != self._saved or self._slot_values() != self._saved_slots
        except Exception:  # noqa: BLE001 - only a value that was replaced is compared, and that may raise anything
            return True

    def _slot_values(self) -> list[Any]:
        return [getattr(thing, name, None) for thing, name in self._slots]


def _can_change(thing: Any) -> bool:
    immutable_type = 1 << 8
    return not thing.__flags__ & immutable_type if isinstance(thing, type) else hasattr(thing, "__dict__")
