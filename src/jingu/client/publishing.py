"""From a function, a file or a folder to the members of a request that publishes it."""

from __future__ import annotations

import base64
import hashlib
import inspect
import json
import os
import threading
import tokenize
from collections.abc import Callable, Iterator, Mapping, Sequence
from contextlib import contextmanager, suppress
from pathlib import Path, PurePath
from typing import Any

from jingu.client.bundle import bundle, own_modules
from jingu.client.connection import Connection
from jingu.client.errors import ApiError, ClientError
from jingu.client.files import read_local
from jingu.client.folders import TEXT_MEMBER, find_main, is_markdown, kind_of, list_folder, take_main
from jingu.client.values import clip

Publishable = Callable[..., Any] | str | os.PathLike[str]
Files = Mapping[str, str | bytes | os.PathLike[str] | Mapping[str, Any]] | Sequence[str | os.PathLike[str]]
"""A version's other files: paths in the skill with their text, bytes or local `Path`; or a list of local paths."""

_INLINE_BYTES = 512 << 10
"""How much file content goes in the request itself. The rest is uploaded first."""
_PROGRESS_EVERY_S = 0.5


def read_publishable(what: Publishable, main: str = "", kind: str = "") -> tuple[str, dict[str, Any]]:
    """Returns the name that it suggests, and its members of the request. `kind` settles what Markdown is."""
    if callable(what):
        source, entry = bundle(what)
        modules = own_modules(source, inspect.unwrap(what).__globals__.get("__file__"))
        return entry, {"source": source, "entry": entry, **({"files": modules} if modules else {})}
    if isinstance(what, str) and "\n" in what:
        raise ClientError("That is text and not a file's path. Write publish(name=..., source=...).")
    path = Path(what).expanduser().absolute()
    if not os.path.isdir(path):
        return path.parent.name if path.stem.lower() == "skill" else path.stem, _read_text(path, kind)
    listing = list_folder(path)
    main = main or find_main(path, listing.files)
    take_main(listing, main)
    text = _read_text(path / main, kind)
    named = {"main": main} if "source" in text else {}
    return path.resolve().name, text if "prompt" in text else {**text, **named, "files": listing.files}


def _read_text(path: Path, kind: str) -> dict[str, Any]:
    data = read_local(path)
    try:
        encoding: str = json.detect_encoding(data)
        if encoding == "utf-8" and not is_markdown(path.name):
            encoding = tokenize.detect_encoding(iter(data.splitlines(keepends=True)).__next__)[0]
        text = data.decode(encoding)
    except (ValueError, SyntaxError) as error:
        raise ClientError(f"Cannot read {clip(str(path), 300)}: {error}") from None
    return {TEXT_MEMBER[kind_of(path.name, text, kind)]: text}


def by_path(files: Files) -> dict[str, Any]:
    """Returns the files by their paths in the skill. A listed file keeps its path if that is below here."""
    if isinstance(files, Mapping):
        return dict(files)
    if isinstance(files, str | os.PathLike):
        raise ClientError("`files` is a list of paths, or a dict of paths and their content.")
    paths = [Path(file).expanduser() for file in files]
    return {p.name if p.is_absolute() or ".." in p.parts else p.as_posix(): p for p in paths}


def pack_files(connection: Connection, route: str, files: Files) -> dict[str, Any]:
    """Returns the `files` member for the skill at `route`. Content that it has already is not sent again."""
    try:
        held = {file["sha256"] for file in connection.items(f"{route}/files")}
    except ApiError as error:
        if error.status != 404:
            raise
        held = set()
    packed: dict[str, Any] = {}
    room = _INLINE_BYTES
    for path, content in by_path(files).items():
        if isinstance(content, Mapping):
            packed[path] = content
            continue
        mode = {}
        if isinstance(content, os.PathLike):
            data = read_local(content)
            mode["executable"] = bool(Path(content).expanduser().stat().st_mode & 0o100)
        else:
            data = content.encode("utf-8", "backslashreplace") if isinstance(content, str) else content
        if (sha256 := hashlib.sha256(data).hexdigest()) in held:
            packed[path] = {"sha256": sha256, **mode}
        elif len(data) <= room:
            packed[path] = {"base64": base64.b64encode(data).decode(), **mode}
            room -= len(data)
        else:
            packed[path] = {"id": connection.upload(data, PurePath(path).name)["id"], **mode}
    return packed


@contextmanager
def reporting_progress(
    connection: Connection, route: str, report: Callable[[str], None] | None
) -> Iterator[None]:
    """Passes each new line of the skill's install progress to `report`, from a thread, until the block ends."""
    if report is None:
        yield
        return
    done = threading.Event()

    def follow() -> None:
        seen: set[str] = set()
        while not done.wait(_PROGRESS_EVERY_S):
            # The request that publishes will say what is wrong.
            with suppress(ClientError):
                for line in connection.request("GET", f"{route}/progress")["lines"]:
                    if line not in seen:
                        seen.add(line)
                        report(line)

    thread = threading.Thread(target=follow, daemon=True)
    thread.start()
    try:
        yield
    finally:
        done.set()
        thread.join(1)
