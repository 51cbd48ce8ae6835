"""The backup file: a ZIP of `manifest.json`, `store/COLLECTION.jsonl` and `files/PATH`.

Nothing here knows a collection or a file by name, so what a new part stores is saved with the rest.
"""

from __future__ import annotations

import hashlib
import json
import os
import re
import stat
import tempfile
import time
import zipfile
import zlib
from collections.abc import Container, Iterator, Mapping
from contextlib import ExitStack, aclosing, contextmanager
from pathlib import Path, PurePosixPath
from typing import IO, Any, NotRequired, TypedDict

from jingu import __version__
from jingu.platform.background.leases import LEASES
from jingu.platform.backups.encryption import decrypt, is_encrypted
from jingu.platform.errors import Invalid, Unavailable
from jingu.platform.store import FORMAT, Collection, Store, newer_format
from jingu.platform.store.base import BATCH_BYTES
from jingu.platform.values import batched_by_size

NOT_BACKED_UP = (LEASES.name,)
"""The transient collections. A backup leaves them out, and a restore leaves them alone."""
_MANIFEST = "manifest.json"
_NAME = re.compile(r"\w[\w.-]*", re.ASCII)
_MACHINES_OWN = re.compile(
    r"jingu\.db(-wal|-shm|-journal)?|lock|borrowed|server\.(id|json)|logs|backups|cache"
)
"""What the top of the data folder holds that is the store itself, this machine's own, or can be rebuilt."""

Documents = tuple[Collection[Any], list[dict[str, Any]]]
"""A collection, and some of its documents."""


class SavedCollection(TypedDict):
    fields: list[str]
    indexes: list[list[str]]
    documents: int
    digest: str


class SavedFile(TypedDict):
    """A file has a `sha256`, a symbolic link a `link`, and a folder neither."""

    path: str
    mode: int
    modified: float
    sha256: NotRequired[str]
    link: NotRequired[str]


class Manifest(TypedDict):
    format: int
    jingu: str
    at: float
    store: str
    collections: dict[str, SavedCollection]
    files: list[SavedFile]
    outside_settings: list[str]
    """The names of settings that came from outside the data folder, and so are not in the backup."""


class Checksum:
    """Sums up documents in a way that ignores their order, which differs between stores."""

    def __init__(self) -> None:
        self.documents, self._sum = 0, 0

    def add(self, body: bytes) -> None:
        self.documents += 1
        self._sum += int.from_bytes(hashlib.sha256(body).digest())

    @property
    def digest(self) -> str:
        return f"{self._sum % 2**256:064x}"


def installation_files(home: Path) -> Iterator[Path]:
    """Files, folders and links, each folder before its contents. Links are not followed."""
    waiting = [
        path for path in sorted(home.iterdir(), reverse=True) if not _MACHINES_OWN.fullmatch(path.name)
    ]
    while waiting:
        path = waiting.pop()
        if path.is_symlink() or path.is_file():
            yield path
        elif path.is_dir():
            yield path
            waiting += sorted(path.iterdir(), reverse=True)


async def write_archive(
    output: IO[bytes],
    store: Store | None,
    format_: int,
    files: Mapping[str, Path | bytes],
    outside_settings: list[str],
) -> None:
    manifest: Manifest = {
        "format": format_,
        "jingu": __version__,
        "at": time.time(),
        "store": store.kind if store else "none",
        "collections": {},
        "files": [],
        "outside_settings": outside_settings,
    }
    with zipfile.ZipFile(output, "w", zipfile.ZIP_DEFLATED, compresslevel=3) as archive:
        if store:
            manifest["collections"] = await _write_store(archive, store)
        for name, source in files.items():
            try:
                manifest["files"].append(_write_file(archive, len(manifest["files"]), name, source))
            except FileNotFoundError:
                continue  # The server deleted it meanwhile.
        archive.writestr(_MANIFEST, json.dumps(manifest, indent=1))


async def _write_store(archive: zipfile.ZipFile, store: Store) -> dict[str, SavedCollection]:
    found: dict[str, tuple[Collection[Any], Checksum]] = {}
    with ExitStack() as current:
        async with aclosing(store.snapshot(without=NOT_BACKED_UP)) as batches:
            async for collection, bodies in batches:
                if collection.name not in found:
                    current.close()
                    name = f"store/{collection.name}.jsonl"
                    member = current.enter_context(archive.open(name, "w", force_zip64=True))
                    found[collection.name] = (collection, Checksum())
                lines = [body.encode() for body in bodies]
                member.write(b"\n".join(lines) + b"\n")
                for line in lines:
                    found[collection.name][1].add(line)
    return {
        name: {
            "fields": list(collection.fields),
            "indexes": [list(index) for index in collection.indexes],
            "documents": tally.documents,
            "digest": tally.digest,
        }
        for name, (collection, tally) in found.items()
    }


def _member(number: int, name: str) -> str:
    """Returns a file's name in the zip, which must be UTF-8. The manifest has the true one."""
    return f"files/{name}" if name.isprintable() else f"other/{number}"


def _write_file(archive: zipfile.ZipFile, number: int, name: str, source: Path | bytes) -> SavedFile:
    if isinstance(source, bytes):
        archive.writestr(_member(number, name), source)
        return SavedFile(
            path=name, mode=0o600, modified=time.time(), sha256=hashlib.sha256(source).hexdigest()
        )
    status = source.lstat()
    saved = SavedFile(path=name, mode=status.st_mode & 0o777, modified=status.st_mtime)
    if stat.S_ISLNK(status.st_mode):
        saved["link"] = os.readlink(source)
    elif stat.S_ISREG(status.st_mode):
        with source.open("rb") as file, archive.open(_member(number, name), "w", force_zip64=True) as member:
            saved["sha256"] = _copy(file, member)
    return saved


def _copy(source: IO[bytes], target: IO[bytes] | None) -> str:
    digest = hashlib.sha256()
    while chunk := source.read(BATCH_BYTES):
        digest.update(chunk)
        if target:
            target.write(chunk)
    return digest.hexdigest()


class Archive:
    """A backup that has been read to its end and found whole. Get one from `open_archive`."""

    def __init__(self, archive: zipfile.ZipFile) -> None:
        self._zip = archive
        self.manifest: Manifest = json.loads(archive.read(_MANIFEST))
        if self.manifest["format"] > FORMAT:
            raise newer_format("The backup", self.manifest["format"])
        for name, saved in self.manifest["collections"].items():
            names = [name, *saved["fields"], *(field for index in saved["indexes"] for field in index)]
            _need(all(map(_NAME.fullmatch, names)), f"{name!r} is no collection of Jingu's")
            tally = Checksum()
            for line in self._lines(name):
                tally.add(line)
            _need(tally.digest == saved["digest"], f"the collection {name} does not match its checksum")
        folders = {PurePosixPath()}
        _need(
            len({f["path"] for f in self.manifest["files"]}) == len(self.manifest["files"]), "a path repeats"
        )
        for number, file in enumerate(self.manifest["files"]):
            path = PurePosixPath(file["path"])
            # Each parent is a folder that the restore itself makes, so nothing is written through a link.
            inside = str(path) == file["path"] and path.parent in folders and path.name not in ("", "..")
            _need(inside and not _MACHINES_OWN.fullmatch(path.parts[0]), f"it may not hold {file['path']!r}")
            if "sha256" in file:
                with archive.open(_member(number, file["path"])) as member:
                    _need(_copy(member, None) == file["sha256"], f"{path} does not match its checksum")
            elif "link" not in file:
                folders.add(path)

    def _lines(self, name: str) -> Iterator[bytes]:
        with self._zip.open(f"store/{name}.jsonl") as member:
            for line in member:
                yield line.removesuffix(b"\n")

    def batches(self, *, without: Container[str] = ()) -> Iterator[Documents]:
        """Yields every collection's documents, about a MiB at a time."""
        for name, saved in self.manifest["collections"].items():
            if name in without:
                continue
            collection = Collection[Any](name, tuple(saved["fields"]), tuple(map(tuple, saved["indexes"])))
            for lines in batched_by_size(self._lines(name), BATCH_BYTES, len):
                yield collection, [json.loads(line) for line in lines]

    def documents(self, name: str) -> Iterator[dict[str, Any]]:
        """Yields the documents of one collection, if the backup has it."""
        if name in self.manifest["collections"]:
            yield from map(json.loads, self._lines(name))

    def read(self, name: str) -> bytes | None:
        """Returns a small file at the top of the data folder."""
        held = any(file["path"] == name and "sha256" in file for file in self.manifest["files"])
        return self._zip.read(f"files/{name}") if held else None

    def unpack(self, folder: Path) -> None:
        """Writes the files into an empty folder."""
        files = self.manifest["files"]
        for number, file in enumerate(files):
            path = folder / file["path"]
            if "sha256" in file:
                with self._zip.open(_member(number, file["path"])) as member, path.open("xb") as target:
                    _copy(member, target)
                    target.flush()
                    os.fsync(target.fileno())
            elif "link" in file:
                path.symlink_to(file["link"])
            else:
                path.mkdir()
        for file in reversed(files):
            if "link" not in file:
                path = folder / file["path"]
                os.utime(path, (file["modified"], file["modified"]))
                path.chmod(file["mode"] & 0o777 | (0 if "sha256" in file else 0o700))


def _need(condition: bool, otherwise: str) -> None:
    if not condition:
        raise ValueError(otherwise)


@contextmanager
def open_archive(path: Path, passphrase: str = "", home: Path | None = None) -> Iterator[Archive]:
    """Checks a backup and opens it. An encrypted one is decrypted to a file with no name, in `home` if it exists."""
    with ExitStack() as stack:
        file: IO[bytes] = stack.enter_context(path.open("rb"))
        if is_encrypted(path):
            folder = home if home and os.access(home, os.W_OK) else tempfile.gettempdir()
            try:
                decrypt(path, file := stack.enter_context(tempfile.TemporaryFile(dir=folder)), passphrase)
                file.flush()
            except OSError as error:
                raise Unavailable(f"Could not decrypt {path} in {folder}: {error.strerror}.") from error
        try:
            archive = Archive(stack.enter_context(zipfile.ZipFile(file)))
        except (
            *(zipfile.BadZipFile, zlib.error, EOFError, OSError, RuntimeError),
            *(ValueError, LookupError, TypeError, AttributeError),
        ) as error:
            raise Invalid(f"{path} is damaged, or is not a backup of Jingu: {error}.") from error
        yield archive
