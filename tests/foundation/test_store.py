"""The contract that both stores keep."""

import asyncio
import sqlite3
import subprocess
import sys

import pytest

from jingu.platform.background.leases import LEASES
from jingu.platform.errors import Invalid, Misconfigured, TooLarge, Unavailable
from jingu.platform.store import FORMAT, Collection, In, Range, open_store
from jingu.platform.store.marks import MARKS
from tests.standins.mongod import mongod
from tests.support import ROOT, free_port

THINGS = Collection("things", ("kind", "size"), (("kind", "size"),))
WIDER = Collection("things", ("kind", "size", "colour"), (("colour",), ("size",)))
AWKWARD = [
    2**64 + 1,
    -(10**400),
    {"a.b": 1, "$set": {"$ref": 2}, "": None, "\0": "\0"},
    "\ud800 lone \udfff",
    "汉字 العربية हिन्दी 🐒",
    [0.1, 1e308, -0.0, True, 1, 1.0],
    "back\\slash \\u0041",
]


def thing(id_, kind="a", size=0, **more):
    return {"id": id_, "kind": kind, "size": size, **more}


def ids(documents):
    return [document["id"] for document in documents]


@pytest.fixture
def reopen(tmp_path, each_store):
    return lambda: open_store(tmp_path, each_store.get("JINGU_MONGODB_URL", ""))


@pytest.fixture
async def store(reopen):
    opened = await reopen()
    yield opened
    await opened.close()


async def test_awkward_values_come_back_as_they_went_in(reopen):
    store = await reopen()
    await store.insert(THINGS, thing("x", value=AWKWARD))
    await store.close()
    store = await reopen()
    assert repr((await store.get(THINGS, "x"))["value"]) == repr(AWKWARD)
    await store.close()


async def test_awkward_text_works_as_an_id_and_in_queries(store):
    texts = ["$gt", "a.b", "nul\0", "nul", "\ud800", "汉字", "'; --", "\\u6c49\\u5b57"]
    for text in texts:
        assert await store.insert(THINGS, thing(text, kind=text))
    for text in texts:
        assert ids(await store.find(THINGS, {"kind": text})) == [text]
        assert (await store.outline(THINGS, {"id": text}))[0]["kind"] == text
    assert sorted(ids([found async for found in store.scan(THINGS, batch=2)])) == sorted(texts)
    assert [group.key[0] for group in await store.tally(THINGS, by=["kind"])] == sorted(texts)


async def test_an_id_is_taken_once(store):
    results = await asyncio.gather(*(store.insert(THINGS, thing("x", size=n)) for n in range(10)))
    assert results.count(True) == 1
    assert (await store.get(THINGS, "x"))["size"] == results.index(True)


async def test_concurrent_modifications_are_all_kept(store):
    def bump(old):
        return thing("x", size=(old["size"] if old else 0) + 1)

    await asyncio.gather(*(store.modify(THINGS, "x", bump) for _ in range(25)))
    assert ids(await store.find(THINGS, {"size": 25})) == ["x"]


async def test_a_conditional_update_applies_only_while_its_condition_holds(store):
    await store.insert(THINGS, thing("x"))
    assert await store.update(THINGS, "x", {"kind": "b"}, only_if={"kind": "a"}) == thing("x", "b")
    assert await store.update(THINGS, "x", {"kind": "c"}, only_if={"kind": "a"}) is None
    assert await store.update(THINGS, "missing", {"kind": "c"}) is None
    assert await store.find(THINGS) == [thing("x", "b")]


async def test_filters_order_sums_and_deletion(store):
    for n in range(6):
        await store.insert(THINGS, thing(f"t{n}", "ab"[n % 2], 10 - n))
    assert ids(await store.find(THINGS, {"kind": "a"}, order="size")) == ["t4", "t2", "t0"]
    assert ids(await store.find(THINGS, {"size": Range(gt=6, lte=9)}, descending=True, limit=2)) == [
        "t3",
        "t2",
    ]
    assert ids(await store.find(THINGS, {"size": In([5, 10, 10**30])})) == ["t0", "t5"]
    assert await store.find(THINGS, {"kind": In([])}) == []
    assert await store.tally(THINGS, by=["kind"], sums=["size"]) == [(("a",), 3, (24,)), (("b",), 3, (21,))]
    assert await store.delete(THINGS, {"kind": "b", "size": Range(lt=9)}) == 2
    assert (await store.count(THINGS), await store.count(THINGS, {"kind": "z"})) == (4, 0)


async def test_an_undeclared_field_is_an_error(store):
    await store.insert(THINGS, thing("x", colour="red"))
    for query in (
        store.find(THINGS, {"colour": "colour"}),
        store.find(THINGS, order="colour"),
        store.page(THINGS, order="colour"),
        store.outline(THINGS, {"colour": Range()}),
        store.tally(THINGS, by=["colour"]),
        store.tally(THINGS, sums=["colour"]),
        store.delete(THINGS, {"colour": Range(gt="")}),
    ):
        with pytest.raises(KeyError, match="things does not declare the field 'colour'"):
            await query
    with pytest.raises(TypeError, match="needs 'colour'"):
        await store.insert(WIDER, thing("y"))
    assert await store.count(THINGS) == 1


async def test_a_field_is_added_in_place_and_kept_up_by_a_server_that_does_not_declare_it(store, reopen):
    await store.load(THINGS, [thing("a", colour="红"), thing("b"), thing("c", colour="blue")])
    newer = await reopen()
    assert ids(await newer.find(WIDER, {"colour": "红"})) == ["a"]
    assert ids(await newer.find(WIDER, {"colour": Range(lt="z")}, order="colour")) == ["a", "c"]
    assert ids(await newer.find(WIDER, order="colour")) == ["b", "a", "c"]
    assert [group.key for group in await newer.tally(WIDER, by=["colour"])] == [(None,), ("blue",), ("红",)]
    assert await newer.update(WIDER, "b", {"size": 1}) == thing("b", size=1)
    # SQLite has one server at a time, so there the older release starts again.
    older = store if store.kind == "mongodb" else await reopen()
    await older.update(THINGS, "c", {"colour": "红"})
    await older.insert(THINGS, thing("d", colour="红"))
    assert ids(await newer.find(WIDER, {"colour": "红"})) == ["a", "c", "d"]
    (described,) = [found async for found, _ in newer.snapshot(without=[MARKS.name])]
    assert set(WIDER.indexes) < set(described.indexes)
    await newer.close()
    if older is not store:
        await older.close()


KILLED_HALFWAY = """
import asyncio, json, os, pathlib, sys
from jingu.platform.store import Collection, open_store
from tests.support import new_database  # noqa: F401

async def main(loads=json.loads):
    store = await open_store(pathlib.Path(sys.argv[1]), sys.argv[2])
    json.loads = lambda text: os._exit(9) if "t250" in text else loads(text)
    await store.count(Collection("things", ("kind", "size", "colour")))

asyncio.run(main())
"""


async def test_a_kill_while_a_field_is_filled_in_leaves_no_document_out(store, tmp_path, each_store):
    await store.load(THINGS, [thing(f"t{n}", colour="red") for n in range(300)])
    command = [sys.executable, "-c", KILLED_HALFWAY, tmp_path, each_store.get("JINGU_MONGODB_URL", "")]
    assert (await asyncio.to_thread(subprocess.run, command, cwd=ROOT)).returncode == 9
    assert await store.count(WIDER, {"colour": "red"}) == 300


async def test_pages_cover_everything_and_stay_small(store):
    for n in range(4):
        await store.insert(THINGS, thing(f"t{n}", text="x" * (3 << 20)))
    first = await store.page(THINGS, descending=True, limit=10)
    second = await store.page(THINGS, descending=True, limit=10, cursor=first.next)
    assert (ids(first.items), ids(second.items), second.next) == (["t3", "t2"], ["t1", "t0"], None)
    with pytest.raises(Invalid, match="cursor"):
        await store.page(THINGS, cursor="not a cursor")


async def test_a_document_too_large_for_one_store_is_refused_by_both(store):
    with pytest.raises(TooLarge):
        await store.insert(THINGS, thing("x", text="x" * (16 << 20)))
    assert await store.count(THINGS) == 0


async def test_data_in_a_newer_format_is_refused_untouched(store, reopen):
    newer = {"id": "format", "value": str(FORMAT + 1)}
    await store.put(MARKS, newer)
    with pytest.raises(Misconfigured, match="Upgrade Jingu"):
        await reopen()
    assert await store.find(MARKS) == [newer]


async def test_a_file_that_is_no_database_is_named_and_left_alone(tmp_path):
    (tmp_path / "jingu.db").write_text("notes " * 1000)
    with pytest.raises(Unavailable, match=r"jingu\.db"):
        await open_store(tmp_path)
    assert (tmp_path / "jingu.db").read_text() == "notes " * 1000


async def test_sqlite_gives_disk_space_back(tmp_path):
    store = await open_store(tmp_path)
    await asyncio.gather(*(store.insert(THINGS, thing(f"t{n}", text="x" * 10_000)) for n in range(200)))
    await store.delete(THINGS, {})
    await store.close()
    connection = sqlite3.connect(tmp_path / "jingu.db")
    assert connection.execute("PRAGMA page_count").fetchone()[0] < 50
    connection.close()


async def test_mongodb_may_go_away_and_come_back(tmp_path, mongodb):
    port = free_port()
    with mongod(tmp_path, port) as url:
        store = await open_store(tmp_path, f"{url}/db?serverSelectionTimeoutMS=2000")
        await store.insert(THINGS, thing("kept"))
    with pytest.raises(Unavailable, match="MongoDB"):
        await store.get(THINGS, "kept")
    with mongod(tmp_path, port):
        assert await store.get(THINGS, "kept") == thing("kept")
    await store.close()


async def test_nothing_is_acknowledged_into_a_sqlite_file_that_is_gone(tmp_path):
    store = await open_store(tmp_path)
    await store.insert(THINGS, thing("before"))
    (tmp_path / "jingu.db").rename(tmp_path / "away.db")
    with pytest.raises(Unavailable, match="moved, replaced or deleted"):
        await store.insert(THINGS, thing("during"))
    (tmp_path / "away.db").rename(tmp_path / "jingu.db")
    await store.insert(THINGS, thing("after"))
    assert ids(await store.find(THINGS)) == ["after", "before"]
    await store.close()


async def test_sqlite_waits_for_the_disk_unless_every_write_of_a_commit_can_do_without(tmp_path):
    store, bulk = await open_store(tmp_path), Collection("many", bulk=True)

    async def synced(*writes):
        await asyncio.gather(*writes)
        return store._writer.execute("PRAGMA synchronous").fetchone() == (2,)

    assert await synced(store.insert(THINGS, thing("a")))
    assert not await synced(store.insert(bulk, {"id": "a"}))
    assert await synced(store.update(bulk, "a", {"verdict": 1}))
    assert not await synced(store.put(LEASES, {"id": "a", "holder": "me", "until": 0}))
    assert await synced(store.delete(THINGS, {"id": "a"}))
    assert not await synced(store.modify(THINGS, "b", lambda _: thing("b"), synced=False))
    assert await synced(store.insert(bulk, {"id": "b"}), store.put(THINGS, thing("b", size=1)))
    await store.close()
