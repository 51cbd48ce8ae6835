"""The store's contract.

A document is a JSON object with a text `id`. It is kept whole as JSON text, so any value
round-trips. The few top-level fields that queries need are copied out beside it.
"""

from __future__ import annotations

import itertools
import json
from abc import ABC, abstractmethod
from collections.abc import AsyncGenerator, AsyncIterator, Callable, Mapping, Sequence
from dataclasses import dataclass, field
from typing import Any, Generic, NamedTuple, TypeVar

from jingu.platform.errors import Invalid, TooLarge
from jingu.platform.values import dumps

D = TypeVar("D", bound=Mapping[str, Any])
Scalar = str | int | float

PAGE_BYTES = 8 << 20
MAX_DOCUMENT_BYTES = 15 << 20
"""MongoDB's limit less headroom. It holds on SQLite too, so that data can move between them."""
BATCH_BYTES = 1 << 20


@dataclass(frozen=True, eq=False)
class Collection(Generic[D]):
    """A named set of documents, made on first use.

    Only `fields`, `id` and `bytes` may be filtered, sorted, grouped or summed by. A new document must have
    each of `fields` as text, a number or a bool. Each of `indexes` has `id` appended.

    To add a field or an index, just declare it: it is filled in from the stored documents on first use.
    An old document that lacks the field is left as it is. It matches no filter on that field, sorts first,
    is grouped under None and adds nothing to a sum.
    """

    name: str
    fields: tuple[str, ...] = ()
    indexes: tuple[tuple[str, ...], ...] = ()
    bulk: bool = False
    """Inserts survive the death of the process, but on SQLite the last few may not survive a power cut.

    In a snapshot of MongoDB, these documents may be newer than the rest.
    """
    transient: bool = False
    """The documents describe running servers, so a write waits neither for SQLite's disk nor for a snapshot."""


@dataclass(frozen=True, slots=True)
class Range:
    gt: Scalar | None = None
    gte: Scalar | None = None
    lt: Scalar | None = None
    lte: Scalar | None = None

    def bounds(self) -> list[tuple[str, Scalar]]:
        pairs = (("gt", self.gt), ("gte", self.gte), ("lt", self.lt), ("lte", self.lte))
        return [(name, bound) for name, bound in pairs if bound is not None]


@dataclass(frozen=True, slots=True)
class In:
    options: Sequence[Scalar]


Where = Mapping[str, Scalar | Range | In]
Condition = tuple[str, str, Any]
"""Field, operator (eq, in, gt, gte, lt, lte) and operand."""


class Row(NamedTuple):
    id: str
    document: Mapping[str, Any]
    body: str
    bytes: int
    synced: bool


class Group(NamedTuple):
    key: tuple[Any, ...]
    size: int
    sums: tuple[float, ...]


@dataclass(frozen=True)
class Page(Generic[D]):
    items: list[D] = field(default_factory=list)
    next: str | None = None


Batch = tuple[Collection[Any], list[str]]
"""A collection as the database describes it, and the text of some of its documents."""


class Store(ABC):
    """A write that has returned survives the death of the process.

    It survives a power cut too, except on SQLite for `transient` collections, `bulk` inserts and `modify`
    without `synced`.
    A failure of the store itself raises `Unavailable`.
    """

    kind: str

    def __init__(self) -> None:
        self.observers: dict[str, Callable[[Any], None]] = {}
        """Callbacks, by collection name, for each document that this process inserts."""

    async def insert(self, collection: Collection[D], document: D) -> bool:
        """Inserts a new document. Returns False, with nothing changed, if the id is taken."""
        _require_fields(collection, document)
        inserted = await self._insert(collection, _row(document, not collection.bulk))
        if inserted and (observe := self.observers.get(collection.name)):
            observe(document)
        return inserted

    async def load(self, collection: Collection[D], documents: Sequence[D]) -> None:
        """Inserts many documents from a backup at once."""
        if documents:
            await self._load(collection, [_row(document, not collection.bulk) for document in documents])

    async def get(self, collection: Collection[D], id_: str) -> D | None:
        found = await self._read(collection, _escape(id_))
        return json.loads(found[1]) if found else None

    async def modify(
        self,
        collection: Collection[D],
        id_: str,
        change: Callable[[D | None], D | None],
        *,
        synced: bool = True,
    ) -> D | None:
        """Atomically stores what `change` makes of the document, or of None if there is none.

        `change` is called again if another writer came between. If it returns None or raises,
        nothing is written. Returns what was written.

        Without `synced`, SQLite does not wait for the disk. The write then survives a power cut
        only once a synced one has followed it.
        """
        while True:
            found = await self._read(collection, _escape(id_))
            changed = change(json.loads(found[1]) if found else None)
            if changed is None:
                return None
            if not found:
                _require_fields(collection, changed)
            row = _row(changed, synced)
            if await (self._swap(collection, row, found[0]) if found else self._insert(collection, row)):
                return changed

    async def put(self, collection: Collection[D], document: D) -> None:
        await self.modify(collection, document["id"], lambda _: document)

    async def update(
        self, collection: Collection[D], id_: str, values: Mapping[str, Any], *, only_if: Where | None = None
    ) -> D | None:
        """Sets top-level values. Returns None if the document is missing or differs from `only_if`."""

        def change(document: Any) -> Any:
            if document is None or any(document.get(k) != v for k, v in (only_if or {}).items()):
                return None
            return {**document, **values}

        return await self.modify(collection, id_, change)

    async def find(
        self,
        collection: Collection[D],
        where: Where | None = None,
        *,
        order: str = "id",
        descending: bool = False,
        limit: int = 100,
    ) -> list[D]:
        return await self._find(collection, _conditions(collection, where), order, descending, limit)

    async def page(
        self,
        collection: Collection[D],
        where: Where | None = None,
        *,
        cursor: str | None = None,
        order: str = "id",
        descending: bool = False,
        limit: int = 50,
    ) -> Page[D]:
        """Returns one page, cut short if its documents are large. `order` must be unique among the matches."""
        conditions = _conditions(collection, where)
        if cursor:
            try:
                after = bytes.fromhex(cursor).decode("utf-8", "surrogatepass")
            except ValueError:
                raise Invalid("cursor must be the `next` value of an earlier page.") from None
            conditions.append((order, "lt" if descending else "gt", _escape(after)))
        _require_declared(collection, [order])
        sizes = await self._select(collection, conditions, ("bytes",), order, descending, limit + 1)
        totals = itertools.accumulate(size for (size,) in sizes[:limit])
        fitting = max(1, sum(total <= PAGE_BYTES for total in totals))
        if len(sizes) <= fitting:
            return Page(await self._find(collection, conditions, order, descending, limit))
        items = await self._find(collection, conditions, order, descending, fitting)
        return Page(items, items[-1][order].encode("utf-8", "surrogatepass").hex() if items else None)

    async def scan(
        self,
        collection: Collection[D],
        where: Where | None = None,
        *,
        descending: bool = False,
        batch: int = 100,
    ) -> AsyncIterator[D]:
        """Yields every match in order of id, with only `batch` in memory."""
        cursor = None
        while True:
            page = await self.page(collection, where, cursor=cursor, descending=descending, limit=batch)
            for item in page.items:
                yield item
            if not (cursor := page.next):
                return

    async def outline(
        self,
        collection: Collection[D],
        where: Where | None = None,
        *,
        descending: bool = False,
        limit: int = 100,
    ) -> list[dict[str, Any]]:
        """Returns only `id`, `bytes` and the declared fields of each match, without reading its body."""
        names = ("id", "bytes", *collection.fields)
        rows = await self._select(collection, _conditions(collection, where), names, "id", descending, limit)
        return [dict(zip(names, map(_unescape, row), strict=True)) for row in rows]

    async def tally(
        self,
        collection: Collection[D],
        where: Where | None = None,
        *,
        by: Sequence[str] = (),
        sums: Sequence[str] = (),
    ) -> list[Group]:
        """Counts the matches, and adds up the fields `sums`, for each combination of the fields `by`."""
        _require_declared(collection, [*by, *sums])
        groups = await self._tally(collection, _conditions(collection, where), by, sums)
        groups = [Group(tuple(map(_unescape, g.key)), g.size, g.sums) for g in groups if g.size]
        return sorted(groups, key=lambda group: [(value is not None, value) for value in group.key])

    async def count(self, collection: Collection[D], where: Where | None = None) -> int:
        return sum(group.size for group in await self.tally(collection, where))

    async def delete(self, collection: Collection[D], where: Where) -> int:
        return await self._delete(collection, _conditions(collection, where))

    async def _find(
        self, collection: Collection[D], conditions: list[Condition], order: str, descending: bool, limit: int
    ) -> list[D]:
        _require_declared(collection, [order])
        rows = await self._select(collection, conditions, ("body",), order, descending, limit)
        return [json.loads(body) for (body,) in rows]

    @abstractmethod
    async def ping(self) -> None: ...

    @abstractmethod
    async def close(self) -> None: ...

    @abstractmethod
    def snapshot(self, *, without: Sequence[str] = ()) -> AsyncGenerator[Batch, None]:
        """Yields every collection but those named as of one moment, while others write.

        A collection's batches come together. On `Conflict`, discard what came and start again.
        """

    @abstractmethod
    async def erase(self, *, keep: Sequence[str]) -> None:
        """Drops every collection but those named."""

    @abstractmethod
    async def _load(self, collection: Collection[Any], rows: list[Row]) -> None: ...

    @abstractmethod
    async def _insert(self, collection: Collection[Any], row: Row) -> bool: ...

    @abstractmethod
    async def _read(self, collection: Collection[Any], id_: str) -> tuple[int, str] | None:
        """Returns the document's write stamp and its text."""

    @abstractmethod
    async def _swap(self, collection: Collection[Any], row: Row, stamp: int) -> bool:
        """Replaces the document if it still has this write stamp."""

    @abstractmethod
    async def _select(
        self,
        collection: Collection[Any],
        conditions: list[Condition],
        columns: Sequence[str],
        order: str,
        descending: bool,
        limit: int,
    ) -> list[tuple[Any, ...]]: ...

    @abstractmethod
    async def _tally(
        self, collection: Collection[Any], conditions: list[Condition], by: Sequence[str], sums: Sequence[str]
    ) -> list[Group]: ...

    @abstractmethod
    async def _delete(self, collection: Collection[Any], conditions: list[Condition]) -> int: ...


def field_value(document: Mapping[str, Any], name: str) -> Any:
    """Returns what is stored beside a document for a field: None if that is not text, a number or a bool."""
    value = document.get(name)
    return _escape(value) if isinstance(value, Scalar) else None


def _escape(value: Any) -> Any:
    """Returns a value in a form that both databases take and compare alike."""
    if isinstance(value, str):
        if value.isascii() and value.isprintable() and "\\" not in value:
            return value
        return value.encode("unicode_escape").decode()
    if isinstance(value, int):
        return int(value) if -(2**63) <= value < 2**63 else max(-1e300, min(1e300, value)) * 1.0
    if isinstance(value, float):
        return value
    raise TypeError(f"A stored field must be text, a number or a bool, not {value!r}.")


def _unescape(value: Any) -> Any:
    return value.encode().decode("unicode_escape") if isinstance(value, str) and "\\" in value else value


def _row(document: Mapping[str, Any], synced: bool) -> Row:
    body = dumps(document)
    size = len(body) if body.isascii() else len(body.encode())
    if size > MAX_DOCUMENT_BYTES:
        raise TooLarge(f"This comes to {size >> 20} MiB, and one stored record can hold 15 MiB.")
    return Row(_escape(document["id"]), dict(document), body, size, synced)


def _require_fields(collection: Collection[D], document: D) -> None:
    for name in collection.fields:
        if not isinstance(document.get(name), Scalar):
            raise TypeError(
                f"A new document in {collection.name} needs {name!r} as text, a number or a bool."
            )


def _require_declared(collection: Collection[Any], names: Sequence[str]) -> None:
    for name in names:
        if name not in collection.fields and name not in ("id", "bytes"):
            raise KeyError(f"{collection.name} does not declare the field {name!r}.")


def _conditions(collection: Collection[Any], where: Where | None) -> list[Condition]:
    conditions: list[Condition] = []
    _require_declared(collection, list(where or ()))
    for name, wanted in (where or {}).items():
        if isinstance(wanted, Range):
            conditions += [(name, operator, _escape(bound)) for operator, bound in wanted.bounds()]
        elif isinstance(wanted, In):
            conditions.append((name, "in", [_escape(option) for option in wanted.options]))
        else:
            conditions.append((name, "eq", _escape(wanted)))
    return conditions
