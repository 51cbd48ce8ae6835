"""Resolves requirements to locks, and keeps one virtual environment for each lock in the cache folder."""

from __future__ import annotations

import asyncio
import logging
import os
import shutil
import sys
import sysconfig
import time
import venv
from collections.abc import AsyncIterator, Sequence
from contextlib import asynccontextmanager
from pathlib import Path
from typing import TextIO, TypedDict

from jingu.platform.base import Platform
from jingu.platform.clock import DAY
from jingu.platform.home import try_lock
from jingu.platform.store import Collection
from jingu.platform.values import count, fingerprint
from jingu.skills.dependencies.declarations import parse_requirement
from jingu.skills.dependencies.errors import DependencyUnavailable, InstallFailed
from jingu.skills.dependencies.uv import Progress, Uv

__all__ = ["DependencyUnavailable", "Environments", "InstallFailed", "Progress"]

log = logging.getLogger(__name__)

READY = ".ready"
"""Written into an environment last, and touched on each use. A folder without it is an unfinished install."""
UNUSED_DAYS = 30
SHARING_DAYS = 30
"""For this long, a new skill gets the lock of the last one that asked for the same, and so its environment."""
PLATFORM = f"{sys.implementation.cache_tag} {sysconfig.get_platform()}"


class Resolution(TypedDict):
    id: str
    """A hash of the platform, the requirements and the occasion: a new skill, a script or a previous lock."""
    lock: list[str]
    lock_id: str
    at: float


RESOLUTIONS = Collection[Resolution]("resolutions", ("lock_id",))


class Environments:
    def __init__(self, platform: Platform) -> None:
        self._store, self._clock = platform.store, platform.clock
        self._timeout_s = platform.limits.install_s
        self._folder = platform.cache / "environments"
        self._uv = Uv(platform.cache / "uv", platform.cache / "installs")
        self._python = [sys.version, os.path.realpath(sys.executable), PLATFORM]

    async def resolve(
        self, requirements: Sequence[str], *, previous: Sequence[str] = (), progress: Progress | None = None
    ) -> list[str]:
        """Returns the lock: the exact version of each package needed. Pins of `previous` stay where they fit.

        Requirements that gave `previous`, or that were resolved lately, need no index.
        """
        wanted, previous = _checked(requirements), _checked(previous)
        if not wanted:
            return []
        key = fingerprint(PLATFORM, wanted, previous)
        known = await self._store.get(RESOLUTIONS, key)
        if known and (known["lock"] == previous or known["at"] > self._clock.now() - SHARING_DAYS * DAY):
            return known["lock"]
        if progress:
            progress(f"Resolving {', '.join(wanted)}")
        python = await self.ensure([]) / "bin" / "python"
        async with self._attempt(wanted):
            lock = await self._uv.resolve(wanted, previous, python)
        await self._remember(key, lock)
        await self._remember(fingerprint(PLATFORM, wanted, lock), lock)
        return lock

    async def ensure(self, lock: Sequence[str], *, progress: Progress | None = None) -> Path:
        """Returns the lock's environment, installing it if this machine lacks it.

        Call it for each use: an environment that nobody has asked for in `UNUSED_DAYS` is removed.
        """
        path = self._path_of(lock)
        if _mark_used(path):
            return path
        pins, report = _checked(lock), progress or (lambda line: None)
        try:
            async with self._attempt(pins):
                self._folder.mkdir(parents=True, exist_ok=True)
                with path.with_suffix(".lock").open("a") as guard:
                    if not try_lock(guard):
                        report("Waiting for another install of the same packages")
                        while not try_lock(guard):
                            await asyncio.sleep(0.1)
                    if not _mark_used(path):
                        await self._build(path, pins, guard, report)
        except DependencyUnavailable:
            # The index no longer has this lock, so the next resolution must not repeat it.
            await self._store.delete(RESOLUTIONS, {"lock_id": fingerprint(pins)})
            raise
        return path

    async def for_requirements(
        self, requirements: Sequence[str], *, progress: Progress | None = None
    ) -> Path:
        """Returns the environment for a script, which has no lock of its own. The first resolution is kept."""
        if not requirements:
            return await self.ensure([])
        key = fingerprint(PLATFORM, _checked(requirements), "script")
        known = await self._store.get(RESOLUTIONS, key)
        lock = known["lock"] if known else await self.resolve(requirements, progress=progress)
        if not known:
            await self._remember(key, lock)
        return await self.ensure(lock, progress=progress)

    async def prune(self, _before: float) -> None:
        """Removes unfinished environments and those unused for `UNUSED_DAYS`, and then uv's downloads."""
        try:
            async with asyncio.timeout(self._timeout_s):
                if await asyncio.to_thread(self._remove_unused):
                    await self._uv.clear_cache()
        except (OSError, InstallFailed) as error:
            log.warning("Could not prune %s: %r", self._folder, error)

    async def remove_abandoned(self) -> None:
        """Removes the temporary files of installs whose server was killed."""
        try:
            async with asyncio.timeout(self._timeout_s):
                await self._uv.remove_abandoned()
        except (OSError, InstallFailed) as error:
            log.warning("Could not clear away an unfinished install: %r", error)

    def _path_of(self, lock: Sequence[str]) -> Path:
        return self._folder / fingerprint(self._python, sorted(lock))

    async def _build(self, path: Path, pins: list[str], guard: TextIO, report: Progress) -> None:
        if path.exists():
            await asyncio.to_thread(shutil.rmtree, path)
        # Not in a thread, which would go on after a cancellation. It takes a few milliseconds.
        venv.EnvBuilder(symlinks=True).create(path)
        if pins:
            report(f"Installing {', '.join(pins)}")
            await self._uv.install(pins, path, guard.fileno(), report)
            report(f"Installed {count(len(pins), 'package')}")
        (path / READY).write_text("".join(f"{pin}\n" for pin in pins), encoding="utf-8")

    async def _remember(self, key: str, lock: list[str]) -> None:
        resolution = Resolution(id=key, lock=lock, lock_id=fingerprint(lock), at=self._clock.now())
        await self._store.put(RESOLUTIONS, resolution)

    @asynccontextmanager
    async def _attempt(self, packages: list[str]) -> AsyncIterator[None]:
        """Applies the deadline, and reports it and the machine's own faults as `InstallFailed`."""
        try:
            async with asyncio.timeout(self._timeout_s):
                yield
        except TimeoutError:
            raise InstallFailed(
                f"Installing {', '.join(packages)} took more than {self._timeout_s:g} seconds. "
                "Check the package index, or raise JINGU_INSTALL_TIMEOUT_S."
            ) from None
        except OSError as error:
            raise InstallFailed(f"Cannot install into {self._folder} (JINGU_CACHE_DIR): {error}") from error

    def _remove_unused(self) -> bool:
        removed = False
        for lock_file in self._folder.glob("*.lock"):
            path = lock_file.with_suffix("")
            with lock_file.open("a") as guard:
                if path.exists() and try_lock(guard) and _retire(path):
                    shutil.rmtree(path)
                    removed = True
        return removed


def _checked(requirements: Sequence[str]) -> list[str]:
    """Returns the requirements in standard form. A lock may come from an import, so it is checked too."""
    return sorted({str(parse_requirement(text, "dependencies")) for text in requirements})


def _mark_used(path: Path) -> bool:
    try:
        os.utime(path / READY)
    except OSError:
        return False
    return True


def _retire(path: Path) -> bool:
    """Takes an environment out of service unless it was used lately, and tells whether it is out."""
    ready, retired = path / READY, path / ".retired"
    # File times follow the machine's clock, which all servers that share the folder have in common.
    cutoff = time.time() - UNUSED_DAYS * DAY
    if ready.exists() and ready.stat().st_mtime < cutoff:
        ready.rename(retired)
        if retired.stat().st_mtime >= cutoff:  # A run took it between the look and the rename.
            retired.rename(ready)
    return not ready.exists()
