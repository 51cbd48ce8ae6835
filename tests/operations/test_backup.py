import asyncio
import json
import os
import signal
import subprocess
import sys
import uuid
import zipfile

import pytest
from click.testing import CliRunner

from jingu.cli import backup as commands
from jingu.platform.backups.archive import open_archive
from jingu.platform.backups.backup import back_up, restore
from jingu.platform.backups.drafts import new_draft
from jingu.platform.base import open_platform
from jingu.platform.errors import Conflict, Invalid, Misconfigured, NotFound, Unavailable
from jingu.platform.settings import read_env_file
from jingu.platform.store import Collection, Store
from tests.foundation.test_store import AWKWARD
from tests.operations.installation import furnish, prove
from tests.samples import SHIPPING
from tests.support import ROOT, eventually

THINGS = Collection("things", ("n",), (("n",),))
OTHERS = Collection("others", ("n",))
KEY = "a" * 43 + "="


@pytest.fixture
async def saved(environment, tmp_path):
    """A backup of one thing and one file."""
    env = environment(JINGU_HOME=tmp_path / "source")
    async with open_platform(env) as platform:
        await platform.store.insert(THINGS, {"id": "saved", "n": 1})
        await platform.vault.set("SHOP", "a-secret", [], actor="owner")
    (env.home / "note.md").write_text("saved")
    await back_up(env, tmp_path / "saved.zip")
    return tmp_path / "saved.zip"


async def things(env):
    async with open_platform(env) as platform:
        return [thing["id"] for thing in await platform.store.find(THINGS)]


async def own_data(env):
    async with open_platform(env) as platform:
        await platform.store.insert(THINGS, {"id": "own", "n": 2})
    (env.home / "mine.md").write_text("own")


def edited(path, change):
    with zipfile.ZipFile(path) as archive:
        members = {name: archive.read(name) for name in archive.namelist()}
    manifest = json.loads(members["manifest.json"])
    change(manifest, members)
    with zipfile.ZipFile(path, "w") as archive:
        for name, data in {**members, "manifest.json": json.dumps(manifest)}.items():
            archive.writestr(name, data)


async def test_an_installation_moves_to_mongodb_and_back_while_it_serves(
    jingu, make_jingu, environment, mongodb, tmp_path
):
    await furnish(jingu)
    await jingu.services.platform.store.insert(THINGS, {"id": "\ud800\0", "n": 2**70, "value": AWKWARD})
    first = await back_up(environment(), tmp_path / "1.zip")
    assert (tmp_path / "1.zip").stat().st_mode & 0o777 == 0o600

    url = f"{mongodb}/t{uuid.uuid4().hex}"
    await restore(environment(JINGU_HOME=tmp_path / "b"), tmp_path / "1.zip", to=url)
    assert read_env_file(tmp_path / "b/.env") == {"JINGU_KEEP_RUNS_DAYS": "36500", "JINGU_MONGODB_URL": url}
    on_mongodb = {"JINGU_HOME": tmp_path / "b", "JINGU_MONGODB_URL": url}
    second = await back_up(environment(**on_mongodb), tmp_path / "2.zip")
    assert (second["store"], second["collections"]) == ("mongodb", first["collections"])

    await restore(environment(JINGU_HOME=tmp_path / "c"), tmp_path / "2.zip")
    assert (tmp_path / "c/.env").read_text() == "# Mine\nJINGU_KEEP_RUNS_DAYS=36500\n"
    for settings in (on_mongodb, {"JINGU_HOME": tmp_path / "c"}):
        moved = await make_jingu(**settings)
        assert moved.token == jingu.token
        assert repr((await moved.services.platform.store.find(THINGS))[0]["value"]) == repr(AWKWARD)
        await prove(moved)


async def test_a_move_saves_the_store_that_it_leaves_and_the_one_it_overwrites(environment, saved, mongodb):
    url, home = f"{mongodb}/t{uuid.uuid4().hex}", environment().home
    await own_data(environment())
    there = await restore(environment(), saved, replace=True, to=url)
    back = await restore(environment(JINGU_MONGODB_URL=url), saved, replace=True, to="")
    (overwritten,) = home.glob("backups/overwritten-*")
    assert (there.warnings, [str(overwritten) in warning for warning in back.warnings]) == ([], [True])
    for path, thing in ((there.replaced, "own"), (back.replaced, "saved"), (overwritten, "own")):
        with zipfile.ZipFile(path) as archive:
            assert json.loads(archive.read("store/things.jsonl"))["id"] == thing


async def test_a_damaged_store_does_not_stop_a_move_away_from_it(environment, saved, mongodb):
    await own_data(environment())
    (environment().home / "jingu.db").write_bytes(b"not a database" * 1000)
    done = await restore(environment(), saved, replace=True, to=f"{mongodb}/t{uuid.uuid4().hex}")
    assert (done.store, "former store" in done.warnings[0], done.replaced.exists()) == ("mongodb", True, True)


@pytest.mark.skipif(os.geteuid() != 0, reason="only root can give a folder away")
async def test_root_writes_nothing_into_another_users_data_folder(environment, saved, tmp_path):
    await own_data(env := environment())
    for path in (env.home, env.home / "lock"):
        os.chown(path, 1234, 1234)
    for refused in (restore(env, saved, replace=True), back_up(env, env.home / "backups/new.zip")):
        with pytest.raises(Misconfigured, match="another user"):
            await refused
    assert (await back_up(env, tmp_path / "elsewhere.zip"))["collections"]["things"]["documents"] == 1


async def test_a_backup_shows_one_moment_however_busy_the_writers(make_platform, each_store, tmp_path):
    platform = await make_platform(**each_store)
    written = []

    async def write():
        while True:
            for collection in (THINGS, OTHERS):
                await platform.store.put(collection, {"id": "x", "n": len(written)})
            written.append(1)

    # These come between the two, and take several batches.
    await platform.store.load(Collection("padding"), [{"id": str(n), "text": "x" * 2**20} for n in range(8)])
    writer = asyncio.create_task(write())
    await eventually(lambda: written)
    await back_up(platform.env, tmp_path / "busy.zip")
    before = len(written)
    await eventually(lambda: len(written) > before)
    writer.cancel()
    with open_archive(tmp_path / "busy.zip") as archive:
        found = {collection.name: documents[0] for collection, documents in archive.batches()}
    assert found["things"]["n"] - found["others"]["n"] in (0, 1)


async def test_files_come_back_as_they_were_and_what_is_the_machines_own_does_not(environment, tmp_path):
    env = environment(JINGU_TOKEN="from-the-environment", JINGU_VAULT_KEY=KEY, OPENAI_API_KEY="sk-outside")
    await things(env)
    for folder in ("presets", "empty", "logs", "cache"):
        (env.home / folder).mkdir()
    odd = os.fsdecode(b"caf\xe9 \n.txt")
    for name in ("presets/tidy.sh", odd, "logs/jingu.log", "cache/index", "../outside"):
        (env.home / name).write_text("text")
    (env.home / "presets/tidy.sh").chmod(0o750)
    (env.home / "link").symlink_to("../outside")
    os.mkfifo(env.home / "pipe")
    await back_up(env, tmp_path / "all.zip")

    done = await restore(environment(JINGU_HOME=(new := tmp_path / "new")), tmp_path / "all.zip")
    assert (new / "presets/tidy.sh").stat().st_mode & 0o777 == 0o750
    assert (new / odd).read_text() == "text"
    assert os.readlink(new / "link") == "../outside"
    assert [(new / name).exists() for name in ("empty", "logs", "cache", "pipe")] == [
        True,
        False,
        False,
        False,
    ]
    assert [(new / name).read_text().strip() for name in ("token", "vault.key")] == [
        "from-the-environment",
        KEY,
    ]
    assert "OPENAI_API_KEY" in done.warnings[0]


async def test_what_is_there_is_refused_or_saved_first(saved, environment, each_store):
    await own_data(env := environment(**each_store))
    with pytest.raises(Conflict, match="--replace"):
        await restore(env, saved)
    assert await things(env) == ["own"]

    done = await restore(env, saved, replace=True)
    assert (await things(env), (env.home / "mine.md").exists()) == (["saved"], False)
    await restore(env, done.replaced, replace=True)
    assert (await things(env), (env.home / "mine.md").read_text()) == (["own"], "own")


async def test_a_database_in_use_is_left_alone(saved, make_platform, environment, mongodb, tmp_path):
    url = f"{mongodb}/t{uuid.uuid4().hex}"
    other = await make_platform(JINGU_HOME=tmp_path / "other", JINGU_MONGODB_URL=url)
    with pytest.raises(Conflict, match="MongoDB database holds data"):
        await restore(environment(JINGU_MONGODB_URL=url), saved)
    other.tasks.keep("attendance", other.leases.attend)
    with pytest.raises(Conflict, match="1 other server"):
        await eventually(lambda: other.store.find(Collection("leases")))
        await restore(environment(JINGU_MONGODB_URL=url), saved, replace=True)


async def test_an_interrupted_restore_keeps_servers_off_until_it_is_finished(saved, environment, monkeypatch):
    await own_data(env := environment())

    async def fail(*_):
        raise Unavailable("The disk is full.")

    with monkeypatch.context() as patch, pytest.raises(Unavailable):
        patch.setattr(Store, "load", fail)
        await restore(env, saved, replace=True)
    with pytest.raises(Misconfigured, match=f"jingu restore --replace {saved}"):
        await things(env)
    done = await restore(env, saved, replace=True)
    assert await things(env) == ["saved"]
    await restore(env, done.replaced, replace=True)
    assert (await things(env), (env.home / "mine.md").read_text()) == (["own"], "own")


KILLED_BACKUP = """
import os, sys
from jingu.cli.backup import backup
from tests.support import new_database  # noqa: F401
os.fsync = lambda _: os.kill(os.getpid(), 9)
backup(sys.argv[1:])
"""


async def test_what_a_killed_backup_left_is_cleared_but_not_one_under_way(jingu, environment, tmp_path):
    folders = [tmp_path / "drive", environment().home / "backups"]
    for folder in folders:
        killed = subprocess.run([sys.executable, "-c", KILLED_BACKUP, f"{folder}/"], cwd=ROOT)
        assert (killed.returncode, len(list(folder.iterdir()))) == (-signal.SIGKILL, 1)
    with new_draft(folders[0]) as draft:
        draft.write_text("under way")
        await back_up(environment(), folders[0] / "next.zip")
        assert sorted(folders[0].iterdir()) == [draft.parent, folders[0] / "next.zip"]
    await jingu.services.upkeep.prune_all("", {})
    assert not list(folders[1].iterdir())


async def test_an_encrypted_backup_opens_only_whole_and_with_its_passphrase(saved, environment, tmp_path):
    async def jingu(command, *arguments, **env):
        return await asyncio.to_thread(CliRunner().invoke, command, arguments, env=env)

    (tmp_path / "source/large").write_bytes(large := os.urandom(3 << 20))
    source, phrase = {"JINGU_HOME": str(tmp_path / "source")}, "café with twelve letters"
    assert "needs a passphrase" in (await jingu(commands.backup, "--encrypt", **source)).output
    short = await jingu(commands.backup, JINGU_BACKUP_PASSPHRASE="short", **source)
    assert "12 characters" in str(short.exception)
    await jingu(commands.backup, "drive/", JINGU_BACKUP_PASSPHRASE=phrase, **source)
    (path,) = (tmp_path / "drive").iterdir()
    data = path.read_bytes()
    assert path.name.endswith(".zip.enc") and b"vault.key" not in data and large[:32] not in data

    for content, passphrase, cause in (
        (data, "", "JINGU_BACKUP_PASSPHRASE"),
        (data, "another passphrase", "passphrase is wrong"),
        (data[:-20_000], phrase, "cut short or altered"),
        (data[:50], phrase, "cut short or altered"),
        (data[:70_000] + bytes([data[70_000] ^ 1]) + data[70_001:], phrase, "cut short or altered"),
    ):
        (tmp_path / "copy").write_bytes(content)
        with pytest.raises(Invalid, match=cause):
            await restore(environment(), tmp_path / "copy", replace=True, passphrase=passphrase)
    assert not environment().home.exists()
    # The accent as another keyboard types it.
    await jingu(commands.restore, str(path), JINGU_BACKUP_PASSPHRASE=phrase.replace("é", "e\u0301"))
    assert (await things(environment()), (environment().home / "large").read_bytes()) == (["saved"], large)


async def test_a_damaged_store_is_set_aside(saved, environment):
    await own_data(env := environment())
    (env.home / "jingu.db").write_text("rubble " * 1000)
    done = await restore(env, saved, replace=True)
    assert await things(env) == ["saved"]
    (aside,) = (env.home / "backups").glob("damaged-*.db")
    assert aside.read_text() == "rubble " * 1000
    assert str(aside) in done.warnings[-1]


def entry(path, **more):
    return {"path": path, "mode": 0o700, "modified": 0, **more}


@pytest.mark.parametrize(
    "change",
    [
        lambda _, members: members.update({"store/things.jsonl": b'{"id":"saved","n":7}\n'}),
        lambda _, members: members.update({"files/note.md": b"other"}),
        lambda _, members: members.pop("store/marks.jsonl"),
        lambda manifest, _: manifest.pop("collections"),
        lambda manifest, _: manifest["collections"]["things"].update(fields=['n" TEXT']),
        lambda manifest, _: manifest["files"].append(entry("../beside")),
        lambda manifest, _: manifest["files"].append(entry("jingu.db", link="note.md")),
        lambda manifest, _: manifest["files"].extend([entry("up", link=".."), entry("up/beside")]),
    ],
)
async def test_a_backup_that_was_altered_changes_nothing(saved, environment, change, tmp_path):
    edited(saved, change)
    with pytest.raises(Invalid, match="damaged, or is not a backup"):
        await restore(environment(), saved, replace=True)
    assert not environment().home.exists() and not (tmp_path / "beside").exists()


async def test_a_cut_off_or_newer_backup_and_the_wrong_key_are_refused(saved, environment):
    with pytest.raises(Invalid, match="JINGU_VAULT_KEY"):
        await restore(environment(JINGU_VAULT_KEY=KEY), saved)
    edited(saved, lambda manifest, _: manifest.update(format=manifest["format"] + 1))
    with pytest.raises(Misconfigured, match="Upgrade Jingu"):
        await restore(environment(), saved)
    saved.write_bytes(saved.read_bytes()[:-100])
    with pytest.raises(Invalid, match="damaged"):
        await restore(environment(), saved)
    assert not environment().home.exists()


async def test_a_backup_overwrites_nothing_and_is_never_of_nothing(saved, environment, tmp_path):
    with pytest.raises(NotFound, match="JINGU_HOME"):
        await back_up(environment(), tmp_path / "new.zip")
    with pytest.raises(Conflict, match="exists"):
        await back_up(environment(JINGU_HOME=tmp_path / "source"), saved)


def test_a_running_server_is_backed_up_and_steps_aside_for_a_restore(make_server):
    def jingu(command, *arguments):
        result = CliRunner().invoke(command, [*arguments, "--json"], catch_exceptions=False)
        assert result.exit_code == 0, result.output
        return json.loads(result.stdout)

    server = make_server()
    server.call("PUT", "/skills/kept", {"source": SHIPPING})
    made = jingu(commands.backup)
    assert jingu(commands.backup, "new/folder/")["path"].startswith(os.path.abspath("new/folder/jingu-"))
    server.call("PUT", "/skills/later", {"source": SHIPPING})
    assert jingu(commands.restore, made["path"], "--check")["documents"] == made["documents"] > 0
    assert jingu(commands.restore, made["path"], "--replace")["replaced"]
    assert [skill["name"] for skill in server.call("GET", "/skills")["items"]] == ["kept"]
    assert server.call("POST", "/skills/kept/invoke", {"input": {"total": 1}})["output"] == 4.9
    assert server.process.poll() is None and "Traceback" not in server.log.read_text()
