"""The store on MongoDB, with majority writes and reads from the primary.

This is the only file that knows motor, and it keeps to calls that PyMongo's async client shares.
"""

from __future__ import annotations

import asyncio
import hashlib
import json
import random
import time
from collections import defaultdict
from collections.abc import AsyncGenerator, Iterator, Sequence
from contextlib import contextmanager, suppress
from functools import partial
from typing import Any, NamedTuple

from motor.motor_asyncio import AsyncIOMotorClient, AsyncIOMotorCollection
from pymongo import UpdateOne, WriteConcern
from pymongo.errors import BulkWriteError, PyMongoError

from jingu.platform.errors import Conflict, Misconfigured, Unavailable
from jingu.platform.store.base import (
    BATCH_BYTES,
    Batch,
    Collection,
    Condition,
    Group,
    Row,
    Store,
    field_value,
)
from jingu.platform.store.batching import Batcher

Record = dict[str, Any]

_OWN = {"_id", "stamp", "bytes", "body"}
_CONTROL = "jingu.control"
"""Holds a record for each collection (`bulk`, its `fields`, and those that are `filled` in), and the record
`hold` while a snapshot asks writers to wait.
"""
_LOOK_S = 0.5
"""How long a writer relies on what it has read from `_CONTROL`."""
_DUPLICATE_KEY = 11000
_HOLD_S = 10.0
"""How long `hold` outlives a backup that was killed."""


class _WriteRules(NamedTuple):
    fields: Sequence[str] = ()
    """The fields that any server has declared. Every writer keeps up all of them."""
    held: bool = False
    expires: float = 0.0


class MongoStore(Store):
    kind = "mongodb"

    def __init__(self, url: str) -> None:
        super().__init__()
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
        self._ready: dict[Collection[Any], AsyncIOMotorCollection[Record]] = {}
        self._reads: dict[Collection[Any], Batcher[str, tuple[int, str] | None]] = {}
        self._inserts: dict[Collection[Any], Batcher[Record, bool]] = {}
        self._preparing: dict[str, asyncio.Lock] = defaultdict(asyncio.Lock)
        self._rules: dict[str, _WriteRules] = defaultdict(_WriteRules)
        self._control = self._database[_CONTROL]
        self._probe: asyncio.Future[Any] | None = None
        self._known = False
        """Whether the server has been seen, and the write concern chosen for it."""

    async def ping(self) -> None:
        # Shared, or in an outage each caller would wait for a thread first, and then its turn to time out.
        if self._probe is None or self._probe.done():
            self._probe = asyncio.ensure_future(self._database.command("ping"))
            self._probe.add_done_callback(lambda probe: probe.cancelled() or probe.exception())
        with _translated():
            await asyncio.shield(self._probe)
        servers = self._client.delegate.topology_description.server_descriptions().values()
        if not self._known and any(server.server_type_name == "Standalone" for server in servers):
            # A lone mongod (seen in 8.3) confirms a majority write before its journal has it, and a kill loses it.
            self._database = self._database.with_options(write_concern=WriteConcern(w=1, j=True))
            self._control = self._database[_CONTROL]
        self._known = True

    async def close(self) -> None:
        self._client.close()

    async def _open(self, collection: Collection[Any]) -> AsyncIOMotorCollection[Record]:
        if not (self._known and self._client.delegate.topology_description.has_writable_server()):
            await self.ping()
        if collection not in self._ready:
            async with self._preparing[collection.name]:
                if collection not in self._ready:
                    await self._prepare(collection)
                    handle = self._ready[collection] = self._database[collection.name]
                    self._reads[collection] = Batcher(partial(_read_many, handle))
                    self._inserts[collection] = Batcher(partial(_insert_many, handle))
        return self._ready[collection]

    async def _prepare(self, collection: Collection[Any]) -> None:
        """Adds the declared fields and indexes. After a kill, the next server to use the collection goes on."""
        key = {"_id": f"collection:{collection.name}"}
        known = await self._control.find_one(key) or {}
        added = [field for field in collection.fields if field not in known.get("filled", ())]
        if added or (collection.bulk and not known.get("bulk")):
            declared = {"$addToSet": {"fields": {"$each": added}}, "$max": {"bulk": collection.bulk}}
            if await self._control.find_one_and_update(key, declared, upsert=True) and added:
                await asyncio.sleep(_LOOK_S * 2)  # Until the other servers write these fields too.
            await self._backfill(self._database[collection.name], added)
            await self._control.update_one(key, {"$addToSet": {"filled": {"$each": added}}})
        for index in collection.indexes:
            await self._database[collection.name].create_index([*index, "_id"])

    async def _backfill(self, handle: AsyncIOMotorCollection[Record], fields: list[str]) -> None:
        for field in fields:
            cursor = handle.find({field: {"$exists": False}}, ["stamp", "body"])
            while records := await cursor.to_list(100):
                # A document that was written meanwhile has another stamp, and has the field already.
                updates = [
                    UpdateOne(
                        {"_id": record["_id"], "stamp": record["stamp"]},
                        {"$set": {field: field_value(json.loads(record["body"]), field)}},
                    )
                    for record in records
                ]
                await handle.bulk_write(updates)

    async def _writable(self, collection: Collection[Any]) -> AsyncIOMotorCollection[Record]:
        """Opens the collection, and waits while a snapshot holds writers back."""
        handle, name = await self._open(collection), collection.name
        while True:
            if (now := time.monotonic()) >= self._rules[name].expires:
                cursor = self._control.find({"_id": {"$in": ["hold", f"collection:{name}"]}})
                found = {key: value async for record in cursor for key, value in record.items()}
                rules = _WriteRules(
                    found.get("fields", ()), found.get("until", 0) > time.time(), now + _LOOK_S
                )
                self._rules[name] = max(rules, self._rules[name], key=lambda each: each.expires)
            if collection.bulk or collection.transient or not self._rules[name].held:
                return handle
            await asyncio.sleep(0.1)

    def _record(self, collection: Collection[Any], row: Row, stamp: int) -> Record:
        names = (*self._rules[collection.name].fields, *collection.fields)
        fields = {name: field_value(row.document, name) for name in names}
        return {"_id": row.id, **fields, "stamp": stamp, "bytes": row.bytes, "body": row.body}

    async def snapshot(self, *, without: Sequence[str] = ()) -> AsyncGenerator[Batch, None]:
        """Asks writers to wait while all but the bulk collections are copied, then checks that nothing changed.

        MongoDB's own snapshots will not do: a lone mongod has none, and a replica set's last five minutes.
        """
        with _translated():
            bulk = {found["_id"].partition(":")[2] async for found in self._control.find({"bulk": True})}
            skipped = {*bulk, *without}
            holding = asyncio.create_task(self._hold())
            try:
                await asyncio.sleep(_LOOK_S * 1.5)
                before = await self._stamps(skipped)
                for name in await self._names():
                    if name not in skipped:
                        async for batch in self._batches(name):
                            yield batch
                if before != await self._stamps(skipped):
                    raise Conflict("The store kept changing while it was being copied. Try again.")
            finally:
                holding.cancel()
                await asyncio.wait([holding])
                with suppress(PyMongoError):
                    await self._control.delete_one({"_id": "hold"})
            for name in sorted(bulk.difference(without)):
                async for batch in self._batches(name):
                    yield batch

    async def _hold(self) -> None:
        # If this fails, as for a user who may only read, the second look still decides.
        with suppress(PyMongoError):
            while True:
                until = {"$set": {"until": time.time() + _HOLD_S}}
                await self._control.update_one({"_id": "hold"}, until, upsert=True)
                await asyncio.sleep(_HOLD_S / 4)

    async def _names(self) -> list[str]:
        """Returns the collections that hold Jingu's documents. The database may hold another program's too."""
        names = sorted(set(await self._database.list_collection_names()) - {_CONTROL})
        names = [name for name in names if not name.startswith("system.")]
        return [n for n in names if _OWN.issubset(await self._database[n].find_one() or ())]

    async def _stamps(self, skipped: set[str]) -> bytes:
        digest = hashlib.sha256()
        for name in await self._names():
            if name not in skipped:
                async for found in self._database[name].find({}, ["stamp"], sort=[("_id", 1)]):
                    digest.update(repr((name, found)).encode())
        return digest.digest()

    async def _batches(self, name: str) -> AsyncGenerator[Batch, None]:
        handle = self._database[name]
        last = await handle.find_one(sort=[("_id", -1)])
        if last is None:
            return
        keys = [[key for key, _ in index["key"]] for index in (await handle.index_information()).values()]
        indexes = sorted(tuple(key[:-1]) for key in keys if len(key) > 1 and key[-1] == "_id")
        collection = Collection[Any](name, tuple(key for key in last if key not in _OWN), tuple(indexes))
        bodies, size = [], 0
        async for found in handle.find({"_id": {"$lte": last["_id"]}}, ["body"], sort=[("_id", 1)]):
            bodies.append(found["body"])
            if (size := size + len(found["body"])) >= BATCH_BYTES:
                yield collection, bodies
                bodies, size = [], 0
        if bodies:
            yield collection, bodies

    async def erase(self, *, keep: Sequence[str]) -> None:
        with _translated():
            for name in await self._names():
                if name not in keep:
                    await self._database.drop_collection(name)
        self._ready.clear()

    async def _load(self, collection: Collection[Any], rows: list[Row]) -> None:
        with _translated():
            handle = await self._writable(collection)
            await handle.insert_many([self._record(collection, row, random.getrandbits(62)) for row in rows])

    async def _insert(self, collection: Collection[Any], row: Row) -> bool:
        with _translated():
            await self._writable(collection)
            return await self._inserts[collection].submit(
                self._record(collection, row, random.getrandbits(62))
            )

    async def _read(self, collection: Collection[Any], id_: str) -> tuple[int, str] | None:
        with _translated():
            await self._open(collection)
            return await self._reads[collection].submit(id_)

    async def _swap(self, collection: Collection[Any], row: Row, stamp: int) -> bool:
        with _translated():
            result = await (await self._writable(collection)).replace_one(
                {"_id": row.id, "stamp": stamp}, self._record(collection, row, stamp + 1)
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
            return [tuple(found.get(name) for name in names) for found in await cursor.to_list(limit)]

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
            return (await (await self._writable(collection)).delete_many(_filter(conditions))).deleted_count


async def _read_many(handle: AsyncIOMotorCollection[Record], ids: list[str]) -> list[tuple[int, str] | None]:
    cursor = handle.find({"_id": {"$in": list(set(ids))}}, {"stamp": 1, "body": 1})
    found = {record["_id"]: (record["stamp"], record["body"]) for record in await cursor.to_list(None)}
    return [found.get(id_) for id_ in ids]


async def _insert_many(handle: AsyncIOMotorCollection[Record], records: list[Record]) -> list[bool]:
    """Returns for each record whether its id was free."""
    taken = set()
    try:
        await handle.insert_many(records, ordered=False)
    except BulkWriteError as error:
        faults = error.details["writeErrors"] + error.details["writeConcernErrors"]
        if other := next((fault for fault in faults if fault["code"] != _DUPLICATE_KEY), None):
            raise PyMongoError(other["errmsg"]) from None
        taken = {fault["index"] for fault in faults}
    return [index not in taken for index in range(len(records))]


@contextmanager
def _translated() -> Iterator[None]:
    try:
        yield
    except PyMongoError as error:
        cause = str(error).split(", Timeout:")[0].split(" (configured timeouts")[0]
        raise Unavailable(f"MongoDB (JINGU_MONGODB_URL) failed: {cause}") from error


def _name(field: str) -> str:
    return "_id" if field == "id" else field


def _filter(conditions: list[Condition]) -> Record:
    clauses = [{_name(field): {f"${operator}": operand}} for field, operator, operand in conditions]
    return {"$and": clauses} if clauses else {}
