"""Lists a folder or a zip as files that are read on demand. Nothing is ever unpacked onto the disk."""

from __future__ import annotations

import os
import posixpath
import stat
import unicodedata
import zipfile
import zlib
from collections.abc import Callable
from dataclasses import dataclass, field
from functools import partial
from pathlib import Path

from jingu.platform.errors import Invalid, TooLarge
from jingu.platform.text import decode
from jingu.skills.sources.paths import MAX_PATH, MAX_SKILL_BYTES, clutter, why_unsafe

MAX_ENTRIES = 100_000
MAX_UNPACKED = 1 << 30
_MAX_LINKS = 1000
_UTF8_NAME, _ENCRYPTED = 0x800, 0x1
_ZIP_FAULTS = (zipfile.BadZipFile, zlib.error, EOFError, NotImplementedError, ValueError, OverflowError)


@dataclass(frozen=True, slots=True)
class TreeFile:
    size: int
    executable: bool
    load: Callable[[int], bytes]
    """Returns at most this many bytes."""

    def read(self, limit: int = MAX_SKILL_BYTES) -> bytes:
        """Raises `Invalid` or `TooLarge`, with a reason that can follow the file's name."""
        try:
            if self.size <= limit and len(data := self.load(self.size + 1)) <= self.size:
                return data
        except OSError as error:
            raise Invalid(f"it cannot be read ({error.strerror or error})") from error
        except _ZIP_FAULTS as error:
            raise Invalid(f"the zip is damaged here ({error})") from error
        if self.size <= limit:
            raise Invalid("it grew while it was being read")
        raise TooLarge(f"it is {self.size:,} bytes, and the limit is {limit:,}")


@dataclass
class Tree:
    name: str
    """What its top folder is called."""
    files: dict[str, TreeFile] = field(default_factory=dict)
    skipped: list[tuple[str, str]] = field(default_factory=list)
    """Paths, each with its reason. A folder's ends in a slash."""
    followed: list[tuple[str, str]] = field(default_factory=list)
    """Links that led out of the tree, and where to."""

    def add(self, path: str, entry: TreeFile) -> None:
        if len(self.files) >= MAX_ENTRIES:
            raise _too_many(self.name)
        if reason := why_unsafe(path) or ("another file has the same name" if path in self.files else ""):
            self.skipped.append((path, reason))
        else:
            self.files[path] = entry


def _too_many(name: str) -> TooLarge:
    return TooLarge(f"{name} holds over {MAX_ENTRIES:,} files and folders. Import a part of it.")


def _load_file(path: Path, limit: int) -> bytes:
    with path.open("rb") as file:
        return file.read(limit)


def _readable_name(raw: bytes) -> str:
    """Decodes a file name, and joins the accents that macOS stores apart from their letters."""
    try:
        return unicodedata.normalize("NFC", raw.decode())
    except UnicodeDecodeError:
        return decode(raw)


def read_folder(root: Path, *, follow_links: bool, leave_out: Callable[[str], str] = lambda _: "") -> Tree:
    """Lists a folder. `leave_out` gives the reason, if any, to skip a name at the top."""
    root = root.resolve()
    tree, seen = Tree(root.name), 0
    waiting: list[tuple[str, tuple[Path, ...]]] = [("", (root,))]
    while waiting:
        prefix, above = waiting.pop()
        try:
            names = sorted(os.listdir(above[-1]))
        except OSError as error:
            tree.skipped.append((prefix or "./", f"it cannot be read ({error.strerror})"))
            continue
        if (seen := seen + len(names)) > MAX_ENTRIES:
            raise _too_many(str(root))
        for name in names:
            path, given = prefix + _readable_name(os.fsencode(name)), above[-1] / name
            try:
                real = Path(os.path.realpath(given, strict=True))
                status = real.stat()
            except OSError as error:
                what = "it is a link that leads nowhere" if given.is_symlink() else "it cannot be read"
                tree.skipped.append((path, f"{what} ({error.strerror})"))
                continue
            is_folder, leaves = stat.S_ISDIR(status.st_mode), real != given and not real.is_relative_to(root)
            reason = clutter(name) or ("" if prefix else leave_out(name)) or _unwalkable(real, status, above)
            if leaves and not (reason or follow_links):
                reason = f"it is a link to {real}, outside the folder; --follow-links takes it"
            if reason := reason or ("its path is too long" if len(path) > MAX_PATH else ""):
                tree.skipped.append((path + "/" * is_folder, reason))
                continue
            if leaves:
                tree.followed.append((path, str(real)))
            if is_folder:
                waiting.append((f"{path}/", (*above, real)))
            else:
                tree.add(
                    path, TreeFile(status.st_size, bool(status.st_mode & 0o100), partial(_load_file, real))
                )
    return tree


def _unwalkable(real: Path, status: os.stat_result, above: tuple[Path, ...]) -> str:
    if stat.S_ISDIR(status.st_mode):
        loops = any(folder.is_relative_to(real) for folder in above)
        return "it is a link back to a folder above it" if loops else ""
    return "" if stat.S_ISREG(status.st_mode) else "it is not a regular file"


def open_zip(path: Path) -> zipfile.ZipFile:
    try:
        return zipfile.ZipFile(path)
    except _ZIP_FAULTS as error:
        raise Invalid(f"{path} cannot be read as a zip: {error}.") from error


def read_zip(archive: zipfile.ZipFile, name: str) -> Tree:
    tree, members = Tree(name), archive.infolist()
    if len(members) > MAX_ENTRIES:
        raise _too_many(name)
    links: dict[str, TreeFile] = {}
    passed_over: dict[str, str] = {}
    for member in members:
        given = _member_name(member).replace("\\", "/")
        if given.endswith("/"):
            continue
        parts = [part for part in given.split("/") if part not in ("", ".")]
        path, mode = "/" * given.startswith("/") + "/".join(parts), member.external_attr >> 16
        entry = TreeFile(member.file_size, bool(mode & 0o100), partial(_load_member, archive, member))
        at = next((at for at, part in enumerate(parts, 1) if clutter(part)), 0)
        if at:
            passed_over["/".join(parts[:at]) + "/" * (at < len(parts))] = clutter(parts[at - 1])
        elif reason := why_unsafe(path) or _unreadable(member):
            tree.skipped.append((given, reason))
        elif stat.S_ISLNK(mode):
            links[path] = entry
        else:
            tree.add(path, entry)
    tree.skipped += passed_over.items()
    _resolve_links(tree, links)
    if (size := sum(entry.size for entry in tree.files.values())) > MAX_UNPACKED:
        raise TooLarge(
            f"{name} unpacks to {size >> 20:,} MiB, and the limit is {MAX_UNPACKED >> 20:,}. "
            "If you trust it, unpack it and import the folder."
        )
    return tree


def _member_name(member: zipfile.ZipInfo) -> str:
    """Decodes a member's name. Without the UTF-8 flag, it is in the encoding of the archiver's machine."""
    if member.flag_bits & _UTF8_NAME or member.filename != member.orig_filename:
        return unicodedata.normalize("NFC", member.filename)
    raw = member.filename.encode("cp437")
    guess = _readable_name(raw)
    # Western archivers use the DOS code page, which is how `zipfile` read it.
    return member.filename if guess == raw.decode("cp1252", "replace") else guess


def _unreadable(member: zipfile.ZipInfo) -> str:
    if member.flag_bits & _ENCRYPTED:
        return "it is encrypted; unpack the zip and import the folder"
    # For the other methods, `zipfile` sets no bound on what one read may expand to.
    if member.compress_type not in (zipfile.ZIP_STORED, zipfile.ZIP_DEFLATED):
        return "it is compressed in an unusual way; unpack the zip and import the folder"
    return ""


def _load_member(archive: zipfile.ZipFile, member: zipfile.ZipInfo, limit: int) -> bytes:
    with archive.open(member) as file:
        return file.read(limit)


def _resolve_links(tree: Tree, links: dict[str, TreeFile]) -> None:
    """Adds the links that lead to a file or folder of the same zip, and skips the rest."""
    real = dict(tree.files)
    targets = {}
    for path, entry in list(links.items())[:_MAX_LINKS]:
        try:
            target = _readable_name(entry.read(4096))
        except (Invalid, TooLarge):
            continue
        targets[path] = posixpath.normpath(posixpath.join(posixpath.dirname(path), target))
    for path in links:
        target = path
        for _ in range(8):
            target = targets.get(target, target)
        if target in real:
            tree.add(path, real[target])
            continue
        usable = path in targets and not path.startswith(f"{target}/")
        inside = [name for name in real if name.startswith(f"{target}/")] if usable else []
        for name in inside:
            tree.add(path + name.removeprefix(target), real[name])
        if not inside:
            tree.skipped.append((path, "it is a link that leads out of the zip, nowhere, or in a loop"))
