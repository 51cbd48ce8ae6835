"""The store on MongoDB, with majority writes and reads from the primary.

This is the only file that knows motor, and it keeps to calls that PyMongo's async client shares.
"""

from __future__ import annotations

import random
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from typing import Any

from motor.motor_asyncio import AsyncIOMotorClient, AsyncIOMotorCollection
from pymongo.errors import DuplicateKeyError, PyMongoError

from jingu.platform.errors import Misconfigured, Unavailable
from jingu.platform.store.base import Collection, Condition, Group, Row, Store

Record = dict[str, Any]


class MongoStore(Store):
    kind = "mongodb"

    def __init__(self, url: str) -> None:
        # Long enough for a replica set to elect a new primary.
        patience = {} if "serverselectiontimeoutms" in url.lower() else {"serverSelectionTimeoutMS": 15_000}
        options: Record = {
            "w": "majority",
            "journal": True,
            "maxPoolSize": 32,
            "socketTimeoutMS": 60_000,
            **patience,
        }
        try:
            self._client: AsyncIOMotorClient[Record] = AsyncIOMotorClient(url, **options)
            self._database = self._client.get_default_database("jingu")
        except (PyMongoError, ValueError) as error:
            raise Misconfigured(f"JINGU_MONGODB_URL is not a usable MongoDB URL: {error}") from error
        self._ready: dict[str, AsyncIOMotorCollection[Record]] = {}

    async def ping(self) -> None:
        with _translated():
            await self._database.command("ping")

    async def close(self) -> None:
        self._client.close()

    async def _open(self, collection: Collection[Any]) -> AsyncIOMotorCollection[Record]:
        if collection.name not in self._ready:
            handle = self._database[collection.name]
            for index in collection.indexes:
                await handle.create_index([*index, "_id"])
            self._ready[collection.name] = handle
        return self._ready[collection.name]

    async def _insert(self, collection: Collection[Any], row: Row) -> bool:
        with _translated():
            try:
                await (await self._open(collection)).insert_one(
                    _record(collection, row, random.getrandbits(62))
                )
            except DuplicateKeyError:
                return False
            return True

    async def _read(self, collection: Collection[Any], id_: str) -> tuple[int, str] | None:
        with _translated():
            found = await (await self._open(collection)).find_one({"_id": id_}, {"stamp": 1, "body": 1})
        return (found["stamp"], found["body"]) if found else None

    async def _swap(self, collection: Collection[Any], row: Row, stamp: int) -> bool:
        with _translated():
            result = await (await self._open(collection)).replace_one(
                {"_id": row.id, "stamp": stamp}, _record(collection, row, stamp + 1)
            )
        return result.matched_count == 1

    async def _select(
        self,
        collection: Collection[Any],
        conditions: list[Condition],
        columns: Sequence[str],
        order: str,
        descending: bool,
        limit: int,
    ) -> list[tuple[Any, ...]]:
        if limit <= 0:
            return []
        names = [_name(column) for column in columns]
        keys = [(key, -1 if descending else 1) for key in dict.fromkeys((_name(order), "_id"))]
        with _translated():
            cursor = (await self._open(collection)).find(_filter(conditions), names, sort=keys, limit=limit)
            return [tuple(found[name] for name in names) for found in await cursor.to_list(limit)]

    async def _tally(
        self, collection: Collection[Any], conditions: list[Condition], by: Sequence[str], sums: Sequence[str]
    ) -> list[Group]:
        group: Record = {"_id": [f"${_name(field)}" for field in by], "size": {"$sum": 1}}
        group |= {f"sum{i}": {"$sum": f"${field}"} for i, field in enumerate(sums)}
        with _translated():
            cursor = (await self._open(collection)).aggregate(
                [{"$match": _filter(conditions)}, {"$group": group}]
            )
            return [
                Group(tuple(g["_id"]), g["size"], tuple(float(g[f"sum{i}"]) for i in range(len(sums))))
                for g in await cursor.to_list(None)
            ]

    async def _delete(self, collection: Collection[Any], conditions: list[Condition]) -> int:
        with _translated():
            return (await (await self._open(collection)).delete_many(_filter(conditions))).deleted_count


@contextmanager
def _translated() -> Iterator[None]:
    try:
        yield
    except PyMongoError as error:
        cause = str(error).split(", Timeout:")[0].split(" (configured timeouts")[0]
        raise Unavailable(f"MongoDB (JINGU_MONGODB_URL) failed: {cause}") from error


def _name(field: str) -> str:
    return "_id" if field == "id" else field


def _record(collection: Collection[Any], row: Row, stamp: int) -> Record:
    fields = dict(zip(collection.fields, row.fields, strict=True))
    return {"_id": row.id, **fields, "stamp": stamp, "bytes": row.bytes, "body": row.body}


def _filter(conditions: list[Condition]) -> Record:
    clauses = [{_name(field): {f"${operator}": operand}} for field, operator, operand in conditions]
    return {"$and": clauses} if clauses else {}
