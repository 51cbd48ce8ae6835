"""Runs the owner's scripts in the data folder's `presets`, without approval."""

from __future__ import annotations

import os
import re
import sys
from collections.abc import Sequence
from contextlib import suppress
from pathlib import Path

from jingu.agent.tools.base import Arguments, Risk, Tool, ToolScope, parameters
from jingu.agent.tools.shell import CommandResult, Shell
from jingu.platform.errors import NotFound
from jingu.platform.language import tr
from jingu.platform.text import decode
from jingu.platform.values import clip

_INTERPRETERS = {".py": sys.executable, ".sh": "/bin/sh"}
_COMMENT = re.compile(r'^(?:#(?!!| *-\*-)|//|""")[ \t]*(\w[^\r\n"]*)', re.MULTILINE)


class Presets:
    def __init__(self, folder: Path, shell: Shell) -> None:
        self._folder, self._shell = folder, shell

    def names(self) -> list[str]:
        return list(self._scripts())

    async def run(self, name: str, args: Sequence[str] = ()) -> CommandResult:
        """Runs a preset, or raises `NotFound`. A failure or a timeout is a result, not an error."""
        scripts = self._scripts()
        alike = (path for key, path in scripts.items() if name.lower() in (key.lower(), path.name.lower()))
        if (script := scripts.get(name) or next(alike, None)) is None:
            raise NotFound(f"There is no preset {name!r}. There are: {', '.join(scripts) or 'none'}.")
        interpreter = [] if os.access(script, os.X_OK) else [_INTERPRETERS[script.suffix.lower()]]
        if script.suffix.lower() == ".py" and not _head(script).startswith("#!"):
            interpreter = [sys.executable]
        # Not in the workspace: git, make and `python -m` would run what the model had written there.
        return await self._shell.run([*interpreter, str(script), *args], self._folder)

    def tools(self) -> list[Tool]:
        if not (scripts := self._scripts()):
            return []
        listed = "; ".join(name + _description(path) for name, path in scripts.items())
        schema = parameters("name", name="string", args={"type": "array", "items": {"type": "string"}})
        description = f"Run one of the owner's scripts: {listed}"
        return [
            Tool("run_preset", description, schema, self._call, effect="read", rate=self._rate, outside=True)
        ]

    async def _rate(self, arguments: Arguments, scope: ToolScope) -> Risk:
        if scope.shared:
            summary = tr("Run the preset {name}", name=arguments["name"])
            return Risk("irreversible", tr("{action} in a group chat", action=summary))
        return Risk("read")

    async def _call(self, arguments: Arguments, scope: ToolScope) -> str:
        return str(await self.run(arguments["name"], arguments.get("args") or ()))

    def _scripts(self) -> dict[str, Path]:
        scripts: dict[str, Path] = {}
        with suppress(OSError):
            for path in sorted(self._folder.iterdir()):
                runnable = path.suffix.lower() in _INTERPRETERS or os.access(path, os.X_OK)
                if runnable and path.is_file() and not path.name.startswith(".") and path.name[-1] != "~":
                    scripts[path.name if path.stem in scripts else path.stem] = path
        return scripts


def _head(script: Path) -> str:
    try:
        with script.open("rb") as file:
            return decode(b"".join(file.readline(400) for _ in range(3)))
    except OSError:
        return ""


def _description(script: Path) -> str:
    comment = _COMMENT.search(_head(script))
    return f" ({clip(comment[1].strip(), 80)})" if comment else ""
