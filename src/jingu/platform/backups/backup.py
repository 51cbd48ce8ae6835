"""Backing up a whole installation, and restoring it onto either store."""

from __future__ import annotations

import io
import json
import os
import shutil
import tempfile
import time
from collections import defaultdict
from collections.abc import Callable, Iterable, Iterator
from contextlib import AsyncExitStack, aclosing, contextmanager, nullcontext
from dataclasses import dataclass, field
from functools import partial
from pathlib import Path

from dotenv.parser import parse_stream

from jingu.platform.background.leases import Leases
from jingu.platform.backups.archive import (
    NOT_BACKED_UP,
    Archive,
    Checksum,
    Documents,
    Manifest,
    installation_files,
    open_archive,
    write_archive,
)
from jingu.platform.backups.drafts import new_draft, remove_abandoned_drafts
from jingu.platform.backups.encryption import SHORTEST_PASSPHRASE, encrypt
from jingu.platform.clock import Clock
from jingu.platform.errors import Conflict, Invalid, Misconfigured, NotFound, Unavailable
from jingu.platform.home import borrow, server_name, sync_folder
from jingu.platform.settings import Environment, Settings, read_env_file
from jingu.platform.store import FORMAT, Store, connect_store, format_of
from jingu.platform.store.marks import MARKS, Mark
from jingu.platform.values import count, dumps

Step = Callable[[Archive], Iterable[Documents]]
"""Reads a backup in one format, and yields all of its data in the next."""

_URL = "JINGU_MONGODB_URL"
_PLACE = (_URL, "JINGU_HOME", "JINGU_URL")
"""Settings that say where an installation is. They stay with the place, and never move with the data."""
_KEY_FILES = {"JINGU_TOKEN": "token", "JINGU_VAULT_KEY": "vault.key"}
_TRIES = 4


@dataclass
class Restored:
    manifest: Manifest
    store: str
    replaced: Path | None = None
    """The backup of what was there before."""
    warnings: list[str] = field(default_factory=list)


def backup_name(folder: Path, prefix: str = "jingu", ending: str = "zip") -> Path:
    stem, number = f"{prefix}-{time.strftime('%Y%m%dT%H%M%SZ', time.gmtime())}", 1
    while (path := folder / f"{stem}{f'-{number}' if number > 1 else ''}.{ending}").exists():
        number += 1
    return path


async def back_up(env: Environment, target: Path, passphrase: str = "") -> Manifest:
    """Writes a backup, beside any running server. With a passphrase it is encrypted."""
    if 0 < len(passphrase) < SHORTEST_PASSPHRASE:
        raise Invalid(f"A backup's passphrase needs at least {SHORTEST_PASSPHRASE} characters.")
    if target.absolute().is_relative_to(env.home):
        _require_owner(env.home)
    url = env.load(Settings).mongodb_url
    missing = NotFound(f"There is nothing to back up in {env.home}. Is JINGU_HOME right?")
    if not (env.home.is_dir() if url else (env.home / "jingu.db").is_file()):
        raise missing
    async with AsyncExitStack() as stack:
        store = await connect_store(env.home, url)
        stack.push_async_callback(store.close)
        if (format_ := await format_of(store)) is None:
            raise missing
        return await save(env, store, format_, target, passphrase)


async def save(
    env: Environment, store: Store | None, format_: int, target: Path, passphrase: str = ""
) -> Manifest:
    """Writes a backup. The file appears only once it has been read back and found whole."""
    if target.exists():
        raise Conflict(f"{target} exists already. Choose another name.")
    files: dict[str, Path | bytes] = {}
    with _writing(target):
        remove_abandoned_drafts(target.parent)
        for path in installation_files(env.home):
            # Settings and keys are often links to a mounted secret, which the next machine will not have.
            follow = (
                path.parent == env.home and path.name in (".env", *_KEY_FILES.values()) and path.is_file()
            )
            files[str(path.relative_to(env.home))] = path.resolve() if follow else path
        files |= {name: f"{env.get(key)}\n".encode() for key, name in _KEY_FILES.items() if env.get(key)}
        saved = read_env_file(env.home / ".env")
        unlisted = (*_PLACE, *_KEY_FILES, "JINGU_BACKUP_PASSPHRASE")
        outside = sorted(n for n, v in env.own().items() if n not in unlisted and saved.get(n) != v)
        target.parent.mkdir(mode=0o700, parents=True, exist_ok=True)
        with new_draft(target.parent) as draft:
            # Nothing unencrypted is written beside the target, which may be on a drive that others read.
            with (
                draft.open("wb") as output,
                tempfile.TemporaryFile(dir=env.home) if passphrase else nullcontext(output) as plain,
            ):
                for tries_left in reversed(range(_TRIES)):
                    try:
                        plain.seek(0)
                        plain.truncate()
                        await write_archive(plain, store, format_, files, outside)
                        break
                    except Conflict:
                        if not tries_left:
                            raise
                if passphrase:
                    plain.seek(0)
                    encrypt(plain, output, passphrase)
                output.flush()
                os.fsync(output.fileno())
            with open_archive(draft, passphrase, env.home) as archive:
                draft.rename(target)
                sync_folder(target.parent)
                return archive.manifest


@contextmanager
def _writing(target: Path) -> Iterator[None]:
    try:
        yield
    except OSError as error:
        cause = f"{error.filename}: {error.strerror}" if error.filename else error.strerror
        raise Unavailable(f"Could not write {target}: {cause}.") from error


async def restore(
    env: Environment, source: Path, *, replace: bool = False, to: str | None = None, passphrase: str = ""
) -> Restored:
    """Restores into the data folder, and into the store that `to` names: a MongoDB URL, or '' for SQLite.

    Whatever is there is refused or, with `replace`, backed up first.
    """
    home, url, saved = env.home, env.get(_URL), read_env_file(env.home / ".env")
    _require_owner(home)
    place = {name: saved.get(name) or "" for name in _PLACE}
    if to is not None and to != url:
        if url != place[_URL].strip():
            raise Misconfigured(
                f"{_URL} is set outside {home / '.env'}, and would outrank --to. Change it there."
            )
        url = place[_URL] = to
    with open_archive(source, passphrase, home) as archive:
        warnings = _compare_settings(env, saved, archive)
        if not replace:
            _refuse_files(home)  # Before a running server is troubled.
        with borrow(home), _writing(home):
            async with AsyncExitStack() as stack:
                store = await _connect(home, url, replace, warnings)
                stack.push_async_callback(store.close)
                await require_alone(Leases(store, Clock(), server_name(home)), "restore")
                restored = Restored(archive.manifest, store.kind, None, warnings)
                # Half of an earlier restore is worth nothing, and what it replaced was saved then.
                unfinished = await store.get(MARKS, "loading")
                format_ = None if unfinished else await format_of(store)
                if format_ and not replace:
                    raise _occupied(f"The {'MongoDB database' if url else 'SQLite store'}")
                moving = replace and url != env.get(_URL)
                if moving and (former := await _save_former_store(env, warnings)):
                    restored.replaced = former
                    if format_:
                        other = backup_name(home / "backups", "overwritten")
                        await save(env, store, format_, other)
                        warnings.append(
                            f"The store that you moved to held other data, which is now in {other}"
                        )
                elif unfinished:
                    restored.replaced = Path(way_back) if (way_back := unfinished.get("way_back")) else None
                    if _own_files(home):
                        await save(env, None, FORMAT, files := backup_name(home / "backups", "files-only"))
                        warnings.append(f"The files that the interrupted restore left are in {files}")
                elif format_ or _own_files(home):
                    restored.replaced = backup_name(home / "backups", "before-restore")
                    await save(env, store if format_ else None, format_ or FORMAT, restored.replaced)
                staging = stack.enter_context(_staging(home))
                archive.unpack(staging)
                _settle_env(staging / ".env", place)
                swap = partial(_swap_files, home, staging, source)
                await load(store, archive, source, then=swap, way_back=restored.replaced)
                return restored


async def _save_former_store(env: Environment, warnings: list[str]) -> Path | None:
    """Backs up the store that is being left. Its failure is only a warning, being a common reason to move."""
    target = backup_name(env.home / "backups", "before-restore")
    try:
        await back_up(env, target)
    except NotFound:
        return None
    except (Unavailable, Misconfigured) as error:
        warnings.append(f"The former store is left as it was, and its records are in no new backup: {error}")
        return None
    return target


def _require_owner(home: Path) -> None:
    """Refuses to run as root in another user's folder, where root's files would lock the server out."""
    known = [path for path in (home / "lock", home) if path.exists()]
    if os.geteuid() == 0 and known and (owner := known[0].stat().st_uid):
        raise Misconfigured(f"{home} belongs to another user. Run this as that user: sudo -u '#{owner}' ...")


async def require_alone(leases: Leases, what: str) -> None:
    if others := await leases.other_servers():
        raise Conflict(
            f"This database is in use by {count(others, 'other server')}, which must be stopped for the {what}. "
            "One that was killed counts until its lease runs out (JINGU_LEASE_S)."
        )


async def load(
    store: Store,
    archive: Archive,
    source: Path,
    step: Step | None = None,
    then: Callable[[], None] = lambda: None,
    way_back: Path | None = None,
) -> None:
    """Makes the store hold the archive's documents, converted by `step` if given, and reads them back.

    Until all is done, a mark keeps every server off the store and names the backup to finish from,
    and the one that holds what was there.
    """
    await store.put(MARKS, Mark(id="loading", value=str(source.absolute()), way_back=str(way_back or "")))
    await store.erase(keep=(MARKS.name, *NOT_BACKED_UP))
    for mark in [mark async for mark in store.scan(MARKS) if mark["id"] != "loading"]:
        await store.delete(MARKS, {"id": mark["id"]})
    wanted: dict[str, Checksum] = defaultdict(Checksum)
    for collection, documents in step(archive) if step else archive.batches():
        for document in documents:
            wanted[collection.name].add(dumps(document).encode())
        await store.load(collection, documents)
    found: dict[str, Checksum] = defaultdict(Checksum)
    async with aclosing(store.snapshot(without=NOT_BACKED_UP)) as batches:
        async for collection, bodies in batches:
            for body in bodies:
                if collection.name != MARKS.name or json.loads(body)["id"] != "loading":
                    found[collection.name].add(body.encode())
    wrong = sorted(name for name in {*wanted, *found} if wanted[name].digest != found[name].digest)
    if wrong:
        raise Unavailable(f"The store does not hold what was put in it ({', '.join(wrong)}). Restore again.")
    await store.put(MARKS, Mark(id="format", value=str(archive.manifest["format"] + (1 if step else 0))))
    then()
    await store.delete(MARKS, {"id": "loading"})


async def _connect(home: Path, url: str, replace: bool, warnings: list[str]) -> Store:
    """Opens the store to restore into. A damaged SQLite file is set aside first."""
    from jingu.platform.store.sqlite import is_damaged

    if not url and replace and is_damaged(home / "jingu.db"):
        aside = backup_name(home / "backups", "damaged", "db")
        aside.parent.mkdir(mode=0o700, exist_ok=True)
        for ending in ("-wal", "-shm", ""):
            if (path := home / f"jingu.db{ending}").exists():
                shutil.move(path, f"{aside}{ending}")
        warnings.append(f"The store that was here is damaged. It is now {aside}.")
    return await connect_store(home, url)


def _compare_settings(env: Environment, saved: dict[str, str | None], archive: Archive) -> list[str]:
    """Settings from outside the data folder will outrank the restored ones."""
    outside = {name: value for name, value in env.own().items() if (saved.get(name) or "").strip() != value}
    differing = [
        key
        for key, name in _KEY_FILES.items()
        if key in outside
        and (kept := archive.read(name))
        and kept.decode("utf-8-sig").strip() != outside[key]
    ]
    if "JINGU_VAULT_KEY" in differing and "secrets" in archive.manifest["collections"]:
        raise Invalid(
            "JINGU_VAULT_KEY is not the key of this backup, whose secrets would not open. "
            "Unset it, or set it to the one in the backup's files/vault.key."
        )
    warnings = [f"{key} is set here, and outranks the one in the backup." for key in differing]
    unset = [name for name in archive.manifest["outside_settings"] if name not in outside]
    if unset:
        warnings.append(f"These came from outside the data folder, and are not set here: {', '.join(unset)}.")
    return warnings


def _own_files(home: Path) -> bool:
    """Returns whether the folder holds any file but a `.env` that only says where things are."""
    settings = {name for name, value in read_env_file(home / ".env").items() if value}
    paths = installation_files(home) if home.is_dir() else ()
    return bool(settings - set(_PLACE)) or any(p != home / ".env" and not p.is_dir() for p in paths)


def _refuse_files(home: Path) -> None:
    if _own_files(home):
        raise _occupied(f"The folder {home}")


def _occupied(what: str) -> Conflict:
    return Conflict(
        f"{what} holds data already. Restore somewhere empty, or add --replace, "
        "which first saves what is there in the folder `backups`."
    )


@contextmanager
def _staging(home: Path) -> Iterator[Path]:
    folder = home / "cache" / "restoring"
    shutil.rmtree(folder, ignore_errors=True)
    folder.mkdir(mode=0o700, parents=True)
    try:
        yield folder
    finally:
        shutil.rmtree(folder.parent, ignore_errors=True)


def _settle_env(path: Path, place: dict[str, str]) -> None:
    """Keeps every line of the restored settings, except those that would point at the old place."""
    data = path.read_bytes() if path.is_file() and not path.is_symlink() else b""
    lines = parse_stream(io.StringIO(data.decode(json.detect_encoding(data))))
    text = "".join(line.original.string for line in lines if line.key not in _PLACE)
    for name, value in place.items():
        if value:
            quoted = value.replace("\\", "\\\\").replace("'", "\\'")
            text += ("\n" if text and not text.endswith("\n") else "") + f"{name}='{quoted}'\n"
    path.unlink(missing_ok=True)
    if text:
        path.touch(0o600)
        with path.open("w", encoding="utf-8") as file:
            file.write(text)
            file.flush()
            os.fsync(file.fileno())


def _swap_files(home: Path, staging: Path, source: Path) -> None:
    # Folders are emptied and refilled, never swapped whole: one may be a mount point.
    new = list(installation_files(staging))
    for path in reversed(list(installation_files(home))):
        if path.is_dir() and not path.is_symlink():
            if not path.is_mount() and not any(path.iterdir()):
                path.rmdir()
        elif path == home / ".env" and (staging / ".env").exists():
            continue  # The settings name the store, so they are replaced in one step and never missing.
        elif path.is_symlink() or not path.samefile(source):
            path.unlink()
    for path in new:
        target = home / path.relative_to(staging)
        if path.is_dir() and not path.is_symlink():
            target.mkdir(mode=path.stat().st_mode, exist_ok=True)
        else:
            shutil.move(path, target)
    sync_folder(home)
