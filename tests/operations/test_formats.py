import gc
import sqlite3
from contextlib import closing

import pytest

from jingu.platform import archive, formats, store
from jingu.platform.archive import open_archive
from jingu.platform.backup import restore
from jingu.platform.base import open_platform
from jingu.platform.errors import Misconfigured
from jingu.platform.store import FORMAT, MARKS, Collection
from tests.operations.installation import prove
from tests.support import ROOT

OLD = Collection("things", ("n",))
NEW = Collection("things", ("n", "even"), (("even",),))


def fixture(number):
    return ROOT / f"tests/fixtures/format-{number}.zip"


@pytest.mark.parametrize("number", range(1, FORMAT + 1))
async def test_data_of_every_format_still_works(number, environment, each_store, make_jingu):
    await restore(environment(**each_store), fixture(number))
    await prove(await make_jingu(**each_store))


def test_no_collection_changes_its_fields_without_a_new_format():
    declared = [found for found in gc.get_objects() if type(found) is Collection]
    with open_archive(fixture(FORMAT)) as stored:
        for name, saved in stored.manifest["collections"].items():
            assert tuple(saved["fields"]) in [found.fields for found in declared if found.name == name], name


@pytest.fixture
async def old(environment, each_store):
    async with open_platform(env := environment(**each_store)) as platform:
        await platform.store.load(OLD, [{"id": str(n), "n": n} for n in range(3)])
    return env


def next_release(patch, step):
    for module in (store, archive):
        patch.setattr(module, "FORMAT", FORMAT + 1)
    patch.setitem(formats.STEPS, FORMAT, step)


def add_even(collection, document):
    yield (
        (NEW, {**document, "even": document["n"] % 2 == 0})
        if collection.name == "things"
        else (collection, document)
    )


async def assert_as_before(env):
    async with open_platform(env) as platform:
        assert await platform.store.find(OLD) == [{"id": str(n), "n": n} for n in range(3)]


async def test_an_upgrade_backs_up_first_and_can_be_rolled_back(old, monkeypatch):
    with monkeypatch.context() as patch:
        next_release(patch, add_even)
        for _ in range(2):
            async with open_platform(old) as platform:
                assert [thing["n"] for thing in await platform.store.find(NEW, {"even": True})] == [0, 2]
        (way_back,) = (old.home / "backups").glob(f"before-format-{FORMAT + 1}-*.zip")
    with pytest.raises(Misconfigured, match="Upgrade Jingu"):
        await restore(old, way_back, replace=True)
    with monkeypatch.context() as patch:
        next_release(patch, add_even)
        await restore(old, way_back, replace=True)
    await assert_as_before(old)


async def test_an_upgrade_that_fails_leaves_the_data_as_it_was(old, monkeypatch):
    with monkeypatch.context() as patch, pytest.raises(Misconfigured, match="as it was: KeyError"):
        next_release(patch, lambda collection, document: [(collection, {**document, "v": document["value"]})])
        await assert_as_before(old)
    await assert_as_before(old)


async def test_a_newer_file_is_refused_with_not_a_byte_changed(environment):
    async with open_platform(env := environment()) as platform:
        await platform.store.put(MARKS, {"id": "format", "value": str(FORMAT + 1)})
    with closing(sqlite3.connect(env.home / "jingu.db")) as connection:
        connection.execute("CREATE TABLE of_the_future (x)")
    before = (env.home / "jingu.db").read_bytes()
    with pytest.raises(Misconfigured, match=f"format {FORMAT + 1}"):
        await assert_as_before(env)
    assert (env.home / "jingu.db").read_bytes() == before
