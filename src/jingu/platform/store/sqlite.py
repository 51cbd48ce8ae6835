"""The store on SQLite: a table for each collection, in WAL mode.

One thread writes, and commits together whatever arrived during its last commit. Another runs
queries. Only look-ups by id, which take microseconds, run on the event loop.
"""

from __future__ import annotations

import asyncio
import os
import random
import sqlite3
from collections.abc import Callable, Sequence
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path
from typing import Any, NamedTuple, TypeVar

from jingu.platform.errors import Unavailable
from jingu.platform.store.base import Collection, Condition, Group, Row, Store

T = TypeVar("T")
_OPERATORS = {"eq": "=", "gt": ">", "gte": ">=", "lt": "<", "lte": "<="}


class _Write(NamedTuple):
    sql: str
    arguments: Sequence[Any]
    bulk: bool
    done: asyncio.Future[int]


class SQLiteStore(Store):
    kind = "sqlite"

    def __init__(self, path: Path) -> None:
        self._path = path
        self._tables: set[str] = set()
        self._waiting: list[_Write] = []
        self._flusher: asyncio.Task[None] | None = None
        self._synchronous = ""
        try:
            os.close(os.open(path, os.O_CREAT | os.O_RDWR, 0o600))
            self._writer = self._connect()
            self._writer.execute("PRAGMA auto_vacuum = INCREMENTAL")
            self._writer.execute("PRAGMA journal_mode = WAL")
            self._writer.execute("PRAGMA journal_size_limit = 8388608")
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
        await self._query("SELECT count(*) FROM sqlite_schema", ())

    async def close(self) -> None:
        if self._flusher:
            await self._flusher
        self._write_thread.shutdown()
        self._read_thread.shutdown()
        for connection in (self._getter, self._reader, self._writer):
            connection.close()

    async def _table(self, collection: Collection[Any]) -> str:
        name = collection.name
        if name not in self._tables:
            # Queried columns come before the body, so that reading them never walks its overflow pages.
            columns = "".join(f'"{field}", ' for field in collection.fields)
            script = (
                f'CREATE TABLE IF NOT EXISTS "{name}" (id TEXT PRIMARY KEY, {columns}stamp, bytes, body);'
            )
            for index in collection.indexes:
                listed = ", ".join(f'"{field}"' for field in (*index, "id"))
                script += f'CREATE INDEX IF NOT EXISTS "{name}:{",".join(index)}" ON "{name}" ({listed});'
            await self._in(self._write_thread, lambda: self._writer.executescript(script))
            self._tables.add(name)
        return f'"{name}"'

    async def _in(self, thread: ThreadPoolExecutor, work: Callable[[], T]) -> T:
        try:
            return await asyncio.get_running_loop().run_in_executor(thread, work)
        except sqlite3.Error as error:
            raise self._unavailable(error) from error

    async def _query(self, sql: str, arguments: Sequence[Any]) -> list[tuple[Any, ...]]:
        return await self._in(self._read_thread, lambda: self._reader.execute(sql, arguments).fetchall())

    def _write(self, sql: str, arguments: Sequence[Any], *, bulk: bool = False) -> asyncio.Future[int]:
        done: asyncio.Future[int] = asyncio.get_running_loop().create_future()
        self._waiting.append(_Write(sql, arguments, bulk, done))
        if self._flusher is None:
            self._flusher = asyncio.create_task(self._flush())
        return done

    async def _flush(self) -> None:
        try:
            while self._waiting:
                batch, self._waiting = self._waiting, []
                await self._settle(batch)
        finally:
            self._flusher = None

    async def _settle(self, batch: list[_Write]) -> None:
        try:
            counts = await self._in(self._write_thread, lambda: self._commit(batch))
        except Exception as error:  # noqa: BLE001 - every waiting writer must hear of it
            for write in batch:
                if not write.done.done():
                    write.done.set_exception(error)
        else:
            for write, changed in zip(batch, counts, strict=True):
                if not write.done.done():
                    write.done.set_result(changed)

    def _commit(self, batch: list[_Write]) -> list[int]:
        synchronous = "NORMAL" if all(write.bulk for write in batch) else "FULL"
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
        marks = "?, " * len(row.fields)
        sql = f"INSERT OR IGNORE INTO {await self._table(collection)} VALUES (?, {marks}?, ?, ?)"
        values = (row.id, *row.fields, random.getrandbits(62), row.bytes, row.body)
        return await self._write(sql, values, bulk=collection.bulk) == 1

    async def _read(self, collection: Collection[Any], id_: str) -> tuple[int, str] | None:
        sql = f"SELECT stamp, body FROM {await self._table(collection)} WHERE id = ?"
        try:
            rows = self._getter.execute(sql, (id_,)).fetchall()
        except sqlite3.Error as error:
            raise self._unavailable(error) from error
        return rows[0] if rows else None

    async def _swap(self, collection: Collection[Any], row: Row, stamp: int) -> bool:
        fields = "".join(f'"{field}" = ?, ' for field in collection.fields)
        sql = (
            f"UPDATE {await self._table(collection)} SET {fields}stamp = stamp + 1, bytes = ?, body = ? "
            "WHERE id = ? AND stamp = ?"
        )
        return await self._write(sql, (*row.fields, row.bytes, row.body, row.id, stamp)) == 1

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
        keys = ", ".join(f'"{key}" {direction}' for key in dict.fromkeys((order, "id")))
        sql = f"SELECT {_listed(columns)} FROM {await self._table(collection)}{where} ORDER BY {keys} LIMIT ?"
        return await self._query(sql, [*arguments, limit])

    async def _tally(
        self, collection: Collection[Any], conditions: list[Condition], by: Sequence[str], sums: Sequence[str]
    ) -> list[Group]:
        where, arguments = _where(conditions)
        picked = ", ".join([*(f'"{f}"' for f in by), "count(*)", *(f'total("{f}")' for f in sums)])
        # The plus keeps the planner from walking a whole index just because it is in the groups' order.
        grouped = " GROUP BY " + ", ".join(f'+"{field}"' for field in by) if by else ""
        rows = await self._query(
            f"SELECT {picked} FROM {await self._table(collection)}{where}{grouped}", arguments
        )
        return [Group(row[: len(by)], row[len(by)], row[len(by) + 1 :]) for row in rows]

    async def _delete(self, collection: Collection[Any], conditions: list[Condition]) -> int:
        where, arguments = _where(conditions)
        deleted = await self._write(f"DELETE FROM {await self._table(collection)}{where}", arguments)
        if deleted >= 100:
            await self._in(
                self._write_thread, lambda: self._writer.executescript("PRAGMA incremental_vacuum")
            )
        return deleted


def _listed(fields: Sequence[str]) -> str:
    return ", ".join(f'"{field}"' for field in fields)


def _where(conditions: list[Condition]) -> tuple[str, list[Any]]:
    clauses, arguments = [], []
    for field, operator, operand in conditions:
        if operator == "in":
            clauses.append(f'"{field}" IN ({", ".join("?" * len(operand))})')
            arguments += operand
        else:
            clauses.append(f'"{field}" {_OPERATORS[operator]} ?')
            arguments.append(operand)
    return (" WHERE " + " AND ".join(clauses) if clauses else ""), arguments
