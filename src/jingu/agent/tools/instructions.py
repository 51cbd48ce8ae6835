"""Reads the owner's AGENTS.md files, from the workspace and from the conversation's folder."""

from __future__ import annotations

import os
from contextlib import suppress
from pathlib import Path

from jingu.agent.tools.base import ToolScope
from jingu.agent.tools.paths import AllowedPaths
from jingu.platform.errors import JinguError
from jingu.platform.text import decode

_NAME = "agents.md"
_MOST_BYTES = 100_000


def read_instructions(paths: AllowedPaths, scope: ToolScope) -> list[str]:
    """Returns each file whole, under a heading. A group chat gets none, as it reads no file unasked."""
    texts = []
    for file in () if scope.shared else _files(paths, scope):
        try:
            # It may be a link to a file that no tool may read.
            path = paths.find(str(file), scope).path
            if path.stat().st_size > _MOST_BYTES:
                texts.append(f"{file} was not read, as it is over {_MOST_BYTES:,} bytes. Tell the owner.")
            elif text := decode(path.read_bytes()).replace("\r\n", "\n").strip():
                texts.append(f"The owner's instructions, from {file}:\n{text}")
        except (JinguError, OSError) as error:
            texts.append(f"{file} could not be read. Tell the owner. {error}")
    return texts


def holds_instructions(path: Path, paths: AllowedPaths, scope: ToolScope) -> bool:
    """Checks whether changing this file would change what the model is instructed to do."""
    return path.name.casefold() == _NAME or any(file.resolve() == path for file in _files(paths, scope))


def _files(paths: AllowedPaths, scope: ToolScope) -> list[Path]:
    folders = dict.fromkeys([paths.workspace, Path(scope.folder or paths.workspace)])
    found = []
    for folder in folders:
        with suppress(OSError):
            found += [folder / name for name in sorted(os.listdir(folder)) if name.casefold() == _NAME]
    return [file for file in found if os.path.isfile(file)]
