"""Passes the agent's files to skills by their paths, and saves the files that skills return in the workspace."""

from __future__ import annotations

import asyncio
from pathlib import Path
from typing import Any

from jingu.agent.tools.base import Arguments, ToolScope
from jingu.agent.tools.paths import AllowedPath, AllowedPaths, read_whole
from jingu.agent.tools.saved_files import OUTPUTS
from jingu.agent.tools.settings import ToolSettings
from jingu.platform.base import Platform
from jingu.platform.errors import Invalid
from jingu.sandbox.schema import Schema
from jingu.skills.files.run_files import RunFiles
from jingu.skills.files.sent_files import Location, locate_files, replaced, with_file_schema
from jingu.skills.records import Run

_PATH: Schema = {"type": "string", "description": "The path of a file, as read_file takes it."}


def with_paths(schema: Schema) -> Schema:
    """Returns a skill's input schema as the model sees it: each file is a path."""
    shown: Schema = with_file_schema(schema, _PATH)
    return shown


class WorkspaceFiles:
    def __init__(self, platform: Platform, files: RunFiles) -> None:
        self._files, self._limit = files, platform.limits.attachment_bytes
        self._paths = AllowedPaths(platform.home, platform.env.load(ToolSettings).folders)

    def named(self, schema: Schema, arguments: Arguments, scope: ToolScope) -> dict[Location, AllowedPath]:
        """Returns the files that the arguments name. The file tools' bounds apply."""
        paths = {at: path for at, path in locate_files(schema, arguments) if isinstance(path, str)}
        return {at: self._paths.find(path, scope) for at, path in paths.items()}

    async def attach(self, schema: Schema, arguments: Arguments, scope: ToolScope) -> Arguments:
        """Returns the arguments with a stored file in place of each path."""
        stored = {}
        for at, target in self.named(schema, arguments, scope).items():
            data = await asyncio.to_thread(read_whole, target, self._limit)
            stored[at] = await self._files.put(target.path.name, data, from_caller=True)
        attached: Arguments = replaced(arguments, stored)
        return attached

    async def save_output(self, run: Run, scope: ToolScope) -> Any:
        """Saves a run's files in a new folder of the workspace. Returns its output with `{path, size}` for each."""
        saved: dict[Location, Any] = {}
        taken: set[Path] = set()
        for at, file in locate_files({}, run["output"]):
            folder = self._paths.find(str(self._paths.own_root(scope) / OUTPUTS / run["id"]), scope).path
            # The name comes from the skill, so it may lead nowhere but down.
            name = Path(*(part for part in file["name"].replace("\0", "").split("/") if part != ".."))
            path = folder / (name if name.name else "file")
            if path in taken:
                path = path.with_stem(f"{path.stem}-{len(taken) + 1}")
            taken.add(path)
            await asyncio.to_thread(_write, path, await self._files.read(file))
            saved[at] = {"path": self._paths.shown(path, scope), "size": file["size"]}
        return replaced(run["output"], saved)


def _write(path: Path, data: bytes) -> None:
    try:
        path.parent.mkdir(parents=True, exist_ok=True)
        path.write_bytes(data)
    except OSError as error:
        raise Invalid(f"The run succeeded, but {path.name} could not be saved: {error.strerror}.") from error
