"""Turns the `main`, `files` and `dependencies` of a request into a checked folder."""

from __future__ import annotations

import asyncio
import base64
import hashlib
from collections.abc import Iterable, Mapping
from typing import Any, NamedTuple

from jingu.platform.base import Platform
from jingu.platform.errors import Conflict, Invalid, JinguError, TooLarge
from jingu.platform.values import clip
from jingu.skills.dependencies.declarations import parse_requirement
from jingu.skills.records import Folder, Kind, SkillFile, Version
from jingu.skills.sources.folders import DEFAULT_MAIN, as_text, empty_folder, is_python, with_files
from jingu.skills.sources.paths import (
    MAX_FILES,
    MAX_SKILL_BYTES,
    Layout,
    too_many_files,
    why_not_allowed,
)

_CONTENT = {"base64", "id", "sha256"}
_DESCRIPTIVE = {"name", "path", "size", "url"}
"""An upload or a listed file can be sent back as it came."""


class NewFile(NamedTuple):
    content: bytes | str
    """The bytes, or the SHA-256 of stored ones."""
    executable: bool = False


class FolderReader:
    """Reads folders. New content may be pruned until `keep_files` is called for the folder.

    An error that one file caused names it in `refused_file`, so that an import can go on without it.
    """

    def __init__(self, platform: Platform) -> None:
        self._platform, self._blobs = platform, platform.blobs

    async def read(self, kind: Kind, given: Mapping[str, Any], live: Version | None) -> Folder:
        """Returns the live folder with the members that are given replaced. Raises `Invalid` or `TooLarge`."""
        old = live["folder"] if live else empty_folder(kind)
        folder = old.copy()
        if given.get("main") is not None:
            folder["main"] = _checked_main(kind, given["main"])
        if given.get("dependencies") is not None:
            folder["declared"] = [line.strip() for line in given["dependencies"] if line.strip()]
            if self._platform.mask(folder["declared"]) != folder["declared"]:
                raise Invalid("`dependencies` holds one of this installation's secrets.")
            # A playbook installs nothing until a script runs, so its mistakes would show only then.
            for line in folder["declared"]:
                parse_requirement(line, "dependencies")
        sent = given.get("files")
        paths = _paths(old) if sent is None else list(sent)
        _check_paths(folder["main"], paths, old, Invalid)
        if sent is None:
            return folder
        return await self._with_files(folder, [], {path: _parse(path, sent[path]) for path in paths})

    async def edit(self, folder: Folder, path: str, file: NewFile | None) -> Folder:
        """Returns the folder with one file set or, for None, removed."""
        others = [other for other in folder["files"] if other["path"] != path]
        if file is None:
            return with_files(folder, others)
        _check_paths(folder["main"], [*(other["path"] for other in others), path], folder, Conflict)
        return await self._with_files(folder, others, {path: file})

    async def _with_files(self, folder: Folder, kept: list[SkillFile], new: Mapping[str, NewFile]) -> Folder:
        """Checks every new file, and only then stores them."""
        known = {file["sha256"] for file in folder["files"]}
        files = [*kept, *[await self._describe(path, file) for path, file in new.items()]]
        if sum(file["size"] for file in files) > MAX_SKILL_BYTES:
            raise too_many_files()
        for file in files:
            if file["sha256"] not in known:
                await self._check_content(file, new[file["path"]].content)
        for content, _ in new.values():
            if isinstance(content, bytes):
                await self._blobs.put(content)
        return with_files(folder, files)

    async def _describe(self, path: str, file: NewFile) -> SkillFile:
        if isinstance(file.content, bytes):
            sha256, size = hashlib.sha256(file.content).hexdigest(), len(file.content)
        elif blob := await self._blobs.touch(file.content):
            sha256, size = blob["id"], blob["size"]
        else:
            raise Invalid(
                f"The content of {path} is not stored here. Upload it with POST /v1/files.", refused_file=path
            )
        return SkillFile(path=path, size=size, sha256=sha256, executable=file.executable)

    async def _check_content(self, file: SkillFile, content: bytes | str) -> None:
        path = file["path"]
        if file["size"] > (limit := self._platform.limits.attachment_bytes):
            raise TooLarge(f"{path} is over {limit:,} bytes (JINGU_MAX_ATTACHMENT_BYTES).", refused_file=path)
        data = content if isinstance(content, bytes) else await self._blobs.read(content)
        if await asyncio.to_thread(self._holds_secret, data):
            raise Invalid(
                f"{path} holds one of this installation's secrets. Take it out first.", refused_file=path
            )

    def _holds_secret(self, data: bytes) -> bool:
        text = as_text(data) or data.decode("latin-1")
        return self._platform.mask(text) != text


def _paths(folder: Folder) -> list[str]:
    return [file["path"] for file in folder["files"]]


def _checked_main(kind: Kind, main: str) -> str:
    if kind != "code":
        if main.lower() != DEFAULT_MAIN[kind].lower():
            raise Invalid(f"A {kind}'s `main` is always {DEFAULT_MAIN[kind]}.")
        return DEFAULT_MAIN[kind]
    if reason := why_not_allowed(main) or ("" if is_python(main) else "it must end in .py"):
        raise Invalid(f"`main` cannot be {clip(main, 200)!r}: {reason}.")
    return main


def _check_paths(main: str, paths: Iterable[str], old: Folder, clash: type[JinguError]) -> None:
    """Raises `Invalid` for a path that no folder may have, and `clash` for two that cannot be in one."""
    stored = set(_paths(old))
    # Stored paths come first, and may clash among themselves: format 1 allowed names that differ only in case.
    ordered = sorted(paths, key=lambda path: path not in stored)
    if len(ordered) > MAX_FILES:
        raise too_many_files()
    layout = Layout()
    for path in ordered:
        refusal = f"A skill cannot have the file {clip(path, 200)!r}"
        if reason := why_not_allowed(path):
            raise Invalid(f"{refusal}: {reason}.", refused_file=path)
        if reason := _clash_with_main(path, main):
            raise clash(f"{refusal}: {reason}.", refused_file=path)
        if (reason := layout.add(path)) and path not in stored:
            raise clash(f"{refusal}: {reason}.", refused_file=path)


def _clash_with_main(path: str, main: str) -> str:
    if path == main:
        return "that is the name of its source. Send it as `source`, or give another `main`"
    layout = Layout()
    layout.add(main)
    return layout.add(path)


def _parse(path: str, given: Any) -> NewFile:
    if isinstance(given, str):
        try:
            return NewFile(given.encode())
        except UnicodeEncodeError:
            raise Invalid(f"{path} holds a lone surrogate. Send its bytes as {{base64}}.") from None
    members = given.keys() - _DESCRIPTIVE - {"executable"} if isinstance(given, dict) else set()
    if not members or not members <= _CONTENT or not all(isinstance(given[name], str) for name in members):
        raise Invalid(f"The file {path} must be text, {{base64}}, {{id}} or {{sha256}}.")
    if not isinstance(executable := given.get("executable", False), bool):
        raise Invalid(f"`executable` of the file {path} must be true or false.")
    if "base64" not in given:
        return NewFile(given.get("sha256", given.get("id")).partition("/")[0].lower(), executable)
    try:
        return NewFile(base64.b64decode("".join(given["base64"].split()), validate=True), executable)
    except ValueError:
        raise Invalid(f"`base64` of the file {path} is not valid base64.") from None
