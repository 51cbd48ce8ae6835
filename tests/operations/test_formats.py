import sqlite3
import uuid
import zipfile
from contextlib import closing

import bson
import pymongo
import pytest

from jingu.platform import store
from jingu.platform.backups import archive, formats
from jingu.platform.backups.backup import back_up, restore
from jingu.platform.base import open_platform
from jingu.platform.errors import Misconfigured
from jingu.platform.store import FORMAT, Collection
from jingu.platform.store.blobs import BLOBS
from jingu.platform.store.marks import MARKS
from tests.operations.installation import BIG, NOTE, prove
from tests.samples import SHIPPING_FIXED
from tests.support import ROOT, new_database  # noqa: F401

OLD = Collection("things", ("n",))
NEW = Collection("things", ("n", "even"), (("even",),))


def fixture(number):
    return ROOT / f"tests/fixtures/format-{number}.zip"


@pytest.mark.parametrize("number", range(1, FORMAT + 1))
async def test_data_of_every_format_still_works(number, environment, each_store, make_jingu):
    await restore(environment(**each_store), fixture(number))
    await prove(jingu := await make_jingu(**each_store))
    if number > 1:
        assert (await jingu.http.get("/v1/skills/guide/files/assets/big.bin")).content == BIG


@pytest.fixture
def released_home(tmp_path):
    """The data folder of a format-1 server that was killed in the middle of publishing `guide` version 3.

    `guide` and `shipping` have files, some with the same content. `shipping` has a change on trial, and runs.
    """
    with zipfile.ZipFile(ROOT / "tests/fixtures/format-1-home.zip") as packed:
        packed.extractall(home := tmp_path / "released")
    return home


async def test_a_released_data_folder_gets_a_folder_for_every_version(
    released_home, tmp_path, environment, each_store, make_jingu
):
    settings = each_store or {"JINGU_HOME": released_home}
    if each_store:
        await back_up(environment(JINGU_HOME=released_home), tmp_path / "moved.zip")
        await restore(environment(**settings), tmp_path / "moved.zip")
    jingu = await make_jingu(**settings)
    files = {
        "Notes.md": b"A",
        "assets/big.bin": BIG,
        "empty": b"",
        "notes.md": NOTE,
        "scripts/go.py": b"print(1)\n",
    }
    for version in (1, 2, 3):
        folder = (await jingu.get(f"/skills/guide/versions/{version}"))["folder"]
        assert (folder["main"], folder["runtime"]) == ("SKILL.md", "full")
        assert [file["path"] for file in folder["files"]] == list(files)
        assert [file["path"] for file in folder["files"] if file["executable"]] == ["scripts/go.py"]
    for path, data in files.items():
        assert (await jingu.http.get(f"/v1/skills/guide/files/{path}")).content == data
    assert (await jingu.http.put("/v1/skills/guide/files/more.md", content=b"B")).status_code == 200
    assert await jingu.services.platform.store.count(BLOBS, {"kept": True}) == 6

    # One of its files has the usual name of a source, and the same source makes no new version.
    shipping = await jingu.publish("shipping", SHIPPING_FIXED)
    assert (shipping["version"], shipping["runtime"], shipping["main"]) == (2, "plain", "skill_2.py")
    (change,) = await jingu.changes("shipping")
    assert [file["path"] for file in change["folder"]["files"]] == ["big.bin", "skill.py"]
    await prove(jingu)
    assert (await jingu.http.get("/v1/skills/shipping/files/big.bin")).content == BIG


async def test_a_released_mongodb_database_opens_whole(mongodb, make_jingu, tmp_path):
    """The fixture has the raw documents and indexes that 8c1a141 wrote to MongoDB, and its data folder."""
    url = f"{mongodb}/t{uuid.uuid4().hex}"
    with zipfile.ZipFile(ROOT / "tests/fixtures/format-1-mongodb.zip") as packed:
        packed.extractall(tmp_path / "home", set(packed.namelist()) - {"database.bson"})
        dump = bson.decode(packed.read("database.bson"))
    with pymongo.MongoClient(url) as client:
        database = client.get_default_database()
        for name, saved in dump.items():
            if saved["documents"]:
                database[name].insert_many(saved["documents"])
            if saved["indexes"]:
                database.command("createIndexes", name, indexes=saved["indexes"])
    await prove(jingu := await make_jingu(JINGU_MONGODB_URL=url))
    assert (await jingu.http.get("/v1/skills/guide/files/notes.md")).content == b"A"


@pytest.fixture
async def old(environment, each_store):
    async with open_platform(env := environment(**each_store)) as platform:
        await platform.store.load(OLD, [{"id": str(n), "n": n} for n in range(3)])
    return env


def next_release(patch, step):
    for module in (store, archive):
        patch.setattr(module, "FORMAT", FORMAT + 1)
    patch.setitem(formats.STEPS, FORMAT, step)


def add_even(backup):
    yield from backup.batches(without=["things"])
    yield NEW, [{**thing, "even": thing["n"] % 2 == 0} for thing in backup.documents("things")]


def fail_halfway(backup):
    yield from backup.batches(without=["things"])
    yield NEW, [{**thing, "even": thing["value"]} for thing in backup.documents("things")]


async def assert_as_before(env):
    async with open_platform(env) as platform:
        assert await platform.store.find(OLD) == [{"id": str(n), "n": n} for n in range(3)]


async def test_an_added_field_needs_no_new_format_and_survives_a_backup(old, tmp_path):
    async with open_platform(old) as platform:
        await platform.store.insert(NEW, {"id": "4", "n": 4, "even": True})
    assert "leases" not in (await back_up(old, tmp_path / "b.zip"))["collections"]
    await restore(old, tmp_path / "b.zip", replace=True)
    async with open_platform(old) as platform:
        assert await platform.store.tally(NEW, by=["even"]) == [((None,), 3, ()), ((1,), 1, ())]
    assert not list((old.home / "backups").glob("before-format-*"))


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
        next_release(patch, fail_halfway)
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
