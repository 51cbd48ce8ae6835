"""Runs programs: for a limited time, with bounded output, and leaving no process behind."""

from __future__ import annotations

import asyncio
import os
import signal
import subprocess
from collections.abc import Sequence
from contextlib import suppress
from dataclasses import dataclass
from pathlib import Path

from jingu.agent.tools.base import Arguments, Risk, Tool, ToolScope, parameters
from jingu.agent.tools.paths import AllowedPaths, folder_detail
from jingu.agent.tools.settings import ToolSettings
from jingu.agent.tools.shell_wall import ShellWall
from jingu.platform.errors import Invalid
from jingu.platform.language import tr
from jingu.platform.settings import KIB, Environment
from jingu.platform.text import decode
from jingu.platform.values import clip, dumps

KEPT_BYTES = 32 * KIB
"""Of the output's start, and again of its end."""

_INHERITED = ("PATH", "HOME", "USER", "LOGNAME", "SHELL", "LANG", "LC_ALL", "LC_CTYPE", "TZ", "TMPDIR")

# Runs its arguments as they are. Its input is a pipe from the server that is never written to, so
# `read` returns only when the server is gone, however it died, and the group is then killed.
_GUARD = """
exec 3<&0 </dev/null
(read -r _ <&3; kill -s KILL 0) >/dev/null 2>&1 &
"$@" 3<&-
code=$?
{ kill -s KILL $!; wait $!; } 2>/dev/null
exit $code
"""


@dataclass(frozen=True)
class CommandResult:
    exit_code: int | None
    """None if the time ran out."""
    output: str
    """Standard output and standard error, as they came."""

    def __str__(self) -> str:
        if self.exit_code == 0:
            return self.output or "[Done, with no output.]"
        if self.exit_code is None:
            return f"[Stopped at the time limit, JINGU_SHELL_TIMEOUT_S.]\n{self.output}"
        return f"[Exit code {self.exit_code}.]\n{self.output}"


class Shell:
    def __init__(self, env: Environment, settings: ToolSettings, paths: AllowedPaths) -> None:
        self._paths, self._timeout_s = paths, settings.shell_s
        self.wall = ShellWall(env.home, wanted=settings.shell_wall)
        self._variables = {name: os.environ[name] for name in _INHERITED if name in os.environ}
        self._variables |= {name: env.get(name) for name in settings.shell_variables if env.get(name)}
        description, schema = (
            "Run a command. Needs approval, so prefer other tools",
            parameters("command", command="string"),
        )
        self.tool = Tool("shell", description, schema, self._command, rate=self._rate, outside=True)

    async def run(self, argv: Sequence[str], folder: Path) -> CommandResult:
        variables = {**self._variables, "TERM": "dumb", "JINGU_WORKSPACE": str(self._paths.workspace)}
        if any("\0" in word for word in argv):
            raise Invalid("A command cannot hold a NUL character.")
        try:
            transport, watcher = await asyncio.get_running_loop().subprocess_exec(
                _Watcher,
                *("/bin/sh", "-c", _GUARD, "jingu", *argv),
                stdin=subprocess.PIPE,
                stdout=subprocess.PIPE,
                stderr=subprocess.STDOUT,
                cwd=folder,
                env=variables,
                start_new_session=True,
            )
        except (OSError, ValueError) as error:
            raise Invalid(f"The command could not be started: {error}") from error
        try:
            await asyncio.wait([watcher.exited], timeout=self._timeout_s)
            code = transport.get_returncode()
        finally:
            with suppress(ProcessLookupError, PermissionError):
                os.killpg(transport.get_pid(), signal.SIGKILL)
            try:
                # Bounded, because a process that left the group may hold the pipe open.
                await asyncio.wait([watcher.exited, watcher.drained], timeout=2)
            finally:
                transport.close()
        return CommandResult(code, watcher.text())

    async def _command(self, arguments: Arguments, scope: ToolScope) -> str:
        shell = "/bin/bash" if os.path.exists("/bin/bash") else "/bin/sh"
        argv = self.wall.around([shell, "-c", "--", arguments["command"]], self._paths.own_root(scope))
        return str(await self.run(argv, self._paths.base(scope)))

    async def _rate(self, arguments: Arguments, scope: ToolScope) -> Risk:
        command = clip(" ".join(arguments["command"].split()), 200)
        covers = f"with exactly {dumps(arguments['command'])} in {scope.folder or 'the workspace'}"
        return Risk(
            "irreversible", tr("Run a command: {command}", command=command), folder_detail(scope), covers
        )


class _Watcher(asyncio.SubprocessProtocol):
    def __init__(self) -> None:
        loop = asyncio.get_running_loop()
        self.exited: asyncio.Future[None] = loop.create_future()
        self.drained: asyncio.Future[None] = loop.create_future()
        self._head, self._tail, self._total = b"", b"", 0

    def pipe_data_received(self, fd: int, data: bytes) -> None:
        room = KEPT_BYTES - len(self._head)
        self._head += data[:room]
        self._tail = (self._tail + data[room:])[-KEPT_BYTES:]
        self._total += len(data)

    def pipe_connection_lost(self, fd: int, exc: Exception | None) -> None:
        if fd == 1 and not self.drained.done():
            self.drained.set_result(None)

    def process_exited(self) -> None:
        self.exited.set_result(None)

    def text(self) -> str:
        data = self._head + self._tail
        if self._total > len(data):
            # Cut between lines, because half a secret would not be masked.
            head = self._head.rpartition(b"\n")[0] or self._head
            tail = self._tail.partition(b"\n")[2] or self._tail
            data = head + f"\n[{self._total - len(head) - len(tail):,} bytes left out.]\n".encode() + tail
        return decode(data.replace(b"\0", b""))
