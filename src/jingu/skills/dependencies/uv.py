"""Runs uv, for wheels only, and compiles what it installs. No package's code runs."""

from __future__ import annotations

import asyncio
import os
import re
import sys
from collections.abc import Callable, Iterator, Mapping, Sequence
from contextlib import contextmanager
from pathlib import Path

from uv import find_uv_bin

from jingu.sandbox.held_folders import HeldFolder, remove_abandoned
from jingu.skills.dependencies.failures import explain_failure
from jingu.skills.dependencies.index_settings import index_settings

Progress = Callable[[str], None]
PIN = re.compile(r"^[a-z0-9][a-z0-9-]*==[\w.!+]+", re.MULTILINE)
PROGRESS_LINE = re.compile(r"Download(ing|ed) [\w.-]+( \([\w.]+\))?")
_UNTIL_INPUT_ENDS = """exec 3<&0
"$@" </dev/null 3<&- & job=$!
exec 2>/dev/null
(read -r _ <&3; kill -s KILL $job) & watcher=$!
wait $job; status=$?
kill -s KILL $watcher; wait $watcher
[ $status -gt 128 ] && kill -s KILL 0
exit $status"""
"""Runs a command, and kills it and its children if standard input closes, as it does when the server dies."""


class Uv:
    def __init__(self, cache: Path, scratch: Path) -> None:
        self._cache, self._scratch = cache, scratch

    async def resolve(self, requirements: list[str], preferred: list[str], python: Path) -> list[str]:
        """Returns exact versions for the requirements and all they need, keeping `preferred` ones that fit."""
        with self._working_folder(requirements) as folder:
            (folder / "lock.txt").write_text("\n".join(preferred), encoding="utf-8")
            command = ["pip", "compile", "requirements.txt", "--output-file=lock.txt", "--no-header"]
            await self._run([*command, "--no-annotate", "--no-build", f"--python={python}"], folder)
            return sorted(PIN.findall((folder / "lock.txt").read_text(encoding="utf-8")))

    async def install(self, lock: list[str], environment: Path, lock_fd: int, progress: Progress) -> None:
        """Installs exactly the lock into an empty environment.

        uv starts the environment's Python once, before it installs anything. Its own compiling would start it
        again, and so run the packages' `.pth` files. The children inherit `lock_fd`, so if the server is killed
        the environment stays locked until they have been killed too.
        """
        with self._working_folder(lock) as folder:
            command = ["pip", "install", "--requirements=requirements.txt", "--no-deps", "--no-build"]
            # A run may read only its environment, so no file there can be a symbolic link into the cache.
            command += ["--link-mode=hardlink", "--no-compile-bytecode", f"--python={environment}/bin/python"]
            await self._run(command, folder, progress, (lock_fd,))
            progress("Compiling")
            # A file that does not compile, such as a template, matters only if it is imported.
            compileall = [sys.executable, "-I", "-S", "-m", "compileall", "-qq", "-j0"]
            compileall += ["-x", "/site-packages/.*/tests/", str(environment / "lib")]
            await _run_process(compileall, folder, {}, None, (lock_fd,))

    async def clear_cache(self) -> None:
        """Drops what uv has downloaded. Environments keep their files."""
        with self._working_folder([]) as folder:
            await self._run(["cache", "clean"], folder)

    async def remove_abandoned(self) -> None:
        """Removes the working folders of servers that were killed, and their unfinished downloads."""
        if await asyncio.to_thread(remove_abandoned, self._scratch):
            with self._working_folder([]) as folder:
                await self._run(["cache", "prune"], folder)

    @contextmanager
    def _working_folder(self, requirements: list[str]) -> Iterator[Path]:
        held = HeldFolder(self._scratch)
        try:
            # uv takes a project's settings from the nearest folder that has any. This empty one ends its search.
            (held.path / "uv.toml").touch()
            (held.path / "requirements.txt").write_text("\n".join(requirements), encoding="utf-8")
            yield held.path
        finally:
            held.remove()

    async def _run(
        self, command: list[str], folder: Path, progress: Progress | None = None, fds: Sequence[int] = ()
    ) -> None:
        settings = index_settings(os.environ)
        options = [f"--cache-dir={self._cache}", "--color=never", "--no-python-downloads"]
        options += settings.options if command[0] == "pip" else []
        variables = {**settings.variables, "UV_NO_WRAP": "1", "TMPDIR": str(folder)}
        status, output = await _run_process(
            [find_uv_bin(), *command, *options], folder, variables, progress, fds
        )
        if status:
            raise explain_failure(output)


async def _run_process(
    command: list[str],
    folder: Path,
    variables: Mapping[str, str],
    progress: Progress | None,
    fds: Sequence[int],
) -> tuple[int, str]:
    """Returns a command's exit status and standard error. It and its children end on cancelling, or with the server."""
    process = await asyncio.create_subprocess_exec(
        *("/bin/sh", "-c", _UNTIL_INPUT_ENDS, "sh", *command),
        cwd=folder,
        env=variables,
        stdin=asyncio.subprocess.PIPE,
        stdout=asyncio.subprocess.DEVNULL,
        stderr=asyncio.subprocess.PIPE,
        pass_fds=fds,
        start_new_session=True,
        limit=1 << 22,
    )
    assert process.stdin and process.stderr
    lines = []
    try:
        async for data in process.stderr:
            lines.append(line := data.decode(errors="replace").strip())
            if progress and PROGRESS_LINE.fullmatch(line):
                progress(line)
        return await process.wait(), "\n".join(lines)
    finally:
        process.stdin.close()
        if process.returncode is None:
            await process.communicate()
