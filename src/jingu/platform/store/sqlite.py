"""The store on SQLite: a table for each collection, in WAL mode.

One thread writes, and commits together whatever arrived during its last commit. Another runs
queries. Only look-ups by id, which take microseconds, run on the event loop.
"""

from __future__ import annotations

import asyncio
import json
import os
import random
import sqlite3
from collections.abc import AsyncGenerator, Callable, Sequence
from concurrent.futures import ThreadPoolExecutor
from contextlib import closing, suppress
from functools import partial
from pathlib import Path
from typing import Any, NamedTuple, TypeVar

from jingu.platform.errors import Unavailable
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
from jingu.platform.values import batched_by_size

T = TypeVar("T")
_OWN_COLUMNS = ("id", "stamp", "bytes", "body")
_OPERATORS = {"eq": "=", "gt": ">", "gte": ">=", "lt": "<", "lte": "<="}


class _Write(NamedTuple):
    sql: str
    arguments: Sequence[Any]
    synced: bool


class SQLiteStore(Store):
    kind = "sqlite"

    def __init__(self, path: Path) -> None:
        super().__init__()
        self._path = path
        self._prepared: set[Collection[Any]] = set()
        self._fields: dict[str, tuple[str, ...]] = {}
        """Each table's fields. Writes keep up those that another release added, too."""
        self._writes = Batcher[_Write, int](
            lambda batch: self._run_on(self._write_thread, partial(self._commit, batch))
        )
        self._synchronous = ""
        try:
            # Never an existing file: closing it would drop the locks of this process's other connections.
            with suppress(FileExistsError):
                os.close(os.open(path, os.O_CREAT | os.O_EXCL | os.O_RDWR, 0o600))
            self._file = path.stat()
            self._writer = self._connect()
            if not self._file.st_size:
                self._writer.execute("PRAGMA auto_vacuum = INCREMENTAL")
            self._writer.execute("PRAGMA journal_mode = WAL")
            self._writer.execute("PRAGMA journal_size_limit = 8388608")
            self._writer.create_function(
                "field_value", 2, lambda body, name: field_value(json.loads(body), name)
            )
            self._reader, self._getter = self._connect(), self._connect()
        except (OSError, sqlite3.Error) as error:
            raise self._unavailable(error) from error
        self._write_thread = ThreadPoolExecutor(1, "sqlite-write")
        self._read_thread = ThreadPoolExecutor(1, "sqlite-read")

    def _connect(self) -> sqlite3.Connection:
        connection = sqlite3.connect(self._path, timeout=10, isolation_level=None, check_same_thread=False)
        connection.execute("PRAGMA cache_size = -1024")
        return connection

    def _unavailable(self, error: Exception) -> Unavailable:
        return Unavailable(f"The store at {self._path} failed: {error}.")

    async def ping(self) -> None:
        self._check_file()
        await self._query("SELECT count(*) FROM sqlite_schema", ())

    def _check_file(self) -> None:
        """Raises if the file was moved or deleted, since SQLite would go on writing to it."""
        with suppress(OSError):
            if os.path.samestat(self._file, os.stat(self._path)):
                return
        raise Unavailable(
            f"The store at {self._path} was moved, replaced or deleted. Put it back, or restart Jingu."
        )

    async def snapshot(self, *, without: Sequence[str] = ()) -> AsyncGenerator[Batch, None]:
        with closing(await self._run_on(self._read_thread, self._connect)) as connection:
            # One read transaction sees one moment, and in WAL mode it holds up no writer.
            await self._run_on(self._read_thread, lambda: connection.execute("BEGIN"))
            for collection in await self._run_on(self._read_thread, lambda: _collections(connection)):
                if collection.name in without:
                    continue
                sql = f'SELECT body FROM "{collection.name}"'
                rows = await self._run_on(self._read_thread, partial(connection.execute, sql))
                batches = batched_by_size((body for (body,) in rows), BATCH_BYTES, len)
                while bodies := await self._run_on(self._read_thread, partial(next, batches, [])):
                    yield collection, bodies

    async def erase(self, *, keep: Sequence[str]) -> None:
        def drop() -> None:
            for collection in _collections(self._writer):
                if collection.name not in keep:
                    self._writer.execute(f'DROP TABLE "{collection.name}"')
            self._writer.executescript("PRAGMA incremental_vacuum")

        await self._run_on(self._write_thread, drop)
        self._prepared.clear()

    async def _load(self, collection: Collection[Any], rows: list[Row]) -> None:
        await self._table(collection)
        await asyncio.gather(*(self._insert(collection, row) for row in rows))

    async def close(self) -> None:
        await self._writes.drain()
        self._write_thread.shutdown()
        self._read_thread.shutdown()
        for connection in (self._getter, self._reader, self._writer):
            connection.close()

    async def _table(self, collection: Collection[Any]) -> str:
        """Returns the table's quoted name, once it has every declared field and index."""
        if collection not in self._prepared:
            await self._run_on(self._write_thread, partial(self._prepare, collection))
            self._prepared.add(collection)
        return f'"{collection.name}"'

    def _prepare(self, collection: Collection[Any]) -> None:
        name, execute = collection.name, self._writer.execute
        # Queried columns come before the body, so that reading them never walks its overflow pages.
        columns = _listed([*collection.fields, "stamp", "bytes", "body"])
        execute(f'CREATE TABLE IF NOT EXISTS "{name}" (id TEXT PRIMARY KEY, {columns})')
        for field in collection.fields:
            if field not in _fields(self._writer, name):
                # In one transaction, so that a kill leaves no half-filled column.
                with self._writer:
                    execute("BEGIN IMMEDIATE")
                    execute(f'ALTER TABLE "{name}" ADD COLUMN `{field}`')
                    execute(f'UPDATE "{name}" SET `{field}` = field_value(body, ?)', (field,))
        for index in collection.indexes:
            execute(
                f'CREATE INDEX IF NOT EXISTS "{name}:{",".join(index)}" ON "{name}" ({_listed([*index, "id"])})'
            )
        self._fields[name] = _fields(self._writer, name)

    async def _run_on(self, thread: ThreadPoolExecutor, work: Callable[[], T]) -> T:
        try:
            return await asyncio.get_running_loop().run_in_executor(thread, work)
        except sqlite3.Error as error:
            raise self._unavailable(error) from error

    async def _query(self, sql: str, arguments: Sequence[Any]) -> list[tuple[Any, ...]]:
        return await self._run_on(self._read_thread, lambda: self._reader.execute(sql, arguments).fetchall())

    def _write(
        self, collection: Collection[Any], sql: str, arguments: Sequence[Any], *, synced: bool = True
    ) -> asyncio.Future[int]:
        return self._writes.submit(_Write(sql, arguments, synced and not collection.transient))

    def _commit(self, batch: list[_Write]) -> list[int]:
        self._check_file()
        synchronous = "FULL" if any(write.synced for write in batch) else "NORMAL"
        if synchronous != self._synchronous:
            self._writer.execute(f"PRAGMA synchronous = {synchronous}")
            self._synchronous = synchronous
        self._writer.execute("BEGIN IMMEDIATE")
        try:
            counts = [self._writer.execute(write.sql, write.arguments).rowcount for write in batch]
            self._writer.execute("COMMIT")
        finally:
            if self._writer.in_transaction:
                self._writer.execute("ROLLBACK")
        return counts

    async def _insert(self, collection: Collection[Any], row: Row) -> bool:
        table, fields = await self._table(collection), self._fields[collection.name]
        values = [row.id, random.getrandbits(62), row.bytes, row.body]
        values += [field_value(row.document, field) for field in fields]
        marks = ", ".join("?" * len(values))
        sql = f"INSERT OR IGNORE INTO {table} ({_listed(_OWN_COLUMNS + fields)}) VALUES ({marks})"
        return await self._write(collection, sql, values, synced=row.synced) == 1

    async def _read(self, collection: Collection[Any], id_: str) -> tuple[int, str] | None:
        sql = f"SELECT stamp, body FROM {await self._table(collection)} WHERE id = ?"
        try:
            rows = self._getter.execute(sql, (id_,)).fetchall()
        except sqlite3.Error as error:
            raise self._unavailable(error) from error
        return rows[0] if rows else None

    async def _swap(self, collection: Collection[Any], row: Row, stamp: int) -> bool:
        table, fields = await self._table(collection), self._fields[collection.name]
        assigned = "".join(f"`{field}` = ?, " for field in fields)
        sql = (
            f"UPDATE {table} SET {assigned}stamp = stamp + 1, bytes = ?, body = ? WHERE id = ? AND stamp = ?"
        )
        values = (*[field_value(row.document, f) for f in fields], row.bytes, row.body, row.id, stamp)
        return await self._write(collection, sql, values, synced=row.synced) == 1

    async def _select(
        self,
        collection: Collection[Any],
        conditions: list[Condition],
        columns: Sequence[str],
        order: str,
        descending: bool,
        limit: int,
    ) -> list[tuple[Any, ...]]:
        where, arguments = _where(conditions)
        direction = "DESC" if descending else "ASC"
        keys = ", ".join(f"`{key}` {direction}" for key in dict.fromkeys((order, "id")))
        sql = f"SELECT {_listed(columns)} FROM {await self._table(collection)}{where} ORDER BY {keys} LIMIT ?"
        return await self._query(sql, [*arguments, limit])

    async def _tally(
        self, collection: Collection[Any], conditions: list[Condition], by: Sequence[str], sums: Sequence[str]
    ) -> list[Group]:
        where, arguments = _where(conditions)
        picked = ", ".join([*(f"`{f}`" for f in by), "count(*)", *(f"total(`{f}`)" for f in sums)])
        # The plus keeps the planner from walking a whole index just because it is in the groups' order.
        grouped = " GROUP BY " + ", ".join(f"+`{field}`" for field in by) if by else ""
        rows = await self._query(
            f"SELECT {picked} FROM {await self._table(collection)}{where}{grouped}", arguments
        )
        return [Group(row[: len(by)], row[len(by)], row[len(by) + 1 :]) for row in rows]

    async def _delete(self, collection: Collection[Any], conditions: list[Condition]) -> int:
        where, arguments = _where(conditions)
        deleted = await self._write(
            collection, f"DELETE FROM {await self._table(collection)}{where}", arguments
        )
        if deleted >= 100:
            await self._run_on(
                self._write_thread, lambda: self._writer.executescript("PRAGMA incremental_vacuum")
            )
        return deleted


def is_damaged(path: Path) -> bool:
    if not path.exists():
        return False
    try:
        with closing(sqlite3.connect(path)) as connection:
            return bool(connection.execute("PRAGMA quick_check(1)").fetchone()[0] != "ok")
    except sqlite3.Error as error:
        return error.sqlite_errorcode & 0xFF in (sqlite3.SQLITE_CORRUPT, sqlite3.SQLITE_NOTADB)


def _columns(connection: sqlite3.Connection, table: str) -> list[str]:
    return [name for (name,) in connection.execute("SELECT name FROM pragma_table_info(?)", (table,))]


def _fields(connection: sqlite3.Connection, table: str) -> tuple[str, ...]:
    return tuple(name for name in _columns(connection, table) if name not in _OWN_COLUMNS)


def _collections(connection: sqlite3.Connection) -> list[Collection[Any]]:
    found = []
    for (name,) in connection.execute("SELECT name FROM sqlite_schema WHERE type = 'table'").fetchall():
        if set(_OWN_COLUMNS).issubset(_columns(connection, name)):
            named = [row[0] for row in connection.execute("SELECT name FROM pragma_index_list(?)", (name,))]
            indexes = sorted(tuple(n.partition(":")[2].split(",")) for n in named if n.startswith(f"{name}:"))
            found.append(Collection[Any](name, _fields(connection, name), tuple(indexes)))
    return sorted(found, key=lambda collection: collection.name)


def _listed(fields: Sequence[str]) -> str:
    # SQLite takes an unknown name in double quotes for text. In backticks it is an error.
    return ", ".join(f"`{field}`" for field in fields)


def _where(conditions: list[Condition]) -> tuple[str, list[Any]]:
    clauses, arguments = [], []
    for field, operator, operand in conditions:
        if operator == "in":
            clauses.append(f"`{field}` IN ({', '.join('?' * len(operand))})")
            arguments += operand
        else:
            clauses.append(f"`{field}` {_OPERATORS[operator]} ?")
            arguments.append(operand)
    return (" WHERE " + " AND ".join(clauses) if clauses else ""), arguments
