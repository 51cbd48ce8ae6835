"""One narrow document store, on SQLite or MongoDB."""

from __future__ import annotations

import shlex
from collections.abc import Awaitable, Callable
from pathlib import Path

from jingu.platform.errors import Misconfigured
from jingu.platform.store.base import Collection, Group, In, Page, Range, Store, Where
from jingu.platform.store.marks import Marks

__all__ = [
    "FORMAT",
    "Collection",
    "Group",
    "In",
    "Page",
    "Range",
    "Store",
    "Where",
    "connect_store",
    "format_of",
    "newer_format",
    "open_store",
]

FORMAT = 2
"""Raised, with a step in `formats.STEPS` and a new fixture in the tests, when stored documents must be rewritten."""


async def connect_store(home: Path, mongodb_url: str = "") -> Store:
    """Opens the store without checking its format."""
    store: Store
    if mongodb_url:
        from jingu.platform.store.mongo import MongoStore

        store = MongoStore(mongodb_url)
    else:
        from jingu.platform.store.sqlite import SQLiteStore

        store = SQLiteStore(home / "jingu.db")
    try:
        await store.ping()
    except BaseException:
        await store.close()
        raise
    return store


async def format_of(store: Store) -> int | None:
    """Returns the format, or None for a new store. Raises if it is half restored or in a newer format."""
    marks = Marks(store)
    found = await marks.get("format")
    if found and not (found.isdecimal() and int(found) <= FORMAT):
        raise newer_format("The data", found)
    if loading := await marks.get("loading"):
        raise Misconfigured(
            "A restore or an upgrade is under way, or was interrupted. "
            f"To finish it: jingu restore --replace {shlex.quote(loading)}"
        )
    return int(found) if found else None


def newer_format(what: str, found: object) -> Misconfigured:
    return Misconfigured(f"{what} is in format {found} and this Jingu reads up to {FORMAT}. Upgrade Jingu.")


async def open_store(
    home: Path, mongodb_url: str = "", upgrade: Callable[[Store], Awaitable[None]] | None = None
) -> Store:
    """Opens the store in today's format. One in an older format is given to `upgrade`, or else refused."""
    store = await connect_store(home, mongodb_url)
    try:
        found = await format_of(store)
        if found is None:
            await Marks(store).set_default("format", str(FORMAT))
        elif found < FORMAT:
            if upgrade is None:
                raise Misconfigured(f"The data is in format {found}. Run `jingu serve` once to upgrade it.")
            await upgrade(store)
    except BaseException:
        await store.close()
        raise
    return store
