"""One narrow document store, on SQLite or MongoDB."""

from __future__ import annotations

from pathlib import Path
from typing import TypedDict

from jingu.platform.errors import Misconfigured
from jingu.platform.store.base import Collection, Group, In, Page, Range, Store, Where

__all__ = [
    "FORMAT",
    "MARKS",
    "Collection",
    "Group",
    "In",
    "Mark",
    "Page",
    "Range",
    "Store",
    "Where",
    "open_store",
]

FORMAT = 1
"""Raised, with a migration, whenever stored data changes shape."""


class Mark(TypedDict):
    id: str
    value: str


MARKS = Collection[Mark]("marks")
"""Single facts about the installation: the format, and how far a sweep has come."""


async def open_store(home: Path, mongodb_url: str = "") -> Store:
    """Opens the store, and refuses, untouched, one written in a newer format."""
    store: Store
    if mongodb_url:
        from jingu.platform.store.mongo import MongoStore

        store = MongoStore(mongodb_url)
    else:
        from jingu.platform.store.sqlite import SQLiteStore

        store = SQLiteStore(home / "jingu.db")
    try:
        await store.ping()
        mark = await store.get(MARKS, "format")
        if mark is None:
            await store.insert(MARKS, Mark(id="format", value=str(FORMAT)))
        elif int(mark["value"]) > FORMAT:
            raise Misconfigured(
                f"The data is in format {mark['value']} and this Jingu reads up to {FORMAT}. Upgrade Jingu."
            )
    except BaseException:
        await store.close()
        raise
    return store
