"""The server's hold on the warm parents: one for each environment, capped in number, and gone when idle."""

from __future__ import annotations

import asyncio
import contextlib
import dataclasses
import datetime
import functools
import os
import signal
import socket
import subprocess
import tempfile
import time
from collections import Counter
from collections.abc import AsyncIterator, Awaitable, Callable, Coroutine, Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from jingu.sandbox.full.scratch import stop_dotenv_search
from jingu.sandbox.full.watchdog import processes_by
from jingu.sandbox.held_folders import HeldFolder, remove_abandoned, remove_tree
from jingu.sandbox.link import LOAD_JINGU, Link, Lost
from jingu.sandbox.types import Limits

_KEPT_FOLDERS = 32
_ENVIRON = {
    "LANG": "C.UTF-8",
    "TZ": "UTC0",
    "USER": "skill",
    "MPLBACKEND": "Agg",
    "PYTHONHASHSEED": "0",
    "PYTHONDONTWRITEBYTECODE": "1",
    # The threads of a numerical library would not survive the fork.
    **dict.fromkeys(("OMP_NUM_THREADS", "OPENBLAS_NUM_THREADS", "MKL_NUM_THREADS"), "1"),
}


@dataclass(frozen=True)
class FullProgram:
    """One version of one skill, with one module or script of it to start from."""

    skill: str
    environment: Path
    """A virtual environment with its dependencies."""
    folder_id: str
    """Changes whenever the folder's content does."""
    write_folder: Callable[[Path], Awaitable[None]]
    """Writes the skill's files into an empty directory."""
    main: str
    entry: str
    """The function to call, or '' to run `main` as a script."""
    helpers: Sequence[str] = ()
    """The folder's modules that `main` imports."""
    libraries: Sequence[str] = ()
    """Modules for the parent to import ahead."""
    named: Sequence[str] = ()
    """Files and directories at the top of the folder that the code may open by a relative path."""


class Parent:
    def __init__(self, environment: Path, root: Path, private: Sequence[Path], limits: Limits) -> None:
        self._limits = limits
        self._held = HeldFolder(root)
        self.directory = self._held.path
        for name in ("home", "runs", "folders"):
            (self.directory / name).mkdir()
        (self.directory / "tls.pem").write_bytes(_certificate())
        self._folders: dict[str, Path] = {}
        self._in_use: Counter[str] = Counter()
        self._writing = asyncio.Lock()
        self.runs, self.idle_since = 0, time.monotonic()
        arguments = (dataclasses.asdict(limits), str(self.directory), [os.path.realpath(p) for p in private])
        boot = (
            f"import os, sys; preloaded = set(sys.modules)\n{LOAD_JINGU}"
            f"from jingu.sandbox.full.parent import main; main(*{arguments!r}, preloaded)"
        )
        home = str(self.directory / "home")
        path = f"{environment}/bin:/usr/local/bin:/usr/bin:/bin"
        self._control, theirs = socket.socketpair()
        with theirs:
            try:
                self._process = subprocess.Popen(
                    [environment / "bin/python", "-S", "-P", "-X", "utf8", "-c", boot],
                    stdin=theirs.fileno(),
                    stdout=subprocess.DEVNULL,
                    stderr=subprocess.DEVNULL,
                    env={
                        **_ENVIRON,
                        "PATH": path,
                        "HOME": home,
                        "TMPDIR": home,
                        "VIRTUAL_ENV": str(environment),
                    },
                    cwd=home,
                    start_new_session=True,
                )
            except OSError:
                self._control.close()
                self._held.remove()
                raise
        self._control.setblocking(False)

    @property
    def pid(self) -> int:
        return self._process.pid

    @property
    def alive(self) -> bool:
        return self._process.poll() is None

    def owns(self, pid: int) -> bool:
        """Whether a process id that a worker reported really leads one of this parent's runs."""
        try:
            return pid != self._process.pid == os.getsid(pid) and os.getpgid(pid) == pid
        except (OSError, OverflowError):
            return False

    @contextlib.asynccontextmanager
    async def folder(self, program: FullProgram) -> AsyncIterator[Path]:
        """Gives the program's files on disk, where only this parent and that program's runs can read them."""
        key = program.folder_id
        self._in_use[key] += 1
        try:
            if key not in self._folders:
                async with self._writing:
                    await self._write(program)
            self._folders[key] = self._folders.pop(key)
            yield self._folders[key]
        finally:
            self._in_use -= Counter([key])

    async def _write(self, program: FullProgram) -> None:
        if program.folder_id in self._folders:
            return
        for key in [key for key in self._folders if not self._in_use[key]][:-_KEPT_FOLDERS]:
            if not self._in_use[key]:
                await asyncio.to_thread(remove_tree, self._folders.pop(key).parent)
        path = Path(tempfile.mkdtemp(dir=self.directory / "folders"), program.skill)
        path.mkdir()
        stop_dotenv_search(path.parent)
        await program.write_folder(path)
        self._folders[program.folder_id] = path

    async def fork(self, libraries: Sequence[str], fds: Sequence[int]) -> Link:
        """Starts a worker with these standard streams and outbox. Raises OSError."""
        ours, theirs = socket.socketpair()
        try:
            with theirs:
                ours.sendall(" ".join([*libraries[:200], ""]).encode()[: 1 << 15] + b" ")
                socket.send_fds(self._control, [b"w"], [theirs.fileno(), *fds])
        except OSError:
            ours.close()
            raise
        loop = asyncio.get_running_loop()
        return (await loop.create_unix_connection(lambda: Link(self._limits), sock=ours))[1]

    def stop(self) -> None:
        """Kills the parent and all its runs, and removes their files. It blocks."""
        self._control.close()
        for pid in processes_by(os.getsid)[self._process.pid]:
            with contextlib.suppress(OSError):
                os.killpg(os.getpgid(pid), signal.SIGKILL)
        self._process.kill()
        self._process.wait()
        self._held.remove()


class Parents:
    def __init__(self, limits: Limits, root: Path, private: Sequence[Path]) -> None:
        """Their working files go in `root`. No run may read the folders in `private`."""
        self._limits, self._root, self._private = limits, root, private
        self._parents: dict[Path, Parent] = {}
        self._chores: set[asyncio.Task[None]] = set()
        self._sweeper: asyncio.TimerHandle | None = None
        self._closed = False

    def __len__(self) -> int:
        return len(self._parents)

    @contextlib.asynccontextmanager
    async def use(self, environment: Path) -> AsyncIterator[Parent]:
        """Gives the environment's parent. Only idle parents yield to the cap. Raises `Lost` or OSError."""
        if self._closed:
            raise Lost
        if environment in self._parents and not self._parents[environment].alive:
            self._retire(environment)
        parent = self._parents.get(environment) or self._start(environment)
        parent.runs += 1
        self._retire_surplus()
        try:
            yield parent
        finally:
            parent.runs, parent.idle_since = parent.runs - 1, time.monotonic()
            self._retire_surplus()

    def _retire_surplus(self) -> None:
        idle = sorted((parent.idle_since, key) for key, parent in self._parents.items() if not parent.runs)
        for _, key in idle[: max(0, len(self._parents) - self._limits.parents)]:
            self._retire(key)

    def _start(self, environment: Path) -> Parent:
        parent = self._parents[environment] = Parent(environment, self._root, self._private, self._limits)
        if self._sweeper is None:
            self._sweep()
        return parent

    async def remove_abandoned(self) -> None:
        await asyncio.to_thread(remove_abandoned, self._root)

    def in_background(self, chore: Coroutine[Any, Any, None]) -> None:
        """Runs tidying-up that `close` will wait for."""
        task = asyncio.create_task(chore)
        self._chores.add(task)
        task.add_done_callback(self._chores.discard)

    def _retire(self, environment: Path) -> None:
        self.in_background(asyncio.to_thread(self._parents.pop(environment).stop))

    def _sweep(self) -> None:
        idle_s = max(self._limits.idle_s, 0.02)
        for environment, parent in list(self._parents.items()):
            if not parent.runs and time.monotonic() - parent.idle_since >= idle_s:
                self._retire(environment)
        loop = asyncio.get_running_loop()
        self._sweeper = loop.call_later(idle_s / 2, self._sweep) if self._parents else None

    async def close(self) -> None:
        self._closed = True
        if self._sweeper:
            self._sweeper.cancel()
        for environment in list(self._parents):
            self._retire(environment)
        while self._chores:
            await asyncio.gather(*self._chores)
            await asyncio.sleep(0)


@functools.cache
def _certificate() -> bytes:
    """Makes a key and certificate for TLS between two threads of a worker. Nothing verifies or trusts it."""
    from cryptography import x509
    from cryptography.hazmat.primitives import hashes, serialization
    from cryptography.hazmat.primitives.asymmetric import ec

    key, name = ec.generate_private_key(ec.SECP256R1()), x509.Name.from_rfc4514_string("CN=jingu")
    start, end = datetime.datetime(2000, 1, 1), datetime.datetime(2999, 1, 1)
    certificate = x509.CertificateBuilder(name, name, key.public_key(), 1, start, end).sign(
        key, hashes.SHA256()
    )
    pem, pkcs8 = serialization.Encoding.PEM, serialization.PrivateFormat.PKCS8
    return key.private_bytes(pem, pkcs8, serialization.NoEncryption()) + certificate.public_bytes(pem)
