"""Stores single named facts about the installation, such as its format or how far a sweep has come."""

from __future__ import annotations

from typing import NotRequired, TypedDict

from jingu.platform.store.base import Collection, Store


class Mark(TypedDict):
    id: str
    value: str
    way_back: NotRequired[str]
    """On the mark of an unfinished restore: the backup of what it replaced."""


MARKS = Collection[Mark]("marks")


class Marks:
    def __init__(self, store: Store) -> None:
        self._store = store

    async def get(self, name: str) -> str:
        """Returns the value, or '' if there is none."""
        mark = await self._store.get(MARKS, name)
        return mark["value"] if mark else ""

    async def set(self, name: str, value: str) -> None:
        await self._store.put(MARKS, Mark(id=name, value=value))

    async def set_default(self, name: str, value: str) -> str:
        """Sets the value unless there is one. Returns the value that is stored."""
        await self._store.insert(MARKS, Mark(id=name, value=value))
        return await self.get(name)

    async def delete(self, name: str) -> None:
        await self._store.delete(MARKS, {"id": name})
