"""Stores what a skill keeps between runs: `ctx.state` and `ctx.files`."""

from __future__ import annotations

import posixpath
from typing import Any, TypedDict

from jingu.platform.base import Platform
from jingu.platform.store import Collection
from jingu.platform.values import dumps, fingerprint
from jingu.skills.outside_calls.calls import CallFailed, misuse
from jingu.skills.outside_calls.storage_lock import StorageLock

MAX_ITEMS = 10_000
MAX_BYTES = 64 << 20
MAX_NAME = 512


class Item(TypedDict):
    id: str
    shelf: str
    """`state:SKILL` or `files:SKILL`."""
    name: str
    value: Any


ITEMS = Collection[Item]("skill_storage", ("shelf", "name"), (("shelf", "bytes"),))


def file_name(path: str) -> str:
    name = posixpath.normpath(path.replace("\\", "/"))
    if name.startswith(("/", "../")) or name in (".", ".."):
        raise misuse(f"{path!r} is not a path inside the skill's files. Write one like reports/today.md.")
    return name


class Storage:
    def __init__(self, platform: Platform) -> None:
        self._store = platform.store

    async def serve(self, skill: str, capability: str, args: dict[str, Any], lock: StorageLock) -> Any:
        await lock.acquire()
        shelf, op = f"{capability}:{skill}", args["op"]
        if op in ("keys", "list"):
            return [group.key[0] for group in await self._store.tally(ITEMS, {"shelf": shelf}, by=["name"])]
        name = args["key"] if capability == "state" else file_name(args["path"])
        if len(name) > MAX_NAME:
            raise misuse(f"A key or path has at most {MAX_NAME} characters.")
        id_ = fingerprint(shelf, name)
        if op == "delete":
            await lock.confirm()
            await self._store.delete(ITEMS, {"id": id_})
            return None
        item = await self._store.get(ITEMS, id_)
        if op in ("set", "write"):
            value = args.get("value") if op == "set" else args["text"]
            await self._keep({"id": id_, "shelf": shelf, "name": name, "value": value}, item, lock)
            return None
        return read(op, name, item is not None, item["value"] if item else None)

    async def _keep(self, item: Item, old: Item | None, lock: StorageLock) -> None:
        for used in await self._store.tally(ITEMS, {"shelf": item["shelf"]}, sums=["bytes"]):
            growth = len(dumps(item)) - (len(dumps(old)) if old else 0)
            if (old is None and used.size >= MAX_ITEMS) or (growth > 0 and used.sums[0] + growth > MAX_BYTES):
                raise CallFailed(
                    "skill",
                    "OSError",
                    f"A skill's state and its files each hold {MAX_ITEMS:,} items and {MAX_BYTES >> 20} MiB.",
                )
        await lock.confirm()
        await self._store.put(ITEMS, item)


def read(op: str, name: str, found: bool, value: Any) -> Any:
    """Returns the answer to `get`, `exists` or `read`."""
    if op == "get":
        return {"found": found, "value": value}
    if op == "read" and not found:
        raise CallFailed("skill", "FileNotFoundError", f"The skill has no file {name!r}.")
    return found if op == "exists" else value
