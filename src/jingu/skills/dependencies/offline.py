"""Finds environments without a package index, for `jingu test`."""

from __future__ import annotations

import sys
from collections.abc import Mapping, Sequence
from dataclasses import replace
from importlib import metadata
from pathlib import Path

from packaging.requirements import Requirement
from packaging.utils import canonicalize_name

from jingu.platform.base import Platform
from jingu.skills.dependencies.environments import READY, Environments, InstallFailed, Progress


class OfflineEnvironments(Environments):
    """Uses an environment in `cache`, or else the libraries beside Jingu. Only with `install` does it fetch any."""

    def __init__(self, platform: Platform, cache: Path, *, install: bool) -> None:
        super().__init__(replace(platform, cache=cache))
        self._bare, self._install = Environments(platform), install
        self._beside_jingu: set[tuple[str, ...]] = set()
        self.pins: list[str] = []
        """The versions that the server runs the skill with, which are preferred."""
        self.note = ""
        """How the last environment differs from the server's, if it does."""

    async def resolve(
        self, requirements: Sequence[str], *, previous: Sequence[str] = (), progress: Progress | None = None
    ) -> list[str]:
        if not requirements:
            return []
        cached = [lock for lock in self._cached_locks() if not _unmet(requirements, _versions(lock))]
        if sorted(self.pins) in cached:
            return sorted(self.pins)
        if self._install and (self.pins or not cached):
            return await super().resolve(requirements, previous=self.pins)
        installed: dict[str, str] = {
            canonicalize_name(d.name): d.version for d in metadata.distributions() if d.name
        }
        if cached:
            lock, where = cached[0], "a cached environment"
        elif unmet := _unmet(requirements, installed):
            raise InstallFailed(
                f"It needs {', '.join(unmet)}, which is neither installed beside Jingu nor in its cache. "
                "Install it with pip, or run `jingu test --install` once with a network."
            )
        else:
            names = {canonicalize_name(Requirement(text).name) for text in requirements}
            lock = sorted(f"{name}=={installed[name]}" for name in names & installed.keys())
            where = "the libraries beside Jingu"
            self._beside_jingu.add(tuple(lock))
        pinned, used = _versions(self.pins), _versions(lock)
        others = [
            f"{n} {v}, where the server has {pinned[n]}" for n, v in used.items() if pinned.get(n, v) != v
        ]
        self.note = f"It ran with {where}{': ' if others else ''}{'; '.join(others)}."
        return lock

    async def ensure(self, lock: Sequence[str], *, progress: Progress | None = None) -> Path:
        if not lock:
            return await self._bare.ensure([])
        return Path(sys.prefix) if tuple(lock) in self._beside_jingu else await super().ensure(lock)

    def _cached_locks(self) -> list[list[str]]:
        """Returns the locks that are installed for this Python, the smallest first."""
        locks = {ready.parent: ready.read_text("utf-8").split() for ready in self._folder.glob(f"*/{READY}")}
        usable = (sorted(lock) for path, lock in locks.items() if path == self._path_of(lock))
        return sorted(usable, key=lambda lock: (len(lock), lock))


def _versions(lock: Sequence[str]) -> dict[str, str]:
    return {canonicalize_name(pin.partition("==")[0]): pin.partition("==")[2] for pin in lock}


def _unmet(requirements: Sequence[str], versions: Mapping[str, str]) -> list[str]:
    return [
        str(need)
        for need in map(Requirement, requirements)
        if (not need.marker or need.marker.evaluate())
        and not (
            (version := versions.get(canonicalize_name(need.name)))
            and need.specifier.contains(version, prereleases=True)
        )
    ]
